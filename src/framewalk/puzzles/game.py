"""What a game supplies, and the level of a game in which an agent walks."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from framewalk.puzzles.animation import Artwork, along, render
from framewalk.puzzles.board import Board, Floats
from framewalk.puzzles.puzzle import Grade, Puzzle, Route
from framewalk.puzzles.skin import Skin
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Pixels

State = tuple[int, ...]
"""The node of each piece. The agent comes first; the last piece is the one that must reach the goal."""


class Level(Puzzle):
    """A walk on a graph. As it stands, the rule is to reach the goal by a shortest route; a game may override it."""

    obstacle = "through a wall"
    """Completes "The agent goes ..." when it leaves the board's edges."""
    piece_size = 1.0
    """In cells: the side of a square that holds any piece."""
    piece_core = 0.0
    """In cells: the diameter of a disc that a piece fills whatever its skin, or 0."""
    is_tiled = False
    """Whether the ground is drawn alike at every node but the goal, so that one can stand in for another."""
    finest_cell = 10
    """In pixels: a video is halved only while a cell stays this wide."""
    start_may_be_mark = False
    """Whether the picture may show no agent, but only a mark on the start that one grows out of."""

    def __init__(self, board: Board, start: State, goal: int, cell_pixels: int) -> None:
        self.board = board
        self.start = start
        self.goal = goal
        self.cell_pixels = cell_pixels

    @property
    def image_size(self) -> tuple[int, int]:
        return round(self.board.size[0] * self.cell_pixels), round(self.board.size[1] * self.cell_pixels)

    @property
    def extent(self) -> tuple[float, float]:
        return self.board.size

    @property
    def identity(self) -> bytes:
        return self.layout + repr((self.start, self.goal)).encode()

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.layout + repr((self.game, self.start, self.goal)).encode()).hexdigest()[:12]

    @property
    def goal_marker(self) -> Floats:
        """Where the goal is drawn, (2,)."""
        return self.board.nodes[self.goal]

    @property
    def pieces_float(self) -> bool:
        """Whether pieces are seen above the ground that they stand on, and not in front of it."""
        return not np.array_equal(self.goal_marker, self.board.nodes[self.goal])

    @cached_property
    def blocked_ground(self) -> Floats:
        """Centres (N, 2) of cells that look like an obstacle: by default, those well clear of every edge."""
        width, height = self.board.size
        cells = np.mgrid[1 : width - 1 : 12j, 1 : height - 1 : 12j].reshape(2, -1).T
        return cells[self.board.project(cells)[1].min(axis=1) > 1.3]

    @cached_property
    def barriers(self) -> Floats:
        """The ends (N, 2, 2) of walls that are lines between cells."""
        return np.zeros((0, 2, 2))

    @cached_property
    def bounding_boxes(self) -> list[tuple[int, int, int, int]]:
        """Left, top, width and height in the level's own pixels: of each piece at the start, and then of the goal."""
        cell = self.cell_pixels
        corners = (self.board.nodes[[*self.start, self.goal]] * cell + 1e-6).astype(int) - cell // 2
        return [(left, top, cell, cell) for left, top in corners.tolist()]

    def step(self, state: State, node: int) -> State | None:
        """The state after the agent steps to a neighbouring node, or None if the rules forbid it."""
        return (node, *state[1:])

    def is_solved(self, state: State) -> bool:
        return state[-1] == self.goal

    def distance_left(self, state: State) -> float:
        """How far the agent must still walk to solve the level, in cells; infinite if it cannot."""
        return self.board.distances(self.goal)[state[-1]]

    def trespass(self, point: Floats) -> str:
        """Completes "The agent ..." when it is seen at a point (2,) that is off the board's edges."""
        return f"goes {self.obstacle}"

    @cached_property
    def solution(self) -> list[int]:
        """The agent's nodes along one shortest route, or an empty list if the level cannot be solved."""
        return self.board.path(self.start[0], self.goal)

    @cached_property
    def shortest(self) -> float:
        return self.board.length(self.solution)

    def grade(self, route: Sequence[int]) -> Grade:
        """Judge a legal route: the agent's nodes from the start on."""
        return self.grade_by_cost(route, self.board, slack=0.0)

    def grade_by_cost(self, route: Sequence[int], costs: Board, slack: float) -> Grade:
        """A move is optimal if the goal can still be reached at the least cost on `costs`, plus `slack`."""
        to_pay, to_walk = costs.distances(self.goal), self.board.distances(self.goal)
        budget = to_pay[self.start[0]] + slack + 1e-6
        walked = precision = 0.0
        for previous, node in pairwise(route):
            budget -= costs.neighbours[previous][node]
            if to_pay[node] > budget:
                return Grade(precision, exact=False)
            walked += self.board.neighbours[previous][node]
            precision = max(precision, walked / (walked + to_walk[node]))
        return Grade(precision, exact=len(route) > 1 and route[-1] == self.goal)

    def replay(self, route: Sequence[int]) -> list[State]:
        """The states along a route, up to its first forbidden step."""
        states = [self.start]
        for node in route[1:]:
            state = self.step(states[-1], node)
            if state is None:
                break
            states.append(state)
        return states

    @property
    def longest_move(self) -> float:
        return self.board.longest_edge

    @property
    def no_moves(self) -> list[int]:
        return [self.start[0]]

    def length(self, route: Route) -> float:
        return self.board.length(route)

    def onward(self, route: Route) -> list[int]:
        state = self.replay(route)[-1]
        return [node for node in self.board.neighbours[route[-1]] if self.step(state, node) is not None]

    def is_solved_by(self, route: Route) -> bool:
        return self.is_solved(self.replay(route)[-1])

    def left_after(self, route: Route) -> float:
        return self.distance_left(self.replay(route)[-1])

    def trail(self, route: Route) -> Floats:
        return self.board.nodes[list(route)]

    def film(self, artwork: Artwork, route: Route, walked: Floats) -> Iterator[Pixels]:
        return render(self, artwork, along(self.board.nodes[np.array(self.replay(route))], walked))


class Game(Protocol):
    @property
    def name(self) -> str:
        """The game's folder in a dataset."""

    @property
    def aliases(self) -> Sequence[str]:
        """Its other names, such as the `game_type` of its states."""

    @property
    def sizes(self) -> Mapping[str, int]:
        """The size of each difficulty."""

    @property
    def skins(self) -> Mapping[str, Skin]: ...

    def generate(self, rng: np.random.Generator, size: int) -> Puzzle | None:
        """Draw a level, or None to be asked again. So it is if the level has no solution."""

    def parse(self, state: Any, source: object) -> Puzzle:
        """Read a level from its JSON. Errors name `source`."""

    def draw(self, level: Any, skin: Skin, width: int, height: int) -> Any:
        """What the level's `film` takes: for a `Level`, an `Artwork`."""

    def prompt(self, skin: Skin) -> str: ...


def check_size(game: str, size: int, smallest: int, largest: int, of: str = "") -> None:
    if not smallest <= size <= largest:
        amount = f"{size} {of}" if of else f"size {size}"
        raise FramewalkError(f"{game} cannot have {amount}. Choose from {smallest} to {largest}.")
