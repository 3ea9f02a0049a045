"""From videos to advantages: by a reward, by a judge's preferences, or by both."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from framewalk import preferences
from framewalk.datasets import Task
from framewalk.flow.advantages import group_advantages
from framewalk.preferences.diagnostics import diagnose
from framewalk.preferences.graphs import Graph, stack_graphs
from framewalk.preferences.matrix import MIN_SPREAD
from framewalk.rewards import Reward, Score, score_group
from framewalk.rewards.judges import Judge, UnusableAnswerError
from framewalk.rewards.judges.judge import ask_pairs, ask_ratings
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError, suggest
from framewalk.runtime.progress import warn
from framewalk.settings.config import Config
from framewalk.storage.files import write_json
from framewalk.video import Pixels

Schedule = Mapping[int, Mapping[str, float]]
"""For some steps, a weight for each part of the reward."""


class PreferencesConfig(Config):
    """How a judge's answers become advantages."""

    method: preferences.Method = "rap-walk"
    weight: float = Field(1.0, gt=0, le=1)
    """The judge's share of the advantage. The reward has the rest; at 1 it is used only in validation."""
    walk: preferences.WalkSettings = preferences.WalkSettings()


@dataclass(frozen=True)
class Reading:
    """What is kept of one video."""

    score: Score | None
    look: Any
    problem: str | None = None
    """Why a VLM could not score it."""


@dataclass(frozen=True)
class Assessment:
    advantages: Tensor
    """(groups, size)."""
    is_trained: Tensor
    """(groups, size)."""
    has_signal: list[bool]
    """For each group: whether its videos differ in merit."""
    rewards: list[float]
    """Each group's mean, if there is a reward."""
    metrics: dict[str, float]


