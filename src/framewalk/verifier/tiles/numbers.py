"""Telling tiles apart, by the numbers and colours that the level's picture gives them."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Singles
from framewalk.verifier.scene.palette import lengths
from framewalk.verifier.tiles.grid import Grid
from framewalk.video import Pixels, resize

FACE = 0.68
"""Of a cell: the middle that is surely the tile's."""
MAX_LABEL = 22
"""In pixels: the side that a label is shrunk to."""
SLACK = 0.07
"""In cells: how far a label may be out of place."""
BLURS = (0.013, 0.023, 0.033, 0.045)
"""In cells."""
LEGIBLE_CELL = 24
"""In pixels. In a smaller cell, tiles that differ in colour are told apart by that alone."""
TINT, COLOUR_SCALE = 20.0, 100.0
CLEARLY = 0.62
"""Another tile is shown if it leaves under this share of what the expected one leaves unexplained."""
LEAST_LIKENESS = 0.6
MAX_SLOPE = 0.3


class Numbers:
    def __init__(self, picture: Pixels, centres: Floats, grid: Grid) -> None:
        """`centres` (tiles, 2) are those of tiles 1, 2, 3... on the board, in cells."""
        self._grid, side = grid, grid.side
        faces = np.stack([grid.square(picture, centre, 2 * round(FACE * side / 2)) for centre in centres])
        span = _label_side(faces.astype(np.float32))
        self._scale = min(MAX_LABEL / span, 1.0)
        self._size = round(span * self._scale)
        self._slack = max(round(SLACK * side * self._scale), 1)
        self._inner = np.s_[self._slack : -self._slack, self._slack : -self._slack]
        labels = [self.cut(picture, centre)[self._inner].astype(np.float32) for centre in centres]
        self._colours = np.mean(labels, axis=(1, 2))
        colour_gaps = np.linalg.norm(self._colours[:, None] - self._colours, axis=2) + 1e3 * np.eye(len(labels))
        self._is_read = side >= LEGIBLE_CELL or colour_gaps.min() < 1.5 * TINT
        softer = [cv2.GaussianBlur(picture, (0, 0), blur * grid.width_in_frame) for blur in BLURS]
        looks = [self.cut(soft, centre)[self._inner] for centre in centres for soft in [picture, *softer]]
        self._bases = _bases(np.stack([_grey(look.astype(np.float32)) for look in looks]))
        pixels = np.arange((self._size + 2 * self._slack) ** 2).reshape(self._size + 2 * self._slack, -1)
        self._windows = sliding_window_view(pixels, (self._size, self._size)).reshape(-1, self._size**2)
        """For each place of a label within its slack: the indices of its pixels."""

    def cut(self, frame: Pixels, centre: Floats) -> Pixels:
        """The label of a tile at `centre` (2,), with its slack."""
        side = self._size + 2 * self._slack
        return resize(self._grid.square(frame, centre, round(side / self._scale)), side, side)

    def _likeness(self, label: Pixels) -> Singles:
        """To each tile: the correlation of its pattern, less what is wrong in colour, (tiles,)."""
        gaps = lengths(cv2.mean(label[self._inner])[:3] - self._colours)
        likeness = np.ones(len(gaps), np.float32)
        if self._is_read:
            windows = _unit(_grey(label.astype(np.float32)).ravel().take(self._windows))
            own, across, down = (self._bases @ windows.T).reshape(3, len(gaps), -1)
            slopes = np.minimum(across * across, MAX_SLOPE**2) + np.minimum(down * down, MAX_SLOPE**2)
            likeness = np.sqrt(((own * own + slopes) * (own > 0)).max(axis=1))
        return likeness - np.maximum(gaps - gaps.min() - TINT, 0) / COLOUR_SCALE

    def read(self, label: Pixels, expected: int) -> int | None:
        """The tile's number: the expected one, unless another is clearly shown. None if it is like no tile."""
        likeness = self._likeness(label)
        if likeness.max() < LEAST_LIKENESS:
            return None
        best, own = int(likeness.argmax()), expected - 1
        if expected and 1 - likeness[best] >= CLEARLY * (1 - likeness[own]):
            return expected
        return best + 1


def _label_side(faces: Singles) -> int:
    """The side of the square, in the middle of the faces (tiles, s, s, 3), that holds what differs between them."""
    patterns = faces - np.median(faces, axis=(1, 2), keepdims=True)
    spread, side = np.ptp(patterns, axis=0).max(axis=2), faces.shape[1]
    reach = np.abs(np.argwhere(spread >= 0.4 * spread.max()) + 0.5 - side / 2).max()
    return int(min(2 * np.ceil(1.15 * reach) + 2, side))


def _grey(label: Singles) -> Singles:
    """Compression keeps the shape of a number far better in its brightness than in its colour."""
    return cv2.cvtColor(label, cv2.COLOR_RGB2GRAY)


def _bases(labels: Singles) -> Singles:
    """For labels (N, s, s), three unit vectors at right angles each: the label, and what shifts it by part of a pixel.

    Returns (3 N, s s), with all the labels' own vectors first.
    """
    own, *slopes = (_unit(part.reshape(len(labels), -1)) for part in (labels, *np.gradient(labels, axis=(1, 2))))
    bases = np.linalg.qr(np.stack([own, *slopes], axis=2)).Q.transpose(2, 0, 1)
    return np.ascontiguousarray(bases * np.sign((bases[0] * own).sum(axis=1, keepdims=True))).reshape(-1, own.shape[1])


def _unit(labels: Singles) -> Singles:
    """Each row without its mean, and of length 1."""
    centred = labels - labels.mean(axis=1, keepdims=True)
    return centred / (np.sqrt(np.einsum("ij,ij->i", centred, centred))[:, None] + 1)
