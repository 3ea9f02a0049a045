"""`plan`: check a recipe and its data, and estimate its cost, without loading a weight."""

import math
from dataclasses import dataclass, replace
from typing import Any

from framewalk.models.cost import Cost, Work
from framewalk.models.store import has_model, is_lora
from framewalk.plan.gpus import DEFAULT, Gpu
from framewalk.plan.published import published_size
from framewalk.plan.work import other_work, step_work
from framewalk.training.data import TrainingData
from framewalk.training.footprint import FP32_BYTES, USABLE_SHARE, Footprint, fit_blocks, footprint
from framewalk.training.latents import MAX_BYTES_IN_MEMORY
from framewalk.training.preflight import check_data, check_demonstrations, check_settings
from framewalk.training.recipe.base import Recipe
from framewalk.training.recipe.workload import Workload

VERSION = 1
PROCESS_BYTES = 3 * 10**9
"""Python, torch and CUDA's libraries, roughly."""
SHORTEST_PASS = 0.01
"""Seconds. A GPU is done with a shorter one before Python has asked for all of it."""


@dataclass(frozen=True)
class Extent:
    """How much a run goes through."""

    steps: int | None
    """None if it depends on data that is not there yet, and is no known benchmark."""
    tasks: int | None
    """In an epoch. None if they never run out, or are not known."""
    demonstrations: int
    prompts: int
    clips: float
    """Of an episode by a shortest route. Without the data, the most that are allowed."""
    is_checked: bool = True


def plan(recipe: Recipe, ranks: int = 1, gpu: Gpu = DEFAULT, seconds: float | None = None) -> dict[str, Any]:
    """Memory is for each of `ranks` GPUs, and FLOPs are over all. Given `seconds` of all GPUs, the steps fill those."""
    check_settings(recipe)
    recipe = recipe.model_copy(update={"memory": fit_blocks(recipe, 1e9 * gpu.gigabytes, ranks)})
    extent, memory = _extent(recipe), footprint(recipe, ranks)
    load = recipe.workload(ranks, extent.clips)
    cost = recipe.model.cost(*recipe.data.video_size, recipe.memory)
    whole_step = sum(step_work(recipe, cost, 1, extent.clips).values(), Work())
    in_a_step = {phase: gpu.seconds(work) for phase, work in step_work(recipe, cost, ranks, extent.clips).items()}
    if seconds:
        extent = replace(extent, steps=math.ceil(seconds / ranks / sum(in_a_step.values())))
    in_the_run: dict[str, float] = {}
    if extent.steps:
        others = other_work(recipe, cost, ranks, extent.steps, extent.demonstrations, extent.prompts, extent.clips)
        in_the_run = {"steps": extent.steps * sum(in_a_step.values())} | {n: gpu.seconds(w) for n, w in others.items()}
    episodes = recipe.workload().episodes
    hours = sum(in_the_run.values()) / 3600 if in_the_run else None
    return {
        "version": VERSION,
        "kind": recipe.kind,
        "model": recipe.model.label,
        "video": dict(zip(("frames", "height", "width"), recipe.data.video_size, strict=True)),
        "tokens": cost.tokens,
        "clips": extent.clips,
        "parameters": {"all": cost.parameters, "trained": cost.trained_parameters},
        "tasks": extent.tasks,
        "steps": extent.steps,
        "videos_per_step": recipe.videos_per_step,
        "flops": {"forward": cost.forward.flops, "iteration": whole_step.flops},
        "moved_bytes": whole_step.moved_bytes,
        "card": gpu.name,
        "ranks": ranks,
        "seconds_per_step": sum(in_a_step.values()),
        "gpu_seconds_per_episode": gpu.seconds(whole_step) / episodes if episodes else None,
        "seconds_of_phases": in_a_step,
        "hours": hours,
        "gpu_hours": hours and ranks * hours,
        "gpu_hours_of_parts": {part: ranks * seconds / 3600 for part, seconds in in_the_run.items()},
        "gpu_bytes": memory.resident
        | memory.in_a_step
        | memory.between_steps
        | {"text_encoder": memory.text_encoder, "step": memory.step, "peak": memory.peak},
        "fits": _fits(memory, gpu),
        "kept_blocks": recipe.memory.kept_blocks,
        "host_bytes": _host_bytes(recipe, load, cost, ranks),
        "disk_bytes": _disk_bytes(recipe, load, extent, cost, ranks),
        "trajectory_bytes": _trajectory_bytes(load, cost),
        "notes": [*recipe.idle_settings(), *_notes(recipe, extent, cost, memory, gpu), *load.uncounted],
    }


