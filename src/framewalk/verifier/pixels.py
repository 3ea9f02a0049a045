"""Small operations on pixels that every part of the verifier uses."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from framewalk.puzzles.board import Floats
from framewalk.video import Pixels, resize

Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]
Singles = NDArray[np.float32]

GREY_TOLERANCE = 3
GREY_FORMULAS = ((0.299, 0.587, 0.114), (0.2126, 0.7152, 0.0722), (1 / 3, 1 / 3, 1 / 3))


@dataclass(frozen=True)
class Box:
    """A rectangle of whole pixels."""

    left: int
    top: int
    width: int
    height: int

    @classmethod
    def of(cls, pixels: NDArray[Any]) -> "Box":
        """All of a picture (H, W, ...)."""
        return cls(0, 0, pixels.shape[1], pixels.shape[0])

    @property
    def area(self) -> tuple[slice, slice]:
        """Rows and columns, to index a picture with."""
        return slice(max(self.top, 0), max(self.bottom, 0)), slice(max(self.left, 0), max(self.right, 0))

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def bottom(self) -> int:
        return self.top + self.height

    def moved(self, across: int, down: int) -> "Box":
        return Box(self.left + across, self.top + down, self.width, self.height)

    def clipped(self, bounds: "Box") -> "Box":
        left, top = max(self.left, bounds.left), max(self.top, bounds.top)
        right, bottom = min(self.right, bounds.right), min(self.bottom, bounds.bottom)
        return Box(left, top, max(right - left, 0), max(bottom - top, 0))

    def radii(self, centre: Floats, unit: Floats) -> Floats:
        """How far each pixel (h, w) is from `centre` (2,), in `unit`s (2,)."""
        x = (np.arange(self.left, self.right) + 0.5 - centre[0]) / unit[0]
        y = (np.arange(self.top, self.bottom) + 0.5 - centre[1]) / unit[1]
        return np.hypot(x, y[:, None])

    def grown(self, margin: int) -> "Box":
        return Box(self.left - margin, self.top - margin, self.width + 2 * margin, self.height + 2 * margin)


def box_around(centre: Floats, size: Floats, picture: Pixels) -> Box:
    """The box of about `size` (2,) at `centre` (2,), moved inside the picture if it sticks out."""
    (x, y), (height, width) = centre.tolist(), picture.shape[:2]
    w, h = min(max(round(size[0]), 1), width), min(max(round(size[1]), 1), height)
    return Box(min(max(round(x - w / 2), 0), width - w), min(max(round(y - h / 2), 0), height - h), w, h)


def is_grey(frame: Pixels, tolerance: int = GREY_TOLERANCE) -> bool:
    step = max(len(frame) // 128, 1)
    red, green, blue = cv2.split(np.ascontiguousarray(frame[::step, ::step]))[:3]
    return max(cv2.norm(red, green, cv2.NORM_INF), cv2.norm(green, blue, cv2.NORM_INF)) <= tolerance


def to_grey(picture: Pixels, like: Pixels) -> Pixels:
    """The picture without its colour, by whichever common formula comes nearest to the grey frame `like`."""
    target = resize(np.ascontiguousarray(like[..., :3]), *picture.shape[1::-1])
    greys = (cv2.transform(picture, np.array([weights] * 3)) for weights in GREY_FORMULAS)
    return min(greys, key=lambda grey: cv2.norm(grey, target, cv2.NORM_L1))


def largest_channel(values: NDArray[Any]) -> NDArray[Any]:
    """(..., 3) -> (...), many times faster than `max` over so short an axis."""
    return np.maximum(np.maximum(values[..., 0], values[..., 1]), values[..., 2])


def difference(frames: Pixels, picture: Pixels) -> Pixels:
    """The largest difference over the channels: (N, H, W, 3) and (H, W, 3) -> (N, H, W)."""
    count, height, width, _ = frames.shape
    gaps = np.empty((count, height, width), np.uint8)
    # A few frames at a time: enough to spread the calls' cost when they are tiny, few enough for the cache.
    step = min(max(2**17 // picture.size, 1), count)
    repeated = np.concatenate([picture] * step)
    for start in range(0, count, step):
        block = frames[start : start + step].reshape(-1, width, 3)
        red, green, blue = cv2.split(cv2.absdiff(block, repeated[: len(block)]))
        cv2.max(cv2.max(red, green), blue, dst=gaps[start : start + step].reshape(-1, width))
    return gaps
