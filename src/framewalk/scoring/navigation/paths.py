"""Scoring navigation videos: each one's camera path against the true one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from framewalk.data.readers.folders import walk
from framewalk.data.readers.target_bench import Segment
from framewalk.data.readers.trajectory import read_trajectory, without_gaps
from framewalk.navigation.course import ROOM, TRUE_LENGTH, recover_path
from framewalk.navigation.metrics import FAILED, Floats, NavigationMetrics, navigation_metrics, resample
from framewalk.runtime.errors import FramewalkError
from framewalk.scoring.videos.matching import folded
from framewalk.settings.plugins import Plugin
from framewalk.video import VideoFile, is_video_file

GIVEN = "paths"
PICTURE_ENDING = "_current_frame"
"""Some services name a video after the picture that it starts from."""
METRICS = [field.name for field in fields(NavigationMetrics)]
DRAWN_POINTS = 60


@dataclass(frozen=True)
class Submission:
    segment: Segment
    video: Path | None
    path: Path | None
    """A CSV file that the user decoded."""


def match_submissions(segments: Sequence[Segment], root: Path) -> tuple[list[Submission], list[str]]:
    """S.mp4 and S.csv belong to the segment S. Returns every segment's, and the videos that belong to none."""
    names, found, unmatched = {folded(segment.item.key) for segment in segments}, defaultdict(list), []
    for folder, files in walk(root):
        for file in (folder / name for name in files):
            kind = "video" if is_video_file(file) else file.suffix.lower()
            stem = folded(file.stem)
            if (name := stem if stem in names else stem.removesuffix(PICTURE_ENDING)) in names:
                found[name, kind].append(file)
            elif kind == "video":
                unmatched.append(str(file))
    for (_, kind), own in found.items():
        if len(own) > 1 and kind in ("video", ".csv"):
            raise FramewalkError(f"{own[0]} and {own[1]} are of one segment. Name one model's folder.")
    if not any(kind in ("video", ".csv") for _, kind in found):
        raise FramewalkError(f"{root}: nothing in it is named after a segment, as in {segments[0].item.key}.mp4.")

    def first(segment: Segment, kind: str) -> Path | None:
        return next(iter(found[folded(segment.item.key), kind]), None)

    return [Submission(segment, first(segment, "video"), first(segment, ".csv")) for segment in segments], unmatched


def score_submission(
    decoder: Plugin, preset: str, with_lead_in: bool, shape_only: bool, submission: Submission
) -> dict[str, Any]:
    """The status is `scored`, `missing`, `failed`, or `skipped` if the dataset is at fault."""
    segment, is_given = submission.segment, decoder.name == GIVEN
    row: dict[str, Any] = {
        "segment": segment.item.key,
        "prompt": segment.item.prompt,
        "is_explicit": segment.is_explicit,
    }
    row |= {"video": submission.video and str(submission.video.absolute()), "reason": "", "scale": ""}
    row |= {"path": str(submission.path.absolute()) if submission.path and is_given else None}
    row |= {**dict.fromkeys(METRICS), "predicted": [], "truth": []}
    try:
        truth = segment.truth(with_lead_in)
        _, picture = (None, None) if is_given else (segment.scale(), segment.item.task().image)
        if decoder.name == ROOM and not segment.room:
            raise FramewalkError(f"{segment.item.key} is no room that framewalk generated. Name another --decoder.")
    except FramewalkError as error:
        return row | {"status": "skipped", "reason": str(error)}
    row["truth"] = _drawn(truth)
    if (source := submission.path if is_given else submission.video) is None:
        return row | {"status": "missing", "reason": f"There is no {'path' if is_given else 'video'}."}
    try:
        if is_given:
            predicted, how = without_gaps(read_trajectory(source)), "given"
        else:
            predicted, how = recover_path(decoder, VideoFile(source), picture, segment, truth)
        metrics = navigation_metrics(predicted, truth, preset)
    except FramewalkError as error:
        return row | {"status": "failed", "reason": str(error)}
    if how == TRUE_LENGTH and not shape_only:
        raise FramewalkError(
            f"{source}: nothing tells how many metres it covers. Give its task a lead_in, or an earlier_image and its "
            "distance, and a decoder that places that picture. To score only the path's shape, add --shape-only."
        )
    return row | asdict(metrics) | {"status": "scored", "scale": how, "predicted": _drawn(predicted)}


def _drawn(path: Floats) -> list[list[float]]:
    return resample(path, min(len(path), DRAWN_POINTS)).round(4).tolist()


def summarise_rows(rows: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """`mean` counts what failed or is missing at its worst. A failure has no distance, so ADE and FDE then have none.

    `benchmark` holds Target-Bench's own figures, which leave those out.
    """
    counted = [row for row in rows if row["status"] != "skipped"]
    statuses = Counter(row["status"] for row in counted)
    values = {metric: [row[metric] for row in counted if row["status"] == "scored"] for metric in METRICS}
    lost = len(counted) - statuses["scored"]
    means = {metric: float(np.mean(own + lost * [getattr(FAILED, metric)])) for metric, own in values.items()}
    measures: dict[str, Any] = {"mean": np.mean, "median": np.median, "std": np.std, "min": min, "max": max}
    return {
        "segments": len(counted),
        **{status: statuses[status] for status in ("scored", "failed", "missing")},
        "mean": {metric: mean if np.isfinite(mean) else None for metric, mean in means.items()},
        "benchmark": {
            name: {m: float(measure(own)) if own else None for m, own in values.items()}
            for name, measure in measures.items()
        },
    }
