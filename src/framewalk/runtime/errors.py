"""How framewalk reports a user's mistake, and a stop."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

TRAINING_LIBRARIES = (
    "accelerate",
    "diffusers",
    "ftfy",
    "httpx",
    "peft",
    "safetensors",
    "tenacity",
    "torch",
    "transformers",
)
"""What the scoring-only install leaves out."""


class FramewalkError(Exception):
    """Bad input. The message names the file, the cause and the fix; the command line exits with status 2."""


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
