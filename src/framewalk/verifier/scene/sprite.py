"""How a piece looks, which is mostly the same in every level of a skin."""

from dataclasses import dataclass
from functools import cache, lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Box, Mask, Singles, difference
from framewalk.verifier.scene.palette import Palette, dots
from framewalk.video import Pixels

FAINTEST = 3.0
"""A piece must differ from the ground by more than this to be seen at all."""
MIN_OPACITY = 0.5
MIN_NOISY_OPACITY = 0.28
TINT_DISCOUNT = 0.8
BLENDS_IN = 0.15
"""Of the piece's energy at the start."""
MAX_MISFIT = 0.35
"""Of the squared difference between the piece and the ground. More, and it is some other thing."""
SOLIDITIES = (1.0, 0.6, 0.35)
"""A piece of a few pixels is blurred into its ground, so that the goal's colour shows through it."""


@dataclass(frozen=True)
class Cutout:
    """A piece's box in the first picture. It is hashable, so that levels can share a sprite."""

    look: bytes
    ground: bytes
    shape: tuple[int, ...]
    anchor: tuple[float, ...]
    """From the box's corner to the piece's centre."""
    core: tuple[float, ...]
    """The half axes of an ellipse that the piece is known to fill; zeros if its shape is unknown."""


class Sprite:
    """A piece's box (h, w, 3), weighted by where that differs from the ground beneath."""

    def __init__(self, cutout: Cutout) -> None:
        self.look, self.ground = (
            np.frombuffer(p, np.uint8).reshape(cutout.shape) for p in (cutout.look, cutout.ground)
        )
        [contrast] = difference(self.look[None], self.ground)
        self.salience = float(contrast.mean())
        inside = _silhouette(contrast, np.array(cutout.anchor), np.array(cutout.core))
        depth = inside * cv2.GaussianBlur(
            inside, (0, 0), max(min(inside.shape) / 11, 0.6), borderType=cv2.BORDER_CONSTANT
        )
        depth /= max(float(depth.max()), 1e-6)
        self.silhouette = (depth > 0.6 * depth.max() if depth.any() else depth + 1).astype(np.float32)
        stands_out = (self.silhouette > 0) & (contrast >= 0.3 * np.median(contrast[self.silhouette > 0]))
        self.contrast = float(np.median(contrast[stands_out]))
        self.colours = Palette(self.look[stands_out], 12, least_share=0.03)
        weights = depth**2 if depth.any() else np.outer(*(np.hanning(side + 2)[1:-1] for side in inside.shape))
        self.weights = (weights / weights.sum()).astype(np.float32)
        self.cover = (depth**2)[..., None]
        """Its opacity, (h, w, 1)."""
        self._rim = cv2.dilate(inside, np.ones((3, 3), np.uint8))[..., None] * (1 - self.cover)
        self._ground = self.ground.astype(np.float32)
        self._standing_out = self.look - self._ground
        self._energy = float((self.weights[..., None] * self._standing_out**2).sum())
        """Its mean squared difference from the ground at the start."""
        self._spectra = cache(self._shown_spectra)

    def expected(self, ground: Singles) -> Singles:
        """What the piece should add to other ground, (N, h, w, 3)."""
        return self._standing_out + self.cover * (self._ground - ground)

    def certainty(self, ground: Singles) -> Singles:
        """How well `expected` holds, (N, h, w, 1). The rim is a blend with the start's ground, in unknown shares."""
        gaps = ((ground - self._ground) ** 2) @ np.ones((3, 1), np.float32)
        return 1 / (1 + self._rim * gaps / 30**2)

    def judge(self, seen: Singles, ground: Singles, noise: Floats, max_tint: float) -> tuple[Mask, Floats]:
        """Whether boxes (N, h, w, 3) show the piece, and the quality (N,) of each sighting.

        With R = F - B and D what the piece should add to B, its opacity is <R, D> / <D, D>, unbiased by noise.

        It is there if it is mostly opaque, and if R - D is no more than a tint, a mild morph and noise.
        """
        weights = self.weights.ravel()
        gaps = np.stack([seen - ground, self.expected(ground)]).reshape(2, len(seen), -1)
        change, expected, overlap = np.stack([*(gaps * gaps), gaps[0] * gaps[1]]) @ weights.repeat(3)
        mean_change, mean_expected = weights @ gaps.reshape(2, len(seen), -1, 3)
        # A faint piece's mean colour is easily swamped by a tint, so its pattern may speak for it instead.
        pattern = expected - TINT_DISCOUNT * (mean_expected**2).sum(axis=1)
        pattern_overlap = overlap - TINT_DISCOUNT * (mean_change * mean_expected).sum(axis=1)
        # Compression drains a faint piece, so less is asked of it as the noise nears its contrast.
        least = np.maximum(MIN_OPACITY - noise / np.sqrt(expected + 1), MIN_NOISY_OPACITY)
        is_opaque = (overlap > least * expected) | (pattern_overlap > MIN_OPACITY * pattern)
        misfit, tint = change + expected - 2 * overlap, np.linalg.norm(mean_change - mean_expected, axis=1)
        # On ground of its own colour a piece shows only at its rim, so any change that fits it will do.
        blends_in = np.maximum(expected, misfit) < BLENDS_IN * self._energy
        is_opaque |= blends_in & (change > 0.2 * expected)
        untinted = misfit - tint**2 + np.maximum(tint - max_tint, 0) ** 2
        is_alike = untinted < MAX_MISFIT * np.maximum(expected, self._energy) + 3 * noise**2
        # A piece that is mostly pattern, or is strongly tinted, is easily confused unless that pattern shows.
        own_pattern = expected - (mean_expected**2).sum(axis=1)
        shows_pattern = overlap - (mean_change * mean_expected).sum(axis=1) > 0.35 * own_pattern
        is_plain = (tint**2 < 0.5 * expected + noise**2) & (own_pattern < 0.5 * expected + 4 * noise**2)
        is_alike &= is_plain | shows_pattern | blends_in
        quality = (change - misfit) / np.maximum(np.maximum(change, expected), 1)
        return is_opaque & is_alike & (expected > FAINTEST**2), quality

    def share_shown(self, shown: Singles) -> Singles:
        """How much of the piece shows (rows, columns) at each place in a crop (h, w) that is 0 where it is hidden."""
        return cv2.matchTemplate(shown, self.weights, cv2.TM_CCORR)

    def fit_shown(self, change: Singles, ground: Singles, shown: Singles) -> tuple[Singles, Singles]:
        """The gain and the quality (solidities, rows, columns) of a partly hidden piece at each place in a crop.

        With R the change (h, w, 3), B the ground and m what is shown (h, w), the piece should add m D, where
        D = A - c B, A is its own light and c is its cover times the solidity. The gain is
        sum w (R^2 - (R - m D)^2) = 2 sum w m R D - sum w m^2 D^2, and each sum is a correlation.
        """
        changed = self.share_shown(dots(change, change) * (shown > 0))
        r, b = change.transpose(2, 0, 1), ground.transpose(2, 0, 1)
        planes = np.concatenate([r, [dots(change, ground)], shown * b, [shown, shown * dots(ground, ground)]]) * shown
        products = fft.rfft2(planes) * self._spectra(shown.shape)
        sums = fft.irfft2([products[:, :4].sum(axis=1), products[:, 4:].sum(axis=1)], shown.shape)
        overlap, expected = sums[..., : changed.shape[0], : changed.shape[1]]
        return 2 * overlap - expected, (2 * overlap - expected) / np.maximum(np.maximum(changed, expected), 1)

    def _shown_spectra(self, size: tuple[int, ...]) -> NDArray[np.complex64]:
        """What `fit_shown` correlates its planes with, (solidities, 9, h, w // 2 + 1)."""
        c = np.array(SOLIDITIES, np.float32)[:, None, None, None] * self.cover
        own = self._standing_out + c * self._ground
        kernels = np.concatenate([own, -c, -2 * c * own, dots(own, own)[..., None], c * c], axis=3)
        return fft.rfft2(kernels.transpose(0, 3, 1, 2) * self.weights, size).conj()


sprite_of = lru_cache(maxsize=16)(Sprite)


def _silhouette(contrast: Pixels, centre: Floats, core: Floats) -> Singles:
    """1 on the piece and 0 around it, (h, w). Smoothing makes it a little too large."""
    strong = np.sort(contrast, axis=None)[int(0.95 * contrast.size)]
    inside = (contrast > max(0.25 * float(strong), FAINTEST)).astype(np.uint8)
    # Where a piece matches the ground under it there is a hole, which is closed up to a third of its width.
    side = min(contrast.shape) // 6
    padded = cv2.copyMakeBorder(inside, side + 1, side + 1, side + 1, side + 1, cv2.BORDER_CONSTANT)
    padded = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((2 * side + 1,) * 2, np.uint8))
    inside = padded[side + 1 : -side - 1, side + 1 : -side - 1]
    if core.all():
        inside[Box.of(inside).radii(centre, core) < 1] = 1
    return inside.astype(np.float32)
