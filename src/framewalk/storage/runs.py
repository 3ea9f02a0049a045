"""The run folder: its layout, who may write to it, and its metrics."""

import itertools
import json
import math
import platform
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import check_version, read_json, write_json, write_text

VERSION = 1
RUNS = Path("runs")
LIBRARIES = (
    "framewalk",
    "framewalk-scoring",
    "torch",
    "diffusers",
    "transformers",
    "peft",
    "accelerate",
    "numpy",
    "av",
    "opencv-contrib-python-headless",
)


class Run:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.info_file = path / "run.json"
        self.recipe_file = path / "recipe.yaml"
        self.metrics_file = path / "metrics.jsonl"
        self.checkpoints = path / "checkpoints"
        self.start = path / "start"
        self.model = path / "model"
        self.best = path / "best"
        self.cache = path / "cache"
        self.graphs = path / "graphs"
        self.journal = path / "journal"
        self.samples = path / "samples"
        self.report = path / "report.html"

    def check_kind(self, kind: str) -> None:
        """Refuse a folder that another kind of job began."""
        if self.info_file.is_file() and self.kind() != kind:
            raise FramewalkError(
                f"{self.path}: `{kind}` did not write it, and it is never overwritten. Name another --out."
            )

    def begin(self, kind: str, **facts: int) -> None:
        self.check_kind(kind)
        versions = {"python": platform.python_version()}
        for library in LIBRARIES:
            with suppress(metadata.PackageNotFoundError):
                versions[library] = metadata.version(library)
        write_json(self.info_file, {"version": VERSION, "kind": kind, **facts, "libraries": versions})

    def kind(self) -> str:
        return str(self.info().get("kind"))

    def info(self) -> dict[str, Any]:
        if not self.info_file.is_file():
            raise FramewalkError(f"{self.path}: not a run folder, as it has no run.json. Check the path.")
        info = read_json(self.info_file)
        check_version(info, VERSION, self.info_file)
        return dict(info)

    def results_file(self, name: str) -> Path:
        return self.samples / name / "results.json"

    def newest_results(self) -> Path | None:
        files = [self.results_file(name) for name in ("start", "latest", "final")]
        return max(filter(Path.is_file, files), key=lambda f: (f.stat().st_mtime_ns, files.index(f)), default=None)

    def log(self, row: Mapping[str, float | None]) -> None:
        finite = {key: value if value is None or math.isfinite(value) else None for key, value in row.items()}
        with self.metrics_file.open("a", encoding="utf-8") as file:
            file.write(json.dumps({**finite, "version": VERSION}) + "\n")

    def metrics(self) -> list[dict[str, Any]]:
        """The rows so far, one for each step. A last line that is still being written, or was cut off, is left out."""
        if not self.metrics_file.is_file():
            return []
        *lines, _unfinished = self.metrics_file.read_bytes().split(b"\n")
        try:
            rows = [json.loads(line) for line in lines if line.strip()]
        except (ValueError, RecursionError) as error:
            raise FramewalkError(f"{self.metrics_file}: a row is damaged ({error}). Remove it.") from None
        for row in rows:
            check_version(row, VERSION, self.metrics_file)
        return rows

    def cpu_seconds(self) -> float:
        """Of the training steps so far; validation is not counted."""
        return sum(row["cpu_seconds"] for row in self.metrics())

    def device_seconds(self) -> float:
        """The same, of the devices that did the work."""
        return sum(map(device_seconds_of, self.metrics()))

    def rewind_metrics(self, step: int) -> None:
        """Drop the rows after `step`, which a resumed run is about to write again."""
        kept = (row for row in self.metrics() if row["step"] <= step)
        write_text(self.metrics_file, "".join(json.dumps(row) + "\n" for row in kept))


def device_seconds_of(row: Mapping[str, Any]) -> float:
    """Of one step. Only a step on GPUs has their seconds."""
    return row.get("gpu_seconds", row["cpu_seconds"])


def remove_own(folder: Path, patterns: Iterable[str]) -> None:
    """Delete those files, and the folder unless a user has put something else in it."""
    if folder.is_symlink():  # a user has moved it elsewhere, to keep it
        return
    for file in [file for pattern in patterns for file in folder.glob(pattern)]:
        file.unlink()
    if not any(folder.iterdir()):
        folder.rmdir()


def _numbered(path: Path, suffix: str) -> Iterator[Path]:
    yield path.with_name(path.name + suffix)
    yield from (path.with_name(f"{path.name}-{number}{suffix}") for number in itertools.count(2))


def free_path(path: Path, suffix: str = "") -> Path:
    """The first of NAME, NAME-2, NAME-3 ... that does not exist."""
    return next(itertools.filterfalse(Path.exists, _numbered(path, suffix)))


def default_folder(name: str, resume: bool = False) -> Path:
    """A new folder in runs/; to resume, the last of that name."""
    taken = list(itertools.takewhile(Path.exists, _numbered(RUNS / name, "")))
    return taken[-1] if resume and taken else free_path(RUNS / name)


@contextmanager
def claim(path: Path, resume: bool = False) -> Iterator[Run]:
    """Become the folder's only writer. A folder with files in it is refused, unless it is a run to resume."""
    run = Run(path)

    def check_free() -> None:
        if resume and run.info_file.is_file():
            return
        if path.is_file() or (path.is_dir() and any(path.glob("[!.]*"))):
            hint = " or, to continue a training run, add --resume" if run.recipe_file.is_file() else ""
            raise FramewalkError(f"{path}: it is already in use, and is never overwritten. Name a new folder{hint}.")

    check_free()
    with lock(path):
        check_free()
        yield run


@contextmanager
def lock(path: Path) -> Iterator[None]:
    path.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(path / ".lock", blocking=False).acquire()
    except Timeout:
        raise FramewalkError(f"{path}: another process is writing to it. Stop it, or name a new folder.") from None
    with held:
        yield
