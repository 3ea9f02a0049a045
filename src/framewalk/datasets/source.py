"""A recipe's `data`: generated levels, a folder or a manifest, behind one interface."""

import hashlib
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Protocol, Self

from pydantic import Field, model_validator

from framewalk.datasets.folder import find_items
from framewalk.datasets.items import Item, ItemList
from framewalk.datasets.manifest import read_manifest
from framewalk.datasets.segments import is_target_bench, read_segments
from framewalk.datasets.stream import LevelsConfig, LevelStream, Split
from framewalk.datasets.task import Task
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import warn
from framewalk.settings.config import Config, Location, validate
from framewalk.video import MAX_FRAMES, MAX_SIDE

MOST_HELD_OUT = 16


class DataConfig(Config):
    """The tasks, and the size of their videos."""

    path: Location | None = None
    """A VR-Bench or Target-Bench folder, a manifest or a file of prompts. Unset, levels are generated."""
    game: str | None = None
    """A built-in game, or package.module:Name. Unset, the maze; of a VR-Bench folder, every game."""
    difficulty: str | None = None
    """easy, medium or hard. Unset, easy; of a VR-Bench folder, all."""
    skin: str | None = None
    """1 (flat), 2 or 3 (textured), 4 (camouflage), or a skin folder. Unset, 1; of a VR-Bench folder, all."""
    size: int | None = None
    """For generated levels: a size of your own, in place of the difficulty's."""
    frames_per_cell: float | None = None
    """For generated levels: the agent's pace; it waits at the end. Unset, the route fills the frames."""
    width: int = Field(512, ge=16, le=MAX_SIDE)
    height: int = Field(512, ge=16, le=MAX_SIDE)
    frames: int = Field(193, ge=2, le=MAX_FRAMES)
    """Frames per video, the first picture included. Clips are stretched and retimed to this size."""
    from_text: bool = False
    """Generate from the prompt alone, even where a task has a first picture."""
    held_out: int | None = Field(None, ge=0)
    """Training rows set aside for validation, if the files have no such split. Unset, a tenth, and at most 16."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.path and self.size is not None:
            raise ValueError("size is for generated levels. Unset it, or unset path.")
        return self

    @property
    def video_size(self) -> tuple[int, int, int]:
        return self.frames, self.height, self.width

    @property
    def levels(self) -> LevelsConfig:
        return validate(
            LevelsConfig, self.model_dump(include=set(LevelsConfig.model_fields), exclude_none=True), "data"
        )


class Source(Protocol):
    """Task i depends only on the data, the split, the seed and i."""

    @property
    def count(self) -> int | None:
        """How many tasks make an epoch. None if they never repeat."""

    @property
    def fingerprint(self) -> str:
        """Changes with the files that the tasks come from."""

    def task(self, index: int) -> Task: ...

    def prompts(self, count: int) -> set[str]:
        """Those of the first `count` tasks."""

    def distinct_tasks(self, count: int) -> list[Task]: ...


class Dataset:
    def __init__(self, config: DataConfig) -> None:
        self.config = config
        self.warn = cache(warn)
        """Says each thing once, however often the data is opened."""

    def source(self, split: Split, seed: int) -> Source:
        if self.config.path is None:
            return LevelStream(self.config.levels, split, seed)
        return ItemList(self.items(split), seed)

    def items(self, split: Split) -> list[Item]:
        """The split's items. If the files have none, the nearest stand in, with a warning."""
        stand_ins = {"train": ("eval", "validation"), "validation": ("train", "eval"), "eval": ("validation", "train")}
        used = next(name for name in (split, *stand_ins[split]) if self._splits[name])
        if used != split:
            self.warn(f"{self.config.path} has no {split} split, so its {used} split is used. Scores are not held out.")
        return self._splits[used]

    @cached_property
    def _splits(self) -> dict[str, list[Item]]:
        items = read_items(self.config)
        splits = {name: [item for item in items if item.split == name] for name in ("validation", "eval")}
        train = [item for item in items if item.split not in splits]
        if train and not splits["validation"]:
            wanted = min(len(train) // 10, MOST_HELD_OUT) if self.config.held_out is None else self.config.held_out
            if wanted >= len(train):
                raise FramewalkError(f"data.held_out is {wanted}, of {len(train)} training rows. Lower it.")
            held = set(sorted(train, key=lambda item: hashlib.sha256(item.key.encode()).digest())[:wanted])
            splits["validation"] = [item for item in train if item in held]
            train = [item for item in train if item not in held]
        return splits | {"train": train}


def read_items(config: DataConfig) -> Sequence[Item]:
    path: Path | None = config.path
    if path is None or not path.exists():
        raise FramewalkError(f"{path}: no such file or folder. Put the data there, or set data.path.")
    if path.is_dir() and not is_target_bench(path):
        return find_items(path, config.game, config.skin, config.difficulty)
    if config.game or config.skin or config.difficulty:
        raise FramewalkError(f"{path}: data.game, data.skin and data.difficulty do not apply to it. Set them to null.")
    if path.is_dir():
        segments, problems = read_segments(path)
        if problems:
            raise FramewalkError(problems[0])
        return [segment.item for segment in segments]
    items = read_manifest(path)
    if not config.from_text and len({item.has_picture for item in items}) > 1:
        bare = next(item.key for item in items if not item.has_picture)
        raise FramewalkError(f"{path}: {bare} has no image, but other rows do. Add one, or set data.from_text=true.")
    return items
