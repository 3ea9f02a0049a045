"""DiffusionNFT: flow matching towards a group's better videos, and away from its worse ones."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field
from torch import Tensor

from framewalk.flow.advantages import MAX_ADVANTAGE
from framewalk.flow.matching import add_noise, draw_times, per_sample
from framewalk.flow.objective import Batch, LossTerm, Needs
from framewalk.flow.steps import reduce
from framewalk.settings.config import Config

SMALLEST_ERROR = 1e-5


class DiffusionNft(Config):
    """DiffusionNFT. It needs only the clean latents, so rollouts may be deterministic."""

    name: Literal["diffusion-nft"] = "diffusion-nft"
    """Regression towards a group's better videos, and away from its worse ones."""
    beta: float = Field(1.0, gt=0)
    """How far the implied positive and negative policies lie from the old one."""
    old_decay: float = Field(0.5, ge=0, lt=1)
    """The old policy's decay per rollout."""
    old_ramp: float = Field(0.001, gt=0, le=1)
    """The decay starts at 0, and rises by this much each rollout."""
    kl_weight: float = Field(1e-4, ge=0)
    """The weight of the mean squared velocity difference from the starting model."""
    draws: int = Field(1, ge=1, le=1000)
    """Noise levels at which each video is trained."""
    min_time: float = Field(0.0, ge=0, lt=1)
    """Train only above this noise, before the time shift."""

    @property
    def needs(self) -> Needs:
        return Needs(reference=self.kl_weight > 0, old_decay=self.old_decay, old_ramp=self.old_ramp, guidance=False)

    def terms(self, batch: Batch) -> Iterator[LossTerm]:
        """With z the clean latent, A its advantage and <.> the mean over values:

        p    = 1/2 + A / 10
        v+-  = v_old +- beta (v - v_old)
        E(u) = <(x - t u - z)^2> / stopgrad <|x - t u - z|>
        loss = 5 [p E(v+) + (1 - p) E(v-)] / beta + kl_weight <(v - v_ref)^2>
        """
        assert batch.old is not None
        data = batch.trajectory.latents
        optimality = 0.5 + batch.advantages / (2 * MAX_ADVANTAGE)
        for t in draw_times(batch.noise, self.draws, self.min_time, batch.shift):
            x = add_noise(data, batch.noise(), t)
            old, frozen = batch.old(x, t).float(), batch.reference and batch.reference(x, t)
            new = batch.policy(x, t).float()
            change = self.beta * (new - old)
            positive = _normalised(x - per_sample(t, x) * (old + change) - data)
            negative = _normalised(x - per_sample(t, x) * (old - change) - data)
            loss = MAX_ADVANTAGE * (optimality * positive + (1 - optimality) * negative) / self.beta
            statistics = {"distance_to_old": reduce((new - old) ** 2, "mean")}
            if frozen is not None:
                statistics["kl"] = reduce((new - frozen) ** 2, "mean")
                loss = loss + self.kl_weight * statistics["kl"]
            yield LossTerm(loss / self.draws, statistics)


def _normalised(error: Tensor) -> Tensor:
    return reduce(error**2, "mean") / reduce(error.detach().abs(), "mean").clamp(min=SMALLEST_ERROR)
