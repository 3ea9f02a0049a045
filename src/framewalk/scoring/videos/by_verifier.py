"""The strict verifier as the score."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from framewalk.data import Task
from framewalk.data.kinds.outcomes import to_outcome
from framewalk.runtime.errors import FramewalkError
from framewalk.scoring.results.failures import UNSOLVED
from framewalk.scoring.videos.method import Method
from framewalk.storage.results import Outcome
from framewalk.verifier import RewardWeights, Tolerances, Verifier
from framewalk.verifier.verdict import fingerprint
from framewalk.video import VideoFile


class ByVerifier(Method):
    needs = ("level", "picture")

    def __init__(self, tolerances: Tolerances, weights: RewardWeights) -> None:
        self._tolerances, self._weights = tolerances, weights
        self.settings = {"verifier": fingerprint(tolerances, weights)}

    def check(self, task: Task) -> None:
        super().check(task)
        self._verifier(task)

    def _verifier(self, task: Task) -> Verifier:
        assert task.level is not None and task.image is not None
        try:
            return Verifier(task.level, task.image, self._tolerances, self._weights)
        except FramewalkError as error:
            raise FramewalkError(f"{task.key}: {error}") from None

    def outcomes(self, task: Task, videos: Sequence[Path]) -> Iterator[Outcome]:
        verifier = self._verifier(task)
        for video in videos:
            try:
                yield to_outcome(verifier(VideoFile(video, padded=True)), verifier.level, task.key)
            except FramewalkError as error:
                reason = str(error) if str(video) in str(error) else f"{video}: {error}"
                yield Outcome(level=task.key, status="unreadable", description=reason, reward=0, **UNSOLVED)
