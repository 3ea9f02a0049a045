"""A training run from start to finish."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from framewalk.models.store import find_model, save_model, write_first_model
from framewalk.report import write_run_report
from framewalk.rewards import VERIFIER_VERSION
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import note, warn
from framewalk.settings.config import validate
from framewalk.settings.overrides import differences
from framewalk.storage import migrations
from framewalk.storage.checkpoints import newest_first
from framewalk.storage.results import Results
from framewalk.storage.runs import Run, claim
from framewalk.training.data import TrainingData
from framewalk.training.footprint import fitted_memory
from framewalk.training.preflight import check_data, check_demonstrations, check_init, check_settings, validation_tasks
from framewalk.training.recipe.base import Recipe
from framewalk.training.recipe.reading import save_recipe
from framewalk.training.session.loop import KeepGoing, Session
from framewalk.training.session.validation import Validation
from framewalk.training.setup import Setup

FREE_ON_RESUME: dict[str, Any] = {
    **dict.fromkeys(("out", "init", "steps", "epochs", "checkpoint_every", "keep_checkpoints"), True),
    **dict.fromkeys(("device", "threads", "memory", "micro_batch", "trackers"), True),
    **{section: {"batch_size", "overlap"} for section in ("sampler", "rollout", "update")},
    "data": {"path"},
    "judge": {"url", "cache", "key_variable", "concurrency", "timeout", "retries", "backoff", "device"},
}
"""What says how and where the run is computed, and not what it computes."""


def train(
    recipe: Recipe,
    out: Path,
    *,
    resume: bool = False,
    label: str | None = None,
    keep_going: KeepGoing | None = None,
) -> Results:
    """Train into the folder `out`, and return the final model's validation results."""
    ranks.start(recipe.device)
    with ranks.threads(recipe.threads):
        return _train(recipe, out, resume, label, keep_going)


def _train(recipe: Recipe, out: Path, resume: bool, label: str | None, keep_going: KeepGoing | None) -> Results:
    check_settings(recipe)
    is_new = ranks.on_main(lambda: not (resume and Run(out).start.is_dir()))
    if is_new:
        check_init(recipe)
    data = TrainingData(recipe)
    ranks.on_main(lambda: check_data(data, label))
    tasks, steps = validation_tasks(recipe, data.dataset), data.steps
    if is_new:
        ranks.on_main(lambda: check_demonstrations(data))
    setup = Setup(data)
    for text in recipe.idle_settings():
        warn(text)

    with ranks.entered_on_main(claim(out, resume)) as run:
        ranks.on_main(lambda: _open(run, data))
        if not run.start.is_dir():
            raise FramewalkError(f"{run.path}: rank {ranks.index()} cannot see it. Use a folder that all nodes share.")
        if (earlier := migrations.verifier_of(run)) != VERIFIER_VERSION and any(task.level for task in tasks):
            warn(
                f"the verifier has changed since {run.path} began, from version {earlier} to "
                f"{VERIFIER_VERSION}. The run keeps its reward's weights, but a video may now get another verdict."
            )
        memory = fitted_memory(recipe, ranks.start(recipe.device))
        prompts = data.prompts(steps) | recipe.card.prompts_for(tasks)
        model = replace(find_model(run.start), card=recipe.card).load(recipe.device, memory, True, prompts)
        take_step = setup.step(model, run, label)
        validation = Validation(run, model, tasks, setup.scorer, recipe.seed)
        if recipe.starts_trained and not ranks.on_main(run.results_file("start").is_file):
            validation.record("start", 0)

        identity = {"data": data.dataset.source("train", 0).fingerprint, "digests": data.digests}
        session = Session(run, recipe, take_step, validation, identity, setup.rollout_logger)
        session.restore()
        if session.step > steps:
            raise FramewalkError(f"{run.path}: the run is already at step {session.step}. Set steps to at least that.")
        if session.step and label:
            note(f"Continuing {run.path} after step {session.step}.")
        ranks.on_main(lambda: save_recipe(run, recipe))
        session.train(steps, label, keep_going)

        with take_step.optimizer.averaged():
            save_model(model, run.model)
            results, _ = validation.record("final", session.step)
        if ranks.is_main():
            if session.step < steps:
                save_recipe(run, recipe.model_copy(update={"steps": session.step or 1}))
            write_run_report(run)
        return results


def _open(run: Run, data: TrainingData) -> None:
    """Put the recipe and the first model in the folder, or check those that are there."""
    recipe = data.recipe
    if run.recipe_file.is_file():
        _check_same_recipe(run, recipe)
        _check_nothing_is_lost(run, data.steps)
    else:
        run.begin(recipe.kind, verifier=VERIFIER_VERSION)
        save_recipe(run, recipe)
    if not run.start.is_dir():
        write_first_model(run.start, recipe.card, recipe.init, data.examples, recipe.seed)


def _check_same_recipe(run: Run, recipe: Recipe) -> None:
    if run.kind() != recipe.kind:
        raise FramewalkError(f"{run.path}: this is not a run of `framewalk {recipe.kind}`. Name a new folder.")
    stored = validate(type(recipe), migrations.recipe_of(run), run.recipe_file)
    if changed := differences(stored.model_dump(exclude=FREE_ON_RESUME), recipe.model_dump(exclude=FREE_ON_RESUME)):
        raise FramewalkError(
            f"{run.path}: the run was started with {changed}. Resume with the same settings, or pass "
            f"{run.recipe_file} as the recipe."
        )


def _check_nothing_is_lost(run: Run, steps: int) -> None:
    """Training on from an earlier step replaces the metrics and the models of the later ones."""
    done = max((row["step"] for row in run.metrics()), default=0)
    is_finished, has_checkpoint = run.model.is_dir(), bool(newest_first(run.checkpoints))
    has_saved = is_finished or done > migrations.recipe_of(run).get("checkpoint_every", 0)
    has_lost_checkpoints, has_lost_start = has_saved and not has_checkpoint, done and not run.start.is_dir()
    if has_lost_checkpoints or has_lost_start:
        missing = run.checkpoints if has_lost_checkpoints else run.start
        model = run.model if is_finished else run.best
        raise FramewalkError(
            f"{run.path}: it has been trained, and cannot continue without what was in {missing}. Restore that, or "
            f"start a new run from its model: init={model} and another out."
        )
    if is_finished and steps < done:
        raise FramewalkError(f"{run.path}: the run is already at step {done}. Set steps to at least that.")
