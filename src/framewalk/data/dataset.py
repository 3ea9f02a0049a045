"""A recipe's `data` in its splits, whether it is generated or lies in files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from framewalk.data.config import DataConfig, Source
from framewalk.data.demonstrations import Demonstrations
from framewalk.data.demonstrations_config import GENERATED, DemonstrationsConfig
from framewalk.data.holding_out.by_content import Splits, hold_out, with_named_splits
from framewalk.data.holding_out.by_name import split_by_name
from framewalk.data.holding_out.contents import content_numbers
from framewalk.data.items import Item, ItemList
from framewalk.data.kinds.registry import kind_of_data
from framewalk.data.reading import list_items, prepare, read_as_listed
from framewalk.data.splits import Split
from framewalk.data.stream import LevelStream, split_of
from framewalk.data.task import Task
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import note, warn_once
from framewalk.verifier import Tolerances


class Dataset:
    def __init__(
        self, config: DataConfig, first: "Dataset | None" = None, demonstrations: DemonstrationsConfig | None = None
    ) -> None:
        """`first` is a curriculum's first stage. What that holds out is not trained on here either.

        `demonstrations` says which generated tasks a model has learned from.
        """
        self.config, self._first, self._learned = config, first, demonstrations or DemonstrationsConfig()
        self._demonstrations: dict[DemonstrationsConfig, Demonstrations] = {}

    def demonstrations(self, config: DemonstrationsConfig, tolerances: Tolerances | None = None) -> Demonstrations:
        """They are chosen once, since that may load or generate every level. Videos are cut by `tolerances`."""
        if config not in self._demonstrations:
            items = self.items("train") if self.config.path else []
            self._demonstrations[config] = Demonstrations(self.config, config, items, tolerances or Tolerances())
        return self._demonstrations[config]

    def source(self, split: Split, seed: int) -> Source:
        if self.config.path:
            return ItemList(self.items(split), seed)
        stream = kind_of_data(self.config).stream(self.config, split, seed)
        return _OfKind(stream, self.config.kind) if self.config.kind else stream

    def has(self, split: Split) -> bool:
        return not self.config.path or bool(self._splits.items[split])

    def items(self, split: Split) -> list[Item]:
        """No split stands in for another, so one that the files lack is refused."""
        items, repeats = self._splits.items[split], self._splits.repeats.get(split)
        if not items:
            raise self._lacks(split)
        if repeats:
            warn_once(
                f"{len(repeats)} {split} tasks in {self.config.path} are also held out, {repeats[0].key} for one. "
                f"They are left out of {split}, which keeps {len(items)}."
            )
        return items

    def test_source(self, split: Split, seed: int, trained: "Dataset | None") -> Source:
        """A split to score a model on, without the tasks that it has met in its own data, `trained`.

        Files that name no split are all for testing, if the model is known to have met none of them.
        """
        if not self.config.path or split == "train":
            return self.source(split, seed)
        named = [item for item in self._named if item.split == split]
        are_all_tests = not named and split == "eval" and (trained is None or trained.is_at_hand)
        unnamed = [item for item in self._named if are_all_tests and not item.split]
        items = named or unnamed or self.items(split)
        if trained and (met := trained.has_met(items, split)):
            if unnamed and trained.config.path:
                raise self._lacks(split)
            if len(met) == len(items):
                raise FramewalkError(
                    f"{self.config.path}: the model has met every task of its {split} split in training, so a score "
                    "would measure memory. Name other tasks in data.path."
                )
            note(f"The model has met {len(met)} of {len(items)} {split} tasks in training. They are left out.")
            items = [item for item in items if item.key not in met]
        return ItemList(items, seed)

    def has_met(self, tasks: Sequence[Item | Task], split: Split = "eval") -> set[str]:
        """The keys of those that a run on this data learns from or, if they are for `eval`, chooses its best/ by.

        Of generated levels, the demonstrations are searched. Of files that are not at hand, nothing is known.
        """
        met: list[Item | Task] = []
        if not self.config.path:
            met += self._demonstrated_like(tasks)
        elif self.is_at_hand:
            met += self._splits.items["train"] + (self._splits.items["validation"] if split == "eval" else [])
        contents = content_numbers([*met, *tasks]) if met and tasks else []
        known = set(contents[: len(met)])
        return {task.key for task, content in zip(tasks, contents[len(met) :], strict=False) if content in known}

    def _demonstrated_like(self, tasks: Sequence[Item | Task]) -> list[Task]:
        """Generating thousands of levels is slow, so it is done only if one of the tasks could be among them."""
        stream = self.source("train", self._learned.seed or 0)
        if not isinstance(stream, LevelStream):
            return []
        first = stream.level(0)
        levels = (task.level for task in tasks)
        if not any(level and level.game == first.game and split_of(level) == "train" for level in levels):
            return []
        return [Task("", "", level=stream.level(index)) for index in range(self._learned.count or GENERATED)]

    @cached_property
    def is_at_hand(self) -> bool:
        """A model's own data need not be on the machine that samples it."""
        try:
            return not self.config.path or bool(self._splits)
        except (FramewalkError, OSError):
            return False

    def warn_if_trained_on(self, test: Sequence[Item | Task], name: str) -> None:
        """For tasks that must all be sampled, since the user chose them. `name` says what they are."""
        if met := self.has_met(test):
            warn_once(
                f"The model has met {len(met)} of the {len(test)} tasks in {name} in training, {min(met)} for one."
            )

    @cached_property
    def _read(self) -> list[Item]:
        return prepare(read_as_listed(self.config), self.config)

    @cached_property
    def _named(self) -> list[Item]:
        return with_named_splits(self._read, self.config.path or Path())

    @cached_property
    def _splits(self) -> Splits:
        first = self._first._splits.items if self._first and self._first.config.path else {}
        try:
            if self.config.hold_out_by == "name":
                return split_by_name(self._read, self.config.held_out)
            elsewhere = first.get("validation", []) + first.get("eval", []) + self._tested_in_other_skins()
            content = dict(zip(known := self._named + elsewhere, content_numbers(known), strict=True))
            return hold_out(self._named, self.config.held_out, content, elsewhere)
        except MemoryError:
            raise FramewalkError(f"{self.config.path}: its list of tasks does not fit in memory. Split it.") from None

    def _tested_in_other_skins(self) -> list[Item]:
        """data.skin narrows what is trained on, and not what is held out."""
        if self.config.kind or not self.config.skin:
            return []
        return [item for item in list_items(self.config.model_copy(update={"skin": None})) if item.split == "eval"]

    def _lacks(self, split: Split) -> FramewalkError:
        path, held = self.config.path, len(self._splits.items["validation"] + self._splits.items["eval"])
        if split == "train" and self._splits.repeats["train"]:
            return FramewalkError(f"{path}: every training task is also held out. Add tasks that are not.")
        advice = {
            "train": f"Its {held} tasks are held out, and are never trained on. Add a folder train/ of other tasks.",
            "validation": "Add a folder validation/, or train with data.held_out=N.",
            "eval": "Add a folder eval/, name test tasks in data.path, or pass --split validation.",
        }
        return FramewalkError(f"{path}: it has no {split} split. {advice[split]}")


@dataclass(frozen=True)
class _OfKind:
    """A stream whose tasks say which kind made them."""

    stream: Source
    kind: str

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def task(self, index: int) -> Task:
        return replace(self.stream.task(index), kind=self.kind)

    def distinct_tasks(self, count: int) -> list[Task]:
        return [replace(task, kind=self.kind) for task in self.stream.distinct_tasks(count)]
