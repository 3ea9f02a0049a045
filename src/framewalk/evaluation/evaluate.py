"""`eval`: sample a model on held-out tasks, and score it."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from framewalk.data import Dataset, Task, kind_of
from framewalk.data.splits import parse_split
from framewalk.data.stream import split_of
from framewalk.evaluation import policy
from framewalk.evaluation.best_of import check_can_choose
from framewalk.evaluation.continuing import continuing
from framewalk.evaluation.scorer import Scorer, check_held_out
from framewalk.evaluation.screening import check_screening
from framewalk.evaluation.stale_scores import drop_stale_scores, mark_finished
from framewalk.evaluation.video_model import VideoModel
from framewalk.report import Arm, write_report
from framewalk.rewards import Reward
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import note, warn
from framewalk.settings.config import check_number
from framewalk.storage.files import PathLike
from framewalk.storage.results import Results, Screened
from framewalk.storage.runs import RUNS

MAX_LEVELS = 100_000


@dataclass(frozen=True)
class _TestSet:
    name: str
    tasks: Sequence[Task]
    fingerprint: str
    digest: str


def evaluate_model(
    model: VideoModel,
    tasks: Iterable[Task] | None = None,
    *,
    split: str,
    levels: int,
    draws: Sequence[int],
    screen: int | None,
    seed: int,
    out: PathLike | None,
    reward: Reward | None = None,
) -> Results:
    check_screening(screen, max(draws), model.settings.sampler.steps)
    config = model.settings.reward if reward is None else model.settings.reward.with_function(reward)
    ranks.start(model.device)
    test_set = _own_tasks(model, split, levels, seed) if tasks is None else _given_tasks(model, tasks)
    check_held_out(test_set.tasks, model.settings, config)
    for task in test_set.tasks if max(draws) > 1 else ():
        check_can_choose(config, task)
    score = partial(
        policy.evaluate,
        tasks=test_set.tasks,
        scorer=Scorer(config),
        name=model.name,
        seed=seed,
        best_of=draws,
        screen=screen,
    )

    identity = model.identity | {"reward": config.model_dump(mode="json")}
    identity |= {"split": test_set.name, "levels": len(test_set.tasks), "seed": seed, "files": test_set.fingerprint}
    if out is None and model.settings.model.is_pretrained and tasks is None and reward is None:
        out = RUNS / f"eval-{_hash(identity)[:10]}"
        note(f"The results go to {out}. The same command continues them.")
    if out is None:
        return score(model.load(test_set.tasks), label="Scoring")
    with continuing(Path(out), "eval", identity | {"contents": test_set.digest}, resume=reward is None) as run:
        file = run.results_file("final")
        ranks.on_main(lambda: drop_stale_scores(run, model.settings))
        results = score(model.load(test_set.tasks), label="Scoring", out=file, journal=run.journal)
        ranks.on_main(lambda: mark_finished(run))
        about = f"The {test_set.name} split." if tasks is None else "The tasks were given from Python."
        notes = [about, *(_describe(k, screened) for k, screened in results.summary.screened.items())]
        ranks.on_main(lambda: write_report(run.report, model.name, notes, [Arm(test_set.name, file)]))
        return results


def _describe(k: int, screened: Screened) -> str:
    scores = ", ".join(f"{name} {score:.3f}" for name, score in screened.scores.items())
    return f"Chosen from {k} by their scores after {screened.steps} denoising steps: {scores}. All below is one-shot."


def _own_tasks(model: VideoModel, split: str, levels: int, seed: int) -> _TestSet:
    trained, data = model.training_data, model.settings.data
    dataset = trained if trained and trained.config == data else Dataset(data)  # the same files are read once
    find = partial(dataset.test_source, name := parse_split(split), seed, trained)
    source = ranks.on_main(find) if data.path else find()  # comparing files reads them all
    tasks = source.distinct_tasks(check_number("levels", levels, 1, MAX_LEVELS))
    return _TestSet(name, tasks, source.fingerprint, ranks.on_main(source.digest))


def _given_tasks(model: VideoModel, given: Iterable[Task]) -> _TestSet:
    tasks = [model.checked_task(task) for task in (given if isinstance(given, Iterable) else [given])]
    if not tasks:
        raise FramewalkError("There are no tasks to evaluate on. Pass some, or None for the model's own.")
    [(key, uses)] = Counter(task.key for task in tasks).most_common(1)
    if uses > 1:
        raise FramewalkError(f"{uses} tasks have the key '{key}'. Give each its own: dataclasses.replace(task, key=).")

    model.warn_if_trained_on(tasks, "this evaluation")
    data = model.settings.data
    if too_long := sum(kind_of(task).clips_needed(task, data) > data.chain for task in tasks):
        frames = data.chained_frames
        warn(f"{too_long} of {len(tasks)} routes are too long for the model's {frames} frames. Raise data.chain.")
    is_trained_on_generated = data.path is None and not model.settings.is_base
    if is_trained_on_generated and all(task.level and split_of(task.level) == "train" for task in tasks):
        warn("these levels are of the train split, so the model may have seen them. Generate them with split='eval'.")
    return _TestSet("given", tasks, "given", _hash([_contents(task) for task in tasks]))


def _contents(task: Task) -> list[Any]:
    picture = None if task.image is None else hashlib.sha256(task.image.tobytes()).hexdigest()
    return [task.key, task.prompt, picture, task.level and task.level.to_state(), repr(task.extra), task.kind]


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
