"""Two processes (gloo) against one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import tiny, untimed_metrics
from safetensors.torch import load_file

from framewalk.storage.results import load_results
from framewalk.storage.runs import Run

# Adam's first steps have the same size whatever the gradient, which would magnify rounding and hide a wrong scale.
LINEAR = ("optimizer.epsilon=1", "optimizer.learning_rate=0.1", "optimizer.max_grad_norm=100")


def commands(sft_run, ti2v):
    nano = ["rl", "smoke-rl", f"init={sft_run}", "steps=2", *LINEAR]
    rollout = ["rollout.group_size=3", "rollout.steps=4", "update.min_spread=0", "init=null", "epochs=null"]
    wan = [
        "rl",
        "wan22-5b-rl",
        *tiny(ti2v, *rollout, *LINEAR, "sampler.guidance=2", "optimizer.average_decay=0.5", "validation.levels=1"),
    ]
    silent = ["rollout.levels=2", "reward.name=helpers:redness_of_odd_levels"]
    return {
        "sft": ["sft", "smoke-sft", "steps=3", "batch_size=5", "optimizer.name=adamw", *LINEAR],
        "one rank without signal": [*nano, *silent],
        "a group that spans ranks": [
            *nano,
            "rollout.levels=3",
            "reward.name=helpers:redness",
            "rollout.shared_noise=true",
            "rollout.window=1",
        ],
        "a judge and an anchor": [
            *nano,
            "rollout.levels=3",
            "judge.name=helpers:Redder",
            "anchor.weight=0.5",
            "objective.name=diffusion-nft",
        ],
        "sharded lora": [*wan, *silent, "memory.shard=true"],
        "sharded weights": [
            *wan,
            "rollout.levels=1",
            "reward.name=helpers:redness",
            "memory.shard=true",
            "model.lora=null",
        ],
    }


@pytest.fixture(scope="module")
def two(sft_run, ti2v, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    jobs = [[*command, f"out={name}"] for name, command in commands(sft_run, ti2v).items()]
    jobs[-1:] = [[*jobs[-1], "steps=1"], [*jobs[-1], "--resume"]]
    jobs += [["eval", str(sft_run), "--levels", "3", "--best-of", "3", "--out", "eval", "--json"]]
    jobs += [["plan", "smoke-sft", "--probe", "--levels", "2"]]
    jobs += [["rl", "smoke-rl", "reward.name=helpers:nan_on_the_sixth_level", "checkpoint_every=100", "out=refused"]]
    (folder / "jobs.json").write_text(json.dumps(jobs))
    tests = Path(__file__).parent
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [*launch, tests / "two_ranks.py", "jobs.json"],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr[-6000:]
    assert done.stdout.count('"videos": 9') == 1
    return folder


@pytest.mark.parametrize("name", list(commands("", "")))
def test_two_ranks_make_the_same_updates_as_one(cli, two, sft_run, ti2v, name):
    cli(*commands(sft_run, ti2v)[name], "out=one", "--json").json()
    alone, together = (load_file(max(run.glob("checkpoints/*/state.safetensors"))) for run in (Path("one"), two / name))
    assert alone.keys() == together.keys()
    for kind in ("exp_avg/", "weights/", "average/"):
        ours, theirs = (
            torch.cat([state[key].flatten() for key in sorted(state) if key.startswith(kind)])
            for state in (together, alone)
        )
        assert 0 <= (ours - theirs).norm() < 2e-3 * theirs.norm()
    for ours, theirs in zip(untimed_metrics(two / name), untimed_metrics(Path("one")), strict=True):
        assert ours.keys() == theirs.keys()
        assert theirs["grad_norm"] > 0
        for key in {"loss", "reward", "grad_norm", "groups_without_signal"} & ours.keys():
            assert ours[key] == pytest.approx(theirs[key], rel=2e-3)
    if "signal" in name or "lora" in name:
        assert {row["groups_without_signal"] for row in Run(two / name).metrics()} == {0.5}
    for file in Path("one/model").rglob("*.safetensors"):
        torch.testing.assert_close(
            load_file(two / name / file.relative_to("one")), load_file(file), atol=1e-4, rtol=1e-3
        )


def test_two_ranks_evaluate_the_same_videos_as_one(cli, two, sft_run):
    alone = cli("eval", sft_run, "--levels", 3, "--best-of", 3, "--json").json()
    assert len(list((two / "eval/journal").iterdir())) == 2
    assert load_results(Run(two / "eval").results_file("final")).summary.reward == pytest.approx(
        alone["reward"], abs=1e-4
    )


def test_a_nan_reward_on_one_rank_stops_both_and_keeps_the_last_step(two):
    assert [path.name for path in (two / "refused/checkpoints").iterdir()] == ["step-00000002"]
