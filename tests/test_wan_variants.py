"""The Wan models and LoRAs that people have: I2V, two experts, Wan's own layout, and step-distilled LoRAs."""

import re
import shutil
from pathlib import Path

import pytest
import torch
from diffusers import WanTransformer3DModel
from diffusers.loaders.single_file_utils import convert_wan_transformer_to_diffusers
from helpers import TINY_ROLLOUT, rl_step, tiny, write_start
from safetensors.torch import load_file, save_file
from stock_wan import PICTURE, compare_with_stock

from framewalk import FramewalkError, Score
from framewalk.models.lora import deltas_of
from framewalk.models.policy import Condition, MemoryConfig
from framewalk.models.store import find_model, load_model
from framewalk.models.wan import architecture, names
from framewalk.models.wan.family import WanConfig
from framewalk.models.wan.lora_files import read_lora
from framewalk.storage.runs import Run
from framewalk.training import latents
from framewalk.training.registry import load_recipe
from framewalk.training.rl.recipe import RlRecipe

pytestmark = pytest.mark.usefixtures("small_videos")

CPU = torch.device("cpu")


@pytest.mark.parametrize(("base", "size"), [("Wan2.1-I2V-14B-480P", 16.39e9), ("Wan2.2-I2V-A14B", 2 * 14.29e9)])
def test_the_published_models_have_their_known_sizes(base, size):
    skeleton = WanConfig(base=f"Wan-AI/{base}").architecture.skeleton()
    assert sum(parameter.numel() for parameter in skeleton.parameters()) == pytest.approx(size, rel=1e-3)


@pytest.mark.parametrize("base", ["i2v", "a14b"])
def test_an_i2v_model_is_trained_exported_and_sampled_as_stock_diffusers_would(cli, request, base, monkeypatch):
    base = request.getfixturevalue(base)
    settings = tiny(base, "batch_size=4", "micro_batch=2", "optimizer.learning_rate=0.03", "validation.levels=1")
    sft = cli("sft", "wan22-5b-sft", *settings, "--json").json()["out"]
    monkeypatch.setattr(latents, "MAX_BYTES_IN_MEMORY", 0)
    cli("sft", "wan22-5b-sft", *settings, "out=from-disk", "--json").json()
    torch.testing.assert_close(read_lora(Path("from-disk/model")), read_lora(Path(sft, "model")), atol=0, rtol=0)
    assert all(up.any() for _, up in read_lora(Path(sft, "model")).values())  # of both experts

    more = "steps=1", "validation.levels=1", "reward.name=helpers:redness", "rollout.levels=1", "rollout.steps=4"
    rl = Path(cli("rl", "wan22-5b-rl", *TINY_ROLLOUT, *more, "--json").json()["out"])
    [metrics] = Run(rl).metrics()
    assert metrics["replay_mismatch"] == 0 < metrics["grad_norm"]

    files = cli("export", rl, "--out", "lora", "--json").json()["files"]
    assert "never overwritten" in cli("export", rl, "--out", "lora").refusal()

    def load_each(pipeline):
        for file, is_second in zip(files, (False, True), strict=False):
            pipeline.load_lora_weights(file, load_into_transformer_2=is_second)

    tuned = compare_with_stock(base, PICTURE, 5, rl, change_stock=load_each)
    assert torch.equal(compare_with_stock(base, PICTURE, 5, Path("lora"), change_stock=load_each), tuned)
    assert (tuned - compare_with_stock(base, PICTURE, 5)).abs().max() > 0.05


def always_exact(videos, task):
    return [Score(1, {"exact": 1})] * len(videos)


def test_a_pool_keeps_an_i2v_models_picture_through_a_checkpoint(i2v, tmp_path):
    settings = "init=null", "objective.name=self-imitation", "pool={size: 4, updates: 1}", "sampler.guidance=1"
    recipe = load_recipe(RlRecipe, "wan22-5b-rl", tiny(i2v, *settings, "rollout={levels: 2, group_size: 1, steps: 2}"))
    write_start(tmp_path / "start", recipe)
    step, _ = rl_step(tmp_path / "start", always_exact, recipe=recipe)
    assert step(1)["grad_norm"] > 0
    before = step.replay.kept[1].condition.features
    step.load_state_dict(step.state_dict())
    assert before.keys() == {"start", "clip"}
    torch.testing.assert_close(step.replay.kept[1].condition.features, before)


