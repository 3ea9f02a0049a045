"""A recipe's `rollout`."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from framewalk.flow.sampler import Method
from framewalk.settings.config import Config
from framewalk.training.rl.decoding import DecoderConfig
from framewalk.training.seeds import Purpose


class RolloutConfig(Config):
    """What one RL step samples."""

    levels: int = Field(8, ge=1, le=65536)
    """Tasks in a step, over all ranks."""
    group_size: int = Field(8, ge=1, le=512)
    """Videos of each level. Only an objective that trains on successes can do with one."""
    episodes: Literal["whole", "to-error", "fork"] = "whole"
    """What a group is, where data.chain is above 1. `whole` episodes run until the model rests, and those `to-error`
    up to their first wrong clip. With `fork`, one episode runs so far, and the group draws that clip again."""
    steps: int = Field(4, ge=2, le=1000)
    """Denoising steps. The last is deterministic and is not trained on."""
    method: Method = "sde"
    """`sde` is Flow-GRPO's step. `cps` redraws part of the predicted noise, and stays clean at few steps."""
    noise_level: float = Field(0.7, ge=0, le=2)
    """At most 1 for `cps`. At 0 the rollouts are deterministic, which Flow-GRPO cannot train on."""
    window: int | None = Field(None, ge=1)
    """Only this many steps in a row are stochastic and trained. Unset, all but the last."""
    window_latest: int | None = Field(None, ge=0)
    """Each rollout's window starts at a random step from 0 to this. Unset, anywhere."""
    shared_noise: bool = False
    """A group starts from one noise, so its steps before the window run once, and the window's first pass too."""
    batch_size: int = Field(64, ge=1)
    """Clips sampled at once, on each rank."""
    overlap: bool = False
    """Decode videos and compute their rewards in a thread, while the next ones are sampled."""
    decoder: DecoderConfig = DecoderConfig()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.window or 0) + (self.window_latest or 0) >= self.steps:
            raise ValueError("window + window_latest must be under steps, as the last step is deterministic.")
        if self.window is None and self.window_latest:
            raise ValueError("window_latest needs a window. Set one.")
        if self.method == "cps" and self.noise_level > 1:
            raise ValueError("noise_level must be at most 1 for cps.")
        if self.noise_level == 0 and self.shared_noise:
            raise ValueError("with shared_noise and no noise_level, a group's videos would all be the same.")
        return self

    @property
    def stochastic_steps(self) -> int:
        return (self.window or self.steps - 1) if self.noise_level else 0

    @property
    def latest_start(self) -> int:
        room = self.steps - 1 - self.stochastic_steps if self.noise_level else 0
        return room if self.window_latest is None else min(self.window_latest, room)

    def shares_all_starts(self, chain: int) -> bool:
        """Whether all the clips that a group is ranked by begin from one noise."""
        return self.shared_noise and (chain == 1 or self.episodes == "fork")

    def window_start(self, seed: int, step: int) -> int:
        return int(np.random.default_rng([seed, Purpose.WINDOW, step]).integers(self.latest_start + 1))
