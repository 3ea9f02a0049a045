"""Faint moves of tiles that are not played: a search on screen, as `scene.traces` finds it on a board with ways."""

import numpy as np

from framewalk.verifier.pixels import Ints, Singles, largest_channel
from framewalk.verifier.scene.traces import LEAST_TRACE, fidelity_kept

MOVES_BEHIND, MOVES_AHEAD = 3, 1
"""The cells of these moves of the blank may show an afterimage, or the next move's beginning."""


def middles(cells: Singles) -> Singles:
    """The mean colour of each cell's middle, which a slight shift leaves alone: (cells, s, s, 3) -> (cells, 3)."""
    rim = cells.shape[1] // 5
    return cells[:, rim : cells.shape[1] - rim, rim : cells.shape[1] - rim].mean(axis=(1, 2))


def share_of_fidelity(seen: Singles, drawn: Singles, route: list[int], moves: Ints) -> float:
    """From the `middles` (T, cells, 3) as seen and as they should be, after so many `moves` (T,) of the route."""
    is_quiet = np.ones((*seen.shape[:2], 1), np.float32)
    for frame, done in enumerate(moves.tolist()):
        is_quiet[frame, route[max(done - MOVES_BEHIND, 0) : done + MOVES_AHEAD + 1]] = 0
    # A change of light is of all cells: fit seen = gain * drawn + offset.
    count = 3 * is_quiet.sum(axis=1, keepdims=True) + 1e-6
    seen, drawn = (is_quiet * (m - (is_quiet * m).sum(axis=(1, 2), keepdims=True) / count) for m in (seen, drawn))
    gains = (seen * drawn).sum(axis=(1, 2), keepdims=True) / ((drawn * drawn).sum(axis=(1, 2), keepdims=True) + 1)
    changes = np.ma.masked_where(is_quiet[..., 0] == 0, largest_channel(np.abs(seen - gains * drawn)))
    is_trace = changes > LEAST_TRACE[1] + np.ma.median(changes, axis=1, keepdims=True)
    return fidelity_kept(float(is_trace.filled(False).any(axis=0).sum()))
