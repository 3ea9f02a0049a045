"""`download`: a public benchmark, unpacked and read once."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from framewalk.data.config import DataConfig
from framewalk.data.readers.folders import walk
from framewalk.data.reading import read_items
from framewalk.data.writers.archives import Archive, choose_archives, install
from framewalk.runtime.errors import FramewalkError
from framewalk.video import is_video_file


def download(benchmark: str, parts: Sequence[str], out: Path, local: Path | None) -> list[dict[str, Any]]:
    """A row for each folder. Folders that exist are kept, so the same call continues after a stop."""
    archives = choose_archives(benchmark, parts)
    are_new = [install(archive, out, local) for archive in archives]
    return [
        {"part": archive.part, "folder": str(out / archive.folder), "is_new": is_new, "count": _count(archive, out)}
        for archive, is_new in zip(archives, are_new, strict=True)
    ]


def _count(archive: Archive, out: Path) -> int:
    """Its tasks are read as training would read them, so that a change of layout shows now."""
    folder = out / archive.folder
    if archive.part == "videos":
        return sum(is_video_file(parent / name) for parent, files in walk(folder) for name in files)
    try:
        return len(read_items(DataConfig(path=folder, fit="stretch")))
    except FramewalkError as error:
        raise FramewalkError(f"{folder} is in place, but cannot be read. {error}") from None
