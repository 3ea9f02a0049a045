"""Calling a function for each video that is missing. Calls cost money, so none is lost and none is made twice."""

import asyncio
import hashlib
import inspect
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from framewalk.data import Item, Task
from framewalk.hosted.answers import find_video, keep_answer
from framewalk.runtime.errors import FramewalkError, Stopped, without_secrets
from framewalk.runtime.progress import progress
from framewalk.runtime.stopping import deferred_signals
from framewalk.settings.plugins import Plugin, accepts
from framewalk.storage.calls import Calls, read_calls
from framewalk.storage.runs import claim

CALLS_AT_ONCE = 4
MAX_CALLS_AT_ONCE = 256
KIND = "sample"
LONGEST_REASON = 300
IN_AN_ADDRESS = re.compile(r"(?<=://)[^/\s]*@|(?<=[?&])([\w.-]+=)[^&\s'\"]+")
"""A password, or the values of a query. Libraries repeat the address in their errors, and keys often lie there."""


@dataclass(frozen=True)
class FunctionModel:
    name: str
    function: Callable[[Task, int], Any]

    @classmethod
    def named(cls, name: str) -> "FunctionModel":
        return cls(name, Plugin(name=name).check("__call__", 2)())

    @classmethod
    def of(cls, function: Any) -> "FunctionModel":
        if not accepts(function, None, None):
            raise FramewalkError(f"{function!r:.60} must take two arguments, a task and a seed.")
        owner = function if hasattr(function, "__qualname__") else type(function)
        return cls(f"{owner.__module__}:{owner.__qualname__}", function)

    def keep_video(self, task: Task, seed: int, stem: Path) -> Path:
        answer = self.function(task, seed)
        return keep_answer(asyncio.run(answer) if inspect.iscoroutine(answer) else answer, stem)


@dataclass(frozen=True)
class Sampled:
    videos: dict[Item, list[Path | None]]
    """Each task's samples. None is one whose call failed."""
    new: int
    failures: list[str]


def sample_function(
    model: FunctionModel, items: Sequence[Item], samples: int, seed: int, out: Path, at_once: int = CALLS_AT_ONCE
) -> Sampled:
    """Sample n of a task is asked for with the seed `seed + n`. More tasks or samples may be added to a folder."""
    with claim(out, resume=True) as run:
        run.check_kind(KIND)
        calls = _open_record(out, Calls(model=model.name, seed=seed), items, is_new=not run.info_file.is_file())
        run.begin(KIND)
        calls.save(out)
        stems = {(item, n): _stem(out, item, n, samples) for item in items for n in range(samples)}
        missing = [job for job, stem in stems.items() if not find_video(stem)]
        reasons = []
        with progress("Calling", len(missing)) as advance:
            for (item, n), reason in _call_all(model, missing, stems, seed, at_once):
                own = calls.failures.setdefault(item.key, {})
                was_failure = own.pop(n, None)
                if reason:
                    own[n] = reason
                    reasons.append(f"{item.key}: {reason}")
                if not own:
                    del calls.failures[item.key]
                if reason or was_failure:
                    calls.save(out)
                advance(status=f"{len(reasons)} failed" if reasons else "")
    videos = {item: [find_video(stems[item, n]) for n in range(samples)] for item in items}
    return Sampled(videos, len(missing) - len(reasons), reasons)


def _open_record(out: Path, wanted: Calls, items: Sequence[Item], is_new: bool) -> Calls:
    """Videos of two models, or of two tasks of one name, must not end up under one name."""
    calls = read_calls(out) or (wanted if is_new or not (out / "settings.json").exists() else None)
    if calls is None or (calls.model, calls.seed) != (wanted.model, wanted.seed):
        begun = f"{calls.model} with the seed {calls.seed}" if calls else "another model"
        raise FramewalkError(f"{out}: it holds the videos of {begun}. Use the same, or another --out.")
    for item in items:
        digest = _digest(item.task())  # so a broken task shows before any money is spent
        if calls.tasks.setdefault(item.key, digest) != digest:
            raise FramewalkError(f"{out}: its {item.key} had another prompt or picture. Name another --out.")
    return calls


def _digest(task: Task) -> str:
    picture = b"" if task.image is None else task.image.tobytes()
    return hashlib.sha256(task.prompt.encode(errors="replace") + b"\0" + picture).hexdigest()[:16]


def _stem(out: Path, item: Item, number: int, samples: int) -> Path:
    """One sample has its task's name, and several are numbered. The first keeps its video when their number changes."""
    alone, numbered = out / item.key, out / f"{item.key}_{number}"
    if number == 0 and samples > 1 and (first := find_video(alone)):
        first.rename(f"{numbered}{first.suffix}")
    return alone if samples == 1 and not find_video(numbered) else numbered


def _call_all(
    model: FunctionModel,
    jobs: Sequence[tuple[Item, int]],
    stems: dict[tuple[Item, int], Path],
    seed: int,
    at_once: int,
) -> Iterator[tuple[tuple[Item, int], str | None]]:
    """Each job as it ends, with why it failed. After a signal no call is begun, and those under way are waited for."""

    def call(job: tuple[Item, int]) -> str | None:
        try:
            model.keep_video(job[0].task(), seed + job[1], stems[job])
        except Exception as error:
            if isinstance(error, OSError) and Path(error.filename or "").parent == stems[job].parent:
                raise  # no video could be kept, so no more are paid for
            return describe_failure(error)
        return None

    waiting, running, advice = iter(jobs), dict[Future[str | None], tuple[Item, int]](), "The same command continues."
    with deferred_signals(advice) as signals, ThreadPoolExecutor(at_once) as pool:
        while True:
            running |= {
                pool.submit(call, job): job for job in islice(waiting, 0 if signals else at_once - len(running))
            }
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    if signals:
        raise Stopped(f"Every video that was asked for is kept. {advice}", signals[0])


def describe_failure(error: Exception) -> str:
    text = str(error) if isinstance(error, FramewalkError) else f"{type(error).__name__}: {error}"
    hidden = IN_AN_ADDRESS.sub(lambda found: f"{found[1]}..." if found[1] else "", without_secrets(text))
    for name, value in os.environ.items():
        if len(value) >= 8 and re.search("KEY|TOKEN|SECRET|PASSWORD", name.upper()):
            hidden = hidden.replace(value, f"${name}")
    return " ".join(hidden.split())[:LONGEST_REASON]
