"""Videos for SFT to imitate."""

from collections.abc import Iterable

import numpy as np
from pydantic import Field

from framewalk.datasets.items import Item, shuffled
from framewalk.datasets.source import Dataset
from framewalk.datasets.stream import LevelStream
from framewalk.datasets.task import Task
from framewalk.puzzles import animation, load_level
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import Config
from framewalk.video import Pixels, retime

GENERATED = 4000


class DemonstrationsConfig(Config):
    """The videos that SFT imitates, and that nano's codec is fitted to."""

    count: int | None = Field(None, ge=1)
    """Unset, every video of the files, or 4,000 generated ones."""
    stop_short: float = Field(0.0, ge=0, le=1)
    """The share of generated ones that follows the route but stops before the goal, to study flawed data."""
    seed: int | None = Field(None, ge=0, lt=2**32)
    """Picks them. Unset, the run's. A model remembers it, so that a later run sees no new ones."""


class Demonstrations:
    """Item i is a task and its video (T, H, W, 3), at the size that the data asks for."""

    def __init__(self, dataset: Dataset, config: DemonstrationsConfig) -> None:
        self._data, self._config, self._seed = dataset.config, config, config.seed or 0
        self._stream = None if self._data.path else LevelStream(self._data.levels, "train", self._seed)
        self._clips = [] if self._stream else self._choose_clips(dataset)

    def __len__(self) -> int:
        return len(self._clips) or self._config.count or GENERATED

    def __getitem__(self, index: int) -> tuple[Task, Pixels]:
        if self._stream:
            return self._generate(self._stream, index)
        item, clip = self._clips[index]
        return item.task(), retime(clip, *self._data.video_size)

    def prompt(self, index: int) -> str:
        return self._stream.prompt if self._stream else self._clips[index][0].prompt

    def _choose_clips(self, dataset: Dataset) -> list[tuple[Item, Iterable[Pixels]]]:
        items, path, frames = dataset.items("train"), self._data.path, self._data.frames
        if self._config.stop_short:
            raise FramewalkError("demonstrations.stop_short is for generated levels. Set it to 0, or unset data.path.")
        filmed = [item for item in items if item.clips]
        if not filmed:
            raise FramewalkError(f"{path}: it has no videos to imitate. Add some, or train with `rl`.")
        fitting = [i for i in filmed if not i.state or animation.fits(load_level(i.state).shortest, frames, None)]
        if not fitting:
            raise FramewalkError(f"{path}: no route fits {frames} frames without jumping. Raise data.frames.")
        if len(fitting) < len(items):
            dataset.warn(
                f"Of {len(items)} tasks in {path}, {len(items) - len(filmed)} have no video and "
                f"{len(filmed) - len(fitting)} have a route too long for {frames} frames. SFT leaves those out."
            )
        clips = [(item, clip) for item in fitting for clip in item.clips]
        return [clips[place] for place in shuffled(len(clips), self._seed, 0)[: self._config.count]]

    def _generate(self, stream: LevelStream, index: int) -> tuple[Task, Pixels]:
        task, share = stream.task(index), self._config.stop_short
        assert task.level is not None
        route = task.level.solution
        # Spread evenly rather than drawn, so that the share is met exactly.
        if int((index + 1) * share) > int(index * share):
            steps = len(route) - 1
            route = route[: 1 + np.random.default_rng([stream.seed, index]).integers(min(1, steps - 1), steps)]
        return task, np.stack(list(stream.frames(task.level, route)))
