"""Recognising a copy of a piece on ground that is not known."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from framewalk.verifier.pixels import Singles
from framewalk.verifier.play.piece import Piece
from framewalk.verifier.scene.palette import dots, lengths
from framewalk.video import Pixels, resize

COPY_SCALES = (1, 0.87, 0.75, 0.65, 0.55)
COPY_PATTERN = (40, 120), (0.85, 0.7)
"""By its number of pixels, the correlation that a pattern does not reach by chance."""
LEAST_PATTERN_ENERGY = 25.0
LEAST_PATTERN_PIXELS = 20
MAX_TINT = 30.0


def shows_copy(piece: Piece, patch: Pixels) -> bool:
    """Whether a patch, a little larger than the piece's box, holds its look at some size and over half opaque."""
    seen = patch.astype(np.float32)
    for look, weights in _smaller_looks(piece):
        if look.shape[0] <= len(seen) and look.shape[1] <= seen.shape[1]:
            windows = sliding_window_view(seen, look.shape)[:, :, 0].reshape(-1, len(weights), 3)
            means, own_mean = weights @ windows, weights @ look.reshape(-1, 3)
            pattern = look.reshape(-1, 3) - own_mean
            energy = weights @ dots(pattern, pattern)
            overlap = windows.reshape(len(windows), -1) @ (weights[:, None] * pattern).ravel()
            spread = dots(windows, windows) @ weights - dots(means, means)
            least = np.interp(np.count_nonzero(weights), *COPY_PATTERN)
            is_alike = (overlap > least * np.sqrt(np.abs(spread) * energy)) & (overlap > 0.5 * energy)
            if energy > LEAST_PATTERN_ENERGY and (is_alike & (lengths(means - own_mean) < MAX_TINT)).any():
                return True
    return False


@lru_cache(maxsize=16)
def _smaller_looks(piece: Piece) -> list[tuple[Singles, Singles]]:
    """Each look (h, w, 3), with weights (h w,) that leave its ground out."""
    looks = []
    for scale in COPY_SCALES:
        size = [round(scale * side) for side in (piece.box.width, piece.box.height)]
        if (shape := resize(piece.silhouette, *size)).sum() >= LEAST_PATTERN_PIXELS:
            looks.append((resize(piece.look, *size).astype(np.float32), (shape / shape.sum()).ravel()))
    return looks
