"""Other values of the trained weights, which the one network can take on for a while."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from framewalk.flow.sampler import Velocity
from framewalk.models import sharding


class Weights:
    """A copy of the parameters as they are now: the KL reference, the old policy, or the average.

    With a LoRA that is only the adapter, so a continued adapter's reference is the SFT model and not the base.
    """

    def __init__(self, parameters: Mapping[str, Tensor]) -> None:
        self._parameters = parameters
        self._values = {name: sharding.own_part(parameter).detach().clone() for name, parameter in parameters.items()}

    @torch.no_grad()
    def follow(self, decay: float) -> None:
        current = [sharding.own_part(parameter) for parameter in self._parameters.values()]
        torch._foreach_lerp_(list(self._values.values()), current, 1 - decay)

    @contextmanager
    def applied(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def frozen(self, velocity: Velocity) -> Velocity:
        """The same function under these weights, with no gradient."""

        @torch.no_grad()
        def predict(x: Tensor, t: Tensor) -> Tensor:
            with self.applied():
                return velocity(x, t)

        return predict

    def _swap(self) -> None:
        for name, parameter in self._parameters.items():
            if sharding.is_split(parameter):  # FSDP holds on to the memory, so the values must move
                part = sharding.own_part(parameter).data
                before = part.clone()
                part.copy_(self._values[name])
                self._values[name] = before
            else:
                parameter.data, self._values[name] = self._values[name], parameter.data

    def state_dict(self, prefix: str) -> dict[str, Tensor]:
        return {f"{prefix}/{n}": sharding.split_like(self._values[n], p) for n, p in self._parameters.items()}

    def load_state_dict(self, state: Mapping[str, Any], prefix: str) -> None:
        for name, parameter in self._parameters.items():
            self._values[name].copy_(sharding.take_part(state[f"{prefix}/{name}"], parameter))
