"""Telling which tasks are the same, whatever they are called."""

from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from framewalk.data.items import Item
from framewalk.data.task import Task
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import file_digest
from framewalk.video import Clip
from framewalk.video.digests import picture_digest, video_digest

_level_digests: dict[tuple[str, str], str | None] = {}


def content_numbers(tasks: Sequence[Item | Task]) -> list[int]:
    """A number for each task, which those that are the same share.

    Tasks are the same if they have one level, in any skin; or one clip; or one prompt and first picture, unless each
    has only its clip to start from.
    """
    contents = _Contents(tasks)
    first_holder: dict[Hashable, int] = {}
    links = [
        (place, holder)
        for place, task in enumerate(tasks)
        for content in contents.of(task)
        if (holder := first_holder.setdefault(content, place)) != place
    ]
    ends = np.array(links, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links), bool), tuple(ends)), shape=(len(tasks), len(tasks)))
    return connected_components(graph, directed=False)[1].tolist()


class _Contents:
    """A clip is read to its end only if another begins alike. A broken file is reported when it is drawn."""

    def __init__(self, tasks: Sequence[Item | Task]) -> None:
        self._whole, self._picture = cache(video_digest), cache(picture_digest)
        files = {path for task in tasks if not _has_level(task) for path in _clip_files(task)}
        self._beginnings = {path: video_digest(path, packets=1) for path in files}
        self._alike = Counter(self._beginnings.values())
        self._prompts = Counter(_wording(task) for task in tasks)

    def of(self, task: Item | Task) -> list[Hashable]:
        if _has_level(task):
            with suppress(FramewalkError, OSError):
                return [("level", _level_digest(task))]
            return []
        files = _clip_files(task)
        contents: list[Hashable] = [
            ("clip", self._whole(path) if self._alike[self._beginnings[path]] > 1 else path) for path in files
        ]
        if self._prompts[_wording(task)] > 1 and (task.image is not None or not files):
            with suppress(FramewalkError):
                contents.append(("input", _wording(task), self._picture_of(task)))
        return contents

    def _picture_of(self, task: Item | Task) -> str | None:
        if task.image is None:
            return None
        return self._picture(task.image) if isinstance(task.image, Path) else picture_digest(task.image)


def _level_digest(task: Item | Task) -> str | None:
    """Loading a level solves it, and one command compares its data several times."""
    if isinstance(task, Task) or not task.state:
        return task.level.digest if task.level else None
    if (key := (task.key, file_digest(task.state))) not in _level_digests:
        _level_digests[key] = level.digest if (level := task.level) else None
    return _level_digests[key]


def _wording(task: Item | Task) -> int:
    """Its prompt, whatever the letter case and the spacing. A hash takes less memory than a second copy."""
    return hash(" ".join(task.prompt.casefold().split()))


def _has_level(task: Item | Task) -> bool:
    return (task.level if isinstance(task, Task) else task.state) is not None


def _clip_files(task: Item | Task) -> list[Path]:
    return [clip.path for clip in (task.solutions if isinstance(task, Task) else task.clips) if isinstance(clip, Clip)]
