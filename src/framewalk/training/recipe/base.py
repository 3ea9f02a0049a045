"""What every recipe holds, and what is asked of it. Each part's settings stand beside that part."""

import math
from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from framewalk.data import DataConfig
from framewalk.data.demonstrations_config import DemonstrationsConfig
from framewalk.flow.sampler import SamplerConfig
from framewalk.models.families import DEFAULT_FAMILY, ModelConfig
from framewalk.models.model import Card
from framewalk.models.policy import MemoryConfig
from framewalk.rewards import RewardConfig
from framewalk.runtime import MAX_SEED
from framewalk.storage.migrations import RECIPE_VERSION
from framewalk.training.optimizer.optimizer import OptimizerConfig
from framewalk.training.recipe.workload import Workload
from framewalk.training.session.loop import SessionConfig


class Recipe(SessionConfig):
    kind: ClassVar[str]

    version: int = Field(RECIPE_VERSION, ge=1, le=RECIPE_VERSION)
    """Of this file's format. Leave it out."""
    out: Path | None = None
    """The run folder. Unset, the first free one of runs/NAME, runs/NAME-2 and so on."""
    init: Path | None = None
    """A run, a model folder, a checkpoint or a LoRA file to start from. A run gives `model`, `data`,
    `demonstrations` and `sampler` their defaults."""
    steps: int = Field(ge=1)
    """Updates in SFT; rollouts in RL."""
    epochs: float | None = Field(None, gt=0, le=1e9)
    """Stop after this many passes over the data, if that comes before `steps`."""
    seed: int = Field(0, ge=0, le=MAX_SEED)
    """Of the first weights, the order of the data and all noise. The same seed gives the same run."""
    training_shift: float | None = Field(None, gt=0)
    """The time shift of the losses on clean videos. A higher one trains more at high noise. Unset, sampler.shift."""
    model: ModelConfig = DEFAULT_FAMILY
    data: DataConfig = DataConfig()
    demonstrations: DemonstrationsConfig = DemonstrationsConfig()
    sampler: SamplerConfig = SamplerConfig()
    memory: MemoryConfig = MemoryConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
    reward: RewardConfig = RewardConfig()

    @model_validator(mode="after")
    def _check_sharding(self) -> Self:
        if self.memory.shard and self.optimizer.name == "muon":
            raise ValueError("muon needs whole matrices. Set optimizer.name=adamw, or memory.shard=false.")
        if not self.model.takes_memory_settings and self.memory != MemoryConfig():
            raise ValueError(f"`memory` has no effect on {self.model.label}, which is held as it is. Remove it.")
        return self

    @property
    def shift(self) -> float:
        return self.training_shift or self.sampler.shift

    @property
    def card(self) -> Card:
        seed = self.seed if self.demonstrations.seed is None else self.demonstrations.seed
        demonstrations = self.demonstrations.model_copy(update={"seed": seed})
        sections = {name: getattr(self, name) for name in ("model", "sampler", "data", "memory", "reward")}
        return Card(**sections, demonstrations=demonstrations)

    @property
    @abstractmethod
    def tasks_per_step(self) -> int:
        """Over all ranks."""

    @property
    @abstractmethod
    def videos_per_step(self) -> int: ...

    @property
    @abstractmethod
    def imitates(self) -> bool:
        """Whether it trains on the demonstrations."""

    @abstractmethod
    def workload(self, rank_count: int = 1, clips: float | None = None) -> Workload:
        """`clips` is the mean length of an episode that has no error. Unset, the longest that is allowed."""

    @abstractmethod
    def shortest_step(self, rank_count: int) -> dict[str, Any]:
        """Changes that leave a step its passes, and just enough videos to fill each rank's batch."""

    @property
    def task_needs(self) -> frozenset[str] | None:
        """What is wanted of every task that a step samples. None if it samples none."""
        return None

    @property
    def uses_reward(self) -> bool:
        """Whether the reward is what the model should come to score well by."""
        return True

    @property
    def stages(self) -> list[DataConfig]:
        return [self.data]

    @property
    def starts_trained(self) -> bool:
        return bool(self.init or self.model.is_pretrained)

    def steps_over(self, epoch_size: int | None) -> int:
        if not (self.epochs and epoch_size):
            return self.steps
        return min(self.steps, math.ceil(self.epochs * (epoch_size / self.tasks_per_step)))

    def with_defaults(self) -> Self:
        """With those that depend on the data."""
        return self

    def check(self) -> None:
        """Refuse settings that cannot work together, without loading anything."""

    def idle_settings(self) -> list[str]:
        """A sentence for each that is valid, but that the rest leaves with nothing to do."""
        return []
