"""A recipe for RL."""

import math
from collections.abc import Iterator
from typing import Any, Self

from pydantic import Field, model_validator

from framewalk.data import DataConfig, kind_of_data
from framewalk.flow.grpo import FlowGrpo
from framewalk.flow.matching import Target
from framewalk.flow.nft import DiffusionNft
from framewalk.flow.objective import Needs, Objective
from framewalk.flow.self_imitation import SelfImitation
from framewalk.rewards.judges import JudgeConfig, judge_needs
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import Config, by_name
from framewalk.settings.plugins import Plugin
from framewalk.training.recipe.base import Recipe
from framewalk.training.recipe.workload import Workload
from framewalk.training.rl.curriculum import CurriculumConfig
from framewalk.training.rl.judging import PreferencesConfig
from framewalk.training.rl.minibatch import UpdateConfig
from framewalk.training.rl.passes import Passes, count_passes
from framewalk.training.rl.replay import PoolConfig
from framewalk.training.rl.rollout_config import RolloutConfig
from framewalk.training.rl.shared_start import is_worth_sharing

SHORTEST_ROLLOUT = 3
"""Denoising steps."""

ObjectiveConfig: Any = by_name(
    "flow-grpo", flow_grpo=FlowGrpo, diffusion_nft=DiffusionNft, self_imitation=SelfImitation, plugin=Plugin
)


