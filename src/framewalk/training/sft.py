"""Supervised fine-tuning by flow matching."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from framewalk.data.items import shuffled
from framewalk.flow.matching import Target, flow_matching_loss
from framewalk.flow.schedule import shift_time
from framewalk.models.model import Model
from framewalk.runtime import ranks
from framewalk.runtime.errors import memory_advice
from framewalk.storage.checkpoints import State
from framewalk.training.latents import Latents
from framewalk.training.optimizer.optimizer import Optimizer
from framewalk.training.recipe.base import Recipe
from framewalk.training.recipe.workload import Workload
from framewalk.training.seeds import Purpose
from framewalk.training.session.loop import Metrics

BACKWARD_ADVICE = "Lower {}, or set memory.gradient_checkpointing=true, memory.dtype=bf16 or memory.shard=true."


class SftRecipe(Recipe):
    kind = "sft"

    batch_size: int = Field(32, ge=1, le=65536)
    """Videos per update, or clips of episodes, over all ranks."""
    micro_batch: int | None = Field(None, ge=1)
    """Videos per backward pass. It bounds memory and does not change the update."""
    target: Target = "velocity"
    """What the squared error is taken of. `data` weighs high noise more, where the route is decided."""

    @property
    def videos_per_step(self) -> int:
        return self.batch_size

    @property
    def tasks_per_step(self) -> int:
        return self.batch_size

    @property
    def imitates(self) -> bool:
        return True

    def workload(self, rank_count: int = 1, clips: float | None = None) -> Workload:
        videos = math.ceil(self.batch_size / rank_count)
        return Workload(trained_passes=videos, backward_batches=[(min(self.micro_batch or videos, videos), 1)])

    def shortest_step(self, rank_count: int) -> dict[str, Any]:
        return {"batch_size": min(self.batch_size, rank_count * (self.micro_batch or self.batch_size))}


@dataclass
class Imitation:
    """The SFT loss on an endless series of shuffled epochs. Batch n does not depend on the number of ranks."""

    model: Model
    latents: Latents
    seed: int
    batch_size: int
    micro_batch: int
    target: Target
    shift: float
    max_time: float = 1.0

    def backward(self, number: int, weight: float = 1.0) -> float:
        """Add the gradient of batch `number`, counted from 1, and return its loss."""
        model, size, total = self.model, self.batch_size, 0.0
        positions = range((number - 1) * size, number * size)
        times = self._times(number).to(model.policy.device)
        for places, is_real in ranks.batches(ranks.share(range(size)), self.micro_batch, model.spare(0)):
            data, condition = self.latents[[self._row(positions[place]) for place in places]]
            noise = model.noise(condition, [(self.seed, Purpose.SFT_NOISE, positions[place]) for place in places])
            velocity = model.policy.velocity(condition)
            losses = flow_matching_loss(velocity, data.to(times.device), noise(), times[places], self.target)
            loss = is_real * losses.sum() / size
            (loss * weight * ranks.count()).backward()
            total += loss.item()
        return sum(ranks.gather([total]))

    def _row(self, position: int) -> int:
        epoch, place = divmod(position, len(self.latents))
        return int(shuffled(len(self.latents), self.seed, epoch)[place])

    def _times(self, number: int) -> Tensor:
        """One from each equal slice of 0..max_time, which lowers the gradient's variance, and then shifted: (B,)."""
        rng, size = np.random.default_rng([self.seed, Purpose.SFT_TIMES, number]), self.batch_size
        uniform = torch.from_numpy((rng.permutation(size) + rng.random(size)) / size).float()
        return shift_time(self.max_time * uniform, self.shift)


class SftStep:
    """Each call is one update."""

    def __init__(self, imitation: Imitation, optimizer: Optimizer) -> None:
        self.imitation, self.optimizer = imitation, optimizer

    def __call__(self, step: int) -> Metrics:
        with memory_advice("training", BACKWARD_ADVICE.format("micro_batch")):
            return {"loss": self.imitation.backward(step), "grad_norm": self.optimizer.step()}

    def state_dict(self) -> State:
        return State({}, {})

    def load_state_dict(self, state: State) -> None:
        pass
