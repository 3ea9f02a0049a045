"""Supervised fine-tuning by flow matching."""

import numpy as np
import torch

from framewalk.datasets.items import shuffled
from framewalk.flow.matching import Target, flow_matching_loss
from framewalk.flow.schedule import shift_time
from framewalk.models.model import Model
from framewalk.runtime import ranks
from framewalk.runtime.errors import memory_advice
from framewalk.training.checkpoints import State
from framewalk.training.latents import Latents
from framewalk.training.optimizer import Optimizer
from framewalk.training.seeds import Purpose
from framewalk.training.session import Metrics

BACKWARD_ADVICE = "Lower {}, or set memory.gradient_checkpointing=true, memory.dtype=bf16 or memory.shard=true."


class Imitation:
    """The SFT loss on an endless series of shuffled epochs. Batch n does not depend on the number of ranks."""

    def __init__(
        self, model: Model, latents: Latents, seed: int, batch_size: int, micro_batch: int, target: Target
    ) -> None:
        self.model, self.latents, self.seed, self.target = model, latents, seed, target
        self.batch_size, self.micro_batch = batch_size, micro_batch

    def backward(self, number: int, weight: float = 1.0) -> float:
        """Add the gradient of batch `number`, counted from 1, and return its loss."""
        model, size, count, total = self.model, self.batch_size, len(self.latents), 0.0
        positions = range((number - 1) * size, number * size)
        rows = [int(shuffled(count, self.seed, position // count)[position % count]) for position in positions]
        # One time from each equal slice of 0..1, which lowers the gradient's variance.
        rng = np.random.default_rng([self.seed, Purpose.SFT_TIMES, number])
        uniform = torch.from_numpy((rng.permutation(size) + rng.random(size)) / size).float()
        times = shift_time(uniform, model.card.sampler.shift).to(model.policy.device)
        for places, counts in ranks.batches(ranks.share(range(size)), self.micro_batch, model.spare(0)):
            data, condition = self.latents[[rows[place] for place in places]]
            noise = model.noise(condition, [(self.seed, Purpose.SFT_NOISE, positions[place]) for place in places])
            velocity = model.policy.velocity(condition)
            losses = flow_matching_loss(velocity, data.to(times.device), noise(), times[places], self.target)
            loss = counts * losses.sum() / size
            (loss * weight * ranks.count()).backward()
            total += loss.item()
        return sum(ranks.gather([total]))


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
