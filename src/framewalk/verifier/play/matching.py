"""The agent's track -> its places on the level's graph."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from framewalk.puzzles import Board, Level
from framewalk.puzzles.board import Floats
from framewalk.verifier.settings import Tolerances
from framewalk.verifier.verdict import Violation, ViolationKind

AS_NEAR = 0.2
"""In cells. Edges this much further away than the nearest are candidates too, as where two cross on screen."""
GAP_COST = 4.0
BLOCK = 128
ON_EDGE = 0.22
"""In cells. Between two places that together are this near to the edges, the agent went round the corner."""
SWEEP_SAMPLES = 13
MOVERS = {"walk": "the agent", "line": "the line"}


class Spot(NamedTuple):
    """A place on the edge between two nodes. At a node, both are that node."""

    first: int
    second: int
    to_first: float
    to_second: float

    def distance_to(self, board: Board, node: int) -> float:
        distances = board.distances(node)
        return min(distances[self.first] + self.to_first, distances[self.second] + self.to_second)

    def distance(self, board: Board, other: "Spot") -> float:
        if self[:2] == other[:2]:
            return abs(self.to_first - other.to_first)
        return min(
            self.distance_to(board, other.first) + other.to_first,
            self.distance_to(board, other.second) + other.to_second,
        )


@dataclass(frozen=True, slots=True)
class _Hypothesis:
    """One way to explain the track so far."""

    cost: float
    frame: int
    spot: Spot
    previous: "_Hypothesis | None"


def match(level: Level, track: Floats, tolerances: Tolerances) -> tuple[list[tuple[int, Spot]], Violation | None]:
    """The agent's spot in each frame of track (T, 2) in which it moves, up to the first violation.

    Only edges that the agent is on are candidates, and only steps within `max_step` that sweep no forbidden
    ground join them. Cost picks among such hypotheses; it never bridges a gap between them.
    """
    board, start, max_step = level.board, level.start[0], tolerances.max_step
    hypotheses = [_Hypothesis(0.0, 0, Spot(start, start, 0.0, 0.0), None)]
    violation, points, last_gap = None, track.tolist(), 0.0
    for frame, candidates in _candidates(board, track):
        stride = math.dist(points[frame], points[frame - 1])
        least_gap, following = min(candidates.values(), default=math.inf), []
        is_off_edges = math.hypot(least_gap, last_gap) > ON_EDGE
        strays = is_off_edges and _furthest_off(board, track[frame - 1 : frame + 1]) is not None
        for spot, gap in candidates.items() if stride <= max_step and not strays else ():
            travels = [(hypothesis.spot.distance(board, spot), hypothesis) for hypothesis in hypotheses]
            options = [(hypothesis.cost + travel, hypothesis) for travel, hypothesis in travels if travel <= max_step]
            if options:
                cost, previous = min(options, key=lambda option: option[0])
                following.append(_Hypothesis(cost + GAP_COST * gap**2, frame, spot, previous))
        if not following:
            violation = _explain(level, track, frame, MOVERS[tolerances.answer], is_far=stride > max_step)
            break
        hypotheses, last_gap = following, least_gap
    spots = []
    best: _Hypothesis | None = min(hypotheses, key=lambda hypothesis: hypothesis.cost)
    while best is not None:
        spots.append((best.frame, best.spot))
        best = best.previous
    return spots[::-1], violation


def _candidates(board: Board, track: Floats) -> Iterator[tuple[int, dict[Spot, float]]]:
    """For each frame in which the agent has moved: the spots that it may be at, and its gap to each."""
    moved = np.flatnonzero((track[1:] != track[:-1]).any(axis=1)) + 1
    for start in range(0, len(moved), BLOCK):
        frames = moved[start : start + BLOCK]
        shares, gaps = board.project(track[frames])
        near = gaps <= np.minimum(gaps.min(axis=1, keepdims=True) + AS_NEAR, board.lane)
        spots: list[dict[Spot, float]] = [{} for _ in frames]
        found = (*np.nonzero(near), shares[near], gaps[near])
        for row, edge, share, gap in zip(*(values.tolist() for values in found), strict=True):
            first, second = board.edges[edge]
            length = board.neighbours[first][second]
            if 0 < share < 1:
                spots[row][Spot(first, second, share * length, (1 - share) * length)] = gap
            else:
                node = second if share else first
                spots[row][Spot(node, node, 0.0, 0.0)] = gap
        yield from zip(frames.tolist(), spots, strict=True)


def _furthest_off(board: Board, ends: Floats) -> Floats | None:
    """The point (2,) of the line between ends (2, 2) that is furthest from the edges, if it is outside the lane."""
    line = np.linspace(ends[0], ends[1], SWEEP_SAMPLES)
    gaps = board.project(line)[1].min(axis=1)
    return line[gaps.argmax()] if gaps.max() > board.lane else None


def _explain(level: Level, track: Floats, frame: int, mover: str, is_far: bool) -> Violation:
    x, y = track[frame].tolist()
    if not is_far and (point := _furthest_off(level.board, track[frame - 1 : frame + 1])) is not None:
        return Violation(ViolationKind.OFF_PATH, frame, f"{mover} {level.trespass(point)}", (x, y))
    return Violation(ViolationKind.JUMP, frame, f"{mover} jumps", (x, y))
