"""A LoRA on the transformer, through peft."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from framewalk.models.wan.lora_files import BLOCK_NAMES, Factors, Lora
from framewalk.runtime.errors import FramewalkError


def new_lora(network: Any, rank: int, seed: int) -> Lora:
    """One that changes nothing yet: `up` is 0, and `down` is uniform within 1 / sqrt(inputs), as in peft."""
    generator, lora = torch.Generator().manual_seed(seed), {}
    for name in (f"blocks.{block}.{matrix}" for block in range(len(network.blocks)) for matrix in BLOCK_NAMES):
        outputs, inputs = network.get_submodule(name).weight.shape
        down = (2 * torch.rand(rank, inputs, generator=generator) - 1) / inputs**0.5
        lora[name] = Factors(down, torch.zeros(outputs, rank))
    return lora


def check_fit(network: Any, lora: Lora, source: object) -> None:
    shapes = {name: tuple(parameter.shape) for name, parameter in network.named_parameters()}
    for name, (down, up) in lora.items():
        if shapes.get(f"{name}.weight") != (len(up), down.shape[1]):
            own = shapes.get(f"{name}.weight", "no such matrix")
            raise FramewalkError(
                f"{source}: it changes {name} as {(len(up), down.shape[1])}, where the model has {own}. "
                "Use the base model that it was trained on."
            )


def attach(network: Any, lora: Lora, scale: float) -> None:
    """Only the adapter is left trainable, and it is fp32 whatever the network is."""
    from peft import LoraConfig, inject_adapter_in_model

    sizes = {name: len(factors.down) for name, factors in lora.items()}
    alphas = {name: scale * rank for name, rank in sizes.items()}
    with torch.random.fork_rng(devices=[]):
        inject_adapter_in_model(
            LoraConfig(target_modules=list(lora), rank_pattern=sizes, alpha_pattern=alphas), network
        )
    for name, (down, up) in lora.items():
        layer = network.get_submodule(name)
        layer.lora_A["default"].weight.data, layer.lora_B["default"].weight.data = down.clone(), up / scale
        layer.cast_input_dtype_enabled = False  # autocast does it, without an fp32 copy of the input


def extract(weights: Mapping[str, Tensor], scale: float) -> Lora:
    names = (key.removesuffix(".lora_A.default.weight") for key in weights if ".lora_A." in key)
    return {
        n: Factors(weights[f"{n}.lora_A.default.weight"], scale * weights[f"{n}.lora_B.default.weight"]) for n in names
    }
