"""The splits of `data.version: 1`, by names alone. A run that began on them can continue on no others."""

from collections.abc import Sequence

from framewalk.data.holding_out.by_content import Splits, by_hash, held_out_count
from framewalk.data.items import Item
from framewalk.data.readers.vbvr import DOMAINS
from framewalk.data.splits import HELD_OUT, SPLITS

FOLDERS = {"train": "train", "val": "validation", "validation": "validation", "test": "eval", "eval": "eval"}
FOLDERS |= dict.fromkeys(DOMAINS, "eval")


def split_by_name(items: Sequence[Item], held_out: int | None) -> Splits:
    """`items` are as their reader gave them. Data with no training tasks was trained on its held-out ones."""
    items = [item for item in items if _was_read(item)]
    named = {split: [item for item in items if _split(item) == split] for split in HELD_OUT}
    train = [item for item in items if _split(item) not in HELD_OUT]
    if train and not named["validation"]:
        chosen = set(by_hash(train)[: held_out_count(len(train), held_out)])
        named["validation"] = [item for item in train if item in chosen]
        train = [item for item in train if item not in chosen]
    return Splits(named | {"train": train or named["eval"] or named["validation"]}, {})


def _was_read(item: Item) -> bool:
    """The rows of a manifest such as valid.jsonl were not."""
    return not (item.origin and "/" in item.key) or item.key.rpartition("/")[0] in SPLITS


def _split(item: Item) -> str:
    *folders, _ = item.key.lower().split("/")
    if item.origin or item.kind or not folders:
        return item.split
    return next((FOLDERS[name] for name in folders if name in FOLDERS), "")
