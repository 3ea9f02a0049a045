"""What a game of cells is: its symbols, its starts, its legal moves and its end."""

import random
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from framewalk.puzzles.art.skins import SOKOBAN
from framewalk.puzzles.skin import Skin
from framewalk.video import Pixels

Cell = tuple[int, int]
"""(row, column), from 0."""
Cells = Mapping[Cell, str]
"""The symbol in each cell, row by row."""

DIRECTIONS = ((0, 1), (1, 0), (0, -1), (-1, 0))


class Move(NamedTuple):
    changes: Mapping[Cell, str]
    """The new symbol of each cell that changes."""
    slides: Sequence[tuple[Cell, Cell]] = ()
    """The (from, to) cells of what is seen to travel. Any other change happens in place."""


class Rules(ABC):
    """A whole game. Its levels, solutions, pictures, verdicts and cheats follow from this."""

    name: str
    prompt: str
    symbols: str
    """All that a cell can hold. The first is the bare ground."""
    sizes: Sequence[int]
    """What `start` is given for an easy, a medium and a hard level."""

    any_order = False
    """Whether moves may be made together, as in filling cells."""
    pieces: int | None = None
    """How many pieces `start` places, if a user may choose that. `--pieces` sets it."""
    names: Mapping[str, str] = MappingProxyType({"#": "wall"})
    """Words for symbols. `wall`, `goal`, `box` and `player` are drawn by the skin, and `box on goal` is both."""
    skins: Mapping[str, Skin] = SOKOBAN
    cell_pixels = 48

    @abstractmethod
    def start(self, rng: random.Random, size: int) -> Sequence[str]:
        """A level's rows. One that is solved already, or cannot be, is drawn again."""

    @abstractmethod
    def moves(self, cells: Cells) -> Iterable[Move]:
        """Every legal move."""

    @abstractmethod
    def is_solved(self, cells: Cells) -> bool: ...

    def moves_left(self, cells: Cells) -> float:
        """For a game too large to search blindly: at most the moves of a shortest solution, or infinity if it is lost.

        The nearer it is to the truth, the less is searched. If it is the truth, nothing is.
        """
        return 0

    def layout(self, cells: Cells) -> Iterable[str]:
        """The symbols by which a level is given its split, such as the walls without the pieces."""
        return cells.values()

    def draw(self, symbol: str, skin: Skin) -> Pixels | None:
        """A square RGBA picture to lay on the floor. With None, it is drawn by its name, or as a lettered tile."""
        return None

    def borders(self, cells: Cells) -> Iterable[tuple[Cell, Cell]]:
        """The neighbours that have a line between them."""
        return ()

    def read(self, state: dict[str, Any]) -> dict[str, Any]:
        """A state file's JSON, as one with `rows`. Raise ValueError with the reason if it is no level."""
        return state


def square(size: int, symbol: str) -> dict[Cell, str]:
    return {(row, column): symbol for row in range(size) for column in range(size)}


def neighbours(cells: Cells, cell: Cell) -> Iterator[Cell]:
    return (near for down, across in DIRECTIONS if (near := (cell[0] + down, cell[1] + across)) in cells)


def rows_of(cells: Cells) -> list[str]:
    rows, columns = (last + 1 for last in max(cells))
    return ["".join(cells[row, column] for column in range(columns)) for row in range(rows)]
