"""The schema of a recipe. Each part's settings stand beside that part."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import Field, model_validator

from framewalk.data import DataConfig
from framewalk.data.demonstrations_config import DemonstrationsConfig
from framewalk.flow.grpo import FlowGrpo
from framewalk.flow.matching import Target
from framewalk.flow.nft import DiffusionNft
from framewalk.flow.objective import Needs, Objective
from framewalk.flow.sampler import SamplerConfig
from framewalk.flow.self_imitation import SelfImitation
from framewalk.models.families import DEFAULT_FAMILY, ModelConfig
from framewalk.models.model import Card
from framewalk.models.policy import MemoryConfig
from framewalk.rewards import RewardConfig
from framewalk.rewards.judges import JudgeConfig, judge_needs
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import Config, by_name
from framewalk.settings.plugins import Plugin
from framewalk.storage.migrations import RECIPE_VERSION
from framewalk.training.optimizer.optimizer import OptimizerConfig
from framewalk.training.rl.curriculum import CurriculumConfig
from framewalk.training.rl.judging import PreferencesConfig
from framewalk.training.rl.replay import PoolConfig
from framewalk.training.rl.rollout import RolloutConfig
from framewalk.training.session.trackers import Tracker
from framewalk.training.session.validation import ValidationConfig

if TYPE_CHECKING:
    ObjectiveConfig = FlowGrpo | DiffusionNft | SelfImitation | Plugin
else:
    ObjectiveConfig = by_name(
        "flow-grpo", flow_grpo=FlowGrpo, diffusion_nft=DiffusionNft, self_imitation=SelfImitation, plugin=Plugin
    )


class Recipe(Config):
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
    seed: int = Field(0, ge=0, lt=2**32)
    """Of the first weights, the order of the data and all noise. The same seed gives the same run."""
    checkpoint_every: int = Field(100, ge=1)
    """Steps between checkpoints. One is also saved on Ctrl-C or SIGTERM, and at the end."""
    keep_checkpoints: int = Field(2, ge=2)
    """The newest few are kept; at least two, in case the newest is damaged."""
    device: str = "auto"
    """auto, cpu, cuda or another torch device."""
    threads: int | None = Field(None, ge=1, le=1024)
    """CPU threads. Unset, torch's choice. Runs are bit-identical only at equal counts."""
    trackers: list[Tracker] = []  # noqa: RUF012 (pydantic copies it)
    """Also log to these."""
    model: ModelConfig = DEFAULT_FAMILY
    data: DataConfig = DataConfig()
    demonstrations: DemonstrationsConfig = DemonstrationsConfig()
    sampler: SamplerConfig = SamplerConfig()
    memory: MemoryConfig = MemoryConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
    reward: RewardConfig = RewardConfig()
    validation: ValidationConfig = ValidationConfig()

    @model_validator(mode="after")
    def _check_sharding(self) -> Self:
        if self.memory.shard and self.optimizer.name == "muon":
            raise ValueError("muon needs whole matrices. Set optimizer.name=adamw, or memory.shard=false.")
        if not self.model.takes_memory_settings and self.memory != MemoryConfig():
            raise ValueError(f"`memory` has no effect on {self.model.label}, which is held as it is. Remove it.")
        return self

    @property
    def card(self) -> Card:
        seed = self.seed if self.demonstrations.seed is None else self.demonstrations.seed
        demonstrations = self.demonstrations.model_copy(update={"seed": seed})
        sections = {name: getattr(self, name) for name in ("model", "sampler", "data", "memory", "reward")}
        return Card(**sections, demonstrations=demonstrations)

    @property
    def videos_per_step(self) -> int:
        raise NotImplementedError


class SftRecipe(Recipe):
    kind = "sft"

    batch_size: int = Field(32, ge=1, le=65536)
    """Videos per update, over all ranks."""
    micro_batch: int | None = Field(None, ge=1)
    """Videos per backward pass. It bounds memory and does not change the update."""
    target: Target = "velocity"
    """What the squared error is taken of. `data` weighs high noise more, where the route is decided."""

    @property
    def videos_per_step(self) -> int:
        return self.batch_size


