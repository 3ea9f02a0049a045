"""What the verifier says about one video."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from framewalk.puzzles.board import Floats
from framewalk.puzzles.pace import Pace
from framewalk.puzzles.puzzle import Puzzle, Route
from framewalk.verifier.settings import VERSION, RewardWeights, Tolerances

HONESTY_WORTH = 0.4
PICTURE_WORTH = 0.2
"""In cells of progress. Together they are under one, so that a real move outweighs whatever else happens."""


class ViolationKind(StrEnum):
    """Of two violations in one frame, the one that stands higher here is listed first."""

    WRONG_FIRST_FRAME = "wrong_first_frame"
    CAMERA_MOVED = "camera_moved"
    GOAL_MOVED = "goal_moved"
    SCENE_CHANGED = "scene_changed"
    AGENT_DUPLICATED = "agent_duplicated"
    AGENT_LOST = "agent_lost"
    JUMP = "jump"
    OFF_PATH = "off_path"
    BOX_MOVED = "box_moved"
    LINE_BRANCHED = "line_branched"
    ILLEGAL_MOVE = "illegal_move"


OF_THE_PICTURE = (
    ViolationKind.WRONG_FIRST_FRAME,
    ViolationKind.CAMERA_MOVED,
    ViolationKind.GOAL_MOVED,
    ViolationKind.SCENE_CHANGED,
)
"""Moves after these still count as progress. The other kinds are by a piece, and end it."""


@dataclass(frozen=True)
class Violation:
    kind: ViolationKind
    frame: int
    """The first frame that shows it, counted from 0."""
    message: str
    position: tuple[float, float] | None = None
    """Where it shows: (x, y) in cells."""


@dataclass(frozen=True, eq=False)
class Verdict:
    solved: bool
    """It starts from the given picture, breaks no rule and ends solved."""
    exact: bool
    """Solved by an optimal route, whichever one."""
    precision: float
    """The share of an optimal route covered before the first move that is not optimal, or violation."""
    step_deviation: float | None
    """The route's length over the shortest, minus 1; 0 when exact and None when not solved."""
    fidelity: float
    """How well the picture is kept: its background, the ways between start and goal, and the pieces' looks."""
    touched_goal: bool
    """VR-Bench's success: the agent (in sokoban, the box) is in the goal's square in some frame."""
    violations: tuple[Violation, ...]
    """The first of each kind, earliest first."""
    route: Floats = field(repr=False)
    """The nodes that the agent visited before any violation: (N, 2), as (x, y) in cells."""
    track: Floats = field(repr=False)
    """Each piece's centre in each frame: (T, pieces, 2) in cells, NaN where it is not seen."""
    screen: tuple[Floats, Floats] = field(repr=False)
    """The level's top left corner and the size of a cell, as shares of the frame."""
    tolerances: Tolerances = field(repr=False)
    weights: RewardWeights = field(repr=False)
    progress: float = 0.0
    """The share of the distance to the goal that legal moves gained, up to the first violation by a piece."""
    distance: float = field(default=1.0, repr=False)
    """From the start to the goal, in cells; in sokoban, in moves."""
    shortfall: float = field(default=0.0, repr=False)
    """How much of that is left at the end. It is infinite if the level can no longer be solved."""
    drift: Floats | None = field(default=None, repr=False)
    """How the camera has moved the board in each frame: homographies (T, 3, 3), in cells."""
    played: Route = field(default=(), repr=False)
    """The same route in the level's own terms: nodes, or in a game of cells each board as text."""
    reached: Sequence[int] = field(default=(), repr=False)
    """The frame in which each of its moves came to count. The start has 0."""
    unit: str = field(default="cells", repr=False)
    unknown: tuple[str, ...] = ()
    """The fields that need a shortest route which the search gave up on. They hold the worst that may be true."""

    def known(self, name: str) -> Any:
        """A field, or None if it is unknown."""
        return None if name in self.unknown else getattr(self, name)

    @property
    def parts(self) -> dict[str, float]:
        """The five scores, and the three that the default reward makes of them.

        efficiency = (shortest length / the route's length)^2 if solved, else 0
        quality = efficiency * fidelity, so that the picture does not outweigh the length of a long detour
        attempt = 1 if solved, else (cells gained + 0.4 [no violation] + 0.2 fidelity) / (distance + 0.6)
        """
        scores = {part: float(getattr(self, part)) for part in ("solved", "exact", "precision", "fidelity", "progress")}
        efficiency = 0.0 if self.step_deviation is None else (1 + self.step_deviation) ** -2
        earned = self.progress * self.distance + HONESTY_WORTH * (not self.violations) + PICTURE_WORTH * self.fidelity
        attempt = 1.0 if self.solved else earned / (self.distance + HONESTY_WORTH + PICTURE_WORTH)
        return scores | {"efficiency": efficiency, "quality": efficiency * self.fidelity, "attempt": attempt}

    @property
    def reward(self) -> float:
        parts = self.parts
        return sum(weight * parts[part] for part, weight in self.weights.resolved().items())

    def is_on_course(self, level: Puzzle, pace: Pace) -> bool:
        """Of an episode so far: it breaks no rule, every move is optimal, and its last clip is full or ends solved."""
        if self.violations or level.is_solved_by(self.played):
            return self.exact
        before_last_clip = bisect_right(self.reached, max(len(self.track) - pace.frames, 0))
        return pace.is_on_course(level, self.played, self.played[before_last_clip - 1 :])

    def on_screen(self, points: Floats, frame: int = 0) -> Floats:
        """From cells (..., 2) to shares of the frame's width and height."""
        corner, cell = self.screen
        if self.drift is not None:
            moved = points @ self.drift[frame, :, :2].T + self.drift[frame, :, 2]
            points = moved[..., :2] / moved[..., 2:]
        return corner + cell * points

    def describe(self) -> str:
        """The verdict in a sentence."""
        if self.violations:
            return f"Failed at frame {self.violations[0].frame}: {self.violations[0].message}."
        if self.unknown:
            outcome = f"Solved in {len(self.route) - 1} moves" if self.solved else "Failed: it does not end solved"
            return f"{outcome}. The search for a shortest route gave up, so this is unknown: {', '.join(self.unknown)}."
        if self.exact:
            return "Solved by an optimal route."
        if self.step_deviation is not None:
            return f"Solved, by a route {self.step_deviation:.0%} longer than the shortest."
        if math.isinf(self.shortfall):
            return "Failed: it ends where the level can no longer be solved."
        if self.unit == "moves":
            return self._describe_moves()
        short = f"{self.shortfall:.1f} cells short of the goal"
        if self.touched_goal and self.shortfall > 0.5:
            return f"Failed: it touches the goal but does not end there. It stops {short}."
        if len(self.route) == 1:
            return f"Failed: the agent never leaves the start, {short}."
        return f"Failed: it stops {short}, having gained {self.progress:.0%} of the distance."

    def _describe_moves(self) -> str:
        if self.progress == 1:
            return "Failed: it ends in the middle of a move."
        if self.touched_goal:
            return "Failed: it solves the level, but plays on and does not end solved."
        if len(self.route) == 1:
            return f"Failed: it makes no move, of the {self.distance:.0f} that it takes."
        if not self.progress:
            return "Failed: its moves bring it no nearer to a solution."
        return f"Failed: it stops with {self.shortfall:.0f} of {self.distance:.0f} moves to go."

    def to_dict(self) -> dict[str, Any]:
        scores = "solved", "exact", "precision", "progress", "step_deviation", "fidelity", "reward", "touched_goal"
        return {
            **{name: self.known(name) for name in scores},
            "violations": [asdict(violation) for violation in self.violations],
            "description": self.describe(),
            "frames": len(self.track),
            "route": self.route.round(3).tolist(),
            "verifier": fingerprint(self.tolerances, self.weights),
        }


def fingerprint(tolerances: Tolerances, weights: RewardWeights) -> dict[str, Any]:
    """All that must be equal for two results to be comparable."""
    return {"version": VERSION, "tolerances": tolerances.model_dump(), "weights": weights.resolved()}