@dataclass(frozen=True)
class Feedback:
    """`read` runs on the rank that made the videos, and `assess` on all ranks once they have every reading."""

    reward: Reward | None
    judge: Judge | None = None
    settings: PreferencesConfig = PreferencesConfig()  # noqa: RUF009 (it is immutable)
    min_spread: float = 0.0
    schedule: Schedule | None = None
    successes: str | None = None
    graphs: Path | None = None

    def read(self, videos: Sequence[Pixels], task: Task) -> list[Reading]:
        nothing = [None] * len(videos)
        looks = self.judge.look(videos, task) if self.judge else nothing
        try:
            scores = score_group(self.reward, videos, task) if self.reward else nothing
        except UnusableAnswerError as error:
            return [Reading(None, None, str(error))] * len(videos)
        return [Reading(score, look) for score, look in zip(scores, looks, strict=True)]

    def assess(self, tasks: Sequence[Task], readings: Sequence[Reading], step: int) -> Assessment:
        """With both a reward and a judge, their advantages are mixed and standardised again."""
        size = len(readings) // len(tasks)
        groups = [readings[start : start + size] for start in range(0, len(readings), size)]
        problems = {n: r.problem for n, group in enumerate(groups) for r in group if r.problem}
        graphs = self._ask_judge(tasks, groups, problems, step)
        usable = [number for number in range(len(groups)) if number not in problems]
        if problems:
            if not usable:
                raise FramewalkError(f"No group of step {step} got usable answers. {problems[0]}")
            warn(f"step {step} leaves out {len(problems)} of {len(groups)} groups. {problems[min(problems)]}")

        advantages, metrics = torch.zeros(len(groups), size, dtype=torch.float64), {}
        scores = [r.score for number in usable for r in groups[number] if r.score]
        rewards = torch.tensor(self._values(scores, step), dtype=torch.float64).view(-1, size)
        if scores:
            advantages[usable] = group_advantages(rewards, self.min_spread)
            parts = dict.fromkeys(part for score in scores for part in score.parts)
            metrics["reward"] = rewards.mean().item()
            metrics |= {f"reward/{p}": sum(score.parts.get(p, 0) for score in scores) / len(scores) for p in parts}
        if graphs:
            judged, measures = self._rank(graphs)
            advantages[usable] = group_advantages(advantages[usable].lerp(judged, self.settings.weight), MIN_SPREAD)
            metrics |= measures
        has_signal = advantages.any(dim=1)
        is_trained = has_signal[:, None].expand(-1, size)
        if self.successes:
            is_trained = torch.zeros_like(advantages, dtype=torch.bool)
            is_trained[usable] = torch.tensor(_part(scores, self.successes)).view(-1, size) >= 1
            advantages, is_trained = _one_success_each(is_trained)
        metrics |= {"groups_without_signal": 1 - is_trained.any(dim=1).sum().item() / len(groups)}
        metrics |= {"groups_unusable": len(problems) / len(groups)} if self.judge or problems else {}
        return Assessment(advantages.float(), is_trained, has_signal.tolist(), rewards.mean(dim=1).tolist(), metrics)

    def _values(self, scores: Sequence[Score], step: int) -> list[float]:
        """Under a schedule, the weights run straight from each of its steps to the next."""
        if not (self.schedule and scores):
            return [score.value for score in scores]
        steps = sorted(self.schedule)
        parts = sorted(set(itertools.chain(*self.schedule.values())))
        weights = [np.interp(step, steps, [self.schedule[at].get(part, 0) for at in steps]) for part in parts]
        return (np.array(weights) @ [_part(scores, part) for part in parts]).tolist()

    def _ask_judge(
        self, tasks: Sequence[Task], groups: Sequence[Sequence[Reading]], problems: dict[int, str], step: int
    ) -> list[Graph]:
        """The graphs of the usable groups. The others are added to `problems`."""
        if self.judge is None:
            return []
        numbers, answers = [n for n in range(len(groups)) if n not in problems], list[Graph | str]()
        for number in ranks.share(numbers):
            name, task = f"step-{step}/{number}/{tasks[number].key}", tasks[number]
            looks = [reading.look for reading in groups[number]]
            try:
                if self.settings.method == "pointwise":
                    answers.append(Graph(name, None, ask_ratings(self.judge, looks, task)))
                else:
                    answers.append(Graph(name, ask_pairs(self.judge, looks, task)))
            except UnusableAnswerError as error:
                answers.append(str(error))
        answered = dict(zip(numbers, ranks.gather(answers), strict=True))
        problems |= {number: answer for number, answer in answered.items() if isinstance(answer, str)}
        graphs = {number: answer for number, answer in answered.items() if isinstance(answer, Graph)}
        if self.graphs and ranks.is_main():
            judge = type(self.judge).__name__
            records = [graph.to_record(judge=judge, prompt=tasks[n].prompt) for n, graph in graphs.items()]
            write_json(self.graphs / f"step-{step:08d}.json", records)
        return list(graphs.values())

    def _rank(self, graphs: Sequence[Graph]) -> tuple[Tensor, dict[str, float]]:
        pairwise, scores = stack_graphs(graphs)
        ranked = preferences.advantages(self.settings.method, pairwise, scores, self.settings.walk)
        measures = {} if pairwise is None else diagnose(pairwise, ranked)
        return torch.from_numpy(ranked), {f"judge/{name}": float(values.mean()) for name, values in measures.items()}


def _part(scores: Sequence[Score], name: str) -> list[float]:
    if not any(name in score.parts for score in scores):
        known = {part for score in scores for part in score.parts}
        raise FramewalkError(f"The reward has no part '{name}'. {suggest(name, known) if known else 'It has none.'}")
    return [score.parts.get(name, 0) for score in scores]


def _one_success_each(succeeds: Tensor) -> tuple[Tensor, Tensor]:
    """A group's successes are nearly the same video, and training on all would favour the easy levels."""
    first = succeeds & (succeeds.cumsum(dim=1) == 1)
    return first.double(), first
