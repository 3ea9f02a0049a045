"""One piece's look, and finding it near a spot in many frames at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Box, Ints, Mask, Singles, difference
from framewalk.verifier.scene.palette import Palette
from framewalk.video import Pixels

SEARCH_RADIUS = 0.55
"""In cells. Over a half, so that a spot between two touching pieces reaches one of them."""
OVERHANG = 0.25
"""In cells: how far a piece may stick out of the frame."""
MORPH_MARGIN = 0.1
"""In its widths: this much around a piece's box is the piece's own."""
MIN_OPACITY = 0.5
MIN_NOISY_OPACITY = 0.28
TINT_DISCOUNT = 0.8
BLENDS_IN = 0.15
"""Of the piece's energy at the start."""
MAX_MISFIT = 0.35
"""Of the squared difference between the piece and the ground. More, and it is some other thing."""
PLAIN = 25.0
FAINTEST = 3.0
"""A piece must differ from the ground by more than this to be seen at all."""


@dataclass(frozen=True, eq=False)
class Cutout:
    """Where a piece is in the first picture, in pixels."""

    box: Box
    centre: Floats
    core: Floats
    """The half axes of an ellipse that the piece is known to fill; zeros if its shape is unknown."""


@dataclass(frozen=True)
class Sightings:
    corners: Ints
    """Left and top of the piece's box where it fits best, (N, 2)."""
    is_there: Mask
    quality: Floats
    """The change in that box that the piece explains, less what it gets wrong: 1 at best, (N,)."""
    energy: Floats
    """The mean squared difference from the ground that the piece should make there, (N,)."""


