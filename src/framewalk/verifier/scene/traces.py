"""Faint traces on ways that no piece takes: a search on screen, by see-through copies, lines or tints.

A trace may be fainter than the noise of single pixels, so patches are compared by their mean colour. It may also be
brief, so a patch that shows one in any frame counts against the whole video.
"""

import cv2
import numpy as np
from scipy.spatial import KDTree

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


def _quantile(rows: Singles, share: float) -> Singles:
    """(N, n) -> (N,), several times faster than NumPy's."""
    return np.sort(rows, axis=1)[:, int(share * rows.shape[1])]


class Traces:
    """The *sites* are the patches along one level's ways."""

    def __init__(self, level: Level, background: Pixels, cell: Floats) -> None:
        self._level = level
        self._halvings = max(int(np.log2(cell.min() / COARSEST_CELL)), 0)
        self._cell = cell / 2**self._halvings
        self._patch = np.maximum(np.rint(PATCH * self._cell), 1).astype(int).tolist()
        [self._background] = self._patch_means(background[None])
        slopes = largest_channel(cv2.morphologyEx(self._background, cv2.MORPH_GRADIENT, np.ones((3, 3)))).ravel()
        # Frames are filtered as one tall picture, so their outermost rows mix.
        is_inside = np.pad(np.ones(np.subtract(self._background.shape[:2], 2), bool), 1)
        is_way = ground.ways(level, self._cell, is_inside.shape) & is_inside
        self._sites = np.flatnonzero(is_way)
        self._places = (np.argwhere(is_way)[:, ::-1] + np.mod(self._patch, 2) / 2) / self._cell
        numbers = np.zeros(is_way.size, np.intp)
        numbers[self._sites] = np.arange(len(self._sites))
        across, down = np.minimum(self._patch, 2) - 1
        neighbours = self._sites + np.array(
            [[0], [across], [down * is_way.shape[1]], [across + down * is_way.shape[1]]]
        )
        self._blocks = numbers[neighbours[:, is_way.ravel()[neighbours].all(axis=0)]]
        """Sites (4, n) whose patches share a pixel."""
        beside = slopes * (is_inside & ~is_way).ravel()
        edges = np.flatnonzero(beside >= beside.max() / 2)
        self._edges = edges[:: len(edges) // EDGE_SAMPLES + 1]
        self._slopes, self._edge_slopes = slopes[self._sites], slopes[self._edges] + 1

    def none(self) -> Mask:
        """No site has a trace, (sites,)."""
        return np.zeros(len(self._sites), bool)

    def find(self, steadied: Steadied, noise: Floats, track: Floats) -> Mask:
        """Which sites (N, sites) show a trace, in frames with that noise (N,) and those pieces (N, pieces, 2)."""
        means = self._patch_means(steadied.frames)
        changes, on_edges = (self._changes(means, where) for where in (self._sites, self._edges))
        least = np.maximum(np.interp(noise, (0, NOISY), LEAST_TRACE), PER_NOISE * noise)
        least += _quantile(changes[:, ::3], 0.15)  # a tint of all the ways alike shows none of them
        sway = PER_SWAY * _quantile(on_edges / self._edge_slopes, 0.75)
        is_trace = changes > least[:, None] + sway[:, None] * self._slopes
        # What shows in one patch shows in those that overlap it, so a lone site is chance.
        frames, blocks = np.nonzero(is_trace[:, self._blocks].all(axis=1))
        is_trace[:] = False
        if not len(frames):
            return is_trace
        is_trace[frames, self._blocks[:, blocks]] = True
        columns, rows = (self._places * self._cell * 2**self._halvings).astype(int).T
        for index, watermark in steadied.watermarks.items():
            is_trace[index] &= cv2.dilate(watermark, np.ones((5, 5), np.uint8))[rows, columns] == 0
        for index, centre in self._glows(means, least, track):
            is_trace[index] &= np.linalg.norm(self._places - centre, axis=1) > GLOW
        return is_trace

    def share_of_fidelity(self, is_trace: Mask, track: Floats) -> float:
        """What a video keeps, whose pieces took that track (T, pieces, 2), with traces on those sites (sites,)."""
        if not is_trace.any() or np.isnan(track).all():
            return 1.0
        steps = np.concatenate([track, *np.linspace(track[:-1], track[1:], 4)[1:-1]]).reshape(-1, 2)
        gaps, _ = KDTree(steps[~np.isnan(steps[:, 0])]).query(self._places[is_trace])
        area = np.count_nonzero(gaps > self._level.piece_size / 2 + BESIDE_ROUTE) / self._cell.prod()
        return fidelity_kept(area / (2 * ground.WAY))

    def _patch_means(self, frames: Pixels) -> Singles:
        """(N, H, W, 3) -> (N, h, w, 3)."""
        for _ in range(self._halvings):
            count, height, width, _ = frames.shape
            frames = halve(frames[:, : height // 2 * 2].reshape(-1, width, 3)).reshape(count, height // 2, -1, 3)
        return cv2.boxFilter(frames.reshape(-1, *frames.shape[2:]), cv2.CV_32F, self._patch).reshape(frames.shape)

    def _changes(self, means: Singles, where: Ints) -> Singles:
        """(N, n), at flat indices (n,)."""
        seen = means.reshape(len(means), -1, 3).take(where, axis=1)
        return largest_channel(np.abs(seen - self._background.reshape(-1, 3)[where]))

    def _glows(self, means: Singles, least: Floats, track: Floats) -> list[tuple[int, Floats]]:
        """Each frame and place (2,) at which a piece or the goal may glow."""
        goal = np.broadcast_to(self._level.goal_marker, track[:, :1].shape)
        centres = np.concatenate([track, goal], axis=1)
        rings = np.nan_to_num((centres[:, :, None] + RING) * self._cell).astype(int)
        x, y = rings.clip(0, np.array(means.shape[2:0:-1]) - 1).transpose(3, 0, 1, 2)
        changes = np.abs(means[np.arange(len(means))[:, None, None], y, x] - self._background[y, x])
        glows = (largest_channel(changes) > least[:, None, None]).mean(axis=2) > 0.7
        start, end = self._level.board.nodes[[self._level.start[-1], self._level.goal]]
        glows[:, -1] |= np.linalg.norm(track[:, -1] - end, axis=1) < min(ARRIVING, 0.9 * np.linalg.norm(start - end))
        return [
            (index, centres[index, number])
            for index, number in np.argwhere(glows & ~np.isnan(centres[..., 0])).tolist()
        ]
