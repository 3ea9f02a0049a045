"""Searching a user's folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from framewalk.runtime.errors import FramewalkError, describe_os_error

MAX_DEPTH = 64
NOT_DATA = (".", "__MACOSX", "lost+found")


def walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder under `root` with its files' names, in order. Links are followed once; hidden names are not."""
    if not root.is_dir():
        raise FramewalkError(f"{root}: no such folder. Check the path.")
    seen = set()

    def refuse(error: OSError) -> None:
        raise FramewalkError(describe_os_error(error, Path(error.filename)))

    for parent, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        folder = Path(parent)
        if folder.resolve() in seen:
            folders.clear()
            continue
        if len(folder.parts) - len(root.parts) > MAX_DEPTH:
            raise FramewalkError(
                f"{root}: its folders are nested deeper than the limit, {MAX_DEPTH}. Name a lower one."
            )
        seen.add(folder.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith(NOT_DATA))
        yield folder, sorted(name for name in files if not name.startswith("."))


def absolute(path: Path) -> Path:
    """Without `..`, and with the names of links, which resolve() would lose."""
    return Path(os.path.abspath(path))  # noqa: PTH100
