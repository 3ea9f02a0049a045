"""Turning gradients into updates: clipping, the rate's schedule, and the average of the weights."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.utils import clip_grads_with_norm_, get_total_norm

from framewalk.models import sharding
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import warn
from framewalk.settings.config import Config
from framewalk.training.optimizer.muon import Muon
from framewalk.training.optimizer.weights import Weights

MAX_SKIPS_IN_A_ROW = 10
MOMENTS = ("step", "exp_avg", "exp_avg_sq", "momentum")


class OptimizerConfig(Config):
    """How gradients become updates."""

    name: Literal["adamw", "muon"] = "adamw"
    """`muon` takes the matrices of the transformer's blocks, and leaves the rest to AdamW."""
    learning_rate: float = Field(1e-4, gt=0)
    """Its value after the warm-up, from which on it is constant."""
    warmup: int = Field(0, ge=0)
    """The rate rises linearly over this many updates, and then stays."""
    weight_decay: float = Field(0.0, ge=0)
    """Each update also shrinks the weights by this times the learning rate."""
    epsilon: float = Field(1e-8, gt=0)
    """AdamW's. Gradients of a mean log-probability are tiny: keep it well under them."""
    max_grad_norm: float = Field(1.0, gt=0)
    """A longer gradient is scaled down to this length."""
    average_decay: float = Field(0.0, ge=0, lt=1)
    """Validation and the final model use a moving average of the weights with this decay. 0 is none."""


class Optimizer:
    """Gradients are averaged over the ranks. Of a sharded parameter, each rank updates its own rows."""

    def __init__(self, parameters: Mapping[str, Tensor], config: OptimizerConfig) -> None:
        self.config, self._parameters = config, parameters
        self.updates = self.skipped = self._skips_in_a_row = 0
        self._parts = {name: sharding.own_part(parameter) for name, parameter in parameters.items()}
        in_blocks = {name: part for name, part in self._parts.items() if "blocks." in name}
        matrices = {name: part for name, part in in_blocks.items() if config.name == "muon" and part.ndim == 2}
        others = [p for name, p in self._parts.items() if name not in matrices]
        if config.name == "muon" and not matrices:
            warn("optimizer.name=muon has no effect, as the network has no matrices in `blocks`. AdamW is used.")
        rate, decay = config.learning_rate, config.weight_decay
        self._rules: list[torch.optim.Optimizer] = []
        if others:
            self._rules.append(torch.optim.AdamW(others, rate, eps=config.epsilon, weight_decay=decay, fused=True))
        if matrices:
            self._rules.append(Muon(matrices.values(), rate, decay))
        self._average = Weights(parameters) if config.average_decay else None

    @property
    def attempts(self) -> int:
        return self.updates + self.skipped

    def step(self) -> float | None:
        """Apply and clear the gradients. Returns their norm, or None if it was not finite and so skipped."""
        norm = self._gather_gradients()
        if is_finite := math.isfinite(norm):
            clip_grads_with_norm_(list(self._parts.values()), self.config.max_grad_norm, torch.tensor(norm))
            self._update()
        self.skipped += not is_finite
        self._skips_in_a_row = 0 if is_finite else self._skips_in_a_row + 1
        for tensor in (*self._parameters.values(), *self._parts.values()):
            tensor.grad = None
        if self._skips_in_a_row >= MAX_SKIPS_IN_A_ROW:
            raise FramewalkError(
                f"The gradient was not finite {MAX_SKIPS_IN_A_ROW} times in a row: training has diverged. "
                "Lower optimizer.learning_rate."
            )
        return norm if is_finite else None

    def _gather_gradients(self) -> float:
        """Returns the whole gradient's norm, which is the same on every rank. FSDP has averaged its own already."""
        whole = [parameter for parameter in self._parameters.values() if not sharding.is_split(parameter)]
        ranks.average_gradients(whole)
        split = []
        for name, parameter in self._parameters.items():
            if sharding.is_split(parameter) and parameter.grad is not None:
                split.append(gradient := sharding.own_part(parameter.grad))
                self._parts[name].grad = gradient
        shared = [parameter.grad for parameter in whole if parameter.grad is not None] if ranks.is_main() else []
        return math.hypot(*ranks.gather([float(get_total_norm(split + shared, foreach=True))]))

    def _update(self) -> None:
        self.updates += 1
        warmed_up = min(1, self.updates / (self.config.warmup or 1))
        for rule in self._rules:
            rule.param_groups[0]["lr"] = self.config.learning_rate * warmed_up
            rule.step()
        if self._average:
            # Early on the average forgets faster, so that a short run is not mostly its initial weights.
            self._average.follow(min(self.config.average_decay, self.updates / (self.updates + 9)))

    def averaged(self) -> AbstractContextManager[None]:
        """Inside the block, the network holds the averaged weights."""
        return self._average.applied() if self._average else nullcontext()

    def state_dict(self) -> dict[str, Tensor]:
        """The weights and all that their next update depends on. What is split over the ranks stays so."""
        state = {"counts": torch.tensor([self.updates, self.skipped, self._skips_in_a_row])}
        for name, part in self._parts.items():
            tensors = {"weights": part}
            for rule in self._rules:
                tensors |= rule.state.get(part, {})
            for kind in sorted(tensors):
                state[f"{kind}/{name}"] = sharding.split_like(tensors[kind], self._parameters[name])
        return state | (self._average.state_dict("average") if self._average else {})

    @torch.no_grad()
    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.updates, self.skipped, self._skips_in_a_row = state["counts"].tolist()
        rule_of = {id(part): rule for rule in self._rules for part in rule.param_groups[0]["params"]}
        for name, part in self._parts.items():
            part.copy_(sharding.take_part(state[f"weights/{name}"], self._parameters[name]))
            for kind in (kind for kind in MOMENTS if f"{kind}/{name}" in state):
                moment = sharding.take_part(state[f"{kind}/{name}"], self._parameters[name])
                rule_of[id(part)].state[part][kind] = moment.to(part.device, copy=True)
        if self._average:
            self._average.load_state_dict(state, "average")
