"""A study's summary as a table, a plot and a page."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from framewalk.report.page import Arm, write_report
from framewalk.storage.files import write_text
from framewalk.storage.migrations import recipe_of
from framewalk.storage.results import METRICS, Summary
from framewalk.storage.runs import Run


def study_table(summary: Mapping[str, Any]) -> tuple[list[str], list[list[str]]]:
    """Headers and rows, in percent."""
    study, rows = summary["study"], []
    device = "GPU" if any("gpu_seconds" in arm for arm in summary["arms"].values()) else "CPU"
    for name, arm in summary["arms"].items():
        metric = study.get("measure") or Summary.model_validate(arm).headline
        row = {"Arm": name, _title(metric): _mean(arm, metric)}
        gain = arm["gain"]
        row["Above the control"] = (
            "" if not gain or name.endswith("sft-control") else _interval(gain[0], gain[1], gain[2], "+")
        )
        if len(study["seeds"]) > 1:
            row["By seed"] = ", ".join(_percent(value) for value in arm["by_seed"])
        row |= {
            title: _percent(arm[key])
            for key, title in (("precision", "Precision"), ("touched_goal", "Touched the goal"))
            if arm[key] is not None or not arm["measures"]
        }
        row["Motion"] = f"{arm['motion']:.2f}" if arm.get("motion") is not None else "-"
        row |= {f"Best of {k}": _percent(rates[metric]) for k, rates in arm["best_of"].items() if int(k) > 1}
        for test, own in arm["tests"].items():
            row |= {f"{test}: {metric}": _mean(own, metric), f"{test}: precision": _percent(own["precision"])}
        seconds = arm.get("gpu_seconds", arm["cpu_seconds"])
        row[f"{device} s"] = f"{seconds:.0f}" + " (fell)" * bool(arm["collapsed_seeds"])
        rows.append(row)
    return list(rows[0]), [list(row.values()) for row in rows]


def _percent(value: float | None, sign: str = "") -> str:
    return "-" if value is None else f"{100 * value:{sign}.1f}"


def _interval(mean: float, low: float, high: float, sign: str = "") -> str:
    return f"{_percent(mean, sign)} ({_percent(low, sign)} to {_percent(high, sign)})"


def _mean(scores: Mapping[str, Any], metric: str) -> str:
    bar = _bar(scores, metric)
    return _interval(*bar) if bar else "-"


def _bar(scores: Mapping[str, Any], metric: str) -> tuple[float, float, float] | None:
    """A mean and its interval."""
    summary = Summary.model_validate(scores)
    mean = summary.mean(metric)
    return None if mean is None else (mean, *summary.intervals[metric])


def _title(metric: str) -> str:
    return METRICS.get(metric, metric.capitalize())


def write_study(run: Run, summary: Mapping[str, Any], first_seeds: Mapping[str, tuple[Run, Path]]) -> None:
    """table.md, plot.png and report.html. `first_seeds` has each arm's run and test results at the first seed."""
    from framewalk.report.charts import save_bars

    study, (headers, rows) = summary["study"], study_table(summary)
    lines = ("| " + " | ".join(cells) + " |\n" for cells in (headers, ["---"] * len(headers), *rows))
    limits = "; ".join(
        f"{name}: {_percent(own['codec_ceiling'])} and {_percent(own['left_out'])}"
        for name, own in summary["limits"].items()
    )
    limits = f"The codec's ceiling, and the share of levels left out as too long for the frames, in percent: {limits}."
    write_text(run.path / "table.md", "".join(lines) + f"\n{limits}\n")
    headlines = [Summary.model_validate(arm).headline for arm in summary["arms"].values()]
    metric = study.get("measure") or (headlines[0] if len(set(headlines)) == 1 else "reward")
    panels = {}
    for test in ("test", *study["tests"]):
        bars = {name: _bar(arm["tests"].get(test, arm), metric) for name, arm in summary["arms"].items()}
        panels[test] = {name: bar for name, bar in bars.items() if bar}
    save_bars(run.path / "plot.png", study["title"], panels, _title(metric))
    set_up = (
        f"Seeds: {', '.join(map(str, study['seeds']))}. The {study['checkpoint']} model of each run is tested. "
        "The first table pools the seeds; all below it is of the first seed. (fell) marks a run that ended more than "
        "10 points under its best validation score."
    )
    arms = []
    for name, (own, file) in first_seeds.items():
        *group, arm = name.split("/")
        start = (
            0
            if arm.startswith("sft") or not recipe_of(own).get("init")
            else summary["arms"]["/".join([*group, "sft"])]["cpu_seconds"]
        )
        arms.append(Arm(name, file, own, start))
    write_report(run.report, study["title"], [study["about"], set_up, limits], arms, (headers, rows))
