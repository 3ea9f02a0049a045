"""Putting the tasks of a user's files into splits that share none."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from framewalk.data.items import Item
from framewalk.data.readers.folders import absolute
from framewalk.data.readers.vrbench import split_folder
from framewalk.data.splits import HELD_OUT, Split, split_beside_train, split_named, split_plainly_named
from framewalk.runtime.errors import FramewalkError

MOST_HELD_OUT = 16


@dataclass(frozen=True)
class Splits:
    items: dict[Split, list[Item]]
    repeats: dict[Split, list[Item]]
    """Left out of each split, because a later one has them too."""


def with_named_splits(items: Sequence[Item], path: Path) -> list[Item]:
    """A task whose layout gives it no split takes that of the outermost folder that names one."""
    path = absolute(path)
    root = path if path.is_dir() else path.parent
    outside = cache(split_beside_train)
    of_path = outside(path) or outside(root) or ""

    @cache
    def of_folder(folder: Path) -> Split | None:
        if (folder := absolute(folder)).is_relative_to(root):
            return next(filter(None, map(split_named, folder.relative_to(root).parts)), None)
        own = [above for above in (folder, *folder.parents) if not root.is_relative_to(above)]
        return next(filter(None, map(outside, reversed(own))), None)

    @cache
    def of_levels(folder: Path) -> Split | None:
        """In VR-Bench's layout, the split's folder is known even if it lies above the path."""
        if (above := split_folder(folder)) is None:
            return None
        return split_plainly_named(above.name) if above.name.isalpha() else outside(above)

    def split_of(item: Item) -> str:
        if item.split:
            return split_named(item.split) or item.split
        file = item.state or (item.clips[0].path if item.clips else item.image)
        named = (file and of_folder(file.parent)) or (item.state and of_levels(item.state.parent))
        return named or of_path

    return [item if (split := split_of(item)) == item.split else replace(item, split=split) for item in items]


def hold_out(
    items: Sequence[Item], count: int | None, content: Mapping[Item, int], elsewhere: Sequence[Item]
) -> Splits:
    """Whatever is in `eval` or held out `elsewhere` leaves the other two splits, and `validation` leaves `train`.

    Tasks are the same if their `content` is. With no `validation`, `count` different training tasks become it.
    """
    named = {split: [item for item in items if item.split == split] for split in HELD_OUT}
    train = [item for item in items if item.split not in HELD_OUT]
    tested = {content[item] for item in (*named["eval"], *elsewhere)}
    validation = [item for item in named["validation"] if content[item] not in tested]
    if train and not validation:
        chosen = _set_aside([item for item in train if content[item] not in tested], count, content)
        validation, train = [item for item in train if item in chosen], [item for item in train if item not in chosen]
    held = tested | {content[item] for item in validation}
    kept = [item for item in train if content[item] not in held]
    return Splits(
        {"train": kept, "validation": validation, "eval": named["eval"]},
        {
            "train": [item for item in train if content[item] in held],
            "validation": [item for item in named["validation"] if content[item] in tested],
        },
    )


def _set_aside(train: Sequence[Item], count: int | None, content: Mapping[Item, int]) -> set[Item]:
    """By the hash of their keys, so that no seed and no order of rows changes them."""
    different: dict[int, Item] = {}
    for item in sorted(train, key=lambda item: hashlib.sha256(item.key.encode()).digest()):
        different.setdefault(content[item], item)
    return set(list(different.values())[: held_out_count(len(different), count)])


def held_out_count(different: int, wanted: int | None) -> int:
    if wanted is None:
        return min(different // 10, MOST_HELD_OUT)
    if wanted >= different > 0:
        raise FramewalkError(f"data.held_out is {wanted}, of {different} different training tasks. Lower it.")
    return wanted
