"""The page of scored navigation videos."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from framewalk.report.html import link_video, write_page
from framewalk.runtime.errors import FramewalkError

TITLES = {
    "overall": "Overall",
    "ade": "ADE, m",
    "fde": "FDE, m",
    "miss_rate": "Miss rate, %",
    "soft_endpoint": "Soft endpoint",
    "approach_consistency": "Approach consistency",
}


def navigation_table(results: Mapping[str, Any]) -> tuple[list[str], list[list[str]]]:
    """Our means, in which failures count; and under them the benchmark's, where those differ."""
    summaries = {"all": results["summary"], **results["groups"]}
    means = [(name, summary, summary["mean"]) for name, summary in summaries.items()]
    means += [
        (f"{name}, failures left out as in Target-Bench", summary, summary["benchmark"]["mean"])
        for name, summary in summaries.items()
        if summary["scored"] < summary["segments"]
    ]
    rows = [
        [
            name,
            *(str(summary[status]) for status in ("scored", "failed", "missing")),
            *("-" if mean[metric] is None else f"{mean[metric]:.3f}" for metric in TITLES),
        ]
        for name, summary, mean in means
    ]
    return ["", "Scored", "Failed", "Missing", *TITLES.values()], rows


def write_navigation_page(path: Path, results: Mapping[str, Any]) -> None:
    clips = []
    for row in results["segments"]:
        source = None
        with suppress(FramewalkError):  # an unreadable video is listed, with its reason
            source = row["video"] and link_video(Path(row["video"]), path)
        points = np.array([*row["truth"], *row["predicted"]]) * (1, -1)
        side = max(np.ptp(points, axis=0).max(), 1) * 1.2
        corner = (points.min(axis=0) + points.max(axis=0) - side) / 2
        clips.append((row, source, [*corner.round(3), round(side, 3)]))
    title = f"Navigation scores of {results['name']}"
    write_page(path, "navigation.html", title=title, results=results, table=navigation_table(results), clips=clips)
