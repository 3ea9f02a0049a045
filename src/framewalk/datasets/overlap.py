"""Noticing that a test task was also trained on."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from framewalk.datasets.items import Item
from framewalk.datasets.task import Task
from framewalk.puzzles import load_level
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Clip


@dataclass(frozen=True)
class _Identity:
    key: str
    content: Hashable
    """A level in any skin, or a video's file."""
    layout: Hashable = None
    """A level's walls, without its start and goal."""


def describe_overlap(train: Iterable[Item | Task], test: Sequence[Item | Task], names: tuple[str, str]) -> str | None:
    """A warning, if any task of `test` is in `train` or has the layout of one that is. `names` are what they are."""
    tested = list(_identities(test))
    trained = list(_identities(train)) if tested else []
    contents = {identity.content: identity.key for identity in trained}
    layouts = {identity.layout: identity.key for identity in trained if identity.layout}
    same = [(own.key, contents[own.content]) for own in tested if own.content in contents]
    alike = [(own.key, layouts[own.layout]) for own in tested if own.layout in layouts and own.content not in contents]
    findings = []
    if same:
        findings.append(f"{len(same)} are also in {names[0]} ({same[0][0]} is {same[0][1]})")
    if alike:
        findings.append(
            f"{len(alike)} have the layout of a level in {names[0]}, with another start or goal "
            f"({alike[0][0]} and {alike[0][1]})"
        )
    if not findings:
        return None
    return f"Of the {len(test)} tasks in {names[1]}, {' and '.join(findings)}. Their scores may measure memory."


def _identities(tasks: Iterable[Item | Task]) -> Iterable[_Identity]:
    for task in tasks:
        try:
            level = task.level if isinstance(task, Task) else load_level(task.state) if task.state else None
        except FramewalkError:
            continue  # a broken level is reported if it is drawn
        videos = task.solutions if isinstance(task, Task) else task.clips
        if level:
            layout = level.game, level.layout
            yield _Identity(task.key, (layout, level.start, level.goal), layout)
        elif videos and isinstance(videos[0], Clip):
            yield _Identity(task.key, (videos[0].path.resolve(), videos[0].start, videos[0].stop))
