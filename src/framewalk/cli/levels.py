"""Commands that need no model, and never load torch."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from framewalk.cli.output import (
    Answer,
    AsJson,
    Overrides,
    Plugins,
    Seed,
    Workers,
    print_json,
    print_verdict,
    verifier_settings,
    working,
)
from framewalk.runtime.errors import FramewalkError


def generate(
    out: Annotated[Path, Option(help="The dataset's root folder.")],
    game: Annotated[str, Option(help="One of `framewalk list games`, or module:Name.")] = "maze",
    difficulty: Annotated[str, Option(help="easy, medium or hard.")] = "easy",
    count: Annotated[int, Option(help="How many levels the folder should hold.")] = 100,
    seed: Seed = 0,
    skin: Annotated[str, Option(help="1 (flat), 2, 3, 4 (camouflage) or a VR-Bench skin folder.")] = "1",
    split: Annotated[str, Option(help="train, validation or eval. No two share a layout.")] = "train",
    size: Annotated[int | None, Option(help="A size of your own, in place of the difficulty's.")] = None,
    pieces: Annotated[int | None, Option(help="How many, such as boxes in sokoban.")] = None,
    width: Annotated[int | None, Option(help="Pixels; by default the game's own.")] = None,
    height: Annotated[int | None, Option(help="Pixels; by default the width.")] = None,
    frames: Annotated[int | None, Option(help="Frames per video; by default 12 per step.")] = None,
    workers: Workers = None,
    plugin: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Write levels, pictures and solution videos in VR-Bench's layout.

    Run it again to finish an interrupted folder, or with a larger count to add levels.

    Example: framewalk generate --game maze --difficulty easy --count 20 --seed 0 --out data/mazes
    """
    from framewalk.data.generate import levels_config
    from framewalk.data.splits import parse_split
    from framewalk.data.writers.vrbench import write_dataset

    config = levels_config(game, difficulty, skin, size, width, height, frames, pieces)
    with working(plugin):
        written = write_dataset(out, config, parse_split(split), seed, count, workers)
    if as_json:
        print_json({"folder": str(written.folder), "levels": written.levels, "new": written.new})
    else:
        print(f"{written.folder} holds {written.levels} levels, {written.new} of them new.")


def verify(
    video: Annotated[Path, Argument(help="A video file, or a folder of frames.")],
    state: Annotated[Path, Option(help="The level's state file, or a grid typed in a .txt, .xsb or .sok.")],
    overrides: Overrides = None,
    answer: Answer = None,
    overlay: Annotated[Path | None, Option(help="Draw the verdict into this .mp4, .webm or .png.")] = None,
    filmstrip: Annotated[Path | None, Option(help="Draw six frames for a figure into this .png, .pdf or .svg.")] = None,
    image: Annotated[Path | None, Option(help="The first picture; by default the level's own.")] = None,
    plugin: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Judge one video against its level. A video that fails is a result: the exit status is still 0.

    Overrides change tolerances.* and weights.*.

    Example: framewalk verify out.mp4 --state data/mazes/train/maze/1/easy/states/easy_0001.json
    """
    from framewalk.storage.outputs import check_output
    from framewalk.verifier import verify_video
    from framewalk.verifier.overlay import check_overlay_path, write_overlay
    from framewalk.verifier.verify import open_level
    from framewalk.video import VideoFile

    settings = verifier_settings(overrides, answer)
    with working(plugin):
        level, picture = open_level(state, image, video)
        if overlay:
            check_overlay_path(overlay)
        if filmstrip and filmstrip.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise FramewalkError(f"{filmstrip}: a filmstrip is a picture. End the name in .png, .pdf or .svg.")
        for drawn in filter(None, (overlay, filmstrip)):
            check_output(drawn, [video, state, image, level.image_path])
            if drawn.resolve().parent == video.resolve():
                raise FramewalkError(f"{drawn}: it would become one of the video's frames. Name another place.")
        verdict = verify_video(video, level, picture, tolerances=settings.tolerances, weights=settings.weights)
        if overlay:
            write_overlay(overlay, VideoFile(video), verdict, level)
        if filmstrip:
            from framewalk.data.kinds.outcomes import to_outcome
            from framewalk.report.filmstrip import write_filmstrip

            write_filmstrip(filmstrip, {"": (VideoFile(video), to_outcome(verdict, level, video.stem))})
    if as_json:
        print_json(verdict.to_dict())
    else:
        print_verdict(verdict)
