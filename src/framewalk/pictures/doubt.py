"""How a reader says that it is unsure."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from framewalk.puzzles.sketch import Sketch
from framewalk.runtime.errors import FramewalkError

Point = tuple[float, float]
"""(x, y) in pixels of the picture."""


class Guess(NamedTuple):
    """A reader's best reading."""

    sketch: Sketch
    doubts: list[str]
    """Each reason why it may be wrong."""
    warnings: list[str]


class Unsure(FramewalkError):
    """The picture cannot be read safely. `draft` is the best guess, if one is worth mending.

    Of several attempts' reasons, one that `is_specific` helps the user more than that nothing was found.
    """

    def __init__(self, reason: str, draft: Sketch | None = None, is_specific: bool = True) -> None:
        super().__init__(reason)
        self.draft, self.is_specific = draft, is_specific


def most_helpful(refusals: Sequence[Unsure]) -> Unsure:
    """The first that is specific, or else the first."""
    return max(refusals, key=lambda refusal: refusal.is_specific)


def spell(point: Point) -> str:
    return f"{point[0]:.0f},{point[1]:.0f}"


def shrink_points(text: str, zoom: int) -> str:
    """What was said of an enlarged picture, with the points of the picture itself."""
    return re.sub(r"(\d+),(\d+)", lambda point: f"{int(point[1]) // zoom},{int(point[2]) // zoom}", text)
