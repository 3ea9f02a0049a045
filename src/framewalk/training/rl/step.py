"""One step of RL: draw tasks, roll out, score, choose what to learn from, update."""

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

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
from framewalk.training.rl.minibatch import Minibatch, Selection
from framewalk.training.rl.recipe import RlRecipe
from framewalk.training.rl.rollout import Rollout, collect
from framewalk.training.rl.shared_start import SharedStart, is_worth_sharing
from framewalk.training.seeds import Purpose
from framewalk.training.session.loop import Metrics
from framewalk.training.sft import BACKWARD_ADVICE, Imitation

Statistics = list[tuple[str, list[float]]]
"""Names, each with some videos' values. A name may come again."""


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
    selection: Selection
    """Chooses what to learn from: the step's own videos, or those of a replay buffer."""
    objective: Objective
    """The loss, such as Flow-GRPO's."""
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

        # Each group is decoded and scored as soon as it is sampled, so that few videos are ever held.
        with self.old.applied() if self.old else nullcontext():
            rollout = collect(
                model, drawn.tasks, recipe.rollout, recipe.seed, step, needs.transitions, self.feedback.score
            )
        sampled = time.perf_counter()

        assessment = self.feedback.assess(drawn.tasks, ranks.gather(rollout.scored), step)
        assessed = time.perf_counter()

        minibatches, of_selection = self.selection.choose(rollout, assessment, partial(self._retry, model, step), step)
        chosen = time.perf_counter()

        with memory_advice("training", BACKWARD_ADVICE.format("update.batch_size")):
            of_updates = self._update(minibatches, step)

        self.curriculum.record(drawn, assessment.has_signal, assessment.rewards)
        if self.old:
            self.old.follow(min(needs.old_ramp * step, needs.old_decay or 0))
        return {
            **assessment.metrics,
            **({"stage": drawn.stage} if recipe.curriculum.stages else {}),
            **of_updates,
            **of_selection,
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
            rollout = collect(model, tasks, config, seed, step, False, self.feedback.score)
        return rollout, self.feedback.assess(tasks, ranks.gather(rollout.scored), step, is_retry=True)

    def _update(self, minibatches: Sequence[Minibatch], step: int) -> Metrics:
        """One step of the optimizer for each. Returns the means of the objective's statistics."""
        seen: dict[str, list[float]] = defaultdict(list)
        for number, minibatch in enumerate(minibatches):
            for name, values in ranks.gather(self._backward(minibatch, (step, number))):
                seen[name] += values
            if number == 0 and "ratio_drift" in seen:  # no weight has changed yet, so there should be none
                seen["replay_mismatch"] = [max(seen["ratio_drift"])]
                seen["replay_far_share"] = list(seen.get("far_from_one", [0]))
            if self.anchor:
                seen["anchor_loss"].append(self.anchor.backward(self.optimizer.attempts + 1, self.recipe.anchor.weight))
            if (norm := self.optimizer.step()) is not None:
                seen["grad_norm"].append(norm)
        return {name: sum(values) / len(values) for name, values in seen.items()}

    def _backward(self, minibatch: Minibatch, key: tuple[int, int]) -> Statistics:
        """Add this rank's part of the gradient of the mean loss. A batch that only keeps ranks in step adds 0."""
        spare, shared = self.model.spare(minibatch.spare_row), self._shared_start(minibatch)
        seen: Statistics = []
        for rows, is_real in ranks.batches(minibatch.rows, self.recipe.update.batch_size, spare):
            batch = self._batch(minibatch, rows, key)
            for term in self.objective.terms(shared.serve(batch, rows) if shared else batch):
                (term.loss.sum() * is_real * ranks.count() / minibatch.total).backward()
                seen += [(name, values.float().tolist()) for name, values in term.statistics.items() if is_real]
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
            self.model.card.sampler.shift,
            self._velocity(condition),
            self.reference.frozen(self._velocity(condition)) if self.reference else None,
            self.old.frozen(self._velocity(condition)) if self.old else None,
        )

    def _velocity(self, condition: Condition) -> Velocity:
        return (
            self.model.velocity(condition) if self.objective.needs.guidance else self.model.policy.velocity(condition)
        )

    def _shared_start(self, minibatch: Minibatch) -> SharedStart | None:
        """An exact saving, where a group's videos begin from one latent."""
        size, model = self.recipe.rollout.group_size, self.model
        groups, is_sharded = len({row // size for row in minibatch.rows}), model.spare(0) is not None
        can_share = self.objective.needs.transitions and self.recipe.rollout.shared_noise
        if not (can_share and is_worth_sharing(len(minibatch.rows), groups, is_sharded)):
            return None
        return SharedStart(
            minibatch, size, self.recipe.update.batch_size, self._velocity, self.reference, model.policy.device
        )

    def state_dict(self) -> State:
        chosen, old = self.selection.state_dict(), self.old.state_dict("old") if self.old else {}
        return State(old | chosen.tensors, {"curriculum": self.curriculum.state_dict()} | chosen.values)

    def load_state_dict(self, state: State) -> None:
        self.curriculum.load_state_dict(state.values["curriculum"])
        self.selection.load_state_dict(state)
        if self.old:
            self.old.load_state_dict(state.tensors, "old")
