"""How well a frame keeps the picture: its background, its ways, and the look of its pieces."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Ints
from framewalk.verifier.scene.ground import WAY
from framewalk.verifier.scene.piece import Piece
from framewalk.verifier.scene.scene import Scene
from framewalk.video import Pixels

FADING = (0.6, 0.85)
"""A scene with the first share of its contrast is RUINED, and from the second on it may have all its fidelity."""
RUINED = 0.15
"""Of a frame that is faded, recoloured, scribbled over or without a piece. At 0, untrained videos would all tie."""
SHAPE_MISFITS = (0.06, 0.17)
"""A piece has all of its likeness up to the first, and only SHAPELESS from the second."""
SHAPELESS = 0.35


def unfaded(contrast: ArrayLike) -> Floats:
    """The most fidelity that a scene may have with that share of its contrast."""
    return np.asarray(np.interp(np.asarray(contrast), FADING, (RUINED, 1)))


def share_kept(changes: Pixels, unjudged: Floats, threshold: int) -> Floats:
    """The paper's fidelity of N frames, from their changes (N, H, W), of which `unjudged` (N,) are zeroed."""
    changed = np.array([cv2.countNonZero(cv2.compare(frame, threshold, cv2.CMP_GT)) for frame in changes])
    return np.maximum(1 - changed / np.maximum(changes[0].size - unjudged, 1), 0)


def share_of_ways_clear(scene: Scene, marks: Ints) -> float:
    """A line along every route takes few pixels, but leaves no stretch of the ways as it was."""
    if not len(marks := marks[scene.is_way.ravel()[marks]]):
        return 1.0
    marked = np.zeros(scene.is_way.shape, np.uint8)
    marked.ravel()[marks] = 1
    spread = cv2.dilate(marked, np.ones(2 * np.floor(WAY * scene.view.cell[::-1]).astype(int) + 1, np.uint8))
    return max(1 - np.count_nonzero(spread.view(bool) & scene.is_way) / np.count_nonzero(scene.is_way), RUINED)


def shape_misfit(piece: Piece, frames: Pixels, which: Ints, corners: Ints) -> Floats:
    """The share (n,) of the piece's edges that is wrong, once a shift, a blur and its strength are fitted."""
    seen, ground = piece.cut(frames, which, corners, piece.size)
    own = piece.expected(ground)
    count, height, width, _ = own.shape
    stacked = (own + ground).reshape(-1, width, 3)
    terms = [cv2.Sobel(stacked, -1, dx, dy, ksize=1) for dx, dy in ((1, 0), (0, 1), (2, 0), (0, 2))]
    layers = np.stack([*terms, own.reshape(stacked.shape), (seen - ground - own).reshape(stacked.shape)])
    inner = layers.reshape(6, count, height, width, 3)[:, :, 1:-1, 1:-1] * piece.certainty(ground)[:, 1:-1, 1:-1]
    inner = inner.reshape(6, count, -1).transpose(1, 0, 2)
    gram = inner @ inner.transpose(0, 2, 1)
    fitted = np.linalg.solve(gram[:, :5, :5] + 10 * np.eye(5), gram[:, :5, 5:])
    return (gram[:, 5, 5] - (gram[:, :5, 5:] * fitted).sum(axis=(1, 2))) / (gram[:, 0, 0] + gram[:, 1, 1] + 1e3)


def likeness(piece: Piece, frames: Pixels, which: Ints, corners: Ints) -> Floats:
    return np.interp(shape_misfit(piece, frames, which, corners), SHAPE_MISFITS, (1, SHAPELESS))
