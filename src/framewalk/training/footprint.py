"""The GPU memory that a recipe needs on each rank, and how many blocks it has room to keep."""

import math
from bisect import bisect_right
from dataclasses import dataclass

import torch

from framewalk.models.cost import Cost, Use
from framewalk.models.policy import MemoryConfig
from framewalk.runtime import ranks
from framewalk.training.recipe.schema import RlRecipe, SftRecipe
from framewalk.training.rl.passes import passes_of

FP32_BYTES = 4
COPIES_FOR_ADAM = 4
"""Of each trained weight: itself, its gradient and two moments."""
USABLE_SHARE = 0.85
"""Of a card's memory. The rest is for CUDA itself, its libraries' workspaces, and fragmentation."""


@dataclass(frozen=True)
class Footprint:
    """Bytes."""

    resident: dict[str, int]
    in_a_step: dict[str, int]
    """What each phase adds to the resident. Phases never meet."""
    between_steps: dict[str, int]
    text_encoder: int
    """It is gone before the rest is loaded."""

    @property
    def step(self) -> int:
        return sum(self.resident.values()) + max(self.in_a_step.values())

    @property
    def peak(self) -> int:
        return max(self.step, sum(self.resident.values()) + max(self.between_steps.values()), self.text_encoder)


def costs(recipe: SftRecipe | RlRecipe) -> list[Cost]:
    """Of each stage of the curriculum."""
    stages = recipe.curriculum.data_of_stages(recipe.data) if isinstance(recipe, RlRecipe) else [recipe.data]
    return [recipe.model.cost(*data.video_size, recipe.memory) for data in stages]


def footprint(recipe: SftRecipe | RlRecipe, rank_count: int) -> Footprint:
    """Of the stage that needs most."""
    return max((_footprint(recipe, cost, rank_count) for cost in costs(recipe)), key=lambda found: found.peak)


def reward_decoding(recipe: RlRecipe, cost: Cost) -> Use:
    """A plug-in is charged as the codec."""
    return cost.parts.bf16_decoding if recipe.rollout.decoder.name == "bf16" else cost.parts.decoding


def _footprint(recipe: SftRecipe | RlRecipe, cost: Cost, rank_count: int) -> Footprint:
    parts, offload = cost.parts, recipe.memory.offload
    own_videos = math.ceil(recipe.videos_per_step / rank_count)

    def at_work(use: Use, weights: Use) -> int:
        return use.working_bytes + (weights.weight_bytes if offload else 0)

    def training(batch_size: int, passes: int = 1) -> int:
        return batch_size * (passes * cost.activation_bytes + cost.backward_bytes)

    between_steps = {
        "validation": max(recipe.sampler.batch_size * cost.sampling_bytes, at_work(parts.decoding, parts.decoding)),
    }
    if isinstance(recipe, SftRecipe) or recipe.anchor.weight:
        between_steps["encoding"] = at_work(parts.encoding, parts.decoding)
    codecs = parts.decoding.weight_bytes + parts.picture.weight_bytes
    second_stream = 0
    if isinstance(recipe, SftRecipe):
        in_a_step = {"activations": training(min(recipe.micro_batch or own_videos, own_videos))}
    else:
        decoder = reward_decoding(recipe, cost)
        codecs += decoder.weight_bytes if recipe.rollout.decoder.name == "bf16" else 0
        sampling, decoding = min(recipe.rollout.batch_size, own_videos) * cost.sampling_bytes, at_work(decoder, decoder)
        if recipe.rollout.overlap:  # what a stream has used stays reserved for it, through the update too
            second_stream, decoding = decoding, 0
        trained = math.ceil(recipe.pool.batch_size / rank_count) if recipe.pool.size else own_videos
        anchor = math.ceil(recipe.anchor.batch_size / rank_count) if recipe.anchor.weight else 0
        in_a_step = {
            "activations": max(
                training(min(recipe.update.batch_size, trained), passes_of(recipe).at_once),
                training(min(recipe.update.batch_size, anchor)),
            ),
            "sampling": max(sampling, at_work(parts.picture, parts.decoding)),
            "decoding": decoding,
        }
    resident = _weights(recipe, cost, rank_count) | {"vae_weights": 0 if offload else codecs}
    resident |= {"decoding_stream": second_stream} if second_stream else {}
    return Footprint(resident, in_a_step, between_steps, 0 if offload else parts.prompt.weight_bytes)


def _weights(recipe: SftRecipe | RlRecipe, cost: Cost, rank_count: int) -> dict[str, int]:
    copies = COPIES_FOR_ADAM + bool(recipe.optimizer.average_decay)
    if isinstance(recipe, RlRecipe):
        needs = recipe.build_objective().needs
        copies += bool(needs.reference or recipe.pool.retries) + (needs.old_decay is not None)
    shards = rank_count if recipe.memory.shard else 1
    trained_shards = 1 if cost.frozen_bytes else shards  # an adapter stays whole
    block = (cost.frozen_bytes or cost.value_bytes * cost.parameters) // (cost.blocks or 1)
    gathered = 3 * block if shards > 1 else 0  # the one at work, and the next as it arrives and is copied out
    return {
        "frozen_weights": cost.frozen_bytes // shards + gathered,
        "trained_weights": FP32_BYTES * copies * cost.trained_parameters // trained_shards,
    }


def fit_blocks(recipe: SftRecipe | RlRecipe, gpu_bytes: float, rank_count: int) -> MemoryConfig:
    """The recipe's `memory`, with `kept_blocks: auto` made the most that fit."""
    if recipe.memory.kept_blocks != "auto":
        return recipe.memory

    def keeping(blocks: int) -> MemoryConfig:
        return recipe.memory.model_copy(update={"kept_blocks": blocks})

    def bytes_of_the_update(blocks: int) -> int:
        tried = recipe.model_copy(update={"memory": keeping(blocks)})
        stages = [_footprint(tried, cost, rank_count) for cost in costs(tried)]
        return max(sum(stage.resident.values()) + stage.in_a_step["activations"] for stage in stages)

    choices = range(1, costs(recipe)[0].blocks + 1)
    return keeping(bisect_right(choices, USABLE_SHARE * gpu_bytes, key=bytes_of_the_update))


def fitted_memory(recipe: SftRecipe | RlRecipe, device: torch.device) -> MemoryConfig:
    """For what is free on the ranks' devices now, before the model is loaded. On a CPU, `auto` keeps no block."""
    if recipe.memory.kept_blocks != "auto":
        return recipe.memory
    ranks.connect(device)
    free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0
    return fit_blocks(recipe, min(ranks.gather([free])), ranks.count())
