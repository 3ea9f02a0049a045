"""Navigation: go where the prompt says, in Target-Bench's layout or a manifest with trajectories."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from framewalk.data.config import DataConfig
from framewalk.data.items import Item
from framewalk.data.kinds.kind import TaskKind, refuse_puzzle_settings
from framewalk.data.readers.manifest import has_column
from framewalk.data.readers.target_bench import is_target_bench, read_segments
from framewalk.runtime.errors import FramewalkError


class Navigation(TaskKind):
    def reward_for(self, data: DataConfig) -> str:
        """`path` needs trajectories, which Target-Bench's training clips may lack."""
        items = self.read(data, data.path) if data.path and data.path.exists() else []
        return "path" if all(item.course for item in items) else "embedding"

    def recognises(self, path: Path) -> bool:
        if path.is_dir():
            return is_target_bench(path)
        is_table = path.suffix.lower() in (".csv", ".tsv", ".jsonl", ".json") and path.is_file()
        return is_table and has_column(path, "trajectory")

    def read(self, data: DataConfig, path: Path) -> Sequence[Item]:
        refuse_puzzle_settings(data)
        segments, problems = read_segments(path)
        if problems:
            raise FramewalkError(problems[0])
        return [replace(own.item, course=own if own.trajectory else None) for own in segments]
