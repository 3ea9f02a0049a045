"""What RL asks of a reward."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from framewalk.data import Task
from framewalk.rewards.needs import name_of
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import warn_once
from framewalk.runtime.stopping import waiting_for
from framewalk.video import Pixels


@dataclass(frozen=True)
class Score:
    value: float
    parts: Mapping[str, float] = field(default_factory=dict)
    """Logged as means over the videos; a part that a video lacks, or that is no finite number, counts as 0."""


class Reward(Protocol):
    """A function, or an object that can be called.

    It may have `needs`: some of "level", "picture", "reference" and "trajectory". A task that lacks one is refused.
    It may have a method `is_tie(scores)`: RL skips a group for which that is true.
    """

    def __call__(self, videos: Sequence[Pixels], task: Task) -> Sequence[Score | float]:
        """One score for each uint8 RGB video (T, H, W, 3) of a group. Higher is better."""


def score_group(reward: Reward, videos: Sequence[Pixels], task: Task) -> list[Score]:
    """Call a reward, and refuse an answer that would train on nonsense."""
    name = name_of(reward)
    with waiting_for(f"The reward {name}"):
        answer = reward(videos, task)
    try:
        scores = [_plain(item if isinstance(item, Score) else Score(item), name) for item in answer]
    except (AttributeError, RuntimeError, TypeError, ValueError):
        raise FramewalkError(f"The reward {name} returned {answer!r:.80}. Return one number per video.") from None
    if len(scores) != len(videos):
        raise FramewalkError(f"The reward {name} gave {len(scores)} scores for {len(videos)} videos. Give one each.")
    if not all(math.isfinite(score.value) for score in scores):
        raise FramewalkError(f"The reward {name} gave NaN or infinity on {task.key}. Return finite numbers.")
    return scores


def _plain(score: Score, reward: str) -> Score:
    """With Python's own floats, which JSON can hold, in place of NumPy's and torch's."""
    parts = {}
    for part, value in score.parts.items():
        if _is_finite_number(value):
            parts[str(part)] = float(value)
        else:
            warn_once(f"the part '{part}' of the reward {reward} is left out wherever it is no finite number.")
    return Score(float(score.value), parts)


def _is_finite_number(value: Any) -> bool:
    try:
        return math.isfinite(value)
    except (OverflowError, RuntimeError, TypeError, ValueError):
        return False
