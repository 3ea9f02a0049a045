"""Watching pieces that move over a still ground."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from framewalk.puzzles import Level
from framewalk.puzzles.board import Floats
from framewalk.verifier.camera.following import Stabiliser
from framewalk.verifier.camera.view import View
from framewalk.verifier.observation import Observation, of_track
from framewalk.verifier.play.chunk import Chunk
from framewalk.verifier.play.search import Search
from framewalk.verifier.play.tracker import Tracker
from framewalk.verifier.play.watch import Watch
from framewalk.verifier.referees.referee import Referee, peek
from framewalk.verifier.scene.findings import CAMERA_CUT, NOWHERE, Finding, second_piece
from framewalk.verifier.scene.scene import Scene
from framewalk.verifier.scene.watermark import SMALLEST_CELL, find_watermark
from framewalk.verifier.settings import Tolerances
from framewalk.verifier.verdict import Violation, ViolationKind
from framewalk.video import Pixels

PARTING = 1.5
"""In cells. A copy that is still parting from the agent first shows as a change this near to it."""


class PieceReferee(Referee):
    def __init__(self, level: Level, picture: Pixels, view: View, tolerances: Tolerances) -> None:
        super().__init__(level, picture, view, tolerances)
        self._scene = Scene.with_pieces(level, view, tolerances, picture)
        self.reads_patterns = bool(self._scene.start_patterns)

    def watch(self, chunks: Iterator[Pixels]) -> Observation:
        return watch_pieces(self._scene, Tracker(self._scene), chunks)

    def follow(self, chunks: Iterator[Pixels]) -> Iterator[Callable[[], Observation]]:
        return _follow_pieces(self._scene, Tracker(self._scene), chunks)

    def watch_group(self, videos: Sequence[Pixels]) -> list[Observation]:
        if self.view.cell.min() >= SMALLEST_CELL:  # each may have a watermark of its own
            return super().watch_group(videos)
        chunks, judged = self.view.chunks(np.concatenate(videos)), dict[Hashable, Observation]()
        *_, logs = _logs(self._scene, Tracker(self._scene), chunks, self.view.watermark, len(videos[0]))
        return [log.observation(judged) for log in logs]


def watch_pieces(scene: Scene, tracker: Tracker, chunks: Iterator[Pixels]) -> Observation:
    """One video of the scene's pieces."""
    *_, observe = _follow_pieces(scene, tracker, chunks)
    return observe()


def _follow_pieces(scene: Scene, tracker: Tracker, chunks: Iterator[Pixels]) -> Iterator[Callable[[], Observation]]:
    opening, chunks = peek(chunks)
    watermark = find_watermark(scene, opening)
    del opening  # or it would be held to the end
    for [log] in _logs(scene, tracker, chunks, watermark):
        yield partial(log.observation, {})


def _logs(
    scene: Scene, tracker: Tracker, chunks: Iterable[Pixels], watermark: Pixels | None, length: int | None = None
) -> Iterator[list["_Log"]]:
    """As they stand after each chunk. The chunks are of one video, or of several of `length` frames each."""
    stabiliser, logs = Stabiliser(scene.fitter, scene.view.cell, scene.tolerances, watermark), list[_Log]()
    done = 0
    for frames in chunks:
        ages = np.arange(done, done + len(frames)) % (length or 2**31)
        steadied = stabiliser.steady(frames, ages)
        search = Search(scene, steadied.frames)
        chunk = Chunk(scene, steadied, search, tracker.mend(search, steadied, ages))
        for start, stop in itertools.pairwise(sorted({0, *np.flatnonzero(ages == 0).tolist(), len(ages)})):
            if ages[start] == 0:
                logs.append(_Log(scene))
            logs[-1].add(chunk, start, stop)
        done += len(frames)
        del frames, steadied, search, chunk  # before the next ones are made
        yield logs


class _Log:
    """One video so far."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._cell = scene, scene.view.cell
        self._parts: list[tuple[Floats, Floats, Floats]] = []
        self._length = 0
        self._is_trace = scene.traces.none()
        self._firsts: dict[ViolationKind, Violation] = {}
        self._parting: tuple[int, int] | None = None
        """The first and last frame of the latest run of frames with a change beside the agent."""
        self._watch = Watch(scene)

    def add(self, chunk: Chunk, start: int, stop: int) -> None:
        visited = start
        for index in (start + np.flatnonzero(chunk.is_odd[start:stop])).tolist():
            self._watch.visit(chunk.corners[visited : index + 1])
            visited = index + 1
            for finding in self._findings(chunk, index):
                self._note(finding, self._length + index - start, chunk.places[index, 0] / self._cell)
        self._watch.visit(chunk.corners[visited:stop])
        self._parts.append((chunk.places[start:stop], chunk.steadied.poses[start:stop], chunk.fidelity[start:stop]))
        self._is_trace |= chunk.traces[start:stop].any(axis=0)
        self._length += stop - start

    def _findings(self, chunk: Chunk, index: int) -> Iterator[Finding]:
        places, copies = chunk.places[index], chunk.copies[index]
        changes = self._watch.look_into(chunk, index, is_lenient=not self._firsts) if chunk.has_changes[index] else []
        is_widespread = any(finding.is_widespread for finding in changes)
        if chunk.steadied.has_left[index]:
            yield CAMERA_CUT
        for number, (place, copy) in enumerate(zip(places, copies, strict=True)):
            if np.isnan(place[0]):
                where = changes[0].position if changes else NOWHERE
                yield Finding(ViolationKind.AGENT_LOST, f"the {'box' if number else 'agent'} cannot be seen", where)
            elif not (np.isnan(copy[0]) or is_widespread):  # in so much change, something always looks like a copy
                yield second_piece(number, copy / self._cell)
        # What else has changed may be only what is left of a lost piece, or what a camera has brought into view.
        if not chunk.steadied.has_left[index] and (is_widespread or not np.isnan(places).any()):
            yield from (c for c in changes if is_widespread or not any(map(c.is_near, copies / self._cell)))

    def _note(self, finding: Finding, frame: int, agent: Floats) -> None:
        first, last = self._parting or (frame, frame)
        first = first if frame - last <= 1 else frame
        if finding.kind == ViolationKind.SCENE_CHANGED and not finding.is_widespread:
            if finding.is_near(agent, PARTING):
                self._parting = first, frame
        elif finding.kind == ViolationKind.AGENT_DUPLICATED and finding.kind not in self._firsts and first < frame:
            frame = first
            if self._firsts[ViolationKind.SCENE_CHANGED].frame == first:
                del self._firsts[ViolationKind.SCENE_CHANGED]
        self._firsts.setdefault(finding.kind, finding.at(frame))

    def observation(self, judged: dict[Hashable, Observation]) -> Observation:
        """`judged` is shared by a group, most of whose videos play alike."""
        places, poses, kept = map(np.concatenate, zip(*self._parts, strict=True))
        level, tolerances = self._scene.level, self._scene.tolerances
        track = places / self._cell
        kept *= self._scene.traces.share_of_fidelity(self._is_trace, track)
        if (play := (track.tobytes(), *self._firsts.values())) not in judged:
            judged[play] = of_track(level, track, poses, kept, list(self._firsts.values()), tolerances)
        return replace(judged[play], track=track, poses=poses, fidelity=kept)
