"""The sliding puzzle: numbered tiles slide into the blank, one at a time, until they are in order."""

import numpy as np

from framewalk.puzzles.game import check_size
from framewalk.puzzles.skin import Skin
from framewalk.puzzles.sliding_puzzle import drawing, solver, states
from framewalk.puzzles.sliding_puzzle.level import SlidingLevel

SCRAMBLES = (3, 15)
"""The fewest and the most moves, as in VBVR."""


class SlidingPuzzle:
    name = "sliding_puzzle"
    aliases = ()
    in_vbvr = True
    draw = staticmethod(drawing.draw)
    parse = staticmethod(states.read_state)

    def __init__(self) -> None:
        self.sizes = {"easy": 3, "medium": 4, "hard": 5}
        self.skins = drawing.SKINS

    def generate(self, rng: np.random.Generator, size: int) -> SlidingLevel | None:
        check_size(self.name, size, states.SIZES[0], states.SIZES[-1])
        tiles, previous = [*range(1, size * size), 0], -1
        for _ in range(rng.integers(*SCRAMBLES, endpoint=True)):
            blank = tiles.index(0)
            cell = int(rng.choice([cell for cell in solver.neighbours(size)[blank] if cell != previous]))
            tiles[blank], tiles[cell], previous = tiles[cell], 0, blank
        level = SlidingLevel(tuple(tiles), size, states.CELL_PIXELS)
        return level if level.shortest >= SCRAMBLES[0] else None

    def prompt(self, skin: Skin) -> str:
        return skin.describe(
            "Solve this sliding puzzle. The numbered {player} slide over the {floor}, one at a time, into the empty "
            "cell, until they are in order with the empty cell last. No number changes, and the camera stays still."
        )
