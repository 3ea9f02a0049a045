"""What turns a rollout's latents into pixels for the reward."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import torch
from pydantic import model_validator
from torch import Tensor

from framewalk.models.family import Family
from framewalk.models.policy import Decode, Policy
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.plugins import Plugin
from framewalk.video import Pixels
from framewalk.video.arrays import VIDEO_LAYOUTS, to_pixels

BUILT_IN = ("codec", "bf16")


class DecoderConfig(Plugin):
    """What decodes rollouts for the reward. Validation always uses the model's own codec."""

    name: str = "codec"
    """`codec`; `bf16`, which is Wan's VAE at half the precision where the device has that; or package.module:Name,
    such as a tiny decoder."""

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        if self.name not in BUILT_IN and ":" not in self.name:
            raise ValueError(f"its name must be one of {', '.join(BUILT_IN)}, package.module:Name.")
        if self.name in BUILT_IN and self.options:
            raise ValueError(f"{self.name} takes no options. Remove them.")
        return self

    def check_for(self, family: Family) -> None:
        if self.name == "bf16" and not family.decodes_in_bf16:
            raise FramewalkError(f"{family.label} cannot decode in bf16. Set rollout.decoder.name=codec.")
        if self.name not in BUILT_IN:
            self.check("__call__", 1)

    def build(self, policy: Policy) -> Decode | None:
        """None is the codec's own."""
        codec: Any = policy.codec
        if self.name in BUILT_IN:
            return codec.in_bf16().decode if self.name == "bf16" and has_bf16(policy.device) else None
        return _Checked(self.name, self.check("__call__", 1)(), policy)


def has_bf16(device: torch.device) -> bool:
    """Where it is only emulated, it is several times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type != "cpu" or torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


@dataclass(frozen=True)
class _Checked:
    """A plug-in gets latents (B, C, F, h, w) on the model's device, and returns B videos, as uint8 or in 0..1."""

    name: str
    decode: Callable[[Tensor], Any]
    policy: Policy

    def __call__(self, latents: Tensor) -> Iterator[Pixels]:
        with torch.no_grad():
            videos = list(self.decode(latents.to(self.policy.device)))
        if len(videos) != len(latents):
            raise FramewalkError(f"{self.name} gave {len(videos)} videos for {len(latents)} latents. Give one each.")
        return (self._pixels(video, latents.shape[1:]) for video in videos)

    def _pixels(self, video: Any, latent_shape: tuple[int, ...]) -> Pixels:
        try:
            pixels = to_pixels(video, VIDEO_LAYOUTS, (0, 1))
        except FramewalkError as error:
            raise FramewalkError(f"{self.name} must give videos as uint8 or in 0..1, but {error}") from None
        try:
            fits = self.policy.latent_shape(*pixels.shape[:3]) == latent_shape and pixels.shape[3] == 3
        except FramewalkError:
            fits = False
        if not fits:
            raise FramewalkError(
                f"{self.name} gave a video of {pixels.shape}, which is not the size that the latent "
                f"{tuple(latent_shape)} stands for. Use a decoder that was made for this model."
            )
        return pixels
