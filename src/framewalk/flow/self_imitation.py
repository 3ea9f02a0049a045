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
    """The part of the reward that must be 1. Where episodes stop at their first error, the default is `on_course`."""
    target: Target = "velocity"
    """What the squared error is taken of, as in SFT."""
    old_decay: float = Field(0.98, ge=0, lt=1)
    """The videos come from a moving average with this decay per rollout. Without it the model copies its own jitter."""
    draws: int = Field(1, ge=1, le=1000)
    """Noise levels at which each video is trained."""
    min_time: float = Field(0.0, ge=0, lt=1)
    """Train only above this noise, before the time shift."""
    paired: bool = False
    """Train a clip on the noise that it came from, and a right clip at a fork on the noise that had failed there."""

    @property
    def needs(self) -> Needs:
        return Needs(successes=self.success, old_decay=self.old_decay, paired_noise=self.paired, guidance=False)

    def terms(self, batch: Batch) -> Iterator[LossTerm]:
        latents, paired = batch.trajectory.latents, batch.trajectory.paired_noise
        for t in draw_times(batch.noise, self.draws, self.min_time, batch.shift):
            noise = batch.noise() if paired is None else paired.to(latents.device)
            loss = flow_matching_loss(batch.policy, latents, noise, t, self.target)
            yield LossTerm(batch.advantages * loss / self.draws, {"loss": loss})
