"""What `eval` and `sample` do with a model."""

import hashlib
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from framewalk.datasets import Dataset, Split, Task
from framewalk.datasets.folder import entry_of
from framewalk.datasets.items import Item, ItemList
from framewalk.datasets.source import read_items
from framewalk.evaluation.policy import evaluate, generate, save_sample
from framewalk.evaluation.scorer import Scorer
from framewalk.models.model import Model
from framewalk.models.wan.architecture import WanConfig, read_architecture
from framewalk.puzzles import load_level
from framewalk.report import Arm, write_report
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import note, progress
from framewalk.storage.files import read_json, write_json
from framewalk.storage.results import Results
from framewalk.storage.runs import RUNS, Run, claim
from framewalk.training.recipe_file import differences
from framewalk.verifier import Verdict
from framewalk.verifier.verify import first_picture
from framewalk.video import Pixels, check_writable, read_image
from framewalk.workflows.choice import Choice


def evaluate_held_out(
    choice: Choice, device: str, split: Split, levels: int, best_of: Sequence[int], seed: int, out: Path | None
) -> Results:
    """A Wan model's videos are dear, so without `out` its results still get a folder, named after the settings."""
    ranks.start(device)
    source, scorer = Dataset(choice.settings.data).source(split, seed), Scorer(choice.settings.reward)
    tasks = source.distinct_tasks(levels)
    scorer.warn_if_blind(tasks)
    score = partial(evaluate, tasks=tasks, scorer=scorer, name=choice.name, seed=seed, best_of=best_of, label="Scoring")
    identity = choice.identity | {"split": split, "levels": len(tasks), "seed": seed, "files": source.fingerprint}
    if out is None and isinstance(choice.settings.model, WanConfig):
        out = RUNS / f"eval-{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:10]}"
        note(f"The results go to {out}. The same command continues them.")
    if out is None:
        return score(choice.load(device))
    with _continuing(out, "eval", identity) as run:
        file = run.results_file("final")
        results = score(choice.load(device), out=file, journal=out / "journal")
        ranks.on_main(lambda: write_report(run.report, choice.name, [f"The {split} split."], [Arm(split, file)]))
        return results


@dataclass(frozen=True)
class Best:
    video: Pixels
    verdict: Verdict | None
    tries: int


def best_videos(model: Model, scorer: Scorer, jobs: Sequence[tuple[Task, Sequence[int]]], best_of: int) -> list[Best]:
    """For each task and seed: the first video that is verified as solved, or else the best of `best_of`."""
    kept: dict[int, tuple[float, Best]] = {}
    for draw in range(best_of):
        unsolved = [n for n in range(len(jobs)) if not (n in kept and (seen := kept[n][1].verdict) and seen.solved)]
        videos = generate(model, [(jobs[n][0], (*jobs[n][1], draw)) for n in unsolved])
        for number, video in zip(unsolved, videos, strict=True):
            task = jobs[number][0]
            verdict = scorer.config.verifier.verifier(task)(video) if task.level else None
            merit = verdict.reward if verdict else (scorer([video], task)[0].reward or 0) if best_of > 1 else 0
            if number not in kept or merit > kept[number][0] or (verdict and verdict.solved):
                kept[number] = merit, Best(video, verdict, 0)
            kept[number] = kept[number][0], replace(kept[number][1], tries=draw + 1)
    return [kept[number][1] for number in range(len(jobs))]


def _scorer(choice: Choice, has_levels: bool, best_of: int) -> Scorer:
    """The reward is loaded only if it has to choose."""
    reward = choice.settings.reward
    if best_of > 1 and not has_levels:
        if reward.needs_level:
            raise FramewalkError("--best-of needs a way to choose. Pass --state, or set reward.name.")
        return Scorer(reward)
    return Scorer(reward.model_copy(update={"name": "puzzle", "options": {}}))


