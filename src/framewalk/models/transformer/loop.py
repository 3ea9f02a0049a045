"""Wan's blocks run several times over, with each token attending only to its neighbours.

Such a network learns a rule for one step of a search, which holds on a board of any size.
"""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import layer_norm

STATE_SIZE = 3.0
"""Of the hidden state as a repeat takes it over. Left to grow, it would drift once run for longer than in training."""


class Loop(NamedTuple):
    """h_1 = blocks(e),  h_n = blocks(e + 3 layer_norm(h_(n-1))),  where e is the patch embedding."""

    repeats: int
    reach: int | None

    def next_input(self, embedded: Tensor, hidden: Tensor) -> Tensor:
        return embedded.add(layer_norm(hidden, hidden.shape[-1:]), alpha=STATE_SIZE)

    @lru_cache(maxsize=16)  # noqa: B019 (a loop is two numbers)
    def mask(self, frames: int, rows: int, columns: int, device: torch.device) -> Tensor | None:
        """(tokens, tokens): 0 between tokens at most `reach` rows and columns apart, in any frames, and else -inf."""
        if self.reach is None:
            return None
        places = torch.cartesian_prod(torch.arange(frames), torch.arange(rows), torch.arange(columns))[:, 1:].float()
        return torch.where(torch.cdist(places, places, p=torch.inf) <= self.reach, 0.0, -torch.inf).to(device)


ONCE = Loop(repeats=1, reach=None)
"""Wan's own pass."""
