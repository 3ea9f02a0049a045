"""Places on the graph -> moves, played in the game."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from framewalk.puzzles import Level, State
from framewalk.puzzles.board import WAYPOINT_SPACING, Floats
from framewalk.verifier.play.matching import AS_NEAR, Spot, match
from framewalk.verifier.settings import Tolerances
from framewalk.verifier.verdict import Violation, ViolationKind

WOBBLE = 0.15
"""In cells. The agent has moved once it is this far past the middle of an edge, so that a wobble is no move."""
BOX_SLACK = 0.3
BOX_LAG = 0.25
"""In cells. Pieces that do not fill their cells come this much nearer before they touch."""


@dataclass(frozen=True)
class Replay:
    route: list[Any]
    """The agent's nodes, or the boards of a game of cells, up to the first violation."""
    frames: list[int]
    """The frame in which it reached each."""
    shortfall: float
    """How far from solved it ends, in cells."""
    violation: Violation | None


def replay(level: Level, track: Floats, tolerances: Tolerances) -> Replay:
    """Play a track (T, pieces, 2), in which every piece is seen in every frame."""
    spots, violation = match(level, track[:, 0], tolerances)
    end = violation.frame if violation else len(track)
    play, commitment = _Play(level), max(level.board.longest_edge, WAYPOINT_SPACING) / 2 + WOBBLE
    for (frame, spot), (following, _) in zip(spots, [*spots[1:], (end, None)], strict=True):
        broken = play.follow(spot, frame, commitment) or play.check_boxes(spot, track, frame, following)
        if broken:
            return Replay(play.route, play.frames, level.distance_left(play.state), broken)
    radius = 0.0 if violation else tolerances.goal_radius
    shortfall, blocked = play.arrive(spots[-1][1], track[end - 1, -1], end - 1, radius)
    return Replay(play.route, play.frames, shortfall, violation or blocked)


class _Play:
    def __init__(self, level: Level) -> None:
        self._level = level
        self.state: State = level.start
        self._previous = level.start
        self.route, self.frames = [level.start[0]], [0]

    def _next_node(self, spot: Spot) -> int:
        """The agent's next node on its way to `spot`."""
        board, node = self._level.board, self.state[0]
        if node in spot[:2]:
            return spot.second if node == spot.first else spot.first
        near = board.neighbours[node]
        return min(near, key=lambda other: near[other] + spot.distance_to(board, other))

    def follow(self, spot: Spot, frame: int, commitment: float) -> Violation | None:
        """Step towards `spot` while it is further than `commitment` and a step brings it nearer."""
        board = self._level.board
        while (distance := spot.distance_to(board, self.state[0])) > commitment:
            node = self._next_node(spot)
            if spot.distance_to(board, node) >= distance:
                break
            state = self._level.step(self.state, node)
            if state is None:
                x, y = board.nodes[node].tolist()
                return Violation(ViolationKind.OFF_PATH, frame, "the agent makes a move that is blocked", (x, y))
            self._previous, self.state = self.state, state
            self.route.append(node)
            self.frames.append(frame)
        return None

    def arrive(self, spot: Spot, last_piece: Floats, frame: int, radius: float) -> tuple[float, Violation | None]:
        """Make the last move: to the goal, if that is within `radius`. Also returns the distance that is left."""
        level, goal = self._level, self._level.goal
        gap = math.dist(last_piece.tolist(), level.board.nodes[goal])
        if len(self.state) == 1:
            # The spot may be a little behind the agent; a goal that is near but beyond a wall is far.
            left = gap if (walk := spot.distance_to(level.board, goal)) < gap + AS_NEAR + 0.05 else walk
            return left, self.follow(Spot(goal, goal, 0.0, 0.0) if left <= radius else spot, frame, commitment=0.0)
        violation = self.follow(spot, frame, commitment=0.0)
        if level.distance_left(self.state) > 1:
            return level.distance_left(self.state), violation
        if gap <= radius and not level.is_solved(self.state):
            box = self.state[-1]
            violation = violation or self.follow(Spot(box, box, 0.0, 0.0), frame, commitment=0.0)
        return gap, violation

    def check_boxes(self, spot: Spot, track: Floats, start: int, end: int) -> Violation | None:
        """In frames start..end - 1 the agent is at `spot`: each box must be where the rules then put it."""
        if len(self.state) == 1:
            return None
        rearmost, foremost = self._box_range(spot)
        push, offsets = foremost - rearmost, track[start:end, 1:] - rearmost
        shares = ((offsets * push).sum(axis=2) / ((push * push).sum(axis=1) + 1e-9)).clip(0, 1)
        gaps = np.linalg.norm(offsets - shares[..., None] * push, axis=2)
        for offset, box in np.argwhere(gaps > BOX_SLACK)[:1].tolist():
            x, y = track[start + offset, 1 + box].tolist()
            return Violation(
                ViolationKind.BOX_MOVED, start + offset, "the box is not where pushes would put it", (x, y)
            )
        return None

    def _box_range(self, spot: Spot) -> tuple[Floats, Floats]:
        """The ends, each (boxes, 2), of the line on which a box may be. In a push it may lag, but never lead."""
        board, node, heading = self._level.board, self.state[0], self._next_node(spot)
        here = board.nodes[list(self.state[1:])]
        if heading == node:
            return here, here
        share = spot.distance_to(board, node) / board.neighbours[node][heading]
        if self._previous[0] == heading and self._previous[1:] != self.state[1:]:
            return here + min(share + BOX_LAG, 1) * (board.nodes[list(self._previous[1:])] - here), here
        push = board.nodes[list((self._level.step(self.state, heading) or self.state)[1:])] - here
        return here + (share - BOX_LAG if share > BOX_LAG else 0) * push, here + share * push
