"""The navigation reward: where the video's camera really went, by Target-Bench's measures against the true path."""

from collections.abc import Sequence

from framewalk.data import Task
from framewalk.navigation.course import ROOM, build_decoder
from framewalk.navigation.judging import AUTO, PathSettings, judge_walk
from framewalk.rewards.reward import Score
from framewalk.video import Pixels


class PathReward:
    """Target-Bench's overall score. A video with no coherent path gets 0, which is less than standing still does."""

    needs = ("picture", "trajectory")

    def __init__(self, settings: PathSettings) -> None:
        self.settings = settings
        if settings.decoder.name not in (ROOM, AUTO):
            build_decoder(settings.decoder.model_dump_json())

    def __call__(self, videos: Sequence[Pixels], task: Task) -> list[Score]:
        assert task.course is not None and task.image is not None
        walks = (judge_walk(video, task.image, task.course, self.settings).measures for video in videos)
        return [Score(measures["overall"], measures) for measures in walks]
