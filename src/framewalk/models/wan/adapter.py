"""A LoRA on the transformer, through peft."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from framewalk.models.wan.experts import transformers_of
from framewalk.models.wan.lora_files import Factors, Lora, deltas_of, factors_of
from framewalk.models.wan.names import BLOCK_MATRICES, EXPERTS
from framewalk.runtime.errors import FramewalkError


def new_lora(network: Any, rank: int, seed: int) -> Lora:
    """One that changes nothing yet: `up` is 0, and `down` is uniform within 1 / sqrt(inputs), as in peft."""
    generator, lora = torch.Generator().manual_seed(seed), Lora()
    blocks = [
        f"{expert}.blocks.{block}".lstrip(".")
        for expert, transformer in transformers_of(network).items()
        for block in range(len(transformer.blocks))
    ]
    for name in (f"{block}.{matrix}" for block in blocks for matrix in BLOCK_MATRICES):
        outputs, inputs = network.get_submodule(name).weight.shape
        down = (2 * torch.rand(rank, inputs, generator=generator) - 1) / inputs**0.5
        lora[name] = Factors(down, torch.zeros(outputs, rank))
    return lora


def check_fit(network: Any, lora: Lora, source: object) -> None:
    has_two = len(transformers_of(network)) > 1
    if has_two != any(name.startswith(EXPERTS) for name in lora):
        fix = "Name a folder with a LoRA for each, with `high` and `low` in their names." if has_two else "Name one."
        raise FramewalkError(f"{source}: the model has {'two experts' if has_two else 'one transformer'}. {fix}")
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
    from peft import LoraConfig, inject_adapter_in_model

    for name, delta in deltas_of(lora).items():
        parameter = network.get_parameter(name)
        parameter.data = (parameter.data + delta).to(parameter.dtype)
    if not (adapted := factors_of(lora)):
        return
    sizes = {name: len(factors.down) for name, factors in adapted.items()}
    alphas = {name: scale * rank for name, rank in sizes.items()}
    with torch.random.fork_rng(devices=[]):
        inject_adapter_in_model(
            LoraConfig(target_modules=list(adapted), rank_pattern=sizes, alpha_pattern=alphas), network
        )
    for name, (down, up) in adapted.items():
        layer = network.get_submodule(name)
        layer.lora_A["default"].weight.data, layer.lora_B["default"].weight.data = down.clone(), up / scale


def extract(weights: Mapping[str, Tensor], scale: float) -> Lora:
    names = (key.removesuffix(".lora_A.default.weight") for key in weights if ".lora_A." in key)
    return {
        n: Factors(weights[f"{n}.lora_A.default.weight"], scale * weights[f"{n}.lora_B.default.weight"]) for n in names
    }
