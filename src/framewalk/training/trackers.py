"""TensorBoard and Weights & Biases, through accelerate. metrics.jsonl is the record; these are copies."""

import importlib.util
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.runs import Run

Tracker = Literal["tensorboard", "wandb"]


def check_trackers(names: Sequence[Tracker]) -> None:
    for name in names:
        if importlib.util.find_spec(name) is None:
            raise FramewalkError(f"The tracker {name} is not installed. Run: pip install 'framewalk[{name}]'")


@contextmanager
def tracking(names: Sequence[Tracker], run: Run, step: int) -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """A function that logs a row. A run that resumes after `step` continues the same curves."""
    trackers = [_open(name, run.path, step) for name in dict.fromkeys(names)] if ranks.is_main() else []

    def log(row: Mapping[str, Any]) -> None:
        for tracker in trackers:
            tracker.log({key: value for key, value in row.items() if value is not None}, step=row["step"])

    try:
        yield log
    finally:
        for tracker in trackers:
            tracker.finish()


def _open(name: Tracker, folder: Path, step: int) -> Any:
    from accelerate import PartialState
    from accelerate.tracking import TensorBoardTracker, WandBTracker

    PartialState()
    if name == "tensorboard":
        tracker = TensorBoardTracker(name, folder, purge_step=step + 1)
    else:
        identity = uuid.uuid5(uuid.NAMESPACE_URL, f"{folder.resolve()} {Run(folder).info_file.stat().st_mtime_ns}")
        tracker = WandBTracker("framewalk", name=folder.name, dir=folder, id=identity.hex, resume="allow")
    tracker.start()
    return tracker
