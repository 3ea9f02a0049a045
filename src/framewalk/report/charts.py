"""Charts as picture files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from framewalk.report.curves import colour
from framewalk.storage.files import atomic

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
