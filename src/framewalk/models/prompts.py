"""Encoding each prompt once, so that the text encoder need not stay loaded."""

import gc
from collections.abc import Callable, Collection

import torch
from torch import Tensor

from framewalk.runtime.errors import memory_advice

Encode = Callable[[str], Tensor]
"""A prompt -> its embedding (tokens, width), without padding."""


class PromptCache:
    """The embeddings are on the CPU. The encoder is loaded only to add some."""

    def __init__(self, load_encoder: Callable[[], Encode]) -> None:
        self._load_encoder = load_encoder
        self.embeddings: dict[str, Tensor] = {}

    @property
    def longest(self) -> int:
        return max(map(len, self.embeddings.values()))

    def add(self, prompts: Collection[str]) -> None:
        if new := sorted(set(prompts) - self.embeddings.keys()):
            with memory_advice("encoding prompts", "Set memory.offload=true."), torch.no_grad():
                encode = self._load_encoder()
                self.embeddings |= {prompt: encode(prompt).cpu() for prompt in new}
            del encode
            gc.collect()
            torch.cuda.empty_cache()
