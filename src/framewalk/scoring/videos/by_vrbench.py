"""Scoring a folder as VR-Bench's evaluator does, down to its result file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any

from framewalk.data import Item, Task
from framewalk.runtime.errors import FramewalkError
from framewalk.scoring.results.reading import VrBenchRow
from framewalk.scoring.videos.matching import Matches
from framewalk.scoring.videos.method import Method
from framewalk.storage.files import write_json
from framewalk.storage.results import VRBENCH_FILE, Outcome, Results
from framewalk.storage.results_folder import Writers
from framewalk.verifier.vrbench import Evaluator, TrackComparison, VrBenchSettings, walking_level
from framewalk.video import Clip, VideoFile

Row = dict[str, Any]


class ByVrBench(Method):
    """In our results failures count. VR-Bench's own files lie beside them."""

    FILES = ("vrbench.json", "vrbench.html")
    """Named apart, so that one folder can hold the scores under both protocols."""
    needs = ("level", "reference")

    def __init__(self, protocol: VrBenchSettings) -> None:
        self._protocol, self.settings = protocol, {"protocol": {"name": "vrbench", **protocol.model_dump()}}

    def check(self, task: Task) -> None:
        walking_level(task.level)
        super().check(task)

    def outcomes(self, task: Task, videos: Sequence[Path]) -> Iterator[Outcome]:
        truths = tuple(clip for clip in task.solutions if isinstance(clip, Clip))
        evaluator = cache(lambda clips: Evaluator(walking_level(task.level), clips, self._protocol))
        for video in videos:
            named = _truths_for(video, task.key.rpartition("/")[2], truths)
            try:
                row = _row(video, evaluator(named or truths)(VideoFile(video)), named or truths)
            except FramewalkError as error:
                row = _error(video, str(error))
            theirs = row if named else _error(video, f"No ground-truth video is named {video.stem}.")
            yield VrBenchRow(**row).outcome(task.key).model_copy(update={"benchmark_row": theirs})

    def files(self, matches: Matches) -> Sequence[str]:
        return [*self.FILES, *map(vrbench_file, set(_folders(matches).values()))]

    def writers(self, results: Results, matches: Matches, skipped: dict[str, str]) -> Writers:
        """It adds the summaries of VR-Bench's files to the results."""
        of_level, of_folder = defaultdict[str, list[Row]](list), defaultdict[tuple[str, str], list[Row]](list)
        for outcome in results.outcomes:
            of_level[outcome.level] += [outcome.benchmark_row] if outcome.benchmark_row else []
        for item, folder in _folders(matches).items():
            rows = of_level[item.key] or [_error(video, skipped[item.key]) for video in matches.videos[item]]
            of_folder[folder, item.place.difficulty] += rows
        writers = dict(super().writers(results, matches, skipped))
        for (folder, difficulty), rows in of_folder.items():
            results.benchmark[folder] = summary = _summary(difficulty, rows)
            writers[vrbench_file(folder)] = partial(write_json, data={"summary": summary, "results": rows})
        return writers


def vrbench_file(folder: str) -> str:
    return Path(folder, VRBENCH_FILE).as_posix()


def _folders(matches: Matches) -> dict[Item, str]:
    """Of each level with a video: its difficulty, as in VR-Bench; after <game>/<skin>/ if the videos span several."""
    places = {item: item.place for item, videos in matches.videos.items() if videos}
    splits, games, skins, _ = (len(set(names)) > 1 for names in zip(*places.values(), strict=True))
    first = 0 if splits else 1 if games or skins else 3
    return {item: "/".join(filter(None, place[first:])) for item, place in places.items()}


def _truths_for(video: Path, name: str, truths: Sequence[Clip]) -> tuple[Clip, ...]:
    """VR-Bench compares NAME_1.mp4 with the ground truth of that name alone, and calls it an error if there is none."""
    stem = video.stem.lower()
    is_numbered = stem.startswith(prefix := f"{name.lower()}_") and stem.removeprefix(prefix).isdecimal()
    return tuple(truth for truth in truths if not is_numbered or stem == truth.path.stem.lower())


def _row(video: Path, comparison: TrackComparison, truths: Sequence[Clip]) -> Row:
    metrics = asdict(comparison)
    best = truths[metrics.pop("best")].path
    extras = {"best_gt_video": best.name, "num_gt_videos": len(truths), "score": comparison.score}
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
