"""What training and evaluation ask of a kind of task."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from framewalk.data.config import DataConfig, Source
from framewalk.data.demonstrations_config import DemonstrationsConfig
from framewalk.data.items import Item
from framewalk.data.readers.clips import read_clips
from framewalk.data.splits import Split
from framewalk.data.task import Task
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.results import METRICS, Outcome
from framewalk.verifier import RewardWeights, Tolerances
from framewalk.video import Pixels, retime


class TaskKind:
    """As it stands, plain prompts and clips from a manifest or a folder. A subclass overrides what differs."""

    default_reward: str | None = None
    """What RL maximises if the recipe names no reward."""

    def reward_for(self, data: DataConfig) -> str | None:
        return self.default_reward

    def recognises(self, path: Path) -> bool:
        """Whether data.path is of this kind. A kind of your own is named in data.kind, and is not asked."""
        return True

    def read(self, data: DataConfig, path: Path) -> Sequence[Item]:
        """The tasks in data.path, which exists."""
        refuse_puzzle_settings(data)
        return read_clips(path)

    def stream(self, data: DataConfig, split: Split, seed: int) -> Source:
        """Generated tasks, for a recipe with no data.path."""
        raise FramewalkError(f"Tasks of the kind {data.kind} are not generated. Set data.path.")

    def demonstration(
        self, stream: Source, index: int, data: DataConfig, config: DemonstrationsConfig
    ) -> tuple[Task, Pixels]:
        """A task of that stream, and the video (T, H, W, 3) for SFT to imitate."""
        task = stream.task(index)
        if not task.solutions:
            raise FramewalkError(f"{task.key} has no video to imitate. Give it `solutions`.")
        return task, self.in_clips(task, task.solutions[0], data, Tolerances())

    def in_clips(self, task: Task, video: Iterable[Pixels], data: DataConfig, tolerances: Tolerances) -> Pixels:
        """A true video as the model should draw it: a whole number of clips, at the data's size."""
        return retime(video, data.chained_frames, data.height, data.width)

    def clips_needed(self, task: Task | Item, data: DataConfig) -> int:
        """To show the task done. It is more than data.chain if the task is too long."""
        return data.chain + (not self.fits(task, data.chained_frames))

    def clip_checker(self, task: Task, data: DataConfig, tolerances: Tolerances) -> Callable[[Pixels], bool]:
        """For one episode: a function that takes each clip's new frames, and says whether all is right so far."""
        raise FramewalkError(f"{task.key} has no level, so its first error is not known. Set rollout.episodes=whole.")

    def demonstrated(self, stream: Source, count: int, config: DemonstrationsConfig) -> Sequence[int]:
        """Which of the stream's first `count` tasks SFT imitates."""
        if config.routes != "solved":
            raise FramewalkError("demonstrations.routes is for generated puzzles. Set it to solved.")
        return range(count)

    def fits(self, task: Task | Item, frames: int) -> bool:
        """Whether so few frames can show the task done. SFT leaves out those that do not fit, and RL warns."""
        return True

    def check(self, task: Task, data: DataConfig) -> None:
        """Refuse a task whose videos could not be measured at this size."""

    def measure(self, video: Pixels, task: Task) -> Mapping[str, float]:
        """Named numbers for one video (T, H, W, 3). The first picks a run's best/, and higher is better.

        With none, the reward picks.
        """
        return {}

    @property
    def has_measures(self) -> bool:
        return type(self).measure is not TaskKind.measure or type(self).outcomes is not TaskKind.outcomes

    def describe(self, task: Task, measures: Mapping[str, float]) -> str:
        """The video's caption on the page."""
        return task.prompt + "".join(f" {name} {value:.3g}." for name, value in measures.items())

    def outcomes(
        self, videos: Sequence[Pixels], task: Task, tolerances: Tolerances, weights: RewardWeights
    ) -> list[Outcome]:
        """What is stored of each video, before any reward is asked."""
        outcomes = []
        for video in videos:
            measures = self._checked(self.measure(video, task), task)
            outcomes.append(Outcome(level=task.key, description=self.describe(task, measures), measures=measures))
        return outcomes

    def _checked(self, measures: Mapping[str, float], task: Task) -> dict[str, float]:
        name = type(self).__name__
        try:
            numbers = {str(measure): float(value) for measure, value in measures.items()}
        except (AttributeError, TypeError, ValueError):
            raise FramewalkError(f"{name}.measure returned {measures!r:.80}. Return a dict of numbers.") from None
        if not all(map(math.isfinite, numbers.values())):
            raise FramewalkError(f"{name}.measure gave NaN or infinity on {task.key}. Return finite numbers.")
        if taken := numbers.keys() & {*METRICS, "reward", "score", "margin"}:
            raise FramewalkError(f"{name}.measure gives '{min(taken)}', which is a name of framewalk's own. Rename it.")
        return numbers


def refuse_puzzle_settings(data: DataConfig) -> None:
    if data.game or data.skin or data.difficulty:
        raise FramewalkError(
            f"{data.path}: data.game, data.skin and data.difficulty do not apply to it. Set them to null."
        )
