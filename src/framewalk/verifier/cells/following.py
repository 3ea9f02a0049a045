"""Following the play: of all that the rules allow after the last frame, what is this one most like?"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from framewalk.puzzles import CellLevel
from framewalk.puzzles.cells.play import State
from framewalk.verifier.cells.looks import Looks, Sight
from framewalk.verifier.cells.poses import Made, Pose, Slide, Step, UnderWay, between
from framewalk.verifier.pixels import Singles

BEGUN, COMMITTED, DONE = 0.06, 0.5, 0.95
"""Shares of a move. Past COMMITTED it is made, though it may flicker: it may fall back as far as RELAPSE."""
RELAPSE = 0.3
LONGEST = 1.6
"""In cells. A longer slide is made as soon as one of this length is, so no piece goes a cell and comes back."""
WOBBLE = 0.2
"""In cells. A piece that goes further than this and comes back has shown a move."""
LEAST_GAIN = 0.15
"""A move is under way only if it accounts for this share of what its cells are off by."""
UNWANTED_FADE = 1.5
"""In cells: what a whole fade counts as if a video ends with it begun. Two answers in one must not pass."""
PLAINLY_BEGUN, ALL_OF_IT = 0.15, 0.85
PER_FURTHER_CELL, OF_A_GHOST, GOING_BACK = 0.03, 0.1, 0.9
MOST_ODD_CELLS = 8
MOST_FINISHED = 2
"""Only moves that change one of the oddest cells are tried, and only the likeliest are played to their end."""


class Follower:
    def __init__(self, level: CellLevel, looks: Looks, max_step: float) -> None:
        self.level, self.looks, self._max_step = level, looks, max_step
        self.apart: list[list[float]] = looks.apart.tolist()
        self.steps_from = lru_cache(maxsize=16)(self._steps_from)
        self._slide_of = lru_cache(maxsize=64)(lambda pattern: Slide(pattern, looks))

    def _steps_from(self, state: State) -> Mapping[int, list[Step]]:
        """By each cell that they change. A move to a symbol whose look is not known cannot be seen."""
        steps, columns, known = defaultdict(list), self.level.shape[1], self.looks.symbols
        for move, after in self.level.play.moves(state):
            if all(symbol in known for symbol in move.changes.values()):
                step = Step(move, state, after, self.looks, self._slide_of)
                for row, column in move.changes:
                    steps[row * columns + column].append(step)
        return dict(steps)

    def follow(self, last: Pose, sight: Sight, index: int, age: int) -> Pose:
        """The pose in frame `index` of the sight, which is frame `age` of its video."""
        if age == 0:
            return last
        frame = _Frame(self, sight, index)
        if len(last.moving) == 1 and (going_on := frame.go_on(last.state, last.moving[0])):
            return Pose(last.state, (going_on,), last.made)
        if self.level.rules.any_order:
            pose = self._together(last, frame, age)
        else:
            begun = last.moving[0] if last.moving else None
            at_rest = Pose(last.state, (), last.made)
            _, pose = min(
                self._in_turn(at_rest, begun, self._max_step, frame, age), key=lambda it: it[0], default=(0, last)
            )
        steps = (*(it.step for it in pose.moving), *(made.step for made in _since(pose.made, last.made)))
        in_play = {cell for step in steps for cell in step.cells}
        shown = (it for it in last.moving if not it.is_sliding or it.furthest * it.step.span > WOBBLE)
        abandoned = tuple(it.step for it in shown if in_play.isdisjoint(it.step.cells))
        return replace(pose, abandoned=abandoned) if abandoned or pose.abandoned else pose

    def _in_turn(
        self, pose: Pose, begun: UnderWay | None, room: float, frame: "_Frame", age: int, may_return: bool = True
    ) -> Iterator[tuple[float, Pose]]:
        """Each pose that is at most `room` moves on, with its squared gap to the frame. A further move must pay."""
        rest, fits, finished = frame.fit(pose.state, begun.step if begun else None)
        is_bound = begun is not None and begun.furthest > _share(begun.step, COMMITTED)
        # A move that is half made looks like its way back half made.
        just_made = pose.made.step if pose.made and pose.made.frame == age else None

        def head_start(step: Step) -> float:
            if begun is None:
                is_back = just_made and step.undoes(just_made) and (step.after == just_made.state or step.span > 1)
                return -math.inf if is_back and not may_return else 0.0
            if step.heading == begun.step.heading:
                return begun.furthest * (begun.step.span / step.span if step.span else 1)
            return -math.inf if is_bound else -begun.phase

        if not is_bound:
            yield rest, pose
        for fit in fits:
            start = head_start(fit.step)
            if _is_between_ends(fit) and fit.phase - start <= room and not (is_bound and _has_relapsed(fit)):
                worth = _worth(fit) * (GOING_BACK if fit.step.undoes(just_made) else 1)
                yield rest - worth, Pose(pose.state, (fit._replace(furthest=max(fit.phase, start)),), pose.made)
        is_near = begun is not None and 1 - begun.furthest < _share(begun.step, 1 - COMMITTED)
        for step, lag in finished:
            if (left := room + head_start(step) - 1) >= -1e-6:
                for gap, later in self._in_turn(self._finish(pose, step, age), None, left, frame, age, is_near):
                    is_overtaken = any(it.phase > RELAPSE for it in later.moving)
                    yield gap + self.looks.noise / 4 - lag * is_overtaken, later

    def _together(self, last: Pose, frame: "_Frame", age: int) -> Pose:
        """Any number of moves at once, the plainest first. Each must be legal after those before it."""
        begun = {it.step.cells[0]: it for it in last.moving}
        pose, state, moving, taken = Pose(last.state, (), last.made), last.state, list[UnderWay](), set[int]()
        while fits := [fit for fit in frame.fit(state, None, taken)[1] if fit.phase > BEGUN]:
            # A bright symbol that is fading in looks like a dimmer one that is there, so each cell has one best move.
            by_cell = {fit.step.cells[0]: fit for fit in sorted(fits, key=lambda fit: fit.gain)}
            fit = max(by_cell.values(), key=lambda fit: (fit.phase >= DONE, fit.gain))
            earlier = begun.pop(fit.step.cells[0], None)
            if earlier and earlier.furthest > COMMITTED:
                if earlier.step.move != fit.step.move or fit.phase < RELAPSE:
                    fit = earlier
                fit = fit._replace(furthest=earlier.furthest)
            has_stopped = earlier is not None and 1 - RELAPSE < fit.phase <= earlier.phase
            if (fit.phase >= DONE or has_stopped) and (step := self._from(pose.state, fit.step)):
                pose = self._finish(pose, step, age)
            else:
                moving.append(fit._replace(furthest=max(fit.furthest, fit.phase)))
            state = self.level.play.apply(state, fit.step.move)
            taken |= set(fit.step.cells)
            if frame.is_explained(pose.state, taken):
                break
        stuck = [it for it in begun.values() if it.furthest > COMMITTED and it.step.cells[0] not in taken]
        return Pose(pose.state, (*moving, *stuck), pose.made)

    def _from(self, state: State, step: Step) -> Step | None:
        """The same move from that state, if it is legal there."""
        return next((it for it in self.steps_from(state).get(step.cells[0], ()) if it.move == step.move), None)

    def settle(self, pose: Pose, age: int) -> tuple[Pose, float]:
        """At a video's end: the pose with the moves that count as made, and how far from rest the worst of all is."""
        settled, worst = Pose(pose.state, (), pose.made), 0.0
        for step, phase, is_sliding, *_ in pose.moving:
            if made := phase > COMMITTED and self._from(settled.state, step):
                settled = self._finish(settled, made, age)
            length = step.span if is_sliding else 1 if made else UNWANTED_FADE
            worst = max(worst, (1 - phase if made else phase) * length)
        return settled, worst

    def _finish(self, pose: Pose, step: Step, age: int) -> Pose:
        """A piece that slides on without turning has made one move, if the rules have so long a one."""
        made = pose.made
        if made and step.span and made.step.span:
            further = self.steps_from(made.step.state).get(made.step.cells[0], ())
            for whole in (other for other in further if other.after == step.after):
                if math.isclose(whole.span, made.step.span + step.span):
                    return Pose(step.after, (), Made(whole, age, made.number, made.earlier))
        return Pose(step.after, (), Made(step, age, pose.count + 1, made))


