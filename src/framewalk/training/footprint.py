"""The GPU memory that a recipe needs on each rank, and how many blocks it has room to keep."""

from bisect import bisect_right
from dataclasses import dataclass

import torch

from framewalk.models.cost import Cost, Use
from framewalk.models.policy import MemoryConfig
from framewalk.runtime import ranks
from framewalk.training.recipe.base import Recipe
from framewalk.training.recipe.workload import Workload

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


def _costs(recipe: Recipe, memory: MemoryConfig) -> list[Cost]:
    """Of each stage of the curriculum."""
    return [recipe.model.cost(*data.video_size, memory) for data in recipe.stages]


def footprint(recipe: Recipe, rank_count: int) -> Footprint:
    """Of the stage that needs most."""
    load = recipe.workload(rank_count)
    stages = (_footprint(recipe, load, cost, rank_count) for cost in _costs(recipe, recipe.memory))
    return max(stages, key=lambda found: found.peak)


def reward_decoding(load: Workload, cost: Cost) -> Use:
    """A plug-in is charged as the codec."""
    return cost.parts.bf16_decoding if load.decodes_in_bf16 else cost.parts.decoding


def _footprint(recipe: Recipe, load: Workload, cost: Cost, rank_count: int) -> Footprint:
    parts, offload, decoder = cost.parts, recipe.memory.offload, reward_decoding(load, cost)

    def at_work(use: Use, weights: Use) -> int:
        return use.working_bytes + (weights.weight_bytes if offload else 0)

    codecs = parts.decoding.weight_bytes + parts.picture.weight_bytes + load.decodes_in_bf16 * decoder.weight_bytes
    resident = _weights(recipe, load, cost, rank_count) | {"vae_weights": 0 if offload else codecs}

    batches = (
        videos * (passes * cost.activation_bytes + cost.backward_bytes) for videos, passes in load.backward_batches
    )
    in_a_step = {"activations": max(batches)}
    if load.sampled_clips:
        in_a_step["sampling"] = max(load.sampling_batch * cost.sampling_bytes, at_work(parts.picture, parts.decoding))
        in_a_step["decoding"] = at_work(decoder, decoder)
    if load.overlaps:  # what a stream has used stays reserved for it, through the update too
        resident["decoding_stream"] = in_a_step.pop("decoding")

    sampling = recipe.sampler.batch_size * cost.sampling_bytes
    between_steps = {"validation": max(sampling, at_work(parts.decoding, parts.decoding))}
    if recipe.imitates:
        between_steps["encoding"] = at_work(parts.encoding, parts.decoding)
    return Footprint(resident, in_a_step, between_steps, 0 if offload else parts.prompt.weight_bytes)


def _weights(recipe: Recipe, load: Workload, cost: Cost, rank_count: int) -> dict[str, int]:
    copies = COPIES_FOR_ADAM + bool(recipe.optimizer.average_decay) + load.has_reference + load.has_old_policy
    shards = rank_count if recipe.memory.shard else 1
    trained_shards = 1 if cost.frozen_bytes else shards  # an adapter stays whole
    block = (cost.frozen_bytes or cost.value_bytes * cost.parameters) // (cost.blocks or 1)
    gathered = 3 * block if shards > 1 else 0  # the one at work, and the next as it arrives and is copied out
    return {
        "frozen_weights": cost.frozen_bytes // shards + gathered,
        "trained_weights": FP32_BYTES * copies * cost.trained_parameters // trained_shards,
    }


def fit_blocks(recipe: Recipe, gpu_bytes: float, rank_count: int) -> MemoryConfig:
    """The recipe's `memory`, with `kept_blocks: auto` made the most that fit."""
    if recipe.memory.kept_blocks != "auto":
        return recipe.memory

    def keeping(blocks: int) -> MemoryConfig:
        return recipe.memory.model_copy(update={"kept_blocks": blocks})

    def bytes_of_the_update(blocks: int) -> int:
        stages = [_footprint(recipe, load, cost, rank_count) for cost in _costs(recipe, keeping(blocks))]
        return max(sum(stage.resident.values()) + stage.in_a_step["activations"] for stage in stages)

    load, choices = recipe.workload(rank_count), range(1, _costs(recipe, recipe.memory)[0].blocks + 1)
    return keeping(bisect_right(choices, USABLE_SHARE * gpu_bytes, key=bytes_of_the_update))


def fitted_memory(recipe: Recipe, device: torch.device) -> MemoryConfig:
    """For what is free on the ranks' devices now, before the model is loaded. On a CPU, `auto` keeps no block."""
    if recipe.memory.kept_blocks != "auto":
        return recipe.memory
    ranks.connect(device)
    free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0
    return fit_blocks(recipe, min(ranks.gather([free])), ranks.count())
