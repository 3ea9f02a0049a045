"""Commands that need no model, and never load torch."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from framewalk.cli.output import (
    Answer,
    AsJson,
    Overrides,
    Plugins,
    Seed,
    Workers,
    print_json,
    print_table,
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
            check_output(overlay, [video, state, image, level.image_path])
            if overlay.resolve().parent == video.resolve():
                raise FramewalkError(f"{overlay}: it would become one of the video's frames. Name another place.")
        verdict = verify_video(video, level, picture, tolerances=settings.tolerances, weights=settings.weights)
        if overlay:
            write_overlay(overlay, VideoFile(video), verdict, level)
    if as_json:
        print_json(verdict.to_dict())
    else:
        print_verdict(verdict)


def audit(
    reward: Annotated[str, Argument(help="puzzle, paper, vrbench, last-frame, embedding, vlm or module:Name.")],
    overrides: Overrides = None,
    dataset: Annotated[Path | None, Option(help="Take levels from this folder, rather than generate them.")] = None,
    game: Annotated[list[str] | None, Option(help="Only this game, or `navigation`. May be repeated.")] = None,
    pieces: Annotated[int | None, Option(help="How many, such as boxes in sokoban.")] = None,
    levels: Annotated[int, Option(min=1, max=100_000, metavar="N", help="Each gives about 60 videos.")] = 10,
    labels: Annotated[Path | None, Option(help="Your own videos instead: a CSV of video,state,solved.")] = None,
    seed: Seed = 0,
    out: Annotated[Path | None, Option(help="A new folder for the findings and the videos that fool it.")] = None,
    workers: Workers = None,
    plugin: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Try cheats and honest but damaged videos on a reward, before you spend GPU days on it.

    Overrides change the reward's weights.*, tolerances.* and options.*.

    Example: framewalk audit puzzle --game maze --levels 4
    """
    from framewalk.audit import audit_reward
    from framewalk.rewards import RewardConfig
    from framewalk.settings.overrides import configure

    config = configure(
        RewardConfig,
        {"weights": {"preset": "paper"}} if reward.lower() == "paper" else {"name": reward},
        overrides or [],
    )
    with working(plugin):
        findings = audit_reward(config, dataset, game or [], levels, seed, out, workers, pieces, labels)
    return print_json(findings) if as_json else _print_findings(findings)


def _print_findings(findings: dict[str, Any]) -> None:
    has_verdicts = findings["cheats_solved"] is not None
    rows = (
        [
            f"{'cheat' if row['is_cheat'] else 'spoiled' if row['is_spoiled'] else 'honest'}: {kind}",
            str(row["videos"]),
            f"{row['mean_reward']:.3f}",
            *(str(row[key]) if row["is_cheat"] else "" for key in ("outscore_honest", "outscore_clean")),
            str(len(row["misjudged"])) if has_verdicts else "-",
        ]
        for kind, row in findings["kinds"].items()
    )
    print_table(
        ["", "Videos", "Mean\nreward", "Outscore an\nhonest video", "Outscore the\nclean video", "Wrong\nverdict"], rows
    )
    print(
        f"{findings['cheats_that_outscore_honest']} of {findings['cheats']} cheats score at least as high as an "
        "honest video of the same level."
    )
    if has_verdicts:
        print(
            f"{findings['cheats_solved']} of them count as solved; {findings['honest_misjudged']} of "
            f"{findings['honest']} honest videos get a wrong verdict."
        )
    for order, check in findings["orders"].items():
        if check["broken"]:
            better, worse = check["example"]
            print(f"{order}: broken on {check['broken']} of {check['levels']} levels ({worse} against {better}).")
        elif check["levels"]:
            print(f"{order}: holds on {check['levels']} of {check['levels']} levels.")
    if findings["prefers_frozen"]:
        print(
            f"This reward prefers a frozen video to an attempt, or ties them, on {findings['prefers_frozen']} of "
            f"{findings['levels']} levels. RL on it would not be paid for trying."
        )
