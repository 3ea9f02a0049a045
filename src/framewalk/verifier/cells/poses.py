"""What a frame may show: a state, with legal moves under way from it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from framewalk.puzzles.cells.play import State
from framewalk.puzzles.cells.rules import Move
from framewalk.puzzles.cells.tiles import Pattern, pattern_of
from framewalk.verifier.cells.board import to_cells
from framewalk.verifier.cells.looks import Looks
from framewalk.verifier.pixels import Ints, Singles


class Slide:
    """A pattern at each pixel of its way: `frames` (n, cells D) of the `cells` of its rectangle that it sweeps."""

    def __init__(self, pattern: Pattern, looks: Looks) -> None:
        phases = np.linspace(0, 1, max(round(pattern.span * looks.side), 1) + 1)
        frames = to_cells(looks.tiles.under_way(pattern, phases), looks.side)
        swept = np.flatnonzero(np.abs(frames - frames[0]).max(axis=(0, 2)) > 0.5)
        self.cells = swept // len(pattern.before[0]) * looks.columns + swept % len(pattern.before[0])
        self.frames = frames[:, swept].reshape(len(phases), -1)
        self._sizes, self._strides = _squares(self.frames, None), _squares(np.diff(self.frames, axis=0), None)

    def fit(self, seen: Singles, weights: Singles | None) -> tuple[float, float]:
        """The likeliest phase, between two frames too, and by how much it is nearer to what is seen than phase 0."""
        sizes = self._sizes if weights is None else _squares(self.frames, weights)
        gaps = (sizes - 2 * (self.frames @ (seen if weights is None else seen * weights))).tolist()
        nearest = gaps.index(min(gaps))
        first = nearest - (nearest == len(gaps) - 1 or (nearest > 0 and gaps[nearest - 1] < gaps[nearest + 1]))
        stride = (
            self._strides[first] if weights is None else (self.frames[first + 1] - self.frames[first]) ** 2 @ weights
        )
        share, gain = between(gaps[first], gaps[first + 1], float(stride))
        return (first + share) / (len(gaps) - 1), gaps[0] - gaps[first] + gain

    def at(self, phase: float) -> Singles:
        first = min(int(place := phase * (len(self.frames) - 1)), len(self.frames) - 2)
        return self.frames[first] + np.float32(place - first) * (self.frames[first + 1] - self.frames[first])


def _squares(rows: Singles, weights: Singles | None) -> Singles:
    return np.einsum("nd,nd->n", rows, rows if weights is None else rows * weights)


def between(to_first: float, to_second: float, apart: float) -> tuple[float, float]:
    """From the squared gaps of a triangle: the nearest blend (1 - s) first + s second, and what it gains on s = 0."""
    along = (to_first - to_second + apart) / 2
    share = min(max(along / (apart + 1), 0), 1)
    return share, share * (2 * along - share * apart)


@dataclass(eq=False)
class Step:
    """A legal move from a state. Cells are counted row by row."""

    move: Move
    state: State
    after: State
    looks: Looks = field(repr=False)
    slide_of: Callable[[Pattern], Slide] = field(repr=False)

    @cached_property
    def changes(self) -> list[tuple[int, int, int]]:
        """Each changed cell, with the numbers of its symbols before and after."""
        columns, symbols = self.looks.columns, self.looks.symbols
        return [
            (row * columns + column, symbols.index(old), symbols.index(new))
            for (row, column), new in self.move.changes.items()
            if (old := self.state[row * (columns + 1) + column]) != new
        ]

    @cached_property
    def cells(self) -> list[int]:
        return [cell for cell, _, _ in self.changes]

    @cached_property
    def span(self) -> float:
        return max((math.dist(*slide) for slide in self.move.slides), default=0.0)

    @cached_property
    def heading(self) -> object:
        """Equal for moves that look alike until the shorter one ends."""
        ways = ((a, b, round(math.atan2(c - a, d - b), 6)) for (a, b), (c, d) in self.move.slides)
        return frozenset(ways) or frozenset(self.changes)

    def undoes(self, other: "Step | None") -> bool:
        """Whether it takes back the move that came before it, or slides the same pieces back the way they came."""
        if other is None or self.after == other.state:
            return other is not None
        came = {target: np.subtract(target, source) for source, target in other.move.slides}
        ways = [(came.get(source), np.subtract(target, source)) for source, target in self.move.slides]
        return len(ways) == len(came) > 0 and all(
            old is not None and math.isclose(-old @ new, math.hypot(*old) * math.hypot(*new)) for old, new in ways
        )

    @cached_property
    def rectangle(self) -> list[int]:
        (top, left), pattern = self._pattern
        rows, columns = range(top, top + len(pattern.before)), range(left, left + len(pattern.before[0]))
        return [row * self.looks.columns + column for row in rows for column in columns]

    @cached_property
    def slide(self) -> tuple[Slide, Ints]:
        """With its cells on the board."""
        slide = self.slide_of(self._pattern[1])
        return slide, slide.cells + self.rectangle[0]

    @cached_property
    def _pattern(self) -> tuple[tuple[int, int], Pattern]:
        return pattern_of(self.state, self.after, self.move)


class UnderWay(NamedTuple):
    step: Step
    phase: float
    is_sliding: bool
    gain: float
    """By how much its squared gap to the frame is less than that of the state at rest."""
    furthest: float = 0.0


class Made(NamedTuple):
    """A move that has been made, and through `earlier` all before it."""

    step: Step
    frame: int
    number: int
    earlier: "Made | None"


@dataclass(frozen=True)
class Pose:
    """All that has been played by some frame."""

    state: State
    moving: tuple[UnderWay, ...] = ()
    made: Made | None = None
    abandoned: tuple[Step, ...] = ()
    """The moves that were taken back in this frame."""

    @property
    def count(self) -> int:
        return self.made.number if self.made else 0

    @property
    def place(self) -> tuple[float, float] | None:
        """Where the play is, (x, y) in cells of the board: at the piece that slides, or the cell that last changed."""
        step, phase = self.moving[0][:2] if self.moving else (self.made and self.made.step, 1.0)
        if not step:
            return None
        (a, b), (c, d) = step.move.slides[0] if step.move.slides else [next(iter(step.move.changes))] * 2
        return 0.5 + b + phase * (d - b), 0.5 + a + phase * (c - a)

    def history(self) -> list[Made]:
        moves, made = [], self.made
        while made:
            moves.append(made)
            made = made.earlier
        return moves[::-1]
