"""Undoing what happens to a whole frame: camera shake, brightness drift and blur."""

import cv2
import numpy as np
from numpy.typing import NDArray

from framewalk.puzzles.board import Floats
from framewalk.verifier.settings import Tolerances
from framewalk.video import Pixels

MAX_ITERATIONS = 8
MAX_SITES = 256
MAX_OFFSET = 48.0
BLUR_RANGE = (-0.5, 2.0)
NEGLIGIBLE = 1.0
"""A correction that changes the sites by less than this, as a root mean square, is not worth applying."""


class Aligner:
    """Fits each frame to the first picture I at a few sites x, by Gauss-Newton with outliers left out:

        frame(x + shift) = (1 + gain) I(x) + blur (smoothed I - I)(x) + offset of the channel

    The seven parameters (shift x, shift y, gain, blur, three offsets) are bounded, and cannot hide a local
    change.
    """

    def __init__(self, picture: Pixels, cell: Floats, tolerances: Tolerances) -> None:
        self._picture = picture.astype(np.float32)
        self._blurring = cv2.GaussianBlur(self._picture, (0, 0), max(float(cell.mean()) / 10, 0.8)) - self._picture
        slopes = [cv2.Sobel(self._picture, cv2.CV_32F, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0)]
        rows, columns = _sites(cv2.cvtColor(np.abs(slopes[0]) + np.abs(slopes[1]), cv2.COLOR_RGB2GRAY))
        self._sites = np.stack([columns, rows], axis=1).astype(np.float32)
        self._values = self._picture[rows, columns].ravel()
        terms = [-slopes[0], -slopes[1], self._picture, self._blurring]
        offsets = np.tile(np.eye(3, dtype=np.float32), (len(rows), 1))
        self._jacobian = np.column_stack([*(term[rows, columns].ravel() for term in terms), offsets])
        self._products = (self._jacobian[:, :, None] * self._jacobian[:, None]).reshape(-1, 49)
        self._gram = self._products.mean(axis=0).reshape(7, 7)
        self._damping = np.diag(1e-3 * len(self._values) * np.array([10, 10, 1e2, 10, 1e-2, 1e-2, 1e-2]))
        shift, gain = tolerances.max_shift * cell, tolerances.max_gain
        self._lowest = np.array([*-shift, 1 / gain - 1, BLUR_RANGE[0], *[-MAX_OFFSET] * 3], np.float32)
        self._highest = np.array([*shift, gain - 1, BLUR_RANGE[1], *[MAX_OFFSET] * 3], np.float32)

    def align(self, frames: Pixels) -> Pixels:
        """Correct frames (N, H, W, 3) in place."""
        fits = np.zeros((len(frames), 7), np.float32)
        moving = np.arange(len(frames))
        for _ in range(MAX_ITERATIONS):
            before = fits[moving]
            fits[moving] = np.clip(before + self._step(frames, moving, before), self._lowest, self._highest)
            moving = moving[self._effect(fits[moving] - before) >= NEGLIGIBLE]
            if not len(moving):
                break
        for index in np.flatnonzero(self._effect(fits) >= NEGLIGIBLE):
            frames[index] = self._correct(frames[index], fits[index])
        return frames

    def _effect(self, fits: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.sqrt(np.abs((fits @ self._gram * fits).sum(axis=1)))

    def _step(self, frames: Pixels, which: NDArray[np.intp], fits: NDArray[np.float32]) -> NDArray[np.float32]:
        count, (_, height, width, _) = len(which), frames.shape
        places = self._sites + fits[:, None, :2]
        places[..., 1] = places[..., 1].clip(0, height - 1) + height * which[:, None]
        stacked = frames.reshape(-1, width, 3)
        seen = cv2.remap(stacked, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        expected = self._values + fits[:, 2:] @ self._jacobian[:, 2:].T
        residuals = seen.reshape(count, -1) - expected.clip(0, 255)
        sizes = np.abs(residuals)
        # Outliers are the pieces; a site that is clipped to black or white says nothing about the gain.
        usable = (sizes <= 3 * sizes.mean(axis=1, keepdims=True) + 3) & (np.abs(expected - 127.5) < 129)
        weights = usable.astype(np.float32)
        normal = (weights @ self._products).reshape(count, 7, 7) + self._damping
        return np.linalg.solve(normal, ((weights * residuals) @ self._jacobian)[..., None])[..., 0].astype(np.float32)

    def _correct(self, frame: Pixels, fit: NDArray[np.float32]) -> Pixels:
        """The picture plus what the fit leaves unexplained. Dividing the frame would darken clipped whites."""
        dx, dy, gain, blur, *offsets = fit.tolist()
        expected = cv2.add(cv2.addWeighted(self._picture, 1 + gain, self._blurring, blur, 0), (*offsets, 0))
        np.clip(expected, 0, 255, out=expected)
        seen = frame.astype(np.float32)
        if max(abs(dx), abs(dy)) > 0.03:
            move = np.array([[1, 0, -dx], [0, 1, -dy]])
            seen = cv2.warpAffine(seen, move, frame.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
            # What the shake moved out of the frame is unknown, and the strip opposite may be smeared.
            x, y = (int(abs(shift) + 0.75) for shift in (dx, dy))
            for strip in (np.s_[:y], np.s_[len(seen) - y :], np.s_[:, :x], np.s_[:, seen.shape[1] - x :]):
                seen[strip] = expected[strip]
        return cv2.addWeighted(self._picture, 1, seen - expected, 1 / (1 + gain), 0, dtype=cv2.CV_8U)


def _sites(steepness: NDArray[np.float32]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Rows and columns: half spread evenly, for brightness, and half drawn by steepness, for the shift."""
    inner = steepness[1:-1, 1:-1]
    count = min(MAX_SITES, inner.size // 16 + 16) // 2
    quantiles = (np.arange(count) + np.arange(count) * 0.618034 % 1) / count
    cumulative = np.cumsum(inner.ravel() + 1e-3, dtype=np.float64)
    chosen = np.concatenate([quantiles * inner.size, np.searchsorted(cumulative, quantiles * cumulative[-1])])
    rows, columns = np.divmod(chosen.astype(np.intp), inner.shape[1])
    return rows + 1, columns + 1
