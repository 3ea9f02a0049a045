"""One thing that a model is asked to do."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from framewalk.navigation.course import Course
from framewalk.puzzles import Puzzle
from framewalk.puzzles.pace import Pace
from framewalk.video import Pixels


@dataclass(frozen=True, eq=False)
class Task:
    key: str
    """Tells tasks apart. Prompts cannot: all mazes of one skin share theirs."""
    prompt: str
    image: Pixels | None = None
    """The first frame, (H, W, 3)."""
    level: Puzzle | None = None
    solutions: Sequence[Iterable[Pixels]] = ()
    """Ground-truth videos. Each is read anew whenever it is iterated."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """A manifest's other columns."""
    kind: str | None = None
    """The name of its TaskKind. Unset, it is a puzzle if it has a level, and else a plain clip."""
    pace: Pace | None = None
    """In RL on episodes of several clips: how far a clip goes."""
    negative_prompt: str | None = None
    """What guidance steers away from. Unset, the sampler's own."""
    course: Course | None = None
    """In navigation: the true walk."""
