"""What a pass through Wan's transformer costs, by arithmetic on its configuration."""

import json
import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from diffusers import WanTransformer3DModel

from framewalk.models.cost import Cost, Work

FOLDED_TEXT = 128
"""A typical prompt's tokens."""
CLIP_TOKENS = 257
MOVED_PER_CHANNEL = {2: 164, 4: 128}
"""Bytes that a block's norms, gates and rotations read and write, by the size of a value. From a dry run."""
MOVED_WHEN_COMPILED = 19
"""The same in values, if each stretch between two products is one kernel."""
MOVED_BACKWARD = 1.7
"""As a multiple of the way there."""


def skeleton_of(config: dict[str, Any]) -> Any:
    """A transformer with shapes and no weights. It is shared, so change only a copy."""
    return _skeleton(json.dumps(config))


@cache
def _skeleton(config: str) -> Any:
    with torch.device("meta"):
        return WanTransformer3DModel.from_config(json.loads(config))


@dataclass(frozen=True)
class Shape:
    """One video's pass."""

    network: Any
    """The transformer. It needs no weights."""
    tokens: int
    text: int
    """The prompt's keys."""
    lora_rank: int | None
    """None if every weight is trained."""
    repeats: int = 1
    """How often the blocks are run."""

    def cost(self, value_bytes: int, is_recomputed: bool, kept_blocks: int = 0, is_compiled: bool = False) -> Cost:
        """On the way back a frozen matrix needs one product, and a trained one two.

        Attention needs five for its two, since it computes its scores again.
        """
        config, layers = self.network.config, self._layers
        recomputed = max(layers - kept_blocks, 0) if is_recomputed else 0
        matrices, attention = self._matrix_flops(), self._attention_flops()
        forward, moved = matrices + attention, self._moved_bytes(value_bytes, is_compiled)
        backward = (1 if self.lora_rank else 2) * matrices + 2.5 * attention + forward * recomputed / layers
        parameters = sum(parameter.numel() for parameter in self.network.parameters())
        hidden, fed = (self.tokens * width * value_bytes for width in (self._width, config.ffn_dim))
        block = self._block_bytes(value_bytes)
        return Cost(
            tokens=self.tokens,
            latent_values=self.tokens * config.out_channels * math.prod(config.patch_size),
            parameters=parameters,
            trained_parameters=self._adapter_parameters() or parameters,
            forward=Work.of_products(forward, value_bytes, layers * moved),
            backward=Work.of_products(backward, value_bytes, int(MOVED_BACKWARD * layers + recomputed) * moved),
            activation_bytes=(layers - recomputed) * block + (recomputed + 2) * hidden,
            frozen_bytes=parameters * value_bytes if self.lora_rank else 0,
            value_bytes=value_bytes,
            sampling_bytes=block + 2 * hidden if is_compiled else 2 * fed + 9 * hidden,
            # Kept blocks are the last, and have made room by the time that one is computed again.
            backward_bytes=fed + 4 * hidden + (block if recomputed == layers else 0),
            blocks=layers,
        )

    @property
    def _layers(self) -> int:
        return self.repeats * self.network.config.num_layers

    @property
    def _width(self) -> int:
        return self.network.config.num_attention_heads * self.network.config.attention_head_dim

    def _adapter_parameters(self) -> int:
        """A block has eight square matrices and two wide ones."""
        config = self.network.config
        sides = 8 * 2 * self._width + 2 * (self._width + config.ffn_dim)
        return (self.lora_rank or 0) * config.num_layers * sides

    def _attention_flops(self) -> int:
        keys = self.tokens + self.text + (CLIP_TOKENS if self.network.config.image_dim else 0)
        return 4 * self._layers * self.tokens * keys * self._width

    def _matrix_flops(self) -> int:
        config, width, rank = self.network.config, self._width, self.lora_rank or 0
        square = width * width + 2 * rank * width
        wide = width * config.ffn_dim + rank * (width + config.ffn_dim)
        block = self.tokens * (6 * square + 2 * wide) + 2 * self.text * square
        text_embedding = self.text * width * (config.text_dim + width)
        return 2 * (self._layers * block + text_embedding)

    def _moved_bytes(self, value_bytes: int, is_compiled: bool) -> int:
        """Of one block. A LoRA reads each matrix's input, and reads and writes its output."""
        width, wide = self._width, self.network.config.ffn_dim
        per_channel = MOVED_WHEN_COMPILED * value_bytes if is_compiled else MOVED_PER_CHANNEL[value_bytes]
        of_lora = 3 * (7 * width + wide) if self.lora_rank else 0
        return self.tokens * (per_channel * width + value_bytes * (2 * wide + of_lora))

    def _block_bytes(self, value_bytes: int) -> int:
        """What one block keeps. Norms keep fp32; trained fp32 matrices are kept as the pass has rounded them."""
        width, wide = self._width, self.network.config.ffn_dim
        in_fp32 = 3 if self.lora_rank else 6
        rounded = 8 * width * width + 2 * width * wide if value_bytes < 4 and not self.lora_rank else 0
        return self.tokens * (value_bytes * (12 * width + 2 * wide) + 4 * in_fp32 * width) + value_bytes * rounded
