"""Finding the lattice on which a picture is best explained as two kinds of tile."""

import itertools
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from framewalk.pictures.doubt import Point
from framewalk.pictures.lattice import Axis, Lattice, Singles, mask_of
from framewalk.pictures.margins import Area
from framewalk.pictures.spacing import Spacing
from framewalk.puzzles.grid import MAX_GRID
from framewalk.video import Pixels, resize

WORKING_SIDE = 224
SPACING_SIDE = 640
MAX_STRETCH = 2.1
FEW_CELLS = range(3, 13)
"""A bare room has no edges that repeat, so these counts are always tried."""
NOISE = 2.0
FITTING_BONUS = 0.04
"""For each side of the panel on which the lattice ends."""
GAP_COST = 0.3
"""For each cell by which it misses a side: what a lattice leaves out, it need not explain."""
CELL_COST = 0.03
"""For each doubling of the cells: half cells explain a plain board as well as whole ones."""
HINT_COST = 0.2
"""For each squared cell by which a hint misses the middle of its cell."""
STRETCH_COST = 0.12
MARK_WEIGHT = 0.4
"""Marks are of neither kind. Counted in full they drown a bare room; left out, large cells could hide walls."""
KEPT = 4
ALIKE = 0.15


def split_in_two(features: Singles) -> NDArray[np.bool_]:
    """(N, D) -> (N,): the cut across their main direction that leaves the two sides most compact."""
    centred = features - features.mean(axis=0)
    direction = centred[np.abs(centred).sum(axis=1).argsort()[-len(centred) // 8]]
    for _ in range(4):
        direction = (centred @ direction) @ centred
        direction /= np.linalg.norm(direction) + 1e-9
    along = centred @ direction
    ordered, counts = np.sort(along), np.arange(1, len(along))
    spread = np.cumsum(ordered)[:-1] ** 2 / (counts * counts[::-1])
    return along > ordered[spread.argmax()]


def find_lattices(picture: Pixels, panel: Area, points: Sequence[Point], side: int) -> Iterator[tuple[float, Lattice]]:
    """A few different lattices over the panel with their scores, the best first. They are compared `side` wide."""
    pixels = panel.cut(picture)
    trial = _Trial(pixels, [(x - panel.left, y - panel.top) for x, y in points], side)
    kept: list[Lattice] = []
    for lattice in sorted(_candidates(pixels), key=trial.score, reverse=True):
        if len(kept) < KEPT and trial.score(lattice) > -np.inf and not any(lattice.is_like(k, ALIKE) for k in kept):
            kept.append(lattice)
    for lattice in sorted(map(trial.refine, kept), key=trial.score, reverse=True):
        yield trial.score(lattice), Lattice(lattice.x.scaled(1, panel.left), lattice.y.scaled(1, panel.top))


def _candidates(pixels: Pixels) -> list[Lattice]:
    height, width = pixels.shape[:2]
    scale = SPACING_SIDE / max(width, height)
    reduced = resize(pixels, max(round(width * scale), 16), max(round(height * scale), 16)).astype(np.float32)
    across, down = Spacing(reduced), Spacing(np.ascontiguousarray(reduced.swapaxes(0, 1)))
    widths, heights = across.pitches(), down.pitches()
    pairs = [
        *itertools.product(widths[:3], heights[:3]),
        *((w, h) for w in widths for h in heights if abs(w / h - 1) < 0.04),
        *((pitch, pitch) for pitch in widths[:3] + heights[:3]),
        *((w, w * height / width) for w in widths),
        *((h * width / height, h) for h in heights),
    ]
    few = [(across.length / n, pitch) for n in FEW_CELLS for pitch in (across.length / n, down.length / n)]
    axes: list[tuple[Axis, Axis]] = [(across.filling(w), down.filling(h)) for w, h in pairs + few]
    for w, h in pairs:
        if 1 / MAX_STRETCH < w / h < MAX_STRETCH and 2 * w < across.length and 2 * h < down.length:
            axes += zip(across.axes(w), down.axes(h), strict=True)
    found: list[Lattice] = []
    for x, y in axes:
        lattice = Lattice(x.scaled(width / across.length), y.scaled(height / down.length))
        if _is_possible(lattice) and not any(lattice.is_like(other, 0.03) for other in found):
            found.append(lattice)
    return found


def _is_possible(lattice: Lattice) -> bool:
    is_sized = min(lattice.shape) >= 3 and max(lattice.shape) <= MAX_GRID + 2
    return is_sized and 1 / MAX_STRETCH < lattice.x.pitch / lattice.y.pitch < MAX_STRETCH


class _Trial:
    """Scores a lattice by -log of how far its cells are, on average, from the mean tiles of their two kinds."""

    def __init__(self, pixels: Pixels, points: Sequence[Point], side: int) -> None:
        self._size, self._points = pixels.shape[1::-1], points
        reduced = resize(pixels, side, side)
        self._pixels = reduced.astype(np.float32)
        self._scale = side / self._size[0], side / self._size[1]
        self._scores: dict[Lattice, float] = {}

    def score(self, lattice: Lattice) -> float:
        if lattice not in self._scores:
            axes = zip((lattice.x, lattice.y), self._size, strict=True)
            gaps = np.abs([(a.start / a.pitch, (length - a.end) / a.pitch) for a, length in axes])
            fitting = FITTING_BONUS * (gaps < 0.05).sum() - GAP_COST * (gaps - 0.15).clip(0).sum()
            off_centre = sum(
                ((position - axis.start) / axis.pitch % 1 - 0.5) ** 2
                for point in self._points
                for axis, position in zip((lattice.x, lattice.y), point, strict=True)
            )
            prior = fitting - CELL_COST * np.log2(np.prod(lattice.shape)) - HINT_COST * off_centre
            prior -= STRETCH_COST * (lattice.stretch + 2 * lattice.oddness)
            self._scores[lattice] = float(prior - np.log(self._error(lattice) + NOISE))
        return self._scores[lattice]

    def refine(self, lattice: Lattice) -> Lattice:
        """Move each side while that helps, by a working pixel and then by less."""
        for step in (1, 0.4):
            for side in range(4):
                for sign in (1, -1):
                    before, moves = lattice, sign * step * np.eye(4)[side] / np.repeat(self._scale, 2)
                    for _ in range(3):
                        moved = Lattice(lattice.x.moved(*moves[:2].tolist()), lattice.y.moved(*moves[2:].tolist()))
                        if self.score(moved) <= self.score(lattice) + 3e-3:
                            break
                        lattice = moved
                    if lattice != before:
                        break
        return lattice

    def _error(self, lattice: Lattice) -> float:
        marks = [cell for point in self._points if (cell := lattice.cell_at(point))]
        if len(marks) < len(self._points):
            return np.inf
        rows, cols = lattice.shape
        small = Lattice(lattice.x.scaled(self._scale[0]), lattice.y.scaled(self._scale[1]))
        across, down = max(round(small.x.pitch), 2), max(round(small.y.pitch), 2)
        board = small.warp(self._pixels, across, down)
        cells = board.reshape(rows, down, cols, across * 3).swapaxes(1, 2).reshape(rows * cols, -1)
        is_plain = ~mask_of(marks, lattice.shape)
        plain = np.flatnonzero(is_plain)
        coarse = cv2.resize(board, (3 * cols, 3 * rows), interpolation=cv2.INTER_AREA)
        is_second = split_in_two(coarse.reshape(rows, 3, cols, 9).swapaxes(1, 2).reshape(rows * cols, -1)[plain])

        kinds, marked, cells = is_second.astype(int), cells[~is_plain.ravel()], cells[plain]
        members = np.eye(2, dtype=np.float32)[kinds].T
        counts = members.sum(axis=1)
        means = members @ cells / counts.clip(1)[:, None]
        # No cell counts towards the tile that it is compared with.
        gaps = cv2.absdiff(cells, means[kinds]).mean(axis=1) * (counts / (counts - 1).clip(1))[kinds]
        for lone in np.flatnonzero(counts[kinds] == 1):
            colours = cells[lone].reshape(-1, 3)
            gaps[lone] = np.abs(colours - colours.mean(axis=0)).mean()
        on_marks = np.abs(marked - means[counts.argmax()]).mean(axis=1).sum()
        return float((gaps.sum() + MARK_WEIGHT * on_marks) / (len(plain) + MARK_WEIGHT * len(marked)))
