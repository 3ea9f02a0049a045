"""Charts as SVG text."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from framewalk.storage.files import atomic

COLOURS = ("#5b6b85", "#d9922e", "#1f9d6b", "#8a5fc7", "#d0496b", "#2b8fd0", "#8c6d46", "#9aa832")
MAX_POINTS = 120
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "framewalk",
    "font.size": 9,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#b9bfca",
    "xtick.color": "#5d6675",
    "ytick.color": "#5d6675",
}


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def line_chart(lines: Mapping[int, Sequence[tuple[float, float]]], x_label: str, is_share: bool) -> str:
    """One line of (x, y) points for each colour's index. Long lines are averaged down to MAX_POINTS."""
    with rc_context(STYLE):
        figure = Figure(figsize=(4.4, 2.6))
        axes = figure.add_axes((0.15, 0.17, 0.82, 0.79))
        # The first is drawn last: a run that continues another would hide it.
        for index, points in reversed(list(lines.items())):
            bins = np.array_split(np.array(points), min(len(points), MAX_POINTS))
            x, y = np.array([part.mean(axis=0) for part in bins]).T
            axes.plot(x, y, color=colour(index), linewidth=1.8, marker="o" if len(x) < 25 else "", markersize=3.5)
        if is_share:
            axes.set_ylim(0, 1.02)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_xlabel(x_label, color="#5d6675")
        axes.grid(axis="y", color="#e8eaef")
        text = io.StringIO()
        figure.savefig(
            text,
            format="svg",
            transparent=True,
            metadata=dict.fromkeys(("Date", "Creator", "Type", "Format")),
        )
    return "<svg" + text.getvalue().partition("<svg")[2]


def save_bars(
    path: Path, title: str, panels: Mapping[str, Mapping[str, tuple[float, float, float]]], label: str
) -> None:
    """A panel for each test set, with a bar for each arm's mean, low and high. Equal arms of groups share a colour."""
    names = list(next(iter(panels.values())))
    kinds = list(dict.fromkeys(name.rpartition("/")[2] for name in names))
    colours = [colour(kinds.index(name.rpartition("/")[2])) for name in names]
    with rc_context(STYLE):
        figure = Figure(figsize=(3.6 + 2.6 * len(panels), 1.2 + 0.26 * len(names)), layout="constrained")
        for axes, (panel, bars) in zip(
            figure.subplots(1, len(panels), sharey=True, squeeze=False)[0], panels.items(), strict=True
        ):
            means, lows, highs = np.array(list(bars.values())).reshape(-1, 3).T
            axes.barh(list(bars), means, xerr=np.abs([means - lows, highs - means]), color=colours, capsize=2)
            axes.set(xlim=(0, max(1, *highs)), ylim=(len(names) - 0.4, -0.6), xlabel=label)
            axes.set_title(panel if len(panels) > 1 else "", fontsize=9)
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        figure.suptitle(title, fontsize=11)
        with atomic(path) as partial:
            figure.savefig(partial, dpi=110)
