"""Any reward as the score, of levels or of any other tasks."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from framewalk.data import Task
from framewalk.rewards import RewardConfig, score_group
from framewalk.rewards.judges.judge import UnusableAnswerError
from framewalk.runtime.errors import FramewalkError
from framewalk.scoring.videos.method import Method
from framewalk.storage.results import Outcome
from framewalk.video import VideoFile


class ByReward(Method):
    """The reward may hold a model, so it is built at its first use, and stays in this process."""

    def __init__(self, config: RewardConfig) -> None:
        self._reward, self.needs = cache(config.check()), config.needs
        self.settings = {"reward": config.model_dump(mode="json", include={"name", "options"})}

    def outcomes(self, task: Task, videos: Sequence[Path]) -> Iterator[Outcome]:
        for video in videos:
            try:
                frames = np.stack(list(VideoFile(video)))
            except FramewalkError as error:
                yield Outcome(level=task.key, status="unreadable", description=str(error), reward=0)
                continue
            try:
                [score] = score_group(self._reward(), [frames], task)
                yield Outcome(level=task.key, description="", reward=score.value, parts=dict(score.parts))
            except UnusableAnswerError as error:
                yield Outcome(level=task.key, status="unreadable", description=f"{video}: {error}", reward=0)
