"""Where tasks come from: level streams, folders and manifests."""

from framewalk.datasets.items import Item
from framewalk.datasets.source import DataConfig, Source
from framewalk.datasets.splits import Split
from framewalk.datasets.stream import LevelsConfig, LevelStream
from framewalk.datasets.task import Task

__all__ = ["DataConfig", "Item", "LevelStream", "LevelsConfig", "Source", "Split", "Task"]
