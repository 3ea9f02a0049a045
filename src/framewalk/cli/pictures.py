"""Reading a level from its picture."""

import math
import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from framewalk.cli.output import AsJson, Plugins, print_result, working
from framewalk.runtime.errors import FramewalkError


def level(
    picture: Annotated[Path, Argument(help="A picture of the puzzle, or a video whose first frame is one.")],
    game: Annotated[str, Option(help="One of `framewalk list games` but maze3d, or module:Name.")],
    out: Annotated[Path, Option(help="The state file: .json, or .txt for a grid that you can mend.")],
    start: Annotated[str | None, Option(metavar="X,Y", help="A pixel in the middle of the agent.")] = None,
    goal: Annotated[str | None, Option(metavar="X,Y", help="A pixel in the middle of the goal.")] = None,
    box: Annotated[str | None, Option(metavar="X,Y", help="A pixel in the middle of sokoban's box.")] = None,
    overlay: Annotated[Path | None, Option(help="The .png to check by eye; by default beside the state.")] = None,
    key: Annotated[Path | None, Option(help="For a game of cells: a picture of its symbols, side by side.")] = None,
    key_row: Annotated[list[str] | None, Option(help="The symbols in a row of the key; by default the game's.")] = None,
    plugin: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Read a level from its picture, so that videos of it can be verified.

    Points count from the picture's top left corner. Without them, it says where it sees marks. It writes no state
    if it is unsure, or if the level has no solution.

    Example: framewalk level maze.png --game maze --start 45,45 --goal 165,165 --out maze.json
    """
    from framewalk.pictures.level_file import write_level
    from framewalk.puzzles import GAMES
    from framewalk.puzzles.registry import WALKS
    from framewalk.puzzles.text import grid_lines

    with working([*(plugin or []), *[game] * (":" in game)]):
        is_of_cells = key or ":" in game or game in GAMES.keys() - WALKS.keys()
    if is_of_cells:
        if start or goal or box or overlay:
            raise FramewalkError("--start, --goal, --box and --overlay are not for a game that is read by its key.")
        _level_by_key(picture, game, key, key_row or [], out, as_json)
        return
    given = {"start": start, "goal": goal, "box": box}
    hints = {role: _point(role, text) for role, text in given.items() if text is not None}
    written = write_level(picture, game, hints, out, overlay)
    found, sketch, warnings = written.reading.level, written.reading.sketch, written.reading.warnings
    *pieces, target = ([left + width // 2, top + height // 2] for left, top, width, height in found.bounding_boxes)
    grid = grid_lines(sketch) if sketch else None
    document = {
        "state": str(out),
        "image": str(written.image),
        "overlay": str(written.overlay),
        "game": found.game,
        "grid": grid,
        **dict(zip(("start", "box"), pieces, strict=False)),
        "goal": target,
        "shortest": round(found.shortest, 2),
        "warnings": warnings,
    }
    length = f"{found.shortest:.0f} moves" if sketch else f"{found.shortest:.1f} road widths"
    summary = f"The shortest route is {length}. Wrote {out}; check it against {written.overlay}."
    print_result(document, "\n".join([*(grid or ()), summary]), as_json)
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)


def _level_by_key(picture: Path, game: str, key: Path | None, key_rows: list[str], out: Path, as_json: bool) -> None:
    from framewalk.pictures.keyed_file import write_keyed_level

    with working():
        found = write_keyed_level(picture, game, key, key_rows, out)
    shortest = None if found.is_past_limit else found.shortest
    document = {"state": str(out), "image": str(picture), "game": found.game, "grid": found.rows, "shortest": shortest}
    length = "past the search's limit" if shortest is None else f"{shortest:.0f} moves"
    print_result(document, "\n".join([*found.rows, f"The shortest route is {length}. Wrote {out}."]), as_json)


def _point(role: str, text: str) -> tuple[float, float]:
    try:
        x, y = map(float, re.split(r"\s*[,;x ]\s*", text.strip("()[] ")))
    except ValueError:
        x = y = math.nan
    if not math.isfinite(x + y):
        raise FramewalkError(f"--{role} is '{text:.40}'. Give a pixel as X,Y, such as --{role} 45,165.")
    return x, y
