"""From videos to advantages: by a reward, by a judge's preferences, or by both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from framewalk.data import Task
from framewalk.flow.advantages import group_advantages
from framewalk.preferences.graphs import Graph
from framewalk.preferences.matrix import MIN_SPREAD
from framewalk.rewards import Reward, Score, score_group
from framewalk.rewards.judges import UnusableAnswerError
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError, SharedError, suggest
from framewalk.runtime.progress import warn
from framewalk.scoring.results.statistics import mean_parts
from framewalk.training.rl.judging import Judging
from framewalk.training.session.videos import RolloutLogger
from framewalk.video import Pixels

Schedule = Mapping[int, Mapping[str, float]]
"""For some steps, a weight for each part of the reward."""


@dataclass(frozen=True)
class ScoredVideo:
    """What is kept of one video."""

    score: Score | None = None
    excerpt: Any = None
    """What the judge keeps."""
    problem: str | None = None
    """Why a VLM could not score it. Its group is left out."""
    failure: str | None = None
    """Why the run must stop."""


@dataclass(frozen=True)
class Assessment:
    advantages: Tensor
    """(groups, size)."""
    is_trained: Tensor
    """(groups, size)."""
    has_signal: list[bool]
    """For each group: whether its videos differ in merit."""
    rewards: list[float | None]
    """For each group: its mean. None if there is no reward, or if the group was left out."""
    metrics: dict[str, float]


@dataclass(frozen=True)
class Feedback:
    """`score` runs on the rank that made the videos, and `assess` on all ranks once they have every score."""

    reward: Reward | None
    judging: Judging | None = None
    min_spread: float | None = None
    schedule: Schedule | None = None
    successes: str | None = None
    logger: RolloutLogger | None = None

    def score(self, videos: Sequence[Pixels], task: Task) -> list[ScoredVideo]:
        nothing = [None] * len(videos)
        try:
            excerpts = self.judging.judge.look(videos, task) if self.judging else nothing
            scores = nothing if self.reward is None else score_group(self.reward, videos, task)
        except UnusableAnswerError as error:
            self._show(task, videos, nothing)
            return [ScoredVideo(problem=str(error))] * len(videos)
        except FramewalkError as error:
            if ranks.count() == 1:
                raise
            return [ScoredVideo(failure=str(error))] * len(videos)  # the other ranks are still sampling
        self._show(task, videos, scores)
        return [ScoredVideo(score, excerpt) for score, excerpt in zip(scores, excerpts, strict=True)]

    def _show(self, task: Task, videos: Sequence[Pixels], scores: Sequence[Score | None]) -> None:
        if self.logger:
            self.logger.see(task, videos, scores)

    def assess(
        self, tasks: Sequence[Task], scored: Sequence[ScoredVideo], step: int, is_retry: bool = False
    ) -> Assessment:
        if failure := next((video.failure for video in scored if video.failure), None):
            raise SharedError(failure)
        size = len(scored) // len(tasks)
        groups = [scored[start : start + size] for start in range(0, len(scored), size)]

        usable, graphs = self._usable_groups(tasks, groups, step, is_retry)
        scores = [video.score for group in usable for video in groups[group] if video.score]
        advantages = torch.zeros(len(groups), size, dtype=torch.float64)
        mean_rewards: dict[int, float] = {}
        metrics: dict[str, float] = {}

        if scores:
            rewards = self._rewards(scores, step).view(-1, size)
            advantages[usable] = group_advantages(rewards, self.min_spread or 0)
            advantages[[group for group in usable if self._is_tie(groups[group])]] = 0
            mean_rewards = dict(zip(usable, rewards.mean(dim=1).tolist(), strict=True))
            metrics |= _reward_metrics(rewards, scores)

        if self.judging:
            judged, diagnostics = self.judging.rank(graphs)
            advantages[usable] = _mix(advantages[usable], judged, self.judging.settings.weight)
            metrics |= diagnostics

        if self.logger:
            self.logger.rank(advantages)

        has_signal = advantages.any(dim=1)
        is_trained = has_signal[:, None].expand(-1, size)
        if self.successes:
            is_success = torch.zeros_like(advantages, dtype=torch.bool)
            is_success[usable] = _part(scores, self.successes).view(-1, size) >= 1
            is_trained = _one_success_each(is_success, advantages)
            advantages = is_trained.double()

        metrics["groups_without_signal"] = 1 - is_trained.any(dim=1).sum().item() / len(groups)
        if self.judging or len(usable) < len(groups):
            metrics["groups_unusable"] = (len(groups) - len(usable)) / len(groups)
        by_group = [mean_rewards.get(group) for group in range(len(groups))]
        return Assessment(advantages.float(), is_trained, has_signal.tolist(), by_group, metrics)

    def _is_tie(self, group: Sequence[ScoredVideo]) -> bool:
        """A reward may know that a group's differences are chance, which standardising would blow up."""
        is_tie = getattr(self.reward, "is_tie", None)
        return bool(self.min_spread is None and is_tie and is_tie([video.score for video in group]))

    def _usable_groups(
        self, tasks: Sequence[Task], groups: Sequence[Sequence[ScoredVideo]], step: int, is_retry: bool
    ) -> tuple[list[int], list[Graph]]:
        """Those that the reward and the judge could both answer for, and the judge's graph of each."""
        problems, excerpts = {}, {}
        for number, group in enumerate(groups):
            if problem := next((video.problem for video in group if video.problem), None):
                problems[number] = problem
            else:
                excerpts[number] = [video.excerpt for video in group]
        graphs, unanswered = self.judging.ask(tasks, excerpts, step, is_retry) if self.judging else ([], {})
        problems |= unanswered
        if len(problems) == len(groups):
            raise SharedError(f"No group of step {step} got usable answers. {problems[0]}")
        if problems:
            warn(f"step {step} leaves out {len(problems)} of {len(groups)} groups. {problems[min(problems)]}")
        return [number for number in range(len(groups)) if number not in problems], graphs

    def _rewards(self, scores: Sequence[Score], step: int) -> Tensor:
        """(videos,). Under a schedule, the weights run straight from each of its steps to the next."""
        if not self.schedule:
            return torch.tensor([score.value for score in scores], dtype=torch.float64)
        steps = sorted(self.schedule)
        rewards = torch.zeros(len(scores), dtype=torch.float64)
        for part in sorted({part for weights in self.schedule.values() for part in weights}):
            weight = np.interp(step, steps, [self.schedule[at].get(part, 0) for at in steps])
            rewards += float(weight) * _part(scores, part)
        return rewards


