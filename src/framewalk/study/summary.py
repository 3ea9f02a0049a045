"""A finished study's table, plot and page."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from framewalk.data import DataConfig
from framewalk.report.study import write_study
from framewalk.rewards import VERIFIER_VERSION
from framewalk.scoring.results.statistics import paired_gain, summarise
from framewalk.storage.files import read_json, write_json
from framewalk.storage.results import Results, load_results
from framewalk.storage.runs import Run
from framewalk.study.design import VERSION, Study, Trial
from framewalk.training.session.health import VALIDATION_DROP
from framewalk.training.session.validation import read_best

LIMITS = "limits.json"
RECIPES = {"pretraining", "sft", "controls", "rl", "arms", "groups"}


def own_seconds(trial: Trial, spent: Callable[[Run], float] = Run.device_seconds) -> float:
    """Of the trial's own training: a control's folder also holds the SFT that it continues."""
    earlier = spent(Run(trial.folder_of("sft"))) if trial.arm == "sft-control" else 0
    return spent(Run(trial.folder)) - earlier


def test_file(study: Study, trial: Trial, name: str, data: DataConfig) -> Path:
    """Named after all that decides it, so that a changed test is run anew."""
    terms = [study.checkpoint, trial.test_levels, study.best_of, data.model_dump(mode="json"), VERIFIER_VERSION]
    return (
        trial.folder / "tests" / f"{name}-{hashlib.sha256(json.dumps(terms).encode()).hexdigest()[:8]}" / "results.json"
    )


def write_summary(study: Study, planned: Sequence[Trial], run: Run) -> dict[str, Any]:
    seeds_of: dict[str, list[Trial]] = defaultdict(list)
    for trial in planned:
        seeds_of[trial.name].append(trial)
    of_sft = {trial.group: trial.recipe.data for trial in planned if trial.arm == "sft"}
    data_of = {name: study.test_data(of_sft[own[0].group], own[0]) for name, own in seeds_of.items()}
    files = {
        (name, test): [test_file(study, trial, test, data) for trial in own]
        for name, own in seeds_of.items()
        for test, data in data_of[name].items()
    }
    results = {key: list(map(load_results, own)) for key, own in files.items()}
    arms = {}
    for name, own in seeds_of.items():
        control = name.removesuffix(own[0].arm) + "sft-control"
        scores = {test: _pool(results[name, test], results[control, test], study.measure) for test in data_of[name]}
        costs: dict[str, Any] = {"cpu_seconds": fmean(own_seconds(trial, Run.cpu_seconds) for trial in own)}
        if any("gpu_seconds" in row for row in Run(own[0].folder).metrics()):
            costs["gpu_seconds"] = fmean(map(own_seconds, own))
        if questions := [row["judge/questions"] for row in Run(own[0].folder).metrics() if "judge/questions" in row]:
            costs["questions_per_group"] = fmean(questions)
        costs["collapsed_seeds"] = [trial.seed for trial in own if _fell(trial)]
        arms[name] = scores.pop("test") | costs | {"tests": scores}
    summary = {"version": VERSION, "study": study.model_dump(mode="json", exclude=RECIPES)}
    starts = {key: own[0] for key, own in files.items() if seeds_of[key[0]][0].arm == "sft"}
    limits = {
        name.removesuffix("sft") + test: read_json(file.with_name(LIMITS)) for (name, test), file in starts.items()
    }
    summary |= {"arms": arms, "limits": limits}
    write_json(run.path / "summary.json", summary)
    write_study(run, summary, {name: (Run(own[0].folder), files[name, "test"][0]) for name, own in seeds_of.items()})
    return summary


def _pool(seeds: Sequence[Results], control: Sequence[Results], measure: str | None) -> dict[str, Any]:
    """Each level counts once, as its mean over the seeds. Best of K is within a seed."""
    outcomes, baseline = ([outcome for own in side for outcome in own.outcomes] for side in (seeds, control))
    pooled = summarise(outcomes)
    metric = measure or pooled.headline
    best_of = {
        k: {rate: fmean(own.summary.best_of[k][rate] for own in seeds) for rate in rates}
        for k, rates in seeds[0].summary.best_of.items()
    }
    return (
        pooled.measures
        | pooled.model_dump(mode="json")
        | {
            "best_of": best_of,
            "by_seed": [own.summary.mean(metric) for own in seeds],
            "gain": paired_gain(outcomes, baseline, metric),
        }
    )


def _fell(trial: Trial) -> bool:
    """Whether the run ended well under its best validation score."""
    run = Run(trial.folder)
    best = read_best(run, trial.recipe.reward)
    final = load_results(run.results_file("final")).summary.mean(best["measure"]) if best else None
    return bool(best and final is not None and final < best["score"] - VALIDATION_DROP)
