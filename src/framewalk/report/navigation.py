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
MEANS = {"mean": "failures left out", "mean_with_failures": "failures as 0"}


def navigation_table(results: Mapping[str, Any]) -> tuple[list[str], list[list[str]]]:
    rows = [
        [
            f"{name}, {words}",
            *(str(summary[status]) for status in ("scored", "failed", "missing")),
            *("-" if (value := summary[mean][metric]) is None else f"{value:.3f}" for metric in TITLES),
        ]
        for name, summary in {"all": results["summary"], **results["groups"]}.items()
        for mean, words in MEANS.items()
    ]
    return ["", "Scored", "Failed", "Missing", *TITLES.values()], rows


def write_navigation_page(path: Path, results: Mapping[str, Any]) -> None:
    clips = []
    for number, row in enumerate(results["segments"]):
        source = None
        with suppress(FramewalkError):  # an unreadable video is listed, with its reason
            source = row["video"] and link_video(Path(row["video"]), path, number)
        points = np.array([*row["truth"], *row["predicted"]]) * (1, -1)
        side = max(np.ptp(points, axis=0).max(), 1) * 1.2
        corner = (points.min(axis=0) + points.max(axis=0) - side) / 2
        clips.append((row, source, [*corner.round(3), round(side, 3)]))
    title = f"Navigation scores of {results['name']}"
    write_page(path, "navigation.html", title=title, results=results, table=navigation_table(results), clips=clips)
