"""Where a LoRA lies on Wan: every attention and feed-forward matrix, of each expert."""

from typing import Any

from framewalk.models.lora import Lora, check_shapes, new_factors
from framewalk.models.wan.experts import transformers_of
from framewalk.models.wan.names import BLOCK_MATRICES, EXPERTS
from framewalk.runtime.errors import FramewalkError


def new_lora(network: Any, rank: int, seed: int) -> Lora:
    blocks = [
        f"{expert}.blocks.{block}".lstrip(".")
        for expert, transformer in transformers_of(network).items()
        for block in range(len(transformer.blocks))
    ]
    return new_factors(network, (f"{block}.{matrix}" for block in blocks for matrix in BLOCK_MATRICES), rank, seed)


def check_fit(network: Any, lora: Lora, source: object) -> None:
    has_two = len(transformers_of(network)) > 1
    if has_two != any(name.startswith(EXPERTS) for name in lora):
        fix = "Name a folder with a LoRA for each, with `high` and `low` in their names." if has_two else "Name one."
        raise FramewalkError(f"{source}: the model has {'two experts' if has_two else 'one transformer'}. {fix}")
    check_shapes(network, lora, source)
