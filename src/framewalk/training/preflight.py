"""All that can be refused before a run's folder is made or a weight is loaded."""

import itertools
import math
from collections import deque

from framewalk.datasets import Dataset, Source
from framewalk.datasets.demonstrations import Demonstrations
from framewalk.models.store import is_lora
from framewalk.models.wan.adapter import check_fit
from framewalk.models.wan.architecture import WanConfig, read_architecture
from framewalk.models.wan.lora_files import read_lora
from framewalk.puzzles import animation
from framewalk.rewards.judges.simulated import Simulation
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import progress, warn
from framewalk.training.recipe import Recipe, RlRecipe
from framewalk.training.trackers import check_trackers


def check_settings(recipe: Recipe) -> None:
    for data in recipe.curriculum.data_of_stages(recipe.data) if isinstance(recipe, RlRecipe) else [recipe.data]:
        recipe.model.check_video_size(*data.video_size)
    check_trackers(recipe.trackers)
    if isinstance(recipe.model, WanConfig) and recipe.init and recipe.init.exists() and is_lora(recipe.init):
        check_fit(read_architecture(recipe.model.base).skeleton(), read_lora(recipe.init), recipe.init)
    if isinstance(recipe, RlRecipe) and recipe.videos_per_step < ranks.count():
        raise FramewalkError(f"A rollout has fewer videos than the {ranks.count()} ranks. Raise rollout.levels.")


def check_data(recipe: Recipe, dataset: Dataset, label: str | None = None) -> int:
    """Read every task that RL will draw, so that a broken one stops the run now. Returns the steps to train."""
    source = dataset.source("train", recipe.seed)
    _check_conditioning(recipe, has_picture=source.task(0).image is not None)
    if not isinstance(recipe, RlRecipe):
        return _steps(recipe, len(Demonstrations(dataset, recipe.card.demonstrations)) / recipe.videos_per_step)
    steps = _steps(recipe, source.count and source.count / recipe.rollout.levels)
    _check_tasks(recipe, source, min(source.count or 1, steps * recipe.rollout.levels), label)
    if recipe.anchor.weight or not (recipe.init or isinstance(recipe.model, WanConfig)):
        Demonstrations(dataset, recipe.card.demonstrations)
    return steps


def _steps(recipe: Recipe, per_epoch: float | None) -> int:
    return min(recipe.steps, math.ceil(recipe.epochs * per_epoch)) if recipe.epochs and per_epoch else recipe.steps


def _check_conditioning(recipe: Recipe, has_picture: bool) -> None:
    is_given = has_picture and not recipe.data.from_text
    if not isinstance(recipe.model, WanConfig):
        if not is_given:
            raise FramewalkError(
                "nano generates from a first picture. Give each task an image, and unset data.from_text."
            )
    elif is_given and not read_architecture(recipe.model.base).takes_image:
        raise FramewalkError(f"{recipe.model.base} generates from text alone. Set data.from_text=true.")


def _check_tasks(recipe: RlRecipe, source: Source, count: int, label: str | None) -> None:
    name = recipe.reward.name if recipe.uses_reward else None
    needs_level = (recipe.uses_reward and recipe.reward.needs_level) or isinstance(recipe.judge, Simulation)
    too_long = 0
    with progress(label and "Checking the data", count) as advance:
        for task in map(source.task, range(count)):
            if needs_level and task.level is None:
                raise FramewalkError(
                    f"{recipe.data.path}: {task.key} has no level to verify against. Give it a state, or choose "
                    "another reward.name or a judge."
                )
            if name in ("vrbench", "embedding"):
                if not task.solutions:
                    raise FramewalkError(f"{recipe.data.path}: {task.key} has no video for the {name} reward. Add one.")
                deque(itertools.chain(*task.solutions), maxlen=0)
            too_long += bool(task.level and not animation.fits(task.level.shortest, recipe.data.frames, None))
            advance()
    if too_long:
        warn(f"{too_long} of {count} routes are too long for {recipe.data.frames} frames. Raise data.frames.")
