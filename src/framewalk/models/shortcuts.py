"""Exact savings in Wan's transformer and VAE. They are checked against stock diffusers, which is the fallback.

- The time modulates each frame, not each token.
- A prompt that several videos share is projected once, and its keys and values are kept between steps.
- The text's padding is one key repeated, so it is attended to once, with a weight.
- With a single key there is nothing to attend to, and no query.
- The rotation is one complex product.
- The VAE's norms add up squares, as torch's own norm over a strided axis is several times slower on a CPU.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from types import MethodType
from typing import Any, Self

import torch
from diffusers import WanTransformer3DModel
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint

from framewalk.runtime.progress import warn

PARITY_TOLERANCE = 1e-4
FOLDED_KEYS = 2


@dataclass(eq=False)
class Text:
    """A batch's prompts, of which the model sees `length` positions: each embedding, and then zeros."""

    distinct: Tensor
    """(prompts, tokens, width)."""
    rows: Tensor
    """Each video's prompt, (B,)."""
    length: int
    kept: dict[int, Any] = field(default_factory=dict)
    """What passes without a gradient have computed from it, by module."""

    @classmethod
    def of(cls, embeddings: Sequence[Tensor], length: int, device: torch.device) -> Self:
        """From each video's embedding (tokens, width). Equal prompts must be the same object."""
        distinct = {id(embedding): embedding for embedding in embeddings}
        places = {key: place for place, key in enumerate(distinct)}
        rows = torch.tensor([places[id(embedding)] for embedding in embeddings], device=device)
        return cls(pad_sequence(list(distinct.values()), batch_first=True).to(device), rows, length)

    def padded(self, length: int) -> Tensor:
        return pad(self.distinct, (0, 0, 0, length - self.distinct.shape[1]))

    def bias(self) -> Tensor | None:
        """Log-weights (1, 1, 1, tokens + 2) that let two keys stand for n padded ones.

        bf16 would round log n, so the first takes a nearby value that it holds exactly, and the second the rest.
        """
        tokens = self.distinct.shape[1]
        if (repeats := self.length - tokens) <= FOLDED_KEYS:
            return None
        most = math.floor(32 * math.log(repeats)) / 32
        weights = [0.0] * tokens + [most, math.log(repeats - math.exp(most))]
        return torch.tensor(weights, device=self.distinct.device).view(1, 1, 1, -1)

    def once(self, module: object, compute: Any) -> Any:
        if torch.is_grad_enabled():
            return compute()
        if id(module) not in self.kept:
            self.kept[id(module)] = compute()
        return self.kept[id(module)]


def predict(network: Any, latents: Tensor, timesteps: Tensor, text: Text) -> Tensor:
    """The transformer's output for latents (B, C, F, h, w), at fp32 timesteps (B, F) or (B, 1)."""
    if "forward" in vars(network):
        return network(latents, timesteps, text)
    tokens = latents[0, 0, 0].numel() // math.prod(network.config.patch_size)
    timesteps = timesteps[:, 0] if timesteps.shape[1] == 1 else timesteps.repeat_interleave(tokens, dim=1)
    return network(latents, timesteps, text.padded(text.length)[text.rows], return_dict=False)[0]


def install(network: Any) -> None:
    """Switch the savings on, if they reproduce the stock output on a small random model of the same kind."""
    config = network.config
    if _agrees(tuple(config.patch_size), config.qk_norm, config.cross_attn_norm):
        _replace_forward(network)
    else:
        warn("this diffusers computes Wan's transformer differently, so its own slower code is used.")


@torch.no_grad()
def install_in_vae(vae: Any) -> None:
    """Replace each fp32 norm over the channels whose output the faster one reproduces."""
    for norm in vae.modules():
        if type(norm).__name__ == "WanRMS_norm":
            sample = torch.arange(3.0 * len(norm.gamma), device=vae.device).sin().view(3, *norm.gamma.shape)
            with suppress(AttributeError, RuntimeError, TypeError):
                if torch.allclose(_normalise_channels(norm, sample), norm(sample), rtol=PARITY_TOLERANCE):
                    norm.forward = MethodType(_normalise_channels, norm)


def _normalise_channels(self: Any, x: Tensor) -> Tensor:
    length = x.square().sum(1, keepdim=True).sqrt().clamp(min=1e-12)
    return x / length * (self.scale * self.gamma) + self.bias


def _replace_forward(network: Any) -> None:
    # The modules are still called, so that FSDP's and other hooks run.
    network.forward = MethodType(_transformer, network)
    for block in network.blocks:
        block.forward = MethodType(_block, block)


