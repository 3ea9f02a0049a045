"""The manual's commands for the 5B, at its real size and offline, for gpu.py: sft, rl, a kill, --resume, eval, export.

The weights are random, and lie in a hub cache of their own. The recipes are the lean ones, cut in video size, batch
and steps; the verifier's ties are broken by colour, so that RL has a gradient. Last, stock diffusers loads the export
from the same cache, and must give our pixels. Then the recipes that go move by move are trained, exported and sampled.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import random_5b
import torch
from hub_cache import put_in_cache

from framewalk.data import DataConfig, read_items
from framewalk.storage.runs import Run
from framewalk.video import open_video

SFT_CUTS = ["data={width: 64, height: 64, frames: 13}", "sampler.steps=2", "batch_size=1", "steps=2"]
RL_CUTS = ["rollout={levels: 1, group_size: 2, steps: 3, window_latest: 0}", "steps=2"]
TIES_BROKEN = "reward.name=helpers:verdict_then_redness"
ONE_VALIDATION = ["validation.levels=1", "data.held_out=1"]
MEASURED = """
import atexit, pathlib, sys, torch
from framewalk.cli import main
atexit.register(lambda: pathlib.Path("gpu-bytes").write_text(str(torch.cuda.max_memory_allocated())))
main()
"""


class Commands:
    """Each runs in a process of its own, in one folder."""

    def __init__(self, folder):
        self.folder, self.found = folder, {}
        path = os.pathsep.join(os.path.abspath(place) for place in sys.path)  # noqa: PTH100
        self.environment = os.environ | {"HF_HUB_CACHE": str(folder / "hub"), "HF_HUB_OFFLINE": "1", "PYTHONPATH": path}

    def run(self, name, *arguments, kill_once=None, program=("-c", MEASURED)):
        """Returns what it prints as JSON. It is killed as soon as the file `kill_once` exists."""
        started, printed, peak = time.monotonic(), self.folder / "printed", self.folder / "gpu-bytes"
        peak.unlink(missing_ok=True)
        with printed.open("w") as output:
            command = [sys.executable, *program, *map(str, arguments), "--json"]
            process = subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=output)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            if kill_once and kill_once.exists():
                process.kill()
            time.sleep(0.2)
        _, status, usage = ended
        process.returncode = os.waitstatus_to_exitcode(status)
        self.found[name] = {
            "seconds": time.monotonic() - started,
            "cpu_seconds": usage.ru_utime + usage.ru_stime,
            "peak_host_bytes": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
            "peak_gpu_bytes": (int(peak.read_text()) or None) if peak.exists() else None,
        }
        print(f"{name}: {self.found[name]}", flush=True)
        if process.returncode != (-signal.SIGKILL if kill_once else 0):
            raise RuntimeError(f"`{name}` ended with status {process.returncode}, after {self.found}")
        return None if kill_once else json.loads(printed.read_text())

    def plan(self, name, *recipe):
        planned = self.run("plan", "plan", *recipe)
        del self.found["plan"]
        self.found[name] |= {
            "planned_gpu_bytes": planned["gpu_bytes"]["peak"],
            "planned_host_bytes": planned["host_bytes"],
        }


def _run_moves(commands):
    """The recipes that go move by move, on episodes of two clips. Only without a GPU are the pictures smaller."""
    side = 512 if torch.cuda.is_available() else 64
    cuts = ["steps=1", "validation.levels=1", "demonstrations.count=2", "sampler.steps=2"]
    sft = ["wan22-5b-sft-moves", f"data={{path: null, game: odd_one_out, chain: 2, width: {side}, height: {side}}}"]
    rl = [
        "wan22-5b-rl-moves",
        "rollout={levels: 1, steps: 2}",
        "pool.updates=1",
        "reward.name=helpers:always_on_course",
    ]
    for name, recipe in {"sft": [*sft, *cuts, "batch_size=2"], "rl": [*rl, *cuts]}.items():
        commands.run(f"{name} of moves", name, *recipe)
        commands.plan(f"{name} of moves", *recipe)
    run = Run(commands.folder / "runs" / "wan22-5b-rl-moves")
    exported = commands.run("export of moves", "export", run.path)["file"]
    picture = next((commands.folder / "data" / "vr-bench").resolve().rglob("*.png"))
    task = "--image", picture, "--prompt", "The agent walks to the goal."
    commands.run("sample of moves", "sample", run.path, *task, "--out", "run.mp4")
    commands.run("sample of their export", "sample", random_5b.NAME, "--lora", exported, *task, "--out", "export.mp4")
    ours, theirs = (np.stack(list(open_video(commands.folder / name))) for name in ("run.mp4", "export.mp4"))
    rows = [{key: row.get(key) for key in ("grad_norm", "episode/clips", "seconds")} for row in run.metrics()]
    return {"rl": rows, "is_same_video": np.array_equal(ours, theirs)}


def run_commands(folder, data=None, tokenizer=None, save_pipeline=random_5b.save_pipeline):
    """`data` is a folder in VR-Bench's layout, with both splits. Without it, levels are generated."""
    commands, benchmark = Commands(folder), folder / "data" / "vr-bench"
    benchmark.parent.mkdir(parents=True)
    if data:
        benchmark.symlink_to(data.resolve())
    else:
        for split, count in (("train", 6), ("eval", 1)):
            commands.run("generate", "generate", "--split", split, "--count", count, "--out", benchmark)
    save_pipeline(folder / "pipeline", {item.prompt for item in read_items(DataConfig(path=benchmark))}, tokenizer)
    put_in_cache(folder / "pipeline", folder / "hub", random_5b.NAME)

    sft, rl = (
        ["wan22-5b-sft-lean", *SFT_CUTS, *ONE_VALIDATION],
        ["wan22-5b-rl-lean", *RL_CUTS, *ONE_VALIDATION, TIES_BROKEN],
    )
    run = Run(folder / "runs" / "wan22-5b-rl-lean")
    commands.run("sft", "sft", *sft)
    commands.plan("sft", *sft)
    commands.run("rl, killed", "rl", *rl, kill_once=run.checkpoints / "step-00000001")
    commands.run("rl, resumed", "rl", *rl, "--resume")
    commands.plan("rl, resumed", *rl)
    scored = commands.run("eval", "eval", run.path, "--levels", 1)
    exported = commands.run("export", "export", run.path, "--format", "comfyui")["file"]
    program = [Path(__file__).with_name("stock_export.py")]
    stock = commands.run("stock diffusers", run.path, exported, program=program)

    moves = _run_moves(commands)

    steps = [{key: row.get(key) for key in ("step", "reward", "grad_norm", "replay_mismatch")} for row in run.metrics()]
    checks = {
        "RL took each step once": [row["step"] for row in steps] == [1, 2],
        "RL had a gradient, and replayed exactly": all(
            row["grad_norm"] and not row["replay_mismatch"] for row in steps
        ),
        "eval scored its level": scored["videos"] == 1,
        "stock diffusers gives our pixels": stock["pixels_from_ours"] < 1 < stock["pixels_std"],
        "the export is what makes them ours": stock["latents_from_ours"] < 0.05 * stock["latents_from_the_base"],
    }
    checks |= {
        "RL on episodes had a gradient": all(row.get("grad_norm") for row in moves["rl"]),
        "the exported LoRA brings its settings, and gives the run's video": moves["is_same_video"],
    }
    failed = [name for name, holds in checks.items() if not holds]
    found = {"commands": commands.found, "rl": steps, "stock": stock, "moves": moves}
    return found | ({"error": f"Not so: {'; '.join(failed)}"} if failed else {})
