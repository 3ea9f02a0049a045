"""Frames beside their poses as drawn, and what is left over."""

from collections.abc import Sequence

import cv2
import numpy as np

from framewalk.verifier.cells.board import to_boards
from framewalk.verifier.cells.looks import LEAST_FILMED, Looks, Sight
from framewalk.verifier.cells.poses import Pose
from framewalk.verifier.pixels import Mask, Singles, largest_channel
from framewalk.verifier.scene.fidelity import unfaded

UNDER_WAY_SLACK = 4
MAX_LEVERAGE = 2.2


class Drawn:
    """N poses as `cells` (N, cells, D), with each cell's symbol before and after the moves that are under way."""

    def __init__(self, poses: Sequence[Pose], looks: Looks) -> None:
        self.symbols = np.stack([looks.of_state(pose.state) for pose in poses])
        self.cells, self.coming, self.nearer = looks.vectors[self.symbols], self.symbols.copy(), self.symbols.copy()
        self.is_fading, self.is_swept = np.zeros((2, *self.symbols.shape), bool)
        self.leverage = np.ones(self.symbols.shape, np.float32)
        """A fade is fitted to all of its cells, so one of them is this much further from the rest than from the fit."""
        for frame, pose in enumerate(poses):
            for step, phase, is_sliding, *_ in pose.moving:
                if is_sliding:
                    slide, cells = step.slide
                    self.cells[frame, cells], self.is_swept[frame, cells] = (
                        slide.at(phase).reshape(len(cells), -1),
                        True,
                    )
                whole = sum(looks.apart.item(old, new) for _, old, new in step.changes)
                for cell, old, new in step.changes:
                    self.coming[frame, cell], self.nearer[frame, cell] = new, new if phase > 0.5 else old
                    if not is_sliding:
                        self.cells[frame, cell] += np.float32(phase) * (looks.vectors[new] - looks.vectors[old])
                        self.is_fading[frame, cell] = True
                        if len(step.changes) > 1:
                            self.leverage[frame, cell] = min(whole / (whole - looks.apart[old, new] + 1), MAX_LEVERAGE)
        self.is_moving: Mask = self.is_fading | self.is_swept


class Comparison:
    """`residuals` (N, cells, D) are what is seen less what is drawn, and `errors` (N, cells) their squared sizes."""

    def __init__(self, sight: Sight, poses: Sequence[Pose], looks: Looks) -> None:
        self.sight, self.poses, self.drawn, self._looks = sight, poses, Drawn(poses, looks), looks
        self.residuals = sight.cells - self.drawn.cells
        if sight.weights is not None:
            self.residuals *= sight.weights
        self.errors: Singles = np.einsum("ncd,ncd->nc", self.residuals, self.residuals)

    def excess(self, frame: int) -> Singles:
        """By how much each pixel (H, W) lies outside the colours that may be there.

        Those are its neighbours' too, and in a cell that changes in place any between its two looks, as in a wipe.
        """
        drawn, looks, is_fading = self.drawn, self._looks, self.drawn.is_fading[frame]
        layers = np.stack([drawn.cells[frame]] * 3)
        ends = [looks.vectors[symbols[frame, is_fading]] for symbols in (drawn.symbols, drawn.coming)]
        layers[0, is_fading], layers[1, is_fading] = np.minimum(*ends), np.maximum(*ends)
        layers[2] += self.residuals[frame]
        lowest, highest, seen = to_boards(layers + looks.offsets, looks.side, looks.columns)
        if looks.side >= LEAST_FILMED:
            lowest, highest = cv2.erode(lowest, np.ones((3, 3))), cv2.dilate(highest, np.ones((3, 3)))
        return np.maximum(largest_channel(np.maximum(lowest - seen, seen - highest)), 0)

    def fidelity(self, threshold: int) -> Singles:
        """Of each frame (N,): the share of its pixels that are as drawn, unless it has lost its contrast.

        A move under way has many right looks, so its pixels need only be near.
        """
        residuals, count = self.residuals.copy(), len(self.residuals)
        residuals[self.drawn.is_moving] /= UNDER_WAY_SLACK
        is_kept = cv2.inRange(residuals.reshape(count, -1, 3), (-threshold - 0.5,) * 3, (threshold + 0.5,) * 3)
        kept = cv2.reduce(is_kept, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32F)[:, 0] / (255 * is_kept.shape[1])
        drawn, off = (cells.reshape(count, -1, 3)[:, ::7].reshape(count, -1) for cells in (self.drawn.cells, residuals))
        return np.minimum(kept, unfaded((drawn + off).std(axis=1) / (drawn.std(axis=1) + 1e-3))).astype(np.float32)
