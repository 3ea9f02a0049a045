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
    is_changed = changes.reshape(len(changes), -1) > threshold
    changed = cv2.reduce(is_changed.view(np.uint8), 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[:, 0]
    return np.maximum(1 - changed / np.maximum(changes[0].size - unjudged, 1), 0)


def share_of_ways_clear(scene: Scene, marks: Ints) -> float:
    """A line along every route takes few pixels, but leaves no stretch of the ways as it was."""
    if not len(marks := marks[scene.is_way.ravel()[marks]]):
        return 1.0
    marked = np.zeros(scene.is_way.shape, np.uint8)
    marked.ravel()[marks] = 1
    spread = cv2.dilate(marked, np.ones(2 * np.floor(WAY * scene.view.cell[::-1]).astype(int) + 1, np.uint8))
    return max(1 - np.count_nonzero(spread.view(bool) & scene.is_way) / np.count_nonzero(scene.is_way), RUINED)


def likeness(piece: Piece, frames: Pixels, which: Ints, corners: Ints) -> Floats:
    """(n,), from the share of the piece's edges that is wrong once a shift, a blur and its strength are fitted."""
    seen, ground = piece.cut(frames, which, corners, piece.size)
    # How the piece should look depends only on where it is.
    _, firsts, places = np.unique(corners @ (1, 2**16), return_index=True, return_inverse=True)
    own = piece.sprite.expected(ground[firsts])
    look, certainty = own + ground[firsts], piece.sprite.certainty(ground[firsts])[:, 1:-1, 1:-1]
    left, right, above, below = look[:, 1:-1, :-2], look[:, 1:-1, 2:], look[:, :-2, 1:-1], look[:, 2:, 1:-1]
    middle = look[:, 1:-1, 1:-1]
    terms = [right - left, below - above, left + right - 2 * middle, above + below - 2 * middle, own[:, 1:-1, 1:-1]]
    basis = (np.stack(terms, axis=1) * certainty[:, None]).reshape(len(own), len(terms), -1)
    gram = basis @ basis.transpose(0, 2, 1)
    errors = ((seen[:, 1:-1, 1:-1] - middle[places]) * certainty[places]).reshape(len(seen), -1)
    overlaps = np.vecdot(basis[places], errors[:, None])
    fitted = np.vecdot(np.linalg.inv(gram + 10 * np.eye(len(terms)))[places], overlaps[:, None])
    misfits = (np.vecdot(errors, errors) - np.vecdot(overlaps, fitted)) / (gram[:, 0, 0] + gram[:, 1, 1] + 1e3)[places]
    return np.interp(misfits, SHAPE_MISFITS, (1, SHAPELESS))
