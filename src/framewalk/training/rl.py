"""The one RL loop: sample, assess, update. The algorithm is the objective that it calls."""

import time
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import replace

import torch
from torch import Tensor

from framewalk.flow.objective import Batch, Objective
from framewalk.models.model import Model
from framewalk.runtime import ranks
from framewalk.runtime.errors import memory_advice
from framewalk.storage.checkpoints import State
from framewalk.training.curriculum import Curriculum
from framewalk.training.dealing import Hand, deal
from framewalk.training.feedback import Assessment, Feedback
from framewalk.training.optimizer import Optimizer
from framewalk.training.recipe import RlRecipe
from framewalk.training.rollout import Rollout, collect
from framewalk.training.seeds import Purpose
from framewalk.training.session import Metrics
from framewalk.training.sft import BACKWARD_ADVICE, Imitation
from framewalk.training.shared_start import SharedStart, is_worth_sharing
from framewalk.training.weights import Weights

Statistics = dict[str, list[float]]


class RlStep:
    """Each call is one rollout and its updates. Make it before any update: it freezes the KL reference."""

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
        self.reference = Weights(model.trained) if objective.needs.reference else None
        self.old = None if objective.needs.old_decay is None else Weights(model.trained)

    def __call__(self, step: int) -> Metrics:
        recipe, needs, started = self.recipe, self.objective.needs, time.perf_counter()
        lesson = self.curriculum.draw(step, recipe.rollout.levels)
        model = replace(self.model, card=self.model.card.model_copy(update={"data": lesson.data}))
        with self.old.applied() if self.old else nullcontext():
            rollout = collect(
                model, lesson.tasks, recipe.rollout, recipe.seed, step, needs.transitions, self.feedback.read
            )
        sampled = time.perf_counter()
        assessment = self.feedback.assess(lesson.tasks, ranks.gather(rollout.readings), step)
        assessed = time.perf_counter()
        with memory_advice("training", BACKWARD_ADVICE.format("update.batch_size")):
            statistics = self._update(model, rollout, assessment, step)
        self.curriculum.record(lesson, assessment.has_signal, assessment.rewards)
        if self.old:
            self.old.follow(min(needs.old_ramp * step, needs.old_decay or 0))
        return {
            **assessment.metrics,
            **statistics,
            **({"stage": lesson.stage} if recipe.curriculum.stages else {}),
            "seconds/sample": sampled - started - rollout.scoring_seconds,
            "seconds/score": assessed - sampled + rollout.scoring_seconds,
            "seconds/update": time.perf_counter() - assessed,
        }

    def _update(self, model: Model, rollout: Rollout, assessment: Assessment, step: int) -> Metrics:
        """Videos without signal are left out before the first forward pass. Statistics are of the others."""
        update = self.recipe.update
        hands = [deal(rollout, part) for part in _parts(assessment.is_trained, update.per_rollout)]
        seen: Statistics = defaultdict(list)
        for number, hand in enumerate(hands * update.passes):
            statistics = self._backward(model, hand, assessment, (step, number))
            if number == 0 and "ratio_drift" in statistics:
                seen["replay_mismatch"] = [max(statistics["ratio_drift"])]
                seen["replay_far_share"] = statistics.get("far_from_one", [0])
            if self.anchor:
                loss = self.anchor.backward(self.optimizer.attempts + 1, self.recipe.anchor.weight)
                statistics["anchor_loss"] = [loss]
            if (norm := self.optimizer.step()) is not None:
                statistics["grad_norm"] = [norm]
            for name, values in statistics.items():
                seen[name] += values
        return {name: sum(values) / len(values) for name, values in seen.items()}

    def _backward(self, model: Model, hand: Hand, assessment: Assessment, key: tuple[int, int]) -> Statistics:
        """The gradient of the mean loss over the videos of every rank's hand."""
        device, spare = model.policy.device, model.spare(hand.rollout.rows[0])
        velocity = model.velocity if self.objective.needs.guidance else model.policy.velocity
        groups = {row // self.recipe.rollout.group_size for row in hand.rows}
        start = None
        if self.objective.needs.transitions and is_worth_sharing(
            self.recipe, len(hand.rows), len(groups), spare is not None
        ):
            start = SharedStart(self.recipe, hand, velocity, self.reference, device)
        seen: list[tuple[str, list[float]]] = []
        for rows, is_real in ranks.batches(hand.rows, self.recipe.update.batch_size, spare):
            condition, trajectory = hand.videos(rows)
            batch = Batch(
                replace(trajectory, latents=trajectory.latents.to(device)),
                assessment.advantages.flatten()[rows].to(device),
                model.noise(condition, [(self.recipe.seed, Purpose.UPDATE, *key, row) for row in rows]),
                model.card.sampler.shift,
                velocity(condition),
                self.reference.frozen(velocity(condition)) if self.reference else None,
                self.old.frozen(velocity(condition)) if self.old else None,
            )
            for term in self.objective.terms(start.serve(batch, rows) if start else batch):
                (term.loss.sum() * is_real * ranks.count() / hand.dealt).backward()
                seen += [(name, values.float().tolist()) for name, values in term.statistics.items() if is_real]
        if start:
            start.backward()
        statistics: Statistics = defaultdict(list)
        for name, values in ranks.gather(seen):
            statistics[name] += values
        return statistics

    def state_dict(self) -> State:
        return State(self.old.state_dict("old") if self.old else {}, {"curriculum": self.curriculum.state_dict()})

    def load_state_dict(self, state: State) -> None:
        self.curriculum.load_state_dict(state.values["curriculum"])
        if self.old:
            self.old.load_state_dict(state.tensors, "old")


def _parts(is_trained: Tensor, count: int) -> list[list[int]]:
    """The trained rows of (groups, size), in at most `count` parts. A group stays together."""
    rows = torch.arange(is_trained.numel()).view_as(is_trained)
    trained_groups = is_trained.any(dim=1).nonzero()[:, 0]
    return [rows[groups][is_trained[groups]].tolist() for groups in trained_groups.tensor_split(count) if len(groups)]
