"""Timing a step that takes hours by one that takes seconds: its passes are the same, and far fewer."""

import time
from collections.abc import Sequence
from typing import Any

from framewalk.data import Task
from framewalk.plan.gpus import DEFAULT
from framewalk.plan.work import step_work
from framewalk.rewards import Score
from framewalk.runtime import ranks
from framewalk.settings.overrides import merge
from framewalk.training.recipe.base import Recipe
from framewalk.training.recipe.reading import AnyRecipe
from framewalk.training.rl.feedback import Feedback
from framewalk.video import Pixels

NO_LEARNING = 1e-30
METRICS = {"sampling": "seconds/sample", "decoding": "seconds/score", "update": "seconds/update"}


def shorten(recipe: AnyRecipe) -> AnyRecipe:
    """Just enough videos to fill each rank's batch. Its updates leave the weights as they are."""
    changes: dict[str, Any] = {"demonstrations": {"count": 2}, "optimizer": {"learning_rate": NO_LEARNING}}
    changes |= recipe.shortest_step(ranks.count())
    return type(recipe).model_validate(merge(recipe.model_dump(), changes))


def give_every_group_a_signal(step: Any) -> None:
    """Whatever its videos show, so that all of them are trained on."""
    successes = step.feedback.successes

    def by_place(videos: Sequence[Pixels], task: Task) -> list[Score]:
        return [Score(place, {successes or "exact": 1}) for place in range(len(videos))]

    step.feedback = Feedback(by_place, successes=successes)


def time_phases(
    step: Any, short: Recipe, whole: Recipe, planned_ranks: int, clips: float
) -> tuple[dict[str, float], float | None]:
    """The seconds that each phase of the whole recipe's step would take, and the replay's mismatch.

    `step` is the short recipe's. It runs twice, since the first call compiles and allocates.
    """
    feedback = getattr(step, "feedback", None)
    if feedback:
        give_every_group_a_signal(step)
    step(1)
    started, metrics = time.perf_counter(), step(2)
    seconds = {"update": time.perf_counter() - started}
    seconds |= {phase: metrics[metric] for phase, metric in METRICS.items() if metric in metrics}
    if feedback:
        step.feedback = feedback
    return scale_up(seconds, short, whole, planned_ranks, clips), metrics.get("replay_mismatch")


def scale_up(
    seconds: dict[str, float], short: Recipe, whole: Recipe, planned_ranks: int, clips: float = 1
) -> dict[str, float]:
    """From each phase's seconds in the short step, to those in the whole, whose episodes take so many `clips`."""
    cost = whole.model.cost(*whole.data.video_size, whole.memory)
    timed, wanted = step_work(short, cost, ranks.count()), step_work(whole, cost, planned_ranks, clips)
    decoded = whole.workload(planned_ranks, clips).sampled_clips / (short.workload(ranks.count()).sampled_clips or 1)
    scaled = {}
    for phase in wanted:
        times = decoded if phase == "decoding" else DEFAULT.seconds(wanted[phase]) / DEFAULT.seconds(timed[phase])
        scaled[phase] = times * seconds.get(phase, 0)
    return scaled
