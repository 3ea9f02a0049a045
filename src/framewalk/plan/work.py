"""The work that a recipe asks for, in a step and outside its steps."""

import math

from framewalk.models.cost import Cost, Work
from framewalk.training.footprint import reward_decoding
from framewalk.training.recipe.base import Recipe


def step_work(recipe: Recipe, cost: Cost, ranks: int = 1, clips: float | None = None) -> dict[str, Work]:
    """Of each phase on the busiest of `ranks`, if every group has a signal."""
    load = recipe.workload(ranks, clips)
    pictures = load.encoded_pictures * _picture(recipe, cost)
    rollout = {
        "sampling": load.denoising_steps * _denoising_step(recipe, cost) + pictures,
        "decoding": load.sampled_clips * reward_decoding(load, cost).work,
    }
    update = load.trained_passes * (cost.forward + cost.backward) + load.frozen_passes * cost.forward
    return (rollout if load.sampled_clips else {}) | {"update": update}


def other_work(
    recipe: Recipe, cost: Cost, ranks: int, steps: int, demonstrations: int, prompts: int, clips: float
) -> dict[str, Work]:
    """Of the whole run, on the busiest of `ranks`. Each encodes every prompt. An episode takes so many `clips`."""
    validations = 1 + recipe.starts_trained
    validations += steps // recipe.validation.every if recipe.validation.every else 0
    pictures = (1 if recipe.model.carries_latents else clips) * _picture(recipe, cost)
    sampled = pictures + clips * (recipe.sampler.steps * _denoising_step(recipe, cost) + cost.parts.decoding.work)
    return {
        "validation": validations * math.ceil(recipe.validation.levels / ranks) * sampled,
        "demonstrations": math.ceil(demonstrations / ranks) * (pictures + clips * cost.parts.encoding.work),
        "prompts": prompts * cost.parts.prompt.work,
    }


def _denoising_step(recipe: Recipe, cost: Cost) -> Work:
    """Guidance runs the network with the prompt and without."""
    return (2 if recipe.sampler.guidance > 1 else 1) * cost.forward


def _picture(recipe: Recipe, cost: Cost) -> Work:
    return Work() if recipe.data.from_text else cost.parts.picture.work
