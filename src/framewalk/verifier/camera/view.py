"""Bringing frames and the first picture to one small size, at which a cell is mostly 10 to 20 pixels wide."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.runtime.errors import FramewalkError
from framewalk.verifier.camera.framing import Framing
from framewalk.verifier.pixels import Box
from framewalk.video import Pixels, VideoFile, halve, resize

SMALLEST_CELL = 3
# Frames are handled in chunks: enough to spread the cost of each call, few enough to stay in the cache.
CHUNK_FRAMES = 128
CHUNK_BYTES = 6 * 2**20
HIDDEN = 255
"""In a watermark (H, W): a pixel of the board that the video does not show."""
UNJUDGED = 1
"""In a watermark: a pixel beside something that is not the board's. A piece is seen there, but changes do not count."""


class View:
    """How the board's part of a video's frames is reduced. `cell` is the working (width, height) of a cell.

    The reduced frame always spans the whole board. `watermark` marks what is cropped away, and is None if nothing is.
    """

    def __init__(
        self,
        frame_size: Sequence[int],
        framing: Framing,
        picture: Pixels,
        cells: tuple[float, float],
        finest_cell: float,
        smooths: bool = True,
    ) -> None:
        self.framing, window = framing, framing.window
        size = np.array([window.width, window.height])
        if (size / cells).min() < SMALLEST_CELL:
            raise FramewalkError(
                f"The board is {window.width}x{window.height} in the video, which leaves a cell under "
                f"{SMALLEST_CELL} pixels wide. Use a larger video."
            )
        self.screen = np.array([window.left, window.top]) / frame_size, size / cells / frame_size
        # Halving is several times faster than any other resize.
        self._halvings = halvings = max(int(np.log2((size / cells).min() / finest_cell)), 0)
        reduced = size >> halvings
        self._kept = reduced << halvings
        # Detail that the first picture does not have would only count as change.
        self.width, self.height = np.minimum(reduced, picture.shape[1::-1]).tolist()
        self.cell: Floats = size / cells * np.array([self.width, self.height]) / self._kept
        # Smoothing over about a sixteenth of a cell hides differences in sharpness.
        self._kernel = [1 if side < 8 else 3 if side < 16 else 5 for side in self.cell.tolist()]
        self._smooths = smooths and max(self._kernel) > 1

        shown = window.clipped(framing.visible).moved(-window.left, -window.top)
        first, last = (
            -(-np.array([shown.left, shown.top]) >> halvings),
            np.array([shown.right, shown.bottom]) >> halvings,
        )
        self._source = Box(*(first << halvings).tolist(), *(last - first << halvings).tolist()).moved(
            window.left, window.top
        )
        self._half_source = Box(*(value // 2 for value in astuple(self._source)))
        self._missing = int(first[1]), int(reduced[1] - last[1]), int(first[0]), int(reduced[0] - last[0])
        self.watermark = self._find_watermark((last - first).tolist()) if any(self._missing) else None

    def in_cells(self, poses: Floats) -> Floats:
        """Homographies (N, 3, 3) between working pixels, as ones between cells."""
        to_pixels = np.array([[self.cell[0], 0, -0.5], [0, self.cell[1], -0.5], [0, 0, 1]])
        return cv2.invert(to_pixels)[1] @ poses @ to_pixels

    def _find_watermark(self, shown_size: list[int]) -> Pixels:
        watermark = cv2.copyMakeBorder(
            np.zeros(shown_size[::-1], np.uint8), *self._missing, cv2.BORDER_CONSTANT, value=255
        )
        return HIDDEN * (resize(watermark, self.width, self.height) > 0).astype(np.uint8)

    def reduce(self, frame: Pixels, is_halved: bool = False) -> Pixels:
        frame = frame[(self._half_source if is_halved else self._source).area]
        if self._halvings > is_halved and frame.shape[2] == 3:
            frame = cv2.cvtColor(frame, cv2.COLOR_RGB2RGBA)  # OpenCV halves four channels far faster than three
        for _ in range(self._halvings - is_halved):
            frame = halve(frame)
        if frame.shape[2] == 4:
            frame = cv2.cvtColor(frame, cv2.COLOR_RGBA2RGB)
        if self.watermark is not None:
            frame = cv2.copyMakeBorder(frame, *self._missing, cv2.BORDER_REPLICATE)
        return self._smooth(resize(np.ascontiguousarray(frame), self.width, self.height))

    def reduce_picture(self, picture: Pixels) -> Pixels:
        """The same for a picture of the whole level, of any size."""
        window = self.framing.window
        size, zoom = (window.width, window.height), np.divide(self.framing.size, (window.width, window.height))
        shift = np.subtract(self.framing.corner, (window.left, window.top)) + (zoom - 1) / 2
        if shift.any():
            move = np.column_stack([np.diag(zoom), shift])
            picture = cv2.warpAffine(resize(picture, *size), move, size, borderMode=cv2.BORDER_REPLICATE)
        if tuple(self._kept) != size:
            picture = resize(picture, *size)[: self._kept[1], : self._kept[0]]
        while picture.shape[:2] in [(self.height << k, self.width << k) for k in range(1, 6)]:
            picture = halve(picture)
        return self._smooth(resize(np.ascontiguousarray(picture), self.width, self.height))

    def _smooth(self, frame: Pixels) -> Pixels:
        return cv2.GaussianBlur(frame, self._kernel, 0) if self._smooths else frame

    def chunks(self, frames: Iterable[Pixels]) -> Iterator[Pixels]:
        """Reduced frames, (N, height, width, 3) at a time. The caller may write to them."""
        count = min(CHUNK_FRAMES, max(CHUNK_BYTES // (3 * self.width * self.height), 1))
        is_reduced = self.watermark is None and not self._smooths and self._source == Box(0, 0, self.width, self.height)
        if is_reduced and isinstance(frames, np.ndarray) and frames.shape[1:3] == (self.height, self.width):
            yield from (frames[start : start + count].copy() for start in range(0, len(frames), count))
            return
        if isinstance(frames, VideoFile) and self._halvings and not (self._source.left % 2 or self._source.top % 2):
            reduced = (self.reduce(frame, is_halved=True) for frame in frames.frames(halved=True))
        else:
            reduced = (self.reduce(frame) for frame in frames)
        for first in reduced:
            chunk, filled = np.empty((count, *first.shape), np.uint8), 0
            for frame in itertools.chain([first], itertools.islice(reduced, count - 1)):
                chunk[filled], filled = frame, filled + 1
            yield chunk[:filled]
