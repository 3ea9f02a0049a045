"""Wan as a family."""

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

import torch
from pydantic import Field, field_validator
from torch import Tensor

from framewalk.models.cost import Cost
from framewalk.models.family import Examples, Family
from framewalk.models.policy import MemoryConfig
from framewalk.models.transformer_cost import Shape
from framewalk.models.wan import adapter
from framewalk.models.wan.architecture import TEXT_LENGTH, read_architecture
from framewalk.models.wan.lora_files import FILE, read_lora, write_lora
from framewalk.models.wan.policy import Wan, pick_dtype
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import Config

VAE_PARAMETERS = {16: 705e6, 8: 127e6}
"""By spatial stride."""
VAE_BYTES_PER_PIXEL = 30_000
"""A rough figure for the decoder's working memory, per pixel of a frame."""
VIDEO_BYTES_PER_PIXEL = 36
VAE_TILE = 256


class LoraConfig(Config):
    """A low-rank adapter on every attention and feed-forward matrix."""

    rank: int = Field(32, ge=1, le=4096)
    alpha: float | None = Field(None, gt=0)
    """The adapter is scaled by alpha / rank. Unset, by 1."""

    @property
    def scale(self) -> float:
        return (self.alpha or self.rank) / self.rank


class WanConfig(Family):
    """A published Wan model."""

    name: Literal["wan"] = "wan"
    base: str = "Wan-AI/Wan2.2-TI2V-5B-Diffusers"
    """A hub id or a folder, in diffusers' layout: Wan2.2-TI2V-5B, or Wan2.1-T2V 1.3B or 14B."""
    lora: LoraConfig | None = LoraConfig()
    """null trains every weight."""

    @field_validator("base")
    @classmethod
    def _anchor(cls, base: str) -> str:
        if not 0 < len(base.encode(errors="replace")) < 4096 or "\0" in base:
            raise ValueError("this is neither a hub id nor a path.")
        folder = os.path.expanduser(base)  # noqa: PTH111
        return os.path.abspath(folder) if os.path.isdir(folder) else base  # noqa: PTH100, PTH112 (they never raise)

    def create(self, folder: Path, examples: Examples, seed: int) -> None:
        if self.lora:
            skeleton = read_architecture(self.base).skeleton()
            write_lora(folder / FILE, adapter.new_lora(skeleton, self.lora.rank, seed), "diffusers")

    def load(self, folder: Path | None, device: torch.device, memory: MemoryConfig, is_trained: bool) -> Wan:
        """With a LoRA, `folder` may also be the file or the folder of one that another tool wrote."""
        if self.lora and folder and (folder / FILE).is_file():
            folder = folder / FILE
        return Wan.load(self.base, self.lora.scale if self.lora else None, folder, device, memory, is_trained)

    def check_video_size(self, frames: int, height: int, width: int) -> None:
        read_architecture(self.base).latent_shape(frames, height, width)

    def shape(self, frames: int, height: int, width: int) -> Shape:
        architecture = read_architecture(self.base)
        network, (_, *sides) = architecture.skeleton(), architecture.latent_shape(frames, height, width)
        tokens = math.prod(sides) // math.prod(network.config.patch_size)
        return Shape(network, tokens, TEXT_LENGTH, self.lora.rank if self.lora else None)

    def cost(self, frames: int, height: int, width: int, memory: MemoryConfig) -> Cost:
        value_bytes = pick_dtype(memory, is_gpu=True).itemsize
        transformer = self.shape(frames, height, width).cost(value_bytes, memory.gradient_checkpointing)
        area = height * width
        area_at_once = min(area, VAE_TILE**2) if memory.tiling else area
        return replace(
            transformer,
            codec_bytes=int(4 * VAE_PARAMETERS.get(read_architecture(self.base).spatial_stride, 0)),
            decoding_bytes=VAE_BYTES_PER_PIXEL * area_at_once + VIDEO_BYTES_PER_PIXEL * area * frames,
        )

    def export(self, folder: Path, trained: Mapping[str, Tensor] | None, spelling: str, file: Path) -> None:
        if self.lora is None:
            raise FramewalkError(
                f"{folder} has no LoRA: every weight was trained. diffusers loads the run's model/transformer."
            )
        write_lora(file, adapter.extract(trained, self.lora.scale) if trained else read_lora(folder / FILE), spelling)

    @property
    def label(self) -> str:
        return self.base

    @property
    def is_pretrained(self) -> bool:
        return True

    @property
    def takes_picture(self) -> bool:
        return read_architecture(self.base).takes_image

    @property
    def takes_text_alone(self) -> bool:
        return True

    @property
    def takes_memory_settings(self) -> bool:
        return True
