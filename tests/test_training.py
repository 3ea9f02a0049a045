import errno
import json
import random
import shutil
import signal
import threading
import time

import forked
import numpy as np
import pytest
import torch
from helpers import flat, redness, rl_step, smoke, untimed_metrics, weights

from framewalk import FramewalkError
from framewalk.data import Dataset
from framewalk.evaluation.policy import generate
from framewalk.storage import checkpoints
from framewalk.storage.runs import Run, claim
from framewalk.training import latents
from framewalk.training.optimizer.muon import orthogonalise
from framewalk.training.optimizer.optimizer import Optimizer, OptimizerConfig
from framewalk.training.registry import load_recipe
from framewalk.training.rl import feedback
from framewalk.training.sft import SftRecipe
from framewalk.training.train import train

pytestmark = pytest.mark.usefixtures("small_videos")


def test_sft_lowers_its_loss_and_fills_the_run_folder(sft_run):
    losses = [row["loss"] for row in Run(sft_run).metrics()]
    assert np.mean(losses[-5:]) < 0.8 * np.mean(losses[:5])
    assert "torch" in json.loads((sft_run / "run.json").read_text())["libraries"]
    assert load_recipe(SftRecipe, str(sft_run / "recipe.yaml")) == smoke("sft", f"out={sft_run}")
    suffixes = {path.suffix for path in sft_run.rglob("[!.]*") if path.is_file()}
    assert suffixes == {".json", ".jsonl", ".yaml", ".safetensors", ".webm", ".html"}


@pytest.mark.parametrize("log_prob", ["mean", "sum"])
def test_the_ratio_is_one_before_the_first_update(sft_run, log_prob):
    step, _ = rl_step(sft_run, redness, f"objective.log_prob={log_prob}")
    first, second = step(1), step(2)
    assert first["replay_mismatch"] == first["ratio_minus_1"] == first["kl_to_old"] == first["kl"] == 0
    assert second["replay_mismatch"] == 0
    assert second["kl"] > 0


def test_later_updates_of_a_rollout_are_off_policy_and_clipped(sft_run):
    step, _ = rl_step(sft_run, redness, "update.per_rollout=2", "update.passes=3")
    metrics = step(1)
    assert step.optimizer.updates == 6
    assert metrics["replay_mismatch"] < 1e-6 < metrics["ratio_drift"]
    assert metrics["clipped_high"] > 0
    assert metrics["clipped_low"] > 0


@pytest.mark.parametrize("sign", [1, -1])
def test_rl_raises_a_toy_reward_and_lowers_it_when_the_advantage_is_flipped(sft_run, monkeypatch, sign):
    standardise = feedback.group_advantages
    monkeypatch.setattr(feedback, "group_advantages", lambda *arguments: sign * standardise(*arguments))
    step, model = rl_step(sft_run, redness, "rollout.group_size=16", "optimizer.learning_rate=3e-3")
    tasks = Dataset(model.card.data).source("eval", 0).distinct_tasks(16)

    def held_out_reward():
        return np.mean(redness(generate(model, [(task, (0, index)) for index, task in enumerate(tasks)])))

    before = held_out_reward()
    for number in range(1, 26):
        step(number)
    assert sign * (held_out_reward() - before) > 3


def test_the_reference_stays_the_starting_model(sft_run):
    step, model = rl_step(sft_run, redness)
    start = flat(model.policy.network)
    step(1)
    with step.reference.applied():
        assert torch.equal(flat(model.policy.network), start)
    assert not torch.equal(flat(model.policy.network), start)


def test_groups_without_signal_cost_no_backward_pass(sft_run):
    def reward(videos, task):
        return redness(videos) if task.key.endswith("1") else [0.5] * len(videos)

    step, model = rl_step(sft_run, reward)
    trained = []
    model.policy.network.register_forward_hook(lambda _, inputs, out: trained.append(out.requires_grad * len(out)))
    assert step(1)["groups_without_signal"] == 0.5
    assert [size for size in trained if size] == [4, 4]
    trained.clear()
    assert step(2)["groups_without_signal"] == 1
    assert not any(trained)
    assert step.optimizer.updates == 1


def test_batch_sizes_do_not_change_the_gradient(sft_run, monkeypatch):
    monkeypatch.setattr(Optimizer, "step", lambda self: 1.0)
    gradients = []
    for overrides in ((), ("rollout.batch_size=3", "update.batch_size=5")):
        step, model = rl_step(sft_run, redness, *overrides)
        step(1)
        gradients.append(torch.cat([p.grad.flatten() for p in model.policy.network.parameters() if p.grad is not None]))
    assert (gradients[0] - gradients[1]).norm() < 1e-3 * gradients[0].norm()


@pytest.mark.parametrize(
    ("answer", "cause"), [([1.0], "1 scores for 4"), ([float("nan")] * 4, "NaN"), (None, "one number per video")]
)
def test_a_reward_that_answers_nonsense_is_refused(sft_run, answer, cause):
    step, _ = rl_step(sft_run, lambda videos, task: answer)
    with pytest.raises(FramewalkError, match=cause):
        step(1)


