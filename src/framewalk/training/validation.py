"""Scoring a run's model on held-out tasks, and keeping the best one so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from framewalk.datasets import Task
from framewalk.evaluation.policy import evaluate
from framewalk.evaluation.scorer import Scorer
from framewalk.models.model import Model
from framewalk.models.store import save_model
from framewalk.runtime import ranks
from framewalk.settings.config import Config
from framewalk.storage.files import read_json
from framewalk.storage.results import METRICS, Results
from framewalk.storage.runs import Run

VERSION = 1


class ValidationConfig(Config):
    """Scoring on tasks that neither training nor `eval` uses."""

    levels: int = Field(128, ge=1, le=100_000)
    """At most this many."""
    every: int = Field(0, ge=0)
    """Steps between scorings. At 0, only the finished model is scored."""


@dataclass(frozen=True)
class Validation:
    run: Run
    model: Model
    tasks: Sequence[Task]
    scorer: Scorer
    seed: int

    def results(self, name: str, out: Path | None = None) -> Results:
        return evaluate(self.model, self.tasks, self.scorer, name=name, seed=self.seed, out=out)

    def check(self, step: int) -> dict[str, float | None]:
        """The metrics of the model as it is. Its videos replace those of the last check."""
        results = self.results(f"step {step}", self.run.results_file("latest"))
        self.keep_if_best(results, step)
        means = {metric: getattr(results.summary, metric) for metric in (*METRICS, "reward")}
        if interval := results.summary.intervals.get(self.scorer.headline):
            means |= {"score": means[self.scorer.headline], "margin": (interval[1] - interval[0]) / 2}
        return {f"validation/{metric}": mean for metric, mean in means.items() if mean is not None}

    def keep_if_best(self, results: Results, step: int) -> None:
        """Of equal scores, the later model is kept."""
        score, record = getattr(results.summary, self.scorer.headline), self.run.best / "validation.json"
        if score is not None and ranks.on_main(lambda: not record.is_file() or score >= read_json(record)["score"]):
            save_model(self.model, self.run.best, validation={"version": VERSION, "step": step, "score": score})
