"""Verified successes that are kept and trained on again, and a second try at the levels that were failed."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from framewalk.models.policy import Condition
from framewalk.settings.config import Config
from framewalk.storage.checkpoints import State


class PoolConfig(Config):
    """For an objective that trains on successes: keep them, and make the updates from those that are kept."""

    size: int = Field(0, ge=0, le=1_000_000)
    """The newest successes that are kept, in memory and in checkpoints. At 0 there is no pool."""
    updates: int = Field(4, ge=1, le=10_000)
    """After each rollout."""
    batch_size: int = Field(32, ge=1, le=65536)
    """Videos per update, over all ranks."""
    retries: int = Field(0, ge=0, le=512)
    """Exploration: a level with no success gets this many more videos, from the model that the run started from."""
    retry_copies: int = Field(1, ge=1, le=100)
    """A success that a retry found is new to the policy, and is kept this many times."""


@dataclass(frozen=True)
class Success:
    prompt: str
    given: Tensor | None
    """(C, 1, h, w)."""
    latent: Tensor
    """(C, F, h, w)."""
    features: dict[str, Tensor] = field(default_factory=dict)
    """Of the picture, for a model that takes it so. They have no batch axis."""


class Pool:
    """Every rank keeps the same one."""

    def __init__(self, size: int) -> None:
        self.kept: deque[Success] = deque(maxlen=size)

    def draw(self, rng: np.random.Generator, count: int) -> list[Success]:
        """At most `count` of one video size, which is chosen by its share of the pool."""
        shape = self.kept[rng.integers(len(self.kept))].latent.shape
        alike = [success for success in self.kept if success.latent.shape == shape]
        return [alike[place] for place in rng.choice(len(alike), min(count, len(alike)), replace=False)]

    def state_dict(self) -> State:
        tensors = {}
        for place, success in enumerate(self.kept):
            parts = [success.latent] if success.given is None else [success.given, success.latent]
            tensors[f"pool/{place}"] = torch.cat(parts, dim=1)
            tensors |= {f"pool/{place}/{name}": values.clone() for name, values in success.features.items()}
        return State(tensors, {"pool": [[own.prompt, own.given is not None, *own.features] for own in self.kept]})

    def load_state_dict(self, state: State) -> None:
        self.kept.clear()
        for place, (prompt, has_picture, *names) in enumerate(state.values["pool"]):
            whole = state.tensors[f"pool/{place}"]
            given, latent = (whole[:, :1], whole[:, 1:]) if has_picture else (None, whole)
            features = {name: state.tensors[f"pool/{place}/{name}"] for name in names}
            self.kept.append(Success(prompt, given, latent, features))


def stack(successes: list[Success]) -> tuple[Tensor, Condition]:
    """The latents (B, C, F, h, w), and what they were generated from."""
    pictures = [success.given for success in successes if success.given is not None]
    features = {name: torch.stack([own.features[name] for own in successes]) for name in successes[0].features}
    condition = Condition([own.prompt for own in successes], torch.stack(pictures) if pictures else None, features)
    return torch.stack([success.latent for success in successes]), condition
