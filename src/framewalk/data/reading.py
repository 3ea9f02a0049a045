"""From data.path to its tasks. Every command finds them here, whatever their layout."""

import unicodedata
from dataclasses import replace
from pathlib import Path

from framewalk.data.config import DataConfig
from framewalk.data.holding_out.by_content import with_named_splits
from framewalk.data.items import Item, check_keys
from framewalk.data.kinds.registry import kind_of_data
from framewalk.data.readers.manifest import column_of_files
from framewalk.data.readers.vrbench import default_prompt
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import warn_once
from framewalk.video import Clip, is_still_file


def read_as_listed(data: DataConfig) -> list[Item]:
    """As their reader gives them."""
    if data.path is None or not data.path.exists():
        raise FramewalkError(f"{data.path}: no such file or folder. Put the data there, or check the path.")
    if not (items := list(kind_of_data(data).read(data, data.path))):
        raise FramewalkError(f"{data.path}: {data.kind} finds no tasks in it. Check the path.")
    if data.kind:
        check_keys(items := [replace(item, kind=data.kind) for item in items])
    return [_with_joined_accents(_with_a_prompt(item)) for item in items]


def list_items(data: DataConfig) -> list[Item]:
    """Every task, with the split that its files name, if any."""
    return with_named_splits(read_as_listed(data), data.path or Path())


def read_items(data: DataConfig) -> list[Item]:
    """The same, as a model is given them."""
    return prepare(list_items(data), data)


def find_levels(path: Path, kind: str | None = None) -> list[Item]:
    """The tasks that have a level, in a dataset or in any folder inside it."""
    items = list_items(DataConfig(path=path, kind=kind))
    if not (levels := [item for item in items if item.state]):
        raise FramewalkError(
            f"{path}: none of its {len(items)} tasks has a level to verify against. Give each a `state`, or score them "
            "by --reward, by --kind, by `nav score` or, if they are VBVR's, by VBVR's evaluator."
        )
    if others := len(items) - len(levels):
        warn_once(f"{others} instances in {path} have no level that framewalk can verify, and are left out.")
    return levels


def prepare(items: list[Item], data: DataConfig) -> list[Item]:
    """At the recipe's shape, once it is sure what a model is to start from."""
    if not data.from_text and len({item.has_picture for item in items}) > 1:
        bare = next(item.key for item in items if not item.has_picture)
        raise FramewalkError(f"{data.path}: {bare} has no image, but others do. Add one, or set data.from_text=true.")
    is_text_by_default = not (data.from_text or data.kind or data.extra_files or items[0].has_picture)
    if is_text_by_default and (column := column_of_files(items[0])):
        raise FramewalkError(
            f"{data.path}: the column '{column:.40}' names files, but is not read. Call it `image` or `video`, or set "
            "data.from_text=true to use the prompts alone."
        )
    if generic := sum(item.given_prompt == "" for item in items):
        warn_once(
            f"{generic} of {len(items)} levels in {data.path} have no prompt in a metadata.csv, so a generic one of "
            "framewalk's stands in. VR-Bench's own are made by a step in its repository."
        )
    return [_fitted(item, data) for item in items]


def _with_a_prompt(item: Item) -> Item:
    """A level that was listed without one gets its game's."""
    return item if item.prompt or not item.state else replace(item, prompt=default_prompt(item.state), given_prompt="")


def _with_joined_accents(item: Item) -> Item:
    """macOS keeps an accent apart from its letter."""
    prompt = unicodedata.normalize("NFC", item.prompt)
    return item if prompt == item.prompt else replace(item, prompt=prompt, given_prompt=item.prompt)


def _fitted(item: Item, data: DataConfig) -> Item:
    """A puzzle is always stretched: its state describes the whole picture, and the verifier allows for stretching."""
    if data.frames == 1 and item.image and not item.clips:
        item = replace(item, clips=[Clip(item.image)])
    if data.frames > 1 and (stills := [clip.path for clip in item.clips if is_still_file(clip.path)]):
        raise FramewalkError(
            f"{item.origin or item.key}: {stills[0].name} is a still picture, and data.frames is {data.frames}. Set "
            "data.frames=1 to train on pictures, or name it in the column `image` to start videos from it."
        )
    if item.state or not item.has_picture or (reshape := data.reshape) is None:
        return item
    return replace(item, reshape=reshape, clips=[replace(clip, reshape=reshape) for clip in item.clips])
