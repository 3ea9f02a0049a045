"""Finding the level's picture in a video's first frame, which may be cropped, padded or stretched."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Box
from framewalk.video import Pixels, resize

MAX_CROP = 0.08
"""The share of the board that may be missing on each side."""
GLANCE_SIDE = 128
SEARCH_SIDE = 72
REFINE_SIDE = 288
PLAIN_LIKENESS = 0.985
"""At this correlation the picture is where it was expected, and nothing is searched."""
GOOD_LIKENESS = 0.85
LEAST_LIKENESS = 0.6
CROPS = 1.035 ** np.arange(5)
ZOOMS = 1.04 ** np.arange(-34, 9)
BAR_TOLERANCE = 14
SNAP = 0.3
"""In pixels. An edge this near to a whole pixel is on it."""


@dataclass(frozen=True)
class Framing:
    """Where the whole picture lies in a frame, in pixels. It sticks out where it is cropped."""

    corner: tuple[float, float]
    size: tuple[float, float]
    visible: Box
    """The part of the frame that is not a bar over the picture."""

    @classmethod
    def filling(cls, box: Box) -> "Framing":
        return cls((box.left, box.top), (box.width, box.height), box)

    @property
    def window(self) -> Box:
        """The same in whole pixels."""
        return Box(*(round(value) for value in (*self.corner, *self.size)))

    @property
    def crop(self) -> float:
        """The largest share of the picture that is missing on one side."""
        start = np.subtract((self.visible.left, self.visible.top), self.corner)
        end = self.size - start - (self.visible.width, self.visible.height)
        return float((np.maximum(start, end) / self.size).max())


def find_framing(frame: Pixels, picture: Pixels) -> Framing:
    """The whole frame or its middle, if the picture is plainly there or is nowhere; else the best of a search."""
    height, width = frame.shape[:2]
    fitted = np.rint(_fit(picture, (width, height))).astype(int).tolist()
    boxes = [Box(0, 0, width, height)]
    if max(width - fitted[0], height - fitted[1]) >= 2:
        boxes.append(Box((width - fitted[0]) // 2, (height - fitted[1]) // 2, *fitted))
    likeness, expected = max(((_likeness(frame[box.area], picture), box) for box in boxes), key=lambda pair: pair[0])
    if likeness < PLAIN_LIKENESS and (found := search(np.ascontiguousarray(frame[..., :3]), picture)):
        gaps = np.subtract((*found.corner, *found.size), (expected.left, expected.top, expected.width, expected.height))
        if np.abs(gaps).max() > 2 * SNAP and _likeness_at(frame, picture, found) > likeness + 0.1 * (1 - likeness):
            return found
    return Framing.filling(expected)


def search(frame: Pixels, picture: Pixels) -> Framing | None:
    """Slide the picture over the frame at many sizes, the likeliest first, and refine the best place."""
    whole, content = np.array(frame.shape[1::-1], float), _inside_bars(frame)
    inner, own = np.array([content.width, content.height], float), _inside_bars(picture)
    margins = np.divide(picture.shape[1::-1], (own.width, own.height))
    bases = np.unique(np.rint([whole, inner, inner * margins]), axis=0)
    slider = _Slider(frame, picture)
    best = slider.best(base * crop for base in bases for crop in itertools.product(CROPS, CROPS))
    if best[0] < GOOD_LIKENESS:
        sizes = (base * zoom for base in (_fit(picture, whole), whole) for zoom in ZOOMS)
        best = max(best, slider.best(sizes), key=lambda match: match[0])
    likeness, corner, size = best
    if likeness < LEAST_LIKENESS:
        return None
    corner, size = _refine(frame[content.area], picture, corner - (content.left, content.top), coarse := size)
    # On noise the fit can collapse, turn over or leave the frame.
    corner = corner + np.array([content.left, content.top])
    in_view = np.minimum(corner + size, whole) - np.maximum(corner, 0)
    if not ((in_view > np.maximum(size / 2, 2)) & (size > coarse / 2) & (size < 2 * coarse)).all():
        return None
    edges = np.stack([corner, corner + size])
    edges = np.where(np.abs(edges - np.rint(edges)) < SNAP, np.rint(edges), edges)
    (left, top), (right, bottom) = edges.tolist()
    found = Framing((left, top), (right - left, bottom - top), Box.of(frame))
    return Framing(found.corner, found.size, _uncovered(frame, picture, found.window, content))


class _Slider:
    """Matches the middle of the picture, which any allowed crop keeps, in a thumbnail of the frame."""

    def __init__(self, frame: Pixels, picture: Pixels) -> None:
        self._frame, self._picture = _shrunk(frame, 4 * SEARCH_SIDE), _shrunk(picture, 2 * SEARCH_SIDE)
        self._whole = np.array(frame.shape[1::-1])
        self._axis = _main_colour_axis(self._picture)
        self._frame, self._picture = (_project(pixels, self._axis) for pixels in (self._frame, self._picture))
        self._thumbnails: dict[int, tuple[Pixels, Floats]] = {}

    def best(self, sizes: Iterable[Floats]) -> tuple[float, Floats, Floats]:
        """The correlation, corner and size of the best match."""
        return max(map(self._match, sizes), key=lambda match: match[0])

    def _match(self, size: Floats) -> tuple[float, Floats, Floats]:
        # A small board needs a larger thumbnail.
        thumbnail, scale = self._thumbnail(max(round((self._whole / size).min()), 1))
        width, height = np.maximum(np.rint(size * scale), 4).astype(int).tolist()
        x, y = round(MAX_CROP * width), round(MAX_CROP * height)
        middle = resize(self._picture, width, height)[y : height - y, x : width - x]
        if (np.array(middle.shape) > thumbnail.shape).any():
            return -1.0, size, size
        _, likeness, _, place = cv2.minMaxLoc(cv2.matchTemplate(thumbnail, middle, cv2.TM_CCOEFF_NORMED))
        return likeness, (np.subtract(place, (x, y)) - SEARCH_SIDE // 12) / scale, (width, height) / scale

    def _thumbnail(self, factor: int) -> tuple[Pixels, Floats]:
        if factor not in self._thumbnails:
            sides = np.maximum(np.rint(self._whole * factor * SEARCH_SIDE / self._whole.min()), 1).astype(int)
            sides = np.minimum(sides, 8 * SEARCH_SIDE)
            padded = np.pad(resize(self._frame, *sides.tolist()), SEARCH_SIDE // 12, mode="edge")
            self._thumbnails[factor] = padded, sides / self._whole
        return self._thumbnails[factor]


def _refine(frame: Pixels, picture: Pixels, corner: Floats, size: Floats) -> tuple[Floats, Floats]:
    """To a fraction of a pixel, by maximising the correlation at a coarse size and then at a fine one."""
    axis, whole = _main_colour_axis(picture), np.array(frame.shape[1::-1])
    for side in (REFINE_SIDE // 3, REFINE_SIDE):
        sides = np.maximum(np.rint(whole * min(side / size.max(), 1)), 1).astype(int)
        scale = sides / whole
        template_sides = np.maximum(np.rint(size * scale), 1).astype(int)
        seen = _project(resize(np.ascontiguousarray(frame), *sides.tolist()), axis)
        template = _project(resize(picture, *template_sides.tolist()), axis)
        zoom = size * scale / template_sides
        # OpenCV counts from the centres of pixels.
        warp = np.column_stack([np.diag(zoom), corner * scale + (zoom - 1) / 2]).astype(np.float32)
        try:
            cv2.findTransformECC(template, seen, warp, cv2.MOTION_AFFINE, (3, 20, 1e-5), None, 3)
        except cv2.error:  # it did not converge
            break
        centre, size = (warp @ [*(template_sides - 1) / 2, 1] + 0.5) / scale, warp.diagonal() * template_sides / scale
        corner = centre - size / 2
    return corner, size


def _inside_bars(pixels: Pixels) -> Box:
    """What is left once each side has lost the lines that are all of its outermost line's one colour."""
    height, width = pixels.shape[:2]
    step = max(min(height, width) // 128, 1)
    rows, columns = pixels[:, ::step], pixels[::step].swapaxes(0, 1)
    top, bottom, left, right = (_bar_width(lines) for lines in (rows, rows[::-1], columns, columns[::-1]))
    if top + bottom > 0.9 * height or left + right > 0.9 * width:
        return Box(0, 0, width, height)
    return Box(left, top, width - left - right, height - top - bottom)


def _bar_width(lines: Pixels) -> int:
    colour = np.median(lines[0], axis=0)
    lowest, highest = (tuple((colour + sign * BAR_TOLERANCE).tolist()) for sign in (-1, 1))
    # A watermark may lie on the bar.
    is_bar = cv2.inRange(np.ascontiguousarray(lines), lowest, highest).mean(axis=1) > 0.85 * 255
    return int(is_bar.argmin())


def _uncovered(frame: Pixels, picture: Pixels, window: Box, content: Box) -> Box:
    """The frame without those bars that hide a strip of the picture. A plain strip of its own is no bar."""
    height, width = frame.shape[:2]
    shown = window.clipped(Box(0, 0, width, height))
    expected = resize(picture, window.width, window.height)[shown.moved(-window.left, -window.top).area]
    gaps = cv2.absdiff(np.ascontiguousarray(frame[shown.area]), np.ascontiguousarray(expected))
    inner = content.clipped(shown).moved(-shown.left, -shown.top)
    strips = gaps[:, : inner.left], gaps[: inner.top], gaps[:, inner.right :], gaps[inner.bottom :]
    is_hidden = [strip.size and strip.max(axis=2).mean() > BAR_TOLERANCE for strip in strips]
    edges = np.where(is_hidden, (content.left, content.top, content.right, content.bottom), (0, 0, width, height))
    left, top, right, bottom = edges.tolist()
    return Box(left, top, right - left, bottom - top)


def _likeness_at(frame: Pixels, picture: Pixels, framing: Framing) -> float:
    window = framing.window
    shown = window.clipped(framing.visible)
    expected = resize(picture, window.width, window.height)[shown.moved(-window.left, -window.top).area]
    return _likeness(frame[shown.area], expected)


def _likeness(seen: Pixels, picture: Pixels) -> float:
    """The correlation of two pictures' thumbnails."""
    sides = np.minimum(np.minimum(seen.shape[1::-1], picture.shape[1::-1]), GLANCE_SIDE).tolist()
    first, second = (
        resize(np.ascontiguousarray(pixels), *sides)[..., :3].astype(np.float32) for pixels in (seen, picture)
    )
    first, second = (cv2.subtract(pixels, cv2.mean(pixels)).ravel() for pixels in (first, second))
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1))


def _fit(picture: Pixels, size: Iterable[float]) -> Floats:
    """The largest size (2,) of the picture's own shape that fits into `size`."""
    own = np.array(picture.shape[1::-1], float)
    return own * min(np.array(list(size)) / own)


def _shrunk(pixels: Pixels, side: int) -> Pixels:
    scale = min(side / min(pixels.shape[:2]), 1)
    return resize(pixels, *(max(round(scale * length), 1) for length in pixels.shape[1::-1]))


def _main_colour_axis(picture: Pixels) -> Floats:
    """The direction (3,) in which the colours vary most. Grey would lose walls that differ only in hue."""
    step = max(len(picture) // 64, 1)
    return np.linalg.eigh(np.cov(picture[::step, ::step].reshape(-1, 3).T))[1][:, -1]


def _project(pixels: Pixels, axis: Floats) -> Pixels:
    """(H, W, 3) -> (H, W)."""
    weights = axis / np.abs(axis).sum()
    return cv2.transform(pixels, np.array([[*weights, -255 * weights.clip(max=0).sum()]]))
