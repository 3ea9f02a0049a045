"""From a picture's file to a level's file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from framewalk.pictures.doubt import Point, Unsure
from framewalk.pictures.overlay import draw_overlay
from framewalk.pictures.reading import Reading, is_video, read_level, read_picture, readable_game
from framewalk.puzzles.irregular_maze.level import IrregularMazeLevel
from framewalk.puzzles.sketch import Sketch
from framewalk.puzzles.text import grid_lines, is_text, to_text
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import write_json, write_text
from framewalk.video import Pixels, write_image


@dataclass(frozen=True)
class Written:
    reading: Reading
    image: Path
    """The picture that the state belongs to."""
    overlay: Path


def write_level(source: Path, game: str, hints: Mapping[str, Point], out: Path, overlay: Path | None) -> Written:
    """Write the state and its overlay. A video's first frame is saved beside them, as the state's picture."""
    game = readable_game(game)
    _check_out(out, game)
    overlay = overlay or out.with_suffix(".overlay.png")
    image = out.with_suffix(".frame0.png") if is_video(source) else source
    if (
        overlay.suffix.lower() != ".png"
        or overlay.resolve() == image.resolve()
        or overlay.resolve() == source.resolve()
    ):
        raise FramewalkError(f"{overlay}: the overlay needs a .png of its own. Name one with --overlay.")
    picture = read_picture(source)
    link = Path(os.path.relpath(image.resolve(), out.resolve().parent)).as_posix()

    def write_pictures(overlaid: Pixels) -> None:
        write_image(overlay, overlaid)
        if image != source:
            write_image(image, picture)

    try:
        reading = read_level(picture, game, hints)
    except Unsure as refusal:
        advice = ""
        if draft := refusal.draft:
            write_pictures(draw_overlay(picture, None, draft))
            advice = _offer_draft(draft, out.with_suffix(".draft.txt"), link, overlay)
        raise FramewalkError(f"{source}: {refusal}{advice}") from None
    write_pictures(draw_overlay(picture, reading.level, reading.sketch))
    if reading.sketch and is_text(out):
        write_text(out, to_text(reading.sketch, link))
    else:
        write_json(out, reading.level.to_state() | {"image": link})
    return Written(reading, image, overlay)


def _check_out(out: Path, game: str) -> None:
    if out.suffix.lower() not in (".json", ".txt"):
        raise FramewalkError(f"{out}: a level is JSON or text. End the name in .json or .txt.")
    if is_text(out) and game == IrregularMazeLevel.game:
        raise FramewalkError(f"{out}: roads cannot be written as a grid of text. End the name in .json.")


def _offer_draft(draft: Sketch, path: Path, link: str, overlay: Path) -> str:
    grid = "\n".join(grid_lines(draft))
    if path.exists():  # it may hold the user's mending
        return f"\n{grid}\nSee {overlay}. {path} exists and was left as it is; delete it to get this draft there."
    write_text(path, to_text(draft, link))
    return f"\n{grid}\nCompare {overlay}, mend {path}, and pass that to verify as --state."
