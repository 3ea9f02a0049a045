"""Reading a level from its picture."""

import math
import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from framewalk.cli.output import AsJson, print_result
from framewalk.runtime.errors import FramewalkError


def level(
    picture: Annotated[Path, Argument(help="A picture of the puzzle, or a video whose first frame is one.")],
    game: Annotated[str, Option(help="maze, trapfield, sokoban, irregular_maze or thin_maze.")],
    out: Annotated[Path, Option(help="The state file: .json, or .txt for a grid that you can mend.")],
    start: Annotated[str | None, Option(metavar="X,Y", help="A pixel in the middle of the agent.")] = None,
    goal: Annotated[str | None, Option(metavar="X,Y", help="A pixel in the middle of the goal.")] = None,
    box: Annotated[str | None, Option(metavar="X,Y", help="A pixel in the middle of sokoban's box.")] = None,
    overlay: Annotated[Path | None, Option(help="The .png to check by eye; by default beside the state.")] = None,
    as_json: AsJson = False,
) -> None:
    """Read a level from its picture, so that videos of it can be verified.

    Points count from the picture's top left corner. Without them, it says where it sees marks. It writes no state
    if it is unsure, or if the level has no solution.

    Example: framewalk level maze.png --game maze --start 45,45 --goal 165,165 --out maze.json
    """
    from framewalk.pictures.level_file import write_level
    from framewalk.puzzles.text import grid_lines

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


def _point(role: str, text: str) -> tuple[float, float]:
    try:
        x, y = map(float, re.split(r"\s*[,;x ]\s*", text.strip("()[] ")))
    except ValueError:
        x = y = math.nan
    if not math.isfinite(x + y):
        raise FramewalkError(f"--{role} is '{text:.40}'. Give a pixel as X,Y, such as --{role} 45,165.")
    return x, y
