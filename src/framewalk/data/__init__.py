"""Tasks: their splits, their kinds, and a reader for each layout."""

from framewalk.data.config import DataConfig, Source
from framewalk.data.dataset import Dataset
from framewalk.data.demonstrations import Demonstrations
from framewalk.data.items import Item
from framewalk.data.kinds.kind import TaskKind
from framewalk.data.kinds.registry import kind_of, kind_of_data
from framewalk.data.reading import find_levels, list_items, read_items
from framewalk.data.splits import Split
from framewalk.data.stream import LevelsConfig, LevelStream
from framewalk.data.task import Task

__all__ = [
    "DataConfig",
    "Dataset",
    "Demonstrations",
    "Item",
    "LevelStream",
    "LevelsConfig",
    "Source",
    "Split",
    "Task",
    "TaskKind",
    "find_levels",
    "kind_of",
    "kind_of_data",
    "list_items",
    "read_items",
]
