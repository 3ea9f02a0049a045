"""Sudoku: fill the grid so that no row, column or box holds a digit twice."""

import itertools
import math
import random
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from framewalk.puzzles.art import tokens
from framewalk.puzzles.cells.rules import Cell, Cells, Move, Rules, neighbours, rows_of
from framewalk.puzzles.skin import Skin
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Pixels

BOXES = {4: (2, 2), 6: (2, 3), 8: (2, 4), 9: (3, 3)}
"""By the grid's side: a box's rows and columns."""
EMPTY_SHARE = 0.45


@cache
def _houses(count: int) -> dict[Cell, tuple[int, int, int]]:
    """In a grid of so many cells: the numbers of each one's row, column and box."""
    size = math.isqrt(count)
    if size not in BOXES or size * size != count:
        raise FramewalkError(f"A sudoku is a square of {', '.join(map(str, BOXES))} cells a side.")
    high, wide = BOXES[size]
    cells = itertools.product(range(size), repeat=2)
    return {(r, c): (r, size + c, 2 * size + r // high * high + c // wide) for r, c in cells}


def _candidates(cells: Cells) -> dict[Cell, set[str]] | None:
    """The digits that each empty cell may take, or None if one is doubled already."""
    houses, used = _houses(len(cells)), defaultdict[int, list[str]](list)
    digits = set("123456789"[: math.isqrt(len(cells))])
    for cell, symbol in cells.items():
        for house in houses[cell] if symbol != "." else ():
            used[house].append(symbol)
    if any(len(digits.intersection(own)) < len(own) for own in used.values()):
        return None
    return {cell: digits.difference(*map(used.__getitem__, houses[cell])) for cell in cells if cells[cell] == "."}


def _fill(candidates: dict[Cell, set[str]], houses: dict[Cell, tuple[int, int, int]]) -> dict[Cell, str] | None:
    """By trial, beginning with the cell that has the least choice."""
    if not candidates:
        return {}
    cell = min(candidates, key=lambda cell: len(candidates[cell]))
    own = set(houses[cell])
    for digit in sorted(candidates[cell]):
        rest = {c: d - {digit} if digit in d and not own.isdisjoint(houses[c]) else d for c, d in candidates.items()}
        del rest[cell]
        if (filled := _fill(rest, houses)) is not None:
            return filled | {cell: digit}
    return None


class Sudoku(Rules):
    name = "sudoku"
    prompt = (
        "Fill in this sudoku, so that no row, column or box has a digit twice. No digit changes once it is written."
    )
    symbols = ".123456789"
    names = {symbol: "empty cell" if symbol == "." else symbol for symbol in symbols}
    sizes = (4, 6, 9)
    skins = tokens.SKINS
    any_order = True

    def start(self, rng: random.Random, size: int) -> list[str]:
        empty, full = dict.fromkeys(_houses(size * size), "."), None
        while full is None:
            given = dict(zip(rng.sample(list(empty), size), rng.sample(self.symbols[1 : size + 1], size), strict=True))
            filled = _fill(_candidates(empty | given) or {}, _houses(size * size))
            full = filled and given | filled
        return rows_of(full | dict.fromkeys(rng.sample(list(empty), round(EMPTY_SHARE * size * size)), "."))

    def moves(self, cells: Cells) -> Iterator[Move]:
        for cell, digits in sorted((_candidates(cells) or {}).items(), key=lambda choice: len(choice[1])):
            yield from (Move({cell: digit}) for digit in sorted(digits))

    def is_solved(self, cells: Cells) -> bool:
        return "." not in cells.values() and _candidates(cells) is not None

    def moves_left(self, cells: Cells) -> float:
        candidates = _candidates(cells)
        return math.inf if candidates is None or _fill(candidates, _houses(len(cells))) is None else len(candidates)

    def draw(self, symbol: str, skin: Skin) -> Pixels | None:
        return None if symbol == "." else tokens.numbered(skin, int(symbol))

    def borders(self, cells: Cells) -> Iterator[tuple[Cell, Cell]]:
        houses = _houses(len(cells))
        return ((a, b) for a in cells for b in neighbours(cells, a) if a < b and houses[a][2] != houses[b][2])
