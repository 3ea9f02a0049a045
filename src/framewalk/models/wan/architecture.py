"""What a Wan model is, from its configuration alone: whether it is supported, and which sizes it takes."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from diffusers import WanTransformer3DModel

from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.hub import loading
from framewalk.storage.files import read_json

TEXT_LENGTH = 512


@dataclass(frozen=True)
class Architecture:
    transformer: dict[str, Any]
    """Its configuration."""
    spatial_stride: int
    temporal_stride: int
    takes_image: bool

    def latent_shape(self, frames: int, height: int, width: int) -> tuple[int, int, int, int]:
        unit = self.spatial_stride * self.transformer.get("patch_size", (1, 2, 2))[1]
        if height % unit or width % unit:
            near = [max(round(side / unit), 1) * unit for side in (width, height)]
            raise FramewalkError(
                f"This model cannot take {width}x{height}: each side must be a multiple of {unit}. Set data.width "
                f"and data.height, to {near[0]} and {near[1]} for instance."
            )
        steps, rest = divmod(frames - 1, self.temporal_stride)
        if rest:
            raise FramewalkError(
                f"This model cannot take {frames} frames: it takes 1 plus a multiple of {self.temporal_stride}. "
                f"Set data.frames, to {frames - rest + self.temporal_stride} for instance."
            )
        if max(steps + 1, height // unit, width // unit) > (most := self.transformer.get("rope_max_seq_len", 1024)):
            raise FramewalkError(f"This model has only {most} positions along each axis. Use a smaller video.")
        return self.transformer["in_channels"], steps + 1, height // self.spatial_stride, width // self.spatial_stride

    def skeleton(self) -> Any:
        """The transformer with shapes and no weights."""
        with torch.device("meta"):
            return WanTransformer3DModel.from_config(self.transformer)


def _published(layers: int, heads: int, feed_forward: int, channels: int, stride: int) -> Architecture:
    sizes = {"num_layers": layers, "num_attention_heads": heads, "ffn_dim": feed_forward}
    return Architecture(sizes | {"in_channels": channels, "out_channels": channels}, stride, 4, channels == 48)


PUBLISHED = {
    "Wan-AI/Wan2.2-TI2V-5B-Diffusers": _published(30, 24, 14336, 48, 16),
    "Wan-AI/Wan2.1-T2V-1.3B-Diffusers": _published(30, 12, 8960, 16, 8),
    "Wan-AI/Wan2.1-T2V-14B-Diffusers": _published(40, 40, 13824, 16, 8),
}
SUPPORTED = f"Use one of {', '.join(PUBLISHED)}, or a copy or fine-tune of one."


def is_hub_id(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not Path(name).parent.exists()


def read_architecture(base: str) -> Architecture:
    """The three published models are known, so that they can be planned for offline."""
    if Path(base).is_dir():
        if not (Path(base) / "model_index.json").is_file():
            raise FramewalkError(f"{base}: it has no model_index.json, so it is not in diffusers' layout. {SUPPORTED}")
        return _describe(
            base, *(read_json(Path(base) / name) for name in _configs(read_json(Path(base, "model_index.json"))))
        )
    if known := next((found for name, found in PUBLISHED.items() if name.lower() == base.lower()), None):
        return known
    if base.lower().startswith("wan-ai/"):
        cause = "is in Wan's native layout" if f"{base}-Diffusers" in PUBLISHED else "is not a supported variant"
        raise FramewalkError(f"{base} {cause}. {SUPPORTED}")
    if not is_hub_id(base):
        raise FramewalkError(f"{base}: no such folder, and not a hub id. {SUPPORTED}")
    return _download_architecture(base)


@cache
def _download_architecture(base: str) -> Architecture:
    from huggingface_hub import hf_hub_download

    with loading(base):
        index = read_json(Path(hf_hub_download(base, "model_index.json")))
        return _describe(base, *(read_json(Path(hf_hub_download(base, name))) for name in _configs(index)))


def _configs(index: Any) -> list[str]:
    is_wan = isinstance(index, dict) and "Wan" in str(index.get("transformer"))
    return ["model_index.json", *["transformer/config.json", "vae/config.json"] * is_wan]


def _describe(base: str, index: Any, transformer: Any = None, vae: Any = None) -> Architecture:
    if not (isinstance(transformer, dict) and isinstance(vae, dict) and "in_channels" in transformer):
        raise FramewalkError(f"{base} is not a Wan pipeline. {SUPPORTED}")
    unsupported = {
        "has two experts, as Wan2.2-A14B does": any(index.get("transformer_2") or ()),
        "takes its image through extra channels, as Wan2.1-I2V does": transformer.get("image_dim")
        or transformer["in_channels"] != vae.get("z_dim", 16),
        f"is a {transformer.get('_class_name')}": transformer.get("_class_name") != "WanTransformer3DModel",
    }
    if cause := next((cause for cause, applies in unsupported.items() if applies), None):
        raise FramewalkError(f"{base} {cause}, which is not supported. {SUPPORTED}")
    strides = vae.get("scale_factor_spatial") or 8, vae.get("scale_factor_temporal") or 4
    return Architecture(transformer, *strides, takes_image=bool(index.get("expand_timesteps")))