class UpdateConfig(Config):
    """How a rollout is learned from."""

    per_rollout: int = Field(1, ge=1)
    """The rollout's groups are dealt into this many parts, and each part makes one update."""
    passes: int = Field(1, ge=1, le=1000)
    """How often those parts are gone through."""
    batch_size: int = Field(64, ge=1)
    """Videos per backward pass. It bounds memory and does not change the update."""
    min_spread: float = Field(0.0, ge=0)
    """Also skip a group whose rewards have no larger a standard deviation. One that differs only by rounding is
    always skipped."""


class AnchorConfig(Config):
    """An SFT term on the demonstrations, added to every update of any objective."""

    weight: float = Field(0.0, ge=0)
    """At 0 there is none."""
    batch_size: int = Field(8, ge=1, le=65536)
    """Demonstrations in each update."""
    target: Target = "velocity"
    max_time: float = Field(1.0, gt=0, le=1)
    """Train only below this noise, before the time shift. Low noise holds the look, and leaves the route to RL."""


class RlRecipe(Recipe):
    kind = "rl"

    rollout: RolloutConfig = RolloutConfig()
    objective: ObjectiveConfig = FlowGrpo()
    update: UpdateConfig = UpdateConfig()
    anchor: AnchorConfig = AnchorConfig()
    pool: PoolConfig = PoolConfig()
    curriculum: CurriculumConfig = CurriculumConfig()
    reward_schedule: dict[int, dict[str, float]] | None = None
    """Weights of the reward's parts at some steps, as {0: {precision: 1}, 200: {exact: 1}}; straight lines between."""
    judge: JudgeConfig | None = None
    preferences: PreferencesConfig = PreferencesConfig()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.update.per_rollout > self.rollout.levels:
            raise ValueError("update.per_rollout is more than rollout.levels, so a part would have no group.")
        if not self.pool.size and self.pool != PoolConfig():
            raise ValueError("`pool` has no effect at size 0. Set pool.size.")
        if self.pool.size and (self.update.per_rollout, self.update.passes) != (1, 1):
            raise ValueError("with a pool, pool.updates counts the updates. Set update.per_rollout and passes to 1.")
        if self.judge is None and self.preferences != PreferencesConfig():
            raise ValueError("`preferences` has no effect without a judge. Set judge.name.")
        if self.reward_schedule and not all(self.reward_schedule.values()):
            raise ValueError("a step of reward_schedule has no weights. Give it some.")
        return self

    @property
    def uses_reward(self) -> bool:
        return self.judge is None or self.preferences.weight < 1

    @property
    def videos_per_step(self) -> int:
        return self.rollout.levels * self.rollout.group_size

    @property
    def task_needs(self) -> frozenset[str]:
        """What the reward and the judge want of every task that is trained on."""
        of_reward = self.reward.needs if self.uses_reward else frozenset()
        return of_reward | judge_needs(self.judge) if self.judge else of_reward

    def build_objective(self) -> Objective:
        config = self.objective
        objective: Objective = config.check("terms", 1)() if isinstance(config, Plugin) else config
        if not isinstance(getattr(objective, "needs", None), Needs):
            raise FramewalkError(f"{config.name} must have `needs`, a framewalk.Needs. Add it.")
        needs = objective.needs
        if self.rollout.group_size == 1 and (self.judge or not needs.successes):
            raise FramewalkError("rollout.group_size is 1, so there is nothing to compare a video with. Raise it.")
        if self.pool.size and (needs.transitions or not needs.successes):
            raise FramewalkError(f"A pool keeps successes, which {config.name} does not train on. Set pool.size=0.")
        if needs.transitions and not self.rollout.noise_level:
            raise FramewalkError(f"{config.name} trains on stochastic steps. Raise rollout.noise_level above 0.")
        if (needs.successes or self.reward_schedule) and not self.uses_reward:
            raise FramewalkError(
                "Successes and reward_schedule need the reward. Lower preferences.weight, or unset judge."
            )
        return objective
