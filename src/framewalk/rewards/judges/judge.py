"""What RL asks of a judge."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol

import numpy as np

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
        """For each pair, the probability that the first is better. Every pair is asked in both orders."""

    def rate(self, excerpts: Sequence[Any], task: Task) -> Sequence[float]:
        """A score for each video on its own. Only the pointwise baseline asks."""


def ask_pairs(judge: Judge, excerpts: Sequence[Any], task: Task) -> Array:
    """W (G, G), with W_ij = (P(i wins, shown first) + 1 - P(j wins, shown first)) / 2. That cancels position bias."""
    first, second = np.nonzero(~np.eye(len(excerpts), dtype=bool))
    pairs = [(excerpts[i], excerpts[j]) for i, j in zip(first.tolist(), second.tolist(), strict=True)]
    shown_first = np.zeros((len(excerpts), len(excerpts)))
    with waiting_for(f"The judge {type(judge).__name__}"):
        shown_first[first, second] = _checked(judge, judge.compare(pairs, task), len(pairs))
    if shown_first.min() < 0 or shown_first.max() > 1:
        raise FramewalkError(f"The judge {type(judge).__name__} gave a probability outside 0..1. Mend it.")
    return 0.5 + (shown_first - shown_first.T) / 2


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
