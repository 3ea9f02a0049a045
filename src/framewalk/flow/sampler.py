"""From noise to a clean latent: deterministically for inference, stochastically for RL."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from framewalk.flow.schedule import time_grid
from framewalk.flow.steps import Gaussian, cps_step, euler_step, sde_step
from framewalk.settings.config import Config

Velocity = Callable[[Tensor, Tensor], Tensor]
"""Latents (B, ...) and fp32 times (B,) -> velocities (B, ...)."""
Method = Literal["sde", "cps"]


class SamplerConfig(Config):
    """The deterministic sampler of `eval` and `sample`. It is stored with the model."""

    steps: int = Field(10, ge=1, le=1000)
    """Euler steps."""
    shift: float = Field(3.0, gt=0)
    """The time shift, which SFT and rollouts use too."""
    guidance: float = Field(1.0, ge=1)
    """The scale of classifier-free guidance, in rollouts and Flow-GRPO's replay too. Above 1 it doubles the cost."""
    low_noise_guidance: float | None = Field(None, ge=1)
    """Of a model with two experts, the scale for the one at low noise. Unset, the same."""
    negative_prompt: str = ""
    """What guidance steers away from, unless a task has its own. It has no effect at a guidance of 1."""
    batch_size: int = Field(64, ge=1)
    """Videos sampled at once."""


def guide(positive: Velocity, negative: Velocity, config: SamplerConfig, boundary: float | None = None) -> Velocity:
    """v = v_negative + scale (v_positive - v_negative), in fp32. Under the time `boundary` is the low noise."""

    def guided(x: Tensor, t: Tensor) -> Tensor:
        away, towards = negative(x, t).float(), positive(x, t).float()
        if boundary is None or config.low_noise_guidance is None:
            return away.lerp(towards, config.guidance)
        scales = torch.where(1000 * t >= 1000 * boundary, config.guidance, config.low_noise_guidance)
        return away.lerp(towards, scales.view(-1, *[1] * (x.ndim - 1)))

    return guided


class Noise:
    """Gaussian noise from a stream per sample, so that a video does not depend on its batch or device."""

    def __init__(self, seeds: Sequence[Sequence[int]], shape: Sequence[int], device: torch.device) -> None:
        self._streams = [np.random.default_rng(seed) for seed in seeds]
        self._shape, self._device = tuple(shape), device

    def __call__(self) -> Tensor:
        """The next draw, (B, *shape)."""
        draws = [stream.standard_normal(self._shape, dtype=np.float32) for stream in self._streams]
        return torch.from_numpy(np.stack(draws)).to(self._device)

    def uniform(self) -> Tensor:
        """One number from 0..1 for each sample, (B,)."""
        return torch.tensor([stream.random() for stream in self._streams], device=self._device)


@dataclass(frozen=True)
class Dynamics:
    """How a rollout moves: by stochastic steps inside the window, and by Euler steps outside it."""

    times: Sequence[float]
    window: range
    """It leaves out the last step: nothing would remove the noise that it added."""
    noise_level: float
    method: Method = "sde"

    def step(self, velocity: Velocity, x: Tensor, index: int) -> Gaussian:
        predicted = _predict(velocity, x, self.times[index])
        if index not in self.window:
            return euler_step(x, predicted, self.times, index)
        return (sde_step if self.method == "sde" else cps_step)(x, predicted, self.times, index, self.noise_level)


@dataclass(frozen=True)
class Transition:
    """One stochastic step of a rollout, kept for replay. Tensors are (B, ...) fp32."""

    dynamics: Dynamics
    index: int
    before: Tensor
    after: Tensor
    sampled_from: Gaussian

    def replay(self, velocity: Velocity) -> Gaussian:
        """The Gaussian that another policy, or this one after an update, gives for the same step."""
        return self.dynamics.step(velocity, self.before, self.index)

    def map(self, change: Callable[[Tensor], Tensor]) -> "Transition":
        sampled_from = replace(self.sampled_from, mean=change(self.sampled_from.mean))
        return replace(self, before=change(self.before), after=change(self.after), sampled_from=sampled_from)


@dataclass(frozen=True)
class Trajectory:
    """A batch of rollouts: the clean latents (B, ...) and the stochastic steps that led to them."""

    latents: Tensor
    transitions: Sequence[Transition]
    paired_noise: Tensor | None = None
    """The noise that each should come from: its own, or for a clip that corrects an error, that of the wrong clip."""

    def map(self, change: Callable[[Tensor], Tensor]) -> "Trajectory":
        """Apply `change` to every tensor, to pick rows or to move them."""
        latents, transitions = change(self.latents), [transition.map(change) for transition in self.transitions]
        return Trajectory(latents, transitions, None if self.paired_noise is None else change(self.paired_noise))

    @staticmethod
    def join(parts: Sequence["Trajectory"]) -> "Trajectory":
        """One batch from several, which have the same steps."""
        columns = zip(*(part._tensors() for part in parts), strict=True)
        return parts[0].map(lambda _: torch.cat(next(columns)))

    def _tensors(self) -> list[Tensor]:
        """In the order that `map` visits them."""
        steps = ((step.sampled_from.mean, step.before, step.after) for step in self.transitions)
        noise = [] if self.paired_noise is None else [self.paired_noise]
        return [self.latents, *(tensor for step in steps for tensor in step), *noise]


def _predict(velocity: Velocity, x: Tensor, t: float) -> Tensor:
    return velocity(x, torch.full((len(x),), t, dtype=torch.float32, device=x.device))


@torch.no_grad()
def denoise(velocity: Velocity, x: Tensor, times: Sequence[float]) -> Tensor:
    """Euler steps from latents (B, ...) at the first of `times` to those at the last."""
    for index in range(len(times) - 1):
        x = euler_step(x, _predict(velocity, x, times[index]), times, index).mean
    return x


def sample(velocity: Velocity, noise: Tensor, config: SamplerConfig) -> Tensor:
    return denoise(velocity, noise, time_grid(config.steps, config.shift))


@torch.no_grad()
def roll_out(velocity: Velocity, x: Tensor, noise: Noise, dynamics: Dynamics, keep: bool = True) -> Trajectory:
    """From latents (B, ...) at the window's start to clean ones. All that is kept moves to the CPU at once."""
    transitions: list[Transition] = []
    for index in dynamics.window:
        step = dynamics.step(velocity, x, index)
        before, x = transitions[-1].after if transitions else x, step.mean + step.std * noise()
        if keep:
            transitions.append(Transition(dynamics, index, before, x, step).map(Tensor.cpu))
    return Trajectory(denoise(velocity, x, dynamics.times[dynamics.window.stop :]).cpu(), transitions)
