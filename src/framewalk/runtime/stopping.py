"""Stopping a run on a signal: after its step, unless that step is waiting for a reward that hangs."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from framewalk.runtime.errors import Stopped

PATIENCE = 10.0
"""Seconds. After SIGTERM, a call is given up once it has taken this long, and thrice the longest before it."""
SECONDS_TO_UNWIND = 5.0
POLL_SECONDS = 0.2


@dataclass(frozen=True, eq=False)
class _Call:
    name: str
    started: float


_calls: list[_Call] = []
_longest: dict[str, float] = {}


@contextmanager
def waiting_for(name: str) -> Iterator[None]:
    """Marks a call into a user's code or to a server, which may never return. Any thread may make one."""
    _calls.append(call := _Call(name, time.monotonic()))
    try:
        yield
        _longest[name] = max(_longest.get(name, 0), time.monotonic() - call.started)
    finally:
        _calls.remove(call)


def _hung_call() -> _Call | None:
    now = time.monotonic()
    return next((c for c in tuple(_calls) if now - c.started > max(PATIENCE, 3 * _longest.get(c.name, 0))), None)


def _complaint(call: _Call, advice: str) -> str:
    return (
        f"{call.name} has not answered for {time.monotonic() - call.started:.0f} s, so its step is given up. {advice}"
    )


@contextmanager
def deferred_signals(advice: str) -> Iterator[list[int]]:
    """Note Ctrl-C and SIGTERM in a list, so that the step can finish. A second Ctrl-C stops at once."""
    received: list[int] = []
    has_given_up = False

    def remember(number: int, _frame: object) -> None:
        nonlocal has_given_up
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)
        if number == signal.SIGTERM and not has_given_up and (call := _hung_call()):
            has_given_up = True
            raise Stopped(_complaint(call, advice), number)

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    with ExitStack() as installed:
        # A handler that Python did not install could not be put back.
        for number in (number for number in numbers if signal.getsignal(number) is not None):
            installed.callback(signal.signal, number, signal.signal(number, remember))
            if number == signal.SIGTERM and hasattr(signal, "pthread_kill"):
                installed.enter_context(_watching(advice))
        yield received


@contextmanager
def _watching(advice: str) -> Iterator[None]:
    """A handler waits until the main thread runs Python again, but the wake-up socket hears of a signal at once."""
    listener, bell = socket.socketpair()
    bell.setblocking(False)
    earlier, is_over = signal.set_wakeup_fd(bell.fileno(), warn_on_full_buffer=False), threading.Event()
    watcher = threading.Thread(target=_watch, args=(listener, is_over, advice), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        is_over.set()
        signal.set_wakeup_fd(earlier)
        bell.close()
        watcher.join()
        listener.close()


def _watch(listener: socket.socket, is_over: threading.Event, advice: str) -> None:
    """After SIGTERM, interrupt a call that hangs. If that does not end it, end the process."""
    while (heard := listener.recv(1)) and heard[0] != signal.SIGTERM:
        pass
    while not is_over.wait(POLL_SECONDS):
        if call := _hung_call():
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
            if not is_over.wait(SECONDS_TO_UNWIND) and call in _calls:
                print(f"Stopped. {_complaint(call, advice)}", file=sys.stderr, flush=True)
                os._exit(128 + signal.SIGTERM)
