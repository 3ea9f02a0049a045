"""`nav score`: navigation data and a folder of videos in, result files out."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from framewalk.data.readers.target_bench import read_segments
from framewalk.navigation.course import ROOM, STILL, TRUE_LENGTH, build_decoder, check_decoder
from framewalk.report.navigation import write_navigation_page
from framewalk.report.tables import write_csv
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.parallel import parallel_map
from framewalk.runtime.progress import collect
from framewalk.scoring.navigation.paths import GIVEN, match_submissions, score_submission, summarise_rows
from framewalk.settings.plugins import Plugin
from framewalk.storage.files import check_version, read_json, write_json
from framewalk.storage.results import MAX_RESULT_BYTES
from framewalk.storage.results_folder import Job, Record, claim_results

VERSION = 2
FILES = ("results.json", "scores.csv", "report.html")


def score_navigation(
    dataset: Path, videos: Path, out: Path, decoder: Plugin, preset: str, workers: int | None, shape_only: bool = False
) -> dict[str, Any]:
    """Under v1, a benchmark's truth includes the lead-in, as its evaluator's does. A manifest's never does.

    With `shape_only`, a path that has no scale of its own is stretched to the truth's length.
    """
    check_decoder(decoder, GIVEN)
    segments, unread = read_segments(dataset)
    segments = [segment for segment in segments if segment.item.split == "eval"] or segments
    submissions, unmatched = match_submissions(segments, videos)
    if decoder.name not in (GIVEN, ROOM):
        build_decoder(decoder.model_dump_json())
    given = [file for submission in submissions for file in (submission.video, submission.path) if file]
    job = Job("nav score", FILES, videos, given, [dataset, *(segment.trajectory for segment in segments)])
    with claim_results(out, job, _records) as write:
        with_lead_in = preset == "v1" and dataset.is_dir()
        score = partial(score_submission, decoder, preset, with_lead_in, shape_only)
        scored = parallel_map(score, submissions, workers if decoder.name in ("geometric", ROOM) else 1)
        rows = collect("Decoding", scored, len(submissions))
        if not (counted := [row for row in rows if row["status"] != "skipped"]):
            raise FramewalkError(rows[0]["reason"])
        is_stretched = any(row["scale"] == TRUE_LENGTH for row in rows)
        results = {
            "version": VERSION,
            "name": videos.resolve().name,
            "settings": {"preset": preset, "decoder": decoder.model_dump(), "truth_has_lead_in": with_lead_in},
            "is_comparable_with_leaderboard": decoder.name == "vggt" and with_lead_in and not is_stretched,
            "notes": _notes(decoder.name, with_lead_in, rows),
            **_means(counted),
            "skipped_segments": unread + [row["reason"] for row in rows if row["status"] == "skipped"],
            "unmatched_videos": unmatched,
            "segments": counted,
        }
        table = [{key: value for key, value in row.items() if key not in ("predicted", "truth")} for row in rows]
        writers = (
            partial(write_json, data=results),
            partial(write_csv, rows=table),
            partial(write_navigation_page, results=results),
        )
        write(dict(zip(FILES, writers, strict=True)))
    return results


def read_navigation(folder: Path) -> dict[str, Any]:
    """The means are worked out anew from the segments, so that all are counted by one rule."""
    check_version(results := read_json(file := folder / FILES[0], MAX_RESULT_BYTES), VERSION, file)
    return dict(results) | _means(results["segments"])


def _records(out: Path) -> Iterator[Record]:
    if (out / FILES[0]).is_file():
        results = read_navigation(out)
        given = (row.get(key) for row in results["segments"] for key in ("video", "path"))
        yield Record(FILES, results["name"], list(filter(None, given)))


def _means(rows: list[dict[str, Any]]) -> dict[str, Any]:
    kinds = {"explicit": True, "implicit": False}
    groups = {name: [row for row in rows if row["is_explicit"] is kind] for name, kind in kinds.items()}
    return {
        "summary": summarise_rows(rows),
        "groups": {name: summarise_rows(own) for name, own in groups.items() if own},
    }


def _notes(decoder: str, with_lead_in: bool, rows: list[dict[str, Any]]) -> list[str]:
    notes = []
    if not (decoder == "vggt" and with_lead_in):
        notes.append("These figures are not comparable with Target-Bench's leaderboard, which uses VGGT under v1.")
    if with_lead_in:
        notes.append("Under v1 the truth includes the lead-in, so even a perfect path has an ADE of about half of it.")
    if count := sum(row["scale"] == TRUE_LENGTH for row in rows):
        notes.append(
            f"{count} paths had no scale and were stretched to the truth's length, so only their shape is scored."
        )
    if count := sum(row["scale"] == STILL for row in rows):
        notes.append(f"In {count} videos the camera stays in place. Each is scored as a path of no length.")
    if 0 < (count := sum(row["is_explicit"] is None for row in rows)) < len(rows):
        notes.append(f"{count} segments are not listed as explicit or implicit, and count only among all.")
    if lost := sum(row["status"] in ("failed", "missing") for row in rows):
        notes.append(f"{lost} failed and missing videos count as 0. Target-Bench's own means leave them out.")
    return notes
