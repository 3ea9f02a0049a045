"""Making the parts of an RL step from its recipe."""

from dataclasses import replace

from framewalk.data import Dataset
from framewalk.models.model import Model
from framewalk.rewards.judges import build_judge
from framewalk.storage.runs import Run
from framewalk.training.optimizer.optimizer import Optimizer
from framewalk.training.rl.curriculum import Curriculum
from framewalk.training.rl.feedback import Feedback
from framewalk.training.rl.judging import Judging
from framewalk.training.rl.minibatch import OnPolicy
from framewalk.training.rl.recipe import RlRecipe
from framewalk.training.rl.replay import ReplayBuffer
from framewalk.training.rl.step import RlStep
from framewalk.training.setup import Setup
from framewalk.training.sft import Imitation


class RlSetup(Setup[RlRecipe]):
    def __init__(self, recipe: RlRecipe, dataset: Dataset) -> None:
        super().__init__(recipe, dataset)
        self._objective = recipe.build_objective()
        self._judge = build_judge(recipe.judge) if recipe.judge else None

    def prompts(self, steps: int) -> set[str]:
        sources = [dataset.source("train", self.recipe.seed) for dataset in self.datasets]
        sampler = self.recipe.sampler
        negative = {sampler.negative_prompt} if sampler.guidance != 1 else set()
        return (super().prompts(steps) | negative).union(
            *(source.prompts(steps * self.recipe.rollout.levels) for source in sources)
        )

    def step(self, model: Model, optimizer: Optimizer, run: Run, label: str | None = None) -> RlStep:
        recipe = self.recipe
        model = replace(model, decoder=recipe.rollout.decoder.build(model.policy))
        feedback = Feedback(
            reward=self.scorer.reward if recipe.uses_reward else None,
            judging=None if self._judge is None else Judging(self._judge, recipe.preferences, run.graphs),
            min_spread=recipe.update.min_spread,
            schedule=recipe.reward_schedule,
            successes=self._objective.needs.successes,
            logger=self.rollout_logger,
        )
        curriculum = Curriculum(recipe.curriculum, self.datasets, recipe.seed)
        selection = ReplayBuffer(recipe.pool, recipe.seed) if recipe.pool.size else OnPolicy(recipe.update)
        anchor = self._anchor(model, run, label) if recipe.imitates else None
        return RlStep(recipe, model, optimizer, curriculum, feedback, selection, self._objective, anchor)

    def _anchor(self, model: Model, run: Run, label: str | None) -> Imitation:
        recipe, anchor, latents = self.recipe, self.recipe.anchor, self._encode_demonstrations(model, run, label)
        return Imitation(
            model, latents, recipe.seed, anchor.batch_size, recipe.update.batch_size, anchor.target, anchor.max_time
        )
