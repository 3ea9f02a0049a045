"""Exact savings in Wan's transformer. They are checked against stock diffusers, which is the fallback.

- The time modulates each frame, not each token.
- A prompt that several videos share is projected once, and its keys and values are kept between steps.
- The text's padding is one key repeated, so it is attended to once, with a weight.
- With a single key there is nothing to attend to, and no query.
- The rotation is one complex product.
- On a CPU, GELU's tanh is a sigmoid, which is three times as fast.

The passes have the dtype of the latents that they are given.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from types import MethodType
from typing import Any, Self

import torch
from diffusers import WanTransformer3DModel
from torch import Tensor
from torch.nn.functional import gelu, pad, scaled_dot_product_attention
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint

from framewalk.models.transformer.compiling import one_graph
from framewalk.models.transformer.loop import ONCE, Loop
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import warn

PARITY_TOLERANCE = 1e-4
FOLDED_KEYS = 2

Shared = tuple[Tensor, Tensor | None, Tensor | None]
"""By all blocks and videos: the rotation, the mask among the tokens, and the text's bias."""


@dataclass(eq=False)
class Text:
    """A batch's prompts, of which the model sees `length` positions: each embedding, and then zeros."""

    distinct: Tensor
    """(prompts, tokens, width)."""
    rows: Tensor
    """Each video's prompt, (B,)."""
    length: int
    picture: Tensor | None = None
    """CLIP's tokens of each video's first picture, (B, tokens, width), for a model that attends to them too."""
    kept: dict[int, Any] = field(default_factory=dict)
    """What passes without a gradient have computed from it, by module."""

    @classmethod
    def of(cls, embeddings: Sequence[Tensor], length: int, device: torch.device) -> Self:
        """From each video's embedding (tokens, width). Equal prompts must be the same object."""
        distinct = {id(embedding): embedding for embedding in embeddings}
        places = {key: place for place, key in enumerate(distinct)}
        rows = torch.tensor([places[id(embedding)] for embedding in embeddings], device=device)
        return cls(pad_sequence(list(distinct.values()), batch_first=True).to(device), rows, length)

    def widened(self, tokens: int) -> Self:
        """The same prompts, with some of their padding spelled out, so that every batch can have one shape."""
        return replace(self, distinct=self.padded(min(max(tokens, self.distinct.shape[1]), self.length)))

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


def predict(network: Any, latents: Tensor, timesteps: Tensor, text: Text, loop: Loop = ONCE) -> Tensor:
    """The transformer's output for latents (B, C, F, h, w), at fp32 timesteps (B, F) or (B, 1)."""
    if "forward" in vars(network):
        return network(latents, timesteps, text, loop)
    if loop != ONCE:
        raise FramewalkError("model.repeats and model.reach do not work with this diffusers. Install another version.")
    tokens = latents[0, 0, 0].numel() // math.prod(network.config.patch_size)
    timesteps = timesteps[:, 0] if timesteps.shape[1] == 1 else timesteps.repeat_interleave(tokens, dim=1)
    return network(latents, timesteps, text.padded(text.length)[text.rows], text.picture, return_dict=False)[0]


def install(network: Any, kept_blocks: int = 0, is_compiled: bool = False) -> None:
    """Switch the savings on, if they reproduce the stock output on a small random model of the same kind.

    Under gradient checkpointing, the last `kept_blocks` blocks keep their activations all the same.
    """
    config = network.config
    if _agrees(tuple(config.patch_size), config.qk_norm, config.cross_attn_norm, config.image_dim is not None):
        _replace_forward(network, kept_blocks, is_compiled)
    else:
        warn("this diffusers computes Wan's transformer differently, so its own slower code is used, uncompiled.")


def _replace_forward(network: Any, kept_blocks: int = 0, is_compiled: bool = False) -> None:
    # The modules are still called, so that FSDP's and other hooks run.
    network.forward = MethodType(_transformer, network)
    network.kept_blocks, network.is_compiled = kept_blocks, is_compiled
    layers = one_graph(_layers) if is_compiled else _layers
    for block in network.blocks:
        block.forward, block.layers = MethodType(_block, block), layers
        block.ffn.net[0].gelu = _gelu


