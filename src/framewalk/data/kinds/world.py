"""The small world as a stream of fresh scenes, which needs no files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from framewalk.data.config import DataConfig, Source
from framewalk.data.demonstrations_config import DemonstrationsConfig
from framewalk.data.kinds.navigation import Navigation
from framewalk.data.splits import Split
from framewalk.data.task import Task
from framewalk.navigation.course import WorldCourse
from framewalk.navigation.judging import PathSettings, judge_walk
from framewalk.navigation.world.scene import PROMPTS, make_scene
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Pixels


@dataclass(frozen=True)
class Scenes:
    split: Split
    seed: int
    data: DataConfig

    count = None
    fingerprint = "generated"

    def digest(self) -> str:
        return self.fingerprint

    def task(self, index: int) -> Task:
        scene, data = make_scene(self.split, self.seed, index), self.data
        resting_frames = data.frames - 1 if data.chain > 1 else 0  # an episode ends with a clip at rest
        course = WorldCourse(scene, (data.width, data.height), data.chained_frames, resting_frames)
        return Task(f"scene_{index + 1:04d}", scene.prompt, next(iter(course)), solutions=[course], course=course)

    def prompts(self, count: int) -> set[str]:
        return set(PROMPTS)

    def distinct_tasks(self, count: int) -> list[Task]:
        return list(map(self.task, range(count)))


class World(Navigation):
    """Its videos are measured by Target-Bench's scores, whatever the reward."""

    def recognises(self, path: Path) -> bool:
        return False

    def stream(self, data: DataConfig, split: Split, seed: int) -> Source:
        return Scenes(split, seed, data)

    def demonstrated(self, stream: Source, count: int, config: DemonstrationsConfig) -> Sequence[int]:
        if config.routes == "lucky" or config.stop_short:
            raise FramewalkError("The small world's demonstrations are `solved` or `aimless`, and never stop short.")
        return range(count)

    def demonstration(
        self, stream: Source, index: int, data: DataConfig, config: DemonstrationsConfig
    ) -> tuple[Task, Pixels]:
        """An aimless walk goes to any of the targets, whatever the prompt says."""
        task = stream.task(index)
        assert isinstance(task.course, WorldCourse)
        course, scene = task.course, task.course.scene
        target = scene.goal if config.routes == "solved" else scene.texture_seed % len(scene.targets)
        return task, np.stack(list(course.film(target)))

    def measure(self, video: Pixels, task: Task) -> Mapping[str, float]:
        if task.course is None or task.image is None:
            raise FramewalkError(f"{task.key} has no true path to be measured against. Use a task of the data.")
        measures = judge_walk(video, task.image, task.course, PathSettings()).measures
        return {name: measures[name] for name in ("overall", "reached", "coherent")}
