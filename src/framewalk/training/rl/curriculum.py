"""Which levels an RL step draws: fresh ones, those that gave a signal before, and larger ones in time."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from pydantic import Field

from framewalk.data import DataConfig, Dataset, Source, Task
from framewalk.settings.config import Config, validate
from framewalk.settings.overrides import merge
from framewalk.training.seeds import Purpose

MOST_TO_REVISIT = 1024
WINDOW = 20
"""Steps over which the reward is averaged, for moving up."""
STRETCH = 10**8
"""Of an endless stream's tasks. Demonstrations come from its first stretch, and each stage has a later one."""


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
        stages = [data]
        for number, changes in enumerate(self.stages):
            stages.append(validate(DataConfig, merge(data.model_dump(), changes), f"curriculum.stages.{number}"))
        return stages

    def idle_keys(self, levels: int, group_size: int, has_reward: bool) -> Iterator[tuple[str, str]]:
        """Those that have no effect with such a rollout, each with the reason."""
        if self.revisit and group_size == 1:
            yield "curriculum.revisit", "a group of one video never has spread. Raise rollout.group_size."
        elif 0 < self.revisit * levels < 1:
            yield "curriculum.revisit", f"that share of {levels} levels is less than one. Raise it."
        if not self.stages:
            for key in self.changed("promote_at", "patience", "review"):
                yield f"curriculum.{key}", "there are no curriculum.stages."
        elif not has_reward and not self.patience:
            yield (
                "curriculum.promote_at",
                "a judge alone gives no reward. Set curriculum.patience, or no stage will end.",
            )
        elif not has_reward and self.changed("promote_at"):
            yield "curriculum.promote_at", "a judge alone gives no reward. Stages end by curriculum.patience."


def first_index(source: Source, stage: int) -> int:
    """Where a stage begins to draw. Files have no fresh tasks, so their epochs start at 0."""
    return STRETCH * (stage + 1) if source.count is None else 0


@dataclass
class _Progress:
    """Of one stage."""

    drawn: int
    """The index of the next fresh task."""
    steps: int = 0
    pool: list[int] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class TaskBatch:
    """One step's tasks."""

    stage: int
    data: DataConfig
    indices: list[int]
    tasks: list[Task]
    revisited: int
    """How many, from the first, were drawn before."""


class Curriculum:
    """Every rank keeps its own, and all stay equal since they are told the same results."""

    def __init__(self, config: CurriculumConfig, datasets: Sequence[Dataset], seed: int) -> None:
        """`datasets` has one for each stage."""
        self._config, self._seed = config, seed
        self._data = [dataset.config for dataset in datasets]
        self.sources = [dataset.source("train", seed) for dataset in datasets]
        self._reached = [_Progress(first_index(self.sources[0], 0))]

    def draw(self, step: int, count: int) -> TaskBatch:
        """Nothing changes until the batch is recorded, so a step that fails can be taken again."""
        rng = np.random.default_rng([self._seed, Purpose.CURRICULUM, step])
        stage = len(self._reached) - 1
        if stage and rng.random() < self._config.review:
            stage = int(rng.integers(stage))
        progress = self._reached[stage]
        pool = list(progress.pool)
        revisited = min(int(self._config.revisit * count), len(pool))
        indices = [pool.pop(rng.integers(len(pool))) for _ in range(revisited)]
        indices += range(progress.drawn, progress.drawn + count - revisited)
        tasks = [self.sources[stage].task(index) for index in indices]
        if (data := self._data[stage]).chain > 1:
            tasks = [replace(task, pace=data.pace) for task in tasks]
        return TaskBatch(stage, data, indices, tasks, revisited)

    def record(self, batch: TaskBatch, has_signal: Sequence[bool], rewards: Sequence[float | None]) -> None:
        """For each of the batch's groups: whether it had a signal, and its mean reward if it has one."""
        progress = self._reached[batch.stage]
        progress.steps += 1
        progress.drawn += len(batch.indices) - batch.revisited
        if self._config.revisit:
            waiting = [index for index in progress.pool if index not in batch.indices]
            useful = [index for index, signal in zip(batch.indices, has_signal, strict=True) if signal]
            progress.pool = (waiting + useful)[-MOST_TO_REVISIT:]
        if fresh := [reward for reward in rewards[batch.revisited :] if reward is not None]:
            progress.rewards = [*progress.rewards, sum(fresh) / len(fresh)][-WINDOW:]
        following = batch.stage + 1
        if following == len(self._reached) and following < len(self.sources) and self._is_done(progress):
            self._reached.append(_Progress(first_index(self.sources[following], following)))

    def _is_done(self, progress: _Progress) -> bool:
        is_learned = len(progress.rewards) == WINDOW and sum(progress.rewards) / WINDOW >= self._config.promote_at
        return is_learned or progress.steps == self._config.patience

    def state_dict(self) -> list[dict[str, Any]]:
        return [asdict(progress) for progress in self._reached]

    def load_state_dict(self, state: list[dict[str, Any]]) -> None:
        self._reached = [_Progress(**progress) for progress in state]
