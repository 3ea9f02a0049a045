"""The RL step: sample, assess, and update on those very videos. The algorithm is the objective that it calls."""

import time

import torch
from torch import Tensor

from framewalk.models.model import Model
from framewalk.runtime import ranks
from framewalk.runtime.errors import memory_advice
from framewalk.training.rl.balancing import Hand, deal
from framewalk.training.rl.base import BaseRlStep, Statistics, by_name, means
from framewalk.training.rl.curriculum import Lesson
from framewalk.training.rl.feedback import Assessment
from framewalk.training.rl.rollout import Rollout, collect
from framewalk.training.rl.shared_start import SharedStart, is_worth_sharing
from framewalk.training.seeds import Purpose
from framewalk.training.session.loop import Metrics
from framewalk.training.sft import BACKWARD_ADVICE


class RlStep(BaseRlStep):
    def _learn(self, model: Model, lesson: Lesson, step: int) -> tuple[Assessment, Metrics]:
        recipe, needs, started = self.recipe, self.objective.needs, time.perf_counter()
        with self._sampling_weights():
            rollout = collect(
                model, lesson.tasks, recipe.rollout, recipe.seed, step, needs.transitions, self.feedback.read
            )
        sampled = time.perf_counter()
        assessment = self.feedback.assess(lesson.tasks, ranks.gather(rollout.readings), step)
        assessed = time.perf_counter()
        with memory_advice("training", BACKWARD_ADVICE.format("update.batch_size")):
            statistics = self._update(model, rollout, assessment, step)
        return assessment, {
            **statistics,
            "seconds/sample": sampled - started - rollout.scoring_seconds,
            "seconds/score": assessed - sampled + rollout.scoring_seconds,
            "seconds/update": time.perf_counter() - assessed,
        }

    def _update(self, model: Model, rollout: Rollout, assessment: Assessment, step: int) -> Metrics:
        """Videos without signal are left out before the first forward pass. Statistics are of the others."""
        update = self.recipe.update
        hands = [deal(rollout, part) for part in _parts(assessment.is_trained, update.per_rollout)]
        seen: Statistics = []
        for number, hand in enumerate(hands * update.passes):
            seen += self._backward(model, hand, assessment, (step, number))
            if number == 0 and "ratio_drift" in (first := by_name(seen)):
                seen.append(("replay_mismatch", [max(first["ratio_drift"])]))
                seen.append(("replay_far_share", first.get("far_from_one", [0])))
            seen += self._anchor_and_step()
        return means(seen)

    def _backward(self, model: Model, hand: Hand, assessment: Assessment, key: tuple[int, int]) -> Statistics:
        """The gradient of the mean loss over the videos of every rank's hand."""
        spare = model.spare(hand.rollout.rows[0])
        groups = {row // self.recipe.rollout.group_size for row in hand.rows}
        start = None
        if self.objective.needs.transitions and is_worth_sharing(
            self.recipe, len(hand.rows), len(groups), spare is not None
        ):
            start = SharedStart(self.recipe, hand, self._trained_velocity(model), self.reference, model.policy.device)
        seen: Statistics = []
        for rows, is_real in ranks.batches(hand.rows, self.recipe.update.batch_size, spare):
            condition, trajectory = hand.videos(rows)
            noise = model.noise(condition, [(self.recipe.seed, Purpose.UPDATE, *key, row) for row in rows])
            batch = self._batch(model, condition, trajectory, assessment.advantages.flatten()[rows], noise)
            seen += self._add_gradient(start.serve(batch, rows) if start else batch, is_real, hand.dealt)
        if start:
            start.backward()
        return ranks.gather(seen)


def _parts(is_trained: Tensor, count: int) -> list[list[int]]:
    """The trained rows of (groups, size), in at most `count` parts. A group stays together."""
    rows = torch.arange(is_trained.numel()).view_as(is_trained)
    trained_groups = is_trained.any(dim=1).nonzero()[:, 0]
    return [rows[groups][is_trained[groups]].tolist() for groups in trained_groups.tensor_split(count) if len(groups)]
