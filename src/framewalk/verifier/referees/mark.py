"""Watching an agent that the picture does not show. It grows out of a start mark, and may become a trophy."""

import itertools
from collections.abc import Iterator

import cv2
import numpy as np

from framewalk.puzzles import Level
from framewalk.puzzles.board import Floats
from framewalk.verifier.camera.fitting import Fitter
from framewalk.verifier.camera.following import Stabiliser, Steadied
from framewalk.verifier.camera.view import UNJUDGED, View
from framewalk.verifier.observation import Observation
from framewalk.verifier.pixels import Box, Ints, Mask, box_around, difference
from framewalk.verifier.play.search import COPY_QUALITY, Search
from framewalk.verifier.play.tracker import PLAIN_QUALITY, Tracker
from framewalk.verifier.referees.pieces import watch_pieces
from framewalk.verifier.referees.referee import Referee
from framewalk.verifier.scene.piece import Piece
from framewalk.verifier.scene.scene import Scene
from framewalk.verifier.settings import Tolerances
from framewalk.video import Pixels

MAX_WAIT = 600
"""In frames, which are held in memory until the agent has left the start."""
CLEAR_OF_MARK = 0.85
LEFT_START = 0.5
NEAR_GOAL = 0.65
INTERIOR = 0.85
WIDTHS = (0.2, 1.0)
"""These five are in cells."""
CHANGE = 30
FAINTEST_MARK = 2.0
MARK_KEPT = 0.85
SAME_COLOUR = 40


class MarkReferee(Referee):
    """If what is on the start walks off, or what leaves it has its colours, that was the agent after all."""

    def __init__(self, level: Level, picture: Pixels, view: View, tolerances: Tolerances) -> None:
        super().__init__(level, picture, view, tolerances)
        self._scene = Scene.with_pieces(level, view, tolerances, picture)
        self._fitter = Fitter(self._scene.picture, view.cell, tolerances.max_gain)
        self._start = level.board.nodes[level.start[0]] * view.cell

    def watch(self, chunks: Iterator[Pixels]) -> Observation:
        chunks, ahead = itertools.tee(chunks)
        agent = self._find_agent(ahead)
        del ahead
        if agent is None:
            return watch_pieces(self._scene, Tracker(self._scene), chunks)
        ground = self._scene.picture
        scene = Scene(self.level, self.view, self.tolerances, ground, ground, [agent])
        return watch_pieces(scene, _EmergingTracker(scene), chunks)

    def _find_agent(self, chunks: Iterator[Pixels]) -> Piece | None:
        """The first thing that shows clear of the start, if it is not what the picture has there."""
        ground, [on_start] = self._scene.picture, self._scene.pieces
        has_mark = on_start.sprite.salience > FAINTEST_MARK
        stabiliser = Stabiliser(self._fitter, self.view.cell, self.tolerances, self.view.watermark)
        first, size = None, self.level.piece_size * self.view.cell
        for age, frame in enumerate(itertools.islice(itertools.chain.from_iterable(chunks), MAX_WAIT)):
            frames = stabiliser.steady(frame[None].copy(), np.array([age])).frames
            is_changed = difference(frames, ground)[0] > CHANGE
            first = is_changed if first is None else first  # a watermark is there from the start
            if (centre := self._find_newcomer(is_changed & ~first)) is not None:
                agent = Piece(frames[0], ground, centre, size, np.zeros(2))
                is_kept = 1 - is_changed[on_start.box.area][on_start.sprite.silhouette > 0].mean() > MARK_KEPT
                is_alike = np.median(on_start.sprite.colours.distance(agent.sprite.colours.colours)) < SAME_COLOUR
                return agent if not has_mark or (is_kept and not is_alike) else None
        # No agent has come. Any look will do to say so.
        return None if has_mark else Piece(255 - ground, ground, self._start, size, np.zeros(2))

    def _find_newcomer(self, is_changed: Mask) -> Floats | None:
        """Its centre, in pixels."""
        cell = self.view.cell
        solid = cv2.morphologyEx(is_changed.view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
        _, _, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(solid, np.ones((3, 3), np.uint8)))
        for left, top, width, height, _ in sorted(stats[1:].tolist(), key=lambda row: -row[-1]):
            centre, sides = np.array([left + width / 2, top + height / 2]), (np.array([width, height]) - 2) / cell
            is_clear = np.abs((centre - self._start) / cell).max() > CLEAR_OF_MARK
            if is_clear and WIDTHS[0] < sides.min() and sides.max() <= WIDTHS[1]:
                return centre
        return None


class _EmergingTracker(Tracker):
    """The agent is on the start until it is seen to leave, and on the goal once it has changed into something there."""

    def __init__(self, scene: Scene) -> None:
        level, cell = scene.level, scene.view.cell
        self._start, self._goal = level.board.nodes[[level.start[0], level.goal]] * cell
        super().__init__(scene, [(self._start - scene.pieces[0].anchor).round().astype(int).tolist()])
        self._place, self._has_left = self._start, False

    def mend(self, search: Search, steadied: Steadied, ages: Ints) -> Mask:
        is_obstructed, anchor = super().mend(search, steadied, ages), self._scene.pieces[0].anchor
        for index, corner in enumerate(search.corners[0, :, 0]):
            quality = search.quality[0, index, 0]
            self._has_left |= quality >= COPY_QUALITY and self._apart(corner + anchor, self._start) > LEFT_START
            stand = None if self._has_left else self._start
            if self._has_left and quality < PLAIN_QUALITY and self._has_become_trophy(steadied.frames[index], corner):
                stand = self._goal
            if stand is not None:
                is_obstructed[index, 0] = True
                self._excuse(steadied, index, stand)
                if stand is self._goal or np.isnan(corner[0]) or quality < COPY_QUALITY:
                    corner[:] = np.round(stand - anchor)
            self._place = corner + anchor
        return is_obstructed

    def _apart(self, place: Floats, other: Floats) -> float:
        return float(np.linalg.norm((place - other) / self._scene.view.cell))

    def _interior(self, centre: Floats) -> Box:
        return box_around(centre, INTERIOR * self._scene.view.cell, self._scene.background)

    def _has_become_trophy(self, frame: Pixels, corner: Floats) -> bool:
        is_elsewhere = self._apart(corner + self._scene.pieces[0].anchor, self._goal) > NEAR_GOAL
        if is_elsewhere or not self._apart(self._place, self._goal) <= NEAR_GOAL:
            return False
        area = self._interior(self._goal).area
        return bool((cv2.absdiff(frame[area], self._scene.background[area]).max(axis=2) > CHANGE).mean() > 0.1)

    def _excuse(self, steadied: Steadied, index: int, centre: Floats) -> None:
        watermark = steadied.watermarks.get(index, np.zeros(self._scene.background.shape[:2], np.uint8)).copy()
        np.maximum(watermark[self._interior(centre).area], UNJUDGED, out=watermark[self._interior(centre).area])
        steadied.watermarks[index] = watermark
