"""Resuming a run that was begun under an earlier version of the verifier."""

from collections.abc import Sequence
from typing import TypeVar

from framewalk.datasets import Task
from framewalk.rewards import VERIFIER_VERSION, PuzzleReward
from framewalk.rewards.needs import needs_of, unmet_needs
from framewalk.runtime.progress import warn
from framewalk.storage.runs import Run
from framewalk.training.recipe import Recipe

AnyRecipe = TypeVar("AnyRecipe", bound=Recipe)


def began_under_first_verifier(run: Run) -> bool:
    return run.recipe_file.is_file() and run.verifier() == 1


def with_own_weights(recipe: AnyRecipe) -> AnyRecipe:
    """Under version 1, the preset `default` had the weights that are now called `v1`."""
    if recipe.reward.weights.preset != "default":
        return recipe
    weights = recipe.reward.weights.model_copy(update={"preset": "v1"})
    return recipe.model_copy(update={"reward": recipe.reward.model_copy(update={"weights": weights})})


def warn_of_earlier_verifier(run: Run, tasks: Sequence[Task]) -> None:
    is_verified = any(not unmet_needs(needs_of(PuzzleReward), task) for task in tasks)
    if is_verified and (version := run.verifier()) != VERIFIER_VERSION:
        warn(
            f"the verifier has changed since {run.path} began, from version {version} to {VERIFIER_VERSION}. "
            "The run keeps its reward's weights, but the same video may now get another verdict."
        )
