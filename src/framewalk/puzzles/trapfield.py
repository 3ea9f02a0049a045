"""Trapfield: an open field with traps, where many routes tie for the shortest."""

from typing import Any

import numpy as np

from framewalk.puzzles.art import skins
from framewalk.puzzles.game import check_size
from framewalk.puzzles.grid import MAX_GRID, GridLevel, draw_grid
from framewalk.puzzles.skin import Skin

CELL_PIXELS = 64
SIZES = (5, 7, 11)
TRAP_SHARES = (0.2, 0.3, 0.35)


class TrapfieldLevel(GridLevel):
    game = "trapfield"
    obstacle = "through a trap"
    obstacle_name = "a trap"


class Trapfield:
    name = "trapfield"
    aliases = ("trap_field",)
    draw = staticmethod(draw_grid)

    def __init__(self) -> None:
        self.sizes = dict(zip(("easy", "medium", "hard"), SIZES, strict=True))
        self.skins = skins.TRAPFIELD

    def generate(self, rng: np.random.Generator, size: int) -> TrapfieldLevel | None:
        check_size(self.name, size, 4, MAX_GRID)
        traps = rng.random((size, size)) < np.interp(size, SIZES, TRAP_SHARES)
        start, goal = rng.integers(size, size=(2, 2))
        if np.abs(start - goal).sum() < size - 1:
            return None
        traps[tuple(start)] = traps[tuple(goal)] = False
        level = TrapfieldLevel(traps, [tuple(start.tolist())], tuple(goal.tolist()), CELL_PIXELS)
        return level if traps.any() and level.solution else None

    def parse(self, state: Any, source: object) -> TrapfieldLevel:
        return TrapfieldLevel.parse(state, source)

    def prompt(self, skin: Skin) -> str:
        return skin.describe(
            "Animate this field, seen from above. The {player} glides at an even speed over the {floor}, up, down, "
            "left or right, never touches the {wall}, and stops on the {goal}. The camera and the field stay still."
        )
