"""Navigation: go where the prompt says, in Target-Bench's layout."""

from collections.abc import Sequence
from pathlib import Path

from framewalk.data.config import DataConfig
from framewalk.data.items import Item
from framewalk.data.kinds.kind import TaskKind, refuse_puzzle_settings
from framewalk.data.readers.target_bench import is_target_bench, read_segments
from framewalk.runtime.errors import FramewalkError


class Navigation(TaskKind):
    default_reward = "embedding"

    def recognises(self, path: Path) -> bool:
        return path.is_dir() and is_target_bench(path)

    def read(self, data: DataConfig, path: Path) -> Sequence[Item]:
        refuse_puzzle_settings(data)
        segments, problems = read_segments(path)
        if problems:
            raise FramewalkError(problems[0])
        return [segment.item for segment in segments]
