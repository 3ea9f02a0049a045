"""How a generated video is scored: by its kind of task, and by the chosen reward."""

from collections.abc import Sequence
from typing import Any

from framewalk.data import Task, kind_of
from framewalk.models.model import Card
from framewalk.rewards import RewardConfig, score_group
from framewalk.rewards.judges import UnusableAnswerError
from framewalk.rewards.needs import check_needs, unmet_needs
from framewalk.runtime.progress import warn
from framewalk.storage.results import Outcome
from framewalk.verifier.verdict import fingerprint
from framewalk.video import Pixels


class Scorer:
    def __init__(self, config: RewardConfig | None = None) -> None:
        self.config = config or RewardConfig()
        self.reward, self._needs = self.config.build(), self.config.needs

    @property
    def settings(self) -> dict[str, Any]:
        reward = self.config.model_dump(mode="json", include={"name", "options"})
        return {"verifier": fingerprint(self.config.tolerances, self.config.weights), "reward": reward}

    def measure(self, videos: Sequence[Pixels], task: Task) -> list[Outcome]:
        """By the task's own measures, and by the reward only if it has none."""
        return self._by_kind(videos, task) if kind_of(task).has_measures else self(videos, task)

    def _by_kind(self, videos: Sequence[Pixels], task: Task) -> list[Outcome]:
        return kind_of(task).outcomes(videos, task, self.config.tolerances, self.config.weights)

    def __call__(self, videos: Sequence[Pixels], task: Task) -> list[Outcome]:
        outcomes = self._by_kind(videos, task)
        if self.config.is_verifier or not is_rewarded(task, self._needs):  # the verifier has been asked already
            return outcomes
        return self._rewarded(outcomes, videos, task)

    def _rewarded(self, outcomes: Sequence[Outcome], videos: Sequence[Pixels], task: Task) -> list[Outcome]:
        """A video that a judge cannot grade gets the lowest grade, or else it would drop out of the mean."""
        try:
            scores = score_group(self.reward, videos, task)
        except UnusableAnswerError as error:
            if len(videos) > 1:
                return [self._rewarded([own], [video], task)[0] for own, video in zip(outcomes, videos, strict=True)]
            return [outcomes[0].model_copy(update={"reward": 0.0, "description": str(error)})]
        return [
            outcome.model_copy(update={"reward": score.value, "parts": dict(score.parts)})
            for outcome, score in zip(outcomes, scores, strict=True)
        ]


def is_rewarded(task: Task, needs: frozenset[str]) -> bool:
    """The default reward needs a level, and must not stop SFT on plain clips. Their videos go without a reward."""
    return "level" not in unmet_needs(needs, task)


def is_scored(task: Task, reward: RewardConfig) -> bool:
    return kind_of(task).has_measures or is_rewarded(task, reward.needs)


def check_held_out(tasks: Sequence[Task], card: Card, reward: RewardConfig) -> None:
    """Refuse tasks that could not be sampled or scored, before a model is loaded."""
    needs = reward.needs
    for task in tasks:
        card.check_start(has_picture=task.image is not None)
        kind_of(task).check(task, card.data)
        if is_rewarded(task, needs):
            check_needs(needs, task)
    if not any(is_scored(task, reward) for task in tasks):
        warn("the held-out tasks have no levels, so their videos get no score. Set reward.name to score them.")
