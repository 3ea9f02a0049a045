"""`plan`: check a recipe and its data, and estimate its cost, without loading a weight."""

import math
from typing import Any

from framewalk.flow.objective import Needs
from framewalk.kinds import Dataset, Demonstrations
from framewalk.models.cost import Cost
from framewalk.models.store import has_model, is_lora
from framewalk.training.idle_settings import idle_settings
from framewalk.training.preflight import check_data, check_settings
from framewalk.training.recipe import RlRecipe, SftRecipe

VERSION = 1
FP32_BYTES = 4
COPIES_FOR_ADAM = 4
"""Of each trained weight: itself, its gradient and two moments."""


def plan(recipe: SftRecipe | RlRecipe, ranks: int = 1) -> dict[str, Any]:
    """Memory is for each of `ranks` GPUs; FLOPs are the network's, over all."""
    check_settings(recipe)
    needs = recipe.build_objective().needs if isinstance(recipe, RlRecipe) else Needs()
    notes, steps, per_epoch = idle_settings(recipe), None, None
    if recipe.init and not (has_model(recipe.init) or is_lora(recipe.init)):
        notes.append(f"There is no model in {recipe.init} yet. Train it first, or set init.")
    if recipe.data.path and not recipe.data.path.exists():
        notes.append(f"The data is not in {recipe.data.path} yet, so it was not checked.")
    else:
        steps = check_data(recipe, dataset := Dataset(recipe.data), "plan")
        per_epoch = epoch_size(recipe, dataset)
    cost = recipe.model.cost(*recipe.data.video_size, recipe.memory)
    return {
        "version": VERSION,
        "kind": recipe.kind,
        "model": recipe.model.label,
        "video": dict(zip(("frames", "height", "width"), recipe.data.video_size, strict=True)),
        "tokens": cost.tokens,
        "parameters": {"all": cost.parameters, "trained": cost.trained_parameters},
        "tasks": per_epoch,
        "steps": steps,
        "videos_per_step": recipe.videos_per_step,
        "flops": {"forward": cost.forward_flops, "iteration": iteration_flops(recipe, needs, cost)},
        "gpu_bytes": _gpu_bytes(recipe, needs, cost, ranks),
        "trajectory_bytes": _trajectory_bytes(recipe, needs, cost) // ranks,
        "notes": notes,
    }


def epoch_size(recipe: SftRecipe | RlRecipe, dataset: Dataset) -> int | None:
    if isinstance(recipe, SftRecipe):
        return len(Demonstrations(dataset, recipe.card.demonstrations))
    return dataset.source("train", recipe.seed).count


def iteration_flops(recipe: SftRecipe | RlRecipe, needs: Needs, cost: Cost) -> float:
    """If every group has a signal."""
    forward = cost.forward_flops
    there_and_back = forward + cost.backward_flops
    if isinstance(recipe, SftRecipe):
        return recipe.batch_size * there_and_back
    rollout, update, videos = recipe.rollout, recipe.update, recipe.videos_per_step

    shared_steps = rollout.latest_start / 2 if rollout.shared_noise else 0
    sampling_passes = videos * (rollout.steps - shared_steps) + rollout.levels * shared_steps
    sampling = _branches(recipe, is_guided=True) * sampling_passes * forward

    trained_videos = rollout.levels if needs.successes else videos
    terms = rollout.stochastic_steps if needs.transitions else getattr(recipe.objective, "draws", 1)
    one_term = _branches(recipe, needs.guidance) * (there_and_back + _frozen_models(needs) * forward)
    training = update.passes * trained_videos * terms * one_term

    anchor_videos = update.passes * update.per_rollout * recipe.anchor.batch_size if recipe.anchor.weight else 0
    return sampling + training + anchor_videos * there_and_back


def _branches(recipe: SftRecipe | RlRecipe, is_guided: bool) -> int:
    """Guidance runs the network with the prompt and without."""
    return 2 if is_guided and isinstance(recipe, RlRecipe) and recipe.sampler.guidance > 1 else 1


def _frozen_models(needs: Needs) -> int:
    return needs.reference + (needs.old_decay is not None)


def _gpu_bytes(recipe: SftRecipe | RlRecipe, needs: Needs, cost: Cost, ranks: int) -> dict[str, int]:
    """`peak` is what stays, plus the larger of a training pass and the codec's work, which never meet."""
    shards = ranks if recipe.memory.shard else 1
    trained_shards = 1 if cost.frozen_bytes else shards  # an adapter stays whole
    copies = COPIES_FOR_ADAM + _frozen_models(needs) + bool(recipe.optimizer.average_decay)
    resident = {
        "frozen_weights": cost.frozen_bytes // shards,
        "trained_weights": FP32_BYTES * copies * cost.trained_parameters // trained_shards,
        "vae_weights": cost.codec_bytes,
    }
    batch = (recipe.micro_batch or recipe.batch_size) if isinstance(recipe, SftRecipe) else recipe.update.batch_size
    passes = min(batch, math.ceil(recipe.videos_per_step / ranks)) * _branches(recipe, needs.guidance)
    passing = {"activations": passes * cost.activation_bytes, "decoding": cost.decoding_bytes}
    return resident | passing | {"peak": sum(resident.values()) + max(passing.values())}


def _trajectory_bytes(recipe: SftRecipe | RlRecipe, needs: Needs, cost: Cost) -> int:
    """The clean latent; and for replay the window's first, and each step's mean and result."""
    if isinstance(recipe, SftRecipe):
        return 0
    latents = 2 + 2 * recipe.rollout.stochastic_steps if needs.transitions else 1
    return recipe.videos_per_step * latents * FP32_BYTES * cost.latent_values
