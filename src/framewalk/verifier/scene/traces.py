"""Faint traces on ways that no piece takes: a search on screen, by see-through copies, lines or tints.

A trace may be fainter than the noise of single pixels, so patches are compared by their mean colour. It may also be
brief, so a patch that shows one in any frame counts against the whole video.
"""

import math
from collections.abc import Iterator
from functools import lru_cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from framewalk.puzzles import Level
from framewalk.puzzles.board import Floats
from framewalk.verifier.camera.following import Steadied
from framewalk.verifier.pixels import Ints, Mask, Singles, largest_channel
from framewalk.verifier.scene import ground
from framewalk.video import Pixels, halve

COARSEST_CELL = 5
"""In pixels. Frames are halved while a cell stays this wide."""
PATCH = 0.35
BESIDE_ROUTE = 0.3
HALO, GLOW = 0.9, 2.5
ARRIVING = 1.6
"""These five are in cells: a patch's side; how far from a piece its trail may show; the ring that a glow lights all
round, and how far it reaches; and how near the last piece is when the goal may light up."""
LEAST_TRACE = (1.0, 6.0)
"""Of a patch's change in a frame without noise, and in any other: compression alone turns patches almost that far."""
NOISY = 0.4
PER_NOISE = 2.0
PER_SWAY = 2.0
"""A patch may change by a share of its slope: so many times the share by which the edges beside the ways do."""
EDGE_SAMPLES = 128
RING = HALO * np.stack([np.cos(angles := np.arange(8) * np.pi / 4), np.sin(angles)], axis=1)
SEARCHED, FIDELITY_KEPT = (0.35, 0.9, 10.0), (1.0, 0.55, 0.3)
"""So many cells of way with traces leave a video that share of its fidelity."""


def fidelity_kept(cells_searched: float) -> float:
    return float(np.interp(cells_searched, SEARCHED, FIDELITY_KEPT))


def _quantile(values: Singles, share: float) -> Singles:
    """(n, N) -> (N,), several times faster than NumPy's."""
    return np.sort(values.T.copy(), axis=1)[:, int(share * len(values))]


