"""`plan --probe`: load the model and try a few tasks, before days are spent on all of them."""

import math
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from framewalk.data import Task
from framewalk.evaluation.ceiling import round_trip
from framewalk.flow.objective import Needs
from framewalk.models.store import find_model, write_first_model
from framewalk.plan.agreement import Agreement
from framewalk.plan.short_step import shorten, time_phases
from framewalk.runtime import ranks
from framewalk.scoring.results.statistics import summarise
from framewalk.storage.results import Outcome
from framewalk.storage.runs import Run
from framewalk.training.data import TrainingData
from framewalk.training.footprint import fitted_memory
from framewalk.training.preflight import check_init, check_settings
from framewalk.training.recipe.base import Recipe
from framewalk.training.rl.recipe import RlRecipe
from framewalk.training.rl.rollout import collect
from framewalk.training.setup import Setup

LOW_SHARE = 0.5
LOW_AGREEMENT = 0.95
SECONDS = 480
"""From the start, after which no more groups are sampled."""


def probe(recipe: Recipe, levels: int, planned_ranks: int, steps: int) -> dict[str, Any]:
    """Time a short step, and then sample real groups of `levels` tasks. All is in a folder that is then removed."""
    deadline = time.monotonic() + SECONDS
    device, short = ranks.start(recipe.device), shorten(recipe)
    check_settings(short)
    check_init(short)
    setup = Setup(TrainingData(short))
    with ExitStack() as held:
        shared = "." if ranks.count() > 1 else None  # other nodes cannot see this one's temporary folder
        run = Run(Path(ranks.on_main(lambda: held.enter_context(tempfile.TemporaryDirectory(dir=shared)))))
        data = TrainingData(recipe)
        ranks.on_main(lambda: write_first_model(run.start, recipe.card, recipe.init, data.examples, recipe.seed))
        tasks = [data.source.task(index) for index in range(levels)]
        recipe = recipe.model_copy(update={"memory": fitted_memory(recipe, device)})
        prompts = setup.data.prompts(2) | short.card.prompts_for(tasks)
        model = replace(find_model(run.start), card=short.card).load(recipe.device, recipe.memory, True, prompts)
        findings = _ceiling(round_trip(replace(model, card=recipe.card), tasks, setup.scorer))
        step: Any = setup.step(model, run, "probe")
        seconds, findings["replay_mismatch"] = time_phases(
            step, shorten(recipe), recipe, planned_ranks, data.mean_clips
        )
        findings |= {"levels": levels, "groups_with_spread": None, "reward": None}
        if isinstance(recipe, RlRecipe):
            per_video = (seconds["sampling"] + seconds["decoding"]) * planned_ranks / recipe.videos_per_step
            step.model = replace(step.model, card=recipe.card)
            agreement = Agreement(step.model, setup.scorer)
            agreement.add_true_videos(tasks)
            findings |= _sample_groups(step, recipe, tasks, agreement, per_video, deadline) | agreement.findings()
            seconds["decoding"] = (
                findings.pop("scoring_seconds") * recipe.workload(planned_ranks, data.mean_clips).sampled_clips
            )
    per_step, size = sum(seconds.values()), data.epoch_size
    findings |= {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else str(device),
        "seconds_per_step": per_step,
        "hours_per_epoch": size and per_step * size / recipe.tasks_per_step / 3600,
        "hours": per_step * steps / 3600,
        "peak_gpu_bytes": torch.cuda.max_memory_allocated(device) if device.type == "cuda" else None,
    }
    return findings | {"warnings": _warnings(findings, recipe)}


def _sample_groups(
    step: Any, recipe: RlRecipe, tasks: Sequence[Task], agreement: Agreement, per_video: float, deadline: float
) -> dict[str, Any]:
    """With the recipe's own rollout and reward. If time is short the groups are smaller, and then fewer."""
    affordable = min(ranks.gather([int((deadline - time.monotonic()) / per_video) * ranks.count()]))
    size = min(max(affordable // len(tasks), 2), recipe.rollout.group_size)
    config = recipe.rollout.model_copy(update={"group_size": size, "overlap": False})
    at_once = math.ceil(ranks.count() / size)  # every rank needs a video
    rows, scoring = [], []
    for start in range(0, len(tasks), at_once):
        began = time.monotonic()
        chosen = [tasks[index % len(tasks)] for index in range(start, start + at_once)]
        rollout = collect(step.model, chosen, config, recipe.seed, start + 1, Needs(), step.feedback.score)
        sampled = time.monotonic()
        rows.append(step.feedback.assess(chosen, ranks.gather(rollout.scored), start + 1).metrics)
        drawn = {id(clip) for episode in rollout.episodes.values() for clip in episode.clips}
        scoring.append((rollout.scoring_seconds + time.monotonic() - sampled) / len(drawn))
        for episode in rollout.episodes.values():
            agreement.add([(clip.condition, clip.trajectory.latents) for clip in episode.clips], episode.task)
        if any(ranks.gather([time.monotonic() + (time.monotonic() - began) > deadline])):
            break
    rewards = [row["reward"] for row in rows if "reward" in row]
    return {
        "groups": len(rows) * at_once,
        "group_size": size,
        "groups_with_spread": 1 - fmean(row["groups_without_signal"] for row in rows),
        "reward": fmean(rewards) if rewards else None,
        "scoring_seconds": fmean(scoring),
    }


def _ceiling(outcomes: list[Outcome]) -> dict[str, Any]:
    summary = summarise(outcomes)
    failures = [f"{outcome.level}: {outcome.description}" for outcome in outcomes if outcome.exact is False]
    return {"round_trip_exact": summary.exact, "round_trip_reward": summary.reward, "failures": failures}


def _warnings(findings: dict[str, Any], recipe: Recipe) -> list[str]:
    warnings = []
    if findings["failures"]:
        warnings.append(
            f"{len(findings['failures'])} true videos are not exact after the codec, so the reward cannot be reached "
            f"there. Try a larger video. {findings['failures'][0]}"
        )
    if isinstance(recipe, RlRecipe) and findings["groups_with_spread"] < LOW_SHARE:
        were_smaller = findings["group_size"] < recipe.rollout.group_size
        warnings.append(
            "Few groups have reward spread, so RL has little to learn from. Start from an SFT model, or change the "
            "difficulty or rollout.noise_level."
            + f" To save time the groups were of {findings['group_size']}, and larger ones have more."
            * were_smaller
        )
    if (agreement := findings.get("decoder_agreement")) is not None and agreement < LOW_AGREEMENT:
        warnings.append(
            f"The reward's decoder gives the codec's verdict on only {agreement:.0%} of the videos. "
            "Set rollout.decoder.name=codec."
        )
    return warnings
