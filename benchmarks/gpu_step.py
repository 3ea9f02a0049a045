"""The time and memory of each phase of a short RL step, ours and a plain loop's, for gpu.py."""

import time
from collections import defaultdict
from dataclasses import replace
from types import SimpleNamespace

import torch
from plain_loop import PlainLoop
from random_wan import random_model, random_parts

from framewalk.plan.short_step import scale_up, shorten
from framewalk.plan.work import step_work
from framewalk.storage.runs import Run
from framewalk.training.data import TrainingData
from framewalk.training.footprint import fitted_memory, footprint
from framewalk.training.registry import load_recipe
from framewalk.training.rl.recipe import RlRecipe
from framewalk.training.setup import Setup

# Random weights solve no puzzle, and the plain loop has no guidance.
WORKLOAD = ["init=null", "data.path=null", "reward.name=helpers:redness", "update.min_spread=0", "sampler.guidance=1"]


class Phases:
    """The clock and the peak of memory run for one phase at a time."""

    def __init__(self, device):
        self.device, self.current, self.since = device, None, 0
        self.found = defaultdict(lambda: {"seconds": 0, "peak_bytes": None})

    def switch(self, name):
        torch.get_device_module(self.device).synchronize()
        if self.current:
            phase = self.found[self.current]
            phase["seconds"] += time.perf_counter() - self.since
            if self.device.type == "cuda":
                phase["peak_bytes"] = max(phase["peak_bytes"] or 0, torch.cuda.max_memory_allocated())
        if self.device.type == "cuda":
            torch.cuda.reset_peak_memory_stats()
        self.current, self.since = name, time.perf_counter()

    def around(self, function, during, after):
        def call(*arguments):
            self.switch(during)
            result = function(*arguments)
            self.switch(after)
            return result

        return call

    def time(self, take_step):
        """Of the second step. The first has compiled, and made Adam's moments."""
        self.found.clear()
        self.current = None
        return self.around(take_step, "sampling", None)(2)


class Steps:
    def __init__(self, device, gpu, overrides, scratch):
        """`gpu` is the card as `plan` knows it, or None."""
        self.device, self.gpu, self.overrides, self.scratch = device, gpu, overrides, scratch
        self.text, self.first_moments = None, []

    def recipes(self, name, *changes):
        """The short one, and the whole."""
        whole = load_recipe(RlRecipe, name, [*WORKLOAD, *changes, *self.overrides])
        whole = whole.model_copy(update={"memory": fitted_memory(whole, self.device)})
        return shorten(whole).model_copy(update={"optimizer": whole.optimizer}), whole

    def ours(self, name, *changes):
        short, whole = self.recipes(name, *changes)
        model, phases = random_model(short, self.device), Phases(self.device)
        self.text = max(model.policy.text.embeddings.values(), key=len)
        step = Setup(TrainingData(short)).step(model, Run(self.scratch))
        decode = step.model.decoder or model.policy.codec.decode
        step.model = replace(step.model, decoder=phases.around(lambda x: list(decode(x)), "decoding", "sampling"))
        step._update = phases.around(step._update, "update", None)
        started = time.perf_counter()
        step(1)
        first_seconds, state = time.perf_counter() - started, step.optimizer.state_dict()
        self.first_moments.append({key: state[key].cpu().clone() for key in state if key.startswith("exp_avg/")})
        metrics = phases.time(step)
        return self.describe(phases, short, whole) | {
            "seconds_of_the_first_step": first_seconds,
            "replay_mismatch": metrics["replay_mismatch"],
            "kept_blocks": short.memory.kept_blocks,
            "planned_peak_bytes": footprint(short, 1).step,
        }

    def plain(self):
        """Call it after ours, uncompiled and compiled, whose first gradients it is compared with."""
        short, whole = self.recipes("wan22-5b-rl")
        parts, phases = random_parts(short, self.device), Phases(self.device)
        loop = PlainLoop(parts.network, parts.vae, short, self.text)
        loop.vae.decode = phases.around(loop.vae.decode, "decoding", "sampling")
        loop.roll_out = phases.around(loop.roll_out, "sampling", "update")
        loop(1)
        errors = [loop.gradient_error(SimpleNamespace(state_dict=moments.copy)) for moments in self.first_moments]
        phases.time(loop)
        return self.describe(phases, short, whole) | {"distances_of_our_gradients": errors}

    def describe(self, phases, short, whole):
        work = step_work(short, short.model.cost(*short.data.video_size, short.memory))
        found = {name: dict(phases.found[name], flops=work[name].flops) for name in work}
        for name, phase in found.items() if self.gpu else ():
            phase["planned_seconds"] = self.gpu.seconds(work[name])
            phase["share_of_bf16_peak"] = phase["flops"] / phase["seconds"] / (1e12 * self.gpu.bf16_tflops)
        seconds = {name: phase["seconds"] for name, phase in found.items()}
        return {"phases": found, "seconds_of_a_whole_step": sum(scale_up(seconds, short, whole, 1).values())}
