"""Progress bars and notes, on standard error so that standard output stays free for results."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Protocol, TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from framewalk.runtime.errors import without_secrets

Item = TypeVar("Item")

SECONDS_BETWEEN_LOG_LINES = 20

IS_MAIN = os.environ.get("RANK", "0") == "0"
"""Of several processes on one job, only the first speaks."""

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True, quiet=not IS_MAIN)


class Advance(Protocol):
    def __call__(self, count: int = 1, status: str = "") -> None: ...


def note(text: str) -> None:
    console.print(without_secrets(text))


def warn(text: str) -> None:
    console.print(f"Warning: {without_secrets(text)}", style="yellow")


@cache
def warn_once(text: str) -> None:
    """For what is found again whenever the data is read."""
    warn(text)


@contextmanager
def progress(label: str | None, total: int, done: int = 0) -> Iterator[Advance]:
    """A bar with the time left; in a log file, a line now and then. With no label, nothing."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.fields[status]}", markup=False),
    )
    live = label is not None and console.is_terminal
    bar = Progress(*columns, console=console, disable=not live, refresh_per_second=2, redirect_stdout=False)
    task = bar.add_task(label or "", total=total, completed=done, status="")
    started = last_line = time.monotonic()
    completed = done

    def advance(count: int = 1, status: str = "") -> None:
        nonlocal last_line, completed
        completed += count
        bar.update(task, completed=completed, status=status)
        now = time.monotonic()
        if label and not live and now - last_line > SECONDS_BETWEEN_LOG_LINES:
            last_line = now
            left = (now - started) / max(completed - done, 1) * (total - completed)
            note(f"{label} {completed}/{total}, about {left:.0f} s left  {status}")

    with bar if live else nullcontext():
        yield advance


def collect(label: str, items: Iterable[Item], total: int, done: int = 0) -> list[Item]:
    """The items in a list, with a bar while they come."""
    collected = []
    with progress(label, total, done) as advance:
        for item in items:
            collected.append(item)
            advance()
    return collected