def test_each_video_of_a_batch_gets_the_expert_of_its_time(a14b):
    policy = WanConfig(base=str(a14b), lora=None).load(None, CPU, MemoryConfig(), is_trained=False)
    condition = Condition(["the maze"], None, policy.read_pictures(PICTURE[None], 5))
    x, times = torch.randn(3, *policy.latent_shape(5, 32, 64)), torch.tensor([0.95, 0.89, 0.9])
    alone = [policy.velocity(condition)(x[[row]], times[[row]]) for row in range(3)]
    torch.testing.assert_close(policy.velocity(condition[[0, 0, 0]])(x, times), torch.cat(alone))


def test_both_experts_are_stored_by_a_full_fine_tune(cli, a14b):
    settings = tiny(a14b, "model.lora=null", "batch_size=4", "steps=1", "validation.levels=1")
    out = cli("sft", "wan22-5b-sft", *settings, "--json").json()["out"]
    loaded = load_model(Path(out), "cpu").policy.network
    for expert, subfolder in (("high_noise", "transformer"), ("low_noise", "transformer_2")):
        tuned, base = (WanTransformer3DModel.from_pretrained(f, subfolder=subfolder) for f in (f"{out}/model", a14b))
        assert 0 < (tuned.proj_out.weight - base.proj_out.weight).abs().max() < 1e-3
        assert torch.equal(loaded[expert].proj_out.weight, tuned.proj_out.weight)


def test_what_an_i2v_model_cannot_take_is_refused(cli, a14b, i2v, tmp_path):
    assert "from a first picture" in cli("sft", "wan22-5b-sft", *tiny(i2v, "data.from_text=true")).refusal()
    save_file(
        {"blocks.0.ffn.0.lora_A.weight": torch.ones(4, 32), "blocks.0.ffn.0.lora_B.weight": torch.ones(48, 4)},
        "a_high.safetensors",
    )
    assert "two experts" in cli("sft", "wan22-5b-sft", *tiny(a14b, "init=a_high.safetensors")).refusal()


def native_weights(pipeline, subfolder="transformer"):
    """Under Wan's own names, which diffusers' converter must turn back into the pipeline's."""
    weights, renamed = load_file(pipeline / subfolder / "diffusion_pytorch_model.safetensors"), {}
    for key, tensor in weights.items():
        part, kind = re.fullmatch(r"(.*?)(\.weight|\.bias|)", key).groups()
        renamed[names.to_native(part) + kind] = tensor
    torch.testing.assert_close(convert_wan_transformer_to_diffusers(dict(renamed)), weights)
    return renamed


def save_native(weights, folder):
    folder.mkdir(parents=True)
    for shard in (0, 1):
        save_file(dict(list(weights.items())[shard::2]), folder / f"diffusion_pytorch_model-{shard}.safetensors")
    (folder / "Wan2.1_VAE.pth").write_bytes(b"a pickle, which is never opened")
    return folder


@pytest.mark.parametrize("dtype", ["fp32", "bf16"])
@pytest.mark.parametrize("layout", ["folder", "file", "experts"])
def test_wans_own_layout_loads_the_same_network(request, tmp_path, layout, dtype):
    pipeline = request.getfixturevalue({"folder": "i2v", "file": "ti2v", "experts": "a14b"}[layout])
    weights, base = native_weights(pipeline), tmp_path / ("wan.safetensors" if layout == "file" else "wan")
    if layout == "file":
        save_file({f"model.diffusion_model.{key}": tensor for key, tensor in weights.items()}, base)
    elif layout == "folder":
        save_native(weights, base)
    else:
        save_native(weights, base / "high_noise_model")
        save_native(native_weights(pipeline, "transformer_2"), base / "low_noise_model")
    ours, theirs = (
        WanConfig(**place, lora=None).load(None, CPU, MemoryConfig(dtype=dtype), is_trained=False).network
        for place in ({"base": str(base), "parts": str(pipeline)}, {"base": str(pipeline)})
    )
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=0, rtol=0)
    torch.testing.assert_close(
        dict(ours.named_buffers()), dict(theirs.named_buffers()), atol=1e-7, rtol=0, check_dtype=False
    )


