"""Videos for SFT to imitate."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from statistics import fmean

from framewalk.data.config import DataConfig
from framewalk.data.demonstrations_config import GENERATED, DemonstrationsConfig
from framewalk.data.items import Item, shuffled
from framewalk.data.kinds.registry import kind_of, kind_of_data
from framewalk.data.task import Task
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import warn_once
from framewalk.verifier import Tolerances
from framewalk.video import Pixels, evenly_spaced

COUNTED = 200


def mean_clips(tasks: Iterable[Task | Item], data: DataConfig) -> float:
    """Of their episodes, each by a shortest route and with its clip at rest."""
    if data.chain == 1:
        return 1
    return fmean(min(kind_of(task).clips_needed(task, data) + 1, data.chain) for task in tasks)


class Demonstrations:
    """Item i is a task and its video (T, H, W, 3), in clips of the size that the data asks for."""

    def __init__(
        self, data: DataConfig, config: DemonstrationsConfig, items: Sequence[Item], tolerances: Tolerances
    ) -> None:
        """`items` are the training tasks of data.path. `Dataset.demonstrations` makes one."""
        self._data, self._config, self._seed = data, config, config.seed or 0
        self._tolerances = tolerances
        self._stream = None if data.path else kind_of_data(data).stream(data, "train", self._seed)
        self._clips = self._choose_clips(items) if data.path else []
        self._indices: Sequence[int] = ()
        if self._stream:
            self._indices = kind_of_data(data).demonstrated(self._stream, config.count or GENERATED, config)

    def __len__(self) -> int:
        return len(self._clips) or len(self._indices)

    def __getitem__(self, index: int) -> tuple[Task, Pixels]:
        if self._stream:
            return kind_of_data(self._data).demonstration(self._stream, self._indices[index], self._data, self._config)
        item, clip = self._clips[index]
        return (task := item.task()), kind_of(task).in_clips(task, clip, self._data, self._tolerances)

    @cached_property
    def mean_clips(self) -> float:
        """Of a demonstration, with the clip at rest, if it takes a shortest route. It is counted on a sample."""
        data, places = self._data, evenly_spaced(len(self), min(len(self), COUNTED))
        stream = self._stream
        return mean_clips((stream.task(self._indices[n]) if stream else self._clips[n][0] for n in places), data)

    @cached_property
    def prompts(self) -> list[str]:
        """Of each, with no video read."""
        if not self._stream:
            return [item.prompt for item, _ in self._clips]
        distinct = list(self._stream.prompts(len(self)))
        if len(distinct) == 1:
            return distinct * len(self)
        return [self._stream.task(index).prompt for index in self._indices]

    def _choose_clips(self, items: Sequence[Item]) -> list[tuple[Item, Iterable[Pixels]]]:
        data = self._data
        path, frames = data.path, data.chained_frames
        if self._config.stop_short:
            raise FramewalkError("demonstrations.stop_short is for generated levels. Set it to 0, or unset data.path.")
        if self._config.routes != "solved":
            raise FramewalkError("demonstrations.routes is for generated levels. Set it to solved, or unset data.path.")
        filmed = [item for item in items if item.clips]
        if not filmed:
            raise FramewalkError(f"{path}: it has no videos to imitate. Add some, or train with `rl`.")
        fitting = [item for item in filmed if kind_of(item).clips_needed(item, data) <= data.chain]
        if not fitting:
            raise FramewalkError(
                f"{path}: no route fits {frames} frames without jumping. Raise data.frames or data.chain."
            )
        if len(fitting) < len(items):
            warn_once(
                f"Of {len(items)} tasks in {path}, {len(items) - len(filmed)} have no video and "
                f"{len(filmed) - len(fitting)} have a route too long for {frames} frames. SFT leaves those out."
            )
        clips = [(item, clip) for item in fitting for clip in item.clips]
        return [clips[place] for place in shuffled(len(clips), self._seed, 0)[: self._config.count]]
