"""May this output file be written? One answer, for every command that takes the name of one."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from framewalk.runtime.errors import FramewalkError


class Mark(NamedTuple):
    """What shows that a folder is a store of files which no output replaces."""

    store: str
    reach: int
    """How many folders down the store goes, its own included. A stray mark must not claim a whole disk."""
    patterns: tuple[str, ...]


MARKS = (
    Mark("a run or a results folder", 8, ("run.json",)),
    Mark("a results folder", 2, ("evaluation_results.json",)),
    Mark("a model", 2, ("framewalk.json", "checkpoint.json", "model_index.json")),
    Mark("a dataset", 6, ("train/*/*/*/states", "eval/*/*/*/states", "Benchmark/*/*_metadata.json")),
    Mark("a dataset", 3, ("states/*.json", "metadata*.csv", "metadata.jsonl", "metadata.json")),
    Mark("a dataset", 3, tuple(f"{split}.{end}" for split in ("train", "test", "eval") for end in ("jsonl", "csv"))),
    Mark("a dataset", 2, ("first_frame.png", "*_current_frame.png", "im_ex_test_only.csv")),
)
CAPTIONS = ("{stem}.txt", "{name}.txt", "{stem}.caption")


def check_output(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse to replace an input, a file in an input folder, or one in a dataset, a model, a run or a results folder.

    A new file may go anywhere, and any other may be replaced, since the user has named it. Call it before the work.
    """
    if path.is_dir():
        raise FramewalkError(f"{path}: it is a folder. Name a file.")
    if blocking := next((folder for folder in path.parents if folder.exists() and not folder.is_dir()), None):
        raise FramewalkError(f"{path}: {blocking} is a file, not a folder. Name another place.")
    if not path.exists():
        return
    if not path.is_file():
        raise FramewalkError(f"{path}: it is not an ordinary file. Name another.")
    if reason := _as_input(path, inputs) or _as_stored(path):
        raise FramewalkError(f"{path}: it {reason}, and is never replaced. Name another file.")


def _spellings(path: Path) -> list[Path]:
    """As the user sees it, and where its links lead."""
    return [Path(os.path.abspath(path)), path.resolve()]  # noqa: PTH100


def _as_input(path: Path, inputs: Iterable[Path | None]) -> str | None:
    folders = [folder for file in _spellings(path) for folder in file.parents if folder.exists()]
    for given in (given for given in inputs if given and given.exists()):
        if path.samefile(given):
            return "is read by this command as its own input"
        if given.is_dir() and any(map(given.samefile, folders)):
            return f"is inside this command's own input, {given}"
    return None


def _as_stored(path: Path) -> str | None:
    for file in _spellings(path):
        for mark in MARKS:
            for folder in file.parents[: mark.reach]:
                if found := next((found for pattern in mark.patterns for found in folder.glob(pattern)), None):
                    return f"is inside {mark.store}, as {found} shows"
        for caption in (file.with_name(name.format(stem=file.stem, name=file.name)) for name in CAPTIONS):
            if caption != file and caption.is_file():
                return f"is a task of a dataset, as its caption {caption} shows"
    return None
