"""The page of one or more training runs."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from framewalk.report.html import embed_video, write_page
from framewalk.storage.results import KEPT_VIDEOS, Results, load_results
from framewalk.storage.runs import Run

MEASURE = "validation/measure/"
CURVES = {
    "validation/exact": ("Exact match on validation levels", True),
    "validation/reward": ("Reward on validation tasks", False),
    "loss": ("Flow-matching loss", False),
    "reward": ("Reward of rollouts", False),
    "reward/exact": ("Exact match of rollouts", True),
    "kl": ("KL to the starting model", False),
    "judge/cycle": ("Judged groups with a cycle", True),
    "groups_without_signal": ("Groups without signal", True),
}


@dataclass(frozen=True)
class Arm:
    """One model on the page: its results, its learning curves, or both."""

    name: str
    results_file: Path | None = None
    run: Run | None = None
    starts_at: float = 0.0
    """CPU seconds spent before this run began, which shift its curves."""


def write_report(
    path: Path,
    title: str,
    paragraphs: Sequence[str],
    arms: Sequence[Arm],
    table: tuple[Sequence[str], Sequence[Sequence[str]]] | None = None,
) -> None:
    """`table` is headers and rows that stand above the rest."""
    from framewalk.report.charts import colour  # matplotlib takes half a second to import

    scored: list[dict[str, Any]] = [
        {
            "name": arm.name,
            "colour": colour(index),
            "results": (results := load_results(arm.results_file)),
            "is_rewarded": results.is_by_reward,
            "folder": arm.results_file.parent,
        }
        for index, arm in enumerate(arms)
        if arm.results_file and arm.results_file.is_file()
    ]
    write_page(
        path,
        "report.html",
        title=title,
        paragraphs=paragraphs,
        arms=scored,
        mismatch=_mismatch([arm["results"] for arm in scored]),
        legend=[(arm.name, colour(index)) for index, arm in enumerate(arms) if arm.run],
        charts=_charts(arms),
        gallery=_gallery(scored),
        table=table,
        violations=sorted({kind for arm in scored for kind in arm["results"].summary.violations}),
    )


def write_run_report(run: Run, path: Path | None = None) -> None:
    start, newest = run.results_file("start"), run.newest_results()
    arms = [
        Arm("start", start),
        Arm(newest.parent.name, newest, run) if newest not in (None, start) and newest else Arm("training", None, run),
    ]
    text = "Scores and videos are of the validation tasks."
    write_report(path or run.report, f"{run.path.resolve().name} ({run.kind()})", [text], arms)


def _mismatch(results: Sequence[Results]) -> list[str]:
    """The settings in which results differ, so that they cannot be compared as they stand."""
    keys = ("verifier", "data", "sampler")
    return [key for key in keys if len({json.dumps(r.settings.get(key), sort_keys=True) for r in results}) > 1]


def _charts(arms: Sequence[Arm]) -> list[tuple[str, str]]:
    from framewalk.report.charts import line_chart

    timed = {}
    for index, arm in enumerate(arms):
        rows = arm.run.metrics() if arm.run else []
        seconds = itertools.accumulate(row["cpu_seconds"] for row in rows)
        timed[index] = [(arm.starts_at + spent, row) for spent, row in zip(seconds, rows, strict=True)]
    measured = {key for rows in timed.values() for _, row in rows for key in row if key.startswith(MEASURE)}
    curves = {key: (f"{key.removeprefix(MEASURE)} on validation tasks", False) for key in sorted(measured)} | CURVES
    charts = []
    for key, (title, is_share) in curves.items():
        lines = {index: [(x, row[key]) for x, row in rows if row.get(key) is not None] for index, rows in timed.items()}
        if lines := {index: points for index, points in lines.items() if points}:
            charts.append((title, line_chart(lines, "CPU seconds of training", is_share)))
    return charts


def _gallery(arms: Sequence[dict[str, Any]]) -> list[tuple[str, list[dict[str, Any]]]]:
    """For the first tasks with a kept video, in the results' own order: every arm's video of it.

    Names repeat between games and sizes, so only arms with the same data share a row.
    """
    rows: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for arm in arms:
        data = json.dumps(arm["results"].settings.get("data"), sort_keys=True)
        for outcome in [outcome for outcome in arm["results"].outcomes if outcome.video][:KEPT_VIDEOS]:
            clip = {"arm": arm["name"], "outcome": outcome, "source": embed_video(arm["folder"] / outcome.video)}
            rows.setdefault((data, outcome.level), []).append(clip)
    return [(level, clips) for (_, level), clips in rows.items()]
