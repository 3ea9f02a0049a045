"""What training and evaluation ask of a video model."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, Protocol, runtime_checkable

import torch
from pydantic import Field
from torch import Tensor, nn

from framewalk.flow.sampler import Velocity
from framewalk.settings.config import Config
from framewalk.video import Pixels


class MemoryConfig(Config):
    """How a Wan model is held. nano needs none of it."""

    dtype: Literal["auto", "bf16", "fp32"] = "auto"
    """Of the transformer's and the text encoder's passes. `auto` is bf16 on a GPU; on a CPU it is fp32, with frozen
    weights held as they are stored. Trained weights, steps and VAE stay fp32."""
    gradient_checkpointing: bool = False
    """Keep only each block's input, and compute the block again on the way back."""
    kept_blocks: Annotated[int, Field(ge=0)] | Literal["auto"] = 0
    """Under checkpointing, this many blocks are not computed again. `auto` is as many as fit on the GPU."""
    compile: bool = False
    """Compile the transformer's blocks with torch.compile. The first step takes a minute or two longer."""
    offload: bool = False
    """Run the text and picture encoders on the CPU, and keep the VAE there between its uses."""
    tiling: bool = False
    """Run the VAE on overlapping tiles."""
    shard: bool = False
    """Split the transformer's weights over the ranks, with FSDP."""


class Codec(Protocol):
    """Pixels <-> latents. It is causal, as Wan's VAE is: latent frame 0 stands for frame 0 alone."""

    def encode(self, videos: Pixels) -> Tensor:
        """uint8 (B, T, H, W, 3) -> fp32 (B, C, F, h, w), on the CPU."""

    def decode(self, latents: Tensor) -> Iterator[Pixels]:
        """(B, C, F, h, w) -> one uint8 video (T, H, W, 3) at a time."""


Decode = Callable[[Tensor], Iterator[Pixels]]
"""As `Codec.decode`."""


@dataclass(frozen=True)
class Condition:
    """What a batch of videos is generated from."""

    prompts: Sequence[str]
    given: Tensor | None
    """The first picture's latent, (B, C, 1, h, w), on the CPU. It is never noised and enters no loss.

    For a model that carries latents it has a second frame: the last one of the episode so far.
    """
    features: Mapping[str, Tensor] = field(default_factory=dict)
    """What a `PictureReader` has made of the first pictures instead, each (B, ...), on the CPU."""
    negative_prompts: Sequence[str] = ()
    """What guidance steers each video away from. If there are none, it is the sampler's."""

    def __getitem__(self, rows: Sequence[int]) -> "Condition":
        given = None if self.given is None else self.given[list(rows)]
        features = {name: values[list(rows)] for name, values in self.features.items()}
        negative_prompts = [self.negative_prompts[row] for row in rows if self.negative_prompts]
        return Condition([self.prompts[row] for row in rows], given, features, negative_prompts)

    @staticmethod
    def join(parts: Sequence["Condition"]) -> "Condition":
        given = [part.given for part in parts if part.given is not None]
        features = {name: torch.cat([part.features[name] for part in parts]) for name in parts[0].features}
        prompts = [prompt for part in parts for prompt in part.prompts]
        negative_prompts = [prompt for part in parts for prompt in part.negative_prompts]
        return Condition(prompts, torch.cat(given) if given else None, features, negative_prompts)


@runtime_checkable
class PictureReader(Protocol):
    """A policy that generates every frame, the first too, and takes the first picture in a way of its own."""

    def read_pictures(self, pictures: Pixels, frames: int) -> dict[str, Tensor]:
        """uint8 (B, H, W, 3) -> the `features` of videos of that many frames."""


class Policy(Protocol):
    @property
    def network(self) -> nn.Module:
        """Training updates those of its parameters that require a gradient."""

    @property
    def codec(self) -> Codec: ...

    @property
    def device(self) -> torch.device: ...

    def latent_shape(self, frames: int, height: int, width: int) -> tuple[int, int, int, int]:
        """(C, F, h, w) of a whole video. A size that the model cannot take is refused."""

    def prepare(self, prompts: Collection[str]) -> None:
        """Be told of prompts in advance, since encoding them one by one is slow."""

    def velocity(self, condition: Condition) -> Velocity:
        """The velocity of the generated latent frames, without guidance.

        The function may keep work between calls, so ask for a new one when the weights have changed.
        """

    def save(self, folder: Path, weights: dict[str, Tensor]) -> None:
        """Write the model, given the whole of each trained parameter."""
