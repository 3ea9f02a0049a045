import json

import pytest
import torch
from diffusers import WanPipeline, WanTransformer3DModel
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict
from safetensors.torch import save_file

from framewalk import FramewalkError
from framewalk.models.lora import Factors
from framewalk.models.wan.adapter import check_fit, new_lora
from framewalk.models.wan.architecture import read_architecture
from framewalk.models.wan.lora_files import FORMATS, read_lora, write_lora

DOWN, UP = torch.arange(6.0).view(2, 3), torch.ones(4, 2)
NAME = "blocks.1.attn2.to_out.0"


def stored(tmp_path, tensors):
    save_file(tensors, tmp_path / "lora.safetensors")
    return tmp_path / "lora.safetensors"


@pytest.mark.parametrize("spelling", FORMATS)
def test_every_format_round_trips(ti2v, tmp_path, spelling):
    fresh = new_lora(read_architecture(str(ti2v)).skeleton(), 3, seed=0)
    lora = {name: Factors(down, torch.randn_like(up)) for name, (down, up) in fresh.items()} | {
        "proj_out": Factors(DOWN, UP),
        **{name: torch.randn(3) for name in ("proj_out.bias", "blocks.0.norm2.weight", "scale_shift_table")},
    }
    write_lora(tmp_path / "lora.safetensors", lora, spelling)
    torch.testing.assert_close(read_lora(tmp_path), lora, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("stem", "down", "up", "alpha"),
    [
        ("transformer.blocks.1.attn2.to_out.0", "lora_A.weight", "lora_B.weight", None),
        ("blocks.1.cross_attn.o", "lora_A.default.weight", "lora_B.default.weight", None),
        ("pipe.dit.blocks.1.cross_attn.o", "lora_A.weight", "lora_B.weight", None),
        ("diffusion_model.blocks.1.cross_attn.o", "lora_down.weight", "lora_up.weight", 6),
        ("lora_unet_blocks_1_cross_attn_o", "lora_down.weight", "lora_up.weight", 1),
        ("lora_unet__blocks_1_cross_attn_o", "lora_down.weight", "lora_up.weight", 1),
        ("_orig_mod.blocks.1.attn2.to_out.0", "lora_A.default_0.weight", "lora_B.default_0.weight", None),
    ],
)
def test_other_tools_keys_are_read_with_their_alpha(tmp_path, stem, down, up, alpha):
    tensors = {f"{stem}.{down}": DOWN.bfloat16(), f"{stem}.{up}": UP.half()}
    lora = read_lora(stored(tmp_path, tensors | ({f"{stem}.alpha": torch.tensor(alpha)} if alpha else {})))
    torch.testing.assert_close(lora, {NAME: Factors(DOWN, UP * (alpha or 2) / 2)})


@pytest.mark.parametrize("writer", ["peft", "diffusers"])
@pytest.mark.parametrize(
    "settings", [{}, {"use_rslora": True}, {"alpha_pattern": {"to_q": 1}, "rank_pattern": {"to_q": 2}}]
)
def test_the_scale_that_peft_applies_is_kept(ti2v, tmp_path, writer, settings):
    network = WanTransformer3DModel.from_pretrained(ti2v, subfolder="transformer")
    config = LoraConfig(r=4, lora_alpha=12, target_modules=["to_q", "net.2"], init_lora_weights=False, **settings)
    adapted = get_peft_model(network, config)
    if writer == "peft":
        adapted.save_pretrained(tmp_path)
    else:
        layers = {
            key.removeprefix("base_model.model."): value for key, value in get_peft_model_state_dict(adapted).items()
        }
        WanPipeline.save_lora_weights(
            tmp_path, layers, transformer_lora_adapter_metadata=json.loads(json.dumps(config.to_dict(), default=list))
        )
    lora = read_lora(tmp_path)
    assert len(lora) == 6
    for name, (down, up) in lora.items():
        torch.testing.assert_close(up @ down, network.get_submodule(name).get_delta_weight("default"))


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"blocks.1.cross_attn.o.dora_scale": DOWN}, "dora_scale would go unused"),
        ({"vace_blocks.1.before_proj.diff_b": DOWN}, "diff_b would go unused"),
        ({"blocks.1.cross_attn.o.diff_b": DOWN[0] * torch.inf}, "NaN"),
        ({"blocks.1.diff_m": DOWN.clone(), "blocks.1.modulation.diff": DOWN.clone()}, "repeats another"),
        ({"blocks.0.ffn.0.lora_A.weight": DOWN}, "does not have two matrices"),
        ({"diffusion_model.blocks.1.cross_attn.o.lora_A.weight": DOWN}, "repeats another"),
        ({f"{NAME}.lora_B.weight": UP * torch.nan}, "NaN"),
        ({f"{NAME}.alpha": DOWN}, "alpha"),
    ],
)
def test_a_key_that_cannot_be_used_is_an_error(tmp_path, more, cause):
    with pytest.raises(FramewalkError, match=cause):
        read_lora(stored(tmp_path, {f"{NAME}.lora_A.weight": DOWN.clone(), f"{NAME}.lora_B.weight": UP} | more))


def test_a_pickle_and_another_models_lora_are_refused(ti2v, tmp_path):
    torch.save({"key": DOWN}, tmp_path / "lora.pt")
    with pytest.raises(FramewalkError, match="pickle is never opened"):
        read_lora(tmp_path / "lora.pt")
    for name in (NAME, "blocks.29.attn1.to_q"):
        with pytest.raises(FramewalkError, match="base model that it was trained on"):
            check_fit(read_architecture(str(ti2v)).skeleton(), {name: Factors(DOWN, UP)}, "file")


def test_an_alpha_pattern_may_use_wans_own_names(tmp_path):
    tensors = {"blocks.1.cross_attn.o.lora_A.weight": DOWN, "blocks.1.cross_attn.o.lora_B.weight": UP}
    save_file(tensors, tmp_path / "adapter_model.safetensors")
    (tmp_path / "adapter_config.json").write_text('{"lora_alpha": 2, "alpha_pattern": {"cross_attn.o": 6}}')
    torch.testing.assert_close(read_lora(tmp_path), {NAME: Factors(DOWN, 3 * UP)})


@pytest.mark.parametrize(
    ("name", "is_for_both"),
    [
        *((name, True) for name in ("style", "highway", "slow_flow", "high_and_low")),
        *((name, False) for name in ("style_high_noise", "styleLow", "style-HN", "high_noise_model/lora")),
    ],
)
def test_one_file_is_for_both_experts_unless_it_names_one(tmp_path, name, is_for_both):
    [file] = write_lora(tmp_path / f"{name}.safetensors", {NAME: Factors(DOWN, UP)}, "comfyui")
    if is_for_both:
        both = {f"{expert}.{NAME}": Factors(DOWN, UP) for expert in ("high_noise", "low_noise")}
        torch.testing.assert_close(read_lora(file, has_experts=True), both)
    else:
        with pytest.raises(FramewalkError, match="a LoRA for each"):
            read_lora(file, has_experts=True)
