"""Frames in memory, at another size or speed."""

from collections.abc import Iterable, Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]


def resize(pixels: NDArray[Any], width: int, height: int) -> NDArray[Any]:
    """Stretch one picture, averaging when it shrinks."""
    if pixels.shape[:2] == (height, width):
        return pixels
    shrinks = width * height < pixels.shape[0] * pixels.shape[1]
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def halve(pixels: Pixels) -> Pixels:
    """Several times faster than any other resize. An odd last row or column is left out."""
    even = pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2]
    return cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def evenly_spaced(length: int, count: int) -> list[int]:
    """`count` indices below `length`, from the first to the last. They repeat if there are too few."""
    return np.linspace(0, length - 1, count).round().astype(int).tolist()


def retime(video: Iterable[Pixels], frames: int, height: int, width: int) -> Pixels:
    """A whole clip at another size and speed, (frames, height, width, 3). It is read twice and never held."""
    wanted = np.array(evenly_spaced(sum(1 for _ in video), frames))
    retimed = np.empty((frames, height, width, 3), np.uint8)
    for index, frame in enumerate(video):
        if index in wanted:
            retimed[wanted == index] = resize(np.ascontiguousarray(frame[..., :3]), width, height)
    return retimed


def enlarge(frames: Iterable[Pixels], side: int) -> Iterator[Pixels]:
    """Repeat pixels until frames are at least `side` wide and high, so that players show them sharp."""
    for frame in frames:
        factor = -(-side // min(frame.shape[:2]))
        factor += factor > 1 and factor % 2  # an even factor keeps colour edges on the codec's chroma grid
        yield cv2.resize(frame, None, fx=factor, fy=factor, interpolation=cv2.INTER_NEAREST)


def watchable_rate(frames: int) -> int:
    """Frames a second: 24, or fewer if the clip would be over in under three seconds."""
    return min(max(frames // 3, 1), 24)
