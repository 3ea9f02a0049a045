"""Spreading independent jobs over processes."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from framewalk.runtime.errors import FramewalkError

Job = TypeVar("Job")
Result = TypeVar("Result")

JOBS_PER_WORKER = 8
"""Starting a worker takes about as long as this many jobs."""
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


_preparations: list[Callable[[], object]] = []


def on_worker_start(function: Callable[[str], object], argument: str) -> None:
    """Have every later worker make this call first. A worker is a new interpreter, and inherits no state."""
    _preparations.append(partial(function, argument))


def _prepare_worker(preparations: Sequence[Callable[[], object]]) -> None:
    os.dup2(2, 1)  # standard output is the parent's, for its results
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    for prepare in preparations:
        prepare()


def _end_with_parent() -> None:
    """A parent that is killed cannot stop its workers, so each watches it."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def single_threaded_children() -> Iterator[None]:
    """Processes started inside the block keep to one thread, or each would try to use every core."""
    before = {name: os.environ.get(name) for name in THREAD_VARIABLES}
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def parallel_map(function: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None) -> Iterator[Result]:
    """Results in the jobs' order. Few jobs are in flight at once, so memory does not grow with their number."""
    workers = workers or min(cores(), len(jobs) // JOBS_PER_WORKER)
    if workers <= 1:
        yield from map(function, jobs)
        return
    context = multiprocessing.get_context("spawn")
    pending: deque[Future[Result]] = deque()
    with (
        single_threaded_children(),
        ProcessPoolExecutor(workers, context, _prepare_worker, (_preparations,)) as pool,
    ):
        others = set(multiprocessing.active_children())
        try:
            for job in jobs:
                pending.append(pool.submit(function, job))
                if len(pending) > 4 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except BaseException as error:
            # The pool would first finish every waiting job. Killing loses nothing, since files are written atomically.
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            if isinstance(error, BrokenProcessPool):
                raise FramewalkError(
                    "A worker process died. The system kills one when memory runs out, so try fewer --workers. With "
                    "--workers 1 the work is done in this process, which shows a crash where it happens."
                ) from None
            raise
