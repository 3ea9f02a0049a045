"""What RL asks of a reward."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from framewalk.datasets import Task
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Pixels


@dataclass(frozen=True)
class Score:
    value: float
    parts: Mapping[str, float] = field(default_factory=dict)
    """Logged as means over the videos; a part that a video lacks counts as 0."""


class Reward(Protocol):
    def __call__(self, videos: Sequence[Pixels], task: Task) -> Sequence[Score | float]:
        """One score for each uint8 RGB video (T, H, W, 3) of a group. Higher is better."""


def score_group(reward: Reward, videos: Sequence[Pixels], task: Task) -> list[Score]:
    """Call a reward, and refuse an answer that would train on nonsense."""
    name, answer = getattr(reward, "__name__", type(reward).__name__), reward(videos, task)
    try:
        scores = [item if isinstance(item, Score) else Score(float(item)) for item in answer]
    except (TypeError, ValueError):
        raise FramewalkError(f"The reward {name} returned {answer!r:.80}. Return one number per video.") from None
    if len(scores) != len(videos):
        raise FramewalkError(f"The reward {name} gave {len(scores)} scores for {len(videos)} videos. Give one each.")
    if not all(math.isfinite(score.value) for score in scores):
        raise FramewalkError(f"The reward {name} gave NaN or infinity on {task.key}. Return finite numbers.")
    return scores
