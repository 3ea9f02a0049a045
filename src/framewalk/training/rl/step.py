"""One step of RL: draw tasks, roll out, score, choose what to learn from, update."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from framewalk.data import Task
from framewalk.flow.objective import Batch, Objective
from framewalk.flow.sampler import Noise, Velocity
from framewalk.models.model import Model
from framewalk.models.policy import Condition
from framewalk.runtime import ranks
from framewalk.runtime.errors import memory_advice
from framewalk.storage.checkpoints import State
from framewalk.training.optimizer.optimizer import Optimizer
from framewalk.training.optimizer.weights import Weights
from framewalk.training.rl.curriculum import Curriculum
from framewalk.training.rl.feedback import Assessment, Feedback
from framewalk.training.rl.minibatch import Minibatch, by_clip, on_policy
from framewalk.training.rl.recipe import RlRecipe
from framewalk.training.rl.replay import ReplayBuffer
from framewalk.training.rl.rollout import Rollout, collect
from framewalk.training.rl.shared_start import SharedStart, is_worth_sharing
from framewalk.training.seeds import Purpose
from framewalk.training.session.loop import Metrics
from framewalk.training.sft import BACKWARD_ADVICE, Imitation

Statistics = list[tuple[tuple[str, Callable[..., Any]], list[float]]]
"""Some videos' values, each under its name and the function that sums it up. A name may come again."""


