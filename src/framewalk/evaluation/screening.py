"""A cheaper best of K: every candidate takes the first few denoising steps, and only the promising take the rest."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from framewalk.evaluation.episodes import Drawn, Episode
from framewalk.evaluation.scorer import Scorer
from framewalk.flow.sampler import Trajectory, denoise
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
    def draw(self, model: Model, episodes: Sequence[Episode], condition: Condition) -> Drawn:
        """An episode's candidates are finished in order of promise, until one holds. If none does, it gets the best."""
        times = time_grid(model.card.sampler.steps, model.card.sampler.shift)
        ranked = self._rank(model, episodes, condition, times)
        finished: list[list[tuple[Merit, Tensor, Pixels]]] = [[] for _ in episodes]
        waiting = set(range(len(episodes)))
        for turn in range(self.candidates):
            for places, is_real in ranks.batches(sorted(waiting), len(episodes), model.spare(0)):
                latents = torch.stack([ranked[place][turn].latent for place in places])
                latents = denoise(model.velocity(condition[places]), latents, times[self.steps :]).cpu()
                clips = model.decode(latents, condition[places]) if is_real else ()
                for place, latent, clip in zip(places, latents, clips, strict=is_real):
                    outcome = self._measure(episodes[place], clip)
                    finished[place].append((Merit.of(outcome), latent, clip))
                    if _holds(outcome, is_last=episodes[place].would_end(clip)):
                        waiting.remove(place)
        for episode, own in zip(episodes, finished, strict=True):
            self._finished[tuple(episode.seed)].append(len(own))
        kept = [max(own, key=itemgetter(0)) if place in waiting else own[-1] for place, own in enumerate(finished)]
        return Drawn(Trajectory(torch.stack([latent for _, latent, _ in kept]), []), [clip for *_, clip in kept])

    def _rank(
        self, model: Model, episodes: Sequence[Episode], condition: Condition, times: Sequence[float]
    ) -> list[list[_Candidate]]:
        """Each episode's candidates, the most promising first. They are judged by their clean estimates x - t v."""
        velocity, (last, following) = model.velocity(condition), times[self.steps - 1 : self.steps + 1]
        candidates: list[list[_Candidate]] = [[] for _ in episodes]
        for draw in range(self.candidates):
            noise = model.noise(condition, [episode.next_seed(draw) for episode in episodes])()
            before = denoise(velocity, noise, times[: self.steps])
            estimate = denoise(velocity, before, [last, 0.0])
            # An Euler step runs straight towards the estimate, so the next latent costs no further pass.
            after = estimate.lerp(before, following / last)
            for own, episode, clip, latent in zip(
                candidates, episodes, model.decode(estimate, condition), after, strict=True
            ):
                own.append(_Candidate(Merit.of(self._measure(episode, clip)), latent))
        return [sorted(own, key=itemgetter(0), reverse=True) for own in candidates]

    def _measure(self, episode: Episode, clip: Pixels) -> Outcome:
        return self.scorer.measure([np.concatenate([*episode.frames, episode.new_frames(clip)])], episode.task)[0]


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
