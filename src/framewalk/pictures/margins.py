"""Peeling margins, bars, titles and watermarks off a picture."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from framewalk.pictures.doubt import Point
from framewalk.video import Pixels

TOLERANCE = 12
"""In 0..255: a pixel this near to a margin's colour is of the margin."""
PLAIN = 0.8
"""A side is a margin if this share of it is of one colour. A watermark may take the rest."""
SOLID = 0.45
"""What is left must be a panel: this share of each side that was peeled differs from the margin."""
MINOR = 0.12
"""Letters and watermarks have boxes under this share of the largest one's area."""
RARE = 0.002
SMALLEST = 24
MAX_SIDE = 1280


class Area(NamedTuple):
    """A rectangle of whole pixels."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def size(self) -> tuple[int, int]:
        return self.right - self.left, self.bottom - self.top

    def cut(self, pixels: Pixels) -> Pixels:
        return pixels[self.top : self.bottom, self.left : self.right]

    def holds(self, point: Point) -> bool:
        return self.left <= point[0] < self.right and self.top <= point[1] < self.bottom


def panels(picture: Pixels, points: Iterable[Point]) -> list[Area]:
    """The whole picture, and what is left after each plain margin is peeled off. All hold the points.

    A plain outer wall is peeled like a margin. Plain floor is not, because what lies on it is no panel.
    """
    height, width = picture.shape[:2]
    step = -(-max(width, height) // MAX_SIDE)
    smooth = cv2.medianBlur(np.ascontiguousarray(picture[step // 2 :: step, step // 2 :: step]), 3)
    found = [Area(0, 0, smooth.shape[1], smooth.shape[0])]
    points = [(x / step, y / step) for x, y in points]
    while min(found[-1].size) >= SMALLEST and (inner := _peel(smooth, found[-1], points)):
        found.append(inner)
    return [
        Area(0, 0, width, height),
        *(Area(*np.minimum(np.multiply(area, step), (width, height) * 2).tolist()) for area in found[1:]),
    ]


def _peel(picture: Pixels, area: Area, points: list[Point]) -> Area | None:
    # The outermost pixels are blended with the margin that was peeled before.
    inset = Area(area.left + 2, area.top + 2, area.right - 2, area.bottom - 2)
    pixels = inset.cut(picture)
    for is_foreign in _margin_guesses(pixels):
        if not (content := _content(is_foreign)):
            continue
        edges = np.add(content, (inset.left, inset.top) * 2)
        inner = Area(*np.where(edges == inset, area, edges).tolist())
        has_moved = np.not_equal(inner, area)
        # A plain row on one side is as likely to be the board's own, once a margin has gone.
        was_outermost = np.equal(area, (0, 0, *picture.shape[1::-1]))
        is_margin = (has_moved[:2] & has_moved[2:]).any() or (has_moved & was_outermost).any()
        if is_margin and min(inner.size) >= SMALLEST and all(map(inner.holds, points)):
            return inner
    return None


def _margin_guesses(pixels: Pixels) -> Iterator[Pixels]:
    """For each thing that the margin may be, 1 where a pixel is not of it, (H, W)."""
    for side in (pixels[:1], pixels[-1:], pixels[:, :1], pixels[:, -1:]):
        colour = np.median(side.reshape(-1, 3), axis=0)
        if _differs(side, colour).mean() <= 1 - PLAIN:
            yield _differs(pixels, colour)
    yield unlike_rim(pixels)


def unlike_rim(pixels: Pixels) -> Pixels:
    """1 where a pixel has none of the colours of the picture's rim, which may be textured, (H, W)."""
    depth = max(min(pixels.shape[:2]) // 60, 1)
    is_rim = np.pad(np.zeros(np.subtract(pixels.shape[:2], 2 * depth), np.uint8), depth, constant_values=1)
    counts = cv2.calcHist([pixels], [0, 1, 2], is_rim, [32] * 3, [0, 256] * 3)
    is_known = ndimage.maximum_filter(counts > RARE * counts.sum(), 3)
    red, green, blue = (pixels >> 3).astype(np.uint16).transpose(2, 0, 1)
    return cv2.medianBlur((~is_known).take(red << 10 | green << 5 | blue).view(np.uint8), 3)


def _differs(pixels: Pixels, colour: np.typing.NDArray[np.float64]) -> Pixels:
    """1 where a pixel is not of the colour, (H, W)."""
    lowest, highest = (tuple((colour + sign * TOLERANCE).tolist()) for sign in (-1, 1))
    return (cv2.inRange(np.ascontiguousarray(pixels), lowest, highest) == 0).view(np.uint8)


def _content(is_foreign: Pixels) -> Area | None:
    """The box around the large things on a margin, if they make a panel."""
    _, _, stats, _ = cv2.connectedComponentsWithStats(is_foreign)
    boxes = stats[1:, :4]
    if not len(boxes):
        return None
    areas = boxes[:, 2] * boxes[:, 3]
    large = boxes[areas >= MINOR * areas.max()]
    content = Area(*large[:, :2].min(axis=0).tolist(), *(large[:, :2] + large[:, 2:]).max(axis=0).tolist())
    inside = content.cut(is_foreign)
    height, width = is_foreign.shape
    depth = max(min(content.size) // 25, 8)
    bands = inside.T[:depth], inside[:depth], inside.T[-depth:], inside[-depth:]
    has_moved = np.not_equal(content, (0, 0, width, height))
    is_solid = np.array([band.mean(axis=1).max() >= SOLID for band in bands])
    return content if is_solid[has_moved].all() else None
