"""A cheaper best of K: every candidate takes the first few denoising steps, and only the promising take the rest."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from statistics import fmean
from typing import NamedTuple, Self

import torch
from torch import Tensor

from framewalk.evaluation.chain import Chain
from framewalk.evaluation.scorer import Scorer
from framewalk.flow.sampler import denoise
from framewalk.flow.schedule import time_grid
from framewalk.models.model import Model
from framewalk.models.policy import Condition
from framewalk.runtime import ranks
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


class _Candidate(NamedTuple):
    merit: Merit
    latent: Tensor
    """(C, F, h, w), after the first steps."""


@dataclass(frozen=True)
class Screening:
    candidates: int
    steps: int
    """Denoising steps before the candidates are scored."""
    scorer: Scorer
    _finished: defaultdict[tuple[int, ...], list[int]] = field(default_factory=lambda: defaultdict(list))
    """By a video's seed: how many candidates were finished for each of its clips."""

    def cost(self, seed: Sequence[int], all_steps: int) -> float:
        """A video's denoising steps, as a share of those that finishing every candidate takes."""
        finished = fmean(self._finished[tuple(seed)])
        return (self.candidates * self.steps + finished * (all_steps - self.steps)) / (self.candidates * all_steps)

    @torch.no_grad()
    def next_clips(self, model: Model, chains: Sequence[Chain]) -> list[Pixels]:
        """Each chain's candidates are finished in order of promise, until one holds. Failing that, it gets the best."""
        times = time_grid(model.card.sampler.steps, model.card.sampler.shift)
        condition = model.condition([chain.next_task for chain in chains])
        ranked = self._rank(model, chains, condition, times)
        finished: list[list[tuple[Merit, Pixels]]] = [[] for _ in chains]
        waiting = set(range(len(chains)))
        for turn in range(self.candidates):
            for places, is_real in ranks.batches(sorted(waiting), len(chains), model.spare(0)):
                latents = torch.stack([ranked[place][turn].latent for place in places])
                latents = denoise(model.velocity(condition[places]), latents, times[self.steps :])
                for place, clip in zip(places, model.decode(latents, condition[places]), strict=True):
                    if is_real:
                        outcome = self._measure(chains[place], clip)
                        finished[place].append((Merit.of(outcome), clip))
                        if _holds(outcome, is_last=chains[place].clips + 1 == model.card.data.chain):
                            waiting.remove(place)
        for chain, own in zip(chains, finished, strict=True):
            self._finished[tuple(chain.seed)].append(len(own))
        return [
            max(own, key=itemgetter(0))[1] if place in waiting else own[-1][1] for place, own in enumerate(finished)
        ]

    def _rank(
        self, model: Model, chains: Sequence[Chain], condition: Condition, times: Sequence[float]
    ) -> list[list[_Candidate]]:
        """Each chain's candidates, the most promising first. They are judged by their clean estimates x - t v."""
        velocity, (last, following) = model.velocity(condition), times[self.steps - 1 : self.steps + 1]
        candidates: list[list[_Candidate]] = [[] for _ in chains]
        for draw in range(self.candidates):
            noise = model.noise(condition, [chain.next_seed(draw) for chain in chains])()
            before = denoise(velocity, noise, times[: self.steps])
            estimate = denoise(velocity, before, [last, 0.0])
            # An Euler step runs straight towards the estimate, so the next latent costs no further pass.
            after = estimate.lerp(before, following / last)
            for own, chain, clip, latent in zip(
                candidates, chains, model.decode(estimate, condition), after, strict=True
            ):
                own.append(_Candidate(Merit.of(self._measure(chain, clip)), latent))
        return [sorted(own, key=itemgetter(0), reverse=True) for own in candidates]

    def _measure(self, chain: Chain, clip: Pixels) -> Outcome:
        return self.scorer.measure([chain.joined(clip)], chain.task)[0]


def _holds(outcome: Outcome, is_last: bool) -> bool:
    """Whether a finished clip ends the search. With no level to solve, the most promising one does."""
    return outcome.solved is not False or not (is_last or outcome.violations)


def check_screening(steps: int | None, best_of: int, all_steps: int) -> None:
    if steps is None:
        return
    check_number("screen", steps, 1, 1000)
    if best_of < 2:
        raise FramewalkError("--screen chooses among candidates, and there is only one. Add --best-of, as in 8.")
    if steps >= all_steps:
        raise FramewalkError(f"--screen is {steps}, of the sampler's {all_steps} steps, so it saves nothing. Lower it.")
