"""What Wan's VAE and encoders cost. The VAE is run on the meta device for a few frames, and the rest are alike."""

import json
from dataclasses import replace
from functools import cache
from typing import Any

import torch
from diffusers import AutoencoderKLWan

from framewalk.models.cost import FrozenParts, Use, Work
from framewalk.models.metering import Meter
from framewalk.models.transformer.cost import CLIP_TOKENS, FOLDED_TEXT
from framewalk.models.wan.architecture import Architecture

UMT5_WIDTH, UMT5_PARAMETERS, UMT5_EMBEDDING = 4096, 5.68e9, 1.05e9
CLIP_WIDTH, CLIP_PARAMETERS = 1280, 632e6
TILE, TILE_STRIDE = 256, 192
"""diffusers' own, in pixels."""
METERED_LATENTS = 3
"""By then the VAE's caches are full."""


def frozen_parts(architecture: Architecture, size: tuple[int, int, int], tiling: bool, value_bytes: int) -> FrozenParts:
    """Encoders of another width than the published ones are not counted."""
    _, height, width = size
    vae = json.dumps(architecture.vae, sort_keys=True)
    encoding = _use(vae, "encode", size, tiling, torch.float32)
    is_whole_video = architecture.picture == "channels"
    picture = encoding if is_whole_video else _use(vae, "encode", (1, height, width), tiling, torch.float32)
    clip = CLIP_PARAMETERS if architecture.transformer.get("image_dim") == CLIP_WIDTH else 0
    prompt = Use()
    if architecture.transformer.get("text_dim", UMT5_WIDTH) == UMT5_WIDTH:
        flops = 2 * FOLDED_TEXT * (UMT5_PARAMETERS - UMT5_EMBEDDING)
        prompt = Use(Work.of_products(flops, value_bytes), int(value_bytes * UMT5_PARAMETERS))
    return FrozenParts(
        decoding=_use(vae, "decode", size, tiling, torch.float32),
        bf16_decoding=_use(vae, "decode", size, tiling, torch.bfloat16),
        encoding=encoding,
        picture=replace(
            picture, work=picture.work + Work(fp32_flops=2 * CLIP_TOKENS * clip), weight_bytes=int(4 * clip)
        ),
        prompt=prompt,
    )


def _use(config: str, method: str, size: tuple[int, int, int], tiling: bool, dtype: torch.dtype) -> Use:
    frames, *sides = size
    vae = _skeleton(config, dtype)
    shrunk = (vae.config.patch_size or 1) if method == "encode" else 1  # the encoder tiles what it has patched
    tile, tiles = list(sides), 1.0
    if tiling and max(sides) > shrunk * TILE:
        for axis, side in enumerate(sides):
            tile[axis] = min(side, shrunk * TILE)
            tiles *= sum(min(tile[axis], side - start) for start in range(0, side, shrunk * TILE_STRIDE)) / tile[axis]
    later = (frames - 1) // vae.config.scale_factor_temporal
    first, few = (_metered(config, method, min(count, 1 + later), *tile, dtype) for count in (1, METERED_LATENTS))
    share = later / max(min(later, METERED_LATENTS - 1), 1)
    flops = tiles * (first.flops + share * (few.flops - first.flops))
    moved = tiles * (first.moved_bytes + share * (few.moved_bytes - first.moved_bytes))
    is_copy = dtype == torch.bfloat16
    video_bytes = 3 * frames * sides[0] * sides[1] * dtype.itemsize
    in_tiles = 3 * frames * tiles * tile[0] * tile[1] * dtype.itemsize if tiles > 1 else 0
    return Use(
        Work(bf16_flops=flops, moved_bytes=moved) if is_copy else Work(tf32_flops=flops, moved_bytes=moved),
        weight_bytes=sum(parameter.nbytes for parameter in (vae.decoder if is_copy else vae).parameters()),
        working_bytes=few.peak_bytes + int(2 * video_bytes + in_tiles),
    )


@cache
def _skeleton(config: str, dtype: torch.dtype) -> Any:
    with torch.device("meta"):
        return torch.nn.Module.to(AutoencoderKLWan.from_config(json.loads(config)).requires_grad_(False), dtype)


@cache
def _metered(config: str, method: str, latents: int, height: int, width: int, dtype: torch.dtype) -> Meter:
    vae = _skeleton(config, dtype)
    stride = vae.config.scale_factor_spatial
    shape = (
        (vae.config.z_dim, latents, height // stride, width // stride)
        if method == "decode"
        else (3, 1 + (latents - 1) * vae.config.scale_factor_temporal, height, width)
    )
    with Meter() as meter:
        getattr(vae, method)(torch.zeros(1, *shape, dtype=dtype, device="meta"))
    return meter
