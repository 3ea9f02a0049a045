"""Asking a judge about a rollout's groups, and ranking each group by its answers."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from framewalk import preferences
from framewalk.data import Task
from framewalk.preferences.diagnostics import diagnose
from framewalk.preferences.graphs import Graph, stack_graphs
from framewalk.preferences.ring import complete, first_place_liking, ring_questions
from framewalk.rewards.judges import Judge, UnusableAnswerError
from framewalk.rewards.judges.judge import ask_pairs, ask_ratings
from framewalk.runtime import ranks
from framewalk.settings.config import Config
from framewalk.storage.files import write_json


class PreferencesConfig(Config):
    """How a judge's answers become advantages."""

    method: preferences.Method = "rap-walk"
    ring: int | None = Field(None, ge=1)
    """Show each video first against only the next so many of a shuffled ring, and work out the other pairs. With 3,
    a group of 12 takes 36 questions. Unset, every pair is asked in both orders, which takes 132."""
    weight: float = Field(1.0, gt=0, le=1)
    """The judge's share of the advantage. The reward has the rest; at 1 it is used only in validation."""
    walk: preferences.WalkSettings = preferences.WalkSettings()


@dataclass(frozen=True)
class Judging:
    judge: Judge
    settings: PreferencesConfig
    folder: Path | None = None
    """Where each step's answers are kept."""

    def ask(
        self, tasks: Sequence[Task], excerpts: Mapping[int, Sequence[Any]], step: int, is_retry: bool = False
    ) -> tuple[list[Graph], dict[int, str]]:
        """Share the groups out over the ranks. Returns the graphs, and by group why the others have none."""
        suffix = "-retry" if is_retry else ""

        def ask_own_share() -> list[Graph | str]:
            own = ranks.share(list(excerpts))
            return [self._ask(f"step-{step}{suffix}/{n}/{tasks[n].key}", excerpts[n], tasks[n]) for n in own]

        answers = dict(zip(excerpts, ranks.together(ask_own_share), strict=True))
        graphs = {group: answer for group, answer in answers.items() if isinstance(answer, Graph)}
        problems = {group: answer for group, answer in answers.items() if isinstance(answer, str)}
        if self.folder and ranks.is_main():
            judge = type(self.judge).__name__
            records = [graph.to_record(judge=judge, prompt=tasks[group].prompt) for group, graph in graphs.items()]
            write_json(self.folder / f"step-{step:08d}{suffix}.json", records)
        return list(graphs.values()), problems

    def _ask(self, name: str, excerpts: Sequence[Any], task: Task) -> Graph | str:
        try:
            if self.settings.method == "pointwise":
                return Graph(name, None, ask_ratings(self.judge, excerpts, task))
            rng = np.random.default_rng(zlib.crc32(name.encode()))
            answers = ask_pairs(self.judge, excerpts, task, ring_questions(len(excerpts), self.settings.ring, rng))
            return Graph(name, complete(answers), answers=answers)
        except UnusableAnswerError as error:
            return str(error)

    def rank(self, graphs: Sequence[Graph]) -> tuple[Tensor, dict[str, float]]:
        """The judge's advantages (groups, size), and metrics of how tangled its answers were."""
        pairwise, scores = stack_graphs(graphs)
        advantages = preferences.advantages(self.settings.method, pairwise, scores, self.settings.walk)
        diagnostics = {} if pairwise is None else diagnose(pairwise, advantages)
        metrics = {name: float(own.mean()) for name, own in diagnostics.items()} | {"questions": advantages.shape[1]}
        if answers := [graph.answers for graph in graphs if graph.answers is not None]:
            metrics["questions"] = int((~np.isnan(answers[0])).sum())
            metrics["first_place_liking"] = fmean(map(first_place_liking, answers))
        return torch.from_numpy(advantages), {f"judge/{name}": value for name, value in metrics.items()}
