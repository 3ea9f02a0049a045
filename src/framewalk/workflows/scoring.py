"""`score`: a dataset and a folder of videos in, result files out."""

from pathlib import Path
from typing import Any

from framewalk.datasets.folder import find_levels
from framewalk.datasets.matching import match_videos
from framewalk.evaluation.folder import score_folder
from framewalk.evaluation.statistics import results_of
from framewalk.evaluation.vrbench import score_as_vrbench
from framewalk.report.scores import write_score_page
from framewalk.report.tables import write_outcomes, write_summaries
from framewalk.runtime.progress import warn
from framewalk.storage.files import write_json
from framewalk.storage.results import Results
from framewalk.storage.runs import claim_results
from framewalk.verifier.settings import Settings
from framewalk.verifier.vrbench import VrBenchSettings

FILES = ("results.json", "scores.csv", "summary.csv", "report.html")
VRBENCH_FILES = ("vrbench.json", "vrbench.html")
"""Named apart, so that one folder can hold the scores under both protocols."""


def score_strictly(
    dataset: Path, videos: Path, out: Path, settings: Settings, workers: int | None, mapping: Path | None = None
) -> Results:
    matches = match_videos(find_levels(dataset), videos, mapping)
    with claim_results(out, "score", FILES):
        results = score_folder(matches, videos.resolve().name, settings.tolerances, settings.weights, workers)
        write_files(out, results)
    return results


def write_files(out: Path, results: Results) -> None:
    for name, write in zip(FILES[1:], (write_outcomes, write_summaries, write_score_page), strict=True):
        write(out / name, results)
    results.save(out / FILES[0])


def score_vrbench(
    dataset: Path, videos: Path, out: Path, protocol: VrBenchSettings, workers: int | None, mapping: Path | None = None
) -> dict[str, Any]:
    matches = match_videos(find_levels(dataset), videos, mapping)
    if protocol.tracker == "ncc":
        warn("ncc loses many agents, and scores lower than the published tables. For those, add --tracker csrt.")
    missing = [entry.key for entry, paths in matches.videos.items() if not paths]
    if missing:
        warn(f"{len(missing)} levels have no video, {missing[0]} for one. VR-Bench's protocol does not count them.")
    with claim_results(out, "score", [*VRBENCH_FILES, "**/evaluation_results.json"]):
        files, outcomes = score_as_vrbench(matches, protocol, workers)
        for folder, content in files.items():
            write_json(out / folder / "evaluation_results.json", content)
        settings = {"protocol": {"name": "vrbench", **protocol.model_dump()}}
        results = results_of(videos.resolve().name, settings, outcomes)
        results.unmatched_videos = list(map(str, matches.unmatched))
        results.save(out / VRBENCH_FILES[0])
        write_score_page(out / VRBENCH_FILES[1], results)
    unmatched = list(map(str, matches.unmatched))
    return {"protocol": protocol.model_dump(), "folders": files, "missing": missing, "unmatched_videos": unmatched}
