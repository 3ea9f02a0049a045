"""Putting a recipe's parts together into the step that a session repeats."""

from dataclasses import replace

from framewalk.evaluation.scorer import Scorer
from framewalk.models.model import Model
from framewalk.rewards.judges import build_judge
from framewalk.storage.runs import Run
from framewalk.training.data import TrainingData
from framewalk.training.latents import Latents
from framewalk.training.optimizer.optimizer import Optimizer
from framewalk.training.rl.curriculum import Curriculum
from framewalk.training.rl.feedback import Feedback
from framewalk.training.rl.judging import Judging
from framewalk.training.rl.recipe import RlRecipe
from framewalk.training.rl.replay import ReplayBuffer
from framewalk.training.rl.step import RlStep
from framewalk.training.session.videos import RolloutLogger
from framewalk.training.sft import Imitation, SftRecipe, SftStep


class Setup:
    """The parts that need no model are made at once, so that their mistakes show first."""

    def __init__(self, data: TrainingData) -> None:
        self.data, self.recipe, self.scorer = data, data.recipe, Scorer(data.recipe.reward)
        self.rollout_logger = RolloutLogger(self.recipe.reward)
        if isinstance(self.recipe, RlRecipe):
            self._objective = self.recipe.build_objective()
            self._judge = build_judge(self.recipe.judge) if self.recipe.judge else None

    def step(self, model: Model, run: Run, label: str | None = None) -> SftStep | RlStep:
        recipe, optimizer = self.recipe, Optimizer(model.trained, self.recipe.optimizer)
        if isinstance(recipe, SftRecipe):
            sizes = recipe.batch_size, recipe.micro_batch or recipe.batch_size
            latents = self._latents(model, run, label)
            return SftStep(
                Imitation(model, latents, recipe.seed, *sizes, recipe.target, recipe.shift),
                optimizer,
            )

        assert isinstance(recipe, RlRecipe)
        model = replace(model, decoder=recipe.rollout.decoder.build(model.policy))
        curriculum = Curriculum(recipe.curriculum, self.data.stages, recipe.seed)
        feedback = Feedback(
            reward=self.scorer.reward if recipe.uses_reward else None,
            judging=None if self._judge is None else Judging(self._judge, recipe.preferences, run.graphs),
            min_spread=recipe.update.min_spread,
            schedule=recipe.reward_schedule,
            successes=self._objective.needs.successes,
            logger=self.rollout_logger,
        )
        replay, anchor = ReplayBuffer(recipe.pool, recipe.seed) if recipe.pool.size else None, None
        if recipe.imitates:
            sizes, latents = (recipe.anchor.batch_size, recipe.update.batch_size), self._latents(model, run, label)
            config, shift = recipe.anchor, recipe.shift
            anchor = Imitation(model, latents, recipe.seed, *sizes, config.target, shift, config.max_time)
        return RlStep(recipe, model, optimizer, curriculum, feedback, self._objective, replay, anchor)

    def _latents(self, model: Model, run: Run, label: str | None) -> Latents:
        # Files are numbered, and changed data would give the numbers to other videos.
        return Latents(model, self.data.demonstrations, run.cache / self.data.digests[0][:16], label)
