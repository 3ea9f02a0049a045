"""Guessing, along one axis, how wide the cells are and where they begin."""

import math

import cv2
import numpy as np
from scipy import fft

from framewalk.pictures.lattice import Axis, Singles
from framewalk.puzzles.grid import MAX_GRID

FEWEST_CELLS = 2.6
SMALLEST_PITCH = 5
PITCHES = 5
PHASES = 48
ROWS = 96


class Spacing:
    """Of a picture's columns. For its rows, pass it transposed."""

    def __init__(self, pixels: Singles) -> None:
        self.length = pixels.shape[1]
        self._rows = cv2.resize(pixels, (self.length, ROWS), interpolation=cv2.INTER_AREA)
        # The root gives faint grid lines a say beside strong walls.
        edges = np.sqrt(np.abs(np.diff(self._rows, axis=1)).sum(axis=2) + 4)
        self._edges = cv2.GaussianBlur(edges, (5, 1), 0.8) - cv2.blur(edges, (15, 1))
        self._profile = self._edges.mean(axis=0)
        # Fine grain may have a period of its own, and is gone from these.
        broad = cv2.medianBlur(self._rows.astype(np.uint8), 5).astype(np.float32)
        steps = np.abs(broad[:, 4:] - broad[:, :-4]).sum(axis=2).mean(axis=0, keepdims=True)
        self._steps = np.pad(steps - cv2.blur(steps, (15, 1)), [(0, 0), (1, 2)])

    def pitches(self) -> list[float]:
        """The periods at which the edges repeat best, the likeliest first."""
        fine = self._periods(_autocorrelation(self._edges) + _autocorrelation(self._profile[None]))
        broad = self._periods(_autocorrelation(self._steps))
        # A maze repeats every second cell.
        return _distinct([*fine[:2], *broad[:1], *fine[2:PITCHES], *(pitch / 2 for pitch in fine[:1] + broad[:1])])

    def _periods(self, likeness: Singles) -> list[float]:
        smallest = max(self.length / (MAX_GRID + 3), SMALLEST_PITCH)
        pitches = np.geomspace(smallest, max(self.length / FEWEST_CELLS, smallest), 3 * self.length)
        lags = pitches[:, None] * np.arange(1, MAX_GRID + 3)
        overlaps = (1 - lags / self.length).clip(0).sum(axis=1)
        scores = np.interp(lags, np.arange(len(likeness)), likeness, right=0).sum(axis=1) / (overlaps + 1)
        peaks = 1 + np.flatnonzero((scores[1:-1] > scores[:-2]) & (scores[1:-1] >= scores[2:]))
        return _distinct(pitches[peaks[np.argsort(-scores[peaks])[: 6 * PITCHES]]].tolist())

    def axes(self, pitch: float) -> list[Axis]:
        """Cells of this pitch: where they differ most from each other, and on the strongest edges near that."""
        places = np.arange(PHASES) * pitch / PHASES
        lines = places[:, None] + pitch * np.arange(math.ceil(self.length / pitch))
        # A mean over one cell's width has none of the pattern that all cells share.
        width = max(round(pitch), 1)
        means = cv2.blur(self._rows, (width, 1), anchor=(0, 0))[:, : self.length - width + 1]
        contrast = ((means - means.mean(axis=1, keepdims=True)) ** 2).mean(axis=(0, 2))
        contrast -= cv2.blur(contrast[None], (width, 1))[0]
        wave = contrast @ np.exp(2j * np.pi * np.arange(len(contrast)) / pitch)
        rough = float(np.angle(wave)) / (2 * np.pi) * pitch
        strength = np.interp(lines, np.arange(1, self.length), self._profile, left=0, right=0).sum(axis=1)
        is_near = np.cos(2 * np.pi * (places - rough) / pitch) > 0.6
        sharp = float(places[np.where(is_near, strength, -np.inf).argmax()])
        return [Axis.covering(0, self.length, line, pitch) for line in (sharp, rough)]

    def filling(self, pitch: float) -> Axis:
        """A whole number of cells from end to end."""
        count = max(round(self.length / pitch), 1)
        return Axis(0, self.length / count, count)


def _distinct(pitches: list[float]) -> list[float]:
    kept: list[float] = []
    for pitch in pitches:
        if pitch >= SMALLEST_PITCH and all(abs(pitch / other - 1) > 0.03 for other in kept):
            kept.append(pitch)
    return kept


def _autocorrelation(rows: Singles) -> Singles:
    """(N, L) -> (L,), summed over the rows, and 1 at lag 0."""
    length = rows.shape[1]
    size = fft.next_fast_len(2 * length, real=True)
    products = fft.irfft((np.abs(fft.rfft(rows, size)) ** 2).sum(axis=0), size)[:length]
    return products / (products[0] + 1e-6)
