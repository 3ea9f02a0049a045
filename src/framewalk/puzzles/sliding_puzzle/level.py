"""A sliding puzzle as a walk: the blank is the agent, and each of its steps moves a tile the other way."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from framewalk.puzzles.board import Board, Floats
from framewalk.puzzles.game import Level, State
from framewalk.puzzles.grid import LANE
from framewalk.puzzles.puzzle import Grade
from framewalk.puzzles.schema import STATE_VERSION
from framewalk.puzzles.sliding_puzzle import solver


class SlidingLevel(Level):
    """A state is the cell of the blank, then those of tiles 1, 2, 3 and so on."""

    game = "sliding_puzzle"
    referee = "tiles"
    finest_cell = 72

    def __init__(self, tiles: solver.Tiles, size: int, cell_pixels: int) -> None:
        self.size = size
        centres = [(cell % size + 0.5, cell // size + 0.5) for cell in range(len(tiles))]
        edges = [(cell, other) for cell, near in enumerate(solver.neighbours(size)) for other in near]
        super().__init__(Board(centres, edges, (size, size), LANE), invert(tiles), len(tiles) - 1, cell_pixels)

    @property
    def tiles(self) -> solver.Tiles:
        """The tile on each cell at the start."""
        return invert(self.start)

    @property
    def layout(self) -> bytes:
        return bytes(self.tiles)

    @cached_property
    def blocked_ground(self) -> Floats:
        return np.zeros((0, 2))

    def to_state(self) -> dict[str, Any]:
        width, height = self.image_size
        return {
            "version": STATE_VERSION,
            "game_type": self.game,
            "tiles": np.reshape(self.tiles, (self.size, self.size)).tolist(),
            "render": {"cell_size": self.cell_pixels, "image_width": width, "image_height": height},
        }

    def step(self, state: State, node: int) -> State:
        return tuple(node if piece == 0 else state[0] if cell == node else cell for piece, cell in enumerate(state))

    def is_solved(self, state: State) -> bool:
        return all(cell == home for home, cell in enumerate(state[1:]))

    @cached_property
    def solution(self) -> list[int]:
        return list((solver.is_solvable(self.tiles, self.size) and solver.solve(self.tiles, self.size)) or ())

    def distance_left(self, state: State) -> float:
        """In moves. Where that is more than from the start, it is only a lower bound, which spares a long search."""
        tiles, limit = invert(state), len(self.solution) - 1
        with suppress(solver.TooHardError):
            if route := solver.solve(tiles, self.size, limit):
                return len(route) - 1
        return max(solver.lower_bound(tiles, self.size), limit + 1)

    def grade(self, route: Sequence[int]) -> Grade:
        moves, optimal = len(self.solution) - 1, 0
        for state in self.replay(route)[1:]:
            if self.distance_left(state) != moves - optimal - 1:
                break
            optimal += 1
        return Grade(optimal / moves, exact=optimal == moves == len(route) - 1)


def invert(order: Sequence[int]) -> tuple[int, ...]:
    """From the tile on each cell to the cell of each tile, or back."""
    return tuple(np.argsort(order).tolist())
