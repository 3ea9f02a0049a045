"""From a picture's file to a level's file."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from framewalk.pictures.doubt import Point, Unsure
from framewalk.pictures.overlay import draw_overlay, is_overlay
from framewalk.pictures.reading import FoundLevel, is_video, read_level, read_picture, readable_game
from framewalk.puzzles.irregular_maze.level import IrregularMazeLevel
from framewalk.puzzles.sketch import Sketch
from framewalk.puzzles.text import grid_lines, is_text, to_text
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import read_json, read_text, write_json, write_text
from framewalk.storage.outputs import check_output
from framewalk.video import Pixels, read_image, write_image


@dataclass(frozen=True)
class Written:
    reading: FoundLevel
    image: Path
    """The picture that the state belongs to."""
    overlay: Path


def write_level(source: Path, game: str, hints: Mapping[str, Point], out: Path, overlay: Path | None) -> Written:
    """Write the state and its overlay. A video's first frame is saved beside them, as the state's picture."""
    game = readable_game(game)
    _check_out(out, game)
    image = out.with_suffix(".frame0.png") if is_video(source) else source
    overlay = overlay or out.with_suffix(".overlay.png")
    if overlay.suffix.lower() != ".png" or overlay.resolve() in (image.resolve(), source.resolve()):
        raise FramewalkError(f"{overlay}: the overlay needs a .png of its own. Name one with --overlay.")
    check_output(out, [source])
    if not is_overlay(overlay):
        check_output(overlay, [source])
        if overlay.exists():
            raise FramewalkError(f"{overlay}: it is no overlay, and is not replaced. Name another with --overlay.")
    picture = read_picture(source)
    if image != source and image.exists() and not np.array_equal(read_image(image), picture):
        raise FramewalkError(f"{image}: it is another level's picture, and is not replaced. Name another --out.")
    link = link_to(image, out.resolve().parent)

    def write_pictures(overlaid: Pixels) -> None:
        write_image(overlay, overlaid)
        if not image.exists():
            write_image(image, picture)

    try:
        reading = read_level(picture, game, hints)
    except Unsure as refusal:
        advice = ""
        if draft := refusal.draft:
            check_unchanged(out, None)
            write_pictures(draw_overlay(picture, None, draft))
            advice = _offer_draft(draft, str(refusal), out.with_suffix(".draft.txt"), link, overlay)
        raise FramewalkError(f"{source}: {refusal}{advice}") from None
    state = (
        to_text(reading.sketch, link) if reading.sketch and is_text(out) else reading.level.to_state() | {"image": link}
    )
    check_unchanged(out, state)
    write_pictures(draw_overlay(picture, reading.level, reading.sketch))
    if isinstance(state, str):
        write_text(out, state)
    else:
        write_json(out, state)
    return Written(reading, image, overlay)


def link_to(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()


def _check_out(out: Path, game: str) -> None:
    if out.suffix.lower() not in (".json", ".txt"):
        raise FramewalkError(f"{out}: a level is JSON or text. End the name in .json or .txt.")
    if is_text(out) and game == IrregularMazeLevel.game:
        raise FramewalkError(f"{out}: roads cannot be written as a grid of text. End the name in .json.")


def check_unchanged(out: Path, state: str | dict[str, Any] | None) -> None:
    """A level that differs from this reading may have been mended, and nothing tells whether it was."""
    if not out.exists() or not out.stat().st_size:
        return
    with suppress(FramewalkError):
        if (read_text(out) if is_text(out) else read_json(out)) == json.loads(json.dumps(state)):
            return
    raise FramewalkError(
        f"{out}: it holds another level, which may have been mended, and is not replaced. "
        "Delete it, or name another --out."
    )


def _offer_draft(draft: Sketch, doubt: str, path: Path, link: str, overlay: Path) -> str:
    """A draft's question marks keep it from being used unseen. If it has none, a line of its own does."""
    grid = "\n".join(grid_lines(draft))
    if path.exists():  # it may hold the user's mending
        return f"\n{grid}\nSee {overlay}. {path} exists and was left as it is; delete it to get this draft there."
    write_text(path, to_text(draft, link, None if draft.doubts else doubt))
    confirm = "" if draft.doubts else " if need be, delete its first line"
    return f"\n{grid}\nCompare {overlay}, mend {path}{confirm}, and pass it to verify as --state."
