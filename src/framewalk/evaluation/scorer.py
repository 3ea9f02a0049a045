"""How a generated video is scored: by the verifier where the task has a level, and by the chosen reward."""

from collections.abc import Sequence
from typing import Any

from framewalk.datasets import Task
from framewalk.evaluation.outcomes import to_outcome
from framewalk.rewards import RewardConfig, score_group
from framewalk.rewards.judges import UnusableAnswerError
from framewalk.runtime.progress import warn
from framewalk.storage.results import METRICS, Outcome
from framewalk.verifier.verdict import fingerprint
from framewalk.video import Pixels


class Scorer:
    def __init__(self, config: RewardConfig | None = None) -> None:
        self.config = config or RewardConfig()
        self.reward = self.config.build()

    @property
    def settings(self) -> dict[str, Any]:
        reward = self.config.model_dump(mode="json", include={"name", "options"})
        return {"verifier": fingerprint(self.config.tolerances, self.config.weights), "reward": reward}

    @property
    def headline(self) -> str:
        """The one metric that models are chosen by: exact match, unless the reward is not about puzzles."""
        return "exact" if self.config.needs_level else "reward"

    def warn_if_blind(self, tasks: Sequence[Task]) -> None:
        if self.config.needs_level and not any(task.level for task in tasks):
            warn("the held-out tasks have no levels, so their videos get no score. Set reward.name to score them.")

    def __call__(self, videos: Sequence[Pixels], task: Task) -> list[Outcome]:
        if task.level is None:
            unverified = Outcome.model_validate({"level": task.key, "description": task.prompt, **_UNKNOWN})
            outcomes = [unverified] * len(videos)
        else:
            outcomes = [to_outcome(v, task.level, task.key) for v in self.config.verifier.verifier(task).group(videos)]
        if self.config.name == "puzzle" or (self.config.needs_level and task.level is None):
            return outcomes
        try:
            changes = [{"reward": s.value, "parts": dict(s.parts)} for s in score_group(self.reward, videos, task)]
        except UnusableAnswerError as error:
            changes = [{"reward": None, "description": str(error)}] * len(videos)
        return [outcome.model_copy(update=change) for outcome, change in zip(outcomes, changes, strict=True)]


_UNKNOWN = dict.fromkeys((*METRICS, "reward"))
