"""The splits of `data.hold_out_by=name`, which go by the tasks' keys alone, and open no file."""

from collections.abc import Sequence
from dataclasses import replace

from framewalk.data.holding_out.by_content import Splits, hold_out
from framewalk.data.items import Item
from framewalk.data.readers.vbvr import DOMAINS
from framewalk.data.splits import SPLITS

FOLDERS = {"train": "train", "val": "validation", "validation": "validation", "test": "eval", "eval": "eval"}
FOLDERS |= dict.fromkeys(DOMAINS, "eval")


def split_by_name(items: Sequence[Item], count: int | None) -> Splits:
    """`items` are as their reader gave them. Of several manifests, only those with the plain names are read."""
    items = [replace(item, split=_split(item)) for item in items if not item.origin or _folder(item) in ("", *SPLITS)]
    splits = hold_out(items, count, {item: number for number, item in enumerate(items)}, ()).items
    return Splits(splits | {"train": splits["train"] or splits["eval"] or splits["validation"]}, {})


def _folder(item: Item) -> str:
    return item.key.rpartition("/")[0]


def _split(item: Item) -> str:
    if item.origin or item.kind or not _folder(item):
        return item.split
    return next((FOLDERS[name] for name in _folder(item).lower().split("/") if name in FOLDERS), "")
