"""Frames in memory, at another size or speed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]

SLIVER = 0.03
"""Of a side. Models round their sizes, as 1280x720 to 1280x704 or 832x480, and should not learn thin bars from that."""
STILL_PATCHES = 96
"""A side, at most."""
JITTER = 20
"""In 0..255, of a patch's mean colour."""


@dataclass(frozen=True)
class Reshape:
    """Brings a picture to a shape without stretching it: by cutting its middle out, or by adding black bars."""

    method: Literal["crop", "pad"] | None
    """Unset, it pads, unless only a sliver need be cut."""
    aspect: float
    """Width over height."""

    def __call__(self, pixels: Pixels) -> Pixels:
        height, width = pixels.shape[:2]
        ratio = width / height / self.aspect
        crops = self.method == "crop" if self.method else 1 - min(ratio, 1 / ratio) <= SLIVER
        choose = min if crops else max
        new_width = max(choose(width, round(height * self.aspect)), 1)
        new_height = max(choose(height, round(width / self.aspect)), 1)
        top, left = abs(new_height - height) // 2, abs(new_width - width) // 2
        if crops:
            return np.ascontiguousarray(pixels[top : top + new_height, left : left + new_width])
        return np.pad(pixels, ((top, new_height - height - top), (left, new_width - width - left), (0, 0)))


def on_white(pixels: Pixels) -> Pixels:
    """RGBA (H, W, 4) -> RGB. Merely dropping alpha would show the colour under clear pixels, which is often black."""
    picture = Image.fromarray(pixels)
    return np.array(Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB"))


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


def evenly_timed(video: Iterable[Pixels], count: int | None = None) -> list[int]:
    """The indices of the frames that show at `count` evenly spaced moments. Unset, as many as there are frames.

    A video whose frames do not all last equally long has `durations()`, in any one unit.
    """
    durations = np.array(video.durations() if hasattr(video, "durations") else [1.0 for _ in video])
    length, ends = len(durations), durations.cumsum()
    # Containers round their times, so a video counts as even if no frame is half a frame early or late.
    if np.abs(ends / durations.mean() - np.arange(1, length + 1)).max() < 0.5:
        return evenly_spaced(length, count or length)
    margin = durations.min() / 2
    return np.searchsorted(ends, np.linspace(margin, ends[-1] - margin, count or length)).tolist()


def retime(video: Iterable[Pixels], frames: int, height: int, width: int) -> Pixels:
    """A whole clip at another size and speed, (frames, height, width, 3). It is read twice and never held."""
    return pick_frames(video, evenly_timed(video, frames), height, width)


def pick_frames(video: Iterable[Pixels], indices: Sequence[int], height: int, width: int) -> Pixels:
    wanted, picked = np.array(indices), np.empty((len(indices), height, width, 3), np.uint8)
    for index, frame in enumerate(video):
        if index in wanted:
            picked[wanted == index] = resize(np.ascontiguousarray(frame[..., :3]), width, height)
    return picked


def motion(video: Pixels) -> float:
    """The mean change of a pixel's value from one frame to the next, in 0..255."""
    changes = [cv2.norm(before, after, cv2.NORM_L1) / before.size for before, after in pairwise(video)]
    return sum(changes) / max(len(changes), 1)


def is_still(before: Pixels, frames: Pixels) -> bool:
    """Whether no patch of the frames (T, H, W, 3) differs from the frame before them by more than a model's jitter."""
    width, height = (min(side // 2, STILL_PATCHES) for side in before.shape[1::-1])
    first = resize(before, width, height)
    return all(cv2.norm(resize(frame, width, height), first, cv2.NORM_INF) <= JITTER for frame in frames[::-1])


def enlarge(frames: Iterable[Pixels], side: int) -> Iterator[Pixels]:
    """Repeat pixels until frames are at least `side` wide and high, so that players show them sharp."""
    for frame in frames:
        factor = -(-side // min(frame.shape[:2]))
        factor += factor > 1 and factor % 2  # an even factor keeps colour edges on the codec's chroma grid
        yield cv2.resize(frame, None, fx=factor, fy=factor, interpolation=cv2.INTER_NEAREST)


def watchable_rate(frames: int) -> int:
    """Frames a second: 24, or fewer if the clip would be over in under three seconds."""
    return min(max(frames // 3, 1), 24)
