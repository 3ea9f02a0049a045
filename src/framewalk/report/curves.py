"""Where a learning curve's points and ticks go. The page draws them: matplotlib would take 60 ms for each chart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

COLOURS = ("#5b6b85", "#d9922e", "#1f9d6b", "#8a5fc7", "#d0496b", "#2b8fd0", "#8c6d46", "#9aa832")
MAX_POINTS = 120


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


@dataclass(frozen=True)
class Chart:
    """Places are shares of the axes."""

    title: str
    lines: list[tuple[str, list[list[float]]]]
    """Each one's colour and points (x, y)."""
    x_ticks: dict[float, str]
    y_ticks: dict[float, str]


def line_chart(title: str, lines: Mapping[int, Sequence[tuple[float, float]]], is_share: bool) -> Chart:
    """One line of (x, y) points for each colour's index. Long lines are averaged down to MAX_POINTS."""
    bins = {index: np.array_split(np.array(points), min(len(points), MAX_POINTS)) for index, points in lines.items()}
    means = {index: np.array([part.mean(axis=0) for part in parts]) for index, parts in bins.items()}
    x, y = np.concatenate(list(means.values())).T
    across, up = _ticks(0, x.max()), _ticks(0, 1) if is_share else _ticks(y.min(), y.max())
    low, high = np.array([across[[0, -1]], up[[0, -1]]]).T
    # The first is drawn last: a run that continues another would hide it.
    drawn = [(colour(index), ((means[index] - low) / (high - low)).tolist()) for index in reversed(means)]
    return Chart(title, drawn, _labels(across, "zg"), _labels(up, ".0%" if is_share else "zg"))


def _ticks(low: float, high: float) -> np.ndarray:
    """Round numbers from below `low` to above `high`, about five."""
    least = max(high - low, 1e-4 * abs(high)) / 5 or 0.2
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
    step = steps[steps >= 0.999 * least][0]
    first = np.floor(low / step)
    return step * np.arange(first, max(np.ceil(high / step), first + 1) + 1)


def _labels(ticks: np.ndarray, spec: str) -> dict[float, str]:
    return {place / (len(ticks) - 1): format(tick, spec) for place, tick in enumerate(ticks)}
