"""The real training step at full size on the meta device, where tensors have shapes and no values.

    python tests/dry_run.py wan22-5b-rl-lean [KEY=VALUE ...]

prints its FLOPs, traffic and peak memory beside `plan`'s. It runs uncompiled, and decodes between samples.
"""

import sys
import tempfile
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from unittest.mock import patch

import torch
from metering import Meter
from random_wan import random_model
from torch.utils.flop_counter import sdpa_backward_flop_count, sdpa_flop_count

from framewalk.data import kind_of
from framewalk.data.kinds.puzzles import Puzzles
from framewalk.evaluation.episodes import Episode
from framewalk.evaluation.policy import generate
from framewalk.plan.estimate import plan
from framewalk.plan.short_step import give_every_group_a_signal
from framewalk.storage.runs import Run
from framewalk.training.data import TrainingData
from framewalk.training.footprint import fit_blocks
from framewalk.training.recipe.reading import read_recipe
from framewalk.training.registry import load_recipe, schema_of
from framewalk.training.rl.recipe import RlRecipe
from framewalk.training.setup import Setup
from framewalk.training.sft import SftRecipe

aten = torch.ops.aten
META = torch.device("meta")
FLASH, FLASH_BACKWARD = (
    aten._scaled_dot_product_flash_attention_for_cpu,
    aten._scaled_dot_product_flash_attention_for_cpu_backward,
)
WITHOUT_FILES = ("data.path=null", "memory.dtype=bf16", "memory.compile=false", "demonstrations.count=1")


class DryMeter(Meter):
    """Whatever is read back from the device is 0."""

    def compute(self, func, args, kwargs):
        if func is aten._local_scalar_dense.default and args[0].is_meta:
            return 0.0
        if func is aten._to_copy.default and args[0].is_meta and kwargs.get("device", META) != META:
            return torch.zeros(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype)
        return super().compute(func, args, kwargs)

    def flops_of(self, operation, args, result):
        if operation is FLASH:
            return sdpa_flop_count(*(tensor.shape for tensor in args[:3]))
        if operation is FLASH_BACKWARD:
            return sdpa_backward_flop_count(*(tensor.shape for tensor in args[:4]))
        return super().flops_of(operation, args, result)


@contextmanager
def kernels_of_a_gpu():
    """On the meta device torch would spell out attention and norms that a GPU has one kernel for."""
    stand_ins = {
        "framewalk.models.transformer.shortcuts.scaled_dot_product_attention": lambda *qkv_bias: FLASH(
            *qkv_bias[:3], attn_mask=qkv_bias[3]
        )[0],
        "framewalk.models.layers.rms_norm": lambda x, shape, weight, eps: torch.nn.functional.layer_norm(
            x, shape, weight, None, eps
        ),
        "torch.optim.adam._device_dtype_check_for_fused": lambda _: None,
        "framewalk.training.optimizer.optimizer.get_total_norm": lambda gradients, foreach: 1.0,
    }
    with ExitStack() as patches:
        for name, stand_in in stand_ins.items():
            module, _, attribute = name.rpartition(".")
            __import__(module)
            patches.enter_context(patch.object(sys.modules[module], attribute, stand_in))
        yield


def dry_recipe(name, *overrides):
    """Blocks are kept as on a card of 80 GB."""
    schema = schema_of(read_recipe(name)) or SftRecipe
    of_rl = ("init=null", "rollout.overlap=false") if schema is RlRecipe else ()
    recipe = load_recipe(schema, name, [*WITHOUT_FILES, "sampler.steps=1", *of_rl, *overrides], needs_init=False)
    return recipe.model_copy(update={"memory": fit_blocks(recipe, 80e9, 1)})


@contextmanager
def episodes_that_err_last(data):
    """Each is as long as a true one, and its last clip is wrong. Frames from the meta device show nothing."""

    def length(task):
        return min(kind_of(task).clips_needed(task, data) + 1, data.chain)

    def clip_checker(kind, task, *_):
        clips = count(1)
        return lambda frames: next(clips) < length(task)

    with (
        patch.object(Episode, "would_end", lambda episode, clip: len(episode.clips) + 1 == length(episode.task)),
        patch.object(Puzzles, "clip_checker", clip_checker),
    ):
        yield


def dry_run(recipe):
    """One step in which every group has a signal, and then a video of a validation. Peaks include the weights."""
    model = random_model(recipe, META)
    with (
        kernels_of_a_gpu(),
        episodes_that_err_last(recipe.data),
        tempfile.TemporaryDirectory() as folder,
        DryMeter() as meter,
    ):
        if recipe.memory.offload:
            model.policy.codec.vae.to("cpu")
        for part in (model.policy.network, model.policy.codec.vae):
            for tensor in (*part.parameters(), *part.buffers()):
                if tensor.is_meta:
                    meter.hold(tensor)
        del tensor
        step = Setup(data := TrainingData(recipe)).step(model, Run(Path(folder)))
        if isinstance(recipe, RlRecipe):
            give_every_group_a_signal(step)
        for parameter in model.trained.values():  # an update first, so that Adam's moments are there
            parameter.grad = torch.zeros_like(parameter)
        step.optimizer.step()
        meter.flops = meter.moved_bytes = 0
        step(1)
        found = {"flops": meter.flops, "moved_bytes": meter.moved_bytes, "step_peak": meter.peak_bytes}
        list(generate(model, [(data.dataset.source("validation", 0).task(0), (0,))]))
    return found | {"peak": meter.peak_bytes}


def planned(recipe):
    """`plan`'s figures for the same. The dry run has no text encoder."""
    found = plan(recipe)
    sizes = found["gpu_bytes"]
    validation = sum(sizes[part] for part in ("frozen_weights", "trained_weights", "vae_weights", "validation"))
    figures = {"flops": found["flops"]["iteration"], "moved_bytes": found["moved_bytes"], "step_peak": sizes["step"]}
    return figures | {"peak": max(sizes["step"], validation)}


if __name__ == "__main__":
    recipe = dry_recipe(*sys.argv[1:])
    print(f"{'':12}{'PFLOP':>12}{'TB moved':>12}{'GB in a step':>14}{'GB at most':>12}")
    for name, figures in {"plan": planned(recipe), "the dry run": dry_run(recipe)}.items():
        flops, moved, step_peak, peak = figures.values()
        print(f"{name:12}{flops / 1e15:12.2f}{moved / 1e12:12.2f}{step_peak / 1e9:14.2f}{peak / 1e9:12.2f}")