def _worth(fit: UnderWay) -> float:
    """Its gain, but a short slide is preferred to a long one that looks the same, and a faint fade may be a ghost."""
    if fit.is_sliding:
        return fit.gain * (1 - PER_FURTHER_CELL * max(fit.step.span - 1, 0))
    return fit.gain * (OF_A_GHOST if fit.phase < RELAPSE and fit.step.span else 1)


def _share(step: Step, share: float) -> float:
    return share * min(LONGEST / max(step.span, 1), 1)


def _has_relapsed(fit: UnderWay) -> bool:
    return fit.phase <= _share(fit.step, RELAPSE)


def _is_between_ends(fit: UnderWay) -> bool:
    length = max(fit.step.span, 1) if fit.is_sliding else 1
    return BEGUN / length < fit.phase < 1 - (1 - DONE) / length


def _since(made: Made | None, earlier: Made | None) -> Iterator[Made]:
    while made and made is not earlier and made.number >= (earlier.number if earlier else 0):
        yield made
        made = made.earlier


class _Frame:
    """How well states and moves fit one frame."""

    def __init__(self, follower: Follower, sight: Sight, index: int) -> None:
        self._follower, self._looks = follower, follower.looks
        self._cells, self._gaps = sight.cells[index], sight.gaps[index]
        self._weights = None if sight.weights is None else sight.weights[index]
        self._all = np.arange(len(self._cells))

    def _own(self, state: State) -> Singles:
        return self._gaps[self._all, self._looks.of_state(state)]

    def is_explained(self, state: State, but: set[int]) -> bool:
        own = self._own(state)
        own[list(but)] = 0
        return bool(own.max() < self._looks.noise)

    def go_on(self, state: State, begun: UnderWay) -> UnderWay | None:
        """The move, if it has only gone further and that is all. Then nothing else need be tried."""
        step = begun.step
        is_plain = begun.phase >= PLAINLY_BEGUN if begun.is_sliding else begun.phase >= COMMITTED and not step.span
        if not is_plain or step.span > 1 or step.state != state:
            return None
        fit, own = self._slide(step) if begun.is_sliding else self._fade(step)[0], self._own(state)
        in_move = sum(map(own.item, step.cells))
        own[step.cells] = 0
        is_all = fit.gain > ALL_OF_IT * in_move and own.max() < (1 - ALL_OF_IT) / 4 * fit.gain
        return (
            fit._replace(furthest=max(fit.phase, begun.furthest))
            if is_all and begun.phase < fit.phase and _is_between_ends(fit)
            else None
        )

    def fit(
        self, state: State, begun: Step | None, taken: set[int] | None = None
    ) -> tuple[float, list[UnderWay], list[tuple[Step, float]]]:
        """The squared gap of the state at rest, how its moves fit, and those of them that may have been finished.

        Each of those comes with the squared gap that is only its last part lagging behind.
        """
        own = self._own(state)
        gaps, steps, order = own.tolist(), dict[Step, None](), np.argsort(-own).tolist()
        least = self._looks.noise / 4 + gaps[order[-(len(order) // 4) - 1]]
        oddest = [cell for cell in order if gaps[cell] > least]
        if oddest:
            by_cell = self._follower.steps_from(state)
            playable = [cell for cell in oddest if cell in by_cell and not (taken and cell in taken)]
            steps = dict.fromkeys(step for cell in playable[:MOST_ODD_CELLS] for step in by_cell[cell])
        if begun and not any(step.after == begun.after for step in steps):
            steps[begun] = None
        fades = [self._fade(step) for step in steps if not taken or taken.isdisjoint(step.cells)]
        fits = [fade for fade, _ in fades]
        best = max(map(_worth, fits), default=0.0)
        hopes = [(sum(gaps[cell] for cell in fit.step.rectangle), fit) for fit in fits if fit.step.span]
        for most, fade in sorted(hopes, key=lambda hope: -hope[0]):
            if most > 1.01 * best and fade.phase < DONE:  # no slide can gain more than all that its cells are off
                fits.append(self._slide(fade.step))
                best = max(best, _worth(fits[-1]))
        likeliest = sorted(fades, key=lambda fade: -fade[1])[:MOST_FINISHED]
        # A piece that has gone on past a move's end leaves only the cell that it came from to show for it.
        is_unexplained = best < 0.5 * sum(gaps[cell] for cell in oddest[:MOST_ODD_CELLS])
        finished = [
            (fade.step, (fade.gain - gain) * (fade.phase > 1 - RELAPSE and not fade.step.span))
            for fade, gain in likeliest
            if gain >= 0 or (is_unexplained and fade.phase > RELAPSE)
        ]
        if begun and all(step.after != begun.after for step, _ in finished):
            finished.append((begun, 0.0))
        plain = [it for it in fits if it.gain > LEAST_GAIN * sum(gaps[cell] for cell in it.step.cells)]
        return sum(gaps), plain, finished

    def _fade(self, step: Step) -> tuple[UnderWay, float]:
        """With what finishing it would gain."""
        to_old = to_new = apart = 0.0
        for cell, old, new in step.changes:
            to_old, to_new = to_old + self._gaps.item(cell, old), to_new + self._gaps.item(cell, new)
            if self._weights is None:
                apart += self._follower.apart[old][new]
            else:
                apart += float((self._looks.vectors[old] - self._looks.vectors[new]) ** 2 @ self._weights[cell])
        phase, gain = between(to_old, to_new, apart)
        return UnderWay(step, phase, False, gain), to_old - to_new

    def _slide(self, step: Step) -> UnderWay:
        slide, cells = step.slide
        phase, gain = slide.fit(
            self._cells[cells].ravel(), None if self._weights is None else self._weights[cells].ravel()
        )
        return UnderWay(step, phase, True, gain)
