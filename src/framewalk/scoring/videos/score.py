"""`score`: a dataset and a folder of videos in, result files out."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

from framewalk.data.readers.vrbench import find_levels
from framewalk.report.scores import write_score_page
from framewalk.report.tables import write_outcomes, write_summaries
from framewalk.scoring.results.reading import VRBENCH_FILE
from framewalk.scoring.videos.by_verifier import score_folder
from framewalk.scoring.videos.by_vrbench import result_folders, score_as_vrbench
from framewalk.scoring.videos.matching import match_videos
from framewalk.storage.files import write_json
from framewalk.storage.results import Results, load_results
from framewalk.storage.results_folder import Job, Record, Writers, claim_results
from framewalk.verifier.settings import Settings
from framewalk.verifier.vrbench import VrBenchSettings

FILES = ("results.json", "scores.csv", "summary.csv", "report.html")
VRBENCH_FILES = ("vrbench.json", "vrbench.html")
"""Named apart, so that one folder can hold the scores under both protocols."""


def score_strictly(
    dataset: Path, videos: Path, out: Path, settings: Settings, workers: int | None, mapping: Path | None = None
) -> Results:
    matches = match_videos(find_levels(dataset), videos, mapping)
    with claim_scores(out, FILES, videos, matches.files, [mapping]) as write:
        results = score_folder(matches, videos.resolve().name, settings.tolerances, settings.weights, workers)
        write(writers_of(results))
    return results


def writers_of(results: Results) -> Writers:
    derived = (partial(write, results=results) for write in (write_outcomes, write_summaries, write_score_page))
    return dict(zip(FILES, (results.save, *derived), strict=True))


def score_vrbench(
    dataset: Path, videos: Path, out: Path, protocol: VrBenchSettings, workers: int | None, mapping: Path | None = None
) -> tuple[Results, dict[str, dict[str, Any]]]:
    """Our results, and the content of each of VR-Bench's files by its folder."""
    matches = match_videos(find_levels(dataset), videos, mapping)
    names = [*VRBENCH_FILES, *map(_vrbench_file, set(result_folders(matches).values()))]
    with claim_scores(out, names, videos, matches.files, [mapping]) as write:
        results, files = score_as_vrbench(matches, videos.resolve().name, protocol, workers)
        ours: Writers = {VRBENCH_FILES[0]: results.save, VRBENCH_FILES[1]: partial(write_score_page, results=results)}
        write({**ours, **{_vrbench_file(folder): partial(write_json, data=data) for folder, data in files.items()}})
    return results, files


def _vrbench_file(folder: str) -> str:
    return Path(folder, VRBENCH_FILE).as_posix()


def claim_scores(
    out: Path, files: Sequence[str], root: Path, videos: Sequence[Path], inputs: Sequence[Path | None]
) -> AbstractContextManager[Callable[[Writers], None]]:
    return claim_results(out, Job("score", files, root, videos, inputs), _records)


def _records(out: Path) -> Iterator[Record]:
    for files in (FILES, VRBENCH_FILES):
        if (out / files[0]).is_file():
            results = load_results(out / files[0])
            videos = [outcome.video for outcome in results.outcomes if outcome.video]
            yield Record([*files, *map(_vrbench_file, _vrbench_folders(results))], results.name, videos)


def _vrbench_folders(results: Results) -> Collection[str]:
    if results.lists_missing:
        return results.benchmark
    # Version 1 did not record them.
    places = {(o.level.partition("/")[0], o.game, o.skin, o.difficulty) for o in results.outcomes}
    splits, *homes, _ = (len(set(names)) > 1 for names in zip(*places, strict=True))
    return {"/".join(filter(None, place[0 if splits else 1 if any(homes) else 3 :])) for place in places}
