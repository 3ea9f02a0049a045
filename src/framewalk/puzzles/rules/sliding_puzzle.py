"""The sliding puzzle: numbered tiles slide into the blank, one at a time, until they are in order."""

import itertools
import math
import random
from collections.abc import Iterator
from typing import Any

from framewalk.puzzles.art import tokens
from framewalk.puzzles.cells.rules import Cells, Move, Rules, neighbours, rows_of, square
from framewalk.puzzles.game import check_size
from framewalk.puzzles.skin import Skin
from framewalk.video import Pixels

SCRAMBLES = (3, 15)
"""The fewest and the most moves, as in VBVR."""


class SlidingPuzzle(Rules):
    name = "sliding_puzzle"
    prompt = (
        "Solve this sliding puzzle. The numbered tiles slide over the board, one at a time, into the empty cell, "
        "until they are in order with the empty cell last. No number changes, and the camera stays still."
    )
    symbols = ".123456789ABCDEFGHIJKLMNO"
    names = {symbol: f"tile {number}" if number else "blank" for number, symbol in enumerate(symbols)}
    sizes = (3, 4, 5)
    skins = tokens.SKINS
    cell_pixels = 96

    def start(self, rng: random.Random, size: int) -> list[str]:
        check_size(self.name, size, 3, 5)
        cells = dict(zip(square(size, "."), self._in_order(size * size), strict=True))
        earlier: list[Cells] = []
        for _ in range(rng.randint(*SCRAMBLES)):
            earlier.append(cells)
            cells = rng.choice(
                [new for move in self.moves(cells) if (new := {**cells, **move.changes}) not in earlier[-2:]]
            )
        return rows_of(cells) if self.moves_left(cells) >= SCRAMBLES[0] else self.start(rng, size)

    def moves(self, cells: Cells) -> Iterator[Move]:
        blank = next(cell for cell, symbol in cells.items() if symbol == ".")
        for tile in neighbours(cells, blank):
            yield Move({blank: cells[tile], tile: "."}, [(tile, blank)])

    def is_solved(self, cells: Cells) -> bool:
        return "".join(cells.values()) == self._in_order(len(cells))

    def _in_order(self, count: int) -> str:
        return self.symbols[1:count] + "."

    def moves_left(self, cells: Cells) -> float:
        """Each tile must at least walk home."""
        size = math.isqrt(len(cells))
        homes = (
            (cell, divmod(self.symbols.index(symbol) - 1, size)) for cell, symbol in cells.items() if symbol != "."
        )
        return sum(abs(cell[0] - home[0]) + abs(cell[1] - home[1]) for cell, home in homes)

    def draw(self, symbol: str, skin: Skin) -> Pixels | None:
        return None if symbol == "." else tokens.numbered(skin, self.symbols.index(symbol), scale=1.6)

    def read(self, state: dict[str, Any]) -> dict[str, Any]:
        """A state may give `tiles` as numbers, or be VBVR's metadata. Those pictures have margins."""
        if "rows" not in state:
            try:
                tiles = _tiles_of_vbvr(state["parameters"]) if "parameters" in state else state["tiles"]
                rows = ["".join(dict(enumerate(self.symbols))[tile] for tile in row) for row in tiles]
            except (LookupError, TypeError):
                rows = [""]
            state = {"rows": rows, "render": {"board": "centred"}}
        self._check([str(row) for row in state["rows"]] if isinstance(state["rows"], list) else [""])
        return state

    def _check(self, rows: list[str]) -> None:
        size, order = len(rows), self._in_order(len(rows) ** 2)
        if size not in self.sizes or set(map(len, rows)) != {size} or sorted("".join(rows)) != sorted(order):
            raise ValueError("the tiles must fill a square of 3 to 5 a side, with each number and the blank once each.")
        # A move swaps two cells and moves the blank one step, so those two parities stay equal.
        homes = [order.index(symbol) for symbol in "".join(rows)]
        swaps = sum(first > second for first, second in itertools.combinations(homes, 2))
        if (swaps + sum(divmod(homes.index(len(homes) - 1), size))) % 2:
            raise ValueError("the level is unsolvable: no moves bring its tiles in order. Mend or drop it.")


def _tiles_of_vbvr(parameters: dict[str, Any]) -> list[list[int]]:
    size = min(parameters["size"], 6)
    for tile in parameters["objects"]:
        if tuple(tile["target_position"]) != divmod((tile["value"] - 1) % size**2, size):
            raise ValueError(f"tile {tile['value']} must end in its place in order, with the blank last.")
    at = {tuple(tile["initial_position"]): tile["value"] for tile in parameters["objects"]}
    return [[at[row, column] for column in range(size)] for row in range(size)]
