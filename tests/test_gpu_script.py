"""`make gpu`, at a tiny size on a CPU."""

import os
import re
import subprocess
import sys
from pathlib import Path

from framewalk.storage.files import read_json

ROOT = Path(__file__).parents[1]


def test_make_gpu_runs_every_part_and_writes_one_file(tmp_path):
    [script] = re.findall(r"^gpu:.*\n\t\S+/python (\S+)", (ROOT / "Makefile").read_text(), re.MULTILINE)
    variables = {"CUDA_VISIBLE_DEVICES": "", "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
    command = [sys.executable, ROOT / script, "--tiny"]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-3000:]
    assert [path.name for path in tmp_path.rglob("*.*")] == ["gpu.json"]

    report = read_json(tmp_path / "runs/gpu.json")
    assert sorted(report["tests"]["outcomes"].values()) == ["passed"] * 4 + ["skipped"]
    assert report["demo"]["nano-rl"][0]["grad_norm"] > 0
    for name in ("uncompiled", "compiled", "plain loop", "lean"):
        phases = report[name]["phases"]
        assert list(phases) == ["sampling", "decoding", "update"]
        assert all(phase["seconds"] > 0 < phase["share_of_bf16_peak"] for phase in phases.values())
        assert report[name]["seconds_of_a_whole_step"] > 16 * sum(phase["seconds"] for phase in phases.values())
        assert report[name].get("replay_mismatch", 0) == 0
    assert len(distances := report["plain loop"]["distances_of_our_gradients"]) == 2
    assert max(distances) < 0.2  # in bf16
    assert report["speed_up"] > 0
