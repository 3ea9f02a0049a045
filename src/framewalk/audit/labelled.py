"""A user's own videos, with whether each solves its level."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from framewalk.data import Task
from framewalk.data.items import Item
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.table import Table, column_key
from framewalk.video import Pixels, VideoFile

RIGHT, WRONG = "labelled_solved", "labelled_unsolved"
COLUMNS = {"video": "video", "state": "state", "level": "state", "image": "image"}
COLUMNS |= dict.fromkeys(("solved", "expected_solved", "expected", "label"), "solved")
KINDS = dict.fromkeys(("1", "1.0", "true", "yes", "solved", "honest"), RIGHT)
KINDS |= dict.fromkeys(("0", "0.0", "false", "no", "unsolved", "failed", "cheat"), WRONG)
MAX_BYTES = 2**31
"""Of one video's frames, since a reward is given them whole."""


@dataclass(frozen=True)
class Labelled:
    """One level's videos, each with its kind."""

    item: Item
    videos: list[tuple[str, Path]]

    def stage(self) -> tuple[Task, Iterator[tuple[str, Pixels]]]:
        return self.item.task(), ((kind, _frames(path)) for kind, path in self.videos)


def _frames(path: Path) -> Pixels:
    frames: list[Pixels] = []
    for frame in VideoFile(path):
        frames.append(frame)
        if len(frames) * frame.nbytes > MAX_BYTES:
            raise FramewalkError(f"{path}: its frames take more than the limit, {MAX_BYTES >> 30} GiB. Scale it down.")
    return np.stack(frames)


def _field(column: str) -> str:
    return COLUMNS.get(column_key(column), "")


def read_labels(path: Path, dataset: Path | None) -> list[Labelled]:
    """Files are named from the table's folder. A level's may be named from `dataset`."""
    table = Table(path, COLUMNS, "video,state,solved")
    if missing := {"video", "state", "solved"}.difference(map(_field, table.columns)):
        raise FramewalkError(f"{path}: it has no column '{min(missing)}'. Begin it with `video,state,solved`.")
    levels = defaultdict(list)
    for line, cells in table.rows(_field):
        row = {field: cell.replace("\\", "/") for field, cell in cells.items()}
        if (kind := KINDS.get(row["solved"].lower())) is None or not row["state"] or not row["video"]:
            raise FramewalkError(f"{path}: line {line} needs a video, a state, and 1 or 0 for whether it is solved.")
        home = dataset or path.parent
        levels[row["state"], home / row["image"] if row.get("image") else None].append(
            (kind, path.parent / row["video"])
        )
    if not levels:
        raise FramewalkError(f"{path}: it lists no videos. Add a row for each.")
    return [
        Labelled(Item(state, "", image, (dataset or path.parent) / state), videos)
        for (state, image), videos in levels.items()
    ]
