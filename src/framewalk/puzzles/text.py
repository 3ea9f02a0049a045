"""Grid levels as text, which people can type and mend."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from framewalk.puzzles.grid import MAX_GRID, Cell
from framewalk.puzzles.schema import MAX_PIXELS, Placement
from framewalk.puzzles.sketch import BLOCK_LEVELS, THIN_MAZE, Sketch, roles_of
from framewalk.puzzles.typed_file import DOUBT, FLOORS, LEGEND, MARKS, THIN_WALLS, WALLS, Line, split_typed
from framewalk.runtime.errors import FramewalkError, suggest
from framewalk.storage.files import PathLike, read_text

MAX_BYTES = 256 * 2**10
GAMES = (*BLOCK_LEVELS, THIN_MAZE)
SUFFIXES = (".txt", ".text", ".xsb", ".sok", ".csv", ".tsv", ".md")

_THIN_TOP = re.compile(r"\+([- ]+\+)+")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


@dataclass(frozen=True)
class Typed:
    """A text file's level, and what it says of its picture."""

    sketch: Sketch
    image: Path | None
    size: tuple[int, int] | None
    box: tuple[float, float, float, float] | None

    def placed(self, size: tuple[int, int]) -> Sketch:
        """With its `board` line, which counts in pixels of a picture of `size` unless the text names another size."""
        return replace(self.sketch, placement=Placement(self.size or size, self.box) if self.box else None)


def is_text(state: PathLike | object) -> bool:
    return isinstance(state, str | Path) and Path(state).suffix.lower() in SUFFIXES


def read_typed(path: Path) -> Typed:
    keys, rows = split_typed(read_text(path, MAX_BYTES), path)
    if "unsure" in keys:
        raise FramewalkError(
            f"{path}: it is a draft: {keys['unsure']:.300} Compare it with the picture, and mend it if need be. "
            "Then delete the line that begins with 'unsure:'."
        )
    is_thin = bool(_THIN_TOP.fullmatch(rows[0][1].strip()))
    has_box = any(symbol in text.upper() for _, text in rows for symbol in "$B*")
    game = keys.get("game", THIN_MAZE if is_thin else "sokoban" if has_box else "maze")
    game = next((name for name in GAMES if name.replace("_", "") == re.sub("[-_ ]", "", game.lower())), game)
    if game not in GAMES:
        raise FramewalkError(f"{path}: '{game:.40}' is not a game that can be typed. {suggest(game, GAMES)}")
    if is_thin != (game == THIN_MAZE):
        raise FramewalkError(f"{path}: a {THIN_MAZE}, and no other game, is typed with +--+ as its first row.")
    sketch = _parse_thin(rows, path) if is_thin else _parse_blocks(game, rows, path)
    if max(sketch.shape) > MAX_GRID:
        raise FramewalkError(f"{path}: the grid is larger than the limit, {MAX_GRID} cells a side.")
    image = path.parent / keys["image"].strip("\"'") if "image" in keys else None
    size = box = None
    if "size" in keys:
        width, height = _numbers(keys["size"], "size", "1280x720", path)
        size = round(width), round(height)
    if "board" in keys:
        left, top, width, height = _numbers(keys["board"], "board", "280,0,720,720", path)
        box = left, top, width, height
        if "cells" in keys and _numbers(keys["cells"], "cells", "7x5", path) != list(sketch.shape[::-1]):
            raise FramewalkError(
                f"{path}: 'board' is where {keys['cells']:.20} cells lie, and the grid has {_cell_counts(sketch)}. "
                "Mend both of those lines, or delete both to have the grid searched for."
            )
    return Typed(sketch, image, size, box)


def _cell_counts(sketch: Sketch) -> str:
    return "{1}x{0}".format(*sketch.shape)


def _numbers(text: str, key: str, example: str, path: Path) -> list[float]:
    numbers = [float(number) for number in _NUMBER.findall(text)]
    is_sized = len(numbers) == len(_NUMBER.findall(example)) and min(numbers[-2:]) >= 1
    if not is_sized or max(map(abs, numbers)) > MAX_PIXELS:
        raise FramewalkError(f"{path}: '{key}: {text:.60}' cannot be read. Write it as '{key}: {example}'.")
    return numbers


def _cells(lines: list[str]) -> list[str]:
    """One letter a cell."""
    if all(re.search("[,;\t]", line) for line in lines):
        lines = ["".join(cell.strip() or " " for cell in re.split("[,;\t]", line)) for line in lines]
        # A spreadsheet may add empty columns. They are floor only in a grid that has no other.
        is_padded = re.search("[._-]", "".join(lines))
        return [line.strip() for line in lines] if is_padded and not re.search(r"\S +\S", "\n".join(lines)) else lines
    is_spaced = all(not line[1::2].strip() for line in lines)
    # Where spaces are the floor, every second column may be bare by chance.
    if is_spaced and (re.search("[._-]", "".join(lines)) or all("# # #" in end for end in (lines[0], lines[-1]))):
        return [line[::2] for line in lines]
    return lines


