"""Scoring a folder as VR-Bench's evaluator does, down to its result file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from framewalk.datasets.folder import Entry
from framewalk.datasets.matching import Matches
from framewalk.evaluation.reading import VrBenchRow
from framewalk.puzzles import load_level
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.parallel import parallel_map
from framewalk.runtime.progress import progress
from framewalk.storage.results import Outcome
from framewalk.verifier.vrbench import Evaluator, VrBenchSettings
from framewalk.video import VideoFile

Row = dict[str, Any]


def score_as_vrbench(
    matches: Matches[Entry], protocol: VrBenchSettings, workers: int | None
) -> tuple[dict[str, dict[str, Any]], list[Outcome]]:
    """The content of each evaluation_results.json, by its folder; and the same as outcomes.

    The folder is the difficulty, as in VR-Bench; if the videos span several, <game>/<skin>/ comes before it.
    """
    jobs = [(entry, paths) for entry, paths in matches.videos.items() if paths]
    homes = [field for field in ("split", "game", "skin") if len({getattr(entry, field) for entry, _ in jobs}) > 1]
    fields = ["split"] * ("split" in homes) + ["game", "skin"] * bool(homes) + ["difficulty"]
    rows: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    outcomes: list[Outcome] = []
    with progress("Scoring", len(jobs)) as advance:
        for (entry, paths), scored in zip(
            jobs, parallel_map(partial(_score_level, protocol), jobs, workers), strict=True
        ):
            rows[tuple(getattr(entry, field) for field in fields)] += scored
            outcomes += _outcomes(entry, paths, scored)
            advance()
    files = {
        "/".join(filter(None, key)): {"summary": _summary(key[-1], own), "results": own} for key, own in rows.items()
    }
    return files, outcomes


def _outcomes(entry: Entry, paths: Sequence[Path], rows: Sequence[Row]) -> Iterator[Outcome]:
    place: dict[str, Any] = {"game": entry.game, "skin": entry.skin, "difficulty": entry.difficulty}
    with suppress(FramewalkError):  # its rows say what is wrong with it
        place["level_digest"] = load_level(entry.state).digest
    for sample, (path, row) in enumerate(zip(paths, rows, strict=True)):
        video = str(path.absolute()) if row["status"] == "success" else None
        yield VrBenchRow(**row).outcome(entry.key).model_copy(update=place | {"sample": sample, "video": video})


def _score_level(protocol: VrBenchSettings, job: tuple[Entry, list[Path]]) -> list[Row]:
    entry, paths = job
    evaluators: dict[tuple[Path, ...], Evaluator] = {}
    rows: list[Row] = []
    for path in paths:
        # NAME_0.mp4 is compared with the ground truth of that name alone, as in VR-Bench.
        stem = path.stem.lower()
        is_numbered = stem.startswith(prefix := f"{entry.name.lower()}_") and stem.removeprefix(prefix).isdecimal()
        solutions = tuple(s for s in entry.solutions if not is_numbered or stem == s.stem.lower())
        try:
            if not solutions:
                raise FramewalkError(f"No ground-truth video is named {path.stem}.")
            if solutions not in evaluators:
                evaluators[solutions] = Evaluator(load_level(entry.state), list(map(VideoFile, solutions)), protocol)
            comparison = evaluators[solutions](VideoFile(path))
        except FramewalkError as error:
            rows.append({"video": path.name, "status": "error", "error": str(error)})
            continue
        metrics = asdict(comparison)
        best = solutions[metrics.pop("best")]
        extras = {"best_gt_video": best.name, "num_gt_videos": len(solutions), "score": comparison.score}
        rows.append({"video": path.name, "status": "success", **metrics, "is_perfect": comparison.em == 1, **extras})
    return rows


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
