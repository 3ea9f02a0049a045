"""`sample` and `eval` of a function. Evaluating is sampling into a folder, and then scoring that."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from framewalk.data import DataConfig, Dataset, Item, Task, read_items
from framewalk.data.items import check_keys
from framewalk.data.readers.vrbench import item_of
from framewalk.data.splits import parse_split
from framewalk.hosted.answers import find_video
from framewalk.hosted.calling import FunctionModel, Sampled, describe_failure, sample_function
from framewalk.rewards import RewardConfig
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import note, warn
from framewalk.scoring.videos.by_reward import method_for
from framewalk.scoring.videos.matching import Matches
from framewalk.scoring.videos.score import score_matches
from framewalk.settings.config import Config
from framewalk.storage.results import Results
from framewalk.storage.runs import RUNS, Run, free_path
from framewalk.video import open_image

VIDEOS = "videos"


class FunctionSettings(Config):
    """What overrides may change."""

    data: DataConfig = DataConfig()
    reward: RewardConfig = RewardConfig()


@dataclass(frozen=True, eq=False, slots=True)
class _AtHand(Item):
    """A task that lies in no files."""

    given: Task | None = None

    def task(self) -> Task:
        assert self.given is not None
        return self.given


def items_of(tasks: Iterable[Task]) -> list[Item]:
    items: list[Item] = []
    for task in tasks:
        if not isinstance(task, Task):
            raise FramewalkError(f"{task!r:.60} is not a task. Pass a framewalk.Task(key, prompt, image).")
        if not task.key or task.key.startswith(("/", ".")) or ".." in task.key or "\\" in task.key:
            raise FramewalkError(f"The key {task.key!r:.60} cannot name a video. Use letters, digits and _.")
        task = task if task.image is None else replace(task, image=open_image(task.image))
        items.append(_AtHand(task.key, task.prompt, kind=task.kind, given=task))
    if not items:
        raise FramewalkError("There are no tasks to evaluate on. Pass some.")
    check_keys(items)
    return items


def choose_items(data: DataConfig, split: str = "eval", levels: int | None = None, seed: int = 0) -> list[Item]:
    """Of files: that split if they name it, and else all, with pictures in their own shape. Or generated tasks."""
    if data.path is None:
        if levels is None:
            raise FramewalkError(
                "Calls cost money, so say what to ask for: a --dataset, or so many generated --levels."
            )
        return items_of(Dataset(data).source(parse_split(split), seed).distinct_tasks(levels))
    items = read_items(data if data.fit else data.model_copy(update={"fit": "stretch"}))
    named = [item for item in items if item.split == parse_split(split)]
    if not named and parse_split(split) != "eval":
        raise FramewalkError(f"{data.path}: it has no {split} split. Leave --split out.")
    count = min(levels or len(items), len(items := named or items))
    return [items[place * len(items) // count] for place in range(count)]


def sample_one(
    model: FunctionModel, image: Path | None, prompt: str | None, state: Path | None, seed: int, out: Path | None
) -> Path:
    """Its name ends as the video's own format does."""
    if state:
        task = replace(item_of(state), image=image).task()
    elif prompt is not None:
        task = Task("sample", prompt, open_image(image) if image else None)
    else:
        raise FramewalkError("A function needs a task. Pass --dataset, --state or --prompt.")
    stem = (out or free_path(Path("sample"), ".mp4")).with_suffix("")
    if taken := find_video(stem):
        raise FramewalkError(f"{taken}: it exists, and is never overwritten. Name another --out.")
    try:
        return model.keep_video(task if prompt is None else replace(task, prompt=prompt), seed, stem)
    except Exception as error:
        raise FramewalkError(f"{model.name} failed. {describe_failure(error)}") from None


def report_failures(sampled: Sampled) -> None:
    if sampled.failures:
        warn(f"{len(sampled.failures)} calls failed, and the same command tries them again. {sampled.failures[0]}")


def evaluate_function(
    model: FunctionModel,
    items: Sequence[Item],
    reward: RewardConfig,
    best_of: Sequence[int],
    seed: int,
    out: Path | None,
    at_once: int,
) -> Results:
    """The videos go to `out`/videos. Without `out` they get a folder in runs/, so that no call is made twice."""
    method = method_for(reward, items[0].kind)
    method.check(first := items[0].task())
    if out is None:
        identity = hashlib.sha256(repr((model.name, seed, [item.key for item in items], first.prompt)).encode())
        identity.update(b"" if first.image is None else first.image.tobytes())
        out = RUNS / f"eval-{identity.hexdigest()[:10]}"
        note(f"The videos and results go to {out}. The same command continues them.")
    Run(out).check_kind("score")
    report_failures(sampled := sample_function(model, items, max(best_of), seed, out / VIDEOS, at_once))
    matches = Matches({item: list(filter(None, own)) for item, own in sampled.videos.items()}, [], max(best_of))
    return score_matches(matches, out / VIDEOS, out, method, workers=1, best_of=best_of)
