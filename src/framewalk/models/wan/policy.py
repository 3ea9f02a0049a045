"""Wan as a policy."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor

from framewalk.flow.sampler import Velocity
from framewalk.models import sharding
from framewalk.models.lora import extract
from framewalk.models.policy import Condition, MemoryConfig
from framewalk.models.prompts import PromptCache
from framewalk.models.transformer import shortcuts
from framewalk.models.wan.architecture import TEXT_LENGTH, Architecture
from framewalk.models.wan.encoders import PictureEncoder, TextEncoder
from framewalk.models.wan.experts import SUBFOLDERS, Experts, of_expert, transformers_of
from framewalk.models.wan.lora_files import FILE, write_lora
from framewalk.models.wan.vae import VaeCodec, speed_up_norms
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError, memory_advice
from framewalk.video import Pixels

KEYS_MULTIPLE = 8
"""A GPU's attention pads any other number of keys, in every call."""


def pick_dtype(memory: MemoryConfig, is_gpu: bool) -> torch.dtype:
    return torch.bfloat16 if memory.dtype == "bf16" or (memory.dtype == "auto" and is_gpu) else torch.float32


def text_cache(pipeline: str, device: torch.device, memory: MemoryConfig) -> PromptCache:
    return PromptCache(
        partial(TextEncoder, pipeline, _encoder_device(device, memory), pick_dtype(memory, device.type == "cuda"))
    )


def _encoder_device(device: torch.device, memory: MemoryConfig) -> torch.device:
    return torch.device("cpu") if memory.offload else device


@dataclass(frozen=True)
class Parts:
    """A model that has been read, and is not yet on its device."""

    pipeline: str
    """Where its encoders are."""
    architecture: Architecture
    network: Any
    vae: Any
    lora_scale: float | None = None
    """None if the network has no adapter."""
    deltas: dict[str, Tensor] = field(default_factory=dict)
    """What the adapter's file has added to frozen weights. They are stored with it."""
    text: PromptCache | None = None
    """The prompts that are encoded already."""


class Wan:
    """The given latent frames come first, at time 0. The output there is dropped."""

    def __init__(self, parts: Parts, device: torch.device, memory: MemoryConfig) -> None:
        from framewalk.models.layers import follow_input_dtype  # peft is slow to import

        self.parts, self.network, self.device, self._memory = parts, parts.network, device, memory
        self._dtype = pick_dtype(memory, device.type == "cuda")
        self.text = parts.text or text_cache(parts.pipeline, device, memory)
        follow_input_dtype(self.network)
        if device.type == "cpu":
            speed_up_norms(parts.vae)
        with memory_advice("loading the model", "Set memory.dtype=bf16, or memory.shard=true on several GPUs."):
            for transformer in transformers_of(self.network).values():
                self._place(transformer)
            self.codec = VaeCodec(parts.vae, device, memory)

    def _place(self, transformer: Any) -> None:
        memory = self._memory
        kept_blocks = 0 if memory.kept_blocks == "auto" else memory.kept_blocks  # a run has made it a number
        shortcuts.install(transformer, kept_blocks, memory.compile)
        if memory.gradient_checkpointing:
            transformer.enable_gradient_checkpointing()
        if memory.shard and ranks.count() > 1:
            sharding.shard(transformer, self.device, self._dtype)
        else:
            transformer.to(self.device)

    def save(self, folder: Path, weights: dict[str, Tensor]) -> None:
        if self.parts.lora_scale:
            write_lora(folder / FILE, extract(weights, self.parts.lora_scale) | self.parts.deltas, "diffusers")
            return
        for expert, transformer in transformers_of(self.network).items():
            transformer.save_config(folder / SUBFOLDERS[expert])
            save_file(of_expert(expert, weights), folder / SUBFOLDERS[expert] / "diffusion_pytorch_model.safetensors")

    def latent_shape(self, frames: int, height: int, width: int) -> tuple[int, int, int, int]:
        return self.parts.architecture.latent_shape(frames, height, width)

    def prepare(self, prompts: Collection[str]) -> None:
        self.text.add(prompts)

    def velocity(self, condition: Condition) -> Velocity:
        if condition.given is not None and self.parts.architecture.picture is None:
            raise FramewalkError(f"{self.parts.pipeline} generates from text alone. Set data.from_text=true.")
        text = self._text(condition)
        given = None if condition.given is None else condition.given.to(self.device)

        def predict(x: Tensor, t: Tensor) -> Tensor:
            frames, timesteps = x.shape[2], 1000 * t[:, None]
            if given is not None:
                x = torch.cat([given, x], dim=2)
                timesteps = torch.nn.functional.pad(timesteps.expand(-1, frames), (given.shape[2], 0))
            return self._predict(x, timesteps, text)[:, :, -frames:].float()

        return predict

    def _text(self, condition: Condition) -> shortcuts.Text:
        self.prepare(condition.prompts)
        embeddings = [self.text.embeddings[prompt] for prompt in condition.prompts]
        text = shortcuts.Text.of(embeddings, TEXT_LENGTH, self.device)
        if not self._memory.compile:
            return text
        # Every prompt is as long as the run's longest, since a new length would be compiled anew.
        return text.widened(self.text.longest + -(self.text.longest + shortcuts.FOLDED_KEYS) % KEYS_MULTIPLE)

    def _predict(self, x: Tensor, timesteps: Tensor, text: shortcuts.Text) -> Tensor:
        if isinstance(self.network, Experts):
            return self.network(x.to(self._dtype), timesteps, text)
        return shortcuts.predict(self.network, x.to(self._dtype), timesteps, text)


class WanI2V(Wan):
    """Every frame is generated. The first picture comes in on more channels, and in Wan2.1 through CLIP too."""

    def __init__(self, parts: Parts, device: torch.device, memory: MemoryConfig) -> None:
        super().__init__(parts, device, memory)
        has_clip = parts.architecture.transformer.get("image_dim")
        self._clip = PictureEncoder(parts.pipeline, _encoder_device(device, memory)) if has_clip else None

    def read_pictures(self, pictures: Pixels, frames: int) -> dict[str, Tensor]:
        """`start` is the latent of a video that shows the picture and then grey, (B, C, F, h, w)."""
        features = {"start": self.codec.encode(pictures[:, None], frames)}
        return features | ({"clip": self._clip(pictures)} if self._clip else {})

    def velocity(self, condition: Condition) -> Velocity:
        if not condition.features:
            raise FramewalkError(f"{self.parts.pipeline} generates from a first picture. Pass an image.")
        features = {name: values.to(self.device, self._dtype) for name, values in condition.features.items()}
        text, start = replace(self._text(condition), picture=features.get("clip")), features["start"]
        is_given = start.new_zeros(len(start), self.parts.architecture.temporal_stride, *start.shape[2:])
        is_given[:, :, 0] = 1
        return lambda x, t: self._predict(torch.cat([x, is_given, start], dim=1), 1000 * t[:, None], text).float()


def make_policy(parts: Parts, device: torch.device, memory: MemoryConfig) -> Wan:
    return (WanI2V if parts.architecture.picture == "channels" else Wan)(parts, device, memory)