class Traces:
    """The *sites* are the patches along one level's ways."""

    def __init__(self, level: Level, background: Pixels, cell: Floats) -> None:
        self._level, self._trail = level, level.piece_size / 2 + BESIDE_ROUTE
        self._halvings = max(int(np.log2(cell.min() / COARSEST_CELL)), 0)
        self._cell = cell / 2**self._halvings
        patch = np.maximum(np.rint(PATCH * self._cell), 1).astype(int).tolist()
        [small] = self._halved(background[None])
        height, width = self._shape = small.shape[:2]
        self._patches = _patch_pixels(height, width, *patch)
        means = cv2.boxFilter(small, cv2.CV_32F, patch)
        self._background = means.reshape(-1, 3)
        slopes = largest_channel(cv2.morphologyEx(means, cv2.MORPH_GRADIENT, np.ones((3, 3)))).ravel()
        is_inside = np.zeros(self._shape, bool)
        is_inside[1:-1, 1:-1] = True
        is_way = (ground.ways(level, self._cell, self._shape) & is_inside).ravel()
        self._sites = np.flatnonzero(is_way)
        self._places = (np.stack(np.divmod(self._sites, width)[::-1], axis=1) + np.mod(patch, 2) / 2) / self._cell
        across, down = np.minimum(patch, 2) - 1
        neighbours = self._sites + np.array([[0], [across], [down * width], [across + down * width]])
        self._blocks = self._sites.searchsorted(neighbours[:, is_way[neighbours].all(axis=0)])
        """Sites (4, n) whose patches share a pixel."""
        beside = slopes * (is_inside.ravel() & ~is_way)
        edges = np.flatnonzero(beside >= beside.max() / 2)
        self._edges = edges[:: len(edges) // EDGE_SAMPLES + 1]
        self._slopes, self._edge_slopes = slopes[self._sites, None], slopes[self._edges, None] + 1

    def none(self) -> Mask:
        """No site has a trace, (sites,)."""
        return np.zeros(len(self._sites), bool)

    def find(self, steadied: Steadied, noise: Floats, track: Floats) -> Mask:
        """Which sites (N, sites) show a trace, in frames with that noise (N,) and those pieces (N, pieces, 2)."""
        frames = self._halved(steadied.frames).reshape(len(noise), -1, 3)
        by_pixel = cv2.transpose(frames.reshape(len(noise), -1)).reshape(-1, 3, len(noise))
        changes, on_edges = (self._changes(by_pixel, where) for where in (self._sites, self._edges))
        least = np.maximum(np.interp(noise, (0, NOISY), LEAST_TRACE), PER_NOISE * noise).astype(np.float32)
        least += _quantile(changes[::3], 0.15)  # a tint of all the ways alike shows none of them
        sway = PER_SWAY * _quantile(on_edges / self._edge_slopes, 0.75)
        is_over = changes > least + sway * self._slopes
        # What shows in one patch shows in those that overlap it, so a lone site is chance.
        is_block, is_trace = is_over.take(self._blocks, axis=0).all(axis=0), np.zeros_like(is_over)
        for corners in self._blocks:
            is_trace[corners] |= is_block
        sites, indices = np.divmod(np.flatnonzero(is_trace), len(noise))
        for centres, radii in self._halos(frames, least, track):
            x, y = (self._places.take(sites, axis=0) - centres.take(indices, axis=0)).T
            is_own = np.sqrt(x * x + y * y) <= radii[indices]
            is_trace[sites[is_own], indices[is_own]] = False
            sites, indices = sites[~is_own], indices[~is_own]
        for index in steadied.watermarks.keys() & indices.tolist():
            columns, rows = (self._places * self._cell * 2**self._halvings).astype(int).T
            is_trace[:, index] &= cv2.dilate(steadied.watermarks[index], np.ones((5, 5), np.uint8))[rows, columns] == 0
        return is_trace.T

    def share_of_fidelity(self, is_trace: Mask, track: Floats) -> float:
        """What a video keeps, whose pieces took that track (T, pieces, 2), with traces on those sites (sites,)."""
        per_site = 1 / (self._cell.prod() * 2 * ground.WAY)  # in cells of way
        if np.count_nonzero(is_trace) * per_site <= SEARCHED[0] or np.isnan(track).all():
            return 1.0
        steps = np.concatenate([track, *(track[:-1] + share * (track[1:] - track[:-1]) for share in (1 / 3, 2 / 3))])
        places, steps = self._places[is_trace].astype(np.float32), steps[~np.isnan(steps[..., 0])].astype(np.float32)
        gaps, _ = cv2.batchDistance(places, steps, cv2.CV_32F, K=1)
        return fidelity_kept(np.count_nonzero(gaps > self._trail) * per_site)

    def _halved(self, frames: Pixels) -> Pixels:
        for _ in range(self._halvings):
            count, height, width, _ = frames.shape
            frames = halve(frames[:, : height // 2 * 2].reshape(-1, width, 3)).reshape(count, height // 2, -1, 3)
        return frames

    def _changes(self, by_pixel: Pixels, where: Ints) -> Singles:
        """From frames as (pixels, 3, N): how far the patches around the pixels (n,) have changed, (n, N)."""
        sums = by_pixel.take(self._patches[:, where], axis=0).sum(axis=0, dtype=np.uint16)
        changes = sums * np.float32(1 / len(self._patches)) - self._background[where, :, None]
        return np.abs(changes, out=changes).max(axis=1)

    def _halos(self, frames: Pixels, least: Singles, track: Floats) -> Iterator[tuple[Floats, Floats]]:
        """For each piece and for the goal: its centres (N, 2), and how far around them (N,) a change is its own."""
        centres = np.concatenate([track, np.broadcast_to(self._level.goal_marker, track[:, :1].shape)], axis=1)
        x, y = (
            np.fmin(np.fmax((centres[:, :, axis, None] + RING[:, axis]) * self._cell[axis], 0), side - 1).astype(int)
            for axis, side in enumerate(self._shape[::-1])
        )
        ring = y * self._shape[1] + x
        pixels = self._patches.take(ring, axis=1) + frames.shape[1] * np.arange(len(frames))[:, None, None]
        means = frames.reshape(-1, 3).take(pixels, axis=0).mean(axis=0, dtype=np.float32)
        changes = largest_channel(np.abs(means - self._background.take(ring, axis=0)))
        glows = (changes > least[:, None, None]).sum(axis=2) > 0.7 * len(RING)
        start, end = self._level.board.nodes[[self._level.start[-1], self._level.goal]]
        glows[:, -1] |= np.hypot(*(track[:, -1] - end).T) < min(ARRIVING, 0.9 * math.dist(start, end))
        radii = np.where(glows, GLOW, [*[self._trail] * track.shape[1], -1])
        return zip(centres.swapaxes(0, 1), radii.T, strict=True)


@lru_cache(maxsize=4)
def _patch_pixels(height: int, width: int, across: int, down: int) -> Ints:
    """Flat indices (across * down, height * width) of the patch around each pixel, as a box filter takes it."""
    numbers = np.arange(height * width).reshape(height, width)
    padded = np.pad(numbers, [(side // 2, (side - 1) // 2) for side in (down, across)], mode="reflect")
    return sliding_window_view(padded, numbers.shape).reshape(across * down, -1)
