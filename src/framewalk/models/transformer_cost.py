"""What a pass through Wan's transformer costs, by arithmetic on its configuration."""

import math
from dataclasses import dataclass
from typing import Any

from framewalk.models.cost import Cost

FOLDED_TEXT = 128
"""A typical prompt's tokens."""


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

    def cost(self, value_bytes: int, is_recomputed: bool) -> Cost:
        """A frozen matrix needs one product on the way back; a trained one, and attention, need two."""
        config = self.network.config
        matrices, attention = self._matrix_flops(), self._attention_flops()
        forward = matrices + attention
        backward = (1 if self.lora_rank else 2) * matrices + 2 * attention
        parameters = sum(parameter.numel() for parameter in self.network.parameters())
        return Cost(
            tokens=self.tokens,
            latent_values=self.tokens * config.out_channels * math.prod(config.patch_size),
            parameters=parameters,
            trained_parameters=self._adapter_parameters() or parameters,
            forward_flops=forward,
            backward_flops=backward + forward if is_recomputed else backward,
            activation_bytes=self._activation_bytes(value_bytes, is_recomputed),
            frozen_bytes=parameters * value_bytes if self.lora_rank else 0,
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
        return 4 * self.network.config.num_layers * self.tokens * (self.tokens + self._text_keys) * self._width

    def _matrix_flops(self) -> int:
        config, width, rank = self.network.config, self._width, self.lora_rank or 0
        square = width * width + 2 * rank * width
        wide = width * config.ffn_dim + rank * (width + config.ffn_dim)
        block = self.tokens * (6 * square + 2 * wide) + 2 * self._text_keys * square
        time_embedding = self.tokens * width * (config.freq_dim + 7 * width) if self.is_stock else 0
        text_embedding = self._text_keys * width * (config.text_dim + width)
        return 2 * (config.num_layers * block + time_embedding + text_embedding)

    def _activation_bytes(self, value_bytes: int, is_recomputed: bool) -> int:
        """Norms and gates keep theirs in fp32."""
        config, width = self.network.config, self._width
        block = self.tokens * (value_bytes * (8 * width + 2 * config.ffn_dim) + 4 * 12 * width)
        block_input = self.tokens * width * value_bytes
        return block + config.num_layers * block_input if is_recomputed else config.num_layers * block
