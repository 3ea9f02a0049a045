"""Flow-GRPO: the clipped surrogate with a closed-form KL penalty."""

from collections.abc import Iterator
from typing import Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from framewalk.flow.objective import Batch, LossTerm, Needs
from framewalk.flow.sampler import Transition
from framewalk.flow.steps import Gaussian, Reduction, reduce
from framewalk.settings.config import Config

SUITABLE_CLIP_RANGE = {"mean": 1e-4, "sum": 0.2}
GUARD_CLIP_RANGE = 2e-6
# exp overflows fp32 near 88, and a summed log-ratio can get there.
MAX_LOG_RATIO = 20.0


class FlowGrpo(Config):
    """Flow-GRPO."""

    name: Literal["flow-grpo"] = "flow-grpo"
    """Policy gradients through a noisy sampler."""
    log_prob: Reduction = "mean"
    """Average or add a step's log-probability, and its KL, over the latent's values."""
    guard: bool = False
    """Use GRPO-Guard's ratio, which has no bias and the same scale at every step."""
    clip_range: float | None = Field(None, gt=0, lt=1)
    """The ratio is clipped to 1 +- this. Unset, 1e-4 under `mean`, 0.2 under `sum` and 2e-6 with `guard`."""
    kl_weight: float = Field(0.04, ge=0)
    """The weight of the KL to the frozen starting model. At 0 that model is not run."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.guard and self.log_prob == "sum":
            raise ValueError("GRPO-Guard's ratio is a mean. Set log_prob to mean, or guard to false.")
        return self

    @property
    def needs(self) -> Needs:
        return Needs(transitions=True, reference=self.kl_weight > 0)

    def terms(self, batch: Batch) -> Iterator[LossTerm]:
        """One term per stochastic step: (surrogate + kl_weight * KL) / number of steps.

        GRPO-Guard also divides the surrogate by the step's length h.
        """
        suitable = GUARD_CLIP_RANGE if self.guard else SUITABLE_CLIP_RANGE[self.log_prob]
        clip_range = self.clip_range or suitable
        advantages, transitions = batch.advantages, batch.trajectory.transitions
        for stored in transitions:
            transition = stored.map(lambda tensor: tensor.to(advantages.device))
            frozen = batch.reference and transition.replay(batch.reference)
            new = transition.replay(batch.policy)
            excess = torch.expm1(self._log_ratio(new, transition).clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO))
            loss = clipped_surrogate(excess, advantages, clip_range)
            if self.guard:
                times = transition.dynamics.times
                loss = loss / (times[transition.index] - times[transition.index + 1])
            statistics = {
                "ratio_minus_1": excess,
                "ratio_drift": excess.abs(),
                "far_from_one": excess.abs() > min(clip_range, suitable),
                "clipped_high": (excess > clip_range) & (advantages > 0),
                "clipped_low": (excess < -clip_range) & (advantages < 0),
                "kl_to_old": reduce(new.kl(transition.sampled_from), self.log_prob),
            }
            if frozen is not None:
                statistics["kl"] = reduce(new.kl(frozen), self.log_prob)
                loss = loss + self.kl_weight * statistics["kl"]
            maxima = {}
            if batch.is_first_update:  # the ratio should still be 1
                maxima["replay_mismatch"], statistics["replay_far_share"] = excess.abs(), statistics["far_from_one"]
            yield LossTerm(loss / len(transitions), statistics, maxima)

    def _log_ratio(self, new: Gaussian, transition: Transition) -> Tensor:
        """(B,). GRPO-Guard's is mean (mean_new - mean_old) e, with e the standard noise that the step drew."""
        old, after = transition.sampled_from, transition.after
        if self.guard:
            return reduce((new.mean - old.mean) * (after - old.mean) / old.std, "mean")
        # Subtract before reducing: a sum over millions of values has no digits left for the difference.
        return reduce(new.log_prob(after) - old.log_prob(after), self.log_prob)


def clipped_surrogate(excess: Tensor, advantages: Tensor, clip_range: float) -> Tensor:
    """max(-A r, -A clip(r, 1 - c, 1 + c)), from r - 1 and A, both (B,).

    It works on r - 1 because fp32 resolves only 1e-7 near 1, and c can be 1e-6.
    """
    worse = torch.maximum(-advantages * excess, -advantages * excess.clamp(-clip_range, clip_range))
    return worse - advantages
