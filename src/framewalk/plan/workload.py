"""The work that a recipe asks for, in a step and outside its steps."""

import math

from framewalk.models.cost import Cost, Work
from framewalk.training.footprint import reward_decoding
from framewalk.training.recipe.schema import RlRecipe, SftRecipe
from framewalk.training.rl.passes import passes_of
from framewalk.training.rl.shared_start import is_worth_sharing


def step_work(recipe: SftRecipe | RlRecipe, cost: Cost, ranks: int = 1) -> dict[str, Work]:
    """Of each phase on the busiest of `ranks`, if every group has a signal."""
    there_and_back = cost.forward + cost.backward
    if isinstance(recipe, SftRecipe):
        return {"update": math.ceil(recipe.batch_size / ranks) * there_and_back}
    rollout, update = recipe.rollout, recipe.update
    videos = math.ceil(recipe.videos_per_step / ranks)
    groups = math.ceil(videos / rollout.group_size)
    shared_steps = 1 + rollout.latest_start / 2 if rollout.shared_noise else 0
    denoising_steps = videos * (rollout.steps - shared_steps) + groups * shared_steps

    trained = rollout.levels if recipe.build_objective().needs.successes else recipe.videos_per_step
    updates, in_each_update = update.passes * update.per_rollout, math.ceil(trained / update.per_rollout / ranks)
    if recipe.pool.size:
        updates, in_each_update = recipe.pool.updates, math.ceil(min(recipe.pool.batch_size, recipe.pool.size) / ranks)
    anchor_videos = math.ceil(recipe.anchor.batch_size / ranks) if recipe.anchor.weight else 0
    return {
        "sampling": denoising_steps * _denoising_step(recipe, cost) + groups * _picture(recipe, cost),
        "decoding": videos * reward_decoding(recipe, cost).work,
        "update": updates * (_training(recipe, cost, in_each_update, ranks) + anchor_videos * there_and_back),
    }


def _training(recipe: RlRecipe, cost: Cost, videos: int, ranks: int) -> Work:
    """Of one rank's videos in one update."""
    passes, needs = passes_of(recipe), recipe.build_objective().needs
    one_video = passes.trained * (cost.forward + cost.backward) + passes.frozen * cost.forward
    groups = math.ceil(videos / recipe.rollout.group_size)
    if not (needs.transitions and is_worth_sharing(recipe, videos, groups, recipe.memory.shard and ranks > 1)):
        return videos * one_video
    spared = (videos - groups) / recipe.rollout.stochastic_steps
    return (videos - spared) * one_video + groups * passes.at_once * cost.forward


def other_work(
    recipe: SftRecipe | RlRecipe, cost: Cost, ranks: int, steps: int, demonstrations: int, prompts: int
) -> dict[str, Work]:
    """Of the whole run, on the busiest of `ranks`. Each rank encodes every prompt, and no chain ends early."""
    validations = 1 + bool(recipe.init or recipe.model.is_pretrained)
    validations += steps // recipe.validation.every if recipe.validation.every else 0
    one_video = _picture(recipe, cost) + recipe.sampler.steps * _denoising_step(recipe, cost) + cost.parts.decoding.work
    return {
        "validation": validations * math.ceil(recipe.validation.levels / ranks) * recipe.data.chain * one_video,
        "demonstrations": math.ceil(demonstrations / ranks) * (_picture(recipe, cost) + cost.parts.encoding.work),
        "prompts": prompts * cost.parts.prompt.work,
    }


def _denoising_step(recipe: SftRecipe | RlRecipe, cost: Cost) -> Work:
    """Guidance runs the network with the prompt and without."""
    return (2 if recipe.sampler.guidance > 1 else 1) * cost.forward


def _picture(recipe: SftRecipe | RlRecipe, cost: Cost) -> Work:
    return Work() if recipe.data.from_text else cost.parts.picture.work
