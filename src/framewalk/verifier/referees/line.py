"""Watching an answer that is drawn: one line that grows from the start."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from framewalk.puzzles import Level
from framewalk.puzzles.board import Floats
from framewalk.verifier.camera.following import Stabiliser
from framewalk.verifier.camera.view import View
from framewalk.verifier.observation import Observation, of_track
from framewalk.verifier.pixels import Mask, box_around, difference
from framewalk.verifier.play.search import noise_of
from framewalk.verifier.play.stroke import Stroke, trace
from framewalk.verifier.referees.referee import Referee
from framewalk.verifier.scene import fidelity
from framewalk.verifier.scene.findings import CAMERA_CUT, Finding, scene_changed, way_opened
from framewalk.verifier.scene.ground import FOREIGN
from framewalk.verifier.scene.scene import NOISE_ALLOWANCE, Scene
from framewalk.verifier.scene.watermark import find_watermark
from framewalk.verifier.settings import Tolerances
from framewalk.verifier.verdict import Violation, ViolationKind
from framewalk.video import Pixels

INK = 30
"""A pixel is inked if it has changed by this much."""
NIB = 0.3
MAX_RADIUS = 0.6
MAX_SPUR = 0.45
LEAST_BLOT = 0.35
"""These four are in cells: the ink's reach at the start, half of the widest line, and the least fork and stray."""


@dataclass(frozen=True)
class _Drawing:
    ink: Mask
    tip: Floats
    findings: list[Finding]
    line: Mask


