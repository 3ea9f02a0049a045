"""Bringing frames and the first picture to one small size, at which a cell is 10 to 20 pixels wide."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Pixels, resize

GREY_TOLERANCE = 3
GREY_FORMULAS = ((0.299, 0.587, 0.114), (0.2126, 0.7152, 0.0722), (1 / 3, 1 / 3, 1 / 3))
SMALLEST_CELL = 3
WORKING_CELL = 10
# Frames are handled in chunks: enough to spread the cost of each call, few enough to stay in the cache.
CHUNK_FRAMES = 128
CHUNK_BYTES = 3 * 2**20


@dataclass(frozen=True)
class Box:
    """A rectangle of whole pixels."""

    left: int
    top: int
    width: int
    height: int

    @property
    def area(self) -> tuple[slice, slice]:
        """Rows and columns, to index a picture with."""
        return slice(max(self.top, 0), self.top + self.height), slice(max(self.left, 0), self.left + self.width)

    def grown(self, margin: int) -> "Box":
        return Box(self.left - margin, self.top - margin, self.width + 2 * margin, self.height + 2 * margin)


def box_around(centre: Floats, size: Floats, picture: Pixels) -> Box:
    """The box of about `size` (2,) at `centre` (2,), moved inside the picture if it sticks out."""
    (x, y), (height, width) = centre.tolist(), picture.shape[:2]
    w, h = min(max(round(size[0]), 1), width), min(max(round(size[1]), 1), height)
    return Box(min(max(round(x - w / 2), 0), width - w), min(max(round(y - h / 2), 0), height - h), w, h)


class View:
    """How the part `window` of a video's frames is reduced. `cell` is the working (width, height) of a cell."""

    def __init__(self, frame_size: Sequence[int], window: Box, picture: Pixels, cells: tuple[float, float]) -> None:
        self.window = window
        size = np.array([window.width, window.height])
        if (size / cells).min() < SMALLEST_CELL:
            raise FramewalkError(
                f"The video is {window.width}x{window.height}, which leaves a cell under {SMALLEST_CELL} "
                "pixels wide. Use a larger video."
            )
        self.screen = np.array([window.left, window.top]) / frame_size, size / cells / frame_size
        # Halving is several times faster than any other resize.
        self._halvings = max(int(np.log2((size / cells).min() / WORKING_CELL)), 0)
        self._kept = size >> self._halvings << self._halvings
        reduced = size >> self._halvings
        # Detail that the first picture does not have would only count as change.
        self.width, self.height = np.minimum(reduced, picture.shape[1::-1]).tolist()
        self.cell: Floats = size / cells * np.array([self.width, self.height]) / self._kept
        # Smoothing over about a sixteenth of a cell hides differences in sharpness.
        self._kernel = [1 if side < 8 else 3 if side < 16 else 5 for side in self.cell.tolist()]
        self._smooths = max(self._kernel) > 1

    def reduce(self, frame: Pixels) -> Pixels:
        frame = np.ascontiguousarray(frame[self.window.area][: self._kept[1], : self._kept[0]])
        if self._halvings and frame.shape[2] == 3:
            frame = cv2.cvtColor(frame, cv2.COLOR_RGB2RGBA)  # OpenCV halves four channels far faster than three
        for _ in range(self._halvings):
            frame = halve(frame)
        if frame.shape[2] == 4:
            frame = cv2.cvtColor(frame, cv2.COLOR_RGBA2RGB)
        return self._smooth(resize(frame, self.width, self.height))

    def reduce_picture(self, picture: Pixels) -> Pixels:
        """The same for a picture of the whole level, of any size."""
        width, height = self.window.width, self.window.height
        if self._kept.tolist() != [width, height]:
            picture = resize(picture, width, height)[: self._kept[1], : self._kept[0]]
        while picture.shape[:2] in [(self.height << k, self.width << k) for k in range(1, 6)]:
            picture = halve(picture)
        return self._smooth(resize(np.ascontiguousarray(picture), self.width, self.height))

    def _smooth(self, frame: Pixels) -> Pixels:
        return cv2.GaussianBlur(frame, self._kernel, 0) if self._smooths else frame

    def chunks(self, frames: Iterable[Pixels]) -> Iterator[Pixels]:
        """Reduced frames, (N, height, width, 3) at a time. The caller may write to them."""
        count = min(CHUNK_FRAMES, max(CHUNK_BYTES // (3 * self.width * self.height), 1))
        if isinstance(frames, np.ndarray) and frames.shape[1:3] == (self.height, self.width) and not self._smooths:
            yield from (frames[start : start + count].copy() for start in range(0, len(frames), count))
            return
        reduced = map(self.reduce, frames)
        for first in reduced:
            chunk, filled = np.empty((count, *first.shape), np.uint8), 0
            for frame in itertools.chain([first], itertools.islice(reduced, count - 1)):
                chunk[filled], filled = frame, filled + 1
            yield chunk[:filled]


def halve(pixels: Pixels) -> Pixels:
    return cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def find_window(frame: Pixels, picture: Pixels) -> Box:
    """The part of a frame that shows the level: all of it, stretched, or the middle between two bars."""
    (height, width), (picture_height, picture_width) = frame.shape[:2], picture.shape[:2]
    whole = Box(0, 0, width, height)
    scale = min(width / picture_width, height / picture_height)
    w, h = round(picture_width * scale), round(picture_height * scale)
    if max(width - w, height - h) < 2:
        return whole
    target = resize(picture, 64, 64)
    return min(
        (whole, Box((width - w) // 2, (height - h) // 2, w, h)),
        key=lambda box: cv2.norm(resize(np.ascontiguousarray(frame[box.area][..., :3]), 64, 64), target, cv2.NORM_L1),
    )


def is_grey(frame: Pixels) -> bool:
    step = max(len(frame) // 128, 1)
    red, green, blue = cv2.split(np.ascontiguousarray(frame[::step, ::step]))[:3]
    return max(cv2.norm(red, green, cv2.NORM_INF), cv2.norm(green, blue, cv2.NORM_INF)) <= GREY_TOLERANCE


def to_grey(picture: Pixels, like: Pixels) -> Pixels:
    """The picture without its colour, by whichever common formula comes nearest to the grey frame `like`."""
    target = resize(np.ascontiguousarray(like[..., :3]), *picture.shape[1::-1])
    greys = (cv2.transform(picture, np.array([weights] * 3)) for weights in GREY_FORMULAS)
    return min(greys, key=lambda grey: cv2.norm(grey, target, cv2.NORM_L1))


def difference(frames: Pixels, picture: Pixels) -> Pixels:
    """The largest difference over the channels: (N, H, W, 3) and (H, W, 3) -> (N, H, W)."""
    count, height, width, _ = frames.shape
    gaps = np.empty((count, height, width), np.uint8)
    # A few frames at a time: enough to spread the calls' cost when they are tiny, few enough for the cache.
    step = min(max(2**17 // picture.size, 1), count)
    repeated = np.tile(picture, (step, 1, 1))
    for start in range(0, count, step):
        block = frames[start : start + step].reshape(-1, width, 3)
        red, green, blue = cv2.split(cv2.absdiff(block, repeated[: len(block)]))
        cv2.max(cv2.max(red, green), blue, dst=gaps[start : start + step].reshape(-1, width))
    return gaps
