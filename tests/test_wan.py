"""Wan against stock diffusers, on tiny pipelines of the real classes."""

import gc
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import TINY_ROLLOUT, redness, rl_step, tiny
from safetensors.torch import load_file, save_file
from stock_wan import PICTURE, compare_with_stock

from framewalk import FramewalkError, Task
from framewalk.data import Dataset
from framewalk.evaluation.policy import generate
from framewalk.evaluation.video_model import choose_model
from framewalk.models.store import load_model
from framewalk.models.transformer import shortcuts
from framewalk.models.wan.architecture import read_architecture
from framewalk.storage.runs import Run
from framewalk.training.registry import load_recipe
from framewalk.training.rl.recipe import RlRecipe
from framewalk.training.sft import SftRecipe
from framewalk.training.train import train
from framewalk.video import VideoFile

pytestmark = pytest.mark.usefixtures("small_videos")


@pytest.mark.parametrize("guidance", [1, 5])
@pytest.mark.parametrize(
    ("base", "image"),
    [("ti2v", PICTURE), ("ti2v", None), ("t2v", None), ("i2v", PICTURE), ("a14b", PICTURE)],
    ids=["image", "text", "2.1", "2.1-i2v", "a14b"],
)
def test_our_sampler_matches_the_stock_pipelines(request, base, image, guidance):
    compare_with_stock(request.getfixturevalue(base), image, guidance)


def test_each_expert_has_its_own_guidance_as_in_the_stock_pipeline(a14b):
    apart, alike = (compare_with_stock(a14b, PICTURE, 4, low_noise_guidance=scale) for scale in (2, None))
    assert (apart - alike).abs().max() > 1e-3


@pytest.mark.parametrize("base", ["ti2v", "i2v"])
def test_the_fallback_matches_them_too(request, base, monkeypatch):
    monkeypatch.setattr(shortcuts, "_agrees", lambda *_: False)
    compare_with_stock(request.getfixturevalue(base), PICTURE, 5)


@pytest.fixture(scope="module")
def lora_run(ti2v, tmp_path_factory):
    out = tmp_path_factory.mktemp("lora") / "sft"
    settings = tiny(ti2v, "model.lora.alpha=8", "batch_size=2", "optimizer.learning_rate=0.03")
    train(load_recipe(SftRecipe, "wan22-5b-sft", settings), out)
    return out


@pytest.mark.parametrize("spelling", ["diffusers", "comfyui"])
def test_an_exported_lora_gives_the_same_output_in_stock_diffusers(cli, ti2v, lora_run, spelling):
    file = cli("export", lora_run, "--format", spelling, "--out", "lora.safetensors", "--json").json()["file"]
    tuned = compare_with_stock(ti2v, PICTURE, 5, lora_run, file)
    assert (tuned - compare_with_stock(ti2v, PICTURE, 5)).abs().max() > 0.05


def test_a_diffsynth_file_is_really_loaded(cli, ti2v, lora_run):
    file = cli("export", lora_run, "--format", "diffsynth", "--out", "lora.safetensors", "--json").json()["file"]
    assert "blocks.0.self_attn.q.lora_A.default.weight" in load_file(file)
    compare_with_stock(ti2v, PICTURE, 5, Path(file), lora_run / "model")


def test_the_stored_lora_is_the_one_that_was_trained(lora_run):
    trained = load_file(max(lora_run.glob("checkpoints/*/state.safetensors")))
    loaded = load_model(lora_run, "cpu", is_trained=True).trained
    assert len(loaded) == 2 * 2 * 10
    torch.testing.assert_close(loaded, {name: trained[f"weights/{name}"] for name in loaded})