class Piece:
    """A piece is its box in the first picture, weighted by where that differs from the ground beneath."""

    def __init__(self, picture: Pixels, background: Pixels, cutout: Cutout) -> None:
        self.box = box = cutout.box
        self.anchor: Floats = cutout.centre - (box.left, box.top)
        """From the box's corner to the piece's centre."""
        self._background = background
        self._overhang = round(OVERHANG * min(box.width, box.height))
        self._pad = 3 * max(box.width, box.height)
        self._padded = np.pad(background, [(self._pad,) * 2] * 2 + [(0, 0)], mode="edge")
        self._look = picture[box.area].astype(np.float32)
        [contrast] = difference(picture[box.area][None].copy(), background[box.area].copy())
        self.salience = float(contrast.mean())
        inside = _silhouette(contrast, self.anchor, cutout.core)
        spread = max(min(box.width, box.height) / 11, 0.6)
        depth = inside * cv2.GaussianBlur(inside, (0, 0), spread, borderType=cv2.BORDER_CONSTANT)
        depth /= max(float(depth.max()), 1e-6)
        weights = depth**2
        self.look, self.ground = picture[box.area], background[box.area]
        self.silhouette = (depth > 0.6 * depth.max() if depth.any() else depth + 1).astype(np.float32)
        stands_out = (self.silhouette > 0) & (contrast >= 0.3 * np.median(contrast[self.silhouette > 0]))
        self.contrast = float(np.median(contrast[stands_out]))
        self.colours = Palette(self.look[stands_out], 12, least_share=0.03)
        if not weights.any():
            weights = (weights + 0.01) * np.outer(*(np.hanning(side + 2)[1:-1] for side in inside.shape))
        self._weights = (weights / weights.sum()).astype(np.float32)
        self._cover = (depth**2)[..., None]
        self._rim = (cv2.dilate(inside, np.ones((3, 3), np.uint8)) * (1 - depth**2))[..., None]
        self._ground = background[box.area].astype(np.float32)
        self._standing_out = self._look - self._ground
        self.energy = float((self._weights[..., None] * self._standing_out**2).sum())
        """The piece's mean squared difference from the ground at the start."""
        self.size = np.array([box.width, box.height])
        self._reach = np.minimum(
            self.size + 2 * np.ceil(SEARCH_RADIUS * self.size - 0.4).astype(int), picture.shape[1::-1]
        )
        self._places = self._reach - self.size + 1
        self._kernels = self._shifted_kernels()

    def _shifted_kernels(self) -> Singles:
        """(2 w T, w) at each column of a crop, so that a row of places is one product: (h * crop width * 4, places)."""
        kernel = np.dstack([2 * self._weights[..., None] * self._look, self._weights])
        kernels = np.zeros((self._places[0], self.box.height, self._reach[0], 4), np.float32)
        for column, shifted in enumerate(kernels):
            shifted[:, column : column + self.box.width] = kernel
        return kernels.reshape(len(kernels), -1).T

    def search(
        self, frames: Pixels, which: Ints, spots: Ints, noise: Floats, max_tint: float, has_rival: bool
    ) -> Sightings:
        """Look for the piece in frames[which], near spots (N, 2).

        With F the frame, B the background, T the piece and w its weights, the best place maximises

            sum w (F - B)^2 - sum w (F - T)^2 = sum w B (B - 2F) + 2 sum w T F + a constant.

        A plain piece would slide onto a rival that stands out more, so its (F - B)^2 is then capped at (T - B)^2.
        """
        origins = self._origins(spots)
        crops, grounds = self.cut(frames, which, origins, self._reach)
        features = cv2.cvtColor(crops.reshape(-1, self._reach[0], 3), cv2.COLOR_RGB2RGBA).reshape(len(which), -1)
        changes = (grounds * (grounds - 2 * crops)) @ np.ones(3, np.float32)
        if has_rival and self.colours.spread < PLAIN:
            caps = ((self.colours.mean - grounds) ** 2 - crops**2) @ np.ones(3, np.float32)
            changes = np.minimum(changes, caps)
        features[:, 3::4] = changes.reshape(len(which), -1)
        bands = sliding_window_view(features, len(self._kernels), axis=1)[:, :: 4 * self._reach[0]]
        gains = np.stack([bands[:, row] @ self._kernels for row in range(self._places[1])], axis=1)
        rows, columns = np.divmod(gains.reshape(len(which), -1).argmax(axis=1), self._places[0])
        corners = origins + np.stack([columns, rows], axis=1)
        return Sightings(corners, *self._judge(*self.cut(frames, which, corners, self.size), noise, max_tint))

    def scrutinise(self, frames: Pixels, index: int, spot: Ints, noise: Floats, max_tint: float) -> Sightings:
        """Judge every place near a spot (1, 2) in one frame: slower than `search`, but it misses no faint piece."""
        origin = self._origins(spot)
        seen, ground = (
            sliding_window_view(crop[0], self._look.shape).reshape(-1, *self._look.shape)
            for crop in self.cut(frames, np.array([index]), origin, self._reach)
        )
        is_there, quality, energy = self._judge(seen, ground, noise, max_tint)
        best = np.array([np.where(is_there, quality, -np.inf).argmax()])
        corner = origin + np.stack(np.divmod(best, self._places[0])[::-1], axis=1)
        return Sightings(corner, is_there[best], quality[best], energy[best])

    def share_shown(self, shown: Singles) -> Singles:
        """How much of the piece shows (rows, columns) at each place in a crop (h, w) that is 0 where it is hidden."""
        return cv2.matchTemplate(shown, self._weights, cv2.TM_CCORR)

    def fit_shown(
        self, change: Singles, ground: Singles, shown: Singles, solidities: Sequence[float]
    ) -> tuple[Singles, Singles]:
        """The gain and the quality (solidities, rows, columns) of a partly hidden piece at each place in a crop.

        With R the change (h, w, 3), B the ground and m what is shown (h, w), the piece should add m D, where
        D = A - c B, A is its own light and c is its cover times the solidity. The gain is sum w (R^2 - (R - m D)^2).
        """

        def total(values: Singles, kernel: ArrayLike = 1) -> Singles:
            weighted = np.multiply(self._weights[..., None], kernel, dtype=np.float32)
            return cv2.matchTemplate(values, weighted, cv2.TM_CCORR)

        def dots(first: Singles, second: Singles) -> Singles:
            return (first * second).sum(axis=2, keepdims=True)

        m, gains, qualities = shown[..., None], [], []
        changed = total(dots(change, change) * (m > 0))
        under_change, under_square = (
            total(m * dots(change, ground), self._cover),
            total(m**2 * dots(ground, ground), self._cover**2),
        )
        for solidity in solidities:
            own = self._standing_out + solidity * self._cover * self._ground
            overlap = total(m * change, own) - solidity * under_change
            expected = total(m**2, dots(own, own)) + solidity**2 * under_square
            expected -= 2 * solidity * total(m**2 * ground, self._cover * own)
            gains.append(2 * overlap - expected)
            qualities.append(gains[-1] / np.maximum(np.maximum(changed, expected), 1))
        return np.stack(gains), np.stack(qualities)

    def _origins(self, spots: Ints) -> Ints:
        """The corners (N, 2) of the crops to search."""
        limit = np.array(self._background.shape[1::-1]) - self._reach + self._overhang
        return np.minimum(np.maximum(spots - self._reach // 2, -self._overhang), limit)

    def box_at(self, corner: Floats) -> Box:
        return Box(int(corner[0]), int(corner[1]), self.box.width, self.box.height)

    def blank(self, changes: Pixels, which: Ints, corners: Ints, margin: int | None = None) -> list[int]:
        """Zero the piece's box at each corner, in changes[which]. Returns how many pixels each took."""
        margin = round(MORPH_MARGIN * min(self.box.width, self.box.height) + 0.3) if margin is None else margin
        sizes, width, height = [], self.box.width + margin, self.box.height + margin
        for index, (x, y) in zip(which.tolist(), corners.tolist(), strict=True):
            area = changes[index, max(y - margin, 0) : max(y + height, 0), max(x - margin, 0) : max(x + width, 0)]
            area.fill(0)
            sizes.append(area.size)
        return sizes

    def stamp(self, mask: Mask, corner: Floats) -> None:
        """Set the piece's pixels in a mask (H, W)."""
        box = self.box_at(corner)
        inside = box.clipped(Box.of(mask))
        mask[inside.area] |= self._cover[..., 0][inside.moved(-box.left, -box.top).area] > 0.1

    def expected(self, ground: Singles) -> Singles:
        """What the piece should add to other ground, (N, h, w, 3)."""
        return self._standing_out + self._cover * (self._ground - ground)

    def certainty(self, ground: Singles) -> Singles:
        """How well `expected` holds, (N, h, w, 1). The rim is a blend with the start's ground, in unknown shares."""
        gaps = ((ground - self._ground) ** 2) @ np.ones((3, 1), np.float32)
        return 1 / (1 + self._rim * gaps / 30**2)

    def erase(self, frames: Pixels, which: Ints, corners: Ints) -> None:
        """Put the background back where the piece is, so that no part of it is taken for something else."""
        for index, (x, y) in zip(which.tolist(), corners.tolist(), strict=True):
            area = Box(x, y, self.box.width, self.box.height).area
            frames[index][area] = self._background[area]

    def cut(self, frames: Pixels, which: Ints, corners: Ints, size: Ints) -> tuple[Singles, Singles]:
        """The same rectangles from the frames and from the background, both (N, h, w, 3). They may stick out."""
        (width, height), pad = size.tolist(), self._pad
        both = np.empty((2, len(which), height, width, 3), np.uint8)
        for row, (index, (x, y)) in enumerate(zip(which.tolist(), corners.tolist(), strict=True)):
            both[:, row] = self._padded[y + pad : y + pad + height, x + pad : x + pad + width]
            left, top = max(x, 0), max(y, 0)
            seen = frames[index, top : y + height, left : x + width]
            both[0, row, top - y : top - y + seen.shape[0], left - x : left - x + seen.shape[1]] = seen
        return both[0].astype(np.float32), both[1].astype(np.float32)

    def _judge(self, seen: Singles, ground: Singles, noise: Floats, max_tint: float) -> tuple[Mask, Floats, Floats]:
        """With R = F - B and D what the piece should add to B, its opacity is <R, D> / <D, D>, unbiased by noise.

        It is there if it is mostly opaque, and if R - D is no more than a tint, a mild morph and noise.
        """
        weights = self._weights.ravel()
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
        blends_in = np.maximum(expected, misfit) < BLENDS_IN * self.energy
        is_opaque |= blends_in & (change > 0.2 * expected)
        untinted = misfit - tint**2 + np.maximum(tint - max_tint, 0) ** 2
        is_alike = untinted < MAX_MISFIT * np.maximum(expected, self.energy) + 3 * noise**2
        # A piece that is mostly pattern, or is strongly tinted, is easily confused unless that pattern shows.
        own_pattern = expected - (mean_expected**2).sum(axis=1)
        shows_pattern = overlap - (mean_change * mean_expected).sum(axis=1) > 0.35 * own_pattern
        is_plain = (tint**2 < 0.5 * expected + noise**2) & (own_pattern < 0.5 * expected + 4 * noise**2)
        is_alike &= is_plain | shows_pattern | blends_in
        quality = (change - misfit) / np.maximum(np.maximum(change, expected), 1)
        return is_opaque & is_alike & (expected > FAINTEST**2), quality, expected


def _silhouette(contrast: Pixels, centre: Floats, core: Floats) -> Singles:
    """1 on the piece and 0 around it, (h, w). Smoothing makes it a little too large."""
    strong = np.sort(contrast, axis=None)[int(0.95 * contrast.size)]
    inside = (contrast > max(0.25 * float(strong), FAINTEST)).astype(np.uint8)
    # Where a piece matches the ground under it there is a hole, which is closed up to a third of its width.
    side = min(contrast.shape) // 6
    padded = cv2.morphologyEx(np.pad(inside, side + 1), cv2.MORPH_CLOSE, np.ones((2 * side + 1,) * 2, np.uint8))
    inside = padded[side + 1 : -side - 1, side + 1 : -side - 1]
    if core.all():
        inside[Box.of(inside).radii(centre, core) < 1] = 1
    return inside.astype(np.float32)
