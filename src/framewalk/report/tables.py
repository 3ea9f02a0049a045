"""Results as CSV that a spreadsheet opens as it is meant."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from framewalk.storage.files import write_text
from framewalk.storage.results import METRICS, VRBENCH_MEANS, Results

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def cells(values: Iterable[Any]) -> list[Any]:
        return [
            int(v) if isinstance(v, bool) else f"'{v}" if isinstance(v, str) and v.startswith(FORMULA_STARTS) else v
            for v in values
        ]

    text = io.StringIO()
    csv.writer(text).writerows([cells(rows[0]), *(cells(row.values()) for row in rows)])
    write_text(path, text.getvalue())


def benchmark_table(results: Results) -> tuple[list[str], list[list[str]]]:
    """VR-Bench's own means in percent, as headers and rows. Its overall figure is the plain mean of its files."""
    files = results.benchmark
    means = {folder: [summary[key] for key in VRBENCH_MEANS] for folder, summary in files.items()}
    counts = {folder: summary["successful"] for folder, summary in files.items()}
    if len(files) > 1:
        means["mean of the rows"] = list(map(fmean, zip(*means.values(), strict=True)))
        counts["mean of the rows"] = sum(counts.values())
    rows = [[name, str(counts[name]), *(f"{100 * mean:.1f}" for mean in own)] for name, own in means.items()]
    return ["", "Videos", *VRBENCH_MEANS.values()], rows


def write_outcomes(path: Path, results: Results) -> None:
    fields = ("level", "game", "skin", "difficulty", "sample", "status", *METRICS, "reward", "description", "video")
    rows = [
        {field: getattr(outcome, field) for field in fields}
        | {"violations": " ".join(f"{fault.kind}:{fault.frame}" for fault in outcome.violations)}
        | {"failure": outcome.failure, "verifier_verdict": outcome.overruled and outcome.by_the_verifier.verdict}
        for outcome in results.outcomes
    ]
    write_csv(path, rows)


def write_summaries(path: Path, results: Results) -> None:
    rows = []
    for grouping, summaries in {"all": {"all": results.summary}, **results.groups}.items():
        for name, summary in summaries.items():
            row = {
                "by": grouping,
                "group": name,
                **summary.model_dump(include={"levels", "videos", "missing", "unreadable", "overruled"}),
            }
            for metric in METRICS:
                low, high = summary.intervals.get(metric, (None, None))
                row |= {metric: getattr(summary, metric), f"{metric}_low": low, f"{metric}_high": high}
            row |= {"reward": summary.reward} if results.is_by_reward else {}
            best = "reward" if results.is_by_reward else "exact"
            row |= {f"{best}_best_of_{k}": rates.get(best) for k, rates in summary.best_of.items()}
            rows.append(row | {kind: summary.violations.get(kind, 0) for kind in results.summary.violations})
    write_csv(path, rows)