EVERYTHING = (
    *("objective.name=diffusion-nft", "objective.old_ramp=0.2", "anchor.weight=1", "optimizer.name=muon"),
    *(
        "curriculum={revisit: 0.5, patience: 2, review: 0.4, stages: [{size: 9, width: 54, height: 54}]}",
        "rollout.overlap=true",
    ),
)


@pytest.mark.parametrize(("kind", "settings"), [("sft", ()), ("rl", ()), ("rl", EVERYTHING)])
def test_the_same_seed_gives_the_same_run_even_when_resumed(tmp_path, kind, settings):
    settings = *settings, "reward.name=helpers:redness", "validation.levels=1", "demonstrations.count=16"
    whole, resumed, other = (tmp_path / name for name in "abc")
    train(smoke(kind, "steps=6", *settings), whole)
    train(smoke(kind, "steps=3", *settings), resumed)
    train(smoke(kind, "steps=6", *settings), resumed, resume=True)
    train(smoke(kind, "steps=6", "seed=1", *settings), other)
    assert weights(whole) == weights(resumed) != weights(other)
    assert weights(whole) != (whole / "start" / "transformer.safetensors").read_bytes()
    assert untimed_metrics(whole) == untimed_metrics(resumed)


def test_a_damaged_newest_checkpoint_falls_back_to_the_one_before(sft_run, tmp_path, capsys):
    copy = shutil.copytree(sft_run, tmp_path / "copy")
    shutil.rmtree(copy / "model")
    newest = max(copy.glob("checkpoints/*/state.safetensors"))
    newest.write_bytes(newest.read_bytes()[:-4] + b"oops")
    with (copy / "metrics.jsonl").open("a") as file:
        file.write('{"step": 21, "lo')
    train(smoke("sft"), copy, resume=True)
    assert "damaged" in capsys.readouterr().err
    assert weights(copy) == weights(sft_run)
    assert untimed_metrics(copy) == untimed_metrics(sft_run)


def test_sigterm_saves_before_it_stops(tmp_path):
    run = Run(tmp_path / "run")
    words = "sft", "smoke-sft", f"out={run.path}", "steps=20000", "checkpoint_every=20000"
    process = forked.start(tmp_path / "log", forked.command, *words)
    while not run.metrics() and process.is_alive():
        time.sleep(0.01)
    process.terminate()
    process.join(60)
    assert "--resume" in (tmp_path / "log").read_text()
    assert process.exitcode == 128 + signal.SIGTERM
    assert [path.name for path in run.checkpoints.iterdir()] == [f"step-{len(run.metrics()):08d}"]


def test_a_run_is_never_overwritten(sft_run):
    before = weights(sft_run)
    with pytest.raises(FramewalkError, match="never overwritten"):
        train(smoke("sft", "seed=1"), sft_run)
    with pytest.raises(FramewalkError, match="started with seed=0"):
        train(smoke("sft", "seed=1"), sft_run, resume=True)
    with pytest.raises(FramewalkError, match="not a run of `framewalk rl`"):
        train(smoke("rl"), sft_run, resume=True)
    with pytest.raises(FramewalkError, match="already at step 20"):
        train(smoke("sft", "steps=5"), sft_run, resume=True)
    assert weights(sft_run) == before


def test_a_run_has_one_writer(tmp_path):
    with claim(tmp_path), pytest.raises(FramewalkError, match="another process"), claim(tmp_path):
        pass


def test_a_gradient_that_is_not_finite_never_reaches_the_weights():
    network = torch.nn.Linear(2, 2)
    optimizer, before = Optimizer(dict(network.named_parameters()), OptimizerConfig()), flat(network)

    def bad_step():
        network(torch.tensor([float("inf"), 1])).sum().backward()
        return optimizer.step()

    assert [bad_step() for _ in range(9)] == [None] * 9
    assert optimizer.skipped == 9
    with pytest.raises(FramewalkError, match="diverged"):
        bad_step()
    assert torch.equal(flat(network), before)


def test_the_average_is_swapped_in_and_out():
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(network.weight)
    optimizer = Optimizer(dict(network.named_parameters()), OptimizerConfig(learning_rate=1, average_decay=0.05))
    network(torch.ones(1)).backward()
    optimizer.step()
    with optimizer.averaged():
        assert network.weight.item() == pytest.approx(-0.95, abs=1e-4)
    assert network.weight.item() == pytest.approx(-1, abs=1e-4)


@pytest.mark.parametrize("shape", [(3, 8, 24), (3, 24, 8)])
def test_muon_evens_out_singular_values(shape):
    values = torch.linalg.svdvals(orthogonalise(50 * torch.randn(shape, generator=torch.Generator().manual_seed(0))))
    assert 0.6 < values.min() <= values.max() < 1.25


