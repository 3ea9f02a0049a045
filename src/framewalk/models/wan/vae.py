"""Wan's VAE as a codec."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from types import MethodType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from framewalk.models.policy import MemoryConfig
from framewalk.models.transformer.shortcuts import PARITY_TOLERANCE
from framewalk.runtime.errors import memory_advice
from framewalk.video import Pixels

PIXELS_AT_ONCE = 2**22
PIXELS_OF_A_STAY = 2**25
VAE_ADVICE = "Set memory.tiling=true."


class VaeCodec:
    """latent = (posterior mode - mean) / std per channel, of pixels in -1..1.

    Videos go one at a time, unless they are so small that several are less than a tenth of one at the paper's size.
    """

    def __init__(self, vae: Any, device: torch.device, memory: MemoryConfig) -> None:
        self.vae, self._device, self._memory = vae if memory.offload else vae.to(device), device, memory
        statistics = torch.tensor([vae.config.latents_mean, vae.config.latents_std], device=device)
        self._mean, self._std = statistics.view(2, 1, -1, 1, 1, 1)
        if memory.tiling:
            vae.enable_tiling()

    def in_bf16(self) -> "VaeCodec":
        """A copy that can only decode."""
        without_encoder = copy.deepcopy(self.vae, memo={id(self.vae.encoder): None})
        # diffusers' own `to` warns of fp32 layers, though the VAE has none that must stay so.
        return VaeCodec(torch.nn.Module.to(without_encoder, torch.bfloat16), self._device, self._memory)

    def encode(self, videos: Pixels, frames: int | None = None) -> Tensor:
        """With `frames`, each video is first made that long by mid-grey frames."""
        latents = []
        _, shown, height, width, _ = videos.shape
        for batch in _in_batches(torch.tensor(np.ascontiguousarray(videos)), (frames or shown) * height * width):
            with self._at_work("encoding a video"):
                pixels = batch.to(self._device).permute(0, 4, 1, 2, 3) / 127.5 - 1
                if frames:
                    pixels = torch.nn.functional.pad(pixels, (0, 0, 0, 0, 0, frames - shown))
                latents.append(((self.vae.encode(pixels).latent_dist.mode() - self._mean) / self._std).cpu())
        return torch.cat(latents)

    def decode(self, latents: Tensor) -> Iterator[Pixels]:
        config = self.vae.config
        pixels = latents[0, 0].numel() * config.scale_factor_temporal * config.scale_factor_spatial**2
        # Short clips share one stay of an offloaded VAE on the device.
        for stay in latents.split(max(PIXELS_OF_A_STAY // pixels, 1)):
            with self._at_work("decoding a video"):
                videos = [video for batch in _in_batches(stay, pixels) for video in self._decode(batch)]
            yield from videos

    def _decode(self, latents: Tensor) -> list[Pixels]:
        latents = (latents.to(self._device) * self._std + self._mean).to(self.vae.dtype)
        return [_to_pixels(video) for video in self.vae.decode(latents).sample]

    @contextmanager
    def _at_work(self, activity: str) -> Iterator[None]:
        with torch.no_grad(), memory_advice(activity, VAE_ADVICE):
            if self._memory.offload:
                self.vae.to(self._device)
            yield
            if self._memory.offload:
                self.vae.to("cpu")


def _to_pixels(video: Tensor) -> Pixels:
    """(3, T, H, W) in -1..1, which may be overwritten, -> uint8 (T, H, W, 3)."""
    levels = video.float().nan_to_num_().add_(1).mul_(127.5).round_().clamp_(0, 255).to(torch.uint8)
    return torch.stack(levels.unbind(), dim=-1).cpu().numpy()


def _in_batches(videos: Tensor, pixels_of_one: int) -> Sequence[Tensor]:
    return videos.split(max(PIXELS_AT_ONCE // pixels_of_one, 1))


@torch.no_grad()
def speed_up_norms(vae: Any) -> None:
    """Add up squares, as torch's own norm over a strided axis is several times slower on a CPU.

    Each fp32 norm over the channels is replaced only if the faster one reproduces its output.
    """
    for norm in vae.modules():
        if type(norm).__name__ == "WanRMS_norm":
            sample = torch.arange(3.0 * len(norm.gamma), device=norm.gamma.device).sin().view(3, *norm.gamma.shape)
            with suppress(AttributeError, RuntimeError, TypeError):
                if torch.allclose(_normalise_channels(norm, sample), norm(sample), rtol=PARITY_TOLERANCE):
                    norm.forward = MethodType(_normalise_channels, norm)


def _normalise_channels(self: Any, x: Tensor) -> Tensor:
    length = x.square().sum(1, keepdim=True).sqrt_().clamp_(min=1e-12)
    scaled = (x / length).mul_(self.scale * self.gamma)
    return scaled.add_(self.bias) if torch.is_tensor(self.bias) else scaled
