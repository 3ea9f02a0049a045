"""How framewalk reports a user's mistake, and a stop."""

import difflib
import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeGuard

TRAINING_LIBRARIES = (
    "accelerate",
    "diffusers",
    "ftfy",
    "httpx",
    "huggingface_hub",
    "peft",
    "safetensors",
    "tenacity",
    "torch",
    "transformers",
)
"""What the scoring-only install leaves out."""
ADVICE = {
    errno.ENOSPC: "Free some space, or write to another disk.",
    errno.EDQUOT: "Free some of your quota, or write to another disk.",
    errno.EFBIG: "Raise the limit on a file's size (ulimit -f), or write to a disk that takes larger files.",
    errno.EROFS: "Name a folder that can be written to.",
    errno.EACCES: "Check its owner and permissions, and those of its folders.",
    errno.EPERM: "Check its owner and permissions, and those of its folders.",
    errno.ENOENT: "Check the path.",
    errno.ENOTDIR: "A part of that path is a file, not a folder. Check the path.",
    errno.EISDIR: "Name a file.",
    errno.EEXIST: "Move it away, or use another name.",
    errno.ENAMETOOLONG: "Use a shorter name.",
    errno.ELOOP: "Mend the links in that path.",
    errno.EMFILE: "Raise the limit on open files (ulimit -n).",
    errno.ENFILE: "Close other programs, and try again.",
    errno.ENOMEM: "Close other programs, or use fewer --workers.",
    errno.EAGAIN: "If this is the limit on processes (ulimit -u), raise it or use fewer --workers.",
    errno.EIO: "The disk or its connection has failed. Check it, and try again.",
    errno.ESTALE: "The network disk has changed underneath. Enter the folder anew, and try again.",
    errno.ENOLCK: "This disk cannot lock files. Write to one that can.",
    errno.EADDRINUSE: "Another program has that port. Stop it, or choose another port.",
}
HIDDEN = "<secret>"
"""Stands for a secret in whatever is stored or printed."""
SHORTEST_SECRET = 6
"""Shorter text turns up in messages by chance."""

_secrets: set[str] = set()


def never_print(secret: str) -> None:
    if len(secret) >= SHORTEST_SECRET:
        _secrets.add(secret)


def without_secrets(text: str) -> str:
    """For text that others wrote: a plug-in's error, or its server's, may repeat the key that it was given."""
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text


class FramewalkError(Exception):
    """Bad input. The message names the file, the cause and the fix; the command line exits with status 2."""

    def __str__(self) -> str:
        return without_secrets(super().__str__())


class SharedError(FramewalkError):
    """Every rank raises it at the same point, so they can still save together."""


class Stopped(KeyboardInterrupt):
    """A signal asked a run to stop, and it saved first."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.exit_status = 128 + signal_number

    def __reduce__(self) -> tuple[type, tuple[str, int]]:
        """So that it can leave a worker process."""
        return Stopped, (str(self), self.exit_status - 128)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to `word`, or lists them all."""
    names = sorted(choices)
    nearest = difflib.get_close_matches(word.lower(), names, n=1, cutoff=0.55)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."


def is_system_fault(error: BaseException) -> TypeGuard[OSError]:
    """Libraries raise OSError for a damaged file too, but without one of the system's numbers."""
    return isinstance(error, OSError) and error.errno in ADVICE


def describe_os_error(error: OSError, path: object = None) -> str:
    """The file, the cause, and advice only where the cause is known."""
    where = path or error.filename
    cause = str(error.strerror or error).rstrip(".")
    return f"{f'{where}: ' if where else ''}{cause}. {ADVICE.get(error.errno or 0, '')}".rstrip()


@contextmanager
def training_libraries() -> Iterator[None]:
    """Say so if the block needs more than the scoring-only install has."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in TRAINING_LIBRARIES:
            raise
        raise FramewalkError(
            f"This needs {error.name}, which the scoring-only install leaves out. Install the whole of framewalk."
        ) from None


def is_out_of_memory(error: BaseException) -> bool:
    """torch says so in a RuntimeError, in other words for each device."""
    phrases = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and any(p in str(error) for p in phrases))


@contextmanager
def memory_advice(activity: str, advice: str) -> Iterator[None]:
    """Running out of memory inside the block names the settings to change."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise FramewalkError(
            f"Out of memory while {activity}. {advice} Fewer data.frames or a smaller data.width and data.height "
            "help everywhere. `framewalk plan` estimates the need."
        ) from None
