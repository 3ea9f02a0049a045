"""The RL step with a pool: sample, retry what failed, keep the successes, and update on those that are kept."""

import time
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch

from framewalk.data import Task
from framewalk.flow.sampler import Noise, Trajectory
from framewalk.models.model import Model
from framewalk.runtime import ranks
from framewalk.runtime.errors import memory_advice
from framewalk.storage.checkpoints import State
from framewalk.training.rl.base import BaseRlStep, Statistics, means
from framewalk.training.rl.curriculum import Lesson
from framewalk.training.rl.feedback import Assessment
from framewalk.training.rl.replay import Pool, Success, stack
from framewalk.training.rl.rollout import RolloutConfig, collect
from framewalk.training.seeds import Purpose
from framewalk.training.session.loop import Metrics
from framewalk.training.sft import BACKWARD_ADVICE


class PooledStep(BaseRlStep):
    @cached_property
    def pool(self) -> Pool:
        return Pool(self.recipe.pool.size)

    def _learn(self, model: Model, lesson: Lesson, step: int) -> tuple[Assessment, Metrics]:
        recipe, started = self.recipe, time.perf_counter()
        with self._sampling_weights():
            assessment, successes = self._attempt(model, lesson.tasks, recipe.rollout, recipe.seed, step)
        failed = [task for task, row in zip(lesson.tasks, assessment.is_trained, strict=True) if not row.any()]
        found = self._retry(model, failed, step)
        sampled = time.perf_counter()

        self.pool.kept.extend(successes + found * recipe.pool.retry_copies)
        with memory_advice("training", BACKWARD_ADVICE.format("update.batch_size")):
            statistics = self._update(step)
        return assessment, {
            **statistics,
            **({"found_by_retries": len(found) / len(failed)} if failed and recipe.pool.retries else {}),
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
            return self._attempt(model, tasks, config, seed, step, is_retry=True)[1]

    def _attempt(
        self, model: Model, tasks: Sequence[Task], config: RolloutConfig, seed: int, step: int, is_retry: bool = False
    ) -> tuple[Assessment, list[Success]]:
        """One success of each task that has any, from all ranks."""
        rollout = collect(model, tasks, config, seed, step, False, self.feedback.read)
        assessment = self.feedback.assess(tasks, ranks.gather(rollout.readings), step, is_retry)
        is_kept, successes = assessment.is_trained.flatten(), []
        for place in (place for place, row in enumerate(rollout.rows) if is_kept[row]):
            condition, [latent] = rollout.condition[[place]], rollout.trajectory([place]).latents
            given = None if condition.given is None else condition.given[0]
            features = {name: values[0] for name, values in condition.features.items()}
            successes.append(Success(condition.prompts[0], given, latent, features))
        return assessment, ranks.gather(successes)

    def _update(self, step: int) -> Metrics:
        recipe = self.recipe
        seen: Statistics = []
        for number in range(recipe.pool.updates if self.pool.kept else 0):
            rng = np.random.default_rng([recipe.seed, Purpose.POOL, step, number])
            seen += self._backward(self.pool.draw(rng, recipe.pool.batch_size), (step, number))
            seen += self._anchor_and_step()
        return means(seen)

    def _backward(self, drawn: list[Success], key: tuple[int, int]) -> Statistics:
        """The gradient of their mean loss."""
        model, own = self.model, ranks.share(range(len(drawn)))
        seen: Statistics = []
        for rows, is_real in ranks.batches(own, self.recipe.update.batch_size, model.spare(0)):
            latents, condition = stack([drawn[row] for row in rows])
            seeds = [(self.recipe.seed, Purpose.UPDATE, *key, row) for row in rows]
            noise = Noise(seeds, latents.shape[1:], model.policy.device)
            batch = self._batch(model, condition, Trajectory(latents, []), torch.ones(len(rows)), noise)
            seen += self._add_gradient(batch, is_real, len(drawn))
        return ranks.gather(seen)

    def state_dict(self) -> State:
        shared, pool = super().state_dict(), self.pool.state_dict()
        return State(shared.tensors | pool.tensors, shared.values | pool.values)

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.pool.load_state_dict(state)
