"""Fitting a frame to the level's background: the camera's pose, the light and the blur."""

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.camera.framing import Framing
from framewalk.verifier.pixels import Ints, Singles
from framewalk.video import Pixels

PARAMETERS = 13
POSE, LIGHT = slice(0, 8), slice(8, 13)
BLUR, SLIGHT_BLUR = 9, 0.4
MAX_ITERATIONS = 10
MAX_SITES = 384
MAX_OFFSET = 48.0
BLUR_RANGE = (-0.5, 2.0)
CONVERGED = 2.5
"""A step that changes the sites by less than this, as a root mean square, leaves little for another."""
_CORNERS = np.array([(-1, -1), (1, -1), (-1, 1), (1, 1)], np.float32)


class Fitter:
    """Fits a frame to the background B at a few sites x, by Gauss-Newton with outliers left out:

        frame(x + shift(x)) = (1 + gain) B(x) + blur (smoothed B - B)(x) + offset of the channel

    A fit is the eight terms of the shift, which is a small homography, then the gain, the blur and three
    offsets. None of them can hide a local change.
    """

    def __init__(self, background: Pixels, cell: Floats, max_gain: float) -> None:
        self.background, picture = background, background.astype(np.float32)
        self._last = np.array(background.shape[1::-1], np.float32) - 1
        self._blurring = cv2.GaussianBlur(picture, (0, 0), max(float(cell.mean()) / 10, 0.8)) - picture
        self._picture = picture
        across, down = (cv2.Sobel(picture, cv2.CV_32F, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0))
        rows, columns = _sites(cv2.cvtColor(np.abs(across) + np.abs(down), cv2.COLOR_RGB2GRAY))
        self._sites = np.stack([columns, rows], axis=1).astype(np.float32)
        moves, steep = _moves(2 * self._sites / self._last - 1), slice(len(rows) // 3, None)
        self._pans = moves[:, steep].mean(axis=1)
        spread = np.maximum(self._sites[steep].std(axis=0), 0.2 * self._last)
        warps = ((moves[:, steep] - self._pans[:, None]) / spread).transpose(2, 0, 1)
        self._warp_grams = warps @ warps.transpose(0, 2, 1) / warps.shape[2]
        self._moves, self._corner_moves = moves.reshape(8, -1), _moves(_CORNERS).reshape(8, -1)
        self._values = picture[rows, columns].ravel()
        self._contrast = float(np.abs(picture[rows, columns] - picture[rows, columns].mean(axis=0)).mean()) + 1
        slopes = -(moves[..., :1] * across[rows, columns] + moves[..., 1:] * down[rows, columns]).reshape(8, -1)
        offsets = np.tile(np.eye(3, dtype=np.float32), len(rows))
        self._jacobian = np.vstack([slopes, self._values, self._blurring[rows, columns].ravel(), offsets])
        self._gram = self._jacobian @ self._jacobian.T / len(self._values)
        self._damping = np.diag(1e-3 * len(self._values) * np.array([*[10] * 8, 1e2, 10, 1e-2, 1e-2, 1e-2]))
        reach = float(self._last.max())
        self._lowest = np.array([*[-reach] * 8, 1 / max_gain - 1, BLUR_RANGE[0], *[-MAX_OFFSET] * 3], np.float32)
        self._highest = np.array([*[reach] * 8, max_gain - 1, BLUR_RANGE[1], *[MAX_OFFSET] * 3], np.float32)

    def effect(self, fits: Singles) -> Singles:
        """By how much each of the fits (N, 13) changes the sites, as a root mean square."""
        return np.sqrt(np.abs((fits @ self._gram * fits).sum(axis=1)))

    def light_effect(self, fit: Singles) -> float:
        """The same of the light alone. Undoing a shift blurs a frame a little, which does no harm."""
        light = np.zeros_like(fit)
        light[LIGHT] = fit[LIGHT]
        light[BLUR] -= min(max(light[BLUR], 0), SLIGHT_BLUR)
        return float(self.effect(light[None])[0])

    def fit(self, frame: Pixels, start: Singles, watermark: Pixels | None) -> tuple[Singles, float, float]:
        """The fit (13,), what it leaves unexplained, and the ratio of that to what `start` left."""
        fits, misfits = start[None], []
        for _ in range(MAX_ITERATIONS):
            steps, [misfit] = self.step(frame[None], fits, watermark)
            before, fits = fits, np.minimum(np.maximum(fits + steps, self._lowest), self._highest)
            misfits.append(float(misfit))
            if self.effect(fits - before)[0] < CONVERGED:
                break
        return fits[0], misfits[-1], misfits[-1] / (misfits[0] + 1e-6)

    def step(self, frames: Pixels, fits: Singles, watermark: Pixels | None) -> tuple[Singles, Singles]:
        """For frames (N, H, W, 3): the next step of each fit, and its mean error over the picture's contrast."""
        count, height, width, _ = frames.shape
        places = self._sites + (fits[:, POSE] @ self._moves).reshape(count, -1, 2)
        inside = np.minimum(np.maximum(places, 0), self._last)
        is_seen = (places[..., 0] == inside[..., 0]) & (places[..., 1] == inside[..., 1])
        if watermark is not None:
            is_seen &= cv2.remap(watermark, inside, None, cv2.INTER_LINEAR) == 0
        inside[..., 1] += height * np.arange(count)[:, None]
        seen = cv2.remap(frames.reshape(-1, width, 3), inside, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        expected = self._values + fits[:, LIGHT] @ self._jacobian[LIGHT]
        lit, is_seen = np.minimum(np.maximum(expected, 0), 255), is_seen.repeat(3, axis=1)
        residuals = (seen.reshape(count, -1) - lit) * is_seen
        sizes = np.abs(residuals)
        errors = sizes.sum(axis=1) / (is_seen.sum(axis=1, dtype=np.float32) + 1e-3)
        # Outliers are the pieces; a site that is clipped to black or white says nothing about the gain.
        usable = is_seen & (sizes <= 3 * errors[:, None] + 3) & (np.abs(expected - lit) < 1.5)
        pulls = (usable * residuals) @ self._jacobian.T
        # Many frames at once are only glanced at, and there the sites that are left out hardly matter.
        normal = (self._jacobian * usable[0]) @ self._jacobian.T if count == 1 else self._gram * len(self._values)
        steps = np.linalg.solve(normal + self._damping, pulls.T).T.astype(np.float32)
        return steps, np.where(is_seen.mean(axis=1) > 0.2, errors / self._contrast, np.float32(np.inf))

    def fit_for(self, framing: Framing) -> Singles:
        size = self._last + 1
        shift, zoom = np.add(framing.corner, (framing.size - size) / 2), (framing.size - size) / 2
        return np.array([*shift, zoom[0], 0, 0, zoom[1], *[0] * 7], np.float32)

    def corner_shifts(self, fit: Singles) -> Floats:
        """How far the board's corners (4, 2) have moved, in pixels."""
        return (fit[POSE] @ self._corner_moves).reshape(4, 2).astype(float)

    def drift(self, fit: Singles) -> tuple[Floats, Floats]:
        """The pan (2,) in pixels, and the zoom and warp (2,) as shares, where the picture has something to see."""
        pose = fit[POSE]
        return pose @ self._pans, np.sqrt(np.abs(self._warp_grams @ pose @ pose))

    def pose(self, fit: Singles) -> Floats:
        corners = (_CORNERS + 1) / 2 * self._last
        return cv2.getPerspectiveTransform(corners, (corners + self.corner_shifts(fit)).astype(np.float32))

    def relight(self, frame: Pixels, fit: Singles) -> Pixels:
        """The background plus what the fit leaves unexplained. Dividing the frame would darken clipped whites."""
        gain, blur, *offsets = fit[LIGHT].tolist()
        lit = cv2.addWeighted(self._picture, 1 + gain, self._blurring, blur, 0)
        expected = cv2.transform(lit, np.column_stack([np.eye(3), offsets]))
        gaps = cv2.subtract(frame, cv2.convertScaleAbs(cv2.max(expected, 0)), dtype=cv2.CV_16S)
        return cv2.addWeighted(self.background.astype(np.int16), 1, gaps, 1 / (1 + gain), 0, dtype=cv2.CV_8U)


def _moves(points: Singles) -> Singles:
    """How each term of the shift moves points (N, 2) of the square [-1, 1]: (8, N, 2)."""
    x, y = points.T
    one, zero = np.ones_like(x), np.zeros_like(x)
    terms = [(one, zero), (zero, one), (x, zero), (y, zero), (zero, x), (zero, y), (x * x, x * y), (x * y, y * y)]
    return np.array(terms, np.float32).transpose(0, 2, 1).copy()


def _sites(steepness: Singles) -> tuple[Ints, Ints]:
    """Rows and columns: a third spread evenly, for the light, and the rest drawn by steepness, for the pose."""
    inner = steepness[1:-1, 1:-1]
    third = min(MAX_SITES, inner.size // 12 + 24) // 3
    even, steep = ((np.arange(count) + np.arange(count) * 0.618034 % 1) / count for count in (third, 2 * third))
    cumulative = np.cumsum(inner.ravel() + 1e-3, dtype=np.float64)
    chosen = np.concatenate([even * inner.size, np.searchsorted(cumulative, steep * cumulative[-1])])
    rows, columns = np.divmod(chosen.astype(np.intp), inner.shape[1])
    return rows + 1, columns + 1
