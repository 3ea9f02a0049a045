"""Watching videos frame by frame: the track, the fidelity, and the violations that need no rules to see."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.camera.following import Camera, Steadied
from framewalk.verifier.camera.framing import MAX_CROP
from framewalk.verifier.camera.view import HIDDEN
from framewalk.verifier.pixels import Box, Ints, Mask, difference
from framewalk.verifier.play.tracker import Reading, noise_of
from framewalk.verifier.scene import fidelity
from framewalk.verifier.scene.blemishes import GLOW_RADIUS
from framewalk.verifier.scene.changes import Finding, Inspection, could_be_cheat, mark_level, second
from framewalk.verifier.scene.scene import Scene
from framewalk.verifier.verdict import Kind, Violation
from framewalk.video import Pixels

PARTING = 1.5
"""In cells. A copy that is still parting from the agent first shows as a change this near to it."""
WAKE_MARGIN = 0.15


@dataclass(frozen=True)
class Observation:
    track: Floats
    """Each piece's (x, y) in cells, (T, pieces, 2), and NaN where it is not seen."""
    poses: Floats
    """Homographies (T, 3, 3) from the working pixels of the board to those of each frame."""
    fidelity: float
    violations: list[Violation]
    """The first of each kind, in no order."""


def observe(
    scene: Scene, chunks: Iterable[Pixels], veil: Pixels | None, length: int | None = None
) -> list[Observation]:
    """The chunks are of one video, or of several of `length` frames each."""
    camera, logs = Camera(scene.fitter, scene.view.cell, scene.tolerances, veil), list[_Log]()
    done, reading = 0, None
    for frames in chunks:
        ages = np.arange(done, done + len(frames)) % (length or 2**31)
        steadied = camera.steady(frames, ages)
        chunk = _Chunk(scene, steadied, reading := Reading(scene, steadied, ages, reading))
        for start, stop in itertools.pairwise(sorted({0, *np.flatnonzero(ages == 0).tolist(), len(ages)})):
            if ages[start] == 0:
                logs.append(_Log(scene))
            logs[-1].add(chunk, start, stop)
        done += len(frames)
    return [log.observation() for log in logs]


class _Chunk:
    """What can be said of N frames without their videos' past."""

    def __init__(self, scene: Scene, steadied: Steadied, reading: Reading) -> None:
        self._scene, self.steadied = scene, steadied
        self._reading = reading
        self.corners = reading.corners[0]
        self.places, self.copies = reading.corners + np.array([piece.anchor for piece in scene.pieces])
        self.changes = reading.unexplained
        self.fidelity = self._share_kept() * self._likeness()
        for index, veil in steadied.veils.items():
            cv2.subtract(self.changes[index], 255, dst=self.changes[index], mask=veil)
        self.noise = noise_of(self.changes)
        self.least = np.minimum(mark_level(scene, self.noise), min(scene.threshold, scene.faintest) + self.noise)
        """The least change of a pixel that could matter, (N,)."""
        self.has_changes = self.changes.reshape(len(self.noise), -1).max(axis=1) > self.least

    def _blank(self, changes: Pixels, frames: Ints) -> Floats:
        for unknown in self._scene.unknowns:
            if unknown.hides_goal:
                changes[:, *unknown.box.area] = 0
        return self._reading.blank_pieces(changes, frames)

    def _share_kept(self) -> Floats:
        """A correction helps to read a frame, but what it has undone still counts here."""
        scene, originals = self._scene, self.steadied.originals
        cropped = 0 if scene.view.veil is None else np.count_nonzero(scene.view.veil)
        covered = self._blank(self.changes, np.arange(len(self.changes))) + cropped
        kept = fidelity.share_kept(self.changes, covered, scene.tolerances.fidelity_threshold)
        if originals:
            which, changes = np.array(list(originals)), difference(np.stack(list(originals.values())), scene.background)
            self._blank(changes, which)
            for unknown in scene.unknowns:
                changes[:, *unknown.box.area] = 0
            if scene.view.veil is not None:
                changes *= scene.view.veil != HIDDEN
            kept[which] = fidelity.share_kept(changes, covered[which], scene.tolerances.fidelity_threshold)
        # A pale scene can fade away without any pixel changing by much.
        return np.minimum(kept, np.interp(self.steadied.gains, fidelity.FADING, (0, 1)))

    def _likeness(self) -> Floats:
        """The least of the pieces'. One that is partly hidden is given the benefit of the doubt."""
        is_seen = ~np.isnan(self.corners[..., 0])
        likeness = is_seen.astype(float)
        for number, piece in enumerate(self._scene.pieces):
            which = np.flatnonzero(is_seen[:, number] & ~self._reading.is_obstructed[:, number])
            if len(which):
                corners = self.corners[which, number].astype(int)
                likeness[which, number] = fidelity.likeness(piece, self.steadied.frames, which, corners)
        return likeness.min(axis=1)

    def inspect(self, index: int) -> Inspection:
        veil = self.steadied.veils.get(index)
        is_open = np.ones(self.changes.shape[1:], np.uint8) if veil is None else (veil == 0).view(np.uint8)
        self._blank(is_open[None], np.array([index]))
        frame, changes = self.steadied.frames[index], self.changes[index]
        return Inspection(self._scene, frame, changes, is_open.view(bool), self.noise[index])


