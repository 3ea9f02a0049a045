"""Scoring a folder as VR-Bench's evaluator does, down to its result file."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any

from framewalk.data.readers.vrbench import Entry
from framewalk.puzzles import Level, load_level
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.parallel import parallel_map
from framewalk.runtime.progress import progress
from framewalk.scoring.results.failures import missing, with_missing_samples
from framewalk.scoring.results.reading import NO_TRUTH, VrBenchRow
from framewalk.scoring.results.statistics import results_of
from framewalk.scoring.videos.matching import Matches
from framewalk.storage.results import Outcome, Results
from framewalk.verifier.vrbench import Comparison, Evaluator, VrBenchSettings
from framewalk.video import VideoFile

Row = dict[str, Any]


@dataclass(frozen=True)
class _Scored:
    rows: list[Row]
    """For VR-Bench's file."""
    outcomes: list[Outcome]
    problem: str | None = None
    """Why the level itself cannot be used."""


def result_folders(matches: Matches[Entry]) -> dict[Entry, str]:
    """Of each level with a video: its difficulty, as in VR-Bench; after <game>/<skin>/ if the videos span several."""
    entries = [entry for entry, paths in matches.videos.items() if paths]
    homes = [field for field in ("split", "game", "skin") if len({getattr(entry, field) for entry in entries}) > 1]
    fields = ["split"] * ("split" in homes) + ["game", "skin"] * bool(homes) + ["difficulty"]
    return {entry: "/".join(filter(None, (getattr(entry, field) for field in fields))) for entry in entries}


def score_as_vrbench(
    matches: Matches[Entry], name: str, protocol: VrBenchSettings, workers: int | None
) -> tuple[Results, dict[str, dict[str, Any]]]:
    """Our results, in which failures count; and the content of each evaluation_results.json, by its folder."""
    jobs, folders = list(matches.videos.items()), result_folders(matches)
    rows: dict[tuple[str, str], list[Row]] = defaultdict(list)
    outcomes: list[Outcome] = []
    skipped: list[str] = []
    with progress("Scoring", len(jobs)) as advance:
        for (entry, _), scored in zip(jobs, parallel_map(partial(_score_level, protocol), jobs, workers), strict=True):
            if scored.rows:
                rows[folders[entry], entry.difficulty] += scored.rows
            outcomes += scored.outcomes
            skipped += filter(None, [scored.problem])
            advance()
    if not outcomes:
        raise FramewalkError(skipped[0])
    files: dict[str, dict[str, Any]] = {
        folder: {"summary": _summary(difficulty, own), "results": own} for (folder, difficulty), own in rows.items()
    }
    settings = {"protocol": {"name": "vrbench", **protocol.model_dump()}}
    results = results_of(name, settings, list(with_missing_samples(outcomes, matches.samples)))
    results.skipped_levels, results.unmatched_videos = skipped, list(map(str, matches.unmatched))
    results.benchmark = {folder: content["summary"] for folder, content in files.items()}
    return results, files


def _score_level(protocol: VrBenchSettings, job: tuple[Entry, list[Path]]) -> _Scored:
    entry, paths = job
    try:
        level = _usable_level(entry)
    except FramewalkError as error:
        return _Scored([_error(path, str(error)) for path in paths], [], str(error))
    evaluator = cache(lambda solutions: Evaluator(level, list(map(VideoFile, solutions)), protocol))
    place = {"game": entry.game, "skin": entry.skin, "difficulty": entry.difficulty, "level_digest": level.digest}
    rows, outcomes = [], []
    for sample, path in enumerate(paths):
        solutions = _solutions_for(path, entry) or entry.solutions
        try:
            row = _row(path, evaluator(solutions)(VideoFile(path)), solutions)
        except FramewalkError as error:
            row = _error(path, str(error))
        video = str(path.absolute()) if row["status"] == "success" else None
        outcomes.append(
            VrBenchRow(**row).outcome(entry.key).model_copy(update=place | {"sample": sample, "video": video})
        )
        rows.append(row if _solutions_for(path, entry) else _error(path, f"{NO_TRUTH} {path.stem}."))
    return _Scored(rows, outcomes or [missing(entry.key, **place)])


def _usable_level(entry: Entry) -> Level:
    """A fault of the dataset must not pass for a model's."""
    if not entry.solutions:
        raise FramewalkError(f"{entry.state}: it has no ground-truth video, which VR-Bench's protocol needs. Add one.")
    for solution in entry.solutions:
        deque(VideoFile(solution), maxlen=0)
    return load_level(entry.state)


def _solutions_for(video: Path, entry: Entry) -> tuple[Path, ...]:
    """VR-Bench compares NAME_1.mp4 with the ground truth of that name alone, and calls it an error if there is none."""
    stem = video.stem.lower()
    is_numbered = stem.startswith(prefix := f"{entry.name.lower()}_") and stem.removeprefix(prefix).isdecimal()
    return tuple(solution for solution in entry.solutions if not is_numbered or stem == solution.stem.lower())


def _row(video: Path, comparison: Comparison, solutions: Sequence[Path]) -> Row:
    metrics = asdict(comparison)
    best = solutions[metrics.pop("best")]
    extras = {"best_gt_video": best.name, "num_gt_videos": len(solutions), "score": comparison.score}
    return {"video": video.name, "status": "success", **metrics, "is_perfect": comparison.em == 1, **extras}


def _error(video: Path, reason: str) -> Row:
    return {"video": video.name, "status": "error", "error": reason}


def _summary(difficulty: str, rows: Sequence[Row]) -> dict[str, Any]:
    """Errors are left out of every mean, and missing videos are never counted."""
    scored = [row for row in rows if row["status"] == "success"]

    def known(key: str) -> list[float]:
        return [row[key] for row in scored if row[key] is not None]

    def mean(key: str) -> float:
        return fmean(known(key) or [0.0])

    return {
        "difficulty": difficulty,
        "total_videos": len(rows),
        "successful": len(scored),
        "failed": len(rows) - len(scored),
        "avg_pr": mean("pr"),
        "avg_sd": mean("sd"),
        "sd_count": len(known("sd")),
        "em": mean("em"),
        "sr": mean("sr"),
        "mf": mean("mf"),
        "perfect_count": int(sum(known("em"))),
        "perfect_ratio": mean("em"),
        "success_count": int(sum(known("sr"))),
        "success_rate": mean("sr"),
    }
