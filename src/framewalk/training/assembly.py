"""Putting a recipe's parts together into the step that a session repeats."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property

from framewalk.data import Dataset, Demonstrations
from framewalk.evaluation.scorer import Scorer
from framewalk.models.model import Model
from framewalk.rewards.judges import build_judge
from framewalk.runtime import ranks
from framewalk.storage.runs import Run
from framewalk.training.latents import Latents
from framewalk.training.optimizer.optimizer import Optimizer
from framewalk.training.recipe.schema import Recipe, RlRecipe, SftRecipe
from framewalk.training.rl.curriculum import Curriculum
from framewalk.training.rl.feedback import Feedback
from framewalk.training.rl.judging import Judging
from framewalk.training.rl.pooled import PooledStep
from framewalk.training.rl.step import RlStep
from framewalk.training.session.loop import Step
from framewalk.training.session.videos import Onlooker
from framewalk.training.sft import Imitation, SftStep


class Assembly(ABC):
    """The parts that need no model, which are made first so that their mistakes show first."""

    def __init__(self, recipe: Recipe, datasets: list[Dataset]) -> None:
        """`datasets` has one for each stage of the curriculum."""
        self._card, self._datasets = recipe.card, datasets
        self.scorer = Scorer(recipe.reward)
        self.onlooker = Onlooker(self.scorer)

    @staticmethod
    def of(recipe: SftRecipe | RlRecipe, dataset: Dataset) -> "Assembly":
        return _SftAssembly(recipe, dataset) if isinstance(recipe, SftRecipe) else _RlAssembly(recipe, dataset)

    @abstractmethod
    def prompts(self, steps: int) -> set[str]:
        """Those that so many steps will meet."""

    @abstractmethod
    def step(self, model: Model, optimizer: Optimizer, run: Run, label: str | None = None) -> Step: ...

    @cached_property
    def _demonstrations(self) -> Demonstrations:
        return Demonstrations(self._datasets[0], self._card.demonstrations)

    @cached_property
    def data_digests(self) -> list[str]:
        """Of each stage's training files. The first rank reads them for all."""
        return ranks.on_main(lambda: [dataset.source("train", 0).digest() for dataset in self._datasets])

    def _encode_demonstrations(self, model: Model, run: Run, label: str | None) -> Latents:
        # Files are numbered, and changed data would give the numbers to other videos.
        folder = run.cache / self.data_digests[0][:16]
        return Latents(model, self._demonstrations, folder, label)


class _SftAssembly(Assembly):
    def __init__(self, recipe: SftRecipe, dataset: Dataset) -> None:
        super().__init__(recipe, [dataset])
        self._recipe = recipe

    def prompts(self, steps: int) -> set[str]:
        return set(self._demonstrations.prompts())

    def step(self, model: Model, optimizer: Optimizer, run: Run, label: str | None = None) -> Step:
        recipe, latents = self._recipe, self._encode_demonstrations(model, run, label)
        micro_batch = recipe.micro_batch or recipe.batch_size
        imitation = Imitation(model, latents, recipe.seed, recipe.batch_size, micro_batch, recipe.target)
        return SftStep(imitation, optimizer)


class _RlAssembly(Assembly):
    def __init__(self, recipe: RlRecipe, dataset: Dataset) -> None:
        super().__init__(recipe, recipe.curriculum.datasets_of_stages(dataset))
        self._recipe, self._objective = recipe, recipe.build_objective()
        self._judging = Judging(build_judge(recipe.judge), recipe.preferences) if recipe.judge else None

    def prompts(self, steps: int) -> set[str]:
        recipe = self._recipe
        sources = [dataset.source("train", recipe.seed) for dataset in self._datasets]
        drawn = set[str]().union(*(source.prompts(steps * recipe.rollout.levels) for source in sources))
        return drawn | set(self._demonstrations.prompts() if recipe.anchor.weight else ())

    def step(self, model: Model, optimizer: Optimizer, run: Run, label: str | None = None) -> Step:
        recipe = self._recipe
        model = replace(model, decoder=recipe.rollout.decoder.build(model.policy))
        feedback = Feedback(
            reward=self.scorer.reward if recipe.uses_reward else None,
            judging=self._judging and replace(self._judging, folder=run.graphs),
            min_spread=recipe.update.min_spread,
            schedule=recipe.reward_schedule,
            successes=self._objective.needs.successes,
            onlooker=self.onlooker,
        )
        curriculum = Curriculum(recipe.curriculum, self._datasets, recipe.seed)
        anchor = None
        if recipe.anchor.weight:
            latents = self._encode_demonstrations(model, run, label)
            batch_size, micro_batch = recipe.anchor.batch_size, recipe.update.batch_size
            anchor = Imitation(
                model, latents, recipe.seed, batch_size, micro_batch, recipe.anchor.target, recipe.anchor.max_time
            )
        kind_of_step = PooledStep if recipe.pool.size else RlStep
        return kind_of_step(recipe, model, optimizer, self._objective, feedback, curriculum, anchor)