def make_task(choice: Choice, image: Path | None, prompt: str | None, state: Path | None, seed: int) -> Task:
    """From what the user gives. With nothing, it is a held-out task of the kind that the model was trained on."""
    settings = choice.settings
    is_wan = isinstance(settings.model, WanConfig)
    if image and isinstance(settings.model, WanConfig) and not read_architecture(settings.model.base).takes_image:
        raise FramewalkError(f"{settings.model.base} generates from text alone. Leave out --image.")
    if (image or state) and settings.data.from_text:
        raise FramewalkError("This model is set to generate from text alone. Add data.from_text=false.")
    if state:
        level = load_level(state)
        prompt = entry_of(state).item().prompt if prompt is None else prompt
        return Task(state.stem, prompt, first_picture(level, image, state), level)
    if prompt is not None and (image or is_wan):
        return Task("sample", prompt, read_image(image) if image else None)
    if image and (settings.data.path or settings.is_base) and is_wan:
        raise FramewalkError("The picture needs a prompt. Pass --prompt, or --state for a puzzle.")
    task = Dataset(settings.data).source("eval", seed).task(0)
    task = Task(image.stem, task.prompt, read_image(image)) if image else task
    return task if prompt is None else replace(task, prompt=prompt)


def sample_one(choice: Choice, device: str, task: Task, best_of: int, seed: int, out: Path) -> Best:
    check_writable(out)
    scorer = _scorer(choice, task.level is not None, best_of)
    [best] = best_videos(choice.load(device), scorer, [(task, (seed, 0))], best_of)
    ranks.on_main(lambda: save_sample(out, best.video))
    return best


def sample_dataset(
    choice: Choice, device: str, samples: int, best_of: int, seed: int, out: Path
) -> dict[str, int | str]:
    """A video of each task of the data's eval split, or of all if it has none. Those that exist are kept."""
    ranks.start(device)
    items = list(read_items(choice.settings.data))
    items = [item for item in items if item.split == "eval"] or items
    scorer = _scorer(choice, all(item.state for item in items), best_of)
    identity = choice.identity | {"seed": seed, "best_of": best_of, "files": ItemList(items, 0).fingerprint}
    with _continuing(out, "sample", identity | {"samples": samples}):
        wanted = list(_wanted(items, samples, out))
        missing = ranks.on_main(lambda: [number for number, (*_, path) in enumerate(wanted) if not path.is_file()])
        if own := [wanted[number] for number in ranks.share(missing)]:
            model = choice.load(device)
            model.prepare({item.prompt for item, *_ in own})
        with progress("Sampling", len(own)) as advance:
            for batch, _ in ranks.batches(own, choice.settings.sampler.batch_size):
                jobs = [(item.task(), (seed, zlib.crc32(item.key.encode()), number)) for item, number, _ in batch]
                for (*_, path), best in zip(batch, best_videos(model, scorer, jobs, best_of), strict=True):
                    save_sample(path, best.video)
                advance(len(batch))
        ranks.gather([])
    return {"out": str(out), "videos": len(wanted), "new": len(missing)}


def _wanted(items: Sequence[Item], samples: int, out: Path) -> Iterator[tuple[Item, int, Path]]:
    for item in items:
        for number in range(samples):
            yield item, number, out / f"{item.key}{f'_{number}' if samples > 1 else ''}.mp4"


@contextmanager
def _continuing(out: Path, kind: str, identity: dict[str, Any]) -> Iterator[Run]:
    """Claim a folder for all ranks: a new one, or one that the same job began."""
    with ExitStack() as held:

        def open_folder() -> Run:
            run = held.enter_context(claim(out, resume=True))
            record = out / "settings.json"
            run.check_kind(kind)
            if not record.is_file():
                run.begin(kind)
                write_json(record, identity)
            elif changed := differences(read_json(record), identity):
                raise FramewalkError(f"{out}: it was begun with {changed:.300}. Use the same, or another --out.")
            return run

        yield ranks.on_main(open_folder)
