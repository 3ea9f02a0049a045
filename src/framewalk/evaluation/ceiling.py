"""A codec's ceiling: no generated video can be expected to score better than the truth does after it."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from framewalk.data import Task
from framewalk.evaluation.scorer import Scorer
from framewalk.models.model import Model
from framewalk.storage.results import Outcome
from framewalk.video import Pixels, retime


def round_trip(model: Model, tasks: Sequence[Task], scorer: Scorer) -> list[Outcome]:
    """Of the tasks that have a true video."""
    outcomes = []
    for task in (task for task in tasks if task.solutions):
        outcomes += scorer([_after_the_codec(model, task.solutions[0])], task)
    return outcomes


def _after_the_codec(model: Model, truth: Iterable[Pixels]) -> Pixels:
    """In as many clips as the video needs and the data allows."""
    codec, data = model.policy.codec, model.card.data
    step = data.frames - 1
    count = 1 if data.chain == 1 else min(math.ceil((sum(1 for _ in truth) - 1) / step), data.chain) or 1
    whole = retime(truth, 1 + count * step, data.height, data.width)
    clips = np.stack([whole[number * step :][: data.frames] for number in range(count)])
    first, *later = codec.decode(codec.encode(clips))
    return np.concatenate([first, *(clip[1:] for clip in later)])
