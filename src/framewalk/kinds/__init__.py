"""The kinds of task, and a recipe's data as its kind reads it."""

from framewalk.kinds.dataset import Dataset, read_items
from framewalk.kinds.demonstrations import Demonstrations
from framewalk.kinds.kind import TaskKind
from framewalk.kinds.registry import kind_of, kind_of_data

__all__ = ["Dataset", "Demonstrations", "TaskKind", "kind_of", "kind_of_data", "read_items"]
