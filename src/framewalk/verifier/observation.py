"""What the pixels show, frame by frame, and the violations that need no rules to see."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from framewalk.puzzles.board import Floats
from framewalk.verifier.verdict import Kind, Violation

PARTING = 1.5
"""In cells."""


@dataclass(frozen=True)
class Observation:
    """Positions are (x, y) in cells, and NaN where there is nothing."""

    track: Floats
    """Each piece, (T, pieces, 2)."""
    copies: Floats
    """A second one of each piece, (T, pieces, 2)."""
    changes: Floats
    """The strongest change of the scene, (T, 2)."""
    at_goal: NDArray[np.bool_]
    """Whether that change is of the goal, (T,)."""
    kept: Floats
    """The share of background pixels that are as in the first picture, (T,)."""

    @classmethod
    def join(cls, parts: Sequence["Observation"]) -> "Observation":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __getitem__(self, frames: slice) -> "Observation":
        return Observation(*(values[frames] for values in vars(self).values()))

    @property
    def fidelity(self) -> float:
        """Frame 0 is given, so it counts only if there is no other."""
        return float(self.kept[min(len(self.kept) - 1, 1) :].mean())

    def violations(self) -> list[Violation]:
        """The first of each kind, in no order."""
        is_lost, is_copied = np.isnan(self.track[..., 0]), ~np.isnan(self.copies[..., 0])
        has_changed = ~np.isnan(self.changes[:, 0])
        if not (is_lost.any() or is_copied.any() or has_changed.any()):
            return []
        is_scene, copies = has_changed & ~self.at_goal, self.copies[:, 0]
        if is_copied[:, 0].any():
            # A copy that is still parting from the agent first shows as a change beside it.
            is_parting = is_scene & (np.abs(self.changes - self.track[:, 0]).max(axis=1) < PARTING)
            is_scene, copies = is_scene & ~is_parting, np.where(is_parting[:, None], self.changes, copies)
        checks: list[tuple[Kind, Any, Floats, str]] = [
            (Kind.AGENT_LOST, is_lost[:, 0], self.changes, "the agent cannot be seen"),
            (Kind.AGENT_DUPLICATED, ~np.isnan(copies[:, 0]), copies, "there is a second agent"),
            (Kind.GOAL_MOVED, self.at_goal, self.changes, "the goal leaves its place"),
            (Kind.SCENE_CHANGED, is_scene, self.changes, "the scene changes"),
            (Kind.AGENT_LOST, is_lost[:, 1:].any(axis=1), self.changes, "the box cannot be seen"),
            (Kind.AGENT_DUPLICATED, is_copied[:, 1:].any(axis=1), self.copies[:, -1], "there is a second box"),
        ]
        firsts: dict[Kind, Violation] = {}
        for kind, shows, places, message in checks:
            frame = int(shows.argmax())
            if shows[frame] and (kind not in firsts or frame < firsts[kind].frame):
                x, y = places[frame].tolist()
                firsts[kind] = Violation(kind, frame, message, None if np.isnan(x) else (x, y))
        return list(firsts.values())
