"""Videos as rows of frames, for a paper's figure: with the route, and the first violation."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from framewalk.report.charts import STYLE
from framewalk.storage.files import atomic
from framewalk.storage.results import Outcome
from framewalk.video import Pixels, evenly_spaced

FRAMES = 6
INCHES = 1.5
"""Of a frame's width."""
ROUTE, OPTIMAL, VIOLATION = "#1a73e8", "#14aa5a", "#e5173f"


def write_filmstrip(path: Path, rows: Mapping[str, tuple[Iterable[Pixels], Outcome]]) -> None:
    """A row for each named video. The routes are drawn on the first frame, to which their points belong."""
    shown = {name: _frames(video, outcome) for name, (video, outcome) in rows.items()}
    heights = [INCHES * len(frames[0]) / frames[0].shape[1] + 0.5 for frames in shown.values()]
    with rc_context(STYLE | {"pdf.fonttype": 42}):
        figure = Figure(figsize=(INCHES * FRAMES, sum(heights)), layout="constrained")
        strips = figure.subfigures(len(rows), squeeze=False, height_ratios=heights)[:, 0]
        for strip, (name, (_, outcome)) in zip(strips, rows.items(), strict=True):
            strip.suptitle(f"{name}: {outcome.caption}" if name else outcome.caption, x=0.005, ha="left", wrap=True)
            panels = strip.subplots(1, FRAMES)
            for axes in panels:
                axes.set_axis_off()
            for axes, (index, frame) in zip(panels, shown[name].items(), strict=False):
                _draw(axes, frame, index, outcome)
        with atomic(path) as partial:
            figure.savefig(partial, dpi=200)


def _frames(video: Iterable[Pixels], outcome: Outcome) -> dict[int, Pixels]:
    """Evenly spaced. The first violation's takes the place of the inner one that is nearest to it."""
    length = sum(1 for _ in video)
    indices = evenly_spaced(length, min(FRAMES, length))
    if outcome.violations and (wrong := outcome.violations[0].frame) not in indices:
        indices[min(range(1, len(indices) - 1), key=lambda place: abs(indices[place] - wrong))] = wrong
    return {index: frame[..., :3].copy() for index, frame in enumerate(video) if index in indices}


def _draw(axes: Any, frame: Pixels, index: int, outcome: Outcome) -> None:
    axes.imshow(frame, extent=(0, 1, 1, 0), aspect=len(frame) / frame.shape[1], interpolation="antialiased")
    axes.set(xlim=(0, 1), ylim=(1, 0))
    fault = outcome.violations[0] if outcome.violations and outcome.violations[0].frame == index else None
    label = f"frame {index}" + (f": {fault.kind.replace('_', ' ')}" if fault else "")
    axes.text(0.5, 1.04, label, ha="center", va="top", fontsize=8, color=VIOLATION if fault else "#5d6675")
    outlined = [withStroke(linewidth=3.2, foreground="white")]
    for points, colour, style in ((outcome.optimal, OPTIMAL, ":"), (outcome.route, ROUTE, "-")) if index == 0 else ():
        axes.plot(*np.reshape(points, (-1, 2)).T, style, color=colour, linewidth=1.8, path_effects=outlined)
    if fault:
        axes.plot([0, 1, 1, 0, 0], [0, 0, 1, 1, 0], color=VIOLATION, linewidth=4)
        if fault.position:
            axes.plot(*fault.position, "o", color=VIOLATION, fillstyle="none", markersize=22, markeredgewidth=2)
