"""One piece on its level's background, and finding it near a spot in many frames at once."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Box, Ints, Mask, Singles, box_around
from framewalk.verifier.scene.sprite import Cutout, sprite_of
from framewalk.video import Pixels

SEARCH_RADIUS = 0.55
"""In cells. Over a half, so that a spot between two touching pieces reaches one of them."""
OVERHANG = 0.25
"""In cells: how far a piece may stick out of the frame."""
MORPH_MARGIN = 0.1
"""In its widths: this much around a piece's box is the piece's own."""
PLAIN = 25.0


@dataclass(frozen=True)
class Sightings:
    corners: Ints
    """Left and top of the piece's box where it fits best, (N, 2)."""
    is_there: Mask
    quality: Floats
    """The change in that box that the piece explains, less what it gets wrong: 1 at best, (N,)."""


class Piece:
    def __init__(self, picture: Pixels, background: Pixels, centre: Floats, size: Floats, core: Floats) -> None:
        """`centre` and `size` are of its box in the picture. `core` is that of a `Cutout`."""
        self.box = box = box_around(centre, size, picture)
        self.size = np.array([box.width, box.height])
        self.anchor: Floats = centre - (box.left, box.top)
        """From the box's corner to the piece's centre."""
        look, ground = picture[box.area], background[box.area]
        self.sprite = sprite_of(Cutout(look.tobytes(), ground.tobytes(), look.shape, (*self.anchor,), (*core,)))
        self._background = background
        self._overhang = round(OVERHANG * min(box.width, box.height))
        self.margin = round(MORPH_MARGIN * min(box.width, box.height) + 0.3)
        self._pad = pad = 3 * max(box.width, box.height)
        self._padded = cv2.copyMakeBorder(background, pad, pad, pad, pad, cv2.BORDER_REPLICATE)
        self._reach = np.minimum(
            self.size + 2 * np.ceil(SEARCH_RADIUS * self.size - 0.4).astype(int), picture.shape[1::-1]
        )
        self._places = self._reach - self.size + 1
        self._kernels = self._shifted_kernels()

    def _shifted_kernels(self) -> Singles:
        """(2 w T, w) at each column of a crop, so that a row of places is one product: (h * crop width * 4, places)."""
        kernel = np.dstack([2 * self.sprite.weights[..., None] * self.sprite.look, self.sprite.weights])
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
        if has_rival and self.sprite.colours.spread < PLAIN:
            caps = ((self.sprite.colours.mean - grounds) ** 2 - crops**2) @ np.ones(3, np.float32)
            changes = np.minimum(changes, caps)
        features[:, 3::4] = changes.reshape(len(which), -1)
        starts = 4 * self._reach[0] * np.arange(self._places[1])
        gains = np.hstack([features[:, start : start + len(self._kernels)] @ self._kernels for start in starts])
        rows, columns = np.divmod(gains.argmax(axis=1), self._places[0])
        corners = origins + np.stack([columns, rows], axis=1)
        return Sightings(corners, *self.sprite.judge(*self.cut(frames, which, corners, self.size), noise, max_tint))

    def scrutinise(self, frames: Pixels, index: int, spot: Ints, noise: Floats, max_tint: float) -> Sightings:
        """Judge every place near a spot (1, 2) in one frame: slower than `search`, but it misses no faint piece."""
        origin = self._origins(spot)
        seen, ground = (
            _windows(crop[0], *self.size).reshape(-1, *self.sprite.look.shape)
            for crop in self.cut(frames, np.array([index]), origin, self._reach)
        )
        is_there, quality = self.sprite.judge(seen, ground, noise, max_tint)
        best = np.array([np.where(is_there, quality, -np.inf).argmax()])
        corner = origin + np.stack(np.divmod(best, self._places[0])[::-1], axis=1)
        return Sightings(corner, is_there[best], quality[best])

    def _origins(self, spots: Ints) -> Ints:
        """The corners (N, 2) of the crops to search."""
        limit = np.array(self._background.shape[1::-1]) - self._reach + self._overhang
        return np.minimum(np.maximum(spots - self._reach // 2, -self._overhang), limit)

    def box_at(self, corner: Floats) -> Box:
        return Box(int(corner[0]), int(corner[1]), self.box.width, self.box.height)

    def blank(self, changes: Pixels, which: Ints, corners: Ints, margin: int) -> Ints:
        """Zero the piece's box at each corner, in changes[which]. Returns how many pixels each took."""
        size = changes.shape[:0:-1]
        starts, ends = (np.minimum(np.maximum(corners + step, 0), size) for step in (-margin, self.size + margin))
        for index, left, top, right, bottom in np.column_stack([which, starts, ends]).tolist():
            changes[index, top:bottom, left:right] = 0
        return (ends - starts).prod(axis=1)

    def stamp(self, mask: Mask, corner: Floats) -> None:
        """Set the piece's pixels in a mask (H, W)."""
        box = self.box_at(corner)
        inside = box.clipped(Box.of(mask))
        mask[inside.area] |= self.sprite.cover[..., 0][inside.moved(-box.left, -box.top).area] > 0.1

    def erase(self, frames: Pixels, which: Ints, corners: Ints) -> None:
        """Put the background back where the piece is, so that no part of it is taken for something else."""
        for index, (x, y) in zip(which.tolist(), corners.tolist(), strict=True):
            area = Box(x, y, self.box.width, self.box.height).area
            frames[index][area] = self._background[area]

    def cut(self, frames: Pixels, which: Ints, corners: Ints, size: Ints) -> tuple[Singles, Singles]:
        """The same rectangles from the frames and from the background, both (N, h, w, 3). They may stick out."""
        (width, height), (x, y) = size.tolist(), corners.T
        ground = _windows(self._padded, width, height)[y + self._pad, x + self._pad]
        is_inside = (x >= 0) & (y >= 0) & (x + width <= frames.shape[2]) & (y + height <= frames.shape[1])
        if is_inside.all():
            return _windows(frames, width, height)[which, y, x].astype(np.float32), ground.astype(np.float32)
        seen = ground.astype(np.float32)
        for patch, index, (left, top) in zip(seen, which.tolist(), corners.tolist(), strict=True):
            shown = frames[index, max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
            patch[max(-top, 0) :, max(-left, 0) :][: shown.shape[0], : shown.shape[1]] = shown
        return seen, ground.astype(np.float32)


def _windows(pixels: NDArray[Any], width: int, height: int) -> NDArray[Any]:
    """A view of (..., H, W, 3) as (..., top, left, height, width, 3)."""
    *count, rows, columns, _ = pixels.shape
    shape = *count, max(rows - height + 1, 0), max(columns - width + 1, 0), height, width, 3
    pixels = np.ascontiguousarray(pixels)
    return np.ndarray(shape, pixels.dtype, pixels, strides=pixels.strides[:-1] + pixels.strides[-3:])
