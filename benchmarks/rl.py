"""One RL iteration, beside a plain loop over stock diffusers that does the same maths.

    python benchmarks/rl.py

A TI2V transformer of 4 layers, width 128 and feed-forward 512, with a tiny VAE; 17 frames of 128x128; 2 groups of 4;
9 of 10 steps trained; KL on; LoRA rank 8; no guidance; one thread. The exit status is 1 if a target is missed.
"""

from common import best_seconds, processor, use_one_core

use_one_core()

import itertools
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from helpers import redness, rl_step
from plain_loop import PlainLoop
from tiny_wan import save_pipeline

from framewalk.kinds import Dataset
from framewalk.models.store import write_first_model
from framewalk.training.recipe import RlRecipe
from framewalk.training.recipe_file import load_recipe
from framewalk.workflows.plan.estimate import iteration_flops

TARGETS = {"the same maths": 1.5, "the fast settings": 3.0}
RECIPES = dict(zip(TARGETS, ("wan22-5b-rl", "wan22-5b-rl-fast"), strict=True))
WORKLOAD = [
    *("init=null", "model.lora.rank=8", "data={path: null, width: 128, height: 128, frames: 17}", "sampler.guidance=1"),
    *("rollout={levels: 2, group_size: 4, steps: 10, batch_size: 8, overlap: false}", "objective.clip_range=1e-4"),
    *("update={batch_size: 8, min_spread: 0}", "memory.gradient_checkpointing=false"),
]


def numbered(take_step):
    steps = itertools.count(2)
    return lambda: take_step(next(steps))


def main(scratch):
    base = save_pipeline(scratch / "base", takes_image=True, layers=4, heads=4, head_width=32, feed_forward=512)
    recipes = {
        name: load_recipe(RlRecipe, recipe, [f"model.base={base}", *WORKLOAD]) for name, recipe in RECIPES.items()
    }
    same = recipes["the same maths"]
    write_first_model(scratch / "start", same.card, None, Dataset(same.data), 0)
    ours = {name: rl_step(scratch / "start", redness, recipe=recipe)[0] for name, recipe in recipes.items()}
    for take_step in ours.values():
        take_step(1)
    first = ours["the same maths"]
    [text] = first.model.policy.text.embeddings.values()
    plain = PlainLoop(base, scratch / "start", same, text)
    plain(1)
    difference = plain.gradient_error(first.optimizer)
    print(
        f"{processor()}, one thread. The prompt has {len(text)} tokens. The first gradients differ by {difference:.1e}."
    )

    baseline, *seconds = best_seconds(*map(numbered, (plain, *ours.values())), rounds=5)
    full = {
        name: load_recipe(RlRecipe, recipe, ["rollout.steps=10"], needs_init=False) for name, recipe in RECIPES.items()
    }
    print(f"{'':20}{'seconds':>8}{'speed-up':>10}{'target':>8}{'by FLOPs':>10}{'on the 5B':>11}")
    print(f"{'the plain loop':20}{baseline:8.2f}")
    for (name, target), own in zip(TARGETS.items(), seconds, strict=True):
        here, there = (
            flops(size["the same maths"], is_stock=True) / flops(size[name], prompt_tokens=len(text))
            for size in (recipes, full)
        )
        print(f"{name:20}{own:8.2f}{baseline / own:9.2f}x{target:7.1f}x{here:9.2f}x{there:10.2f}x")
    return difference < 1e-2 and all(
        baseline / own >= target for own, target in zip(seconds, TARGETS.values(), strict=True)
    )


def flops(recipe, **how):
    shape = replace(recipe.model.shape(*recipe.data.video_size), **how)
    return iteration_flops(recipe, recipe.objective.needs, shape.cost(4, recipe.memory.gradient_checkpointing))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if main(Path(folder)) else 1)
