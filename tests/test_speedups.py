"""What makes Wan faster or smaller leaves its numbers alone: compiling, kept blocks, offloading, and decoders."""

import threading

import numpy as np
import pytest
import torch
from dry_run import META, DryMeter, dry_recipe, kernels_of_a_gpu
from helpers import TINY_ROLLOUT, redness, rl_step, tiny, write_start
from random_wan import random_model
from torch._dynamo.testing import CompileCounterWithBackend

from framewalk import FramewalkError
from framewalk.models.policy import Condition
from framewalk.training.registry import load_recipe
from framewalk.training.rl.recipe import RlRecipe

pytestmark = pytest.mark.usefixtures("small_videos")


def wan_step(base, folder, *overrides, reward=redness):
    """Away from its first weights, where half of a LoRA has no gradient."""
    recipe = load_recipe(RlRecipe, "wan22-5b-rl", tiny(base, *TINY_ROLLOUT, "init=null", *overrides))
    write_start(folder / "start", recipe)
    step, model = rl_step(folder / "start", reward, recipe=recipe)
    generator = torch.Generator().manual_seed(0)
    for parameter in model.trained.values():
        parameter.data += 0.05 * torch.randn(parameter.shape, generator=generator)
    return step


def first_gradient(step):
    metrics, state = step(1), step.optimizer.state_dict()
    assert metrics["replay_mismatch"] == 0
    return torch.cat([state[key].flatten() for key in state if key.startswith("exp_avg/")])


@pytest.fixture
def compiles():
    """It counts the graphs. They are not turned into C++, which takes a minute; `make bench` and `make gpu` do that."""
    torch.compiler.reset()
    counter, compile_ = CompileCounterWithBackend("aot_eager"), torch.compile
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "compile", lambda code, options, **more: compile_(code, backend=counter, **more))
        yield counter


def test_one_graph_serves_every_block_prompt_and_pass_and_gives_the_eager_gradient(i2v, tmp_path, compiles):
    settings = "memory.kept_blocks=1", "rollout.levels=1"
    eager, compiled = (wan_step(i2v, tmp_path, *settings, f"memory.compile={on}") for on in (False, True))
    expected = first_gradient(eager)
    assert (first_gradient(compiled) - expected).norm() < 1e-3 * expected.norm()
    compiled(2)
    assert compiles.frame_count == 1  # with guidance's two prompts, the reference, and a block that is checkpointed


def test_batches_of_any_size_share_a_graph(ti2v, tmp_path, compiles):
    step = wan_step(ti2v, tmp_path, "memory.compile=true", "rollout.batch_size=4", "update.batch_size=3")
    assert step(1)["replay_mismatch"] < 1e-6
    assert compiles.frame_count == 1


def test_a_compiler_that_fails_names_the_setting(ti2v, tmp_path, monkeypatch):
    def fail(graph, inputs):
        raise RuntimeError("no working C++ compiler")

    compile_ = torch.compile
    monkeypatch.setattr(torch, "compile", lambda code, options, **more: compile_(code, backend=fail, **more))
    with pytest.raises(FramewalkError, match=r"no working C\+\+ compiler.*memory\.compile=false"):
        wan_step(ti2v, tmp_path, "memory.compile=true")(1)


def test_kept_blocks_are_not_computed_again_and_nothing_else_changes(ti2v, tmp_path):
    gradients, calls = [], []
    for settings in ("kept_blocks: 0", "kept_blocks: 1, offload: true", "kept_blocks: 9"):
        step, seen = wan_step(ti2v, tmp_path, f"memory={{{settings}}}", "rollout.levels=1", "sampler.guidance=1"), []
        for number, block in enumerate(step.model.policy.network.blocks):
            block.register_forward_pre_hook(lambda *_, own=number, seen=seen: seen.append(own))
        gradients.append(first_gradient(step))
        calls.append([seen.count(0), seen.count(1)])
    once, again = 3 * (3 + 2 + 2), 3 * 2  # three videos are sampled, and replayed under the reference and the policy
    assert calls == [[once + again, once + again], [once + again, once], [once, once]]
    assert torch.equal(gradients[0], gradients[1])
    assert torch.equal(gradients[0], gradients[2])


