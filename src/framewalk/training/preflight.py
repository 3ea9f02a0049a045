"""All that can be refused before a run's folder is made or a weight is loaded."""

from collections.abc import Iterator
from itertools import islice

from framewalk.data import Dataset, Task, kind_of
from framewalk.evaluation.scorer import check_held_out
from framewalk.models.foreign import check_lora
from framewalk.models.store import find_model, is_lora
from framewalk.rewards.needs import check_needs
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import note, progress, warn
from framewalk.training.data import TrainingData
from framewalk.training.recipe.base import Recipe
from framewalk.training.session.trackers import check_trackers
from framewalk.video import Pixels

CHECKED_DEMONSTRATIONS = 6
SEARCHED_TASKS = 100
"""For those that have a true video."""


def check_settings(recipe: Recipe) -> None:
    for data in recipe.stages:
        recipe.model.check_video_size(*data.video_size)
    recipe.model.require_secrets()
    check_trackers(recipe.trackers)
    recipe.reward.check()
    recipe.check()


def check_init(recipe: Recipe) -> None:
    if recipe.init and is_lora(recipe.init):
        check_lora(recipe.model, recipe.init)
    elif recipe.init:
        find_model(recipe.init)


def check_data(data: TrainingData, label: str | None = None) -> None:
    """Read every task that RL will draw, so that a broken one stops the run now."""
    recipe = data.recipe
    recipe.card.check_start(has_picture=data.source.task(0).image is not None)
    most_drawn = data.steps * recipe.tasks_per_step
    if (needs := recipe.task_needs) is None:
        return
    for stage, dataset in enumerate(data.stages):
        try:
            _check_stage(recipe, dataset, needs, most_drawn, label)
        except FramewalkError as error:
            where = f"curriculum.stages.{stage - 1}" if stage else dataset.config.path or "data"
            raise FramewalkError(f"{where}: {error}") from None


def check_demonstrations(data: TrainingData) -> None:
    """If the verifier rejects the true videos, SFT would learn what is never paid for, and RL could not succeed."""
    recipe, config, videos = data.recipe, data.recipe.demonstrations, _true_videos(data)
    if not (recipe.uses_reward and recipe.reward.is_verifier and data.source.task(0).level):
        return
    may_be_partial = config.stop_short or config.routes != "solved"
    accepted, rejected = 0, []
    for task, video in islice(videos, CHECKED_DEMONSTRATIONS):
        if task.level and task.image is not None:
            verdict = recipe.reward.verifier.verifier(task)(video)
            if verdict.violations or not (verdict.solved or may_be_partial):
                rejected.append(f"{task.key}: {verdict.describe()}")
            elif 2 * (accepted := accepted + 1) >= CHECKED_DEMONSTRATIONS:
                return
    if len(rejected) > accepted:
        raise FramewalkError(
            f"The verifier rejects {len(rejected)} of {len(rejected) + accepted} demonstrations at this size, so "
            f"training could not succeed. {rejected[0]} Check the videos and their levels, or raise data.width, "
            "data.height and data.frames. For answers that are drawn, set reward.tolerances.answer=line."
        )


def _true_videos(data: TrainingData) -> Iterator[tuple[Task, Pixels]]:
    """The demonstrations, if the run imitates them or fits a codec to them. Otherwise its tasks need have none."""
    if data.recipe.imitates or not data.recipe.starts_trained:
        return map(data.demonstrations.__getitem__, range(len(data.demonstrations)))
    config, tolerances, source = data.recipe.data, data.recipe.reward.tolerances, data.source
    tasks = map(source.task, range(min(source.count or SEARCHED_TASKS, SEARCHED_TASKS)))
    fitting = (task for task in tasks if task.solutions and kind_of(task).clips_needed(task, config) <= config.chain)
    return ((task, kind_of(task).in_clips(task, task.solutions[0], config, tolerances)) for task in fitting)


def validation_tasks(recipe: Recipe, dataset: Dataset) -> list[Task]:
    if not dataset.has("validation"):
        note("No task is held out for validation, so the run gets no score and no best/. Set data.held_out=N for that.")
        return []
    tasks = dataset.source("validation", recipe.seed).distinct_tasks(recipe.validation.levels)
    ranks.on_main(lambda: check_held_out(tasks, recipe.card, recipe.reward))
    return tasks


def _check_stage(recipe: Recipe, dataset: Dataset, needs: frozenset[str], most_drawn: int, label: str | None) -> None:
    """Generated tasks are alike, so the stream's first stands for all."""
    data = dataset.config
    source, card = dataset.source("train", recipe.seed), recipe.card.model_copy(update={"data": data})
    count, too_long = min(source.count or 1, most_drawn), 0
    with progress(label and "Checking the data", count) as advance:
        for task in map(source.task, range(count)):
            kind = kind_of(task)
            card.check_start(has_picture=task.image is not None)
            check_needs(needs, task)
            if "level" in needs:
                kind.check(task, data)
            too_long += kind.clips_needed(task, data) > data.chain
            advance()
    if too_long:
        advice = "Raise data.frames or data.chain."
        warn(f"{too_long} of {count} routes are too long for {data.chained_frames} frames. {advice}")
