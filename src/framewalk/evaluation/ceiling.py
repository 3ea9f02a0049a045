"""A codec's ceiling: no generated video can be expected to score better than the truth does after it."""

from collections.abc import Iterable, Sequence

import numpy as np
from torch import Tensor

from framewalk.data import Task, kind_of
from framewalk.evaluation.scorer import Scorer
from framewalk.models.model import Model
from framewalk.models.policy import Condition
from framewalk.storage.results import Outcome
from framewalk.video import Pixels


def round_trip(model: Model, tasks: Sequence[Task], scorer: Scorer) -> list[Outcome]:
    """Of the tasks that have a true video."""
    outcomes = []
    for task in (task for task in tasks if task.solutions):
        outcomes += scorer([decode_clips(model, true_clips(model, task, scorer))], task)
    return outcomes


def true_clips(model: Model, task: Task, scorer: Scorer) -> list[tuple[Condition, Tensor]]:
    truth = kind_of(task).in_clips(task, task.solutions[0], model.card.data, scorer.config.tolerances)
    return list(model.encode(task, truth))


def decode_clips(model: Model, clips: Iterable[tuple[Condition, Tensor]]) -> Pixels:
    first, *later = (next(iter(model.decode(latents, condition))) for condition, latents in clips)
    return np.concatenate([first, *(clip[1:] for clip in later)])
