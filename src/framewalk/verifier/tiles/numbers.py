"""Telling tiles apart, by the numbers and colours that the level's picture gives them."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Singles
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
    def __init__(self, board: Pixels, centres: Floats, side: int) -> None:
        """`centres` (tiles, 2) are those of tiles 1, 2, 3... in a straightened board, in cells."""
        self._side = side
        self._span = 2 * round(FACE * side / 2)
        faces = np.stack([self._cut(board, centre, self._span) for centre in centres]).astype(np.float32)
        self._span = _label_side(faces)
        self._scale = min(MAX_LABEL / self._span, 1.0)
        self._size = round(self._span * self._scale)
        self._slack = max(round(SLACK * side * self._scale), 1)
        self._inner = np.s_[self._slack : -self._slack, self._slack : -self._slack]
        labels = [self.cut(board, centre)[self._inner].astype(np.float32) for centre in centres]
        self._colours = np.mean(labels, axis=(1, 2))
        colour_gaps = np.linalg.norm(self._colours[:, None] - self._colours, axis=2) + 1e3 * np.eye(len(labels))
        self._is_read = side >= LEGIBLE_CELL or colour_gaps.min() < 1.5 * TINT
        boards = [cv2.GaussianBlur(board, (0, 0), blur * side) for blur in BLURS]
        blurred = [self.cut(soft, centre)[self._inner].astype(np.float32) for soft in boards for centre in centres]
        self._bases = np.concatenate([_basis(_grey(label)) for label in (*labels, *blurred)])

    def _cut(self, board: Pixels, centre: Floats, side: int) -> Pixels:
        return cv2.getRectSubPix(board, (side, side), (centre * self._side - 0.5).tolist())

    def cut(self, board: Pixels, centre: Floats) -> Pixels:
        """The label of a tile at `centre` (2,), with its slack."""
        side = self._size + 2 * self._slack
        return resize(self._cut(board, centre, round(side / self._scale)), side, side)

    def _likeness(self, label: Pixels) -> Singles:
        """To each tile: the correlation of its pattern, less what is wrong in colour, (tiles,)."""
        seen = label.astype(np.float32)
        gaps = np.linalg.norm(seen[self._inner].mean(axis=(0, 1)) - self._colours, axis=1)
        likeness = np.ones(len(gaps), np.float32)
        if self._is_read:
            windows = sliding_window_view(_grey(seen), (self._size, self._size))
            windows = _unit(windows.reshape(-1, self._size, self._size))
            parts = (windows @ self._bases.T).reshape(-1, len(gaps), 3)
            parts[..., 1:] = parts[..., 1:].clip(-MAX_SLOPE, MAX_SLOPE)
            likeness = (np.linalg.norm(parts, axis=2) * (parts[..., 0] > 0)).max(axis=0)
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


def _basis(label: Singles) -> Singles:
    """Unit vectors (3, s s) at right angles: the label, and what shifts it by a part of a pixel."""
    own, *slopes = _unit(np.array([label, *np.gradient(label, axis=(0, 1))]))
    basis = np.linalg.qr(np.array([own, *slopes]).T).Q.T
    return basis * np.sign(basis[0] @ own)


def _unit(labels: Singles) -> Singles:
    """(N, s, s) -> (N, s s), without the mean and of length 1."""
    flat = (labels - labels.mean(axis=(1, 2), keepdims=True)).reshape(len(labels), -1)
    return flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1)
