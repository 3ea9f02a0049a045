"""Verifying a batch of videos as another trainer holds them."""

import math
import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from framewalk.data import Task
from framewalk.pictures.placing import open_typed
from framewalk.puzzles import Puzzle, load_level, parse_level
from framewalk.puzzles.text import is_text
from framewalk.runtime.errors import FramewalkError
from framewalk.verifier import RewardWeights, Tolerances, Verdict, Verifier
from framewalk.verifier.verify import first_picture
from framewalk.video import open_video
from framewalk.video.arrays import PICTURE_LAYOUTS, VIDEO_LAYOUTS, to_pixels


def verify_videos(
    videos: Any,
    states: Any,
    images: Any = None,
    value_range: tuple[float, float] = (0, 1),
    *,
    layout: str | None = None,
    tolerances: Tolerances | None = None,
    weights: RewardWeights | None = None,
) -> list[Verdict]:
    """Judge a batch of videos. torch is not needed, but its tensors are taken, from any device.

    `videos` is an array or a tensor, (B, T, H, W, C), (B, T, C, H, W) or (B, C, T, H, W); or a list of paths, of
    such videos, or of lists of frames. `layout`, as "BCTHW", settles a shape that could be two of these. Values are
    uint8, or floats in which `value_range` is black and white.

    `states` has a state file, a state's dict, a Level or a Task for each video, or one for all. `images` has their
    first pictures in the same way, as paths or pixels; by default each is the task's or the state file's own.
    """
    if not _is_batch(videos, dimensions=5):
        raise FramewalkError(
            f"The videos are {_describe(videos)}, which is no batch. Pass five dimensions or a list, such as [video]."
        )
    layouts, value_range = _layouts(layout), _checked_range(value_range)
    each_state = _one_each(states, len(videos), "states", isinstance(states, list | tuple) or hasattr(states, "shape"))
    each_image = _one_each(images, len(videos), "images", _is_batch(images, dimensions=4))

    verdicts, verifier, last_level = [], None, None
    for index, (video, state, image) in enumerate(zip(videos, each_state, each_image, strict=True)):
        # A group's videos come in a row, and share the work on their level.
        if verifier is None or last_level != (_identity(state), _identity(image)):
            last_level = _identity(state), _identity(image)
            with _naming(f"images[{index}]"):
                picture = image if image is None or _is_path(image) else to_pixels(image, PICTURE_LAYOUTS, value_range)
            with _naming(f"states[{index}]"):
                verifier = _verifier(state, picture, tolerances or Tolerances(), weights or RewardWeights())
        with _naming(f"videos[{index}]"):
            verdicts.append(verifier(open_video(video if _is_path(video) else to_pixels(video, layouts, value_range))))
    return verdicts


def _verifier(state: Any, picture: Any, tolerances: Tolerances, weights: RewardWeights) -> Verifier:
    if isinstance(state, Task):
        state, picture = state.level, state.image if picture is None else picture
    if isinstance(state, Puzzle):
        level = state
    elif isinstance(state, Mapping):
        level = parse_level(dict(state))
    elif is_text(state):
        level, picture = open_typed(state, picture, video=None)
    elif _is_path(state):
        level = load_level(state)
    else:
        raise FramewalkError(f"it is {_describe(state)}. Pass a state file, its dict, a Level, or a Task with one.")
    if picture is None and level.image_path is None:
        raise FramewalkError("the level has no first picture, and a video is checked against that. Pass images=.")
    return Verifier(level, first_picture(level, picture), tolerances, weights)


def _one_each(given: Any, count: int, name: str, is_batch: bool) -> Sequence[Any]:
    if not is_batch:
        return [given] * count
    if len(given) != count:
        raise FramewalkError(f"There are {count} videos and {len(given)} {name}. Pass one for each, or one for all.")
    return list(given)


def _layouts(layout: str | None) -> Sequence[str]:
    if layout is None:
        return VIDEO_LAYOUTS
    axes = "".join(filter(str.isalpha, str(layout).upper())).removeprefix("B")
    if axes not in VIDEO_LAYOUTS:
        raise FramewalkError(f"The layout {layout!r:.40} is not known. Choose from: BTHWC, BTCHW, BCTHW.")
    return [axes]


def _checked_range(value_range: Any) -> tuple[float, float]:
    try:
        black, white = map(float, value_range)
    except (TypeError, ValueError):
        black = white = math.nan
    if not -math.inf < black < white < math.inf:
        raise FramewalkError(f"value_range is {value_range!r:.40}. Pass black and white, as (0, 1) or (-1, 1).")
    return black, white


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_batch(value: Any, dimensions: int) -> bool:
    return isinstance(value, list | tuple) or len(getattr(value, "shape", ())) == dimensions


def _identity(value: Any) -> Hashable:
    return os.fspath(value) if _is_path(value) else id(value)


def _describe(value: Any) -> str:
    return f"of shape {tuple(value.shape)}" if hasattr(value, "shape") else f"{value!r:.60}"


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except FramewalkError as error:
        raise FramewalkError(f"{place}: {error}") from None
