"""Wan's blocks run several times over, with each token attending only to its neighbours.

Such a network learns a rule for one step of a search, which holds on a board of any size.
"""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import layer_norm, scaled_dot_product_attention

STATE_SIZE = 3.0
"""Of the hidden state as a repeat takes it over. Left to grow, it would drift once run for longer than in training."""


def predict(network: Any, latents: Tensor, timesteps: Tensor, text: Tensor, repeats: int, reach: int | None) -> Tensor:
    """The output of a `WanTransformer3DModel` for latents (B, C, F, h, w), timesteps (B,) and texts (B, width).

    h_1 = blocks(e),  h_n = blocks(e + 3 layer_norm(h_(n-1))),  where e is the patch embedding.
    With one repeat and no reach, this is diffusers' own forward pass.
    """
    embedder, (count, _, *grid) = network.condition_embedder, latents.shape
    embedded = network.patch_embedding(latents).flatten(2).transpose(1, 2).contiguous()
    time = embedder.time_embedder(embedder.timesteps_proj(timesteps))[:, None]
    modulation = embedder.time_proj(embedder.act_fn(time)).view(count, 6, -1)
    context = embedder.text_embedder(text[:, None])
    turns = torch.complex(*(part[..., ::2].float() for part in network.rope(latents)))
    mask = None if reach is None else _neighbourhood(*grid, reach).to(latents.device)
    blocks = [_Block(block, modulation, context, turns, mask) for block in network.blocks]

    hidden = embedded
    for repeat in range(repeats):
        if repeat:
            hidden = embedded.add(layer_norm(hidden, hidden.shape[2:]), alpha=STATE_SIZE)
        for block in blocks:
            hidden = block(hidden)

    shift, scale = (network.scale_shift_table + time).chunk(2, dim=1)
    patches = network.proj_out(torch.addcmul(shift, network.norm_out(hidden), 1 + scale))
    return patches.transpose(1, 2).unflatten(2, grid)


@lru_cache(maxsize=16)
def _neighbourhood(frames: int, rows: int, columns: int, reach: int) -> Tensor:
    """(tokens, tokens): 0 between tokens at most `reach` rows and columns apart, in any frames, and else -inf."""
    places = torch.cartesian_prod(torch.arange(frames), torch.arange(rows), torch.arange(columns))[:, 1:].float()
    return torch.where(torch.cdist(places, places, p=torch.inf) <= reach, 0.0, -torch.inf)


class _Block:
    """One of Wan's blocks, with all that is the same in every repeat computed once."""

    def __init__(self, block: Any, modulation: Tensor, context: Tensor, turns: Tensor, mask: Tensor | None) -> None:
        self.block, self.mask = block, mask
        self.turns = turns.expand(-1, -1, block.attn1.heads, -1).contiguous()
        parts = (block.scale_shift_table + modulation).chunk(6, dim=1)
        self.shift, scale, self.gate, self.late_shift, late_scale, self.late_gate = parts
        self.scale, self.late_scale = 1 + scale, 1 + late_scale
        # With one token of text, cross-attention gives every query that token's value.
        self.from_text = block.attn2.to_out[0](block.attn2.to_v(context))

    def __call__(self, hidden: Tensor) -> Tensor:
        """(B, tokens, width) -> the same."""
        block, attention = self.block, self.block.attn1
        tokens = torch.addcmul(self.shift, block.norm1(hidden), self.scale)
        query = self._rotated(attention.norm_q(attention.to_q(tokens)))
        key = self._rotated(attention.norm_k(attention.to_k(tokens)))
        value = attention.to_v(tokens).unflatten(2, (attention.heads, -1)).transpose(1, 2)
        mixed = scaled_dot_product_attention(query, key, value, self.mask).transpose(1, 2).flatten(2)
        hidden = torch.addcmul(hidden + self.from_text, attention.to_out[0](mixed), self.gate)
        tokens = torch.addcmul(self.late_shift, block.norm3(hidden), self.late_scale)
        return torch.addcmul(hidden, block.ffn(tokens), self.late_gate)

    def _rotated(self, x: Tensor) -> Tensor:
        """(B, tokens, width) -> (B, heads, tokens, head width), with each pair of channels turned."""
        pairs = torch.view_as_complex(x.unflatten(2, (*self.turns.shape[2:], 2)))
        return torch.view_as_real(pairs * self.turns).flatten(3).transpose(1, 2)