class _Log:
    """One video so far."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._cell = scene, scene.view.cell
        self._parts: list[tuple[Floats, Floats, Floats]] = []
        self._length = 0
        self._firsts: dict[Kind, Violation] = {}
        self._parting: tuple[int, int] | None = None
        """The first and last frame of the latest run of frames with a change beside the agent."""
        self._cleared: tuple[Pixels, float] | None = None
        """The changes of the last frame that was looked into, if they were harmless, and how clear its ways were."""
        self._wakes: list[Mask] = []
        self._unpainted: list[Floats] = []

    def add(self, chunk: _Chunk, start: int, stop: int) -> None:
        is_odd = chunk.has_changes | chunk.steadied.has_left | np.isnan(chunk.places).any(axis=(1, 2))
        is_odd |= ~np.isnan(chunk.copies).all(axis=(1, 2))
        painted = start
        for index in (start + np.flatnonzero(is_odd[start:stop])).tolist():
            self._unpainted.append(chunk.corners[painted : index + 1])
            painted = index + 1
            for finding in self._findings(chunk, index):
                self._note(finding, self._length + index - start, chunk.places[index, 0] / self._cell)
        self._unpainted.append(chunk.corners[painted:stop])
        self._parts.append((chunk.places[start:stop], chunk.steadied.poses[start:stop], chunk.fidelity[start:stop]))
        self._length += stop - start

    def _findings(self, chunk: _Chunk, index: int) -> Iterator[Finding]:
        places, copies = chunk.places[index], chunk.copies[index].copy()
        changes = self._look_into(chunk, index, copies) if chunk.has_changes[index] else []
        is_widespread = any(finding.is_widespread for finding in changes)
        if chunk.steadied.has_left[index]:
            yield Finding(Kind.CAMERA_MOVED, "the camera cuts, or moves too far")
        for number, (place, copy) in enumerate(zip(places, copies, strict=True)):
            if np.isnan(place[0]):
                where = changes[0].position if changes else None
                yield Finding(Kind.AGENT_LOST, f"the {'box' if number else 'agent'} cannot be seen", where)
            elif not (np.isnan(copy[0]) or is_widespread):  # in so much change, something always looks like a copy
                yield Finding(Kind.AGENT_DUPLICATED, second(number), copy / self._cell)
        # What else has changed may be only what is left of a lost piece, or what a camera has brought into view.
        if not chunk.steadied.has_left[index] and (is_widespread or not np.isnan(places).any()):
            is_apart = (not (np.abs(copies / self._cell - change.position).max(axis=1) < 1).any() for change in changes)
            yield from changes if is_widespread else itertools.compress(changes, is_apart)

    def _look_into(self, chunk: _Chunk, index: int, copies: Floats) -> list[Finding]:
        """What has changed. It also lowers the frame's fidelity, and takes blemishes out of `copies`."""
        scene, changes, noise = self._scene, chunk.changes[index], chunk.noise[index]
        has_copy = not np.isnan(copies).all()
        if (
            self._cleared
            and not has_copy
            and cv2.norm(changes, self._cleared[0], cv2.NORM_INF) < chunk.least[index] / 2
        ):
            chunk.fidelity[index] *= self._cleared[1]
            return []
        marks, findings = scene.marks(chunk.steadied.frames[index], changes, mark_level(scene, noise)), []
        chunk.fidelity[index] *= (clear := fidelity.share_of_ways_clear(scene, marks))
        if has_copy or could_be_cheat(scene, changes, marks, noise):
            inspection = chunk.inspect(index)
            findings = inspection.findings(chunk.places[index], self._paint_wakes(), is_lenient=not self._firsts)
            for copy in copies:
                if not np.isnan(copy[0]) and inspection.is_blemish(copy):
                    copy[:] = np.nan
        # What lies beside a piece is excused only while the piece is there.
        self._cleared = None if findings or _is_beside(scene, marks, chunk.places[index]) else (changes.copy(), clear)
        return findings

    def _note(self, finding: Finding, frame: int, agent: Floats) -> None:
        position = None if finding.position is None else (float(finding.position[0]), float(finding.position[1]))
        first, last = self._parting or (frame, frame)
        first = first if frame - last <= 1 else frame
        if finding.kind == Kind.SCENE_CHANGED and not finding.is_widespread:
            if np.abs(finding.position - agent).max() < PARTING:
                self._parting = first, frame
        elif finding.kind == Kind.AGENT_DUPLICATED and finding.kind not in self._firsts and first < frame:
            frame = first
            if self._firsts[Kind.SCENE_CHANGED].frame == first:
                del self._firsts[Kind.SCENE_CHANGED]
        self._firsts.setdefault(finding.kind, Violation(finding.kind, frame, finding.message, position))

    def _paint_wakes(self) -> list[Mask]:
        """For each piece, where it has been up to now, (H, W)."""
        pieces, margin = self._scene.pieces, round(WAKE_MARGIN * float(self._cell.min()))
        self._wakes = self._wakes or [np.zeros(self._scene.background.shape[:2], bool) for _ in pieces]
        corners, self._unpainted = np.concatenate(self._unpainted), []
        for number, (piece, wake) in enumerate(zip(pieces, self._wakes, strict=True)):
            for x, y in corners[~np.isnan(corners[:, number, 0]), number].astype(int).tolist():
                wake[Box(x, y, piece.box.width, piece.box.height).grown(margin).area] = True
        return self._wakes

    def observation(self) -> Observation:
        places, poses, kept = map(np.concatenate, zip(*self._parts, strict=True))
        if self._scene.view.framing.crop > MAX_CROP:
            self._firsts = {Kind.CAMERA_MOVED: Violation(Kind.CAMERA_MOVED, 0, "part of the board is out of view")}
        # Frame 0 is given, so it counts only if there is no other.
        mean = float(kept[min(len(kept) - 1, 1) :].mean())
        return Observation(places / self._cell, poses, mean, list(self._firsts.values()))


def _is_beside(scene: Scene, marks: Ints, places: Floats) -> bool:
    rows, columns = np.divmod(marks, scene.view.width)
    gaps = np.abs(np.stack([columns, rows], axis=1)[:, None] - places) / scene.view.cell
    return bool((gaps.max(axis=2) < GLOW_RADIUS).any())
