"""Loading Wan as users have it: from a hub's cache without a network, and in bf16 on a CPU."""

import gc
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from diffusers import WanPipeline, WanTransformer3DModel
from helpers import TINY_ROLLOUT, redness, rl_step, tiny
from hub_cache import put_in_cache
from huggingface_hub import constants
from stock_wan import PICTURE, PROMPT, SIZE
from transformers import UMT5EncoderModel

from framewalk import Task, load_model
from framewalk.evaluation.video_model import choose_model
from framewalk.models.wan.vae import VaeCodec
from framewalk.training.registry import load_recipe
from framewalk.training.rl import decoding
from framewalk.training.rl.recipe import RlRecipe

pytestmark = pytest.mark.usefixtures("small_videos")

TASK = Task("task", PROMPT, PICTURE)


@pytest.mark.parametrize("base", ["ti2v", "i2v"])
def test_a_downloaded_model_loads_offline(request, cli, monkeypatch, tmp_path, base):
    folder = request.getfixturevalue(base)
    put_in_cache(shutil.copytree(folder, tmp_path / "copy"), tmp_path / "hub", f"someone/tiny-{base}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("it used the network"))
    assert np.array_equal(*(load_model(name, SIZE).sample(TASK) for name in (f"someone/tiny-{base}", folder)))
    assert cli("sft", "wan22-5b-sft", *tiny(f"someone/tiny-{base}", "steps=1", "batch_size=1"), "--json").json()


@pytest.mark.parametrize("part", ["tokenizer", "text_encoder", "transformer", "vae"])
def test_a_missing_part_shows_before_any_demonstration_is_encoded(cli, monkeypatch, ti2v, part):
    shutil.copytree(ti2v, "base")
    for file in Path("base", part).iterdir():
        if file.name != "config.json":
            file.unlink()
    monkeypatch.setattr(VaeCodec, "encode", lambda *_: pytest.fail("a demonstration was encoded"))
    assert "cannot be loaded" in cli("sft", "wan22-5b-sft", *tiny("base")).refusal()


def test_the_text_encoder_is_gone_before_the_transformer_comes(cli, monkeypatch, ti2v):
    def encoders():
        return sum(type(thing) is UMT5EncoderModel for thing in gc.get_objects())

    def watch(kind):
        load = kind.from_pretrained
        monkeypatch.setattr(kind, "from_pretrained", lambda *a, **k: seen.append((kind, encoders())) or load(*a, **k))

    gc.collect()
    seen, others = [], encoders()
    for kind in (UMT5EncoderModel, WanTransformer3DModel):
        watch(kind)
    cli("sft", "wan22-5b-sft", *tiny(ti2v, "steps=1", "batch_size=1", "out=run"), "--json").json()
    cli("eval", "run", "--levels", 1, "--json").json()
    cli("sample", "run", "--json").json()
    assert seen == [(UMT5EncoderModel, others), (WanTransformer3DModel, others)] * 3


def test_on_a_cpu_weights_stay_in_bf16_and_give_the_video_of_fp32(ti2v, tmp_path):
    pipeline = WanPipeline.from_pretrained(ti2v, dtype={"vae": torch.float32, "default": torch.bfloat16})
    pipeline.save_pretrained(tmp_path)
    stored, wide = (load_model(tmp_path, [*SIZE, f"memory.dtype={dtype}"], device="cpu") for dtype in ("auto", "fp32"))
    assert [model.load().policy.network.proj_out.weight.dtype for model in (stored, wide)] == [
        torch.bfloat16,
        torch.float32,
    ]
    assert np.array_equal(stored.sample(TASK), wide.sample(TASK))
    tokens = pipeline.tokenizer("the maze", return_tensors="pt").input_ids
    ours = stored.load([Task("task", "the maze")]).policy.text.embeddings["the maze"]
    torch.testing.assert_close(ours, pipeline.text_encoder.float()(tokens).last_hidden_state[0])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Wan2.2-TI2V-5B", (50, 5, 5, None)),
        ("Wan2.2-T2V-A14B", (40, 12, 4, 3)),
        ("Wan2.2-I2V-A14B", (40, 5, 3.5, None)),
        ("Wan2.1-I2V-14B-480P", (40, 3, 5, None)),
        ("Wan2.1-I2V-14B-720P", (40, 5, 5, None)),
        ("Wan2.1-T2V-1.3B", (50, 5, 5, None)),
        ("Wan2.1-T2V-14B", (50, 5, 5, None)),
    ],
)
def test_a_base_model_is_sampled_at_wans_own_settings(name, expected):
    sampler = choose_model(f"Wan-AI/{name}-Diffusers", None, [], "cpu").settings.sampler
    assert (sampler.steps, sampler.shift, sampler.guidance, sampler.low_noise_guidance) == expected


def test_a_tasks_own_negative_prompt_steers_its_guidance(ti2v):
    plain, steered = (load_model(ti2v, [*SIZE, f"sampler.negative_prompt={text}"]) for text in ("", "still camera"))
    own = plain.sample(Task("task", PROMPT, PICTURE, negative_prompt="still camera"))
    assert (np.array_equal(own, steered.sample(TASK)), np.array_equal(own, plain.sample(TASK))) == (True, False)


@pytest.mark.parametrize("has_bf16", [False, True])
def test_rollouts_are_decoded_in_bf16_only_where_the_device_has_it(monkeypatch, ti2v, has_bf16):
    for instructions in ("_is_avx512_bf16_supported", "_is_amx_tile_supported"):
        monkeypatch.setattr(torch.cpu, instructions, lambda: has_bf16)
    decode = decoding.DecoderConfig(name="bf16").build(load_model(ti2v, SIZE, device="cpu").load().policy)
    assert (decode.__self__.vae.dtype == torch.bfloat16) if has_bf16 else decode is None


def test_the_thread_that_decodes_is_on_its_ranks_device(monkeypatch, sft_run):
    chosen = []
    monkeypatch.setattr(torch.cpu, "set_device", lambda device: chosen.append((threading.get_ident(), device)))

    def reward(videos, task):
        assert chosen == [(threading.get_ident(), model.policy.device)]
        return redness(videos)

    recipe = load_recipe(RlRecipe, "smoke-rl", [*TINY_ROLLOUT, "rollout.overlap=true"])
    step, model = rl_step(sft_run / "model", reward, recipe=recipe)
    assert step(1)["grad_norm"] > 0
