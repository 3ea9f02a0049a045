"""`score`: a dataset and a folder of videos in, result files out."""

import hashlib
import inspect
import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import framewalk
from framewalk.data import DataConfig, Item, Task, find_levels, list_items
from framewalk.puzzles import get_game
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.parallel import parallel_map
from framewalk.runtime.progress import collect, note
from framewalk.scoring.results.failures import UNSOLVED, missing, with_missing_samples
from framewalk.scoring.results.statistics import results_of
from framewalk.scoring.videos.by_vrbench import ByVrBench, vrbench_file
from framewalk.scoring.videos.matching import Matches, match_videos
from framewalk.scoring.videos.method import Method
from framewalk.scoring.videos.overrules import overrule, read_marks, standing_marks
from framewalk.storage.calls import Calls, read_calls
from framewalk.storage.files import path_digest
from framewalk.storage.results import Outcome, Results, load_results
from framewalk.storage.results_folder import Job, Record, claim_results
from framewalk.video import Clip

DIGITS = 16


def score_folder(
    dataset: Path,
    videos: Path,
    out: Path,
    method: Method,
    workers: int | None,
    mapping: Path | None = None,
    marks: Path | None = None,
    kind: str | None = None,
) -> Results:
    """A missing or unreadable video fails. A task that cannot be read is no model's fault, and is left out."""
    items = find_levels(dataset, kind) if "level" in method.needs else list_items(DataConfig(path=dataset, kind=kind))
    return score_matches(match_videos(items, videos, mapping), videos, out, method, workers, marks, [dataset, mapping])


def score_matches(
    matches: Matches,
    root: Path,
    out: Path,
    method: Method,
    workers: int | None,
    marks: Path | None = None,
    inputs: Sequence[Path | None] = (),
    best_of: Sequence[int] = (),
) -> Results:
    """What `out` already holds of an unchanged video and task is not scored again, and keeps a person's verdict."""
    with claim_results(
        out, Job("score", method.files(matches), root, matches.files, [*inputs, marks]), _records
    ) as write:
        earlier = load_results(out / method.FILES[0]).outcomes if (out / method.FILES[0]).is_file() else []
        known: dict[str, dict[str | None, Outcome]] = {item.key: {} for item in matches.videos}
        for outcome in earlier if method.is_repeatable else ():
            known.get(outcome.level, {})[outcome.scoring_digest] = outcome.by_the_verifier
        jobs = [(item, videos, known[item.key]) for item, videos in matches.videos.items()]
        work = parallel_map(partial(_score_task, method), jobs, workers if method.takes_workers else 1)
        scored = collect("Scoring", work, len(jobs))
        skipped = {item.key: own for item, own in zip(matches.videos, scored, strict=True) if isinstance(own, str)}
        outcomes = [outcome for own in scored if isinstance(own, list) for outcome in own]
        if skipped and all(outcome.status == "missing" for outcome in outcomes):
            raise FramewalkError(next(iter(skipped.values())))
        if kept := sum(o.status == "scored" and o.scoring_digest in known[o.level] for o in outcomes):
            note(f"{kept} of {len(matches.files)} videos are unchanged, and keep their scores.")

        outcomes = _with_failed_calls(outcomes, matches, calls := read_calls(root), method)
        marked = read_marks(marks, outcomes) if marks else standing_marks(earlier, outcomes)
        outcomes = [overrule(outcome, marked) for outcome in outcomes]
        settings = method.settings | ({"model": calls.model} if calls else {})
        results = results_of(root.resolve().name, settings, outcomes, more_best_of=best_of)
        results.skipped_levels, results.unmatched_videos = list(skipped.values()), list(map(str, matches.unmatched))
        write(method.writers(results, matches, skipped))
    return results


def _score_task(method: Method, job: tuple[Item, list[Path], Mapping[str | None, Outcome]]) -> list[Outcome] | str:
    """Its outcomes, or why the task itself cannot be used."""
    item, videos, known = job
    try:
        method.check(task := item.task())
    except FramewalkError as error:
        return str(error)
    terms, digests = _terms(method, task), {video: _digest_of(video) for video in videos}
    # VR-Bench's protocol picks the true video by the name.
    keys = {
        v: hashlib.sha256(f"{terms} {v.name} {own}".encode(errors="replace")).hexdigest()[:DIGITS]
        for v, own in digests.items()
    }
    changed = [video for video in videos if keys[video] not in known]
    fresh, outcomes = dict(zip(changed, method.outcomes(task, changed), strict=True)), []
    for sample, video in enumerate(videos):
        outcome = fresh.get(video) or known[keys[video]]
        of_video = {"video": str(video.absolute()), "video_digest": digests[video], "scoring_digest": keys[video]}
        outcomes.append(
            outcome.model_copy(update={"sample": sample} | (of_video if outcome.status == "scored" else {}))
        )
    place = {"skin": item.place.skin, "difficulty": item.place.difficulty}
    place |= {"game": task.level.game, "level_digest": task.level.digest} if task.level else {}
    return [outcome.model_copy(update=place) for outcome in outcomes or [missing(item.key)]]


def _digest_of(video: Path) -> str:
    try:
        return path_digest(video)[:DIGITS]
    except (FramewalkError, OSError):  # it will be named as unreadable
        return ""


def _terms(method: Method, task: Task) -> str:
    """A digest of all that decides a score, but the video. It takes in the source of a game that is a plug-in."""
    game = task.level and get_game(task.level.game)
    source = inspect.getsourcefile(type(getattr(game, "rules", game))) if game else None
    truths = [
        (path_digest(own.path), own.start, own.stop)
        for own in task.solutions
        if isinstance(own, Clip) and "reference" in method.needs
    ]
    path = task.course.truth(with_lead_in=False).tolist() if task.course and "trajectory" in method.needs else None
    terms = [framewalk.__version__, method.settings, task.prompt, task.level and task.level.to_state(), truths, path]
    digest = hashlib.sha256(json.dumps([*terms, source and _digest_of(Path(source))], default=str).encode())
    digest.update(b"" if task.image is None else task.image.tobytes())
    return digest.hexdigest()


def _with_failed_calls(
    outcomes: Sequence[Outcome], matches: Matches, calls: Calls | None, method: Method
) -> list[Outcome]:
    """With an outcome for each sample that has no video. If `sample` recorded why, it says so."""
    failures = calls.failures if calls else {}
    asked = max((1 + max(own) for key, own in failures.items() if own), default=0)
    samples = {key: max(count, 0 if matches.wanted else asked) for key, count in matches.samples.items()}
    reasons = {level: iter(own.values()) for level, own in failures.items()}
    counted = list(with_missing_samples(outcomes, samples))
    for outcome in counted:
        if outcome.status == "missing" and (reason := next(reasons.get(outcome.level, iter(())), None)):
            outcome.description = f"The call failed. {reason}"
    worst = UNSOLVED if "level" in method.needs and "reward" not in method.settings else {}
    return [outcome.model_copy(update=worst) if outcome.status == "missing" else outcome for outcome in counted]


def _records(out: Path) -> Iterator[Record]:
    for files in (Method.FILES, ByVrBench.FILES):
        if (out / files[0]).is_file():
            results = load_results(out / files[0])
            videos = [outcome.video for outcome in results.outcomes if outcome.video]
            yield Record([*files, *map(vrbench_file, results.benchmark)], results.name, videos)
