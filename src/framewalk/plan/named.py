"""What `plan NAME` names: a recipe of either kind, or a study."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from framewalk.plan.estimate import plan
from framewalk.plan.gpus import Gpu, find_gpu
from framewalk.plan.probe import probe
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.overrides import apply_overrides
from framewalk.storage.runs import RUNS
from framewalk.study.design import Trial, is_built_in, load_study, trials
from framewalk.training.recipe.reading import read_recipe, resolve
from framewalk.training.registry import schema_of
from framewalk.training.sft import SftRecipe

MATCHED = {"control": "arm", "rival": "sft"}
"""Whose time a trial of each role gets."""


def plan_named(name: str, overrides: Sequence[str], ranks: int, card: str, probed_levels: int | None) -> dict[str, Any]:
    gpu = find_gpu(card)
    if is_built_in(name) or "arms" in (data := read_recipe(name)):
        if probed_levels:
            raise FramewalkError(f"{name} is a study, and --probe tries one recipe. Name a recipe.")
        study = load_study(name, overrides)
        planned = [trial for trial in trials(study, name, RUNS / Path(name).stem) if trial.seed == study.seeds[0]]
        for trial in planned:
            for tested in study.test_data(trial.recipe.data).values():
                trial.recipe.model.check_video_size(*tested.video_size)
        return {"arms": _plan_trials(planned, study.cpu_seconds, ranks, gpu)}
    data = apply_overrides(data, overrides)
    recipe = resolve(schema_of(data) or SftRecipe, data, name, needs_init=probed_levels is not None)
    found = plan(recipe, ranks, gpu)
    if probed_levels:
        found["probe"] = probe(recipe, probed_levels, ranks, found["steps"] or recipe.steps)
    return found


def _plan_trials(planned: Sequence[Trial], budget: float | None, ranks: int, gpu: Gpu) -> dict[str, Any]:
    """Arms run for `budget` seconds of all GPUs, or else their steps. Controls take as long as the longest arm."""

    def plan_trial(trial: Trial, seconds: float | None) -> dict[str, Any]:
        recipe = trial.recipe.model_copy(update={"init": None})  # the study trains it, so it is not missing
        return plan(recipe, ranks, gpu, seconds)

    def seconds_of(trials: Iterable[Trial]) -> float:
        return max((3600 * plans[trial.name]["gpu_hours_of_parts"].get("steps", 0) for trial in trials), default=0)

    plans = {t.name: plan_trial(t, budget if t.role == "arm" else None) for t in planned if t.role not in MATCHED}
    for control in (trial for trial in planned if trial.role in MATCHED):
        longest = seconds_of(t for t in planned if t.role == MATCHED[control.role] and t.group == control.group)
        plans[control.name] = plan_trial(control, (control.role == "control" and budget) or longest or None)
    return {trial.name: plans[trial.name] for trial in planned}
