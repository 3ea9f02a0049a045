"""Two processes (gloo) against one."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import forked
import pytest
import torch
from forked import free_port, on_two_ranks
from helpers import tiny, untimed_metrics
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from two_ranks import run_all

from framewalk.models.store import load_model
from framewalk.storage.checkpoints import load_checkpoint
from framewalk.storage.results import load_results
from framewalk.storage.runs import Run
from framewalk.training.rl.minibatch import moves

pytestmark = pytest.mark.usefixtures("small_videos")

# Adam's first steps have the same size whatever the gradient, which would magnify rounding and hide a wrong scale.
LINEAR = ("optimizer.epsilon=1", "optimizer.learning_rate=0.1", "optimizer.max_grad_norm=100")
SMALL_STUDY = (
    *("sft={extends: smoke-sft, steps: 2, demonstrations: {count: 8}, validation: {levels: 2}}", "test_levels=3"),
    *("rl={extends: smoke-rl, steps: 1, validation: {levels: 2}}", "cpu_seconds=null", "arms.cold-start=null"),
)


def environment():
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OMP_NUM_THREADS": "1"}


def commands(sft_run, ti2v, a14b):
    nano = ["rl", "smoke-rl", f"init={sft_run}", "steps=2", "validation.levels=1", *LINEAR]
    rollout = ["rollout.group_size=3", "rollout.steps=4", "update.min_spread=0", "init=null", "epochs=null"]
    wan = [
        "rl",
        "wan22-5b-rl",
        *tiny(ti2v, *rollout, *LINEAR, "sampler.guidance=2", "optimizer.average_decay=0.5", "validation.levels=1"),
    ]
    silent = ["rollout.levels=2", "reward.name=helpers:redness_of_odd_levels"]
    episodes = ["data={game: odd_one_out, frames: 5, chain: 2}", "model.carries_latents=true", "memory.shard=true"]
    episodes += ["reward.name=helpers:redness", "sampler.guidance=1"]
    return {
        "sft": ["sft", "smoke-sft", "steps=3", "batch_size=5", "optimizer.name=adamw", "validation.levels=1", *LINEAR],
        "one rank without signal": [*nano, *silent, "rollout.group_size=5", "objective.name=helpers:CountedGrpo"],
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
        "a pool with retries": [
            *nano,
            "rollout.group_size=1",
            "objective.name=self-imitation",
            "pool={size: 9, updates: 2, batch_size: 3, retries: 3}",
            "reward.name=helpers:odd_levels_succeed",
        ],
        "episodes to their first error": [
            *(
                "rl",
                "smoke-rl",
                "steps=2",
                "validation.levels=1",
                *LINEAR,
                "demonstrations.count=4",
                "rollout.levels=3",
            ),
            *(
                "data={game: lights_out, frames: 13, chain: 3}",
                "rollout.episodes=to-error",
                "reward.name=helpers:redness",
            ),
        ],
        "sharded episodes": [
            *(*wan, *episodes, "rollout={levels: 3, shared_noise: true, window: 1}", "steps=1"),
        ],
        "sharded forks": [*wan, *episodes, "rollout={levels: 1, episodes: fork}", "steps=1"],
        "sharded lora": [*wan, *silent, "memory.shard=true"],
        "sharded experts": [
            *("sft", "wan22-5b-sft", "batch_size=4", "memory.shard=true"),
            *tiny(a14b, *LINEAR, "optimizer.average_decay=0.5", "validation.levels=1", "steps=1"),
        ],
        "sharded weights": [
            *wan,
            "rollout.levels=1",
            "reward.name=helpers:redness",
            "memory.shard=true",
            "model.lora=null",
        ],
    }


def assert_same_state(run, expected):
    together, alone = (load_checkpoint(Run(path).checkpoints)[1].tensors for path in (run, expected))
    assert alone.keys() == together.keys()
    together = {key: torch.cat(stored) if isinstance(stored, list) else stored for key, stored in together.items()}
    for kind in ("exp_avg/", "weights/", "average/"):
        ours, theirs = (
            torch.cat([state[key].flatten() for key in sorted(state) if key.startswith(kind)])
            for state in (together, alone)
        )
        assert 0 <= (ours - theirs).norm() < 2e-3 * theirs.norm()


@pytest.fixture(scope="module")
def two(sft_run, ti2v, a14b, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    jobs = [[*command, f"out={name}"] for name, command in commands(sft_run, ti2v, a14b).items()]
    jobs[-1:] = [[*jobs[-1], "steps=1"], [*jobs[-1], "--resume"]]
    jobs += [["eval", str(sft_run), "--levels", "3", "--best-of", "3", "--out", "eval", "--json"]]
    jobs += [[*commands(sft_run, ti2v, a14b)["sharded weights"], "memory.dtype=bf16", "steps=1", "out=bf16"]]
    jobs += [["study", "cold-start", *SMALL_STUDY, "--out", "study", "--resume"]]
    jobs += [["plan", "smoke-sft", "--probe", "--levels", "2"]]
    jobs += [["rl", "smoke-rl", "reward.name=helpers:nan_on_the_sixth_level", "checkpoint_every=100", "out=refused"]]
    (first, its_log), (second, other_log) = on_two_ranks(folder, run_all, jobs)
    assert (first, second) == (0, 0), its_log[-3000:] + other_log[-3000:]
    assert (its_log + other_log).count('"videos": 9') == 1
    return folder


@pytest.mark.parametrize("name", list(commands("", "", "")))
def test_two_ranks_make_the_same_updates_as_one(cli, two, sft_run, ti2v, a14b, name):
    cli(*commands(sft_run, ti2v, a14b)[name], "out=one", "--json").json()
    assert_same_state(two / name, Path("one"))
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


def test_weights_that_are_trained_in_fp32_are_gathered_in_bf16(two):
    assert {(two / f"gathered-{rank}.txt").read_text() for rank in (0, 1)} == {"torch.bfloat16"}
    [row], state = Run(two / "bf16").metrics(), load_checkpoint(Run(two / "bf16").checkpoints)[1].tensors
    assert (row["replay_mismatch"], row["grad_norm"] > 0) == (0, True)
    assert {piece.dtype for piece in state["weights/blocks.0.attn2.to_k.weight"]} == {torch.float32}


def test_a_study_runs_on_two_ranks_with_one_command(two):
    arms = json.loads((two / "study/summary.json").read_text())["arms"]
    assert {name: arm["levels"] for name, arm in arms.items()} == {"sft": 3, "sft-control": 3, "flow-grpo": 3}
    assert arms["sft-control"]["cpu_seconds"] >= arms["flow-grpo"]["cpu_seconds"] > 0


def test_a_nan_reward_on_one_rank_stops_both_and_keeps_the_last_step(two):
    assert [path.name for path in (two / "refused/checkpoints").iterdir()] == ["step-00000002"]


def test_the_rank_whose_groups_are_silent_takes_half_of_the_others_videos(two):
    assert [(two / f"batches-{rank}.txt").read_text().split() for rank in (0, 1)] == [["3", "3"], ["2", "2"]]


@given(st.lists(st.integers(0, 12), min_size=1, max_size=9))
def test_dealing_evens_out_the_ranks_and_moves_no_more_than_it_must(sizes):
    held = [[100 * rank + place for place in range(size)] for rank, size in enumerate(sizes)]
    hands, made = [set(rows) for rows in held], list(moves(held))
    for row, source, target in made:
        assert row in held[source]
        hands[source].remove(row)
        hands[target].add(row)
    after = sorted(map(len, hands))
    assert after[-1] - after[0] <= 1
    assert len(made) == sum(max(before - now, 0) for before, now in zip(sorted(sizes), after, strict=True))


def test_each_rank_saves_its_own_rows_and_one_process_goes_on_from_them(cli, two, sft_run, ti2v, a14b):
    run = shutil.copytree(two / "sharded weights", "two")
    newest = max(Run(Path(run)).checkpoints.iterdir())
    whole, first, second = (load_file(newest / f"{name}.safetensors") for name in ("state", "rows-00000", "rows-00001"))
    key = "exp_avg/blocks.0.ffn.net.2.weight"
    assert (key in whole, first[key].shape, second[key].shape) == (False, (16, 48), (16, 48))
    torch.testing.assert_close(*(load_model(path, "cpu").policy.network.state_dict() for path in (newest, Path(run))))

    (newest / "rows-00001.safetensors").write_bytes(b"half")
    command = commands(sft_run, ti2v, a14b)["sharded weights"]
    done = cli(*command, f"out={run}", "--resume")
    assert "step-00000002 is damaged" in done.err
    assert "after step 1" in done.err
    assert_same_state(two / "sharded weights", Path(run))


def run_on_two_nodes(arguments):
    """launch/slurm.sh, with a stand-in for Slurm that starts both launchers here. Returns how each has ended."""
    Path("slurm").mkdir(exist_ok=True)
    Path("slurm/scontrol").write_text("#!/bin/sh\necho 127.0.0.1\n")
    Path("slurm/srun").write_text(
        "#!/bin/bash\nwhile [[ $1 == --* ]]; do shift; done\nfor node in 0 1; do\n"
        '  (SLURM_NODEID=$node "$@" > node-$node.log 2>&1; echo $? > node-$node.status) &\ndone\nwait\n'
    )
    for program in Path("slurm").iterdir():
        program.chmod(0o755)
    launch = Path(__file__).parents[1] / "launch"
    variables = {
        "PATH": os.pathsep.join([str(Path("slurm").resolve()), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "SLURM_JOB_NODELIST": "here",
        "SLURM_NNODES": "2",
        "SLURM_GPUS_ON_NODE": "1",
        "MASTER_PORT": free_port(),
        "LAUNCH_FILE": str(launch / "ddp.yaml"),
        "GLOO_SOCKET_IFNAME": "lo",
        "CUDA_VISIBLE_DEVICES": "",
    }
    subprocess.run(["bash", launch / "slurm.sh", *arguments], env=environment() | variables, check=True, timeout=600)
    return [(int(Path(f"node-{node}.status").read_text()), Path(f"node-{node}.log").read_text()) for node in (0, 1)]


@pytest.mark.skipif(sys.platform != "linux", reason="it names Linux's loopback interface")
def test_a_job_ends_when_a_rank_is_killed_and_two_nodes_resume_it_to_the_updates_of_one_process(cli, sft_run):
    command = ["rl", "smoke-rl", f"init={sft_run}", "steps=4", "reward.name=helpers:redness_until_killed", *LINEAR]
    (survivor, its_log), (killed, _) = on_two_ranks(".", forked.command, *command, "out=nodes")
    assert survivor != 0 != killed
    assert "Error: Rank 0 has lost another rank" in its_log
    assert [path.name for path in Path("nodes/checkpoints").iterdir()] == ["step-00000002"]

    (first, its_log), (second, other_log) = run_on_two_nodes([*command, "out=nodes"])
    assert (first, second) == (0, 0), its_log + other_log
    assert "after step 2" in its_log
    cli(*command, "out=one", "--json").json()
    assert_same_state(Path("nodes"), Path("one"))
    assert [row["step"] for row in Run(Path("nodes")).metrics()] == [1, 2, 3, 4]
