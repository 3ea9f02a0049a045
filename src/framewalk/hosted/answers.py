"""Keeping what a function returns as a video file, as it was sent."""

import io
import os
from pathlib import Path
from typing import Any

import av

from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import atomic
from framewalk.video import VIDEO_SUFFIXES, write_video
from framewalk.video.arrays import VIDEO_LAYOUTS, to_pixels

SUFFIXES = {"mov": ".mp4", "matroska": ".webm", "avi": ".avi", "gif": ".gif", "apng": ".apng"}
"""By the first name of the container's format."""


def find_video(stem: Path) -> Path | None:
    return next((file for suffix in VIDEO_SUFFIXES if (file := Path(f"{stem}{suffix}")).is_file()), None)


def keep_answer(answer: Any, stem: Path) -> Path:
    """Bytes and files are not encoded again, and frames lose nothing. Bytes that are no video are kept too."""
    if isinstance(answer, str | os.PathLike):
        if not Path(answer).is_file():
            raise FramewalkError(f"It returned {answer!r:.80}, which is no file. For a URL, return what it holds.")
        answer = Path(answer).read_bytes()
    if not isinstance(answer, bytes | bytearray | memoryview):
        if answer is None:
            raise FramewalkError("It returned None. Return frames, or a video file's bytes or its path.")
        frames = answer if hasattr(answer, "shape") else list(answer)
        write_video(file := Path(f"{stem}.mp4"), to_pixels(frames, VIDEO_LAYOUTS, (0, 1)), is_lossless=True)
        return file
    suffix = _suffix_of(bytes(answer))
    with atomic(file := Path(f"{stem}{suffix or '.answer'}")) as partial:
        partial.write_bytes(answer)
    if not suffix:
        raise FramewalkError(f"It returned {len(answer):,} bytes that are no video. They are in {file.name}.")
    return file


def _suffix_of(content: bytes) -> str | None:
    """None unless a frame can be read. Only these containers are opened, since others may name files and addresses."""
    try:
        with av.open(io.BytesIO(content), "r", options={"format_whitelist": ",".join(SUFFIXES)}) as container:
            next(container.decode(video=0))
            return SUFFIXES[container.format.name.partition(",")[0]]
    except (av.FFmpegError, IndexError, StopIteration):
        return None