def _reward_metrics(rewards: Tensor, scores: Sequence[Score]) -> dict[str, float]:
    parts = mean_parts([score.parts for score in scores])
    return {"reward": rewards.mean().item()} | {f"reward/{part}": mean for part, mean in parts.items()}


def _mix(rewarded: Tensor, judged: Tensor, judge_weight: float) -> Tensor:
    """(1 - w) A_reward + w A_judge, standardised again. All are (groups, size)."""
    return group_advantages(rewarded.lerp(judged, judge_weight), MIN_SPREAD)


def _part(scores: Sequence[Score], name: str) -> Tensor:
    """(videos,)."""
    known = {part for score in scores for part in score.parts}
    if name not in known:
        raise SharedError(f"The reward has no part '{name}'. {suggest(name, known) if known else 'It has none.'}")
    return torch.tensor([score.parts.get(name, 0) for score in scores], dtype=torch.float64)


def _one_success_each(is_success: Tensor, advantages: Tensor) -> Tensor:
    """Of each row of (groups, size), the best success, or the first of equals.

    A group's successes are nearly the same video, and training on all would favour the easy levels.
    """
    chosen = advantages.masked_fill(~is_success, -torch.inf).argmax(dim=1, keepdim=True)
    return is_success & (torch.arange(is_success.shape[1]) == chosen)
