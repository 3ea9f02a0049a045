"""A cheaper best of K: every candidate takes the first few denoising steps, and only the best takes the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor

from framewalk.evaluation.chain import Chain
from framewalk.evaluation.scorer import Scorer
from framewalk.flow.sampler import denoise
from framewalk.flow.schedule import time_grid
from framewalk.models.model import Model
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import check_number
from framewalk.storage.results import Outcome
from framewalk.video import Pixels


class Merit(NamedTuple):
    """What videos are chosen by."""

    is_solved: bool = False
    score: float = -math.inf
    """The task's own measure, or else the reward."""

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        score = next(iter(outcome.measures.values()), outcome.reward)
        return cls(bool(outcome.solved), -math.inf if score is None else score)


@dataclass(frozen=True)
class Screening:
    candidates: int
    steps: int
    """Denoising steps before the candidates are scored."""
    scorer: Scorer

    def cost(self, all_steps: int) -> float:
        """Denoising steps, as a share of those that finishing every candidate takes."""
        return (self.candidates * self.steps + all_steps - self.steps) / (self.candidates * all_steps)

    @torch.no_grad()
    def next_clips(self, model: Model, chains: Sequence[Chain]) -> list[Pixels]:
        """A candidate is judged by its clean estimate x - t v, joined to the clips before it."""
        times = time_grid(model.card.sampler.steps, model.card.sampler.shift)
        condition = model.condition([chain.next_task for chain in chains])
        velocity = model.velocity(condition)
        last, following = times[self.steps - 1 : self.steps + 1]
        best: dict[int, tuple[Merit, Tensor]] = {}
        for draw in range(self.candidates):
            noise = model.noise(condition, [chain.next_seed(draw) for chain in chains])()
            before = denoise(velocity, noise, times[: self.steps])
            estimate = denoise(velocity, before, [last, 0.0])
            # An Euler step runs straight towards the estimate, so the next latent costs no further pass.
            after = estimate.lerp(before, following / last)
            for place, (chain, clip) in enumerate(zip(chains, model.decode(estimate, condition), strict=True)):
                merit = Merit.of(self.scorer.measure([chain.joined(clip)], chain.task)[0])
                if place not in best or merit > best[place][0]:
                    best[place] = merit, after[place]
        chosen = torch.stack([latent for _, latent in best.values()])
        return list(model.decode(denoise(velocity, chosen, times[self.steps :]), condition))


def check_screening(steps: int | None, best_of: int, all_steps: int) -> None:
    if steps is None:
        return
    check_number("screen", steps, 1, 1000)
    if best_of < 2:
        raise FramewalkError("--screen chooses among candidates, and there is only one. Add --best-of, as in 8.")
    if steps >= all_steps:
        raise FramewalkError(f"--screen is {steps}, of the sampler's {all_steps} steps, so it saves nothing. Lower it.")
