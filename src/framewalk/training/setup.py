"""Putting a recipe's parts together into the step that a session repeats."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Generic

from framewalk.data import Dataset, Demonstrations
from framewalk.evaluation.scorer import Scorer
from framewalk.models.model import Model
from framewalk.runtime import ranks
from framewalk.storage.runs import Run
from framewalk.training.latents import Latents
from framewalk.training.optimizer.optimizer import Optimizer
from framewalk.training.recipe.reading import AnyRecipe
from framewalk.training.session.loop import Step
from framewalk.training.session.videos import RolloutLogger


class Setup(ABC, Generic[AnyRecipe]):
    """The parts that need no model, which are made first so that their mistakes show first."""

    def __init__(self, recipe: AnyRecipe, dataset: Dataset) -> None:
        self.recipe, self.datasets = recipe, recipe.stage_datasets(dataset)
        self.scorer = Scorer(recipe.reward)
        self.rollout_logger = RolloutLogger(self.scorer)

    @abstractmethod
    def step(self, model: Model, optimizer: Optimizer, run: Run, label: str | None = None) -> Step: ...

    def prompts(self, steps: int) -> set[str]:
        """Those that so many steps will meet."""
        return set(self._demonstrations.prompts() if self.recipe.imitates else ())

    @cached_property
    def data_digests(self) -> list[str]:
        """Of each stage's training files. The first rank reads them for all."""
        return ranks.on_main(lambda: [dataset.source("train", 0).digest() for dataset in self.datasets])

    @cached_property
    def _demonstrations(self) -> Demonstrations:
        return self.datasets[0].demonstrations(self.recipe.card.demonstrations)

    def _encode_demonstrations(self, model: Model, run: Run, label: str | None) -> Latents:
        # Files are numbered, and changed data would give the numbers to other videos.
        return Latents(model, self._demonstrations, run.cache / self.data_digests[0][:16], label)
