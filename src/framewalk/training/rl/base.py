"""What every RL step does: draw a lesson, learn from it, and move the slow copies of the weights."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from torch import Tensor

from framewalk.flow.objective import Batch, Objective
from framewalk.flow.sampler import Noise, Trajectory, Velocity
from framewalk.models.model import Model
from framewalk.models.policy import Condition
from framewalk.runtime import ranks
from framewalk.storage.checkpoints import State
from framewalk.training.optimizer.optimizer import Optimizer
from framewalk.training.optimizer.weights import Weights
from framewalk.training.recipe.schema import RlRecipe
from framewalk.training.rl.curriculum import Curriculum, Lesson
from framewalk.training.rl.feedback import Assessment, Feedback
from framewalk.training.session.loop import Metrics
from framewalk.training.sft import Imitation

Statistics = list[tuple[str, list[float]]]


class BaseRlStep(ABC):
    """Each call is one rollout and its updates. Make it before any update: it freezes the starting weights."""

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
        self.start = Weights(model.trained) if objective.needs.reference or recipe.pool.retries else None
        self.reference = self.start if objective.needs.reference else None
        self.old = None if objective.needs.old_decay is None else Weights(model.trained)

    def __call__(self, step: int) -> Metrics:
        recipe, needs = self.recipe, self.objective.needs
        lesson = self.curriculum.draw(step, recipe.rollout.levels)
        model = replace(self.model, card=self.model.card.model_copy(update={"data": lesson.data}))
        assessment, metrics = self._learn(model, lesson, step)
        self.curriculum.record(lesson, assessment.has_signal, assessment.rewards)
        if self.old:
            self.old.follow(min(needs.old_ramp * step, needs.old_decay or 0))
        return {**assessment.metrics, **({"stage": lesson.stage} if recipe.curriculum.stages else {}), **metrics}

    @abstractmethod
    def _learn(self, model: Model, lesson: Lesson, step: int) -> tuple[Assessment, Metrics]:
        """Sample the lesson's tasks, assess the videos, and update."""

    def _sampling_weights(self) -> AbstractContextManager[object]:
        return self.old.applied() if self.old else nullcontext()

    def _trained_velocity(self, model: Model) -> Callable[[Condition], Velocity]:
        return model.velocity if self.objective.needs.guidance else model.policy.velocity

    def _batch(
        self, model: Model, condition: Condition, trajectory: Trajectory, advantages: Tensor, noise: Noise
    ) -> Batch:
        device, velocity = model.policy.device, self._trained_velocity(model)
        return Batch(
            replace(trajectory, latents=trajectory.latents.to(device)),
            advantages.to(device),
            noise,
            model.card.sampler.shift,
            velocity(condition),
            self.reference.frozen(velocity(condition)) if self.reference else None,
            self.old.frozen(velocity(condition)) if self.old else None,
        )

    def _add_gradient(self, batch: Batch, is_real: bool, videos: int) -> Statistics:
        """The batch's part of the mean loss over `videos`, of all ranks. One that only keeps ranks in step adds 0."""
        seen: Statistics = []
        for term in self.objective.terms(batch):
            (term.loss.sum() * is_real * ranks.count() / videos).backward()
            seen += [(name, values.float().tolist()) for name, values in term.statistics.items() if is_real]
        return seen

    def _anchor_and_step(self) -> Statistics:
        seen: Statistics = []
        if self.anchor:
            seen.append(("anchor_loss", [self.anchor.backward(self.optimizer.attempts + 1, self.recipe.anchor.weight)]))
        if (norm := self.optimizer.step()) is not None:
            seen.append(("grad_norm", [norm]))
        return seen

    def state_dict(self) -> State:
        return State(self.old.state_dict("old") if self.old else {}, {"curriculum": self.curriculum.state_dict()})

    def load_state_dict(self, state: State) -> None:
        self.curriculum.load_state_dict(state.values["curriculum"])
        if self.old:
            self.old.load_state_dict(state.tensors, "old")


def by_name(statistics: Iterable[tuple[str, list[float]]]) -> dict[str, list[float]]:
    merged: dict[str, list[float]] = defaultdict(list)
    for name, values in statistics:
        merged[name] += values
    return merged


def means(statistics: Statistics) -> Metrics:
    return {name: sum(values) / len(values) for name, values in by_name(statistics).items()}
