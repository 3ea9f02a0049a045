"""What a pass through Wan's transformer costs, by arithmetic on its configuration."""

import math
from dataclasses import dataclass
from typing import Any

from framewalk.models.cost import Cost

FOLDED_TEXT = 128
"""A typical prompt's tokens."""
CLIP_TOKENS = 257
MOVED_PER_CHANNEL = {2: 164, 4: 128}
"""Bytes that a block's norms, gates and rotations read and write, by the size of a value. From a dry run."""
MOVED_WHEN_COMPILED = 19
"""The same in values, if each stretch between two products is one kernel."""
MOVED_BACKWARD = 1.7
"""As a multiple of the way there."""


@dataclass(frozen=True)
class Shape:
    """One video's pass."""

    network: Any
    """The transformer. It needs no weights."""
    tokens: int
    text: int
    """The positions of text that stock diffusers attends to."""
    lora_rank: int | None
    """None if every weight is trained."""
    is_stock: bool = False
    """Count diffusers' own code, without our shortcuts."""
    prompt_tokens: int = FOLDED_TEXT

    def cost(self, value_bytes: int, is_recomputed: bool, kept_blocks: int = 0, is_compiled: bool = False) -> Cost:
        """On the way back a frozen matrix needs one product, and a trained one two.

        Attention needs five for its two, since it computes its scores again.
        """
        config, layers = self.network.config, self.network.config.num_layers
        recomputed = max(layers - kept_blocks, 0) if is_recomputed else 0
        matrices, attention = self._matrix_flops(), self._attention_flops()
        forward, moved = matrices + attention, self._moved_bytes(value_bytes, is_compiled)
        backward = (1 if self.lora_rank else 2) * matrices + 2.5 * attention
        parameters = sum(parameter.numel() for parameter in self.network.parameters())
        hidden, fed = (self.tokens * width * value_bytes for width in (self._width, config.ffn_dim))
        block = self._block_bytes(value_bytes)
        return Cost(
            tokens=self.tokens,
            latent_values=self.tokens * config.out_channels * math.prod(config.patch_size),
            parameters=parameters,
            trained_parameters=self._adapter_parameters() or parameters,
            forward_flops=forward,
            backward_flops=int(backward + forward * recomputed / layers),
            activation_bytes=(layers - recomputed) * block + (recomputed + 2) * hidden,
            frozen_bytes=parameters * value_bytes if self.lora_rank else 0,
            value_bytes=value_bytes,
            forward_moved_bytes=layers * moved,
            backward_moved_bytes=int(MOVED_BACKWARD * layers + recomputed) * moved,
            sampling_bytes=block + 2 * hidden if is_compiled else 2 * fed + 9 * hidden,
            # Kept blocks are the last, and have made room by the time that one is computed again.
            backward_bytes=fed + 4 * hidden + (block if recomputed == layers else 0),
            blocks=layers,
        )

    @property
    def _width(self) -> int:
        return self.network.config.num_attention_heads * self.network.config.attention_head_dim

    @property
    def _text_keys(self) -> int:
        return self.text if self.is_stock else min(self.prompt_tokens, self.text)

    def _adapter_parameters(self) -> int:
        """A block has eight square matrices and two wide ones."""
        config = self.network.config
        sides = 8 * 2 * self._width + 2 * (self._width + config.ffn_dim)
        return (self.lora_rank or 0) * config.num_layers * sides

    def _attention_flops(self) -> int:
        keys = self.tokens + self._text_keys + (CLIP_TOKENS if self.network.config.image_dim else 0)
        return 4 * self.network.config.num_layers * self.tokens * keys * self._width

    def _matrix_flops(self) -> int:
        config, width, rank = self.network.config, self._width, self.lora_rank or 0
        square = width * width + 2 * rank * width
        wide = width * config.ffn_dim + rank * (width + config.ffn_dim)
        block = self.tokens * (6 * square + 2 * wide) + 2 * self._text_keys * square
        time_embedding = self.tokens * width * (config.freq_dim + 7 * width) if self.is_stock else 0
        text_embedding = self._text_keys * width * (config.text_dim + width)
        return 2 * (config.num_layers * block + time_embedding + text_embedding)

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
