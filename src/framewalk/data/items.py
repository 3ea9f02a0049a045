"""Tasks that lie in files, and the order in which training draws them."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from framewalk.data.task import Task
from framewalk.navigation.course import Course
from framewalk.pictures.placing import open_typed
from framewalk.puzzles import Puzzle, load_level
from framewalk.puzzles.text import is_text
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import path_digest
from framewalk.video import Clip, Pixels, Reshape, read_image

SHUFFLE = 2**31 + 64
"""Keys the random stream, far from those of levels and noise."""


class Place(NamedTuple):
    """Where a level lies in a benchmark, by its folders' names. Any may be empty."""

    split: str = ""
    game: str = ""
    skin: str = ""
    difficulty: str = ""


NOWHERE = Place()


@dataclass(frozen=True, eq=False, slots=True)
class Item:
    """A task whose files have not been read yet."""

    key: str
    """Unique in its dataset, and safe as a relative path."""
    prompt: str
    image: Path | None = None
    state: Path | None = None
    clips: Sequence[Clip] = ()
    split: str = ""
    """`train`, `validation` or `eval`. Unset, the folders that its files lie in may name one."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    kind: str | None = None
    reshape: Reshape | None = None
    """For its picture. Each clip has its own."""
    origin: str = ""
    """The file and the line that it comes from, for messages."""
    negative_prompt: str | None = None
    place: Place = NOWHERE
    given_prompt: str | None = None
    """As its files spell it, if `prompt` is not that. Empty if they have none, and a generic one stands in."""
    course: Course | None = None

    def __post_init__(self) -> None:
        """A clip may be given as its path."""
        if self.clips:
            object.__setattr__(self, "clips", [clip if isinstance(clip, Clip) else Clip(clip) for clip in self.clips])

    @property
    def name(self) -> str:
        """Its key without the folders."""
        return self.key.rpartition("/")[2]

    @property
    def has_picture(self) -> bool:
        return bool(self.image or self.state or self.clips)

    @property
    def level(self) -> Puzzle | None:
        """It is loaded, and so solved, each time."""
        return load_level(self.state) if self.state else None

    def task(self) -> Task:
        """Without an image, the first picture is the level's own, or else the video's first frame."""
        level = self.level
        path = self.image or (level.image_path if level else None)
        image: Pixels | None
        if path:
            image = self.reshape(read_image(path)) if self.reshape else read_image(path)
        else:
            image = next(iter(self.clips[0])) if self.clips else None
        if self.state and is_text(self.state) and image is not None:
            level, _ = open_typed(self.state, image, None)  # a typed grid need not fill its picture
        named: Any = {"negative_prompt": self.negative_prompt, "course": self.course}
        return Task(self.key, self.prompt, image, level, self.clips, self.extra, self.kind, **named)


def check_keys(items: Sequence[Item]) -> None:
    """Scores and videos are kept by their tasks' keys."""
    for key, uses in Counter(item.key for item in items).most_common(1):
        if uses > 1:
            raise FramewalkError(
                f"{uses} tasks have the same key, '{key}'. Give each its own name, or name one folder."
            )


@lru_cache(maxsize=4)
def shuffled(count: int, seed: int, epoch: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, SHUFFLE, epoch]).permutation(count)


class ItemList:
    """An endless series of shuffled epochs. Task i depends only on the items, the seed and i."""

    def __init__(self, items: Sequence[Item], seed: int) -> None:
        self.items, self.seed = items, seed

    @property
    def count(self) -> int:
        return len(self.items)

    def _item(self, index: int) -> Item:
        epoch, place = divmod(index, self.count)
        return self.items[shuffled(self.count, self.seed, epoch)[place]]

    def task(self, index: int) -> Task:
        return self._item(index).task()

    def prompts(self, count: int) -> set[str]:
        items = map(self._item, range(min(count, self.count)))
        return {text for item in items for text in (item.prompt, item.negative_prompt) if text is not None}

    def distinct_tasks(self, count: int) -> list[Task]:
        """All, or `count` that are spread evenly over the dataset. They do not depend on the seed."""
        count = min(count, self.count)
        chosen = [self.items[place * self.count // count] for place in range(count)]
        check_keys(chosen)
        return [item.task() for item in chosen]

    @property
    def fingerprint(self) -> str:
        return _digest([(item.key, item.given_prompt or item.prompt, item.extra, _sizes(item)) for item in self.items])

    def digest(self) -> str:
        return _digest([_contents(item) for item in self.items])


def _sizes(item: Item) -> list[int]:
    paths = (item.image, item.state, *(clip.path for clip in item.clips))
    return [path.stat().st_size for path in paths if path and path.is_file()]


def _contents(item: Item) -> list[Any]:
    image = item.image
    with suppress(FramewalkError):  # a broken level is reported if it is drawn
        if not image and (level := item.level):
            image = level.image_path
    pictures_and_levels = [path and path_digest(path) for path in (image, item.state)]
    clips = [(path_digest(clip.path), clip.start, clip.stop) for clip in item.clips]
    return [item.key, item.given_prompt or item.prompt, item.extra, pictures_and_levels, clips]


def _digest(rows: Any) -> str:
    """A path among the extras counts by its name alone, so that the data can be moved."""
    return hashlib.sha256(json.dumps(rows, sort_keys=True, default=lambda path: path.name).encode()).hexdigest()
