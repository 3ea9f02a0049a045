"""Choosing a kind: by its name, by a recipe's data, or by a task."""

from functools import cache

from framewalk.data.config import DataConfig
from framewalk.data.items import Item
from framewalk.data.kinds.kind import TaskKind
from framewalk.data.kinds.navigation import Navigation
from framewalk.data.kinds.puzzles import Puzzles
from framewalk.data.kinds.world import World
from framewalk.data.task import Task
from framewalk.runtime.errors import FramewalkError, suggest
from framewalk.settings import plugins

KINDS: dict[str, TaskKind] = {"navigation": Navigation(), "puzzles": Puzzles(), "world": World(), "clips": TaskKind()}
"""In the order in which they are asked whether they recognise a path."""


@cache
def get_kind(name: str) -> TaskKind:
    if ":" in name:
        return plugins.load_subclass(name, TaskKind)()
    if name.lower() not in KINDS:
        raise FramewalkError(f"Unknown data.kind '{name:.60}'. {suggest(name, [*KINDS, 'package.module:Name'])}")
    return KINDS[name.lower()]


def kind_of_data(data: DataConfig) -> TaskKind:
    """The kind that reads it."""
    if data.kind:
        return get_kind(data.kind)
    if data.path is None:
        return KINDS["puzzles"]
    return next(kind for kind in KINDS.values() if kind.recognises(data.path))


def kind_of(task: Task | Item) -> TaskKind:
    """The kind that measures it. One manifest may hold both puzzles and plain clips."""
    level = task.level if isinstance(task, Task) else task.state
    return get_kind(task.kind or ("puzzles" if level else "clips"))
