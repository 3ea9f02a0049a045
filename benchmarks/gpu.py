"""Every check that needs a GPU, written to one file. Nothing is downloaded.

    python benchmarks/gpu.py [--tiny] [--only PART] [--data DIR] [--tokenizer NAME] [--out FILE] [KEY=VALUE ...]

It runs tests/test_cuda.py, the demo's recipes in brief, and then a short RL step of the full-size 5B with random
weights: 2 videos of 193x512x512 in 3 steps, without guidance. That is timed as a plain diffusers loop, uncompiled,
compiled, and under the lean recipe. Each phase is then scaled up to the recipe's whole step. Overrides change the
5B's recipes there. --tiny runs the same code on a small model, and needs no GPU.

The last part, `commands`, is that of gpu_commands.py. It needs 30 GB in the temporary folder, and without a GPU it
is the only one that is run. --data gives it levels in VR-Bench's layout, and --tokenizer a real one from the hub.

A part that fails is written down with its traceback, and the rest go on. The exit status is then 1, as it is if the
5B needs over 80 GB, or if compiled it is not 1.3 times as fast as the plain loop.
"""

import argparse
import gc
import json
import os
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path

import pytest
import torch
from common import processor
from gpu_commands import run_commands
from gpu_step import Steps
from tiny_wan import save_pipeline

import framewalk
from framewalk.plan.gpus import find_gpu
from framewalk.runtime import ranks
from framewalk.storage.files import write_json
from framewalk.storage.runs import Run

MOST_BYTES, LEAST_SPEED_UP = 80e9, 1.3
TINY_WAN = ["data={width: 32, height: 32, frames: 9}", "model.lora.rank=4", "memory.dtype=bf16"]


def machine(device):
    found = {name: version(name) for name in ("torch", "diffusers", "transformers", "peft", "accelerate")}
    found |= {"python": sys.version.split()[0], "processor": processor(), "card": None}
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        found |= {"card": card.name, "cards": torch.cuda.device_count(), "bytes": card.total_memory}
        found |= {"cuda": torch.version.cuda, "cudnn": torch.backends.cudnn.version()}
    return found


def cuda_tests(device):
    outcomes, failures = {}, []

    class Recorder:
        def pytest_runtest_logreport(self, report):
            if report.when == "call" or not report.passed:
                outcomes[report.head_line] = report.outcome
            if report.failed:
                failures.append(report.longreprtext[-3000:])

    os.environ["FRAMEWALK_TEST_DEVICE"] = device.type
    status = pytest.main(["-q", "--tb=short", str(Path(__file__).parents[1] / "tests/test_cuda.py")], [Recorder()])
    return {"outcomes": outcomes} | ({"error": "\n".join(failures) or f"pytest ended with {status}"} if status else {})


def demo_in_brief(device, scratch, is_tiny):
    common = {"device": device.type, "validation": {"levels": 2 if is_tiny else 32, "every": 0}}
    of_sft = {"steps": 2 if is_tiny else 200, "demonstrations": {"count": 32 if is_tiny else 256, "stop_short": 0.5}}
    of_rl = {"steps": 1 if is_tiny else 5, "init": str(scratch / "nano-sft"), "update": {"min_spread": 0}}
    found = {}
    for recipe, changes in {"nano-sft": of_sft, "nano-rl": of_rl | {"rollout": {"levels": 2}}}.items():
        framewalk.train(recipe, out=scratch / recipe, overrides=common | changes)
        first, *_, last = 2 * Run(scratch / recipe).metrics()
        shown = ("step", "loss", "reward", "replay_mismatch", "grad_norm", "seconds")
        found[recipe] = [{key: row[key] for key in shown if key in row} for row in (first, last)]
    return found


def summary(report):
    plain, compiled = (report.get(name, {}).get("seconds_of_a_whole_step") for name in ("plain loop", "compiled"))
    peaks = [phase["peak_bytes"] or 0 for phase in report.get("uncompiled", {}).get("phases", {}).values()]
    return {"speed_up": plain and compiled and plain / compiled, "peak_bytes": max(peaks, default=0) or None}


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--only", action="append", metavar="PART")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--tokenizer")
    parser.add_argument("--out", type=Path, default=Path("runs/gpu.json"))
    parser.add_argument("overrides", nargs="*")
    options, device, started = parser.parse_args(), ranks.start("auto"), time.monotonic()
    if device.type == "cpu":
        torch.compiler.set_stance(force_backend="aot_eager")  # writing C++ for the same graphs would take minutes
    report, gpu = {"version": 1, "is_tiny": options.tiny, "machine": machine(device)}, None
    with suppress(framewalk.FramewalkError):
        gpu = find_gpu(report["machine"]["card"] or "H100")
    tiny = [f"model.base={save_pipeline(scratch / 'base', takes_image=True)}", *TINY_WAN] if options.tiny else []
    steps = Steps(device, gpu, [*tiny, *options.overrides], scratch)
    parts = {
        "tests": partial(cuda_tests, device),
        "demo": partial(demo_in_brief, device, scratch, options.tiny),
        "uncompiled": partial(steps.ours, "wan22-5b-rl"),
        "compiled": partial(steps.ours, "wan22-5b-rl", "memory={compile: true, kept_blocks: auto}"),
        "plain loop": steps.plain,
        "lean": partial(steps.ours, "wan22-5b-rl-lean"),
        "commands": partial(run_commands, scratch / "commands", options.data, options.tokenizer),
    }
    usual = parts.keys() - {"commands"} if options.tiny else parts if device.type == "cuda" else ["commands"]
    if unknown := set(options.only or ()) - parts.keys():
        parser.error(f"there is no part '{min(unknown)}'. Choose from: {', '.join(parts)}.")
    parts = {name: part for name, part in parts.items() if name in (options.only or usual)}
    for name, part in parts.items():
        began = time.monotonic()
        try:
            report[name] = part()
        except Exception:
            report[name] = {"error": traceback.format_exc()[-3000:]}
        report[name]["seconds"] = time.monotonic() - began
        print(f"{name}: {json.dumps(report[name], indent=2)}", flush=True)
        write_json(options.out, report)
        gc.collect()
        torch.cuda.empty_cache()
    write_json(options.out, report | (found := summary(report)) | {"seconds": time.monotonic() - started})
    failed = [name for name in parts if "error" in report[name]]
    print(f"{found}\nFailed: {', '.join(failed) or 'nothing'}. All of this is in {options.out}.")
    is_slow, is_large = (found["speed_up"] or LEAST_SPEED_UP) < LEAST_SPEED_UP, (found["peak_bytes"] or 0) > MOST_BYTES
    return not failed and (options.tiny or not (is_slow or is_large))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if main(Path(folder)) else 1)