@cache
@torch.no_grad()
def _agrees(patch: tuple[int, ...], qk_norm: str, cross_attn_norm: bool) -> bool:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        sizes = {"attention_head_dim": 12, "in_channels": 4, "out_channels": 4, "text_dim": 8, "ffn_dim": 16}
        network = WanTransformer3DModel(
            patch, 2, num_layers=1, qk_norm=qk_norm, cross_attn_norm=cross_attn_norm, rope_max_seq_len=8, **sizes
        )
        latents, timesteps = torch.randn(2, 4, 2, 4, 6), torch.tensor([[0.0, 700], [0, 300]])
        texts = [
            Text.of([torch.randn(n, 8), torch.randn(1, 8)], length, latents.device) for n, length in ((3, 9), (1, 1))
        ]
    expected = torch.stack([predict(network, latents, timesteps, text) for text in texts])
    try:
        _replace_forward(network)
        actual = torch.stack([predict(network, latents, timesteps, text) for text in texts])
        return bool((actual - expected).norm() <= PARITY_TOLERANCE * expected.norm())
    except (AttributeError, RuntimeError, TypeError, ValueError):
        return False


def _transformer(self: Any, latents: Tensor, timesteps: Tensor, text: Text) -> Tensor:
    """Hidden states are (B, F, tokens of a frame, width)."""
    embedder, bias = self.condition_embedder, text.bias()
    cos, sin = (part[:, :, :, ::2].float() for part in self.rope(latents))
    hidden = self.patch_embedding(latents)
    count, _, frames, rows, columns = hidden.shape
    hidden = hidden.flatten(3).permute(0, 2, 3, 1).contiguous()
    with torch.autocast(latents.device.type, enabled=False):
        time = embedder.time_embedder(embedder.timesteps_proj(timesteps.flatten())).view(count, -1, 1, hidden.shape[3])
    modulation = embedder.time_proj(embedder.act_fn(time)).float().unflatten(3, (6, -1))
    keys = text.length if bias is None else bias.shape[3]
    context = text.once(embedder, lambda: embedder.text_embedder(text.padded(keys)))
    inputs = modulation, torch.complex(cos, sin), context, text, bias
    for block in self.blocks:
        is_recomputed = self.gradient_checkpointing and torch.is_grad_enabled()
        hidden = checkpoint(block, hidden, *inputs, use_reentrant=False) if is_recomputed else block(hidden, *inputs)
    shift, scale = (self.scale_shift_table + time.unsqueeze(3)).unbind(3)
    patches = self.proj_out(_modulate(self.norm_out, hidden, shift, scale))
    patches = patches.view(count, frames, rows, columns, *self.config.patch_size, -1)
    return patches.permute(0, 7, 1, 4, 2, 5, 3, 6).reshape(count, -1, *latents.shape[2:])


def _block(
    self: Any, hidden: Tensor, modulation: Tensor, turns: Tensor, context: Tensor, text: Text, bias: Tensor | None
) -> Tensor:
    shift, scale, gate, late_shift, late_scale, late_gate = (self.scale_shift_table + modulation).unbind(3)
    attention, tokens = self.attn1, _modulate(self.norm1, hidden, shift, scale).flatten(1, 2)
    query, (key, value) = _query(attention, tokens), _keys_and_values(attention, tokens)
    attended = _attend(attention, _rotate(query, turns), _rotate(key, turns), value, None)
    hidden = torch.addcmul(hidden, attended.view_as(hidden), gate).type_as(hidden)

    cross = self.attn2
    if text.length == 1:
        hidden = hidden + text.once(cross, lambda: cross.to_out[0](cross.to_v(context))[text.rows, None])
    else:
        key, value = text.once(cross, lambda: [part[text.rows] for part in _keys_and_values(cross, context)])
        query = _query(cross, self.norm2(hidden).flatten(1, 2))
        hidden = hidden + _attend(cross, query, key, value, bias).view_as(hidden)
    fed = self.ffn(_modulate(self.norm3, hidden, late_shift, late_scale))
    return torch.addcmul(hidden, fed, late_gate).type_as(hidden)


def _modulate(norm: Any, hidden: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return torch.addcmul(shift, norm(hidden.float()), 1 + scale).type_as(hidden)


def _query(attention: Any, tokens: Tensor) -> Tensor:
    """(B, tokens, width) -> (B, tokens, heads, head width)."""
    return attention.norm_q(attention.to_q(tokens)).unflatten(2, (attention.heads, -1))


def _keys_and_values(attention: Any, tokens: Tensor) -> tuple[Tensor, Tensor]:
    heads = (attention.heads, -1)
    return attention.norm_k(attention.to_k(tokens)).unflatten(2, heads), attention.to_v(tokens).unflatten(2, heads)


def _rotate(x: Tensor, turns: Tensor) -> Tensor:
    """Turn each pair of channels of x (B, tokens, heads, head width) by turns (1, tokens, 1, head width / 2)."""
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * turns.expand(-1, -1, x.shape[2], -1).contiguous()).flatten(-2).type_as(x)


def _attend(attention: Any, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
    mixed = scaled_dot_product_attention(query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2), bias)
    return attention.to_out[0](mixed.transpose(1, 2).flatten(2))
