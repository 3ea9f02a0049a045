"""Decoding and scoring beside the sampling."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache

import torch

HandOver = Callable[[Callable[[], None]], None]


@dataclass
class TimedWorker:
    in_thread: bool
    device: torch.device
    seconds: float = 0.0
    """For which it has kept its caller waiting."""

    @contextmanager
    def __call__(self) -> Iterator[HandOver]:
        """A function that takes jobs. They run in order, and all are done when the block ends. A failure stops them."""
        with _in_a_thread(self.device) if self.in_thread else nullcontext(lambda job: job()) as hand_over:

            def timed(job: Callable[[], None]) -> None:
                started = time.perf_counter()
                hand_over(job)
                self.seconds += time.perf_counter() - started

            yield timed
            started = time.perf_counter()
        self.seconds += time.perf_counter() - started


@contextmanager
def _in_a_thread(device: torch.device) -> Iterator[HandOver]:
    thread = ThreadPoolExecutor(1, initializer=_work_beside_sampling, initargs=(device,))
    pending: deque[Future[None]] = deque()

    def hand_over(job: Callable[[], None]) -> None:
        while pending and pending[0].done():
            pending.popleft().result()
        pending.append(thread.submit(job))

    try:
        yield hand_over
        for future in pending:
            future.result()
    finally:
        thread.shutdown(cancel_futures=True)


def _work_beside_sampling(device: torch.device) -> None:
    """A new thread is on the first GPU, whatever its rank. Its latents come through the CPU, so no stream waits."""
    torch.get_device_module(device).set_device(device)
    if device.type == "cuda":
        torch.cuda.set_stream(_second_stream(device))


@cache
def _second_stream(device: torch.device) -> torch.cuda.Stream:
    """Always the same one, since each stream keeps the memory that it has used."""
    return torch.cuda.Stream(device)