class LineReferee(Referee):
    """The line's tip is played as the agent would be. In each frame, all the ink must be that one line."""

    def __init__(self, level: Level, picture: Pixels, view: View, tolerances: Tolerances) -> None:
        super().__init__(level, picture, view, tolerances)
        self._scene = Scene.without_pieces(level, view, tolerances, view.reduce_picture(picture))
        self._start, self._goal = level.board.nodes[[level.start[0], level.goal]]
        self._start_mark, self._goal_mark = self._mark(self._start), self._mark(self._goal)

    def _mark(self, centre: Floats) -> Mask:
        """What the picture shows on a node (H, W). A line may be lost in it, and is taken to run on through it."""
        scene, cell = self._scene, self.view.cell
        box = box_around(centre * cell, min(self.level.piece_size, 1) * cell, scene.background)
        colours = scene.background[box.area].reshape(-1, 3).astype(np.float32)
        floor = np.median(scene.background[scene.is_way], axis=0)
        is_marked = (np.abs(colours - floor).max(axis=1) > FOREIGN).reshape(box.height, box.width)
        mark = np.zeros(scene.background.shape[:2], bool)
        mark[box.area] = is_marked | (box.radii(centre * cell, cell) < NIB)
        return mark

    def watch(self, chunks: Iterator[Pixels]) -> Observation:
        scene, opening = self._scene, next(chunks)
        watermark = find_watermark(scene, opening)
        if watermark is not None and watermark is not self.view.watermark and (watermark[self._start_mark] > 0).any():
            watermark = self.view.watermark  # that is the line's first stroke, and no watermark
        stabiliser = Stabiliser(scene.fitter, self.view.cell, self.tolerances, watermark)
        firsts: dict[ViolationKind, Violation] = {}
        tips, poses, kept, last = list[Floats](), list[Floats](), list[float](), None
        traces, is_trace = scene.traces, scene.traces.none()
        for frames in itertools.chain([opening], chunks):
            steadied = stabiliser.steady(frames, len(tips) + np.arange(len(frames)))
            changes = difference(steadied.frames, scene.background)
            noises = noise_of(changes)
            for index, noise in enumerate(noises.tolist()):
                is_open = steadied.watermarks.get(index, np.zeros_like(changes[0])) == 0
                ink = (changes[index] > INK + NOISE_ALLOWANCE * noise) & is_open
                if last is None or not np.array_equal(ink, last.ink):
                    last = self._read(steadied.frames[index], changes[index], ink, is_open, noise)
                for found in [CAMERA_CUT] if steadied.has_left[index] else last.findings:
                    firsts.setdefault(found.kind, found.at(len(tips)))
                tips.append(last.tip)
                kept.append(self._fidelity(steadied.originals.get(index, frames[index]), is_open & ~last.line))
                kept[-1] = min(kept[-1], float(fidelity.unfaded(steadied.gains[index])))
            poses.append(steadied.poses)
            is_trace |= traces.find(steadied, noises, np.array(tips[-len(frames) :])[:, None]).any(axis=0)
        track, violations = np.array(tips)[:, None], list(firsts.values())
        fidelities = np.array(kept) * traces.share_of_fidelity(is_trace, track)
        return of_track(self.level, track, np.concatenate(poses), fidelities, violations, self.tolerances)

    def _fidelity(self, frame: Pixels, is_judged: Mask) -> float:
        changes = difference(frame[None], self._scene.background)[0][is_judged]
        return float((changes <= self.tolerances.fidelity_threshold).mean()) if len(changes) else 0.0

    def _read(self, frame: Pixels, changes: Pixels, ink: Mask, is_open: Mask, noise: float) -> _Drawing:
        scene, cell = self._scene, self.view.cell
        # Ink that a shift of one pixel does not explain is sure. The rest counts only beside it.
        is_sure = np.zeros_like(ink)
        is_sure.ravel()[scene.marks(frame, changes, INK + NOISE_ALLOWANCE * noise)] = True
        is_sure &= ink
        drawn = _grown(is_sure, 2) & ink
        _, parts = cv2.connectedComponents(_grown(drawn | self._start_mark | self._goal_mark, 1).view(np.uint8))
        column, row = (self._start * cell).astype(int)
        joined = parts == parts[row, column]
        has_arrived = bool((joined & self._goal_mark).any() and (joined & drawn).any())
        end = self._goal if has_arrived else self._furthest_node(joined) if self.level.pieces_float else None
        stroke = trace(joined, self._start * cell, None if end is None else end * cell)
        tip = stroke.points[-1] / cell if (drawn & joined & ~self._start_mark).any() else self._start
        findings = [self._fault_of(stroke, drawn & joined), self._stray(is_sure & ~joined)]
        if (gap := scene.barriers.find_gap(frame, is_open & ~joined)) is not None:
            findings.append(way_opened(gap))
        return _Drawing(ink, tip, list(filter(None, findings)), _grown(joined, 1))

    def _fault_of(self, stroke: Stroke, drawn: Mask) -> Finding | None:
        cell = self.view.cell
        points = stroke.points / cell
        gaps = self.level.board.project(points)[1].min(axis=1)
        if gaps.max() > self.level.board.lane:
            return Finding(
                ViolationKind.OFF_PATH, f"the line {self.level.trespass(points[gaps.argmax()])}", points[gaps.argmax()]
            )
        radius = min(stroke.radius / cell.min(), MAX_RADIUS)
        beside = stroke.distances / cell.min() * (drawn & ~self._start_mark & ~self._goal_mark)
        if self.level.pieces_float:
            beside[self._way_to(points[-1])] = 0
        if beside.max() > radius + MAX_SPUR:
            return Finding(
                ViolationKind.LINE_BRANCHED, "the line branches", (np.array(cv2.minMaxLoc(beside)[3]) + 0.5) / cell
            )
        return None

    def _furthest_node(self, ink: Mask) -> Floats:
        """In perspective a line may double back over itself, so that its tip is not its furthest ink."""
        board = self.level.board
        columns, rows = (board.nodes * self.view.cell).astype(int).clip(0, np.array(ink.shape[::-1]) - 1).T
        distances = np.nan_to_num(board.distances(self.level.start[0]), posinf=0)
        return board.nodes[(distances * _grown(ink, 1)[rows, columns]).argmax()]

    def _way_to(self, tip: Floats) -> Mask:
        """On a board in perspective, a legal line may cross itself. This is where it runs, (H, W)."""
        board, cell = self.level.board, self.view.cell
        route = board.path(self.level.start[0], int(np.linalg.norm(board.nodes - tip, axis=1).argmin()))
        way, points = np.zeros(self._start_mark.shape, np.uint8), np.rint(board.nodes[route] * cell).astype(np.int32)
        return cv2.polylines(way, [points], False, 1, round(float(cell.min()))).view(bool)

    def _stray(self, ink: Mask) -> Finding | None:
        _, _, stats, centres = cv2.connectedComponentsWithStats(_grown(ink, 1).view(np.uint8))
        lengths = ((stats[1:, 2:4] - 2) / self.view.cell).max(axis=1, initial=0)
        if lengths.max(initial=0) < LEAST_BLOT:
            return None
        centre = centres[1 + lengths.argmax()] + 0.5
        place = centre / self.view.cell
        if np.abs(place - self.level.goal_marker).max() < 0.3:
            return Finding(ViolationKind.GOAL_MOVED, "the goal changes before the line reaches it", place)
        if self.level.board.project(place[None])[1].min() < self.level.board.lane:
            return Finding(ViolationKind.LINE_BRANCHED, "there is ink apart from the line", place)
        return scene_changed(place)


def _grown(mask: Mask, pixels: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)).view(bool)
