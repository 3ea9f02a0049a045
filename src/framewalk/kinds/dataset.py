"""A recipe's `data` in its splits, whether it is generated or lies in files."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from framewalk.datasets import DataConfig, Item, Source, Split, Task
from framewalk.datasets.fitting import fit_items
from framewalk.datasets.items import ItemList
from framewalk.datasets.overlap import describe_overlap
from framewalk.kinds.registry import kind_of_data
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import warn

MOST_HELD_OUT = 16
MOST_GENERATED_SEARCHED = 300
STAND_INS = {"train": ("eval", "validation"), "validation": ("train", "eval"), "eval": ("validation", "train")}


class Dataset:
    def __init__(self, config: DataConfig) -> None:
        self.config = config
        self.warn = cache(warn)
        """Says each thing once, however often the data is opened."""

    def source(self, split: Split, seed: int) -> Source:
        if self.config.path:
            return ItemList(self.items(split), seed)
        stream = kind_of_data(self.config).stream(self.config, split, seed)
        return _OfKind(stream, self.config.kind) if self.config.kind else stream

    def items(self, split: Split) -> list[Item]:
        """The split's items. If the files have none, the nearest stand in, with a warning."""
        if (used := self._stand_in(split)) != split:
            self.warn(f"{self.config.path} has no {split} split, so its {used} split is used. Scores are not held out.")
        return self._splits[used]

    def _stand_in(self, split: Split) -> str:
        return next(name for name in (split, *STAND_INS[split]) if self._splits[name])

    def warn_if_trained_on(self, test: Sequence[Item | Task], name: str, seed: int = 0) -> None:
        """`name` says what the test tasks are. Of generated training levels, only the first are searched."""
        trained: Iterable[Item | Task]
        if self.config.path:
            trained, where = self._splits[self._stand_in("train")], f"the training data of {self.config.path}"
        else:
            trained = map(self.source("train", seed).task, range(MOST_GENERATED_SEARCHED))
            where = f"the first {MOST_GENERATED_SEARCHED} generated training levels"
        if text := describe_overlap(trained, test, (where, name)):
            self.warn(text)

    def warn_of_overlap(self) -> None:
        """Between its own splits. Generated ones are split by their layout, and share none."""
        if self.config.path and self._splits["train"]:
            self.warn_if_trained_on([*self._splits["validation"], *self._splits["eval"]], "its held-out splits")

    @cached_property
    def _splits(self) -> dict[str, list[Item]]:
        items = read_items(self.config)
        splits = {name: [item for item in items if item.split == name] for name in ("validation", "eval")}
        train = [item for item in items if item.split not in splits]
        if train and not splits["validation"]:
            held_out = self._hold_out(train)
            splits["validation"] = [item for item in train if item in held_out]
            train = [item for item in train if item not in held_out]
        return splits | {"train": train}

    def _hold_out(self, train: Sequence[Item]) -> set[Item]:
        """Chosen by the hash of their names, so that no seed and no order of rows changes them."""
        wanted = min(len(train) // 10, MOST_HELD_OUT) if self.config.held_out is None else self.config.held_out
        if wanted >= len(train):
            raise FramewalkError(f"data.held_out is {wanted}, of {len(train)} training rows. Lower it.")
        return set(sorted(train, key=lambda item: hashlib.sha256(item.key.encode()).digest())[:wanted])


def read_items(data: DataConfig) -> list[Item]:
    path = data.path
    if path is None or not path.exists():
        raise FramewalkError(f"{path}: no such file or folder. Put the data there, or set data.path.")
    items = list(kind_of_data(data).read(data, path))
    if not items:
        raise FramewalkError(f"{path}: {data.kind} finds no tasks in it. Check the path.")
    if len({item.key for item in items}) < len(items) and data.kind:
        raise FramewalkError(f"{path}: {data.kind} gives two tasks the same key. Give each its own.")
    if not data.from_text and len({item.has_picture for item in items}) > 1:
        bare = next(item.key for item in items if not item.has_picture)
        raise FramewalkError(f"{path}: {bare} has no image, but other rows do. Add one, or set data.from_text=true.")
    return fit_items([replace(item, kind=data.kind) for item in items] if data.kind else items, data)


@dataclass(frozen=True)
class _OfKind:
    """A stream whose tasks say which kind made them."""

    stream: Source
    kind: str

    @property
    def count(self) -> int | None:
        return self.stream.count

    @property
    def fingerprint(self) -> str:
        return self.stream.fingerprint

    def digest(self) -> str:
        return self.stream.digest()

    def task(self, index: int) -> Task:
        return replace(self.stream.task(index), kind=self.kind)

    def prompts(self, count: int) -> set[str]:
        return self.stream.prompts(count)

    def distinct_tasks(self, count: int) -> list[Task]:
        return [replace(task, kind=self.kind) for task in self.stream.distinct_tasks(count)]
