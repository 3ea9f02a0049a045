"""What RL asks of a judge."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from framewalk.data import Task
from framewalk.preferences.matrix import Array
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.stopping import waiting_for
from framewalk.video import Pixels


class UnusableAnswerError(FramewalkError):
    """The judge answered, but not with a verdict. Training leaves that group out, and says so."""


class Judge(Protocol):
    """It may have `needs`, as a `Reward` may."""

    def look(self, videos: Sequence[Pixels], task: Task) -> Sequence[Any]:
        """The excerpt that the judge keeps of each video (T, H, W, 3). It is sent between ranks, so keep it small.

        A judge without this method keeps the whole video.
        """

    def compare(self, pairs: Sequence[tuple[Any, Any]], task: Task) -> Sequence[float]:
        """For each pair, the probability that the first is better. It need not be fair to the two places."""

    def rate(self, excerpts: Sequence[Any], task: Task) -> Sequence[float]:
        """A score for each video on its own. Only the pointwise baseline asks."""


def ask_pairs(judge: Judge, excerpts: Sequence[Any], task: Task, is_asked: NDArray[np.bool_]) -> Array:
    """A (G, G), with A_ij = P(i wins, shown first) where that `is_asked`, and else NaN."""
    first, second = np.nonzero(is_asked)
    pairs = [(excerpts[i], excerpts[j]) for i, j in zip(first.tolist(), second.tolist(), strict=True)]
    shown_first = np.full(is_asked.shape, np.nan)
    with waiting_for(f"The judge {type(judge).__name__}"):
        shown_first[first, second] = _checked(judge, judge.compare(pairs, task), len(pairs))
    if (shown_first < 0).any() or (shown_first > 1).any():
        raise FramewalkError(f"The judge {type(judge).__name__} gave a probability outside 0..1. Mend it.")
    return shown_first


def ask_ratings(judge: Judge, excerpts: Sequence[Any], task: Task) -> Array:
    if not hasattr(judge, "rate"):
        raise FramewalkError(f"The judge {type(judge).__name__} has no method `rate`. Use a pairwise method.")
    with waiting_for(f"The judge {type(judge).__name__}"):
        return _checked(judge, judge.rate(excerpts, task), len(excerpts))


def _checked(judge: Judge, answer: Any, count: int) -> Array:
    with suppress(TypeError, ValueError):
        if (values := np.array(answer, dtype=np.float64)).shape == (count,) and np.isfinite(values).all():
            return values
    raise FramewalkError(f"The judge {type(judge).__name__} returned {answer!r:.80}. Return {count} finite numbers.")