def test_the_whole_path_runs_from_the_command_line(cli, ti2v):
    for split in ("train", "eval"):
        cli("generate", "--count", 3, "--split", split, "--frames", 17, "--width", 64, "--out", "data")
    sft = cli("sft", "wan22-5b-sft", *tiny(ti2v, "data.path=data", "data.frames=13", "batch_size=2"), "--json").json()[
        "out"
    ]
    settings = ["steps=1", "validation.levels=1", *TINY_ROLLOUT]
    for recipe, more in (("wan22-5b-rl", ["reward.name=vrbench"]), ("wan22-5b-rl-fast", ["rollout.steps=7"])):
        rl = cli("rl", recipe, *settings, *more, "--json").json()["out"]
    assert (sft, rl) == ("runs/wan22-5b-sft", "runs/wan22-5b-rl-fast")
    assert json.loads(Path(rl, "model/framewalk.json").read_text())["sampler"]["guidance"] == 5
    scored = cli("eval", rl, "--best-of", "1,2", "--json").json()
    assert (scored["levels"], scored["videos"]) == (3, 6)
    file = cli("export", rl, "--format", "comfyui", "--json").json()["file"]
    size = ["data.width=32", "data.height=32", "data.frames=13", "sampler.steps=2"]
    assert (
        cli("eval", ti2v, "--lora", file, "data.path=data", *size, "--best-of", "1,2", "--json").json()["fidelity"]
        == scored["fidelity"]
    )
    assert cli("sample", ti2v, "--prompt", "the maze", *size, "--json").json()["verdict"] is None
    assert len(list(VideoFile("sample.mp4"))) == 13
    assert cli("sample", rl, "--dataset", "data", "--out", "videos", "--json").json()["new"] == 3
    assert cli("score", "data", "videos", "--out", "scores", "--json").json()["summary"]["missing"] == 0
    cli("rl", "wan22-5b-rl", *tiny(ti2v, f"init={file}", "out=from-file"), *settings, "--json").json()
    torch.testing.assert_close(
        *(load_file(f"{run}/pytorch_lora_weights.safetensors") for run in ("from-file/start", f"{rl}/model"))
    )


def test_a_toy_reward_rises_through_lora_guidance_and_the_first_frame(lora_run):
    settings = [f"init={lora_run}", "rollout={levels: 1, group_size: 12, steps: 3, batch_size: 12, overlap: false}"]
    settings += [
        "update={batch_size: 12, min_spread: 0}",
        "optimizer.learning_rate=0.02",
        "memory.gradient_checkpointing=false",
    ]
    recipe = load_recipe(RlRecipe, "wan22-5b-rl", [*settings, "data.frames=5", "data.size=5"])
    step, model = rl_step(lora_run, redness, recipe=recipe)
    jobs = [(task, (0, n)) for n, task in enumerate(Dataset(recipe.data).source("train", 1).distinct_tasks(8))]
    before, first = list(generate(model, jobs)), step(1)
    assert first["replay_mismatch"] == first["kl"] == 0  # so the reference is the SFT model, and not the base
    for number in range(2, 21):
        assert step(number)["kl"] > 0
    after = list(generate(model, jobs))
    gains = np.subtract(redness(after), redness(before))
    assert gains.mean() > 3 * gains.std() / len(gains) ** 0.5
    assert gains.mean() > 3
    assert all(np.array_equal(ours[0], theirs[0]) for ours, theirs in zip(after, before, strict=True))


def test_bf16_rollouts_are_replayed_exactly_and_train_fp32_weights(lora_run):
    recipe = load_recipe(RlRecipe, "wan22-5b-rl", [f"init={lora_run}", *TINY_ROLLOUT, "memory.dtype=bf16"])
    step, model = rl_step(lora_run, redness, recipe=recipe)
    metrics = step(1)
    assert metrics["replay_mismatch"] == 0 < metrics["grad_norm"]
    assert model.policy.network.proj_out.weight.dtype == torch.bfloat16
    assert {parameter.dtype for parameter in model.trained.values()} == {torch.float32}


def test_full_fine_tuning_stores_a_transformer_that_diffusers_loads(cli, ti2v):
    from diffusers import WanTransformer3DModel

    out = cli("sft", "wan22-5b-sft", *tiny(ti2v, "model.lora=null", "batch_size=1"), "--json").json()["out"]
    assert [file.name for file in Path(out, "start").iterdir()] == ["framewalk.json"]
    tuned, base = (WanTransformer3DModel.from_pretrained(f, subfolder="transformer") for f in (f"{out}/model", ti2v))
    assert not torch.equal(tuned.patch_embedding.weight, base.patch_embedding.weight)
    assert torch.equal(load_model(Path(out), "cpu").policy.network.proj_out.weight, tuned.proj_out.weight)
    rl = cli(
        "rl", "wan22-5b-rl", "steps=1", "validation.levels=1", *TINY_ROLLOUT, "reward.name=helpers:redness", "--json"
    )
    assert Run(Path(rl.json()["out"])).metrics()[0]["kl"] == 0
    assert "has no LoRA" in cli("export", out).refusal()


