"""Loading one part of a Wan pipeline, and the two parts that are never trained: the VAE and the text encoder."""

import gc
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from huggingface_hub import constants
from torch import Tensor

from framewalk.models.wan.architecture import TEXT_LENGTH
from framewalk.runtime.errors import FramewalkError, memory_advice
from framewalk.runtime.hub import loading
from framewalk.runtime.progress import warn
from framewalk.video import Pixels

TIED_EMBEDDING = "encoder.embed_tokens.weight"
PIXELS_AT_ONCE = 2**22
VAE_ADVICE = "Set memory.tiling=true."


def load_part(kind: Any, source: str, subfolder: str, dtype: torch.dtype) -> Any:
    """Weights that the files lack are an error: the libraries would make them up, with only a warning."""
    is_offline = constants.HF_HUB_OFFLINE  # without being told, diffusers still asks the hub about a model in shards
    with loading(source):
        part, report = kind.from_pretrained(
            source,
            subfolder=subfolder,
            dtype=dtype,
            use_safetensors=True,
            output_loading_info=True,
            local_files_only=is_offline,
        )
    missing = set(report["missing_keys"])
    if TIED_EMBEDDING in missing and "shared.weight" not in missing:
        part.set_input_embeddings(part.shared)
    if missing := missing - {TIED_EMBEDDING}:
        raise FramewalkError(f"{source}: {subfolder} lacks weights, such as {min(missing)}. Download it again.")
    return part.eval().requires_grad_(False)


class VaeCodec:
    """latent = (posterior mode - mean) / std per channel, of pixels in -1..1. In fp32.

    Videos go one at a time, unless they are so small that several are less than a tenth of one at the paper's size.
    """

    def __init__(self, vae: Any, tiling: bool) -> None:
        self._vae = vae
        statistics = torch.tensor([vae.config.latents_mean, vae.config.latents_std], device=vae.device)
        self._mean, self._std = statistics.view(2, 1, -1, 1, 1, 1)
        if tiling:
            vae.enable_tiling()

    @torch.no_grad()
    def encode(self, videos: Pixels) -> Tensor:
        latents = []
        for batch in _in_batches(torch.tensor(np.ascontiguousarray(videos)), videos[0].size // 3):
            with memory_advice("encoding a video", VAE_ADVICE):
                pixels = batch.to(self._vae.device).permute(0, 4, 1, 2, 3) / 127.5 - 1
                latents.append(((self._vae.encode(pixels).latent_dist.mode() - self._mean) / self._std).cpu())
        return torch.cat(latents)

    def decode(self, latents: Tensor) -> Iterator[Pixels]:
        config = self._vae.config
        pixels = latents[0, 0].numel() * config.scale_factor_temporal * config.scale_factor_spatial**2
        for batch in _in_batches(latents, pixels):
            yield from self._decode(batch)

    @torch.no_grad()
    def _decode(self, latents: Tensor) -> Pixels:
        with memory_advice("decoding a video", VAE_ADVICE):
            pixels = self._vae.decode(latents.to(self._vae.device) * self._std + self._mean).sample
            pixels = pixels.nan_to_num_().add_(1).mul_(127.5).round_().clamp_(0, 255).to(torch.uint8)
            return pixels.permute(0, 2, 3, 4, 1).contiguous().cpu().numpy()


def _in_batches(videos: Tensor, pixels_of_one: int) -> Sequence[Tensor]:
    return videos.split(max(PIXELS_AT_ONCE // pixels_of_one, 1))


class TextCache:
    """Each prompt's embedding (tokens, width), without padding, on the CPU. The encoder is loaded only to add some."""

    def __init__(self, base: str, device: torch.device, dtype: torch.dtype) -> None:
        self._base, self._device, self._dtype = base, device, dtype
        self.embeddings: dict[str, Tensor] = {}

    def add(self, prompts: Collection[str]) -> None:
        if new := sorted(set(prompts) - self.embeddings.keys()):
            with memory_advice("encoding prompts", "Set memory.dtype=bf16."):
                self._encode(new)
            gc.collect()
            torch.cuda.empty_cache()

    @torch.no_grad()
    def _encode(self, prompts: list[str]) -> None:
        from diffusers.pipelines.wan.pipeline_wan import prompt_clean
        from transformers import AutoTokenizer, UMT5EncoderModel

        with loading(self._base):
            tokenizer = AutoTokenizer.from_pretrained(self._base, subfolder="tokenizer", trust_remote_code=False)
        encoder = load_part(UMT5EncoderModel, self._base, "text_encoder", self._dtype).to(self._device)
        for prompt in prompts:
            tokens = tokenizer(prompt_clean(prompt), truncation=True, max_length=TEXT_LENGTH, return_tensors="pt")
            if tokens.input_ids.shape[1] == TEXT_LENGTH:
                warn(f"only the first {TEXT_LENGTH} tokens are read of the prompt {prompt!r:.60}...")
            self.embeddings[prompt] = encoder(tokens.input_ids.to(self._device)).last_hidden_state[0].cpu()
