"""Bringing a user's pictures and clips to the recipe's shape and length."""

from collections.abc import Sequence
from dataclasses import replace

from framewalk.data.config import DataConfig
from framewalk.data.items import Item
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Clip, Reshape, is_still_file


def fit_items(items: Sequence[Item], data: DataConfig) -> list[Item]:
    """A puzzle is always stretched: its state describes the whole picture, and the verifier allows for stretching."""
    reshape, clips = data.reshape, (_with_stills(item, data) for item in items)
    return [_reshaped(item, reshape) if reshape and item.has_picture and not item.state else item for item in clips]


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
