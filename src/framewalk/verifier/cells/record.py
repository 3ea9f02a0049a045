"""What one video has played so far, and where it broke the rules."""

import math
from itertools import islice

import numpy as np

from framewalk.puzzles import CellLevel
from framewalk.puzzles.board import Floats
from framewalk.puzzles.cells.play import State
from framewalk.verifier.cells.checking import FOREIGN, Findings
from framewalk.verifier.cells.following import Follower
from framewalk.verifier.cells.poses import Pose
from framewalk.verifier.observation import Observation
from framewalk.verifier.pixels import Singles
from framewalk.verifier.play.replay import Replay
from framewalk.verifier.scene.traces import fidelity_kept
from framewalk.verifier.verdict import Violation, ViolationKind

TRACE = 0.07
"""This share of another symbol, where nothing is played, is a search on screen."""
STATES_SEARCHED = 200
"""To tell whether a frame shows a state that more moves would have reached."""


class Record:
    def __init__(self, level: CellLevel, follower: Follower) -> None:
        self._level, self._follower = level, follower
        self.pose, self.has_ended, self._touched_goal = Pose(level.start), False, False
        self._poses: list[Pose] = []
        self._last_noted = 0
        self._violations: dict[ViolationKind, Violation] = {}
        self._traces: set[tuple[int, int]] = set()
        """Each cell that showed something faintly, with the moves made by then."""

    @property
    def age(self) -> int:
        """The frames that have been noted."""
        return len(self._poses)

    def note(self, found: Findings, cut: int | None) -> None:
        """Play ends where it is broken, and goes on past damage to the rest of the picture."""
        is_trace = (found.shares > TRACE) & ~found.comparison.drawn.is_moving
        for index, pose in enumerate(found.comparison.poses):
            if index == cut:
                left = Violation(ViolationKind.CAMERA_MOVED, self.age, "the camera cuts or moves too far")
                self._violations[left.kind], self.has_ended = left, True
            elif found.is_wrong[index].any():
                self._note_fault(found, index)
            if self.has_ended:
                return
            if pose.made is not self.pose.made:
                self._touched_goal |= self._level.play.is_solved(pose.state)
            faint = np.flatnonzero(is_trace[index]).tolist()
            faint += [cell for step in pose.abandoned for cell, _, _ in step.changes]
            self._traces.update((cell, pose.count) for cell in faint)
            self.pose, self._last_noted = pose, self.age
            self._poses.append(pose)

    def poses_up_to(self, age: int) -> list[Pose]:
        """Once play has ended, the last pose stands."""
        self._poses += [self.pose] * (age - self.age)
        return self._poses

    def _note_fault(self, found: Findings, index: int) -> None:
        """It is a matter of play if some move could change one of the wrong cells, or has."""
        looks, cells = self._follower.looks, np.flatnonzero(found.is_wrong[index])
        is_played = looks.of_state(self.pose.state) != looks.of_state(self._level.start)
        is_played[list(self._follower.steps_from(self.pose.state))] = True
        self.has_ended = bool((is_played | found.comparison.drawn.is_moving[index])[cells].any())
        if self.has_ended or ViolationKind.SCENE_CHANGED not in self._violations:
            rivals, errors = found.rivals[index], found.comparison.errors[index]
            plainest = sorted(cells.tolist(), key=lambda cell: (rivals[cell] == FOREIGN, -errors[cell]))
            shown = {cell: None if rivals[cell] == FOREIGN else looks.symbols[rivals[cell]] for cell in plainest}
            violation = self._describe(found.comparison.poses[index].state, shown)
            self._violations.setdefault(violation.kind, violation)

    def _describe(self, state: State, shown: dict[int, str | None]) -> Violation:
        """`shown` has the wrong cells, the plainest first, with the symbol that each is like, if any."""
        level, (cell, seen) = self._level, next(iter(shown.items()))
        row, column = divmod(cell, level.shape[1])
        place, was = f"row {row + 1}, column {column + 1}", level.play.symbol(state, (row, column))
        old, new = (f"'{level.rules.names.get(symbol, symbol)}'" for symbol in (was, seen or ""))
        kind = ViolationKind.ILLEGAL_MOVE if self.has_ended else ViolationKind.SCENE_CHANGED
        if self.has_ended and seen != was and self._is_further_on(state, shown):
            kind, message = ViolationKind.JUMP, f"moves are left out: {place} turns from {old} into {new} at once"
        elif len(shown) > max(np.prod(level.shape) / 2, 5):
            kind, message = ViolationKind.SCENE_CHANGED, f"most of the board changes, such as {place}"
        elif seen == was:
            message = f"{place} shows {old} in the middle of a move that changes it"
        else:
            message = f"{place} turns from {old} into {new if seen else 'something else'}, which no legal move does"
        return Violation(kind, self.age, message, (column + 0.5 + level.corner[0], row + 0.5 + level.corner[1]))

    def _is_further_on(self, state: State, shown: dict[int, str | None]) -> bool:
        level, reached = self._level, [self.pose.state]
        if None in shown.values() or level.rules.any_order:
            return False
        for known in islice(reached, STATES_SEARCHED):
            if len(reached) < STATES_SEARCHED:
                reached += [after for after in level.onward([known]) if after not in reached]
        seen = "".join(shown.get(cell) or symbol for cell, symbol in enumerate(state.replace("\n", "")))
        further = {*reached, *level.solution} - {self.pose.state, *level.onward([self.pose.state])}
        return any(sum(map(str.__ne__, other.replace("\n", ""), seen)) <= len(shown) // 2 for other in further)

    def observation(self, cameras: Floats, fidelity: Singles) -> Observation:
        level = self._level
        pose, unfinished = self._follower.settle(self.pose, self._last_noted)
        history = pose.history()
        route = [level.start, *(made.step.after for made in history)]
        is_solved, first_played = level.is_solved_by(route), dict[int, int]()
        for count, made in reversed(list(enumerate(history))):
            first_played |= dict.fromkeys(made.step.slide[1].tolist() if made.step.span else made.step.cells, count)
        # Where play has been or is about to be, a trace is an afterimage, or a move's beginning.
        searched = {cell for cell, count in self._traces if count + 1 < first_played.get(cell, math.inf)}
        first = level.trail(route[:2])[0]
        track = np.array(
            [first if (place := pose.place) is None else np.add(place, level.corner) for pose in self._poses]
        )
        replay = Replay(
            route, [0, *(made.frame for made in history)], unfinished if is_solved else level.left_after(route), None
        )
        kept = fidelity.astype(float) * fidelity_kept(len(searched))
        return Observation(
            track[:, None], cameras, kept, list(self._violations.values()), replay, self._touched_goal or is_solved
        )
