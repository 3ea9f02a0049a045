"""Bringing a user's pictures and clips to the recipe's shape and length, and saying what that does to them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from framewalk.datasets.items import Item
from framewalk.datasets.source import DataConfig
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import warn_once
from framewalk.video import Clip, Reshape, VideoFile, evenly_spaced, image_size, is_still_file

VISIBLE_STRETCH = 1.15
"""Sizes that a model takes are rounded, so 1280x720 clips become 1280x704 or 64x40. That is not worth a warning."""
MOST_MEASURED = 1000


def fit_items(items: Sequence[Item], data: DataConfig) -> list[Item]:
    """A puzzle is always stretched: its state describes the whole picture, and the verifier allows for stretching."""
    items = [_with_stills(item, data) for item in items]
    if not data.fit:
        _warn_of_stretching([item for item in items if item.has_picture and not item.state], data)
    if not data.reshape:
        return items
    if puzzles := sum(item.state is not None for item in items):
        warn_once(f"data.fit does not apply to the {puzzles} puzzles in {data.path}, which are stretched.")
    return [item if item.state else _reshaped(item, data.reshape) for item in items]


def _with_stills(item: Item, data: DataConfig) -> Item:
    """Where a video is one frame long, a picture is a clip."""
    if data.frames == 1 and item.image and not item.clips:
        return replace(item, clips=[Clip(item.image, is_still=True)])
    stills = [clip.path for clip in item.clips if is_still_file(clip.path)]
    if stills and data.frames > 1:
        raise FramewalkError(
            f"{item.origin or item.key}: {stills[0].name} is a still picture, and data.frames is {data.frames}. Set "
            "data.frames=1 to train on pictures, or name it in the column `image` to start videos from it."
        )
    return replace(item, clips=[replace(clip, is_still=clip.path in stills) for clip in item.clips]) if stills else item


def _reshaped(item: Item, reshape: Reshape) -> Item:
    return replace(item, reshape=reshape, clips=[replace(clip, reshape=reshape) for clip in item.clips])


def _warn_of_stretching(items: Sequence[Item], data: DataConfig) -> None:
    measured = [items[place] for place in evenly_spaced(len(items), min(len(items), MOST_MEASURED))]
    stretched = [misfit for item in measured if (misfit := _misfit(item, data))]
    if stretched:
        among = f"{len(items)} tasks" if len(measured) == len(items) else f"a sample of {len(measured):,} tasks"
        warn_once(
            f"{len(stretched)} of {among} in {data.path} are stretched out of shape to {data.width}x{data.height}: "
            f"{stretched[0]}, for one. Set data.fit to crop or pad to keep their proportions, or to stretch to agree."
        )


def _misfit(item: Item, data: DataConfig) -> str | None:
    for path in filter(None, (item.image, *(clip.path for clip in item.clips[:1]))):
        if size := _size(path, path.stat().st_mtime_ns):
            stretch = size[0] / size[1] / (data.width / data.height)
            if max(stretch, 1 / stretch) > VISIBLE_STRETCH:
                return f"{path.name} is {size[0]}x{size[1]}"
    return None


@lru_cache(maxsize=2 * MOST_MEASURED)
def _size(path: Path, _version: int) -> tuple[int, int] | None:
    """None for a broken file, which is reported if it is used."""
    try:
        if is_still_file(path):
            return image_size(path)
        height, width = next(iter(VideoFile(path))).shape[:2]
    except FramewalkError:
        return None
    return width, height
