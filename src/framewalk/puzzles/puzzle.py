"""What datasets, training and verdicts ask of any level: a walk on a graph, or a game of cells."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from framewalk.puzzles.board import Floats
from framewalk.video import Pixels

Route = Sequence[Any]
"""Where play stands at the start and after each move: the agent's node in a walk, and else the whole board."""


@dataclass(frozen=True)
class Grade:
    precision: float
    """The share of an optimal route covered before the first move that is not optimal."""
    exact: bool
    """The whole route is optimal, and solves the level."""


class Puzzle(ABC):
    """One level. Lengths are in its `unit`, and points are (x, y) in cells from its picture's top left corner."""

    game: str
    unit = "cells"
    image_path: Path | None = None
    """The level's first picture, if it was loaded from a dataset."""

    @property
    @abstractmethod
    def layout(self) -> bytes:
        """What the splits never share, such as the walls without start and goal."""

    @property
    @abstractmethod
    def identity(self) -> bytes:
        """The same for the same level of one game, whatever its skin and size on screen."""

    @property
    @abstractmethod
    def digest(self) -> str:
        """A short name for it, among the levels of all games."""

    @abstractmethod
    def to_state(self) -> dict[str, Any]:
        """The level as JSON, with a `game_type`."""

    @property
    @abstractmethod
    def image_size(self) -> tuple[int, int]:
        """The level's own (width, height) in pixels."""

    @property
    @abstractmethod
    def extent(self) -> tuple[float, float]:
        """The same in cells."""

    @property
    @abstractmethod
    def solution(self) -> list[Any]:
        """One shortest route, or an empty list if none is known."""

    @property
    @abstractmethod
    def shortest(self) -> float: ...

    @property
    def is_past_limit(self) -> bool:
        """Whether the search for a shortest route gave up. There is then no `solution`, and `shortest` is a bound."""
        return False

    @property
    def search_effort(self) -> int:
        """The moves that were tried in that search."""
        return 0

    @property
    @abstractmethod
    def longest_move(self) -> float: ...

    @property
    @abstractmethod
    def no_moves(self) -> list[Any]:
        """The route that stays at the start."""

    @abstractmethod
    def length(self, route: Route) -> float: ...

    @abstractmethod
    def onward(self, route: Route) -> list[Any]:
        """What a legal route may continue with."""

    @abstractmethod
    def is_solved_by(self, route: Route) -> bool: ...

    @abstractmethod
    def left_after(self, route: Route) -> float:
        """The length that is still to go: infinite if the level is lost, and NaN if the search gave up.

        Where that is more than from the start, it may be only a lower bound.
        """

    @abstractmethod
    def grade(self, route: Route) -> Grade:
        """Judge a legal route."""

    @abstractmethod
    def trail(self, route: Route) -> Floats:
        """Where on the board each place of the route is, (N, 2)."""

    @abstractmethod
    def film(self, artwork: Any, route: Route, walked: Floats) -> Iterator[Pixels]:
        """A frame for each of the lengths (T,) along the route, in the artwork that the level's game draws."""

    def shown_in(self, artwork: Any) -> Self:
        """The level, with whatever a verifier must know of that artwork beyond the first picture."""
        return self
