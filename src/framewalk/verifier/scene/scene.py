"""A level's first picture taken apart: the background, the pieces, and how much change is too much."""

import itertools
from collections import deque
from collections.abc import Iterable
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from framewalk.puzzles import Level
from framewalk.verifier.camera.alignment import Aligner
from framewalk.verifier.camera.view import View, box_around, difference, halve
from framewalk.verifier.play.piece import Cutout, Ints, Piece
from framewalk.verifier.scene import ground
from framewalk.verifier.settings import Tolerances
from framewalk.video import Pixels

PATCH = 0.6
"""Change is averaged over squares of this many cells."""
PATCH_SAMPLES = 3
KEPT_CHUNKS = 3
CONTRAST_RANGE = (20.0, 80.0)
UNKNOWN_CONTRAST = 50.0
DETAIL_ALLOWANCE = 0.5
"""Compression and resampling disturb edges and fine texture by up to this share of their detail."""
GUESS_ALLOWANCE = 40.0


class Stage:
    """What follows from the picture and the frame size alone, and so is shared by a group of videos."""

    def __init__(self, level: Level, picture: Pixels, view: View, tolerances: Tolerances) -> None:
        self.level, self.tolerances = level, tolerances
        self.view = view
        self.picture = view.reduce_picture(picture)
        self.aligner = Aligner(self.picture, view.cell, tolerances)
        guess, self.is_sure = ground.guess_ground(level, picture)
        self.guess = view.reduce_picture(guess)
        self.centres = level.board.nodes[list(level.start)] * view.cell
        size, core = level.piece_size * view.cell, level.piece_core * view.cell / 2
        self.cutouts = [Cutout(box_around(centre, size, self.picture), centre, core) for centre in self.centres]
        self.stride = 2 if view.cell.min() >= 2 * PATCH_SAMPLES / PATCH else 1
        """Pixels between neighbouring patches."""
        width, height = np.maximum(np.rint(PATCH * view.cell / self.stride), 1).astype(int).tolist()
        self._patch = width, height
        self.threshold = tolerances.scene_change * float(np.clip(self._contrast(), *CONTRAST_RANGE))

    def _contrast(self) -> float:
        """How little an obstacle or the goal differs from the ground: the least change that must be caught."""
        level, cell = self.level, self.view.cell
        if not len(centres := ground.open_ground(level)) or not len(level.blocked_ground):
            return UNKNOWN_CONTRAST
        floor = ground.median(ground.patches(self.picture, centres, cell, cell))
        wall = ground.median(ground.patches(self.picture, level.blocked_ground, cell, cell))
        [goal] = ground.patches(self.picture, level.goal_marker[None], cell, cell)
        others = np.stack([wall] if level.goal in level.start else [wall, goal])
        return float(self.patch_means(difference(others, floor)).max(axis=(1, 2)).min())

    def patch_means(self, changes: Pixels) -> NDArray[np.float32]:
        """(N, H, W) -> the mean of each whole patch, (N, rows, columns)."""
        count, height, width = changes.shape
        height, width, (across, down) = height // self.stride, width // self.stride, self._patch
        stacked = changes[:, : height * self.stride, : width * self.stride].reshape(count * height * self.stride, -1)
        means = cv2.boxFilter(halve(stacked) if self.stride == 2 else stacked, cv2.CV_32F, self._patch, anchor=(0, 0))
        return means.reshape(count, height, width)[:, : height - down + 1, : width - across + 1]

    def patch_centres(self, patches: Ints) -> Ints:
        """From (column, row) of patches (..., 2) to pixels."""
        return self.stride * patches + self.stride * np.array(self._patch) // 2

    def patches_at(self, points: ArrayLike) -> Ints:
        """From pixels (..., 2) to (column, row) of the nearest patches."""
        last = np.array([self.view.width, self.view.height]) // self.stride - self._patch
        return np.clip(np.rint(np.divide(points, self.stride) - np.divide(self._patch, 2)), 0, last).astype(np.intp)

    def aligned(self, frames: Iterable[Pixels]) -> Iterable[Pixels]:
        return map(self.aligner.align, self.view.chunks(frames))

    @cached_property
    def _tiled_scene(self) -> "Scene":
        return Scene(self, self.guess, self.is_sure)

    def read(self, frames: Iterable[Pixels], again: Iterable[Pixels]) -> tuple["Scene", Iterable[Pixels]]:
        """The scene, and the frames in aligned chunks.

        Where the picture does not tell what is under a piece, this reads on until the video does. If that is
        soon, the chunks are kept; otherwise the video is read `again`, so that memory stays bounded.
        """
        unsure = [index for index, is_sure in enumerate(self.is_sure) if not is_sure]
        if not unsure:
            return self._tiled_scene, self.aligned(frames)
        chunks = self.aligned(frames)
        kept: deque[Pixels] = deque(maxlen=KEPT_CHUNKS + 1)

        def keep(chunk: Pixels) -> Pixels:
            kept.append(chunk)
            return chunk

        uncovered = ground.watch_ground(map(keep, chunks), self.picture, self.guess, self.cutouts, unsure)
        background = self.guess.copy()
        for number, seen in uncovered.items():
            background[self.cutouts[number].box.grown(1).area] = seen
        scene = Scene(self, background, [is_sure or n in uncovered for n, is_sure in enumerate(self.is_sure)])
        return scene, itertools.chain(kept, chunks) if len(kept) <= KEPT_CHUNKS else self.aligned(again)


class Scene:
    def __init__(self, stage: Stage, background: Pixels, known: list[bool]) -> None:
        self.stage, self.background = stage, background
        self.pieces = [
            Piece(stage.picture, background, cutout, is_sure)
            for cutout, is_sure in zip(stage.cutouts, known, strict=True)
        ]
        [detail] = DETAIL_ALLOWANCE * difference(background[None], cv2.GaussianBlur(background, (3, 3), 0))
        for cutout, is_sure in zip(stage.cutouts, known, strict=True):
            if not is_sure:
                detail[cutout.box.area] += GUESS_ALLOWANCE
        [self.allowance] = stage.patch_means(detail.astype(np.uint8)[None])
        """How much each patch may differ from the background before that counts at all, (H', W')."""