def _parse_blocks(game: str, rows: Sequence[Line], path: Path) -> Sketch:
    lines = _cells([line for _, line in rows])
    if game == "sokoban" and "#" in lines[0]:
        lines = [line.rstrip() or line for line in lines]
    # In sokoban's own notation a dot is the goal, floor is a space, and rows end at their last wall.
    is_classic = game == "sokoban" and not any(symbol in line for line in lines for symbol in "G+*")
    width = max(map(len, lines))
    found: dict[str, list[Cell]] = {}
    for row, ((number, _), line) in enumerate(zip(rows, lines, strict=True)):
        if len(line) != width and not (game == "sokoban" and line.endswith("#") and " " in "".join(lines)):
            raise FramewalkError(
                f"{path}: line {number} has {len(line)} cells, and another has {width}. Make them equal."
            )
        for col, symbol in enumerate(line):
            _check_symbol(symbol, {*WALLS, *FLOORS, *MARKS}, f"{path}: line {number}, cell {col + 1}")
            for role in ("goal",) if is_classic and symbol == "." else MARKS.get(symbol, ()):
                found.setdefault(role, []).append((row, col))
    if game == "sokoban":
        lines = [re.sub(r"^[ _-]+(?=#)", lambda outside: "#" * len(outside[0]), line) for line in lines]
    walls = np.array([[symbol in WALLS for symbol in line.ljust(width, "#")] for line in lines])
    return Sketch(game, walls, _one_each(game, found, path))


def _parse_thin(rows: Sequence[Line], path: Path) -> Sketch:
    """The first row's plus signs say where the columns are, so a cell may be any number of letters wide."""
    posts = [post.start() for post in re.finditer(r"\+", rows[0][1])]
    if len(rows) % 2 == 0 or len(rows) < 3:
        raise FramewalkError(f"{path}: a thin maze has a line of walls above and below each row. One is missing.")
    spans = [span for left, right in pairwise(posts) for span in ((left, left + 1), (left + 1, right))]
    spans.append((posts[-1], posts[-1] + 1))
    walls, found = np.ones((len(rows), len(spans)), bool), dict[str, list[Cell]]()
    for row, (number, line) in enumerate(rows):
        if line[posts[-1] + 1 :].strip() or line[: posts[0]].strip():
            raise FramewalkError(f"{path}: line {number} is wider than the first row. Line them up.")
        for col, (start, end) in enumerate(spans):
            is_room = row % 2 and col % 2
            allowed = "SG. " if is_room else "|#. " if row % 2 else "-#. " if col % 2 else THIN_WALLS + ". "
            for place, symbol in enumerate(line[start:end], start + 1):
                _check_symbol(
                    symbol, set(allowed), f"{path}: line {number}, letter {place}", "Line it up with the first row."
                )
                for role in MARKS.get(symbol, ()) if is_room else ():
                    found.setdefault(role, []).append((row // 2, col // 2))
            walls[row, col] = any(symbol in THIN_WALLS for symbol in line[start:end])
    walls[::2, ::2] = walls[[0, -1]] = walls[:, [0, -1]] = True
    return Sketch(THIN_MAZE, walls, _one_each(THIN_MAZE, found, path))


def _check_symbol(symbol: str, allowed: set[str], place: str, advice: str = LEGEND) -> None:
    if symbol == DOUBT:
        raise FramewalkError(
            f"{place} is still a ?, which could not be read. Look at the picture, and type what is there."
        )
    if symbol not in allowed:
        raise FramewalkError(f"{place} is {symbol!r}, which does not belong there. {advice}")


def _one_each(game: str, found: dict[str, list[Cell]], path: Path) -> dict[str, Cell]:
    for role in ("start", "goal", "box"):
        count, wanted = len(found.get(role, ())), int(role in roles_of(game))
        if count != wanted:
            raise FramewalkError(f"{path}: {game} takes {wanted} {role}, and the grid has {count}. {LEGEND}")
    return {role: cells[0] for role, cells in found.items()}


def grid_lines(sketch: Sketch) -> list[str]:
    """The grid as `read_typed` reads it."""
    is_thin = sketch.game == THIN_MAZE
    symbols = np.where(sketch.walls, "#", ".").astype("U3")
    if is_thin:
        symbols[:] = np.where(sketch.walls, "|", " ")
        symbols[:, 1::2] = np.where(sketch.walls[:, 1::2], "---", "   ")
        symbols[::2, ::2] = "+"
    for place in sketch.doubts:
        symbols[place] = DOUBT * len(symbols[place])
    for row, col in set(sketch.marks.values()):
        roles = {role for role, cell in sketch.marks.items() if cell == (row, col)}
        symbol = next((symbol for symbol, meant in MARKS.items() if set(meant) == roles), DOUBT)
        symbols[(2 * row + 1, 2 * col + 1) if is_thin else (row, col)] = symbol.center(3) if is_thin else symbol
    return ["".join(row) for row in symbols.tolist()]


def to_text(sketch: Sketch, image: str, doubt: str | None = None) -> str:
    """With a `doubt`, it is a draft, which is not read until someone has deleted that line."""
    lines = [f"unsure: {doubt}"] if doubt else []
    lines += [f"game: {sketch.game}", f"image: {image}"]
    if placement := sketch.placement:
        lines.append("size: {}x{}".format(*placement.image_size))
        lines.append("board: " + ",".join(f"{value:g}" for value in placement.box))
        lines.append(f"cells: {_cell_counts(sketch)}")
    return "\n".join([*lines, *grid_lines(sketch), ""])
