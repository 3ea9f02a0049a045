"""Seconds and peak memory of a rollout and an update of the full-size 5B, with random weights. Nothing is downloaded.

    python benchmarks/gpu.py [--tiny] [KEY=VALUE ...]

It takes one group of 2 videos of 193x512x512 through 3 steps under wan22-5b-rl, which overrides can change. Time
grows in step with videos and steps, and GPU memory with neither. The exit status is 1 if the peak is past 80 GB.
--tiny runs the same code on a small model, and needs no GPU.
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

import torch
from common import processor
from diffusers import AutoencoderKLWan, WanTransformer3DModel

from framewalk.kinds import Dataset
from framewalk.models.model import Model
from framewalk.models.wan import adapter
from framewalk.models.wan.architecture import read_architecture
from framewalk.models.wan.policy import Wan, pick_dtype
from framewalk.runtime import ranks
from framewalk.storage.runs import Run
from framewalk.training import rl
from framewalk.training.assembly import Assembly
from framewalk.training.optimizer import Optimizer
from framewalk.training.recipe import RlRecipe
from framewalk.training.recipe_file import load_recipe
from framewalk.workflows.plan.estimate import plan

LIMIT = 80e9
PROMPT_TOKENS = 128
VAE = {"z_dim": 48, "base_dim": 160, "decoder_base_dim": 256, "is_residual": True, "patch_size": 2}
VAE |= {
    "in_channels": 12,
    "out_channels": 12,
    "scale_factor_spatial": 16,
    "latents_mean": [0.0] * 48,
    "latents_std": [1.0] * 48,
}
WORKLOAD = ["init=null", "data.path=null", "rollout={levels: 1, group_size: 2, steps: 3}"]
WORKLOAD += ["reward.name=helpers:redness", "update.min_spread=0"]  # random weights solve no puzzle


def build(recipe, is_tiny, device):
    small = {"num_layers": 2, "num_attention_heads": 1, "ffn_dim": 256} if is_tiny else {}
    dtype = pick_dtype(recipe.memory, device.type == "cuda")
    with device:
        network = WanTransformer3DModel.from_config(read_architecture(recipe.model.base).transformer | small)
        vae = AutoencoderKLWan(**VAE | ({"base_dim": 8, "decoder_base_dim": 8} if is_tiny else {}))
    for name, parameter in network.requires_grad_(False).named_parameters():
        if not set(name.split(".")) & set(network._keep_in_fp32_modules):
            parameter.data = parameter.data.to(dtype)
    adapter.attach(network, adapter.new_lora(network, recipe.model.lora.rank, 0), 1)
    policy = Wan(recipe.model.base, 1, network, vae.requires_grad_(False), device, recipe.memory)
    for prompt in ("", *Dataset(recipe.data).source("train", 0).prompts(1)):
        policy.text.embeddings[prompt] = torch.randn(PROMPT_TOKENS if prompt else 1, 4096, dtype=dtype)
    return Model(policy, recipe.card)


def measured(function, name, results, device):
    def call(*arguments):
        if device.type == "cuda":
            torch.cuda.reset_peak_memory_stats()
        started, result = time.perf_counter(), function(*arguments)
        torch.get_device_module(device).synchronize()
        in_ram = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        results[name] = (
            time.perf_counter() - started,
            torch.cuda.max_memory_allocated() if device.type == "cuda" else in_ram,
        )
        return result

    return call


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("overrides", nargs="*")
    options, device, results = parser.parse_args(), ranks.start("auto"), {}
    if device.type != "cuda" and not options.tiny:
        parser.error("there is no GPU here. Add --tiny.")
    small = ["data={width: 64, height: 64, frames: 17}", "memory.dtype=bf16"] if options.tiny else []
    recipe = load_recipe(RlRecipe, "wan22-5b-rl", [*WORKLOAD, *small, *options.overrides])
    model = build(recipe, options.tiny, device)
    assembly = Assembly.of(recipe, Dataset(recipe.data))
    take_step, _ = assembly.step(model, Optimizer(model.trained, recipe.optimizer), Run(scratch), 2, None)
    rl.collect = measured(rl.collect, "rollout", results, device)
    take_step._update = measured(take_step._update, "update", results, device)
    metrics = [take_step(step) for step in (1, 2)][-1]  # the first warms up, and makes Adam's moments
    where = torch.cuda.get_device_name() if device.type == "cuda" else f"{processor()}; memory is the process's peak"
    print(f"{'A tiny model' if options.tiny else 'The 5B'} on {where}.")
    print(f"{recipe.videos_per_step} videos of {recipe.data.video_size}, in {recipe.rollout.steps} steps.")
    for name, (seconds, peak) in results.items():
        print(f"{name:10}{seconds:8.2f} s{peak / 1e9:8.1f} GB")
    print(f"Decoding took {metrics['seconds/score']:.2f} s of the rollout.")
    print(f"Before the update, the ratio was within {metrics['replay_mismatch']:.1e} of 1.")
    if not options.tiny:
        print(f"`plan` estimates {plan(recipe)['gpu_bytes']['peak'] / 1e9:.1f} GB.")
    return max(peak for _, peak in results.values()) <= LIMIT


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if main(Path(folder)) else 1)
