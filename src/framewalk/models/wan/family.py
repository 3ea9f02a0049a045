"""Wan as a family."""

import math
import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import torch
from diffusers import AutoencoderKLWan, WanTransformer3DModel
from pydantic import field_validator
from torch import Tensor

from framewalk.models.cost import Cost
from framewalk.models.family import Examples, Family
from framewalk.models.lora import Lora, LoraConfig, attach, deltas_of, extract
from framewalk.models.policy import MemoryConfig
from framewalk.models.pretrained import load_part
from framewalk.models.transformer.cost import FOLDED_TEXT, Shape
from framewalk.models.wan import adapter, native
from framewalk.models.wan.architecture import Architecture, read_architecture
from framewalk.models.wan.experts import SUBFOLDERS
from framewalk.models.wan.frozen_cost import frozen_parts
from framewalk.models.wan.lora_files import FILE, export_lora, read_lora, write_lora
from framewalk.models.wan.policy import Parts, Wan, make_policy, pick_dtype, text_cache
from framewalk.runtime.errors import FramewalkError


class WanConfig(Family):
    """A published Wan model."""

    name: Literal["wan"] = "wan"
    """A pretrained Wan2.1 or Wan2.2."""
    base: str = "Wan-AI/Wan2.2-TI2V-5B-Diffusers"
    """A hub id or a folder, in diffusers' layout or Wan's own; or a transformer's single safetensors file."""
    parts: str | None = None
    """If `base` is in Wan's own layout, a diffusers pipeline with its VAE and encoders. Unset, the published one."""
    lora: LoraConfig | None = LoraConfig()
    """null trains every weight."""

    is_pretrained = takes_memory_settings = decodes_in_bf16 = True

    @field_validator("base", "parts")
    @classmethod
    def _anchor(cls, name: str | None) -> str | None:
        if name is None:
            return None
        if not 0 < len(name.encode(errors="replace")) < 4096 or "\0" in name:
            raise ValueError("this is neither a hub id nor a path.")
        path = os.path.expanduser(name)  # noqa: PTH111
        return os.path.abspath(path) if os.path.exists(path) else name  # noqa: PTH100, PTH110 (they never raise)

    @property
    def pipeline(self) -> str:
        """What holds the model's configuration, VAE and encoders, in diffusers' layout."""
        if native.is_native(self.base):
            return self.parts or native.published_twin(self.base)
        if self.parts:
            raise FramewalkError(f"{self.base} is not in Wan's own layout, so model.parts has no effect. Remove it.")
        return self.base

    @cached_property
    def architecture(self) -> Architecture:
        return read_architecture(self.pipeline)

    def create(self, folder: Path, examples: Examples, seed: int) -> None:
        if self.lora:
            write_lora(folder / FILE, adapter.new_lora(self.architecture.skeleton(), self.lora.rank, seed), "diffusers")

    def load(self, folder: Path | None, device: torch.device, memory: MemoryConfig, is_trained: bool) -> Wan:
        return self.load_for((), folder, device, memory, is_trained)

    def load_for(
        self,
        prompts: Collection[str],
        folder: Path | None,
        device: torch.device,
        memory: MemoryConfig,
        is_trained: bool,
    ) -> Wan:
        """The text encoder is gone before the transformer comes, so the two never need room together.

        With a LoRA, `folder` may also be the file or the folder of one that another tool wrote.
        """
        architecture, scale = self.architecture, self.lora.scale if self.lora else None
        lora = self._read_lora(folder) if folder and self.lora else {}
        if lora:
            adapter.check_fit(architecture.skeleton(), lora, folder)
        text = text_cache(self.pipeline, device, memory)
        text.add(prompts)

        trains_all = is_trained and self.lora is None
        dtype = torch.float32 if trains_all else pick_dtype(memory, device.type == "cuda")
        is_held_as_stored = device.type == "cpu" and memory.dtype == "auto" and not trains_all
        source = str(folder) if folder and self.lora is None else self.base

        def load_transformer(expert: str) -> Any:
            if native.is_native(source):
                return native.load_transformer(source, expert, architecture, dtype)
            return load_part(WanTransformer3DModel, source, SUBFOLDERS[expert], None if is_held_as_stored else dtype)

        network = architecture.network(load_transformer).requires_grad_(trains_all)
        if lora and scale:
            attach(network, lora, scale)
        vae = load_part(AutoencoderKLWan, self.pipeline, "vae", torch.float32)
        parts = Parts(self.pipeline, architecture, network, vae, scale, deltas_of(lora), text)
        return make_policy(parts, device, memory)

    def _read_lora(self, folder: Path) -> Lora:
        return read_lora(_lora_in(folder), has_experts=len(self.architecture.experts) > 1)

    def check_video_size(self, frames: int, height: int, width: int) -> None:
        self.architecture.latent_shape(frames, height, width)
        if self.carries_latents and self.architecture.picture != "frame":
            raise FramewalkError(f"{self.base} takes no latent frames as given. Unset model.carries_latents.")

    def cost(self, frames: int, height: int, width: int, memory: MemoryConfig) -> Cost:
        architecture, value_bytes = self.architecture, pick_dtype(memory, is_gpu=True).itemsize
        network, carried = architecture.transformer_skeleton(), self.carries_latents * architecture.temporal_stride
        _, *sides = architecture.latent_shape(frames + carried, height, width)
        tokens, experts = math.prod(sides) // math.prod(network.config.patch_size), len(architecture.experts)
        shape = Shape(network, tokens, FOLDED_TEXT, self.lora.rank if self.lora else None)
        kept_blocks = 0 if memory.kept_blocks == "auto" else memory.kept_blocks
        one = shape.cost(value_bytes, memory.gradient_checkpointing, kept_blocks, memory.compile)
        return replace(
            one,
            parameters=experts * one.parameters,
            trained_parameters=experts * one.trained_parameters,
            frozen_bytes=experts * one.frozen_bytes,
            parts=frozen_parts(architecture, (frames, height, width), memory.tiling, value_bytes, carried),
        )

    def export(
        self,
        folder: Path,
        trained: Mapping[str, Tensor] | None,
        spelling: str,
        file: Path,
        sampling: Mapping[str, Any] | None = None,
    ) -> None:
        if self.lora is None:
            raise FramewalkError(
                f"{folder} has no LoRA: every weight was trained. diffusers loads the run's model/transformer."
            )
        # Only a checkpoint needs the base model's configuration, to tell its experts.
        stored = self._read_lora(folder) if trained else read_lora(_lora_in(folder))
        lora = stored | extract(trained or {}, self.lora.scale)
        export_lora(file, lora, spelling, sampling)

    @property
    def label(self) -> str:
        return self.base

    @property
    def takes_picture(self) -> bool:
        return self.architecture.picture is not None

    @property
    def takes_text_alone(self) -> bool:
        return self.architecture.picture != "channels"

    @property
    def expert_boundary(self) -> float | None:
        return self.architecture.boundary


def _lora_in(folder: Path) -> Path:
    """Our own file, whatever has been put beside it. Without one, `read_lora` looks further."""
    return folder / FILE if (folder / FILE).is_file() else folder
