"""`nav score`: navigation data and a folder of videos in, result files out."""

from pathlib import Path
from typing import Any

from framewalk.datasets.segments import read_segments
from framewalk.evaluation.paths import (
    DECODERS,
    GIVEN,
    STILL,
    build_decoder,
    match_submissions,
    score_submissions,
    summarise_rows,
)
from framewalk.report.navigation import write_navigation_page
from framewalk.report.tables import write_csv
from framewalk.runtime.errors import FramewalkError, suggest
from framewalk.settings.plugins import Plugin
from framewalk.storage.files import write_json
from framewalk.storage.runs import claim_results

VERSION = 1
FILES = ("results.json", "scores.csv", "report.html")


def score_navigation(
    dataset: Path, videos: Path, out: Path, decoder: Plugin, preset: str, workers: int | None
) -> dict[str, Any]:
    """Under v1, a benchmark's truth includes the lead-in, as its evaluator's does. A manifest's never does."""
    if decoder.name not in (*DECODERS, GIVEN) and ":" not in decoder.name:
        choices = suggest(decoder.name, [*DECODERS, GIVEN, "package.module:Name"])
        raise FramewalkError(f"Unknown decoder '{decoder.name}'. {choices}")
    segments, unread = read_segments(dataset)
    segments = [segment for segment in segments if segment.item.split == "eval"] or segments
    submissions, unmatched = match_submissions(segments, videos)
    if decoder.name != GIVEN:
        build_decoder(decoder.model_dump_json())
    with claim_results(out, "nav score", FILES):
        with_lead_in = preset == "v1" and dataset.is_dir()
        rows = score_submissions(
            submissions, decoder, preset, with_lead_in, workers if decoder.name == "geometric" else 1
        )
        if all(row["status"] == "skipped" for row in rows):
            raise FramewalkError(rows[0]["reason"])
        kinds = {
            name: [r for r in rows if r["is_explicit"] is kind]
            for name, kind in (("explicit", True), ("implicit", False))
        }
        results = {
            "version": VERSION,
            "name": videos.resolve().name,
            "settings": {"preset": preset, "decoder": decoder.model_dump(), "truth_has_lead_in": with_lead_in},
            "is_comparable_with_leaderboard": decoder.name == "vggt" and with_lead_in,
            "notes": _notes(decoder.name, with_lead_in, rows),
            "summary": summarise_rows(rows),
            "groups": {name: summarise_rows(own) for name, own in kinds.items() if own},
            "skipped_segments": unread + [row["reason"] for row in rows if row["status"] == "skipped"],
            "unmatched_videos": unmatched,
            "segments": [row for row in rows if row["status"] != "skipped"],
        }
        write_csv(out / FILES[1], [{k: v for k, v in row.items() if k not in ("predicted", "truth")} for row in rows])
        write_navigation_page(out / FILES[2], results)
        write_json(out / FILES[0], results)
    return results


def _notes(decoder: str, with_lead_in: bool, rows: list[dict[str, Any]]) -> list[str]:
    notes = []
    if not (decoder == "vggt" and with_lead_in):
        notes.append("These figures are not comparable with Target-Bench's leaderboard, which uses VGGT under v1.")
    if with_lead_in:
        notes.append("Under v1 the truth includes the lead-in, so even a perfect path has an ADE of about half of it.")
    if count := sum(row["scale"] == "true length" for row in rows):
        notes.append(
            f"{count} paths had no earlier picture and were scaled to the truth's length, which flatters them."
        )
    if count := sum(row["scale"] == STILL for row in rows):
        notes.append(f"In {count} videos the camera stays in place. Each is scored as a path of no length.")
    if 0 < (count := sum(row["is_explicit"] is None for row in rows)) < len(rows):
        notes.append(f"{count} segments are not listed as explicit or implicit, and count only among all.")
    counted = summarise_rows(rows)
    if counted["scored"] and (lost := counted["failed"] + counted["missing"]):
        notes.append(
            f"With the {lost} failed and missing videos counted as 0, the overall score is "
            f"{counted['mean_with_failures']['overall']:.3f}. The benchmark leaves them out, which gives "
            f"{counted['mean']['overall']:.3f}."
        )
    return notes
