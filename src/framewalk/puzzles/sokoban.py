"""Sokoban with one box: push it onto the target."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

from framewalk.puzzles.art import skins
from framewalk.puzzles.board import Floats
from framewalk.puzzles.game import State, check_size
from framewalk.puzzles.grid import GridLevel, draw_grid
from framewalk.puzzles.puzzle import Grade
from framewalk.puzzles.skin import Skin
from framewalk.runtime.errors import FramewalkError

CELL_PIXELS = 64
INNER_WALL_CHANCE = 0.1
MAX_SIZE = 24
"""The solver visits every pair of cells."""
SYMBOLS = {"empty": 0, "wall": 1, "box": 2, "target": 3, "box_on_target": 4, "player": 5, "player_on_target": 6}
DIRECTIONS = ((0, 1), (1, 0), (0, -1), (-1, 0))
FREE = 1e-6
"""The cost of a step that is not counted. At 0 it would read as no step at all."""


class SokobanLevel(GridLevel):
    """A state is (player, box). Tables over all states are (player, box) arrays."""

    game = "sokoban"

    def step(self, state: State, node: int) -> State | None:
        player, box = state
        if node != box:
            return node, box
        (row, col), (box_row, box_col) = self.cell_of(player), self.cell_of(box)
        beyond = self.node_at.get((2 * box_row - row, 2 * box_col - col))
        return None if beyond is None else (node, beyond)

    @cached_property
    def _moves(self) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.bool_]]:
        """Every legal move: its state before and after, as player * nodes + box, and whether it pushes."""
        count = len(self.board.nodes)
        ahead = np.array([[self.node_at.get((r + dr, c + dc), -1) for r, c in self.node_at] for dr, dc in DIRECTIONS])
        player, box = np.divmod(np.arange(count * count), count)
        pushes = ahead[:, player] == box
        boxes = np.where(pushes, ahead[:, box], box)
        legal = (player != box) & (ahead[:, player] >= 0) & (boxes >= 0)
        return np.nonzero(legal)[1], (ahead[:, player] * count + boxes)[legal], pushes[legal]

    def _cost_to_solve(self, walk: float) -> Floats:
        """With a push costing 1 and any other step `walk`."""
        count, (before, after, pushes) = len(self.board.nodes), self._moves
        backwards = csr_array((np.where(pushes, 1, walk), (after, before)), shape=(count * count,) * 2)
        solved = np.arange(count) * count + self.goal
        return csgraph.dijkstra(backwards, indices=solved, min_only=True).reshape(count, count).round()

    @cached_property
    def _moves_left(self) -> Floats:
        return self._cost_to_solve(walk=1)

    @cached_property
    def _pushes_left(self) -> Floats:
        return self._cost_to_solve(walk=FREE)

    def distance_left(self, state: State) -> float:
        return float(self._moves_left[state])

    def _successors(self, state: State) -> list[State]:
        return [after for node in self.board.neighbours[state[0]] if (after := self.step(state, node))]

    @cached_property
    def solution(self) -> list[int]:
        if np.isinf(self._moves_left[self.start]):
            return []
        states = [self.start]
        while not self.is_solved(states[-1]):
            states.append(min(self._successors(states[-1]), key=lambda state: self._moves_left[state]))
        return [player for player, _ in states]

    def grade(self, route: Sequence[int]) -> Grade:
        """Optimal is either the fewest moves, or the fewest pushes with shortest walks between them."""
        states = self.replay(route)
        left = self._moves_left
        moves = next((n for n, (a, b) in enumerate(pairwise(states)) if left[b] != left[a] - 1), len(states) - 1)
        if moves < len(states) - 1:
            moves = max(moves, self._moves_on_fewest_pushes(states))
        is_whole = moves == len(route) - 1 and self.is_solved(states[-1])
        return Grade(float(moves / (moves + left[states[moves]])), exact=is_whole)

    def _moves_on_fewest_pushes(self, states: Sequence[State]) -> int:
        """How many moves from the start can still be completed to such a route."""
        walk_start = 0
        for number, (before, after) in enumerate(pairwise(states)):
            if after[1] != before[1]:
                is_right = self._pushes_left[after] == self._pushes_left[before] - 1
                walk_start = number + 1
            else:
                from_start, from_here = self._walks(states[walk_start]), self._walks(after)
                walked = number + 1 - walk_start
                is_right = any(walked + from_here[n] == from_start[n] for n in self._stands(after[1], from_here))
            if not is_right:
                return number
        return len(states) - 1

    def _walks(self, state: State) -> dict[int, int]:
        """The steps to each node that the player can reach without pushing."""
        steps, queue = {state[0]: 0}, [state[0]]
        for node in queue:
            for other in self.board.neighbours[node].keys() - steps.keys() - {state[1]}:
                steps[other] = steps[node] + 1
                queue.append(other)
        return steps

    def _stands(self, box: int, reachable: dict[int, int]) -> list[int]:
        """The nodes from which a push leaves one push fewer to do."""
        pushes = ((node, self.step((node, box), box)) for node in self.board.neighbours[box] if node in reachable)
        left = self._pushes_left
        return [node for node, after in pushes if after and left[after] == left[node, box] - 1]

    def codes(self) -> NDArray[np.int64]:
        codes = self.walls.astype(np.int64)
        codes[self.cell_of(self.goal)] = SYMBOLS["target"]
        for node, name in zip(self.start, ("player", "box"), strict=True):
            codes[self.cell_of(node)] = SYMBOLS[f"{name}_on_target" if node == self.goal else name]
        return codes

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {"metadata": {"symbols": SYMBOLS}}


class Sokoban:
    name = "sokoban"
    aliases = ()
    draw = staticmethod(draw_grid)

    def __init__(self) -> None:
        self.sizes = {"easy": 5, "medium": 8, "hard": 12}
        self.skins = skins.SOKOBAN

    def generate(self, rng: np.random.Generator, size: int) -> SokobanLevel | None:
        check_size(self.name, size, 5, MAX_SIZE)
        walls = np.pad(rng.random((size - 2, size - 2)) < INNER_WALL_CHANCE, 1, constant_values=True)
        if (~walls).sum() < 4:
            return None
        player, box, goal = map(tuple, rng.choice(np.argwhere(~walls), 3, replace=False).tolist())
        level = SokobanLevel(walls, [player, box], goal, CELL_PIXELS)
        return level if level.shortest >= size - 2 else None

    def parse(self, state: Any, source: object) -> SokobanLevel:
        level = SokobanLevel.parse(state, source, boxes=1)
        if max(level.walls.shape) > MAX_SIZE:
            raise FramewalkError(f"{source}: the grid is larger than sokoban's limit, {MAX_SIZE} cells a side.")
        return level

    def prompt(self, skin: Skin) -> str:
        return skin.describe(
            "Animate this sokoban puzzle, seen from above. The {player} walks at an even speed over the {floor} and "
            "pushes the {box} from behind until it rests on the {goal}. The {box} moves only when pushed and is never "
            "pulled. Nothing crosses the {wall}. The camera and the room stay still."
        )
