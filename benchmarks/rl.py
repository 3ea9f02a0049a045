"""One RL iteration, beside a plain loop over stock diffusers.

    python benchmarks/rl.py

A TI2V transformer of 4 layers, width 128 and feed-forward 512, with a tiny VAE; 17 frames of 128x128; 2 groups of 4;
10 steps, of which the plain loop trains 9; KL on; LoRA rank 8; no guidance; one thread. Times are CPU seconds, after a
step that compiles. The exit status is 1 if a target is missed.
"""

from common import processor, use_one_core

use_one_core()

import itertools
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from helpers import redness, rl_step, write_start
from plain_loop import PlainLoop
from tiny_wan import save_pipeline

from framewalk.training.registry import load_recipe
from framewalk.training.rl.recipe import RlRecipe

PLAIN, EAGER, SAME, LEAN = "the plain loop", "the same maths", "the same maths, compiled", "the lean settings"
CASES = {
    EAGER: ("wan22-5b-rl",),
    SAME: ("wan22-5b-rl", "memory.compile=true"),
    LEAN: ("wan22-5b-rl-lean",),
    "lean, decoding in fp32": ("wan22-5b-rl-lean", "rollout.decoder.name=codec"),  # some CPUs only emulate bf16
}
TARGETS = {SAME: 2.2, LEAN: 6.0}
MOST_GRADIENT_ERROR = 1e-3
WORKLOAD = [
    *("init=null", "model.lora.rank=8", "data={path: null, width: 128, height: 128, frames: 17}", "sampler.guidance=1"),
    *("rollout={levels: 2, group_size: 4, steps: 10, batch_size: 8, overlap: false}", "objective.clip_range=1e-4"),
    *("update={batch_size: 8, min_spread: 0}", "memory.gradient_checkpointing=false"),
]


def main(scratch):
    base = save_pipeline(scratch / "base", takes_image=True, layers=4, heads=4, head_width=32, feed_forward=512)
    recipes = {
        name: load_recipe(RlRecipe, recipe, [f"model.base={base}", *WORKLOAD, *more])
        for name, (recipe, *more) in CASES.items()
    }
    write_start(scratch / "start", recipes[SAME])
    loops = {name: rl_step(scratch / "start", redness, recipe=recipe)[0] for name, recipe in recipes.items()}
    mismatch = max(take_step(1)["replay_mismatch"] for take_step in loops.values())
    [text] = loops[SAME].model.policy.text.embeddings.values()
    plain = PlainLoop.load(base, scratch / "start", recipes[SAME], text)
    plain(1)
    error = max(plain.gradient_error(loops[name].optimizer) for name in (EAGER, SAME))
    print(f"{processor()}, one thread. The prompt has {len(text)} tokens.")
    print(f"The first gradients differ by {error:.1e}, and the largest replay_mismatch is {mismatch:.1e}.")

    seconds = mean_seconds({PLAIN: plain} | loops, one_of_each_window(recipes[LEAN]))
    print(f"{'':26}{'seconds':>8}{'speed-up':>10}{'target':>8}")
    for name, own in seconds.items():
        print(
            f"{name:26}{own:8.2f}{seconds[PLAIN] / own:9.2f}x" + (f"{TARGETS[name]:7.1f}x" if name in TARGETS else "")
        )
    return error < MOST_GRADIENT_ERROR and all(seconds[PLAIN] / seconds[name] >= TARGETS[name] for name in TARGETS)


def one_of_each_window(recipe):
    """A step for each start of the window, since a later one is cheaper."""
    rollout = recipe.rollout
    return [
        next(step for step in itertools.count(2) if rollout.window_start(recipe.seed, step) == start)
        for start in range(rollout.latest_start + 1)
    ]


def mean_seconds(loops, steps, rounds=2):
    """Over the steps, of each one's shortest time. The loops take turns, so that all meet the same machine."""
    times = {name: {step: [] for step in steps} for name in loops}
    for _, step, (name, take_step) in itertools.product(range(rounds), steps, loops.items()):
        started = time.process_time()
        take_step(step)
        times[name][step].append(time.process_time() - started)
    return {name: fmean(map(min, of_steps.values())) for name, of_steps in times.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if main(Path(folder)) else 1)
