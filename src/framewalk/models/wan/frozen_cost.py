"""What Wan's published VAEs and encoders cost. A VAE's work grows with the pixels, at rates that a dry run counted."""

from dataclasses import replace
from typing import NamedTuple

from framewalk.models.cost import FrozenParts, Use, Work
from framewalk.models.transformer.cost import CLIP_TOKENS, FOLDED_TEXT
from framewalk.models.wan.architecture import Architecture

UMT5_WIDTH, UMT5_PARAMETERS, UMT5_EMBEDDING = 4096, 5.68e9, 1.05e9
CLIP_PARAMETERS = 632e6
TILE, TILE_STRIDE = 256, 192
"""diffusers' own, in pixels."""


class Rates(NamedTuple):
    """For each pixel of a frame. Each pair is of the first latent frame, and of a later one."""

    weight_bytes: float
    flops: tuple[float, float]
    moved_bytes: tuple[float, float]
    peak_bytes: tuple[float, float]


VAES = {
    8: (
        Rates(508e6, (6.76e6, 20.1e6), (55_800, 205_000), (3_870, 14_200)),
        Rates(508e6, (10.9e6, 33.9e6), (89_200, 335_000), (6_920, 19_600)),
        Rates(147e6, (10.9e6, 33.9e6), (69_400, 256_000), (3_460, 10_200)),
    ),
    16: (
        Rates(2819e6, (4.65e6, 14.0e6), (24_900, 90_700), (1_960, 7_390)),
        Rates(2819e6, (22.8e6, 73.6e6), (76_500, 286_000), (5_810, 21_600)),
        Rates(1110e6, (22.8e6, 73.6e6), (55_500, 207_000), (2_900, 10_800)),
    ),
}
"""By the spatial stride: encoding, decoding, and decoding by a copy in bf16 that has no encoder."""


def frozen_parts(
    architecture: Architecture, size: tuple[int, int, int], tiling: bool, value_bytes: int, carried_frames: int = 0
) -> FrozenParts:
    """Those of a model with another text encoder, or another kind of VAE, are not known and not counted."""
    if architecture.transformer.get("text_dim", UMT5_WIDTH) != UMT5_WIDTH or architecture.spatial_stride not in VAES:
        return FrozenParts()

    def use(rates: Rates, frames: int, pixel_bytes: int = 4, patch: int = 1) -> Use:
        in_a_tile, in_all = _tiles(size[1:], patch) if tiling else (size[1] * size[2],) * 2
        later = (frames - 1) // architecture.temporal_stride
        flops, moved = (in_all * (first + later * each) for first, each in (rates.flops, rates.moved_bytes))
        work = Work(moved_bytes=moved, **{"bf16_flops" if pixel_bytes == 2 else "tf32_flops": flops})
        videos = 3 * frames * pixel_bytes * (2 * size[1] * size[2] + (in_all if in_all > in_a_tile else 0))
        return Use(work, int(rates.weight_bytes), int(in_a_tile * rates.peak_bytes[later > 0] + videos))

    encoding, decoding, bf16_decoding = VAES[architecture.spatial_stride]
    frames, patch = size[0], architecture.vae.get("patch_size") or 1  # the encoder tiles what it has patched
    picture = use(encoding, frames if architecture.picture == "channels" else 1 + carried_frames, patch=patch)
    clip = CLIP_PARAMETERS if architecture.transformer.get("image_dim") else 0
    prompt_flops = 2 * FOLDED_TEXT * (UMT5_PARAMETERS - UMT5_EMBEDDING)
    return FrozenParts(
        decoding=use(decoding, frames),
        bf16_decoding=use(bf16_decoding, frames, pixel_bytes=2),
        encoding=use(encoding, frames, patch=patch),
        picture=replace(
            picture, work=picture.work + Work(fp32_flops=2 * CLIP_TOKENS * clip), weight_bytes=int(4 * clip)
        ),
        prompt=Use(Work.of_products(prompt_flops, value_bytes), int(value_bytes * UMT5_PARAMETERS)),
    )


def _tiles(sides: tuple[int, ...], patch: int) -> tuple[int, int]:
    """The pixels of the largest tile, and of all, which overlap."""
    largest = total = 1
    for side in sides:
        starts = range(0, side, patch * TILE_STRIDE) if max(sides) > patch * TILE else [0]
        lengths = [min(patch * TILE, side - start) for start in starts]
        largest, total = largest * lengths[0], total * sum(lengths)
    return largest, total