@cache
@torch.no_grad()
def _agrees(patch: tuple[int, ...], qk_norm: str, cross_attn_norm: bool, sees_picture: bool) -> bool:
    with torch.random.fork_rng(devices=[]), torch.device("cpu"):
        torch.default_generator.manual_seed(0)
        sizes = {"attention_head_dim": 12, "in_channels": 4, "out_channels": 4, "text_dim": 8, "ffn_dim": 16}
        sizes |= {"image_dim": 6, "added_kv_proj_dim": 24} if sees_picture else {}
        network = WanTransformer3DModel(
            patch, 2, num_layers=1, qk_norm=qk_norm, cross_attn_norm=cross_attn_norm, rope_max_seq_len=8, **sizes
        )
        latents, timesteps = torch.randn(2, 4, 2, 4, 6), torch.tensor([[0.0, 700], [0, 300]])
        texts = [
            Text.of([torch.randn(n, 8), torch.randn(1, 8)], length, latents.device) for n, length in ((3, 9), (1, 1))
        ]
        if sees_picture:  # diffusers takes all but the last 512 positions for the picture's
            texts = [replace(texts[0], length=512, picture=torch.randn(2, 3, 6))]
    expected = torch.stack([predict(network, latents, timesteps, text) for text in texts])
    try:
        _replace_forward(network)
        actual = torch.stack([predict(network, latents, timesteps, text) for text in texts])
        return bool((actual - expected).norm() <= PARITY_TOLERANCE * expected.norm())
    except (AttributeError, RuntimeError, TypeError, ValueError):
        return False


def _transformer(self: Any, latents: Tensor, timesteps: Tensor, text: Text, loop: Loop = ONCE) -> Tensor:
    """Hidden states are (B, F, tokens of a frame, width)."""
    embedder, bias = self.condition_embedder, text.bias()
    hidden = self.patch_embedding(latents)
    count, width, frames, rows, columns = hidden.shape
    hidden = hidden.flatten(3).permute(0, 2, 3, 1).contiguous()
    # A compiled block is specialised on whether the modulation has a gradient, so sampling must not change that.
    with torch.set_grad_enabled(torch.is_grad_enabled() or self.is_compiled):
        time = embedder.time_embedder(embedder.timesteps_proj(timesteps.flatten())).view(count, -1, 1, width)
        modulation = embedder.time_proj(embedder.act_fn(time).type_as(hidden)).float().unflatten(3, (6, -1))
    keys = text.length if bias is None else bias.shape[3]
    context = text.once(embedder, lambda: _embed(embedder, text, keys))
    mask = loop.mask(frames, rows, columns, hidden.device)
    shared = _turns(self, latents), mask, None if bias is None else bias.type_as(hidden)
    inputs, embedded = (modulation, shared, text, *context), hidden
    recomputed = len(self.blocks) - self.kept_blocks if self.gradient_checkpointing and torch.is_grad_enabled() else 0
    for repeat in range(loop.repeats):
        hidden = loop.next_input(embedded, hidden) if repeat else embedded
        for number, block in enumerate(self.blocks):
            run = partial(checkpoint, block, use_reentrant=False) if number < recomputed else block
            hidden = run(hidden, *inputs)
    shift, scale = (self.scale_shift_table + time.unsqueeze(3)).unbind(3)
    patches = self.proj_out(_modulate(self.norm_out, hidden, shift, scale))
    patches = patches.view(count, frames, rows, columns, *self.config.patch_size, -1)
    return patches.permute(0, 7, 1, 4, 2, 5, 3, 6).reshape(count, -1, *latents.shape[2:])


def _embed(embedder: Any, text: Text, keys: int) -> list[Tensor]:
    """The prompts at the network's width, and the picture if there is one."""
    words = embedder.text_embedder(text.padded(keys))
    return [words] if text.picture is None else [words, embedder.image_embedder(text.picture)]


def _turns(network: Any, latents: Tensor) -> Tensor:
    """The cosine and sine of each pair of channels, (1, tokens, 1 or heads, head width / 2, 2)."""
    turns = torch.stack([part[:, :, :, ::2].float() for part in network.rope(latents)], dim=-1)
    if latents.is_cpu and not network.is_compiled:  # a CPU multiplies complex numbers slowly if it must broadcast
        return turns.expand(-1, -1, network.config.num_attention_heads, -1, -1).contiguous()
    return turns


def _block(self: Any, hidden: Tensor, modulation: Tensor, shared: Shared, text: Text, *context: Tensor) -> Tensor:
    prompt = text.once(self, lambda: _project(self.attn2, text, *context))
    return self.layers(self, shared, modulation, hidden, *prompt)