def test_wans_own_layout_finds_its_published_twin_and_is_trained_and_sampled(cli, ti2v, tmp_path, monkeypatch):
    base = save_native(native_weights(ti2v), tmp_path / "Wan2.2-TI2V-5B")
    assert "set model.parts" in cli("sft", "wan22-5b-sft", *tiny(base)).refusal()
    monkeypatch.setitem(architecture.PUBLISHED, str(ti2v), architecture.read_architecture(str(ti2v)))
    out = cli("sft", "wan22-5b-sft", *tiny(base, "batch_size=1", "validation.levels=1"), "--json").json()["out"]
    assert find_model(Path(out)).card.model.base == str(base)
    size = ["data.width=32", "data.height=32", "data.frames=5", "sampler.steps=2"]
    for model, file in (((base, f"model.parts={ti2v}"), "native.mp4"), ((ti2v,), "diffusers.mp4")):
        cli("sample", *model, "--prompt", "the maze", *size, "--out", file, "--json").json()
    assert Path("native.mp4").read_bytes() == Path("diffusers.mp4").read_bytes()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"blocks.1.norm3.bias": None}, "lacks weights, such as blocks.1.norm2.bias"),
        ({"blocks.0.ffn.0.scale_weight": torch.ones(1)}, "scale_weight would go unused"),
        ({"head.head.bias": torch.ones(5)}, r"proj_out.bias is \(5,\)"),
    ],
)
def test_a_native_transformer_is_loaded_whole_or_refused(ti2v, tmp_path, change, cause):
    weights = {key: tensor for key, tensor in (native_weights(ti2v) | change).items() if tensor is not None}
    family = WanConfig(base=str(save_native(weights, tmp_path / "wan")), parts=str(ti2v), lora=None)
    with pytest.raises(FramewalkError, match=cause):
        family.load(None, CPU, MemoryConfig(), is_trained=False)


def add_to_stock(file):
    """What ComfyUI does with the file, by diffusers' own conversion of the names."""
    tensors, changes = {key.removeprefix("diffusion_model."): value for key, value in load_file(file).items()}, {}
    for key, tensor in tensors.items():
        if key.endswith(".lora_down.weight"):
            changes[key.replace(".lora_down", "")] = tensors[key.replace("lora_down", "lora_up")] @ tensor
        for ending, meaning in ((".diff", ".weight"), (".diff_b", ".bias"), (".diff_m", ".modulation")):
            if key.endswith(ending):
                changes[key.removesuffix(ending) + meaning] = tensor

    def change(pipeline):
        for name, delta in convert_wan_transformer_to_diffusers(dict(changes)).items():
            pipeline.transformer.get_parameter(name).data += delta

    return change


def test_a_distilled_lora_is_loaded_whole_trained_on_at_its_rank_and_exported(cli, i2v):
    generator, tensors = torch.Generator().manual_seed(0), {}
    for key, weight in native_weights(i2v).items():
        part, _, kind = key.rpartition(".")
        if weight.ndim == 2:
            shapes = {"lora_down.weight": (2, weight.shape[1]), "lora_up.weight": (len(weight), 2)}
        else:
            shapes = {{"weight": "diff", "bias": "diff_b", "modulation": "diff_m"}[kind]: weight.shape}
        for ending, shape in shapes.items():
            tensors[f"diffusion_model.{part}.{ending}"] = 0.1 * torch.randn(shape, generator=generator)
    assert "diffusion_model.blocks.0.cross_attn.k_img.lora_up.weight" in tensors
    save_file(tensors, file := Path("distilled.safetensors"))
    compare_with_stock(i2v, PICTURE, 1, file, change_stock=add_to_stock(file))

    command = "sft", "wan22-5b-sft", *tiny(i2v, f"init={file}", "batch_size=1", "validation.levels=1", "out=run")
    assert "has rank 2, which is used in place of model.lora.rank=4" in cli(*command, "steps=1").err
    cli(*command, "--resume", "--json").json()
    assert "--format comfyui" in cli("export", "run").refusal()
    given = read_lora(file)
    for source in ("run", "run/checkpoints/step-1"):
        exported = read_lora(Path(cli("export", source, "--format", "comfyui", "--json").json()["file"]))
        torch.testing.assert_close(deltas_of(exported), deltas_of(given))
        assert exported.keys() == given.keys()
        assert 0 < (exported["proj_out"].up - given["proj_out"].up).abs().max() < 1e-3


@pytest.mark.parametrize("name", ["distill-lora", "init-other-rank"])
def test_users_loras_are_loaded_and_trained_on(cli, ti2v, reference_data, name):
    [file] = (reference_data / "user-files" / name).glob("*.safetensors")
    compare_with_stock(ti2v, PICTURE, 1, file, change_stock=add_to_stock(file))
    settings = [setting for setting in tiny(ti2v, "batch_size=1", "steps=1") if "rank" not in setting]
    done = cli("sft", "wan22-5b-sft", *settings, f"init={shutil.copy(file, '.')}", "--json")
    assert find_model(Path(done.json()["out"])).card.model.lora.rank == 2
    assert "rank" not in done.err
