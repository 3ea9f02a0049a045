"""Scoring a folder as VR-Bench's evaluator does, down to its result file."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from framewalk.datasets.folder import Entry
from framewalk.datasets.matching import Matches
from framewalk.puzzles import load_level
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.parallel import parallel_map
from framewalk.runtime.progress import progress
from framewalk.verifier.vrbench import Evaluator, VrBenchSettings
from framewalk.video import VideoFile

Row = dict[str, Any]


def score_as_vrbench(matches: Matches, protocol: VrBenchSettings, workers: int | None) -> dict[str, dict[str, Any]]:
    """The content of each evaluation_results.json, by its folder.

    The folder is the difficulty, as in VR-Bench; if the videos span several, <game>/<skin>/ comes before it.
    """
    jobs = [(entry, paths) for entry, paths in matches.videos.items() if paths]
    homes = [field for field in ("split", "game", "skin") if len({getattr(entry, field) for entry, _ in jobs}) > 1]
    fields = ["split"] * ("split" in homes) + ["game", "skin"] * bool(homes) + ["difficulty"]
    rows: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    with progress("Scoring", len(jobs)) as advance:
        for (entry, _), scored in zip(jobs, parallel_map(partial(_score_level, protocol), jobs, workers), strict=True):
            rows[tuple(getattr(entry, field) for field in fields)] += scored
            advance()
    return {
        "/".join(filter(None, key)): {"summary": _summary(key[-1], own), "results": own} for key, own in rows.items()
    }


def _score_level(protocol: VrBenchSettings, job: tuple[Entry, list[Path]]) -> list[Row]:
    entry, paths = job
    evaluators: dict[tuple[Path, ...], Evaluator] = {}
    rows: list[Row] = []
    for path in paths:
        # NAME_0.mp4 is compared with the ground truth of that name alone; any other suffix finds none.
        stem = path.stem.lower()
        solutions = tuple(s for s in entry.solutions if stem in (entry.name.lower(), s.stem.lower()))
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