@pytest.mark.parametrize("batch_size", [1, 4])
def test_a_groups_shared_step_is_run_once_and_gives_the_same_videos_and_gradient(
    ti2v, tmp_path, monkeypatch, batch_size
):
    rollout = f"rollout={{steps: 4, window: 2, window_latest: 1, shared_noise: true, batch_size: {batch_size}}}"
    settings = rollout, f"update.batch_size={batch_size}", "objective.kl_weight=30"
    rewards, gradients, passes = [], [], []
    for is_shared in (True, False):
        step, rows = wan_step(ti2v, tmp_path, *settings), []
        step.model.policy.network.register_forward_hook(lambda _, __, output, rows=rows: rows.append(len(output)))
        if not is_shared:
            monkeypatch.setattr("framewalk.training.rl.step.is_worth_sharing", lambda *_: False)
            monkeypatch.setattr("framewalk.training.rl.drawing._first_gives", lambda _, velocity: velocity)
        metrics, state = step(1), step.optimizer.state_dict()
        assert metrics["replay_mismatch"] < 1e-5 < metrics["kl"]
        rewards.append(metrics["reward"])
        gradients.append(torch.cat([state[key].flatten() for key in state if key.startswith("exp_avg/")]))
        passes.append(sum(rows) // 2)  # without guidance's second
    assert rewards[0] == pytest.approx(rewards[1], abs=0.01)
    assert (gradients[0] - gradients[1]).norm() < 1e-3 * gradients[1].norm()
    # Six videos are spared a pass in sampling and two in the update, where each of the two groups makes three.
    assert passes[1] - passes[0] == 6 * (1 + 2) - 2 * 3


def test_a_full_fine_tune_in_bf16_holds_no_rounded_copy_of_its_weights():
    model = random_model(dry_recipe("wan22-5b-sft", "model.lora=null"), META)
    with kernels_of_a_gpu(), DryMeter() as meter:
        velocity = model.velocity(Condition([""], None))
        velocity(torch.zeros(1, 48, 1, 2, 2, device=META), torch.ones(1, device=META))
    assert meter.peak_bytes < 1e9  # a copy would be 10 GB


def seen_by_the_reward(base, folder, *overrides):
    seen = []
    wan_step(base, folder, "rollout.levels=1", *overrides, reward=lambda videos, _: seen.extend(videos) or [0] * 3)(1)
    return np.stack(seen).astype(int)


def test_the_vae_in_bf16_gives_nearly_the_same_videos(ti2v, tmp_path, monkeypatch):
    monkeypatch.setattr("framewalk.training.rl.decoding.has_bf16", lambda _: True)
    real, cheap = (seen_by_the_reward(ti2v, tmp_path, f"rollout.decoder.name={name}") for name in ("codec", "bf16"))
    assert 0 < np.abs(real - cheap).mean() < 0.05 * real.std()


class Flat:
    """A decoder that gives videos of one brightness, as (B, T, C, H, W)."""

    def __init__(self, brightness=0.2, frames=9):
        self.brightness, self.frames = brightness, frames

    def __call__(self, latents):
        assert latents.shape[1:] == (12, 3, 2, 2)
        return torch.full((len(latents), self.frames, 3, 32, 32), self.brightness, dtype=torch.float16)


def test_a_plug_in_decodes_for_the_reward_and_never_for_validation(cli, ti2v, tmp_path):
    assert (seen_by_the_reward(ti2v, tmp_path, "rollout.decoder.name=test_speedups:Flat") == 51).all()
    settings = tiny(ti2v, *TINY_ROLLOUT, "init=null", "steps=1", "reward.name=helpers:redness", "validation.levels=1")
    done = cli("rl", "wan22-5b-rl", *settings, "rollout.decoder.name=test_speedups:Flat", "--json").json()
    assert done["validation"]["reward"] != 0  # a grey video has no redness


@pytest.mark.parametrize(
    ("options", "cause"),
    [("{frames: 8}", "not the size"), ("{frames: 13}", "not the size"), ("{brightness: 200}", "0..1")],
)
def test_a_plug_ins_wrong_videos_are_refused(ti2v, tmp_path, options, cause):
    with pytest.raises(FramewalkError, match=cause):
        seen_by_the_reward(ti2v, tmp_path, f"rollout.decoder={{name: 'test_speedups:Flat', options: {options}}}")


@pytest.mark.parametrize(
    ("name", "cause"), [("bf16", "nano cannot decode in bf16"), ("taehv", "package.module:Name"), ("no:Such", "import")]
)
def test_a_decoder_that_cannot_work_is_refused_before_training(cli, name, cause):
    assert cause in cli("rl", "smoke-rl", f"rollout.decoder.name={name}").refusal()


def test_a_video_is_decoded_while_the_next_is_sampled(sft_run):
    step, model = rl_step(sft_run, redness, "rollout.overlap=true", "rollout.batch_size=4")
    decode, is_decoding, has_sampled = model.policy.codec.decode, threading.Event(), threading.Event()
    passes = []

    def slowly(latents):
        is_decoding.set()
        assert has_sampled.wait(20)
        return decode(latents)

    def on_pass(*_):
        passes.append(1)
        if len(passes) == step.recipe.rollout.steps + 1:  # the second batch's first
            assert is_decoding.wait(20)
            has_sampled.set()

    model.policy.codec.decode = slowly
    model.policy.network.register_forward_hook(on_pass)
    assert step(1)["reward"] == rl_step(sft_run, redness, "rollout.batch_size=4")[0](1)["reward"]
