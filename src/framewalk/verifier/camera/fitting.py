"""Fitting a frame to the level's background: the camera's pose, the light and the blur."""

from functools import cached_property

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.camera.framing import Framing
from framewalk.verifier.pixels import Ints, Mask, Singles
from framewalk.video import Pixels

PARAMETERS = 13
POSE, LIGHT = slice(0, 8), slice(8, 13)
GAIN, BLUR = 8, 9
SLIGHT_BLUR = 0.4
MAX_ITERATIONS = 10
MAX_SITES = 384
LEAST_SEEN = 0.2
"""Of the sites. With fewer, nothing fits."""
MAX_OFFSET = 48.0
BLUR_RANGE = (-0.5, 2.0)
CONVERGED = 2.5
"""A step that changes the sites by less than this, as a root mean square, leaves little for another."""
_DAMPING = np.diag(1e-3 * np.array([*[10] * 8, 1e2, 10, 1e-2, 1e-2, 1e-2]))
_CORNERS = np.array([(-1, -1), (1, -1), (-1, 1), (1, 1)], np.float32)


class Fitter:
    """Fits a frame to the background B at a few sites x, by Gauss-Newton with outliers left out:

        frame(x + shift(x)) = (1 + gain) B(x) + blur (smoothed B - B)(x) + offset of the channel

    A fit is the eight terms of the shift, which is a small homography, then the gain, the blur and three
    offsets. None of them can hide a local change.
    """

    def __init__(self, background: Pixels, cell: Floats, max_gain: float) -> None:
        self.background, picture = background, background.astype(np.float32)
        self._picture, self._signed = picture, background.astype(np.int16)
        self._last = np.array(background.shape[1::-1], np.float32) - 1
        self._blurring = cv2.GaussianBlur(picture, (0, 0), max(float(cell.mean()) / 10, 0.8)) - picture
        across, down = (cv2.Sobel(picture, cv2.CV_32F, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0))
        rows, columns = _sites(cv2.cvtColor(np.abs(across) + np.abs(down), cv2.COLOR_RGB2GRAY))
        self._sites = np.array([columns, rows], np.float32).T.copy()
        self._samples = (3 * (rows * background.shape[1] + columns)[:, None] + np.arange(3)).ravel()
        """Flat indices of the sites' channels."""
        self._values, across, down, blurring = (p.take(self._samples) for p in (picture, across, down, self._blurring))
        colours = self._values.reshape(-1, 3)
        self._contrast = float(np.abs(colours - colours.mean(axis=0)).mean()) + 1
        moves = _moves(2 * self._sites / self._last - 1)
        self._moves = moves.reshape(8, -1)
        slopes = -(moves[..., 0].repeat(3, axis=1) * across + moves[..., 1].repeat(3, axis=1) * down)
        offsets = self._samples % 3 == np.arange(3)[:, None]
        self._jacobian = np.concatenate([slopes, [self._values, blurring], offsets])
        self._gram = self._jacobian @ self._jacobian.T / len(self._values)
        reach = float(self._last.max())
        self._lowest = np.array([*[-reach] * 8, 1 / max_gain - 1, BLUR_RANGE[0], *[-MAX_OFFSET] * 3], np.float32)
        self._highest = np.array([*[reach] * 8, max_gain - 1, BLUR_RANGE[1], *[MAX_OFFSET] * 3], np.float32)

    def effect(self, fits: Singles) -> Singles:
        """By how much each of the fits (..., 13) changes the sites, as a root mean square."""
        return np.sqrt(np.abs(np.vecdot(fits @ self._gram, fits)))

    def light_effect(self, fits: Singles) -> Singles:
        """The same of the light alone, (N,). Undoing a shift blurs a frame a little, which does no harm."""
        light = fits.copy()
        light[:, POSE] = 0
        light[:, BLUR] -= light[:, BLUR].clip(0, SLIGHT_BLUR)
        return self.effect(light)

    def glance(self, frames: Pixels, watermark: Pixels | None) -> tuple[Singles, Singles]:
        """For frames (N, H, W, 3) at once: one step from the fit that does nothing (N, 13), and its misfit (N,)."""
        is_seen = np.ones(len(self._values), bool) if watermark is None else watermark.take(self._samples // 3) == 0
        residuals = (frames.reshape(len(frames), -1).take(self._samples, axis=1) - self._values) * is_seen
        is_inlier, misfits = self._inliers(residuals, is_seen)
        pulls = (residuals * is_inlier) @ self._jacobian.T / len(self._values)
        return pulls @ cv2.invert(self._gram + _DAMPING)[1].astype(np.float32), misfits

    def fit(self, frame: Pixels, start: Singles, watermark: Pixels | None) -> tuple[Singles, float, float]:
        """The fit (13,), what it leaves unexplained, and the ratio of that to what `start` left."""
        fit, misfits = start, []
        for _ in range(MAX_ITERATIONS):
            step, misfit = self._step(frame, fit, watermark)
            before, fit = fit, np.minimum(np.maximum(fit + step, self._lowest), self._highest)
            misfits.append(misfit)
            if self.effect(fit - before) < CONVERGED:
                break
        return fit, misfits[-1], misfits[-1] / (misfits[0] + 1e-6)

    def _inliers(self, residuals: Singles, is_seen: Mask) -> tuple[Mask, Singles]:
        """Which residuals (..., samples) are not a piece's, and the misfit: their mean over the picture's contrast."""
        sizes, count = np.abs(residuals), int(np.count_nonzero(is_seen))
        errors = sizes.sum(axis=-1) / (count + 1e-3)
        misfits = errors / self._contrast if count > LEAST_SEEN * len(is_seen) else errors + np.inf
        return sizes <= 3 * errors[..., None] + 3, misfits

    def _step(self, frame: Pixels, fit: Singles, watermark: Pixels | None) -> tuple[Singles, float]:
        places = (self._sites + (fit[POSE] @ self._moves).reshape(-1, 2))[None]
        is_inside = np.minimum(np.maximum(places[0], 0), self._last) == places[0]
        is_shown = is_inside[:, 0] & is_inside[:, 1]
        if watermark is not None:
            is_shown &= cv2.remap(watermark, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0] == 0
        is_seen = is_shown.repeat(3)
        seen = cv2.remap(frame, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        expected = self._values + fit[LIGHT] @ self._jacobian[LIGHT]
        lit = np.minimum(np.maximum(expected, 0), 255)
        residuals = (seen.ravel() - lit) * is_seen
        is_inlier, misfit = self._inliers(residuals, is_seen)
        # A site that is clipped to black or white says nothing about the gain.
        usable = self._jacobian * (is_seen & is_inlier & (np.abs(expected - lit) < 1.5))
        normal = usable @ self._jacobian.T + len(lit) * _DAMPING
        _, step = cv2.solve(normal, (usable @ residuals[:, None]).astype(float))
        return step.ravel().astype(np.float32), float(misfit)

    def fit_for(self, framing: Framing) -> Singles:
        size = self._last + 1
        shift, zoom = np.add(framing.corner, (framing.size - size) / 2), (framing.size - size) / 2
        return np.array([*shift, zoom[0], 0, 0, zoom[1], *[0] * 7], np.float32)

    def corner_shifts(self, fits: Singles) -> Floats:
        """How far the fits (..., 13) move the board's corners (..., 4, 2), in pixels."""
        return (fits[..., POSE] @ _CORNER_MOVES).reshape(*fits.shape[:-1], 4, 2).astype(float)

    def drift(self, fits: Singles) -> tuple[Singles, Singles]:
        """The pan (N, 2) in pixels, and the zoom and warp (N, 2) as shares, where the picture has something to see."""
        poses, (pans, warp_grams) = fits[:, POSE], self._drift_terms
        return poses @ pans, np.sqrt(np.abs(np.vecdot(poses @ warp_grams, poses))).T

    @cached_property
    def _drift_terms(self) -> tuple[Singles, Singles]:
        """Over the steep sites: each term's mean move (8, 2), and the Gram matrices (2, 8, 8) of what is left."""
        steep = slice(len(self._sites) // 3, None)
        moves = self._moves.reshape(8, -1, 2)[:, steep]
        pans, spread = moves.mean(axis=1), np.maximum(self._sites[steep].std(axis=0), 0.2 * self._last)
        warps = ((moves - pans[:, None]) / spread).transpose(2, 0, 1)
        return pans, warps @ warps.transpose(0, 2, 1) / warps.shape[2]

    def pose(self, fit: Singles) -> Floats:
        corners = (_CORNERS + 1) / 2 * self._last
        return cv2.getPerspectiveTransform(corners, (corners + self.corner_shifts(fit)).astype(np.float32))

    def relight(self, frame: Pixels, fit: Singles) -> Pixels:
        """The background plus what the fit leaves unexplained. Dividing the frame would darken clipped whites."""
        gain, blur, *offsets = fit[LIGHT].tolist()
        lit = cv2.addWeighted(self._picture, 1 + gain, self._blurring, blur, 0)
        gaps = cv2.subtract(frame, cv2.add(lit, (*offsets, 0), dtype=cv2.CV_8U), dtype=cv2.CV_16S)
        return cv2.addWeighted(self._signed, 1, gaps, 1 / (1 + gain), 0, dtype=cv2.CV_8U)


def _moves(points: Singles) -> Singles:
    """How each term of the shift moves points (N, 2) of the square [-1, 1]: (8, N, 2)."""
    x, y = points.T
    one, zero = np.ones_like(x), np.zeros_like(x)
    terms = [(one, zero), (zero, one), (x, zero), (y, zero), (zero, x), (zero, y), (x * x, x * y), (x * y, y * y)]
    return np.array(terms, np.float32).transpose(0, 2, 1).copy()


_CORNER_MOVES = _moves(_CORNERS).reshape(8, -1)


def _sites(steepness: Singles) -> tuple[Ints, Ints]:
    """Rows and columns: a third spread evenly, for the light, and the rest drawn by steepness, for the pose."""
    inner = steepness[1:-1, 1:-1]
    third = min(MAX_SITES, inner.size // 12 + 24) // 3
    even, steep = ((np.arange(count) + np.arange(count) * 0.618034 % 1) / count for count in (third, 2 * third))
    cumulative = np.cumsum(inner.ravel() + 1e-3, dtype=np.float64)
    chosen = np.concatenate([even * inner.size, np.searchsorted(cumulative, steep * cumulative[-1])])
    rows, columns = np.divmod(chosen.astype(np.intp), inner.shape[1])
    return rows + 1, columns + 1
