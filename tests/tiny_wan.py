"""Tiny random pipelines of the real Wan classes, saved as the hub's are."""

import string

import torch
from diffusers import (
    AutoencoderKLWan,
    UniPCMultistepScheduler,
    WanImageToVideoPipeline,
    WanPipeline,
    WanTransformer3DModel,
)
from transformers import (
    CLIPImageProcessor,
    CLIPVisionConfig,
    CLIPVisionModel,
    T5Tokenizer,
    UMT5Config,
    UMT5EncoderModel,
)

TEXT_WIDTH = 32


def save_pipeline(folder, takes_image, layers=2, heads=2, head_width=16, feed_forward=48):
    """Like Wan2.2-TI2V-5B, or like Wan2.1-T2V."""
    torch.manual_seed(0)
    channels = 12 if takes_image else 8
    statistics = {"latents_mean": torch.randn(channels).tolist(), "latents_std": (0.5 + torch.rand(channels)).tolist()}
    like_the_5b = {
        "is_residual": True,
        "patch_size": 2,
        "in_channels": 12,
        "out_channels": 12,
        "scale_factor_spatial": 16,
    }
    vae = AutoencoderKLWan(
        base_dim=4,
        z_dim=channels,
        dim_mult=[1, 1, 1, 1],
        num_res_blocks=1,
        **statistics,
        **(like_the_5b if takes_image else {}),
    )
    transformer = WanTransformer3DModel(
        num_attention_heads=heads,
        attention_head_dim=head_width,
        in_channels=channels,
        out_channels=channels,
        text_dim=TEXT_WIDTH,
        ffn_dim=feed_forward,
        num_layers=layers,
    )
    words = ["the", "maze", "agent", "and", "on", "camera", "still", "over", "never", "from", "above", "speed", "even"]
    pieces = ["<pad>", "</s>", "<unk>", "▁", *(f"▁{word}" for word in words), *string.ascii_letters, *".,"]
    tokenizer = T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=0)
    config = UMT5Config(vocab_size=len(pieces), d_model=TEXT_WIDTH, d_kv=8, d_ff=32, num_layers=1, num_heads=2)
    scheduler = UniPCMultistepScheduler(prediction_type="flow_prediction", use_flow_sigmas=True, flow_shift=5.0)
    parts = {"tokenizer": tokenizer, "text_encoder": UMT5EncoderModel(config), "vae": vae, "transformer": transformer}
    WanPipeline(**parts, scheduler=scheduler, expand_timesteps=takes_image).save_pretrained(folder)
    return folder


def save_i2v_pipeline(folder, t2v, has_experts):
    """Like Wan2.2-I2V-A14B, or like Wan2.1-I2V-14B. The VAE and the text encoder are those of `t2v`."""
    parts = WanPipeline.from_pretrained(t2v).components
    config = {**parts["transformer"].config, "_use_default_values": [], "in_channels": 2 * 8 + 4}
    torch.manual_seed(1)
    if has_experts:
        parts |= {name: WanTransformer3DModel.from_config(config) for name in ("transformer", "transformer_2")}
    else:
        clip = CLIPVisionConfig(
            hidden_size=24,
            intermediate_size=24,
            num_hidden_layers=2,
            num_attention_heads=2,
            image_size=16,
            patch_size=8,
        )
        parts |= {
            "transformer": WanTransformer3DModel.from_config(config | {"image_dim": 24, "added_kv_proj_dim": 32}),
            "image_encoder": CLIPVisionModel(clip),
            "image_processor": CLIPImageProcessor(size={"height": 16, "width": 16}, do_center_crop=False),
        }
    WanImageToVideoPipeline(**parts, boundary_ratio=0.9 if has_experts else None).save_pretrained(folder)
    return folder
