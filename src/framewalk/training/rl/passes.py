"""The passes through the network that an update makes for one video, found by running its objective."""

from contextlib import suppress
from dataclasses import dataclass

import torch
from torch import Tensor

from framewalk.flow.objective import Batch, Objective
from framewalk.flow.sampler import Dynamics, Noise, SamplerConfig, Velocity, roll_out
from framewalk.flow.schedule import time_grid
from framewalk.training.rl.rollout_config import RolloutConfig

STAND_IN_SHAPE = (4, 2, 4, 4)


@dataclass
class Passes:
    trained: int = 0
    """There and back."""
    frozen: int = 0
    """Without a gradient."""
    at_once: int = 0
    """The most whose activations are held together."""
    is_guessed: bool = False


def count_passes(objective: Objective, rollout: RolloutConfig, sampler: SamplerConfig) -> Passes:
    """With guidance, every call of a model is two passes."""
    needs, calls = objective.needs, None
    with suppress(Exception):  # a plug-in may depend on its own model's shapes
        calls = _count_calls(objective, rollout, sampler.shift)
    if calls is None:
        terms = rollout.stochastic_steps if needs.transitions else 1
        calls = Passes(terms, terms * (needs.reference + (needs.old_decay is not None)), 1, is_guessed=True)
    branches = 2 if needs.guidance and sampler.guidance > 1 else 1
    return Passes(branches * calls.trained, branches * calls.frozen, branches * calls.at_once, calls.is_guessed)


def _count_calls(objective: Objective, rollout: RolloutConfig, shift: float) -> Passes:
    calls, needs = Passes(), objective.needs
    weight = torch.zeros((), requires_grad=True)

    def stand_in(is_frozen: bool) -> Velocity:
        def predict(x: Tensor, t: Tensor) -> Tensor:
            is_trained = torch.is_grad_enabled() and not is_frozen
            calls.trained += is_trained
            calls.frozen += not is_trained
            return weight * x if is_trained else 0 * x

        return predict

    noise, times = Noise([(0,)], STAND_IN_SHAPE, weight.device), time_grid(rollout.steps, shift)
    dynamics = Dynamics(times, range(rollout.stochastic_steps), rollout.noise_level, rollout.method)
    trajectory = roll_out(lambda x, t: 0 * x, noise(), noise, dynamics, needs.transitions)
    reference = stand_in(is_frozen=True) if needs.reference else None
    old = None if needs.old_decay is None else stand_in(is_frozen=True)
    batch = Batch(trajectory, torch.ones(1), noise, shift, stand_in(is_frozen=False), reference, old)
    before = 0
    for _ in objective.terms(batch):
        calls.at_once, before = max(calls.at_once, calls.trained - before), calls.trained
    return calls
