"""Putting a recipe's parts together into the step that a session repeats."""

from dataclasses import dataclass, replace
from typing import Self

from framewalk.datasets import Dataset
from framewalk.datasets.demonstrations import Demonstrations
from framewalk.evaluation.scorer import Scorer
from framewalk.flow.objective import Needs, Objective
from framewalk.models.model import Model
from framewalk.rewards.judges import build_judge
from framewalk.rewards.judges.vlm import VlmJudge
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.plugins import Plugin
from framewalk.storage.runs import Run
from framewalk.training.curriculum import Curriculum
from framewalk.training.feedback import Feedback
from framewalk.training.latents import Latents
from framewalk.training.optimizer import Optimizer
from framewalk.training.recipe import RlRecipe, SftRecipe
from framewalk.training.rl import RlStep
from framewalk.training.session import Step
from framewalk.training.sft import Imitation, SftStep


def build_objective(recipe: RlRecipe) -> Objective:
    config = recipe.objective
    objective: Objective = config.check("terms", 1)() if isinstance(config, Plugin) else config
    if not isinstance(getattr(objective, "needs", None), Needs):
        raise FramewalkError(f"{config.name} must have `needs`, a framewalk.Needs. Add it.")
    if recipe.rollout.group_size == 1 and (recipe.judge or not objective.needs.successes):
        raise FramewalkError("rollout.group_size is 1, so there is nothing to compare a video with. Raise it.")
    if objective.needs.transitions and not recipe.rollout.noise_level:
        raise FramewalkError(f"{config.name} trains on stochastic steps. Raise rollout.noise_level above 0.")
    if (objective.needs.successes or recipe.reward_schedule) and not recipe.uses_reward:
        raise FramewalkError("Successes and reward_schedule need the reward. Lower preferences.weight, or unset judge.")
    return objective


@dataclass(frozen=True)
class Assembly:
    """The parts that need no model, which are made first so that their mistakes show first."""

    recipe: SftRecipe | RlRecipe
    dataset: Dataset
    scorer: Scorer
    learning: tuple[Objective, Feedback] | None

    @classmethod
    def of(cls, recipe: SftRecipe | RlRecipe, dataset: Dataset) -> Self:
        scorer = Scorer(recipe.reward)
        if isinstance(recipe, SftRecipe):
            return cls(recipe, dataset, scorer, None)
        objective = build_objective(recipe)
        feedback = Feedback(
            reward=scorer.reward if recipe.uses_reward else None,
            judge=build_judge(recipe.judge) if recipe.judge else None,
            settings=recipe.preferences,
            min_spread=recipe.update.min_spread,
            schedule=recipe.reward_schedule,
            successes=objective.needs.successes,
        )
        if isinstance(feedback.judge, VlmJudge):
            feedback.judge.check()
        return cls(recipe, dataset, scorer, (objective, feedback))

    def step(
        self, model: Model, optimizer: Optimizer, run: Run, steps: int, label: str | None
    ) -> tuple[Step, set[str]]:
        """The step, and the prompts that it will meet in that many calls."""
        recipe = self.recipe

        def encode() -> Latents:
            # Files are numbered, and changed data would give the numbers to other videos.
            folder = run.cache / self.dataset.source("train", 0).fingerprint[:16]
            return Latents(model, Demonstrations(self.dataset, recipe.card.demonstrations), folder, label)

        if isinstance(recipe, SftRecipe):
            sizes = recipe.batch_size, recipe.micro_batch or recipe.batch_size
            imitation = Imitation(model, encode(), recipe.seed, *sizes, recipe.target)
            return SftStep(imitation, optimizer), set(imitation.latents.prompts)
        assert self.learning
        curriculum, anchor = Curriculum(recipe.curriculum, self.dataset, recipe.seed), None
        prompts = {prompt for source in curriculum.sources for prompt in source.prompts(steps * recipe.rollout.levels)}
        if recipe.anchor.weight:
            sizes = recipe.anchor.batch_size, recipe.update.batch_size
            anchor = Imitation(model, encode(), recipe.seed, *sizes, recipe.anchor.target)
            prompts |= set(anchor.latents.prompts)
        objective, feedback = self.learning[0], replace(self.learning[1], graphs=run.graphs)
        return RlStep(recipe, model, optimizer, objective, feedback, curriculum, anchor), prompts
