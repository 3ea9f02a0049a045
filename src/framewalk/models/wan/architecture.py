"""What a Wan model is, from its configuration alone: whether it is supported, and which sizes it takes."""

import copy
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from framewalk.models.transformer.cost import skeleton_of
from framewalk.models.wan.experts import Experts
from framewalk.models.wan.names import EXPERTS
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.hub import local_copy
from framewalk.storage.files import read_json

TEXT_LENGTH = 512
CONFIGS = ("transformer/config.json", "vae/config.json")


@dataclass(frozen=True)
class Architecture:
    transformer: dict[str, Any]
    """Its configuration."""
    vae: dict[str, Any]
    picture: Literal["frame", "channels"] | None = None
    """A first picture takes the place of latent frame 0, or comes in through more channels, or cannot be given."""
    boundary: float | None = None
    """With two experts, the time from which the one for high noise is used."""

    @property
    def spatial_stride(self) -> int:
        return self.vae.get("scale_factor_spatial") or 8

    @property
    def temporal_stride(self) -> int:
        return self.vae.get("scale_factor_temporal") or 4

    @property
    def experts(self) -> tuple[str, ...]:
        return ("",) if self.boundary is None else EXPERTS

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
        return self.vae.get("z_dim", 16), steps + 1, height // self.spatial_stride, width // self.spatial_stride

    def network(self, make: Callable[[str], Any]) -> Any:
        """The one transformer or the two, from a function that makes each expert's."""
        return make("") if self.boundary is None else Experts({name: make(name) for name in EXPERTS}, self.boundary)

    def transformer_skeleton(self) -> Any:
        return skeleton_of(self.transformer)

    def skeleton(self) -> Any:
        return self.network(lambda _: copy.deepcopy(self.transformer_skeleton()))


def _sizes(layers: int, heads: int, feed_forward: int, inputs: int, outputs: int) -> dict[str, Any]:
    widths = {"num_attention_heads": heads, "ffn_dim": feed_forward, "in_channels": inputs, "out_channels": outputs}
    return {"num_layers": layers} | widths


_VAE_OF_THE_5B = {
    "z_dim": 48,
    "base_dim": 160,
    "decoder_base_dim": 256,
    "is_residual": True,
    "scale_factor_spatial": 16,
    "patch_size": 2,
    "in_channels": 12,
    "out_channels": 12,
    "latents_mean": [0.0] * 48,
    "latents_std": [1.0] * 48,  # stand-ins: the real ones come with the weights
}
_T2V_14B, _I2V_14B = _sizes(40, 40, 13824, 16, 16), _sizes(40, 40, 13824, 36, 16)
_CLIP = {"image_dim": 1280, "added_kv_proj_dim": 5120}
PUBLISHED = {
    "Wan-AI/Wan2.2-TI2V-5B-Diffusers": Architecture(_sizes(30, 24, 14336, 48, 48), _VAE_OF_THE_5B, "frame"),
    "Wan-AI/Wan2.2-I2V-A14B-Diffusers": Architecture(_I2V_14B, {}, "channels", boundary=0.9),
    "Wan-AI/Wan2.2-T2V-A14B-Diffusers": Architecture(_T2V_14B, {}, boundary=0.875),
    "Wan-AI/Wan2.1-I2V-14B-480P-Diffusers": Architecture(_I2V_14B | _CLIP, {}, "channels"),
    "Wan-AI/Wan2.1-I2V-14B-720P-Diffusers": Architecture(_I2V_14B | _CLIP, {}, "channels"),
    "Wan-AI/Wan2.1-T2V-1.3B-Diffusers": Architecture(_sizes(30, 12, 8960, 16, 16), {}),
    "Wan-AI/Wan2.1-T2V-14B-Diffusers": Architecture(_T2V_14B, {}),
}
SUPPORTED = f"Use one of {', '.join(PUBLISHED)}, or a copy or fine-tune of one."


def is_hub_id(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not Path(name).parent.exists()


def published_name(name: str) -> str | None:
    return next((known for known in PUBLISHED if known.lower() == name.lower()), None)


def read_architecture(base: str) -> Architecture:
    """Of a pipeline in diffusers' layout. The published models are known, so that they can be planned for offline."""
    if Path(base).is_dir():
        if not (Path(base) / "model_index.json").is_file():
            raise FramewalkError(
                f"{base}: it has neither diffusers' model_index.json nor a transformer in Wan's own layout. {SUPPORTED}"
            )
        return _describe(base, Path(base))
    if known := published_name(base):
        return PUBLISHED[known]
    if base.lower().startswith("wan-ai/"):
        raise FramewalkError(f"{base} is not a supported variant. {SUPPORTED}")
    if not is_hub_id(base):
        raise FramewalkError(f"{base}: it is no folder, Wan transformer or hub id. {SUPPORTED}")
    return _download_architecture(base)


@cache
def _download_architecture(base: str) -> Architecture:
    return _describe(base, local_copy(base, "model_index.json", *CONFIGS))


def _describe(base: str, folder: Path) -> Architecture:
    index = read_json(folder / "model_index.json")
    is_wan = isinstance(index, dict) and "Wan" in str(index.get("transformer"))
    transformer, vae = (read_json(folder / name) if is_wan else None for name in CONFIGS)
    if not (isinstance(transformer, dict) and isinstance(vae, dict) and "in_channels" in transformer):
        raise FramewalkError(f"{base} is not a Wan pipeline. {SUPPORTED}")
    latent, inputs = vae.get("z_dim", 16), transformer["in_channels"]
    has_more_channels = inputs == 2 * latent + (vae.get("scale_factor_temporal") or 4)
    has_experts, boundary = any(index.get("transformer_2") or ()), index.get("boundary_ratio")
    unsupported = {
        f"is a {transformer.get('_class_name')}": transformer.get("_class_name") != "WanTransformer3DModel",
        "takes a last picture too, as FLF2V does": transformer.get("pos_embed_seq_len"),
        f"takes {inputs} channels for a latent of {latent}": inputs != latent and not has_more_channels,
        "takes a picture through CLIP alone": transformer.get("image_dim") and not has_more_channels,
        "has two experts and no boundary_ratio": has_experts and not isinstance(boundary, int | float),
    }
    if cause := next((cause for cause, applies in unsupported.items() if applies), None):
        raise FramewalkError(f"{base} {cause}, which is not supported. {SUPPORTED}")
    picture: Any = "channels" if has_more_channels else "frame" if index.get("expand_timesteps") else None
    return Architecture(transformer, vae, picture, boundary if has_experts else None)
