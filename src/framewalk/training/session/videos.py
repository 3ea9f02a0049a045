"""Keeping a few videos of a run as it goes, for its page and its trackers."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from framewalk.data import Task, kind_of
from framewalk.evaluation.policy import save_sample
from framewalk.rewards import RewardConfig, Score
from framewalk.runtime import ranks
from framewalk.storage.results import Results
from framewalk.storage.runs import Run
from framewalk.storage.video_history import Snapshot, VideoHistory
from framewalk.video import Pixels

EVEN_STEPS = 8
FOLLOWED_LEVELS = 3
MAX_HELD_BYTES = 2**29

Videos = dict[str, Path]
"""By their names in a tracker."""


class RolloutLogger:
    """A callback. On some steps it holds the first rank's first groups, and keeps the extremes of the most varied."""

    def __init__(self, config: RewardConfig) -> None:
        self._config = config
        self._is_looking = False
        self._groups: list[tuple[Task, Sequence[Pixels], Sequence[Score | None]]] = []
        self._merits: Tensor | None = None

    def begin(self, step: int, steps: int) -> None:
        """Powers of two show the start of a long run, and even steps the rest."""
        is_due = step & (step - 1) == 0 or step % -(-steps // EVEN_STEPS) == 0 or step == steps
        self._is_looking, self._groups, self._merits = is_due and ranks.is_main(), [], None

    def see(self, task: Task, videos: Sequence[Pixels], scores: Sequence[Score | None]) -> None:
        if self._is_looking and sum(video.nbytes for _, held, _ in self._groups for video in held) < MAX_HELD_BYTES:
            self._groups.append((task, videos, scores))

    def rank(self, advantages: Tensor) -> None:
        """(groups, size), of the step's first rollout."""
        if self._is_looking:
            self._is_looking, self._merits = False, advantages

    def keep(self, run: Run, step: int) -> Videos:
        if self._merits is None or not self._groups:
            return {}

        def spread(group: int) -> tuple[float, bool]:
            values = [score.value for score in self._groups[group][2] if score] or [0]
            return max(values) - min(values), self._merits is not None and bool(self._merits[group].any())

        group = max(range(len(self._groups)), key=spread)
        (task, videos, scores), history = self._groups[group], VideoHistory(run, "rollouts")
        order = self._merits[group, : len(videos)].argsort(stable=True).tolist()
        members = {"best": order[-1], "worst": order[0]} if len(order) > 1 else {"only": 0}
        shown, config, clips = [videos[member] for member in members.values()], self._config, {}
        outcomes = kind_of(task).outcomes(shown, task, config.tolerances, config.weights)
        for (caption, member), outcome in zip(members.items(), outcomes, strict=True):
            save_sample(history.folder(step) / f"{caption}.webm", videos[member])
            reward = (score := scores[member]) and score.value
            clips[caption] = outcome.model_copy(update={"video": f"{caption}.webm", "reward": reward})
        self._groups = []
        return _add(history, Snapshot(step=step, clips=clips))


def keep_validation(run: Run, step: int, results: Results, folder: Path) -> Videos:
    """The videos of the first few validation tasks, which lie in `folder`."""
    history, clips = VideoHistory(run, "validation"), {}
    for number, outcome in enumerate([outcome for outcome in results.outcomes if outcome.video][:FOLLOWED_LEVELS]):
        history.folder(step).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / str(outcome.video), history.folder(step) / f"{number}.webm")
        clips[outcome.level] = outcome.model_copy(update={"video": f"{number}.webm"})
    return _add(history, Snapshot(step=step, clips=clips)) if clips else {}


def _add(history: VideoHistory, snapshot: Snapshot) -> Videos:
    history.add(snapshot)
    folder = history.folder(snapshot.step)
    return {f"{history.name}/{caption}": folder / str(outcome.video) for caption, outcome in snapshot.clips.items()}
