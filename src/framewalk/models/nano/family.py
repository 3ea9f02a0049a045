"""nano: diffusers' Wan transformer, small enough to train from scratch on a CPU."""

import re
import zlib
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from diffusers import WanTransformer3DModel
from pydantic import Field, model_validator
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from framewalk.flow.matching import per_sample
from framewalk.flow.sampler import Velocity
from framewalk.models.cost import Cost
from framewalk.models.family import Examples, Family
from framewalk.models.nano.codec import PatchCodec
from framewalk.models.policy import Condition, MemoryConfig
from framewalk.models.transformer import shortcuts
from framewalk.models.transformer.cost import Shape, skeleton_of
from framewalk.models.transformer.loop import Loop
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Pixels

TEXT_WIDTH = 32
MAX_PATCHES_PER_SIDE = 64
# The network predicts clean data, and dividing by t to get a velocity would magnify its errors near 0.
SMALLEST_TIME = 0.05


class NanoConfig(Family):
    """The size of nano and of its codec."""

    name: Literal["nano"] = "nano"
    """A tiny Wan that is trained from scratch."""
    width: int = Field(64, ge=8, le=2048)
    """Of each token's vector. It is a multiple of `heads`."""
    layers: int = Field(4, ge=1, le=64)
    """Transformer blocks."""
    heads: int = Field(4, ge=1)
    """Attention heads in each block."""
    feed_forward: int = Field(128, ge=1, le=16384)
    """The width inside each block's feed-forward layer."""
    repeats: int = Field(1, ge=1, le=256)
    """The layers are run this many times over, with the same weights."""
    patches_per_repeat: int | None = Field(None, ge=4)
    """A large picture gets a repeat for every so many of its patches, if that is more. Its routes are longer."""
    reach: int | None = Field(None, ge=1)
    """A token attends to those at most this many rows and columns away. Unset, to all."""
    patch: int = Field(6, ge=1, le=32)
    """The side in pixels of the square that one token stands for. Make it one cell."""
    stride: int = Field(12, ge=1, le=64)
    """The frames that one token stands for."""
    channels: int = Field(32, ge=1)
    """The most principal components that the codec keeps."""
    codec: Literal["pixels", "changes"] = "pixels"
    """With `changes`, later frames are coded by how they differ from the first, so nano need not redraw the scene."""
    codec_skins: list[str] = []  # noqa: RUF012 (pydantic copies it)
    """More skins that the codec is fitted to, as a pretrained VAE knows more than the model is trained on."""
    reads_prompts: bool = False
    """Condition on the prompt's words, in no order. The puzzles need none."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.width % (2 * self.heads) or self.width < 6 * self.heads:
            raise ValueError("width / heads must be an even number of at least 6, for the position embedding.")
        return self

    @property
    def is_looped(self) -> bool:
        return (self.repeats, self.patches_per_repeat, self.reach) != (1, None, None)

    def repeats_for(self, rows: int, columns: int) -> int:
        return max(self.repeats, round(rows * columns / self.patches_per_repeat) if self.patches_per_repeat else 1)

    def transformer(self, channels: int) -> dict[str, Any]:
        return {
            "patch_size": (1, 1, 1),
            "num_attention_heads": self.heads,
            "attention_head_dim": self.width // self.heads,
            "in_channels": (2 + self.carries_latents) * channels,
            "out_channels": channels,
            "text_dim": TEXT_WIDTH,
            "freq_dim": 64,
            "ffn_dim": self.feed_forward,
            "num_layers": self.layers,
            "rope_max_seq_len": MAX_PATCHES_PER_SIDE,
        }

    def check_video_size(self, frames: int, height: int, width: int) -> None:
        if height % self.patch or width % self.patch or max(height, width) > MAX_PATCHES_PER_SIDE * self.patch:
            raise FramewalkError(
                f"This model cannot take {width}x{height}. Each side must be a multiple of model.patch "
                f"({self.patch}), and at most {MAX_PATCHES_PER_SIDE * self.patch}."
            )
        if (frames - 1) % self.stride or frames > 1 + MAX_PATCHES_PER_SIDE * self.stride:
            raise FramewalkError(
                f"This model cannot take {frames} frames. Use 1 plus a multiple of model.stride ({self.stride})."
            )

    def create(self, folder: Path, examples: Examples, seed: int) -> None:
        nano = Nano.create(self, examples(self.codec_skins), seed)
        nano.save(folder, nano.network.state_dict())

    def load(self, folder: Path | None, device: torch.device, memory: MemoryConfig, is_trained: bool) -> "Nano":
        try:
            nano = Nano.load(self, folder or Path())
        except (SafetensorError, OSError, RuntimeError, KeyError) as error:
            raise FramewalkError(f"{folder}: the weights cannot be loaded ({error!s:.200}). Copy them again.") from None
        nano.network.to(device)
        return nano

    def cost(self, frames: int, height: int, width: int, memory: MemoryConfig) -> Cost:
        rows, columns = height // self.patch, width // self.patch
        network, tokens = skeleton_of(self.transformer(self.channels)), (frames - 1) // self.stride * rows * columns
        shape = Shape(network, tokens, text=1, lora_rank=None, repeats=self.repeats_for(rows, columns))
        return shape.cost(value_bytes=4, is_recomputed=False)


class Nano:
    """The given latent frames join the noisy one on the channel axis. A prompt is one token."""

    def __init__(self, config: NanoConfig, codec: PatchCodec) -> None:
        self.config, self.codec = config, codec
        self.network: nn.Module = WanTransformer3DModel(**config.transformer(codec.channels))
        shortcuts.install(self.network)

    @classmethod
    def create(cls, config: NanoConfig, videos: Pixels, seed: int) -> Self:
        """Random weights, and a codec fitted to videos (B, T, H, W, 3)."""
        config.check_video_size(*videos.shape[1:4])
        codec = PatchCodec.fit(videos, config.patch, config.stride, config.channels, config.codec == "changes")
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return cls(config, codec)

    @classmethod
    def load(cls, config: NanoConfig, folder: Path) -> Self:
        policy = cls(config, PatchCodec.of(config.patch, load_file(folder / "codec.safetensors")))
        policy.network.load_state_dict(load_file(folder / "transformer.safetensors"))
        return policy

    def save(self, folder: Path, weights: dict[str, Tensor]) -> None:
        save_file(self.codec.tensors(), folder / "codec.safetensors")
        save_file(weights, folder / "transformer.safetensors")

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def latent_shape(self, frames: int, height: int, width: int) -> tuple[int, int, int, int]:
        self.config.check_video_size(frames, height, width)
        patch = self.config.patch
        return self.codec.channels, 1 + (frames - 1) // self.config.stride, height // patch, width // patch

    def prepare(self, prompts: Collection[str]) -> None:
        pass

    def velocity(self, condition: Condition) -> Velocity:
        if condition.given is None:
            raise FramewalkError("nano generates from a first picture, and none was given. Pass an image.")
        given = torch.cat(condition.given.to(self.device).split(1, dim=2), dim=1)
        words = [_embed(prompt if self.config.reads_prompts else "") for prompt in condition.prompts]
        config, text = self.config, shortcuts.Text.of(words, 1, self.device)

        def predict(x: Tensor, t: Tensor) -> Tensor:
            # Every repeat reads the input again, so noise that tells nothing yet is faded out.
            noisy = x * per_sample(1 - t, x) if config.is_looped else x
            latents = torch.cat([noisy, given.expand(-1, -1, *x.shape[2:])], dim=1)
            loop = Loop(config.repeats_for(*x.shape[3:]), config.reach)
            data = shortcuts.predict(self.network, latents, 1000 * t[:, None], text, loop)
            return (x - data) / per_sample(t.clamp(min=SMALLEST_TIME), x)

        return predict


@lru_cache(maxsize=4096)
def _embed(prompt: str) -> Tensor:
    """(1, width): each word has a fixed random vector, and they are added."""
    words = re.findall(r"\w+", prompt.lower())
    vectors = (np.random.default_rng(zlib.crc32(word.encode())).standard_normal(TEXT_WIDTH) for word in words)
    return torch.tensor(sum(vectors, np.zeros(TEXT_WIDTH)) / max(len(words), 1) ** 0.5, dtype=torch.float32)[None]
