"""Collections of sokoban levels in XSB's notation, such as Boxoban's. They have no pictures, so we draw them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
from scipy import ndimage

from framewalk.data.items import Item, Place
from framewalk.data.task import Task
from framewalk.puzzles import CellLevel, Skin, animation, get_skin
from framewalk.puzzles.registry import CELL_GAMES, check_playable
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import read_text
from framewalk.video import Clip, Pixels

GAME = "sokoban"
SUFFIXES = (".xsb", ".sok", ".txt")
MAX_BYTES = 16 * 2**20

_ROW = re.compile(r"[ _-]*[#*][#.$*@+ _-]*")
_ALMOST_ROW = re.compile(r"[\s\d_-]*#(.*#)?\s*")
_NUMBER = re.compile(r"\s*;\s*(\d{1,9})\s*")
_LONG_COMMENT = re.compile(r"(?ims)^comment:[ \t]*$.*?^comment[-_ ]end")


def _drawn(level: CellLevel, skin: Skin, walked: np.typing.NDArray[np.float64]) -> Iterator[Pixels]:
    artwork = CELL_GAMES[GAME].draw(level, skin, *level.image_size)
    return level.film(artwork, level.solution or level.no_moves, walked)


@dataclass(frozen=True, kw_only=True)
class _Solution(Clip):
    level: CellLevel
    skin: Skin

    def __iter__(self) -> Iterator[Pixels]:
        return _drawn(self.level, self.skin, animation.pacing(self.level.shortest))

    def durations(self) -> list[float]:
        return [1.0] * len(animation.pacing(self.level.shortest))


@dataclass(frozen=True, eq=False, slots=True, kw_only=True)
class _Collected(Item):
    """`state` is the whole collection."""

    solution: _Solution

    @property
    def level(self) -> CellLevel:
        return self.solution.level

    def task(self) -> Task:
        level, skin = self.level, self.solution.skin
        check_playable(level, self.origin)
        [image] = _drawn(level, skin, np.zeros(1))
        shown = level.shown_in(CELL_GAMES[GAME].draw(level, skin, *level.image_size))
        return Task(self.key, self.prompt, image, shown, self.clips if level.solution else (), kind=self.kind)


def find_collections(path: Path) -> list[Path]:
    """The file, or those in a folder that holds no other data. A .txt is one if it draws a room with a player."""
    files = sorted(file for file in path.rglob("[!.]*") if file.is_file()) if path.is_dir() else [path]
    files = [file for file in files if not file.name.lower().startswith(("readme", "licen"))]
    if not files or any(file.suffix.lower() not in SUFFIXES for file in files):
        return []
    is_plain_text = files[0].suffix.lower() == ".txt"
    if is_plain_text and (
        files[0].stat().st_size > MAX_BYTES or not re.search(r"(?m)^[ _#-]*#[#.$* _-]*[@+]", read_text(files[0]))
    ):
        return []
    return files


def read_collections(path: Path, skin_name: str) -> list[Item]:
    game = CELL_GAMES[GAME]
    skin, items = get_skin(game, skin_name), list[Item]()
    for file in find_collections(path):
        folders = file.relative_to(path).parts[:-1] if path.is_dir() else ()
        for number, line, rows in _levels(file):
            origin = f"{file}: line {line}"
            level = game.parse({"rows": rows}, origin)
            solution = _Solution(file, level=CellLevel(level.rules, _walled_in(level.rows, origin)), skin=skin)
            key, place = "/".join([*folders, f"{file.stem}_{number:04d}"]), Place(game=GAME, skin=Path(skin_name).name)
            item = _Collected(key, game.prompt(skin), state=file, origin=origin, place=place, solution=solution)
            items.append(replace(item, clips=[solution]))
    return items


def _levels(file: Path) -> list[tuple[int, int, list[str]]]:
    """Each with its number and its first line. It has the number in a line such as `; 7` above it, if all have one."""
    text = _LONG_COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), read_text(file, MAX_BYTES))
    lines = [line.rstrip() for line in text.replace("\xa0", " ").split("\n")]
    if not any(lines[1::2]):  # every row is followed by a blank one
        lines = lines[::2]
    is_row = [bool(_ROW.fullmatch(line)) for line in lines]
    for index, line in enumerate(lines):
        if not is_row[index] and _ALMOST_ROW.fullmatch(line) and not re.search("[A-Za-z]{3}", line):
            raise FramewalkError(
                f"{file}: line {index + 1} is no row of XSB. Write each cell as one of #.$*@+ or a space."
            )
    blocks = [list(block) for is_level, block in groupby(range(len(lines)), key=is_row.__getitem__) if is_level]
    blocks = [block for block in blocks if any(set(lines[index]) - set("#*-_ ") for index in block)]
    if not blocks:
        raise FramewalkError(f"{file}: it holds no sokoban level. Draw one in XSB's notation, a row to a line.")
    titles = [
        _NUMBER.fullmatch(next(filter(None, reversed(lines[max(block[0] - 2, 0) : block[0]])), "")) for block in blocks
    ]
    numbers = [int(title[1]) for title in titles if title]
    numbers = numbers if len(set(numbers)) == len(blocks) else list(range(1, len(blocks) + 1))
    return [(n, block[0] + 1, lines[block[0] : block[-1] + 1]) for n, block in zip(numbers, blocks, strict=True)]


def _walled_in(rows: list[str], origin: str) -> list[str]:
    """The floor that the player cannot reach, as outside the room, becomes wall."""
    cells = np.array([list(row) for row in rows])
    rooms, _ = ndimage.label(cells != "#")
    is_inside = rooms == rooms[np.isin(cells, ["@", "+"])]
    if is_inside.sum() > is_inside[1:-1, 1:-1].sum():
        raise FramewalkError(f"{origin}: walls do not enclose the room. Mend them, or delete a blank line inside it.")
    cells[~is_inside & (cells == "-")] = "#"
    return ["".join(row) for row in cells.tolist()]
