"""Any reward as the score, or the measures of a kind of task, or both."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from framewalk.data import Task, kind_of
from framewalk.data.kinds.registry import get_kind
from framewalk.rewards import Reward, RewardConfig, score_group
from framewalk.rewards.judges.judge import UnusableAnswerError
from framewalk.runtime.errors import FramewalkError
from framewalk.scoring.videos.by_verifier import ByVerifier
from framewalk.scoring.videos.method import Method
from framewalk.storage.results import Outcome
from framewalk.verifier import RewardWeights, Tolerances
from framewalk.video import Pixels, VideoFile


class ByReward(Method):
    """The reward may hold a model, so it is built at its first use, and stays in this process."""

    takes_workers = False

    def __init__(self, config: RewardConfig | None, kind: str | None = None) -> None:
        self._reward: Callable[[], Reward] | None = cache(config.check()) if config else None
        self.needs = config.needs if config else frozenset()
        self.settings = {"reward": config.model_dump(mode="json", include={"name", "options"})} if config else {}
        self.settings |= {"kind": kind} if kind else {}
        self.is_repeatable = not kind and config is not None and config.is_built_in

    def outcomes(self, task: Task, videos: Sequence[Path]) -> Iterator[Outcome]:
        failed = {"level": task.key, "status": "unreadable", "reward": 0 if self._reward else None}
        for video in videos:
            try:
                frames = np.stack(list(VideoFile(video)))
            except FramewalkError as error:
                yield Outcome.model_validate(failed | {"description": str(error)})
                continue
            try:
                yield self._outcome(frames, task)
            except UnusableAnswerError as error:
                yield Outcome.model_validate(failed | {"description": f"{video}: {error}"})

    def _outcome(self, frames: Pixels, task: Task) -> Outcome:
        outcome = Outcome(level=task.key, description="")
        if "kind" in self.settings:
            [outcome] = kind_of(task).outcomes([frames], task, Tolerances(), RewardWeights())
        if self._reward:
            [score] = score_group(self._reward(), [frames], task)
            outcome.reward, outcome.parts = score.value, dict(score.parts)
        return outcome


def method_for(reward: RewardConfig, kind: str | None) -> Method:
    """The verifier, unless another reward is named, or the tasks' kind has measures of its own."""
    if kind and kind.lower() != "puzzles" and get_kind(kind).has_measures:
        return ByReward(None if reward.is_verifier else reward, kind)
    return ByVerifier(reward.tolerances, reward.weights) if reward.is_verifier else ByReward(reward)