@pytest.mark.parametrize(("kind", "steps"), [("sft", 40), ("rl", 10)])
def test_a_run_that_is_killed_at_a_random_moment_ends_the_same(tmp_path, kind, steps):
    whole, run, rng = tmp_path / "whole", Run(tmp_path / "killed"), random.Random(0)
    settings = f"steps={steps}", "device=cpu", "validation.levels=1", *["rollout.levels=1"] * (kind == "rl")
    train(smoke(kind, *settings), whole)
    process = forked.start(tmp_path / "log", forked.command, kind, f"smoke-{kind}", *settings, f"out={run.path}")
    moment = rng.randint(3, steps // 2)
    while len(run.metrics()) < moment and process.is_alive():
        time.sleep(0.002)
    time.sleep(rng.random() * 0.02)
    process.kill()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert not run.model.exists()
    train(smoke(kind, *settings), run.path, resume=True)
    assert weights(run.path) == weights(whole)
    assert untimed_metrics(run.path) == untimed_metrics(whole)


def test_a_full_disk_loses_no_earlier_checkpoint(sft_run, tmp_path, monkeypatch):
    copy = shutil.copytree(sft_run, tmp_path / "copy")
    before = sorted((copy / "checkpoints").iterdir())

    def fill(tensors, path, metadata):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "save_file", fill)
        with pytest.raises(FramewalkError, match=r"No space left.*Earlier ones are intact"):
            train(smoke("sft", "steps=30"), copy, resume=True)
    assert sorted((copy / "checkpoints").iterdir()) == before
    train(smoke("sft", "steps=30"), copy, resume=True)
    assert [row["step"] for row in Run(copy).metrics()] == list(range(1, 31))


def test_latents_on_disk_and_micro_batches_give_the_same_run(sft_run, tmp_path, monkeypatch):
    monkeypatch.setattr(latents, "MAX_BYTES_IN_MEMORY", 0)
    train(smoke("sft", "steps=3", "micro_batch=3"), tmp_path / "run")
    assert len(list(tmp_path.glob("run/cache/*/*"))) == 64
    for ours, theirs in zip(Run(tmp_path / "run").metrics(), Run(sft_run).metrics(), strict=False):
        assert (ours["loss"], ours["grad_norm"]) == pytest.approx((theirs["loss"], theirs["grad_norm"]), rel=1e-3)


def test_epochs_cap_the_steps(tmp_path):
    train(smoke("sft", "epochs=0.5"), tmp_path / "run")
    assert len(Run(tmp_path / "run").metrics()) == 4


def test_a_shared_prefix_runs_once_for_a_group(sft_run):
    settings = "rollout.steps=6", "rollout.window=1", "rollout.shared_noise=true", "objective.kl_weight=0"
    step, model = rl_step(sft_run, redness, *settings)
    passes = []
    model.policy.network.register_forward_hook(lambda _, inputs, out: passes.append(len(out)))
    starts = set()
    for number in range(1, 13):
        passes.clear()
        assert step(number)["replay_mismatch"] == 0
        starts.add(start := step.recipe.rollout.window_start(step.recipe.seed, number))
        # The window's first step is shared too. The update runs it once to look up, and once for the summed gradient.
        assert passes == [2] * (start + 1) + [8] * (5 - start) + [2, 2]
    assert len(starts) > 2


def test_rewards_are_computed_while_the_next_group_samples(sft_run):
    has_moved_on, calls = threading.Event(), []

    def reward(videos, task):
        assert has_moved_on.wait(20)
        return redness(videos)

    def count(*_):
        calls.append(1)
        if len(calls) > 3:
            has_moved_on.set()

    step, model = rl_step(sft_run, reward, "rollout.overlap=true", "rollout.batch_size=4")
    model.policy.network.register_forward_hook(count)
    assert step(1)["reward"] == rl_step(sft_run, redness, "rollout.batch_size=4")[0](1)["reward"]


def test_running_out_of_memory_names_the_settings(sft_run):
    step, model = rl_step(sft_run, redness)

    def fail(_module, _inputs):
        if torch.is_grad_enabled():
            raise torch.OutOfMemoryError("CUDA out of memory.")

    model.policy.network.register_forward_pre_hook(fail)
    with pytest.raises(FramewalkError, match=r"update\.batch_size.*memory\.gradient_checkpointing"):
        step(1)
    model.policy.network.register_forward_pre_hook(lambda *_: torch.empty(2**55))
    with pytest.raises(FramewalkError, match=r"while sampling.*rollout\.batch_size"):
        step(1)


def test_tensorboard_gets_the_metrics(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    train(smoke("sft", "steps=3", "trackers=[tensorboard]"), tmp_path / "run")
    logged = EventAccumulator(str(tmp_path / "run/tensorboard")).Reload().Scalars("loss")
    assert [event.value for event in logged] == pytest.approx([row["loss"] for row in Run(tmp_path / "run").metrics()])
