"""Scoring a run's model on held-out tasks, and keeping the best one so far."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from framewalk.data import Task
from framewalk.evaluation.policy import evaluate
from framewalk.evaluation.scorer import Scorer
from framewalk.models.model import Model
from framewalk.models.store import save_model
from framewalk.rewards import RewardConfig
from framewalk.runtime import ranks
from framewalk.runtime.progress import warn
from framewalk.settings.config import Config
from framewalk.storage import migrations
from framewalk.storage.files import check_version, read_json
from framewalk.storage.results import METRICS, Results
from framewalk.storage.runs import Run, free_path
from framewalk.training.session.videos import Videos, keep_validation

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

    def record(self, name: str, step: int) -> tuple[Results, Videos]:
        """Score the model into the results `start`, `latest` or `final`, and keep what is worth keeping."""
        file = self.run.results_file(name)
        title = f"step {step}" if name == "latest" else name
        results = evaluate(self.model, self.tasks, self.scorer, name=title, seed=self.seed, out=file)
        self.keep_if_best(results, step)
        return results, ranks.on_main(lambda: keep_validation(self.run, step, results, file.parent))

    def check(self, step: int) -> tuple[dict[str, float | None], Videos]:
        """The metrics of the model as it is, and a few of its videos."""
        results, videos = self.record("latest", step)
        summary = results.summary
        means = {metric: summary.mean(metric) for metric in (*METRICS, "reward")}
        means |= {f"measure/{name}": mean for name, mean in summary.measures.items()}
        means["motion"] = summary.motion
        if interval := summary.intervals.get(summary.headline):
            means |= {"score": summary.mean(summary.headline), "margin": (interval[1] - interval[0]) / 2}
        return {f"validation/{metric}": mean for metric, mean in means.items() if mean is not None}, videos

    def keep_if_best(self, results: Results, step: int) -> None:
        """Of equal scores, the later model is kept."""
        measure = results.summary.headline
        score = results.summary.mean(measure)
        if score is not None and ranks.on_main(lambda: score >= self._score_to_beat(measure)):
            record = {"version": VERSION, "step": step, "measure": measure, "score": score}
            save_model(self.model, self.run.best, validation=record)

    def _score_to_beat(self, measure: str) -> float:
        best = read_best(self.run, self.scorer.config)
        if best is None:
            return -math.inf
        if best["measure"] != measure:
            kept = self.run.best.rename(free_path(self.run.path / "best-earlier"))
            warn(f"best/ was chosen by {best['measure']}, and from now on is by {measure}. The old one is in {kept}.")
            return -math.inf
        return best["score"]


def read_best(run: Run, reward: RewardConfig) -> dict[str, Any] | None:
    """The step, the measure and the score of the run's best/."""
    file = run.best / "validation.json"
    if not file.is_file():
        return None
    check_version(record := read_json(file), VERSION, file)
    return migrations.best(record, reward.name)
