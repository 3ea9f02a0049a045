"""Wan as a policy."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

import torch
from diffusers import AutoencoderKLWan, WanTransformer3DModel
from safetensors.torch import save_file
from torch import Tensor

from framewalk.flow.sampler import Velocity
from framewalk.models import sharding, shortcuts
from framewalk.models.policy import Condition, MemoryConfig
from framewalk.models.wan import adapter
from framewalk.models.wan.architecture import TEXT_LENGTH, read_architecture
from framewalk.models.wan.lora_files import FILE, read_lora, write_lora
from framewalk.models.wan.parts import TextCache, VaeCodec, load_part
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError, memory_advice


def pick_dtype(memory: MemoryConfig, is_gpu: bool) -> torch.dtype:
    return torch.bfloat16 if memory.dtype == "bf16" or (memory.dtype == "auto" and is_gpu) else torch.float32


class Wan:
    """A first picture takes the place of latent frame 0, at time 0. The output there is dropped."""

    def __init__(
        self, base: str, lora_scale: float | None, network: Any, vae: Any, device: torch.device, memory: MemoryConfig
    ) -> None:
        """`lora_scale` is None if the network has no adapter."""
        self.base, self.lora_scale, self.network, self.device = base, lora_scale, network, device
        self._architecture, self._dtype = read_architecture(base), pick_dtype(memory, device.type == "cuda")
        self.text = TextCache(base, device, self._dtype)
        shortcuts.install(network)
        shortcuts.install_in_vae(vae)
        if memory.gradient_checkpointing:
            network.enable_gradient_checkpointing()
        with memory_advice("loading the model", "Set memory.dtype=bf16, or memory.shard=true on several GPUs."):
            if memory.shard and ranks.count() > 1:
                sharding.shard(network, device)
            else:
                network.to(device)
            self.codec = VaeCodec(vae.to(device), memory.tiling)

    @classmethod
    def load(
        cls,
        base: str,
        lora_scale: float | None,
        weights: Path | None,
        device: torch.device,
        memory: MemoryConfig,
        is_trained: bool,
    ) -> Self:
        """`weights` is a LoRA, or with no `lora_scale` a folder that holds transformer/. None is the base model."""
        lora = read_lora(weights) if weights and lora_scale else None
        if lora:
            adapter.check_fit(read_architecture(base).skeleton(), lora, weights)
        trains_all = is_trained and lora_scale is None
        source = str(weights) if weights and lora_scale is None else base
        dtype = torch.float32 if trains_all else pick_dtype(memory, device.type == "cuda")
        network = load_part(WanTransformer3DModel, source, "transformer", dtype).requires_grad_(trains_all)
        if lora and lora_scale:
            adapter.attach(network, lora, lora_scale)
        return cls(base, lora_scale, network, load_part(AutoencoderKLWan, base, "vae", torch.float32), device, memory)

    def save(self, folder: Path, weights: dict[str, Tensor]) -> None:
        if self.lora_scale:
            write_lora(folder / FILE, adapter.extract(weights, self.lora_scale), "diffusers")
        else:
            self.network.save_config(folder / "transformer")
            save_file(weights, folder / "transformer" / "diffusion_pytorch_model.safetensors")

    def latent_shape(self, frames: int, height: int, width: int) -> tuple[int, int, int, int]:
        return self._architecture.latent_shape(frames, height, width)

    def prepare(self, prompts: Collection[str]) -> None:
        self.text.add(prompts)

    def velocity(self, condition: Condition) -> Velocity:
        if condition.given is not None and not self._architecture.takes_image:
            raise FramewalkError(f"{self.base} generates from text alone. Set data.from_text=true.")
        self.prepare(condition.prompts)
        embeddings = [self.text.embeddings[prompt] for prompt in condition.prompts]
        text = shortcuts.Text.of(embeddings, TEXT_LENGTH, self.device)
        given = None if condition.given is None else condition.given.to(self.device)

        def predict(x: Tensor, t: Tensor) -> Tensor:
            frames, timesteps = x.shape[2], 1000 * t[:, None]
            if given is not None:
                x = torch.cat([given, x], dim=2)
                timesteps = torch.nn.functional.pad(timesteps.expand(-1, frames), (1, 0))
            with torch.autocast(self.device.type, self._dtype, enabled=self._dtype != torch.float32):
                return shortcuts.predict(self.network, x, timesteps, text)[:, :, -frames:].float()

        return predict
