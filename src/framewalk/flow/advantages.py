"""From a group's rewards to its advantages."""

import torch
from torch import Tensor

MAX_ADVANTAGE = 5.0
ROUNDING = 2e-6
"""As a share of a reward: about 16 steps of fp32, in which rewards are often computed."""


def group_advantages(rewards: Tensor, min_spread: float = 0.0) -> Tensor:
    """A = (R - mean) / std within each row of (groups, size), clamped to +-5.

    A row gets zeros if its rewards differ only by rounding, which standardising would blow up to a full-size
    signal, or if its std is at most `min_spread`.
    """
    centred = rewards - rewards.mean(dim=1, keepdim=True)
    spread = rewards.std(dim=1, keepdim=True, correction=0)
    lowest, highest = rewards.aminmax(dim=1, keepdim=True)
    has_signal = (highest - lowest > ROUNDING * rewards.abs().amax(dim=1, keepdim=True)) & (spread > min_spread)
    return torch.where(has_signal, centred / spread, 0.0).clamp(-MAX_ADVANTAGE, MAX_ADVANTAGE)
