"""Settings that are valid, but that the rest of a recipe leaves with nothing to do."""

from collections.abc import Iterator

from framewalk.settings.config import Config
from framewalk.training.recipe.schema import Recipe, RlRecipe


def idle_settings(recipe: Recipe) -> list[str]:
    """A sentence for each."""
    if not isinstance(recipe, RlRecipe):
        return []
    return [f"{key} has no effect, as {reason}" for key, reason in (*_of_curriculum(recipe), *_of_feedback(recipe))]


def _of_curriculum(recipe: RlRecipe) -> Iterator[tuple[str, str]]:
    curriculum, rollout = recipe.curriculum, recipe.rollout
    if curriculum.revisit and rollout.group_size == 1:
        yield "curriculum.revisit", "a group of one video never has spread. Raise rollout.group_size."
    elif 0 < curriculum.revisit * rollout.levels < 1:
        yield "curriculum.revisit", f"that share of {rollout.levels} levels is less than one. Raise it."
    if not curriculum.stages:
        for key in _changed(curriculum, "promote_at", "patience", "review"):
            yield f"curriculum.{key}", "there are no curriculum.stages."
    elif not recipe.uses_reward and not curriculum.patience:
        yield "curriculum.promote_at", "a judge alone gives no reward. Set curriculum.patience, or no stage will end."
    elif not recipe.uses_reward and _changed(curriculum, "promote_at"):
        yield "curriculum.promote_at", "a judge alone gives no reward. Stages end by curriculum.patience."
    if recipe.epochs and recipe.data.path is None:
        yield "epochs", "generated tasks never run out. The run ends at `steps`."


def _of_feedback(recipe: RlRecipe) -> Iterator[tuple[str, str]]:
    if recipe.preferences.method != "rap-walk" and _changed(recipe.preferences, "walk"):
        yield "preferences.walk", f"the method is {recipe.preferences.method}."
    if _changed(recipe.reward, "weights") and not recipe.reward.is_verifier:
        yield "reward.weights", f"they are the verifier's, and the reward is {recipe.reward.name}."


def _changed(section: Config, *keys: str) -> list[str]:
    """Those that differ from their defaults. A stored recipe spells out every key, so being set says nothing."""
    return [key for key in keys if getattr(section, key) != type(section).model_fields[key].default]
