"""What the RL loop asks of an algorithm."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

from torch import Tensor

from framewalk.flow.sampler import Noise, Trajectory, Velocity


@dataclass(frozen=True)
class Needs:
    """What the loop must keep for an objective."""

    transitions: bool = False
    """The rollout's stochastic steps."""
    reference: bool = False
    """The model that the run started from."""
    old_decay: float | None = None
    """A moving average of the policy, with this decay per rollout. It samples the rollouts."""
    old_ramp: float = 1.0
    """That decay starts at 0, and rises by this much each rollout."""
    successes: str | None = None
    """Train on the videos whose reward has this part at 1, rather than on the groups with spread."""
    paired_noise: bool = False
    """The trajectories' `paired_noise`."""
    guidance: bool = True
    """The batch's models are guided, as the rollout's was. A loss that regresses the velocity wants them plain."""


@dataclass(frozen=True)
class Batch:
    """Some of a rollout's videos, and the models under their conditions. The frozen ones record no gradient."""

    trajectory: Trajectory
    """Its transitions are on the CPU: move one at a time."""
    advantages: Tensor
    """(B,)."""
    noise: Noise
    """Fresh draws in the latents' shape."""
    shift: float
    """Of the times at which to train."""
    policy: Velocity
    reference: Velocity | None = None
    old: Velocity | None = None
    is_first_update: bool = False
    """No weight has changed since the step's rollout."""


@dataclass(frozen=True)
class LossTerm:
    loss: Tensor
    """Per video, (B,). A video's loss is the sum of its terms."""
    statistics: dict[str, Tensor] = field(default_factory=dict)
    """Per video, (B,). The loop logs their means."""
    maxima: dict[str, Tensor] = field(default_factory=dict)
    """The same, of which it logs the largest."""


class Objective(Protocol):
    @property
    def needs(self) -> Needs: ...

    def terms(self, batch: Batch) -> Iterator[LossTerm]:
        """The loss in parts. The loop runs each one backward before it asks for the next, to bound memory.

        Within a term, call the frozen models before the policy: they borrow its network.
        """