@dataclass
class RlStep:
    """Each call is one rollout and its updates. Make it before any update: it freezes the starting weights."""

    recipe: RlRecipe
    model: Model
    optimizer: Optimizer
    curriculum: Curriculum
    """Draws the tasks."""
    feedback: Feedback
    """Turns videos into advantages, by a reward or a judge."""
    objective: Objective
    """The loss, such as Flow-GRPO's."""
    replay: ReplayBuffer | None = None
    """Old successes, which are then learned from in place of the step's own videos."""
    anchor: Imitation | None = None
    """An SFT term that joins every update."""

    def __post_init__(self) -> None:
        needs, trained = self.objective.needs, self.model.trained
        self.start = Weights(trained) if needs.reference or self.recipe.pool.retries else None
        self.reference = self.start if needs.reference else None
        self.old = None if needs.old_decay is None else Weights(trained)

    def __call__(self, step: int) -> Metrics:
        recipe, needs, started = self.recipe, self.objective.needs, time.perf_counter()

        drawn = self.curriculum.draw(step, recipe.rollout.levels)
        model = replace(self.model, card=self.model.card.model_copy(update={"data": drawn.data}))

        with self.old.applied() if self.old else nullcontext():
            rollout = collect(model, drawn.tasks, recipe.rollout, recipe.seed, step, needs, self.feedback.score)
        sampled = time.perf_counter()

        assessment = by_clip(self.feedback.assess(drawn.tasks, ranks.gather(rollout.scored), step), rollout, needs)
        assessed = time.perf_counter()

        if self.replay:
            minibatches, of_replay = self.replay.choose(rollout, assessment, partial(self._retry, model, step), step)
        else:
            minibatches, of_replay = on_policy(rollout, assessment, recipe.update), {}
        chosen = time.perf_counter()

        with memory_advice("training", BACKWARD_ADVICE.format("update.batch_size")):
            of_updates = self._update(minibatches, step, rollout.chain)

        self.curriculum.record(drawn, assessment.has_signal, assessment.rewards)
        if self.old:
            self.old.follow(min(needs.old_ramp * step, needs.old_decay or 0))
        return {
            **assessment.metrics,
            **({"stage": drawn.stage} if recipe.curriculum.stages else {}),
            **rollout.metrics,
            **of_updates,
            **of_replay,
            "seconds/sample": sampled - started - rollout.scoring_seconds + chosen - assessed,
            "seconds/score": assessed - sampled + rollout.scoring_seconds,
            "seconds/update": time.perf_counter() - chosen,
        }

    def _retry(self, model: Model, step: int, tasks: Sequence[Task], videos: int) -> tuple[Rollout, Assessment]:
        """The policy soon fails a level in the same way every time. The starting model is less sure, and varies."""
        assert self.start is not None
        config = self.recipe.rollout.model_copy(update={"group_size": videos})
        seed = int(np.random.default_rng([self.recipe.seed, Purpose.RETRY]).integers(2**32))
        with self.start.applied():
            rollout = collect(model, tasks, config, seed, step, self.objective.needs, self.feedback.score)
        assessment = self.feedback.assess(tasks, ranks.gather(rollout.scored), step, is_retry=True)
        return rollout, by_clip(assessment, rollout, self.objective.needs)

    def _update(self, minibatches: Sequence[Minibatch], step: int, chain: int) -> Metrics:
        """One step of the optimizer for each. Returns the objective's statistics."""
        seen: dict[Any, list[float]] = defaultdict(list)
        for number, minibatch in enumerate(minibatches):
            for statistic, values in ranks.gather(self._backward(minibatch, (step, number), chain)):
                seen[statistic] += values
            if self.anchor:
                loss = self.anchor.backward(self.optimizer.attempts + 1, self.recipe.anchor.weight)
                seen["anchor_loss", np.mean].append(loss)
            if (norm := self.optimizer.step()) is not None:
                seen["grad_norm", np.mean].append(norm)
        return {name: float(summary(values)) for (name, summary), values in seen.items()}

    def _backward(self, minibatch: Minibatch, key: tuple[int, int], chain: int) -> Statistics:
        """Add this rank's part of the gradient of the mean loss. A batch that only keeps ranks in step adds 0."""
        spare, shared = self.model.spare(minibatch.spare_row), self._shared_start(minibatch, chain)
        seen: Statistics = []
        for rows, is_real in ranks.batches(minibatch.rows, self.recipe.update.batch_size, spare):
            batch = self._batch(minibatch, rows, key)
            for term in self.objective.terms(shared.serve(batch, rows) if shared else batch):
                (term.loss.sum() * is_real * ranks.count() / minibatch.total).backward()
                for summary, named in ((np.mean, term.statistics), (np.max, term.maxima)) if is_real else ():
                    seen += [((name, summary), values.float().tolist()) for name, values in named.items()]
        if shared:
            shared.backward()
        return seen

    def _batch(self, minibatch: Minibatch, rows: Sequence[int], key: tuple[int, int]) -> Batch:
        (condition, trajectory), device = minibatch.videos(rows), self.model.policy.device
        seeds = [(self.recipe.seed, Purpose.UPDATE, *key, row) for row in rows]
        return Batch(
            replace(trajectory, latents=trajectory.latents.to(device)),
            minibatch.advantages[rows].to(device),
            Noise(seeds, trajectory.latents.shape[1:], device),
            self.recipe.shift,
            self._velocity(condition),
            self.reference.frozen(self._velocity(condition)) if self.reference else None,
            self.old.frozen(self._velocity(condition)) if self.old else None,
            is_first_update=key[1] == 0,
        )

    def _velocity(self, condition: Condition) -> Velocity:
        return (
            self.model.velocity(condition) if self.objective.needs.guidance else self.model.policy.velocity(condition)
        )

    def _shared_start(self, minibatch: Minibatch, chain: int) -> SharedStart | None:
        """An exact saving, where a group's clips begin from one latent."""
        size, model = self.recipe.rollout.group_size * chain, self.model
        groups, is_sharded = len({row // size for row in minibatch.rows}), model.spare(0) is not None
        can_share = self.objective.needs.transitions and self.recipe.rollout.shares_all_starts(chain)
        if not (can_share and is_worth_sharing(len(minibatch.rows), groups, is_sharded)):
            return None
        return SharedStart(
            minibatch, size, self.recipe.update.batch_size, self._velocity, self.reference, model.policy.device
        )

    def state_dict(self) -> State:
        kept = self.replay.state_dict() if self.replay else State({}, {})
        old = self.old.state_dict("old") if self.old else {}
        return State(old | kept.tensors, {"curriculum": self.curriculum.state_dict()} | kept.values)

    def load_state_dict(self, state: State) -> None:
        self.curriculum.load_state_dict(state.values["curriculum"])
        if self.replay:
            self.replay.load_state_dict(state)
        if self.old:
            self.old.load_state_dict(state.tensors, "old")