def test_the_text_encoder_is_loaded_once_and_let_go(ti2v, tmp_path, monkeypatch):
    from transformers import UMT5EncoderModel

    loads, load = [], UMT5EncoderModel.from_pretrained
    monkeypatch.setattr(UMT5EncoderModel, "from_pretrained", lambda *a, **k: loads.append(1) or load(*a, **k))
    (tmp_path / "prompts.txt").write_text("the maze\nthe agent\nthe camera\n")
    data = f"data.path={tmp_path}/prompts.txt", "init=null", "reward.name=helpers:redness", *TINY_ROLLOUT
    gc.collect()
    alive = sum(type(thing) is UMT5EncoderModel for thing in gc.get_objects())
    held = []

    def count(_seconds):
        held.append(sum(type(thing) is UMT5EncoderModel for thing in gc.get_objects()))
        return True

    train(load_recipe(RlRecipe, "wan22-5b-rl", tiny(ti2v, *data)), tmp_path / "run", keep_going=count)
    assert (len(loads), held) == (1, [alive] * 2)


def test_tiling_gives_a_video_of_the_same_size_and_corner(ti2v):
    videos = []
    for tiling in ("false", "true"):
        settings = ["data={width: 320, height: 32, frames: 5}", f"memory.tiling={tiling}"]
        model = choose_model(str(ti2v), None, settings, "cpu").load()
        frames = np.tile(PICTURE, (1, 5, 1, 5, 1))
        videos += model.policy.codec.decode(model.policy.codec.encode(frames))
    assert videos[0].shape == videos[1].shape == (5, 32, 320, 3)
    assert 0 < np.abs(videos[0].astype(int) - videos[1])[:, :, :96].mean() < 0.5 * videos[0].std()


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("model_index.json", {"transformer_2": ["diffusers", "WanTransformer3DModel"]}, "no boundary_ratio"),
        ("model_index.json", {"transformer": ["diffusers", "FluxTransformer2DModel"]}, "not a Wan pipeline"),
        ("transformer/config.json", {"in_channels": 36}, "36 channels for a latent of 12"),
        ("transformer/config.json", {"pos_embed_seq_len": 514, "in_channels": 28}, "FLF2V"),
        ("transformer/config.json", {"_class_name": "WanVACETransformer3DModel"}, "VACE"),
    ],
)
def test_other_variants_are_refused(ti2v, tmp_path, file, change, cause):
    copy = shutil.copytree(ti2v, tmp_path / "copy")
    (copy / file).write_text(json.dumps(json.loads((copy / file).read_text()) | change))
    with pytest.raises(FramewalkError, match=cause):
        read_architecture(str(copy))


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("model.parts=Wan-AI/Wan2.2-TI2V-5B-Diffusers", "has no effect"),
        ("model.base=Wan-AI/Wan2.2-S2V-14B", "not a supported variant"),
        ("data.frames=192", "cannot take 192 frames"),
        ("data.height=720", "multiple of 32"),
        ("data.path=nowhere", "no such file or folder"),
    ],
)
def test_what_cannot_work_is_refused_before_any_download(cli, override, cause):
    assert cause in cli("sft", "wan22-5b-sft", override).refusal()
    assert not list(Path().iterdir())


def test_a_text_model_is_not_trained_on_pictures_in_silence(cli, t2v):
    assert "data.from_text" in cli("sft", "wan22-5b-sft", *tiny(t2v)).refusal()


def test_missing_weights_are_not_made_up(ti2v, tmp_path):
    copy = shutil.copytree(ti2v, tmp_path / "copy")
    tensors = load_file(file := copy / "text_encoder/model.safetensors")
    save_file({key: value for key, value in tensors.items() if "final_layer_norm" not in key}, file, {"format": "pt"})
    with pytest.raises(FramewalkError, match="lacks weights"):
        choose_model(str(copy), None, [], "cpu").load([Task("task", "the maze")])
