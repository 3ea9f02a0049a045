"""A picture of one group's preferences."""

import itertools
from pathlib import Path

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from framewalk.preferences.diagnostics import reaches
from framewalk.preferences.matrix import Array, clarity
from framewalk.report.charts import STYLE
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import atomic

MAX_DRAWN = 40


def draw_graph(path: Path, title: str, w: Array, advantages: Array) -> None:
    """Videos on a circle, best at the top. Arrows run from loser to winner, and those on a cycle are red."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise FramewalkError(f"{path}: cannot draw this kind of file. End the name in .png, .svg or .pdf.")
    if len(w) > MAX_DRAWN:
        raise FramewalkError(f"A group of {len(w)} is past the limit for drawing, {MAX_DRAWN}. Choose another.")
    angles = 2 * np.pi * np.argsort(np.argsort(-advantages)) / len(w)
    places, chains, clear = np.stack([np.sin(angles), np.cos(angles)], axis=1), reaches(w), clarity(w)
    with rc_context(STYLE):
        figure = Figure(figsize=(6, 6.4))
        axes = figure.add_axes((0, 0.04, 1, 0.9), xlim=(-1.25, 1.25), ylim=(-1.25, 1.25), aspect="equal")
        axes.set_axis_off()
        for winner, loser in itertools.permutations(range(len(w)), 2):
            if w[winner, loser] > 0.5:
                colour, width = "#d0496b" if chains[loser, winner] else "#7d8798", 0.4 + 3 * clear[winner, loser]
                ends = tuple(places[loser]), tuple(places[winner])
                style = {"arrowstyle": "-|>", "mutation_scale": 12, "shrinkA": 21, "shrinkB": 21, "alpha": 0.75}
                axes.add_patch(FancyArrowPatch(*ends, color=colour, linewidth=width, **style))  # type: ignore[arg-type]
        shades = colormaps["BrBG"](0.5 + advantages.clip(-2, 2) / 8)
        axes.scatter(places[:, 0], places[:, 1], s=1500, c=shades, edgecolors="#5d6675", zorder=3)
        for number, (x, y) in enumerate(places):
            axes.text(x, y, f"{number}\n{advantages[number]:+.2f}", ha="center", va="center", zorder=4)
        figure.suptitle(title, fontsize=12)
        figure.text(0.5, 0.02, "Loser to winner. Thicker is clearer; red lies on a cycle.", ha="center")
        with atomic(path) as partial:
            figure.savefig(partial, dpi=130)