class AnchorConfig(Config):
    """An SFT term on the demonstrations, added to every update of any objective."""

    weight: float = Field(0.0, ge=0)
    """At 0 there is none."""
    batch_size: int = Field(8, ge=1, le=65536)
    """Demonstrations in each update."""
    target: Target = "velocity"
    """What the squared error is taken of, as in SFT."""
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
        if self.rollout.episodes != "whole" and self.data.chain == 1:
            raise ValueError("rollout.episodes is for videos of several clips. Raise data.chain, or set it to whole.")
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
    def tasks_per_step(self) -> int:
        return self.rollout.levels

    @property
    def imitates(self) -> bool:
        return self.anchor.weight > 0

    @property
    def stages(self) -> list[DataConfig]:
        return self.curriculum.data_of_stages(self.data)

    @property
    def task_needs(self) -> frozenset[str]:
        """What the reward and the judge want of every task that is trained on."""
        of_reward = self.reward.needs if self.uses_reward else frozenset()
        of_reward |= {"level", "picture"} if self.rollout.episodes != "whole" else set()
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

    def with_defaults(self) -> Self:
        """With no reward named, it is that of the kind of task. An episode that is stopped succeeds by its clips."""
        changes: dict[str, Any] = {}
        if self.uses_reward and "name" not in self.reward.model_fields_set:
            name = kind_of_data(self.data).reward_for(self.data) or self.reward.name
            changes["reward"] = self.reward.model_copy(update={"name": name})
        objective, is_stopped = self.objective, self.rollout.episodes != "whole"
        if is_stopped and isinstance(objective, SelfImitation) and "success" not in objective.model_fields_set:
            changes["objective"] = objective.model_copy(update={"success": "on_course"})
        return self.model_copy(update=changes)

    def check(self) -> None:
        self.rollout.decoder.check_for(self.model)
        if self.videos_per_step < ranks.count():
            raise FramewalkError(f"A rollout has fewer videos than the {ranks.count()} ranks. Raise rollout.levels.")

    def idle_settings(self) -> list[str]:
        return [f"{key} has no effect, as {reason}" for key, reason in self._idle_keys()]

    def _idle_keys(self) -> Iterator[tuple[str, str]]:
        yield from self.curriculum.idle_keys(self.rollout.levels, self.rollout.group_size, self.uses_reward)
        if self.epochs and self.data.path is None:
            yield "epochs", "generated tasks never run out. The run ends at `steps`."
        if self.preferences.method != "rap-walk" and self.preferences.changed("walk"):
            yield "preferences.walk", f"the method is {self.preferences.method}."
        if self.preferences.ring and self.preferences.method == "pointwise":
            yield "preferences.ring", "the method pointwise asks about no pairs."
        if self.reward.changed("weights") and not self.reward.is_verifier:
            yield "reward.weights", f"they are the verifier's, and the reward is {self.reward.name}."

    @property
    def passes(self) -> Passes:
        """Of one video in one update."""
        return count_passes(self.build_objective(), self.rollout, self.sampler)

    def workload(self, rank_count: int = 1, clips: float | None = None) -> Workload:
        rollout, update, needs, passes = self.rollout, self.update, self.build_objective().needs, self.passes

        def own(count: float) -> int:
            return math.ceil(count / rank_count)

        videos = own(self.videos_per_step)
        groups = math.ceil(videos / rollout.group_size)
        shared_steps = 1 + rollout.latest_start / 2 if rollout.shared_noise else 0
        clips, is_fork = clips or self.data.chain, rollout.episodes == "fork"
        # At worst, a fork is at an episode's last clip.
        sampled = groups * clips + videos if is_fork else videos * clips
        ranked = self.videos_per_step * (1 if is_fork else clips)

        if self.pool.size:
            updates, trained = self.pool.updates, own(min(self.pool.batch_size, self.pool.size))
        else:
            updates = update.passes * update.per_rollout
            trained = own((rollout.levels * clips if needs.successes else ranked) / update.per_rollout)
        anchored = own(self.anchor.batch_size) if self.imitates else 0
        replayed, shared_passes = float(trained), 0
        trained_groups, is_sharded = math.ceil(trained / rollout.group_size), self.memory.shard and rank_count > 1
        can_share = needs.transitions and rollout.shares_all_starts(self.data.chain)
        if can_share and is_worth_sharing(trained, trained_groups, is_sharded):
            replayed -= (trained - trained_groups) / rollout.stochastic_steps
            shared_passes = trained_groups * passes.at_once

        uncounted = {
            "The objective could not be run on stand-ins, so it is charged one pass of each model that it needs.": (
                passes.is_guessed
            ),
            "The decoder is charged as the model's own. --probe times it.": ":" in rollout.decoder.name,
            "The retries of failed levels are not counted.": self.pool.retries,
            "The judge's time and memory are not counted. --probe times it.": self.judge,
        }
        # The clean latent; and for replay the window's first, and each step's mean and result.
        latents = 2 + 2 * rollout.stochastic_steps if needs.transitions else 1 + needs.paired_noise
        return Workload(
            trained_passes=updates * (replayed * passes.trained + anchored),
            backward_batches=[(min(update.batch_size, trained), passes.at_once), (min(update.batch_size, anchored), 1)],
            frozen_passes=updates * (replayed * passes.frozen + shared_passes),
            episodes=groups if is_fork else videos,
            sampled_clips=sampled,
            encoded_pictures=groups if self.model.carries_latents else groups + sampled - videos - is_fork * groups,
            denoising_steps=sampled * rollout.steps - (videos - groups) * shared_steps,
            sampling_batch=min(rollout.batch_size, videos),
            decodes_in_bf16=rollout.decoder.name == "bf16",
            overlaps=rollout.overlap,
            rollout_latents=latents * sampled / videos * self.videos_per_step / rank_count,
            held_clips=rollout.group_size if self.data.chain == 1 else sampled,
            replay_latents=self.pool.size,
            has_reference=bool(needs.reference or self.pool.retries),
            has_old_policy=needs.old_decay is not None,
            uncounted=[sentence for sentence, holds in uncounted.items() if holds],
        )

    def shortest_step(self, rank_count: int) -> dict[str, Any]:
        size, batch = min(self.rollout.group_size, 2), max(self.rollout.batch_size, self.update.batch_size)
        levels = rank_count * math.ceil(min(batch, self.videos_per_step / rank_count) / size)
        rollout = {"levels": levels, "group_size": size, "steps": SHORTEST_ROLLOUT}
        return {
            "rollout": rollout | {"overlap": False, "episodes": "whole", "window": None, "window_latest": None},
            "data": {"chain": min(self.data.chain, 2)},
            "update": {"per_rollout": 1, "passes": 1},
            "pool": {"updates": 1, "batch_size": levels} if self.pool.size else {},
        }
