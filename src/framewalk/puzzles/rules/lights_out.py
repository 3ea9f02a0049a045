"""Lights out: a press flips a lamp and its neighbours, until all are off."""

import math
import random
from collections.abc import Iterator

from framewalk.puzzles.art.canvas import Canvas
from framewalk.puzzles.cells.rules import Cell, Cells, Move, Rules, neighbours, rows_of, square
from framewalk.puzzles.game import check_size
from framewalk.puzzles.skin import Skin
from framewalk.video import Pixels

MAX_WIDTH = 9
"""Of a board that is solved by trying every way of pressing its first row."""


def _press(cells: Cells, cell: Cell) -> dict[Cell, str]:
    return {near: "L" if cells[near] == "." else "." for near in (cell, *neighbours(cells, cell))}


class LightsOut(Rules):
    name = "lights_out"
    prompt = "Press cells, one at a time, until every light is off. A press flips a cell and its four neighbours."
    symbols = ".L"
    names = {".": "dark lamp", "L": "lit lamp"}
    sizes = (3, 4, 5)

    def start(self, rng: random.Random, size: int) -> list[str]:
        check_size(self.name, size, 3, MAX_WIDTH)
        cells = square(size, ".")
        for cell in rng.sample(list(cells), rng.randint(size, 2 * size)):
            cells |= _press(cells, cell)
        return rows_of(cells)

    def moves(self, cells: Cells) -> Iterator[Move]:
        return (Move(_press(cells, cell)) for cell in cells)

    def is_solved(self, cells: Cells) -> bool:
        return "L" not in cells.values()

    def moves_left(self, cells: Cells) -> float:
        """Once a row's presses are chosen, only the cell below a lamp that is still lit can put it out."""
        rows = rows_of(cells)
        if (width := len(rows[0])) > MAX_WIDTH:
            return 0
        lit, fewest = [int(row.replace(".", "0").replace("L", "1"), 2) for row in rows], math.inf
        for first in range(1 << width):
            above, presses, count = 0, first, 0
            for row in lit:
                count += presses.bit_count()
                above, presses = presses, (row ^ above ^ presses ^ presses << 1 ^ presses >> 1) % (1 << width)
            fewest = fewest if presses else min(fewest, count)
        return fewest

    def draw(self, symbol: str, skin: Skin) -> Pixels:
        glass = "#ffd23f" if symbol == "L" else "#3a4152"
        return Canvas().disc(0.5, 0.5, 0.42, "#1d2029").disc(0.5, 0.5, 0.36, glass).pixels()
