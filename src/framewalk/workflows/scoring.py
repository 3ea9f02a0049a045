"""`score`: a dataset and a folder of videos in, result files out."""

from pathlib import Path
from typing import Any

from framewalk.datasets.folder import find_levels
from framewalk.datasets.matching import match_videos
from framewalk.evaluation.folder import score_folder
from framewalk.evaluation.vrbench import score_as_vrbench
from framewalk.report.scores import write_score_page
from framewalk.report.tables import write_outcomes, write_summaries
from framewalk.runtime.progress import warn
from framewalk.storage.files import write_json
from framewalk.storage.results import Results
from framewalk.storage.runs import claim_results
from framewalk.verifier import RewardWeights, Tolerances
from framewalk.verifier.vrbench import VrBenchSettings

FILES = ("results.json", "scores.csv", "summary.csv", "report.html")


def score_strictly(
    dataset: Path, videos: Path, out: Path, tolerances: Tolerances, weights: RewardWeights, workers: int | None
) -> Results:
    matches = match_videos(find_levels(dataset), videos)
    with claim_results(out, "score", FILES):
        results = score_folder(matches, videos.resolve().name, tolerances, weights, workers)
        for name, write in zip(FILES[1:], (write_outcomes, write_summaries, write_score_page), strict=True):
            write(out / name, results)
        results.save(out / FILES[0])
    return results


def score_vrbench(
    dataset: Path, videos: Path, out: Path, protocol: VrBenchSettings, workers: int | None
) -> dict[str, Any]:
    matches = match_videos(find_levels(dataset), videos)
    missing = [entry.key for entry, paths in matches.videos.items() if not paths]
    if missing:
        warn(f"{len(missing)} levels have no video, {missing[0]} for one. VR-Bench's protocol does not count them.")
    with claim_results(out, "score", ["**/evaluation_results.json"]):
        files = score_as_vrbench(matches, protocol, workers)
        for folder, content in files.items():
            write_json(out / folder / "evaluation_results.json", content)
    unmatched = list(map(str, matches.unmatched))
    return {"protocol": protocol.model_dump(), "folders": files, "missing": missing, "unmatched_videos": unmatched}
