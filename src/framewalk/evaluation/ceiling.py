"""A codec's ceiling: no generated video can be expected to score better than the truth does after it."""

from collections.abc import Sequence

from framewalk.datasets import Task
from framewalk.evaluation.scorer import Scorer
from framewalk.models.model import Model
from framewalk.storage.results import Outcome
from framewalk.video import retime


def round_trip(model: Model, tasks: Sequence[Task], scorer: Scorer) -> list[Outcome]:
    """Of the tasks that have a true video."""
    codec, outcomes = model.policy.codec, []
    for task in (task for task in tasks if task.solutions):
        truth = retime(task.solutions[0], *model.card.data.video_size)
        outcomes += scorer(list(codec.decode(codec.encode(truth[None]))), task)
    return outcomes
