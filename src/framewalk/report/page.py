"""The page of one or more training runs."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from framewalk.report.causes import first_errors
from framewalk.report.curves import Chart, colour, line_chart
from framewalk.report.html import embed_video, write_page
from framewalk.storage.results import KEPT_VIDEOS, Results, load_results
from framewalk.storage.runs import Run
from framewalk.storage.video_history import VideoHistory

MEASURE = "validation/measure/"
CURVES = {
    "validation/exact": ("Exact match on validation levels", True),
    "validation/solved": ("Solved validation levels", True),
    "validation/reward": ("Reward on validation tasks", False),
    "validation/motion": ("Motion of validation videos", False),
    "loss": ("Flow-matching loss", False),
    "reward": ("Reward of rollouts", False),
    "reward/progress": ("Progress of rollouts", True),
    "reward/exact": ("Exact match of rollouts", True),
    "episode/right_clips": ("Right clips before the first error, in rollouts", False),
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
    results: Results | None = None
    """Those of the file, if they have been read."""


def write_report(
    path: Path,
    title: str,
    paragraphs: Sequence[str],
    arms: Sequence[Arm],
    table: tuple[Sequence[str], Sequence[Sequence[str]]] | None = None,
    watched: Run | None = None,
) -> None:
    """`table` is headers and rows that stand above the rest. The videos from through `watched` are shown too."""
    scored: list[dict[str, Any]] = [
        {
            "name": arm.name,
            "colour": colour(index),
            "results": (results := arm.results or load_results(arm.results_file)),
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
        first_errors=first_errors({arm["name"]: arm["results"].outcomes for arm in scored}),
        table=table,
        history=_history(watched) if watched else None,
        violations=sorted({kind for arm in scored for kind in arm["results"].summary.violations}),
    )


def write_run_report(run: Run, path: Path | None = None) -> None:
    start, newest = run.results_file("start"), run.newest_results()
    arms = [
        Arm("start", start),
        Arm(newest.parent.name, newest, run) if newest not in (None, start) and newest else Arm("training", None, run),
    ]
    text = "Scores are of the validation tasks, which training does not use."
    write_report(path or run.report, f"{run.path.resolve().name} ({run.kind()})", [text], arms, watched=run)


def _mismatch(results: Sequence[Results]) -> list[str]:
    """The settings in which results differ, so that they cannot be compared as they stand."""
    keys = ("verifier", "data", "sampler")
    return [key for key in keys if len({json.dumps(r.settings.get(key), sort_keys=True) for r in results}) > 1]


def _charts(arms: Sequence[Arm]) -> dict[str, list[Chart]]:
    """By their x axis. One run is plotted by the clock, and several by what each has cost."""
    logs = {index: arm.run.metrics() for index, arm in enumerate(arms) if arm.run}

    def spent(key: str, unit: float, offsets: bool) -> dict[int, list[float]]:
        sums = {index: itertools.accumulate(row[key] / unit for row in rows) for index, rows in logs.items()}
        return {index: [offsets * arms[index].starts_at + x for x in own] for index, own in sums.items()}

    steps = {"Steps": {index: [row["step"] for row in rows] for index, rows in logs.items()}}
    if len(logs) == 1:
        axes = steps | {"Hours of training": spent("seconds", 3600, offsets=False)}
    else:
        axes = {"CPU seconds of training": spent("cpu_seconds", 1, offsets=True)} | steps
    measured = {key for rows in logs.values() for row in rows for key in row if key.startswith(MEASURE)}
    curves = {key: (f"{key.removeprefix(MEASURE)} on validation tasks", False) for key in sorted(measured)} | CURVES
    charts: dict[str, list[Chart]] = {}
    for (axis, places), (key, (title, is_share)) in itertools.product(axes.items(), curves.items()):
        lines = {
            index: [(x, row[key]) for x, row in zip(places[index], rows, strict=True) if row.get(key) is not None]
            for index, rows in logs.items()
        }
        if lines := {index: points for index, points in lines.items() if points}:
            charts.setdefault(axis, []).append(line_chart(title, lines, is_share))
    return charts


def _history(run: Run) -> dict[str, dict[str, list[dict[str, Any]]]]:
    """Rows of clips: of the rollouts one for each step, and of validation one for each level."""
    history: dict[str, dict[str, list[dict[str, Any]]]] = {"rollouts": {}, "validation": {}}
    for series in (VideoHistory(run, "rollouts"), VideoHistory(run, "validation")):
        for page in series.snapshots():
            for caption, outcome in page.clips.items():
                step = f"step {page.step}"
                row, name = (step, caption) if series.name == "rollouts" else (caption, step)
                source = embed_video(series.folder(page.step) / Path(str(outcome.video)).name)
                history[series.name].setdefault(row, []).append({"name": name, "outcome": outcome, "source": source})
    return history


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
