"""Training and testing a study's trials. Whatever is finished is kept, so the same command continues."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from framewalk.data import Dataset, LevelStream, kind_of
from framewalk.evaluation.ceiling import round_trip
from framewalk.evaluation.policy import evaluate
from framewalk.evaluation.scorer import Scorer
from framewalk.models.store import find_model
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.parallel import cores, parallel_map
from framewalk.runtime.progress import progress
from framewalk.scoring.results.statistics import summarise
from framewalk.settings.config import Config, validate
from framewalk.storage import migrations
from framewalk.storage.files import atomic_folder, check_version, link_or_copy, read_json, write_json
from framewalk.storage.runs import Run, claim
from framewalk.study.design import VERSION, Study, Trial, trials
from framewalk.study.summary import LIMITS, own_seconds, test_file, write_summary
from framewalk.training.preflight import check_settings
from framewalk.training.recipe.base import Recipe
from framewalk.training.rl.recipe import RlRecipe
from framewalk.training.sft import SftRecipe
from framewalk.training.train import train

TEST_SEED = 0
ENDLESS = {"steps": 10**9, "epochs": None}
RECORD = "trial.json"


class _Terms(Config):
    """All that decides a trial's training."""

    version: int = VERSION
    sft: SftRecipe | None = None
    rl: RlRecipe | None = None
    start: SftRecipe | None
    cpu_seconds: float | None
    pretraining: SftRecipe | None = None


def _read_terms(file: Path) -> _Terms:
    check_version(data := read_json(file), VERSION, file)
    recipes = {key: migrations.recipe(own) for key, own in data.items() if isinstance(own, dict)}
    return validate(_Terms, data | recipes, file)


def run_study(study: Study, name: str, out: Path, reuse: Sequence[Path], workers: int | None) -> dict[str, Any]:
    planned = trials(study, name, out)
    for trial in planned:
        check_settings(trial.recipe)
    device = ranks.start(planned[0].recipe.device)
    workers = 1 if ranks.count() > 1 else workers or (cores() if device.type == "cpu" else 1)
    with ranks.entered_on_main(claim(out, resume=True)) as run:
        ranks.on_main(lambda: run.begin("study"))
        roles = ("pretraining", "sft", "rival", "arm", "control")
        first, starts, rivals, arms, controls = ([trial for trial in planned if trial.role == role] for role in roles)
        phases = [first, starts, *([rivals + arms + controls] if study.cpu_seconds else [rivals + arms, controls])]
        with progress(name, len(planned)) as advance:
            for phase in phases:
                work = partial(_run_trial, study, planned, reuse, workers == 1)
                for trial in parallel_map(work, phase, min(workers, len(phase) or 1)):
                    advance(status=f"finished {trial.name}, seed {trial.seed}")
        return ranks.on_main(lambda: write_summary(study, planned, run))


def _run_trial(study: Study, planned: Sequence[Trial], reuse: Sequence[Path], is_alone: bool, trial: Trial) -> Trial:
    siblings = [other for other in planned if (other.group, other.seed) == (trial.group, trial.seed)]
    sft = next(other for other in siblings if other.role == "sft")
    budget = study.cpu_seconds if trial.role in ("arm", "control") else None
    if trial.role == "control" and budget is None:
        budget = max((own_seconds(other) for other in siblings if other.role == "arm"), default=0)
    if trial.role == "rival":
        budget = own_seconds(sft)
    recipe = trial.recipe.model_copy(update=(ENDLESS if budget is not None else {}))
    if not recipe.model.is_pretrained:  # CPU seconds are comparable only at one thread count
        recipe = recipe.model_copy(update={"threads": 1})
    terms = _terms(recipe, trial, siblings[0], sft, budget)
    if not ranks.on_main(lambda: _prepare(trial, terms, reuse)):
        earlier = own_seconds(sft) if trial.arm == "sft-control" else 0
        keep_going = None if budget is None else lambda spent: spent < earlier + budget
        label = trial.name if is_alone and budget is None else None
        train(recipe, trial.folder, resume=True, label=label, keep_going=keep_going)
        ranks.on_main(lambda: write_json(trial.folder / RECORD, terms.model_dump(mode="json")))
    with ranks.threads(recipe.threads):
        _test(study, trial, sft)
    return trial


def _terms(recipe: Recipe, trial: Trial, first: Trial, sft: Trial, budget: float | None) -> _Terms:
    """The study's own folders are left out, so that another study can reuse the run."""
    terms = {recipe.kind: recipe.model_copy(update={"init": None}), "start": None, "cpu_seconds": budget}
    is_pretrained_here = first.role == "pretraining" and recipe.init
    if is_pretrained_here:
        terms["pretraining"] = first.recipe
    if trial.role == "control" or (recipe.init and not (trial.role == "sft" and is_pretrained_here)):
        terms["start"] = sft.recipe.model_copy(update={"init": None} if is_pretrained_here else {})
    return _Terms.model_validate(terms)


def _prepare(trial: Trial, terms: _Terms, reuse: Sequence[Path]) -> bool:
    """Whether the trial is trained already, here or in a study that is reused. A control begins as its SFT's copy."""
    folder = trial.folder
    if (folder / RECORD).is_file():
        if _read_terms(folder / RECORD) != terms:
            raise FramewalkError(f"{folder}: it was trained with other settings. Remove it, or name another --out.")
        return True
    if folder.exists():
        return False
    records = (record for study in reuse for record in study.glob(f"runs/[!.]*/{RECORD}"))
    twin = next((record.parent for record in records if _read_terms(record) == terms), None)
    if twin or trial.arm == "sft-control":
        with atomic_folder(folder) as partial_copy:
            left_out = None if twin else shutil.ignore_patterns("tests", RECORD)
            shutil.copytree(
                twin or trial.folder_of("sft"), partial_copy, ignore=left_out, copy_function=_copy, dirs_exist_ok=True
            )
    return twin is not None


def _copy(source: str, target: str) -> None:
    """Weights and latents, which can be many gigabytes, are never changed in place."""
    if source.endswith(".safetensors"):
        link_or_copy(Path(source), Path(target))
    else:
        shutil.copy2(source, target)


def _test(study: Study, trial: Trial, sft: Trial) -> None:
    """Every arm is scored by the tasks' own measures, whatever its reward, on the same tasks and noise."""
    run, recipe, model = Run(trial.folder), trial.recipe, None
    for name, data in study.test_data(sft.recipe.data, trial).items():
        file = test_file(study, trial, name, data)
        if not ranks.on_main(file.is_file):
            source = Dataset(data).test_source("eval", TEST_SEED, Dataset(recipe.data))
            tasks = source.distinct_tasks(trial.test_levels)
            stored = find_model(run.best if study.checkpoint == "best" and run.best.is_dir() else run.model)
            memory = recipe.memory.model_copy(update={"shard": False})
            model = model or stored.load(recipe.device, memory, prompts=stored.card.prompts_for(tasks))
            scorer = Scorer(None if kind_of(tasks[0]).has_measures else sft.recipe.reward)
            tested = replace(model, card=model.card.model_copy(update={"data": data}))
            if trial.arm == "sft" and ranks.is_main():
                ceiling = summarise(round_trip(tested, tasks, scorer)).exact
                left_out = source.share_left_out(len(tasks)) if isinstance(source, LevelStream) else None
                write_json(file.with_name(LIMITS), {"version": VERSION, "codec_ceiling": ceiling, "left_out": left_out})
            best_of = study.best_of if name == "test" else [1]
            evaluate(tested, tasks, scorer, name=trial.name, seed=TEST_SEED, best_of=best_of, out=file)
