"""`make gpu`, at a tiny size on a CPU."""

import re
import runpy
import sys
from pathlib import Path

import forked

from framewalk.storage.files import read_json

ROOT = Path(__file__).parents[1]


def run_script(script, *arguments):
    sys.argv, sys.path[:0] = [str(script), *arguments], [str(script.parent)]
    runpy.run_path(str(script), run_name="__main__")


def test_make_gpu_runs_every_part_and_writes_one_file(tmp_path):
    [script] = re.findall(r"^gpu:.*\n\t\S+/python (\S+)", (ROOT / "Makefile").read_text(), re.MULTILINE)
    process = forked.start(tmp_path / "log", run_script, ROOT / script, "--tiny", HF_HUB_OFFLINE="1")
    process.join(900)
    assert process.exitcode == 0, (tmp_path / "log").read_text()[-9000:]
    assert [path.name for path in tmp_path.rglob("*.*")] == ["gpu.json"]

    report = read_json(tmp_path / "runs/gpu.json")
    assert sorted(report["tests"]["outcomes"].values()) == ["passed"] * 4 + ["skipped"]
    assert report["demo"]["nano-rl"][0]["grad_norm"] > 0
    for name in ("uncompiled", "compiled", "plain loop", "lean"):
        phases = report[name]["phases"]
        assert list(phases) == ["sampling", "decoding", "update"]
        assert report[name]["seconds_of_a_whole_step"] > 16 * sum(phase["seconds"] for phase in phases.values())
    assert [report[name]["replay_mismatch"] for name in ("uncompiled", "compiled", "lean")] == [0, 0, 0]
    assert len(distances := report["plain loop"]["distances_of_our_gradients"]) == 2
    assert max(distances) < 0.2  # in bf16
