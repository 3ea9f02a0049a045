"""All that can be refused before a run's folder is made or a weight is loaded."""

import math
from collections.abc import Iterator

from framewalk.data import Dataset, Task, kind_of
from framewalk.evaluation.scorer import check_held_out
from framewalk.models.foreign import check_lora
from framewalk.models.store import find_model, is_lora
from framewalk.rewards.needs import check_needs
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import note, progress, warn
from framewalk.training.recipe.base import Recipe
from framewalk.training.session.trackers import check_trackers
from framewalk.video import Pixels

CHECKED_DEMONSTRATIONS = 6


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


def check_data(recipe: Recipe, dataset: Dataset, label: str | None = None) -> int:
    """Read every task that RL will draw, so that a broken one stops the run now. Returns the steps to train."""
    source = dataset.source("train", recipe.seed)
    recipe.card.check_start(has_picture=source.task(0).image is not None)
    steps = steps_of(recipe, recipe.epoch_size(dataset))
    if (needs := recipe.task_needs) is None:
        return steps
    for stage, own in enumerate(recipe.stage_datasets(dataset)):
        try:
            _check_stage(recipe, own, needs, steps * recipe.tasks_per_step, label)
        except FramewalkError as error:
            where = f"curriculum.stages.{stage - 1}" if stage else own.config.path or "data"
            raise FramewalkError(f"{where}: {error}") from None
    fits_a_codec = not (recipe.init or recipe.model.is_pretrained)
    if recipe.imitates or fits_a_codec:
        dataset.demonstrations(recipe.card.demonstrations)
    return steps


def check_demonstrations(recipe: Recipe, dataset: Dataset) -> None:
    """If the verifier rejects the true videos, SFT would learn what is never paid for, and RL could not succeed."""
    if not (recipe.uses_reward and recipe.reward.is_verifier):
        return
    verifier, source = recipe.reward.verifier, dataset.source("train", recipe.seed)
    if source.task(0).level is None:
        return
    config = recipe.card.demonstrations
    may_be_partial = recipe.data.chain > 1 or config.stop_short or config.routes != "solved"
    verdicts = {task.key: verifier.verifier(task)(video) for task, video in _some_demonstrations(recipe, dataset)}
    rejected = [key for key, own in verdicts.items() if own.violations or not (own.solved or may_be_partial)]
    if 2 * len(rejected) > len(verdicts):
        raise FramewalkError(
            f"The verifier rejects {len(rejected)} of {len(verdicts)} demonstrations at this size, so training could "
            f"not succeed. {rejected[0]}: {verdicts[rejected[0]].describe()} Check the videos and their levels, or "
            "raise data.width, data.height and data.frames. For answers that are drawn, set "
            "reward.tolerances.answer=line."
        )


def _some_demonstrations(recipe: Recipe, dataset: Dataset) -> Iterator[tuple[Task, Pixels]]:
    """RL may have tasks without videos."""
    try:
        demonstrations = dataset.demonstrations(recipe.card.demonstrations)
    except FramewalkError:
        return
    for index in range(min(len(demonstrations), CHECKED_DEMONSTRATIONS)):
        task, video = demonstrations[index]
        if task.level and task.image is not None:
            yield task, video


def validation_tasks(recipe: Recipe, dataset: Dataset) -> list[Task]:
    if not dataset.has("validation"):
        note("No task is held out for validation, so the run gets no score and no best/. Set data.held_out=N for that.")
        return []
    tasks = dataset.source("validation", recipe.seed).distinct_tasks(recipe.validation.levels)
    ranks.on_main(lambda: check_held_out(tasks, recipe.card, recipe.reward))
    return tasks


def steps_of(recipe: Recipe, epoch_size: int | None) -> int:
    if not (recipe.epochs and epoch_size):
        return recipe.steps
    return min(recipe.steps, math.ceil(recipe.epochs * (epoch_size / recipe.tasks_per_step)))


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
            too_long += not kind.fits(task, data.chained_frames)
            advance()
    if too_long:
        advice = "Raise data.frames or data.chain."
        warn(f"{too_long} of {count} routes are too long for {data.chained_frames} frames. {advice}")
