"""A low-rank adapter on any network, through peft."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import Config


class LoraConfig(Config):
    """A low-rank adapter on every attention and feed-forward matrix."""

    rank: int = Field(32, ge=1, le=4096)
    """Of each matrix's update. More can learn more, and takes more memory."""
    alpha: float | None = Field(None, gt=0)
    """The adapter is scaled by alpha / rank. Unset, by 1."""

    @property
    def scale(self) -> float:
        return (self.alpha or self.rank) / self.rank


class Factors(NamedTuple):
    """The matrix changes by up @ down: (out, rank) @ (rank, in). Any alpha / rank is already in `up`."""

    down: Tensor
    up: Tensor


Lora = dict[str, Factors | Tensor]
"""By diffusers' names: the factors of a layer's matrix, or a delta, which is added to a parameter as it is.

Step-distilled LoRAs have deltas for biases, norms and modulation tables.
"""


def factors_of(lora: Lora) -> dict[str, Factors]:
    return {name: change for name, change in lora.items() if isinstance(change, Factors)}


def deltas_of(lora: Lora) -> dict[str, Tensor]:
    return {name: change for name, change in lora.items() if isinstance(change, Tensor)}


def new_factors(network: Any, layers: Iterable[str], rank: int, seed: int) -> Lora:
    """One that changes nothing yet: `up` is 0, and `down` is uniform within 1 / sqrt(inputs), as in peft."""
    generator, lora = torch.Generator().manual_seed(seed), Lora()
    for name in layers:
        outputs, inputs = network.get_submodule(name).weight.shape
        down = (2 * torch.rand(rank, inputs, generator=generator) - 1) / inputs**0.5
        lora[name] = Factors(down, torch.zeros(outputs, rank))
    return lora


def check_shapes(network: Any, lora: Lora, source: object) -> None:
    shapes = {name: tuple(parameter.shape) for name, parameter in network.named_parameters()}
    changes = {f"{name}.weight": (len(up), down.shape[1]) for name, (down, up) in factors_of(lora).items()}
    deltas = {name: tuple(delta.shape) for name, delta in deltas_of(lora).items()}
    for name, shape in (*changes.items(), *deltas.items()):
        if shapes.get(name) != shape:
            raise FramewalkError(
                f"{source}: it changes {name} as {shape}, where the model has {shapes.get(name, 'no such weight')}. "
                "Use the base model that it was trained on."
            )


def attach(network: Any, lora: Lora, scale: float) -> None:
    """Only the factors are left trainable, and they are fp32 whatever the network is. Deltas go into its weights."""
    import peft

    for name, delta in deltas_of(lora).items():
        parameter = network.get_parameter(name)
        parameter.data = (parameter.data + delta).to(parameter.dtype)
    if not (adapted := factors_of(lora)):
        return
    sizes = {name: len(factors.down) for name, factors in adapted.items()}
    alphas = {name: scale * rank for name, rank in sizes.items()}
    with torch.random.fork_rng(devices=[]):
        peft.inject_adapter_in_model(
            peft.LoraConfig(target_modules=list(adapted), rank_pattern=sizes, alpha_pattern=alphas), network
        )
    for name, (down, up) in adapted.items():
        layer = network.get_submodule(name)
        layer.lora_A["default"].weight.data, layer.lora_B["default"].weight.data = down.clone(), up / scale


def extract(weights: Mapping[str, Tensor], scale: float) -> Lora:
    names = (key.removesuffix(".lora_A.default.weight") for key in weights if ".lora_A." in key)
    return {
        n: Factors(weights[f"{n}.lora_A.default.weight"], scale * weights[f"{n}.lora_B.default.weight"]) for n in names
    }
