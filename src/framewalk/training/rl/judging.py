"""Asking a judge about a rollout's groups, and ranking each group by its answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from framewalk import preferences
from framewalk.data import Task
from framewalk.preferences.diagnostics import diagnose
from framewalk.preferences.graphs import Graph, stack_graphs
from framewalk.rewards.judges import Judge, UnusableAnswerError
from framewalk.rewards.judges.judge import ask_pairs, ask_ratings
from framewalk.runtime import ranks
from framewalk.settings.config import Config
from framewalk.storage.files import write_json


class PreferencesConfig(Config):
    """How a judge's answers become advantages."""

    method: preferences.Method = "rap-walk"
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
            return Graph(name, ask_pairs(self.judge, excerpts, task))
        except UnusableAnswerError as error:
            return str(error)

    def rank(self, graphs: Sequence[Graph]) -> tuple[Tensor, dict[str, float]]:
        """The judge's advantages (groups, size), and metrics of how tangled its answers were."""
        pairwise, scores = stack_graphs(graphs)
        advantages = preferences.advantages(self.settings.method, pairwise, scores, self.settings.walk)
        diagnostics = {} if pairwise is None else diagnose(pairwise, advantages)
        return torch.from_numpy(advantages), {f"judge/{name}": float(own.mean()) for name, own in diagnostics.items()}