def _project(cross: Any, text: Text, words: Tensor, picture: Tensor | None = None) -> list[Tensor]:
    """Each video's keys and values of the words, and then of the picture. Of a single word, the attention's result."""
    if text.length == 1:
        return [cross.to_out[0](cross.to_v(words))[text.rows, None]]
    projected = [part[text.rows] for part in _keys_and_values(cross, words)]
    if picture is not None:
        of_picture = cross.norm_added_k(cross.add_k_proj(picture)), cross.add_v_proj(picture)
        projected += [part.unflatten(2, (cross.heads, -1)) for part in of_picture]
    return projected


def _layers(block: Any, shared: Shared, modulation: Tensor, hidden: Tensor, *prompt: Tensor) -> Tensor:
    """All of a block's work on the video's tokens. This is what is compiled."""
    turns, mask, bias = shared
    shift, scale, gate, late_shift, late_scale, late_gate = (block.scale_shift_table + modulation).unbind(3)
    attention, tokens = block.attn1, _modulate(block.norm1, hidden, shift, scale).flatten(1, 2)
    query, (key, value) = _query(attention, tokens), _keys_and_values(attention, tokens)
    attended = attention.to_out[0](_attend(_rotate(query, turns), _rotate(key, turns), value, mask))
    hidden = torch.addcmul(hidden, attended.view_as(hidden), gate).type_as(hidden)

    hidden = hidden + (prompt[0] if len(prompt) == 1 else _cross_attend(block, hidden, bias, *prompt))
    fed = block.ffn(_modulate(block.norm3, hidden, late_shift, late_scale))
    return torch.addcmul(hidden, fed, late_gate).type_as(hidden)


def _cross_attend(
    block: Any, hidden: Tensor, bias: Tensor | None, key: Tensor, value: Tensor, *of_picture: Tensor
) -> Tensor:
    query = _query(block.attn2, block.norm2(hidden).flatten(1, 2))
    mixed = _attend(query, key, value, bias)
    if of_picture:
        mixed = mixed + _attend(query, *of_picture)
    return block.attn2.to_out[0](mixed).view_as(hidden)


def _gelu(x: Tensor) -> Tensor:
    return _SigmoidGelu.apply(x) if x.is_cpu and x.dtype == torch.float32 else gelu(x, approximate="tanh")


class _SigmoidGelu(torch.autograd.Function):
    """x (1 + tanh u) / 2 = x sigmoid(2 u), with u = sqrt(2 / pi) (x + 0.044715 x^3)."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        context.save_for_backward(x)
        return (x * x).mul_(0.044715).add_(1).mul_(x).mul_(math.sqrt(8 / math.pi)).sigmoid_().mul_(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.gelu_backward(gradient, *context.saved_tensors, approximate="tanh")


def _modulate(norm: Any, hidden: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return torch.addcmul(shift, norm(hidden.float()), 1 + scale).type_as(hidden)


def _query(attention: Any, tokens: Tensor) -> Tensor:
    """(B, tokens, width) -> (B, tokens, heads, head width)."""
    return attention.norm_q(attention.to_q(tokens)).unflatten(2, (attention.heads, -1))


def _keys_and_values(attention: Any, tokens: Tensor) -> tuple[Tensor, Tensor]:
    heads = (attention.heads, -1)
    return attention.norm_k(attention.to_k(tokens)).unflatten(2, heads), attention.to_v(tokens).unflatten(2, heads)


def _rotate(x: Tensor, turns: Tensor) -> Tensor:
    """Turn each pair of channels of x (B, tokens, heads, head width)."""
    pairs = x.float().unflatten(-1, (-1, 2))
    if torch.compiler.is_compiling():  # Inductor fuses real products, and not complex ones
        (first, second), (cos, sin) = pairs.unbind(-1), turns.unbind(-1)
        turned = torch.stack([first * cos - second * sin, first * sin + second * cos], dim=-1)
    else:
        turned = torch.view_as_real(torch.view_as_complex(pairs) * torch.view_as_complex(turns))
    return turned.flatten(-2).type_as(x)


def _attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    """From (B, tokens, heads, head width) to (B, tokens, width)."""
    mixed = scaled_dot_product_attention(query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2), bias)
    return mixed.transpose(1, 2).flatten(2)
