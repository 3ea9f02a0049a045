"""`score`: a dataset and a folder of videos in, result files out."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from framewalk.data import DataConfig, Item, find_levels, list_items
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.parallel import parallel_map
from framewalk.runtime.progress import collect
from framewalk.scoring.results.failures import missing, with_missing_samples
from framewalk.scoring.results.statistics import results_of
from framewalk.scoring.videos.by_vrbench import ByVrBench, vrbench_file
from framewalk.scoring.videos.matching import match_videos
from framewalk.scoring.videos.method import Method
from framewalk.storage.results import Outcome, Results, load_results
from framewalk.storage.results_folder import Job, Record, claim_results


def score_folder(
    dataset: Path, videos: Path, out: Path, method: Method, workers: int | None, mapping: Path | None = None
) -> Results:
    """A missing or unreadable video fails. A task that cannot be read is no model's fault, and is left out."""
    items = find_levels(dataset) if "level" in method.needs else list_items(DataConfig(path=dataset))
    matches = match_videos(items, videos, mapping)
    job = Job("score", method.files(matches), videos, matches.files, [dataset, mapping])
    with claim_results(out, job, _records) as write:
        tasks = list(matches.videos.items())
        scored = collect("Scoring", parallel_map(partial(_score_task, method), tasks, workers), len(tasks))
        skipped = {item.key: own for item, own in zip(matches.videos, scored, strict=True) if isinstance(own, str)}
        outcomes = [outcome for own in scored if isinstance(own, list) for outcome in own]
        if all(outcome.status == "missing" for outcome in outcomes):
            raise FramewalkError(next(iter(skipped.values())))
        results = results_of(videos.resolve().name, method.settings, with_missing_samples(outcomes, matches.samples))
        results.skipped_levels, results.unmatched_videos = list(skipped.values()), list(map(str, matches.unmatched))
        write(method.writers(results, matches, skipped))
    return results


def _score_task(method: Method, job: tuple[Item, list[Path]]) -> list[Outcome] | str:
    """Its outcomes, or why the task itself cannot be used."""
    item, videos = job
    try:
        method.check(task := item.task())
    except FramewalkError as error:
        return str(error)
    outcomes = list(method.outcomes(task, videos))
    for sample, (outcome, video) in enumerate(zip(outcomes, videos, strict=True)):
        outcome.sample, outcome.video = sample, str(video.absolute()) if outcome.status == "scored" else None
    place = {"skin": item.place.skin, "difficulty": item.place.difficulty}
    place |= {"game": task.level.game, "level_digest": task.level.digest} if task.level else {}
    return [outcome.model_copy(update=place) for outcome in outcomes or [missing(item.key)]]


def _records(out: Path) -> Iterator[Record]:
    for files in (Method.FILES, ByVrBench.FILES):
        if (out / files[0]).is_file():
            results = load_results(out / files[0])
            videos = [outcome.video for outcome in results.outcomes if outcome.video]
            yield Record([*files, *map(vrbench_file, results.benchmark)], results.name, videos)
