"""The two transformers of a Wan2.2 A14B: one denoises at high noise, and the other at low."""

from collections.abc import Mapping
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from framewalk.models import sharding
from framewalk.models.transformer import shortcuts
from framewalk.models.wan.names import EXPERTS
from framewalk.runtime import ranks

Value = TypeVar("Value")

SUBFOLDERS = {"": "transformer", "high_noise": "transformer", "low_noise": "transformer_2"}
"""Where diffusers keeps each. A model's only transformer is the expert ""."""


class Experts(nn.ModuleDict):
    def __init__(self, transformers: Mapping[str, nn.Module], boundary: float) -> None:
        super().__init__(transformers)
        self.boundary = boundary

    def forward(self, latents: Tensor, timesteps: Tensor, text: shortcuts.Text) -> Tensor:
        """An expert that one video needs runs on the whole batch, and if it is sharded, on every rank."""
        is_high = timesteps[:, 0] >= 1000 * self.boundary
        needed = set(ranks.gather(is_high.tolist()) if sharding.is_sharded(self) else is_high.tolist())
        experts = [name for name, at_high in zip(EXPERTS, (True, False), strict=True) if at_high in needed]
        outputs = [shortcuts.predict(self[name], latents, timesteps, text) for name in experts]
        return outputs[0] if len(outputs) == 1 else torch.where(is_high.view(-1, 1, 1, 1, 1), outputs[0], outputs[1])


def transformers_of(network: Any) -> dict[str, Any]:
    """By expert."""
    return dict(network.items()) if isinstance(network, Experts) else {"": network}


def of_expert(expert: str, named: Mapping[str, Value]) -> dict[str, Value]:
    """The expert's entries, under the names that they have in its own transformer."""
    prefix = expert and f"{expert}."
    return {name.removeprefix(prefix): value for name, value in named.items() if name.startswith(prefix)}
