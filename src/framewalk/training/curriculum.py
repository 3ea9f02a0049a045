"""Which levels an RL step draws: fresh ones, those that gave a signal before, and larger ones in time."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from pydantic import Field

from framewalk.datasets import DataConfig, Dataset, Task
from framewalk.settings.config import Config, validate
from framewalk.settings.overrides import merge
from framewalk.training.seeds import Purpose

MAX_POOL = 1024
WINDOW = 20
"""Steps over which the reward is averaged, for moving up."""


class CurriculumConfig(Config):
    """Which levels RL draws. As it stands, fresh ones in order."""

    revisit: float = Field(0.0, ge=0, lt=1)
    """The share of a rollout drawn from the levels whose last group had a signal."""
    stages: list[dict[str, Any]] = []  # noqa: RUF012 (pydantic copies it)
    """Changes to `data`, each a later stage, such as {size: 9, width: 54, height: 54}."""
    promote_at: float = 0.8
    """Move up when the mean reward of the stage's last 20 steps on fresh levels reaches this."""
    patience: int | None = Field(None, ge=1)
    """Or after this many steps in the stage."""
    review: float = Field(0.2, ge=0, lt=1)
    """The share of steps that return to an earlier stage."""

    def data_of_stages(self, data: DataConfig) -> list[DataConfig]:
        later = enumerate(self.stages)
        return [data, *(validate(DataConfig, merge(data.model_dump(), c), f"curriculum.stages.{n}") for n, c in later)]


@dataclass
class _Progress:
    """Of one stage."""

    drawn: int = 0
    steps: int = 0
    pool: list[int] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Lesson:
    stage: int
    data: DataConfig
    indices: list[int]
    tasks: list[Task]
    revisited: int
    """How many, from the first, were drawn before."""


class Curriculum:
    """Every rank keeps its own, and all stay equal since they are told the same results."""

    def __init__(self, config: CurriculumConfig, dataset: Dataset, seed: int) -> None:
        self._config, self._seed = config, seed
        self._data = config.data_of_stages(dataset.config)
        self.sources = [(Dataset(data) if n else dataset).source("train", seed) for n, data in enumerate(self._data)]
        self._stages = [_Progress()]

    def draw(self, step: int, count: int) -> Lesson:
        rng, stage = np.random.default_rng([self._seed, Purpose.CURRICULUM, step]), len(self._stages) - 1
        if stage and rng.random() < self._config.review:
            stage = int(rng.integers(stage))
        progress = self._stages[stage]
        again = min(int(self._config.revisit * count), len(progress.pool))
        indices = [progress.pool.pop(rng.integers(len(progress.pool))) for _ in range(again)]
        indices += range(progress.drawn, progress.drawn + count - again)
        progress.drawn += count - again
        return Lesson(stage, self._data[stage], indices, [self.sources[stage].task(i) for i in indices], again)

    def record(self, lesson: Lesson, has_signal: Sequence[bool], rewards: Sequence[float]) -> None:
        """For each of the lesson's groups: whether it had a signal, and its mean reward if there is one."""
        config, progress = self._config, self._stages[lesson.stage]
        if config.revisit:
            useful = (index for index, signal in zip(lesson.indices, has_signal, strict=True) if signal)
            progress.pool = [*progress.pool, *useful][-MAX_POOL:]
        progress.steps += 1
        if fresh := rewards[lesson.revisited :]:
            progress.rewards = [*progress.rewards, sum(fresh) / len(fresh)][-WINDOW:]
        is_learned = len(progress.rewards) == WINDOW and sum(progress.rewards) / WINDOW >= config.promote_at
        is_due = is_learned or progress.steps == config.patience
        if is_due and progress is self._stages[-1] and len(self._stages) < len(self.sources):
            self._stages.append(_Progress())

    def state_dict(self) -> list[dict[str, Any]]:
        return [asdict(progress) for progress in self._stages]

    def load_state_dict(self, state: list[dict[str, Any]]) -> None:
        self._stages = [_Progress(**progress) for progress in state]
