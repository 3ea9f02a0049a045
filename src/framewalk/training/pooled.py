"""The RL step with a pool: sample, retry what failed, keep the successes, and update on those that are kept."""

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import torch

from framewalk.datasets import Task
from framewalk.flow.objective import Batch, Objective
from framewalk.flow.sampler import Noise, Trajectory
from framewalk.models.model import Model
from framewalk.runtime import ranks
from framewalk.runtime.errors import memory_advice
from framewalk.storage.checkpoints import State
from framewalk.training.curriculum import Curriculum
from framewalk.training.feedback import Assessment, Feedback
from framewalk.training.optimizer import Optimizer
from framewalk.training.pool import Pool, Success, stack
from framewalk.training.recipe import RlRecipe
from framewalk.training.rollout import RolloutConfig, collect
from framewalk.training.seeds import Purpose
from framewalk.training.session import Metrics
from framewalk.training.sft import BACKWARD_ADVICE, Imitation
from framewalk.training.weights import Weights


class PooledStep:
    """Each call is one rollout and its updates. Make it before any update: it freezes the model that retries."""

    def __init__(
        self,
        recipe: RlRecipe,
        model: Model,
        optimizer: Optimizer,
        objective: Objective,
        feedback: Feedback,
        curriculum: Curriculum,
        anchor: Imitation | None = None,
    ) -> None:
        self.recipe, self.model, self.optimizer, self.objective = recipe, model, optimizer, objective
        self.feedback, self.curriculum, self.anchor = feedback, curriculum, anchor
        self.pool = Pool(recipe.pool.size)
        self.start = Weights(model.trained) if recipe.pool.retries or objective.needs.reference else None
        self.old = None if objective.needs.old_decay is None else Weights(model.trained)

    def __call__(self, step: int) -> Metrics:
        recipe, needs, started = self.recipe, self.objective.needs, time.perf_counter()
        lesson = self.curriculum.draw(step, recipe.rollout.levels)
        model = replace(self.model, card=self.model.card.model_copy(update={"data": lesson.data}))
        with self.old.applied() if self.old else nullcontext():
            assessment, successes = self._attempt(model, lesson.tasks, recipe.rollout, recipe.seed, step)
        failed = [task for task, row in zip(lesson.tasks, assessment.is_trained, strict=True) if not row.any()]
        found = self._retry(model, failed, step)
        sampled = time.perf_counter()

        self.pool.kept.extend(successes + found * recipe.pool.retry_copies)
        with memory_advice("training", BACKWARD_ADVICE.format("update.batch_size")):
            statistics = self._update(step)
        self.curriculum.record(lesson, assessment.has_signal, assessment.rewards)
        if self.old:
            self.old.follow(min(needs.old_ramp * step, needs.old_decay or 0))
        return {
            **assessment.metrics,
            **statistics,
            **({"found_by_retries": len(found) / len(failed)} if failed and recipe.pool.retries else {}),
            **({"stage": lesson.stage} if recipe.curriculum.stages else {}),
            "pool": len(self.pool.kept),
            "seconds/sample": sampled - started,
            "seconds/update": time.perf_counter() - sampled,
        }

    def _retry(self, model: Model, tasks: Sequence[Task], step: int) -> list[Success]:
        """The policy soon fails a level in the same way every time. The starting model is less sure, and varies."""
        retries = self.recipe.pool.retries
        if not self.start or len(tasks) * retries < ranks.count():
            return []
        config = self.recipe.rollout.model_copy(update={"group_size": retries})
        seed = int(np.random.default_rng([self.recipe.seed, Purpose.RETRY]).integers(2**32))
        with self.start.applied():
            return self._attempt(model, tasks, config, seed, step)[1]

    def _attempt(
        self, model: Model, tasks: Sequence[Task], config: RolloutConfig, seed: int, step: int
    ) -> tuple[Assessment, list[Success]]:
        """One success of each task that has any, from all ranks."""
        rollout = collect(model, tasks, config, seed, step, False, self.feedback.read)
        assessment = self.feedback.assess(tasks, ranks.gather(rollout.readings), step)
        is_kept, successes = assessment.is_trained.flatten(), []
        for place in (place for place, row in enumerate(rollout.rows) if is_kept[row]):
            condition, [latent] = rollout.condition[[place]], rollout.trajectory([place]).latents
            given = None if condition.given is None else condition.given[0]
            features = {name: values[0] for name, values in condition.features.items()}
            successes.append(Success(condition.prompts[0], given, latent, features))
        return assessment, ranks.gather(successes)

    def _update(self, step: int) -> Metrics:
        recipe = self.recipe
        seen: dict[str, list[float]] = defaultdict(list)
        for number in range(recipe.pool.updates if self.pool.kept else 0):
            rng = np.random.default_rng([recipe.seed, Purpose.POOL, step, number])
            statistics = self._backward(self.pool.draw(rng, recipe.pool.batch_size), (step, number))
            if self.anchor:
                loss = self.anchor.backward(self.optimizer.attempts + 1, recipe.anchor.weight)
                statistics.append(("anchor_loss", [loss]))
            if (norm := self.optimizer.step()) is not None:
                statistics.append(("grad_norm", [norm]))
            for name, values in statistics:
                seen[name] += values
        return {name: sum(values) / len(values) for name, values in seen.items()}

    def _backward(self, drawn: list[Success], key: tuple[int, int]) -> list[tuple[str, list[float]]]:
        """The gradient of their mean loss, and the objective's statistics."""
        model, device, seen = self.model, self.model.policy.device, []
        velocity = model.velocity if self.objective.needs.guidance else model.policy.velocity
        own = ranks.share(range(len(drawn)))
        for rows, is_real in ranks.batches(own, self.recipe.update.batch_size, model.spare(0)):
            latents, condition = stack([drawn[row] for row in rows])
            seeds = [(self.recipe.seed, Purpose.UPDATE, *key, row) for row in rows]
            batch = Batch(
                Trajectory(latents.to(device), []),
                torch.ones(len(rows), device=device),
                Noise(seeds, latents.shape[1:], device),
                model.card.sampler.shift,
                velocity(condition),
                self.start.frozen(velocity(condition)) if self.start else None,
                self.old.frozen(velocity(condition)) if self.old else None,
            )
            for term in self.objective.terms(batch):
                (term.loss.sum() * is_real * ranks.count() / len(drawn)).backward()
                seen += [(name, values.float().tolist()) for name, values in term.statistics.items() if is_real]
        return ranks.gather(seen)

    def state_dict(self) -> State:
        pool = self.pool.state_dict()
        tensors = pool.tensors | (self.old.state_dict("old") if self.old else {})
        return State(tensors, pool.values | {"curriculum": self.curriculum.state_dict()})

    def load_state_dict(self, state: State) -> None:
        self.pool.load_state_dict(state)
        self.curriculum.load_state_dict(state.values["curriculum"])
        if self.old:
            self.old.load_state_dict(state.tensors, "old")
