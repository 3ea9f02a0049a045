"""TensorBoard and Weights & Biases, through accelerate. metrics.jsonl is the record; these are copies."""

import importlib.util
import io
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from PIL import Image, ImageOps

from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError, without_secrets
from framewalk.storage.runs import Run
from framewalk.video import VideoFile

Tracker = Literal["tensorboard", "wandb"]
Log = Callable[[Mapping[str, Any], Mapping[str, Path]], None]

GIF_SIDE = 256
GIF_FRAMES = 48


def check_trackers(names: Sequence[Tracker]) -> None:
    for name in names:
        if importlib.util.find_spec(name) is None:
            raise FramewalkError(f"The tracker {name} is not installed. Run: pip install 'framewalk[{name}]'")


@contextmanager
def tracking(names: Sequence[Tracker], run: Run, step: int) -> Iterator[Log]:
    """A function that logs a row and its videos. A run that resumes after `step` continues the same curves."""
    trackers = [_open(name, run.path, step) for name in dict.fromkeys(names)] if ranks.is_main() else []

    def log(row: Mapping[str, Any], videos: Mapping[str, Path]) -> None:
        for tracker in trackers:
            for name, path in videos.items():
                (_show_in_wandb if tracker.name == "wandb" else _show_in_tensorboard)(tracker, name, path, row["step"])
            tracker.log({key: value for key, value in row.items() if value is not None}, step=row["step"])

    try:
        yield log
    finally:
        for tracker in trackers:
            tracker.finish()


def _show_in_wandb(tracker: Any, name: str, path: Path, step: int) -> None:
    video = importlib.import_module("wandb").Video(str(path), format="webm")
    tracker.log({name: video}, step=step)


def _show_in_tensorboard(tracker: Any, name: str, path: Path, step: int) -> None:
    """It plays a video as a GIF among the images. Its own `add_video` would need moviepy."""
    from tensorboard.compat.proto.summary_pb2 import Summary

    frames = [Image.fromarray(frame) for frame in VideoFile(path)]
    first, *rest = (ImageOps.contain(frame, (GIF_SIDE, GIF_SIDE)) for frame in frames[:: -(-len(frames) // GIF_FRAMES)])
    first.save(gif := io.BytesIO(), "GIF", save_all=True, append_images=rest, duration=120, loop=0)
    image = Summary.Image(height=first.height, width=first.width, colorspace=3, encoded_image_string=gif.getvalue())
    tracker.writer.file_writer.add_summary(Summary(value=[Summary.Value(tag=name, image=image)]), step)


def _open(name: Tracker, folder: Path, step: int) -> Any:
    from accelerate import PartialState
    from accelerate.tracking import TensorBoardTracker, WandBTracker

    PartialState()
    if name == "tensorboard":
        tracker = TensorBoardTracker(name, folder, purge_step=step + 1)
    else:
        sys.argv[:] = map(without_secrets, sys.argv)  # wandb uploads the command line
        identity = uuid.uuid5(uuid.NAMESPACE_URL, f"{folder.resolve()} {Run(folder).info_file.stat().st_mtime_ns}")
        tracker = WandBTracker("framewalk", name=folder.name, dir=folder, id=identity.hex, resume="allow")
    tracker.start()
    return tracker
