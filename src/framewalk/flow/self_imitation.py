"""Flow matching on the model's own verified successes."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from framewalk.flow.matching import Target, draw_times, flow_matching_loss
from framewalk.flow.objective import Batch, LossTerm, Needs
from framewalk.settings.config import Config


class SelfImitation(Config):
    """Training on the model's own verified successes. Every level that has one weighs the same."""

    name: Literal["self-imitation"] = "self-imitation"
    """SFT on the model's own verified successes."""
    success: str = "exact"
    """The part of the reward that must be 1."""
    target: Target = "velocity"
    """What the squared error is taken of, as in SFT."""
    old_decay: float = Field(0.98, ge=0, lt=1)
    """The videos come from a moving average with this decay per rollout. Without it the model copies its own jitter."""
    draws: int = Field(1, ge=1, le=1000)
    """Noise levels at which each video is trained."""
    min_time: float = Field(0.0, ge=0, lt=1)
    """Train only above this noise, before the time shift."""

    @property
    def needs(self) -> Needs:
        return Needs(successes=self.success, old_decay=self.old_decay, guidance=False)

    def terms(self, batch: Batch) -> Iterator[LossTerm]:
        for t in draw_times(batch.noise, self.draws, self.min_time, batch.shift):
            loss = flow_matching_loss(batch.policy, batch.trajectory.latents, batch.noise(), t, self.target)
            yield LossTerm(batch.advantages * loss / self.draws, {"loss": loss})
