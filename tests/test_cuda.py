"""What only a GPU can show. `make gpu` runs these; its --tiny runs them on a CPU, through FRAMEWALK_TEST_DEVICE."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import TINY_ROLLOUT, tiny
from stock_wan import PICTURE, PROMPT, SIZE

from framewalk import Task, load_model
from framewalk.storage.runs import Run

DEVICE = os.environ.get("FRAMEWALK_TEST_DEVICE", "cuda")
BRIEF = (*TINY_ROLLOUT, "init=null", "validation.levels=1", "memory.dtype=bf16", f"device={DEVICE}")

pytestmark = pytest.mark.skipif(DEVICE == "cuda" and not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize("base", ["ti2v", "i2v", "a14b"])
def test_the_gpu_makes_the_video_that_the_cpu_makes(request, base):
    base, task = request.getfixturevalue(base), Task("task", PROMPT, PICTURE)
    expected = load_model(base, SIZE, device="cpu").sample(task).astype(int)
    for memory, share in (("{dtype: fp32}", 0.03), ("{dtype: bf16, offload: true}", 0.25)):
        video = load_model(base, [*SIZE, f"memory={memory}"], device=DEVICE).sample(task)
        assert np.abs(video - expected).mean() < share * expected.std()


def test_the_lean_recipe_replays_exactly_and_resumes(cli, ti2v):
    settings = *BRIEF, "rollout={levels: 1, window: 1, window_latest: 1}", "reward.name=helpers:redness", "out=run"
    cli("rl", "wan22-5b-rl-lean", *tiny(ti2v, *settings, "steps=1"), "--json").json()
    cli("rl", "wan22-5b-rl-lean", *tiny(ti2v, *settings), "--resume", "--json").json()
    first, second = Run(Path("run")).metrics()
    assert first["kl"] == 0 < second["grad_norm"]
    assert first["replay_mismatch"] == second["replay_mismatch"] == 0


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="there are no two GPUs")
def test_two_gpus_deal_videos_and_save_their_shards(cli, ti2v):
    silent = "reward.name=helpers:redness_of_odd_levels", "memory.shard=true", "model.lora=null", "steps=1"
    command = "rl", "wan22-5b-rl", *tiny(ti2v, *BRIEF, *silent)
    launch = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    subprocess.run(
        [sys.executable, *launch, "-m", "framewalk", *command, "out=two"], env=environment, check=True, timeout=180
    )
    cli(*command, "out=one", "--json").json()
    [together], [alone] = (Run(Path(name)).metrics() for name in ("two", "one"))
    assert together["grad_norm"] == pytest.approx(alone["grad_norm"], rel=0.05)
    cli(*command, "steps=2", "out=two", "--resume", "--json").json()
