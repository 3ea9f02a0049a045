"""`plan --probe`: load the model and try a few tasks, before days are spent on all of them."""

import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from framewalk.evaluation.ceiling import round_trip
from framewalk.evaluation.statistics import summarise
from framewalk.kinds import Dataset
from framewalk.models.store import load_model, write_first_model
from framewalk.runtime import ranks
from framewalk.settings.overrides import merge
from framewalk.storage.results import Outcome
from framewalk.storage.runs import Run
from framewalk.training.assembly import Assembly
from framewalk.training.optimizer import Optimizer
from framewalk.training.preflight import check_init, check_settings
from framewalk.training.recipe import RlRecipe, SftRecipe
from framewalk.workflows.plan.estimate import epoch_size

LOW_SHARE = 0.5


def probe(recipe: SftRecipe | RlRecipe, levels: int, planned_ranks: int, steps: int) -> dict[str, Any]:
    """One real step on `levels` tasks, in a folder that is then removed. Times are scaled to the whole recipe."""
    device, dataset = ranks.start(recipe.device), Dataset(recipe.data)
    small = _shrink(recipe, levels)
    check_settings(small)
    check_init(small)
    assembly = Assembly.of(small, dataset)
    with ExitStack() as held:
        shared = "." if ranks.count() > 1 else None  # other nodes cannot see this one's temporary folder
        run = Run(Path(ranks.on_main(lambda: held.enter_context(tempfile.TemporaryDirectory(dir=shared)))))
        ranks.on_main(lambda: write_first_model(run.start, recipe.card, recipe.init, dataset, recipe.seed))
        model = replace(load_model(run.start, recipe.device, recipe.memory, is_trained=True), card=small.card)
        tasks = [dataset.source("train", recipe.seed).task(index) for index in range(levels)]
        findings = _ceiling(round_trip(model, tasks, assembly.scorer))
        take_step, prompts = assembly.step(model, Optimizer(model.trained, recipe.optimizer), run, 1, "probe")
        model.prepare(prompts)
        started = time.perf_counter()
        metrics = take_step(1)
        seconds = (time.perf_counter() - started) * recipe.videos_per_step / small.videos_per_step
        seconds *= ranks.count() / planned_ranks
    per_step = recipe.rollout.levels if isinstance(recipe, RlRecipe) else recipe.batch_size
    size, silent = epoch_size(recipe, dataset), metrics.get("groups_without_signal")
    findings |= {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else str(device),
        "levels": levels,
        "groups_with_spread": None if silent is None else 1 - silent,
        "reward": metrics.get("reward"),
        "replay_mismatch": metrics.get("replay_mismatch"),
        "seconds_per_step": seconds,
        "hours_per_epoch": size and seconds * size / per_step / 3600,
        "hours": seconds * steps / 3600,
        "peak_gpu_bytes": torch.cuda.max_memory_allocated(device) if device.type == "cuda" else None,
    }
    return findings | {"warnings": _warnings(findings)}


def _shrink(recipe: SftRecipe | RlRecipe, levels: int) -> SftRecipe | RlRecipe:
    changes: dict[str, Any] = {"demonstrations": {"count": levels}}
    if isinstance(recipe, SftRecipe):
        changes["batch_size"] = min(recipe.batch_size, levels * (recipe.micro_batch or recipe.batch_size))
    else:
        changes |= {"rollout": {"levels": levels}, "update": {"per_rollout": min(recipe.update.per_rollout, levels)}}
    return type(recipe).model_validate(merge(recipe.model_dump(), changes))


def _ceiling(outcomes: list[Outcome]) -> dict[str, Any]:
    summary = summarise(outcomes)
    failures = [f"{outcome.level}: {outcome.description}" for outcome in outcomes if outcome.exact is False]
    return {"round_trip_exact": summary.exact, "round_trip_reward": summary.reward, "failures": failures}


def _warnings(findings: dict[str, Any]) -> list[str]:
    warnings = []
    if findings["failures"]:
        warnings.append(
            f"{len(findings['failures'])} true videos are not exact after the codec, so the reward cannot be reached "
            f"there. Try a larger video. {findings['failures'][0]}"
        )
    if findings["groups_with_spread"] is not None and findings["groups_with_spread"] < LOW_SHARE:
        warnings.append(
            "Few groups have reward spread, so RL has little to learn from. Start from an SFT model, or change the "
            "difficulty or rollout.noise_level. Groups without it cost no update, so the times are too low."
        )
    return warnings
