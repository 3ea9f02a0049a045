"""A folder of one model's scores, which scoring that model again replaces all at once or not at all."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import atomic
from framewalk.storage.runs import Run, lock

Writers = Mapping[str, Callable[[Path], None]]
"""By file name. The first writes the record, from which the others are derived."""


@dataclass(frozen=True)
class Record:
    """What an earlier scoring left in the folder."""

    files: Collection[str]
    model: str
    """The name of its folder of videos."""
    videos: Collection[str]
    """A relative path starts at the results folder."""


@dataclass(frozen=True)
class Job:
    kind: str
    files: Collection[str]
    root: Path
    """The model's folder of videos."""
    videos: Collection[Path]
    inputs: Collection[Path | None] = ()
    """Any other files that it reads."""


@contextmanager
def claim_results(
    path: Path, job: Job, read_records: Callable[[Path], Iterable[Record]]
) -> Iterator[Callable[[Writers], None]]:
    """Become the folder's only writer, and yield what writes the results. They replace only the same model's own."""
    run = Run(path)

    def replaced() -> set[str]:
        if path.exists() and not path.is_dir():
            raise FramewalkError(f"{path}: it is a file. Name a folder as --out.")
        run.check_kind(job.kind)
        return _own_files(path, job, read_records(path) if run.info_file.is_file() else [])

    def write(writers: Writers) -> None:
        record, *_ = writers
        with ExitStack() as staged:
            for name in reversed(list(writers)):  # so the record is the first to take its place
                writers[name](staged.enter_context(atomic(path / name)))
            run.begin(job.kind)
            for name in old - {record}:
                (path / name).unlink(missing_ok=True)

    replaced()
    with lock(path):
        old = replaced()
        yield write


def _own_files(path: Path, job: Job, records: Iterable[Record]) -> set[str]:
    """Those that the job's results take the place of."""
    own = set[str]()
    for record in records:
        is_replaced = not set(record.files).isdisjoint(job.files)
        _check_model(path, job, record, is_replaced)
        own.update(record.files if is_replaced else ())
    inputs = {given.resolve() for given in (*job.inputs, *job.videos) if given}
    for file in filter(Path.exists, (path / name for name in sorted({*own, *job.files}))):
        if file.resolve() in inputs:
            raise FramewalkError(f"{file}: it is this command's own input, and is never replaced. Name another --out.")
        if file.relative_to(path).as_posix() not in own:
            raise FramewalkError(f"{file}: `{job.kind}` did not write it, and will not replace it. Name another --out.")
    return own


def _check_model(path: Path, job: Job, record: Record, is_replaced: bool) -> None:
    """A model is its folder of videos. No video that is still there may lose its score."""
    root, scored = _plain(job.root), {_plain(video) for video in job.videos}
    for video in (_plain(path / video) for video in record.videos):
        if video not in scored and (not video.is_relative_to(root) or (is_replaced and video.exists())):
            raise FramewalkError(
                f"{path}: it holds the scores of other videos, such as {video}, and they are never replaced. "
                "Name another --out: one for each model."
            )
    if record.model != root.name:
        raise FramewalkError(
            f"{path}: it holds the scores of {record.model}, and they are never replaced. Name another --out."
        )


def _plain(path: Path) -> Path:
    """A video that is a link counts as lying where the link does."""
    return path.resolve() if path.is_dir() else Path(os.path.realpath(path.parent), path.name)
