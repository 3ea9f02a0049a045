"""What scoring asks of a decoder: from a video to its camera's path."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from framewalk.navigation.metrics import Floats
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Pixels, resize

PATH_POINTS = 9
CODEC_NOISE = 2.0
"""The mean change, of 255, in a thumbnail of a video that does not move."""
MAX_BASELINES = 100
"""A path that goes further than so many lead-ins would take its scale from the decoder's noise."""


class DecodingError(FramewalkError):
    """This clip gives no path. It is a result: scoring lists it, and goes on."""


class StillCameraError(DecodingError):
    """The camera stays where it is. That gives no scale, but needs none: scoring takes it as a path of no length."""


class PathDecoder(Protocol):
    def __call__(self, video: Iterable[Pixels], earlier: Pixels | None) -> tuple[Floats, Floats | None]:
        """The camera's centres (N, 3) through the video, and the centre (3,) of the earlier real picture.

        They are in the first frame's axes (x right, y down, z ahead), at any scale. The video can be read again.
        """


def benchmark_frames(length: int, count: int = PATH_POINTS) -> list[int]:
    """floor(k (F - 1) / 8), or all of fewer frames."""
    return [k * (length - 1) // (count - 1) for k in range(count)] if length >= count else list(range(length))


def pick(video: Iterable[Pixels], indices: Sequence[int]) -> Iterable[Pixels]:
    return (frame for index, frame in enumerate(video) if index in indices)


def is_frozen(video: Iterable[Pixels]) -> bool:
    first, *later = (resize(frame, 64, 36).astype(int) for frame in video)
    return all(np.abs(thumbnail - first).mean() < CODEC_NOISE for thumbnail in later)


def to_metres(centres: Floats, earlier: Floats, distance: float) -> Floats:
    """The path (N, 2), scaled so that the earlier picture lies `distance` from the first frame. Height is dropped."""
    baseline = float(np.linalg.norm(centres[0] - earlier))
    reach = float(np.linalg.norm(centres - centres[0], axis=1).max())
    if not (baseline > max(reach / MAX_BASELINES, 1e-9) and distance > 0):
        raise DecodingError(
            "The earlier picture was taken where the video starts, so there is no scale. "
            "The video should start at the current frame, after the lead-in."
        )
    return distance / baseline * centres[:, [0, 2]]