def _extent(recipe: Recipe) -> Extent:
    if recipe.data.path and not recipe.data.path.exists():
        tasks, chain = published_size(recipe.data), recipe.data.chain
        if tasks is None:
            return Extent(None if recipe.epochs else recipe.steps, None, 0, 1, chain, is_checked=False)
        demonstrations = min(tasks, recipe.demonstrations.count or tasks)
        tasks = demonstrations * chain if recipe.task_needs is None else tasks
        return Extent(recipe.steps_over(tasks), tasks, recipe.imitates * demonstrations, 1, chain, is_checked=False)
    data = TrainingData(recipe)
    check_data(data, "plan")
    check_demonstrations(data)
    demonstrations = len(data.demonstrations) if recipe.imitates else 0
    return Extent(data.steps, data.epoch_size, demonstrations, len(data.prompts(data.steps)), data.mean_clips)


def _fits(memory: Footprint, gpu: Gpu) -> bool:
    return memory.peak <= USABLE_SHARE * 1e9 * gpu.gigabytes


def _notes(recipe: Recipe, extent: Extent, cost: Cost, memory: Footprint, gpu: Gpu) -> list[str]:
    applies = {
        f"There is no model in {recipe.init} yet. Train it first, or set init.": (
            recipe.init and not (has_model(recipe.init) or is_lora(recipe.init))
        ),
        f"The data is not in {recipe.data.path} yet, so it was not checked. "
        + ("The benchmark's published size is used." if extent.tasks else "What depends on its size is left out."): (
            not extent.is_checked
        ),
        f"It needs over {USABLE_SHARE:.0%} of the {gpu.name}'s {gpu.gigabytes} GB, and is unlikely to fit. Set "
        "memory.offload, memory.tiling or memory.shard, or lower data.frames.": not _fits(memory, gpu),
        "So small a model waits for Python and not for the GPU, so the times are far too low. Add --probe.": (
            recipe.videos_per_step * gpu.seconds(cost.forward) < SHORTEST_PASS
        ),
    }
    return [note for note, holds in applies.items() if holds]


def _trajectory_bytes(load: Workload, cost: Cost) -> int:
    return int(load.rollout_latents * FP32_BYTES * cost.latent_values)


def _disk_bytes(recipe: Recipe, load: Workload, extent: Extent, cost: Cost, ranks: int) -> dict[str, int]:
    """Of the run's folder at its largest, when a new checkpoint and a new model lie beside the old ones."""
    latents = int(FP32_BYTES * extent.demonstrations * extent.clips * cost.latent_values)
    weights = FP32_BYTES * cost.trained_parameters
    copies = 3 + bool(recipe.optimizer.average_decay) + load.has_old_policy  # the weights, and Adam's two moments
    pool = load.replay_latents * FP32_BYTES * cost.latent_values
    return {
        "latents": latents if latents > MAX_BYTES_IN_MEMORY or ranks > 1 else 0,
        "checkpoints": (recipe.keep_checkpoints + 1) * (copies * weights + pool),
        "models": 4 * weights,
    }


def _host_bytes(recipe: Recipe, load: Workload, cost: Cost, ranks: int) -> int:
    """For each rank: the larger of loading, where every weight passes through RAM, and running."""
    parts = cost.parts
    offloaded = parts.decoding.weight_bytes + parts.picture.weight_bytes if recipe.memory.offload else 0
    loading = max(cost.frozen_bytes or FP32_BYTES * cost.parameters, parts.prompt.weight_bytes)
    # A rank may be sent as many videos as it sampled, and those hold three latents a step in place of two.
    running = int((2.5 if ranks > 1 else 1) * _trajectory_bytes(load, cost)) + recipe.imitates * MAX_BYTES_IN_MEMORY
    running += 2 * load.replay_latents * FP32_BYTES * cost.latent_values  # with their copy for a checkpoint
    running += int(load.held_clips * 3 * math.prod(recipe.data.video_size))
    checkpoint = FP32_BYTES * 3 * cost.trained_parameters // (ranks if recipe.memory.shard else 1)
    return PROCESS_BYTES + offloaded + max(loading, running + checkpoint)
