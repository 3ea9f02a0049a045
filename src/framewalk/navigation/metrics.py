"""Target-Bench's metrics."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from framewalk.runtime.errors import FramewalkError, suggest

Floats = NDArray[np.float64]

MISS_DISTANCE = 1.0
ENDPOINT_SIGMA = 0.5
CORRIDOR_CENTRES = 20
CORRIDOR_RADII = (0.5, 1.5)
CORRIDOR_BULGE = 0.25
CORRIDOR_PENALTY = 5.0
PRESETS = {"v1": (0.05, 0.10, 0.10, 0.65), "v2": (0.075, 0.125, 0.125, 0.675)}
"""The overall score's weights of ADE, FDE, the miss rate and the goal. v1's add up to 0.9."""
MAX_METRES = 1e9


@dataclass(frozen=True)
class NavigationMetrics:
    ade: float
    """The mean distance between matching points, in metres."""
    fde: float
    """The distance between the last points."""
    miss_rate: float
    """The percentage of points that are more than 1 m off."""
    soft_endpoint: float
    """exp(-fde^2 / (2 * 0.5^2))."""
    approach_consistency: float
    """exp(-5 * the share of predicted points outside a corridor around the truth)."""
    overall: float
    """w_A exp(-ade) + w_F exp(-fde) + w_M (1 - miss_rate / 100) + w_G soft_endpoint approach_consistency."""


FAILED = NavigationMetrics(math.inf, math.inf, 100.0, 0.0, 0.0, 0.0)


def navigation_metrics(predicted: Any, truth: Any, preset: str = "v1") -> NavigationMetrics:
    """Compare paths (N, 2) and (M, 2), in metres. The prediction is resampled to M points, evenly by index.

    An empty path fails, with infinite distances. A single point stands still, where Target-Bench raises an error.
    """
    if (weights := PRESETS.get(str(preset).lower())) is None:
        raise FramewalkError(f"Unknown preset '{preset}'. {suggest(str(preset), PRESETS)}")
    ours, theirs = _as_path(predicted, "predicted"), _as_path(truth, "true")
    if not (len(ours) and len(theirs)):
        return FAILED
    distances = np.linalg.norm(resample(ours, len(theirs)) - theirs, axis=1)
    ade, fde = float(distances.mean()), math.dist(ours[-1], theirs[-1])
    missed = float((distances > MISS_DISTANCE).mean())
    endpoint, approach = math.exp(-(fde**2) / (2 * ENDPOINT_SIGMA**2)), _approach(ours, theirs)
    overall = np.dot(weights, [math.exp(-ade), math.exp(-fde), 1 - missed, endpoint * approach])
    return NavigationMetrics(ade, fde, 100 * missed, endpoint, approach, float(overall))


def resample(path: Floats, count: int) -> Floats:
    if len(path) == count:
        return path
    wanted, known = np.linspace(0, 1, count), np.linspace(0, 1, len(path))
    return np.stack([np.interp(wanted, known, column) for column in path.T], axis=1)


def length(path: Floats) -> float:
    return float(np.linalg.norm(np.diff(path, axis=0), axis=1).sum())


def _approach(predicted: Floats, truth: Floats) -> float:
    """The corridor is discs on the truth, widest at its middle. Order and progress play no part."""
    chosen = np.linspace(0, len(truth) - 1, min(CORRIDOR_CENTRES, len(truth))).astype(int)
    progress, (narrow, wide) = chosen / max(len(truth) - 1, 1), CORRIDOR_RADII
    radii = narrow + (wide - narrow) * np.exp(-((progress - 0.5) ** 2) / (2 * CORRIDOR_BULGE**2))
    is_covered = (np.linalg.norm(predicted[:, None] - truth[chosen], axis=2) <= radii).any(axis=1)
    return math.exp(-CORRIDOR_PENALTY * (1 - is_covered.mean()))


def _as_path(points: Any, name: str) -> Floats:
    try:
        path = np.asarray(points, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise FramewalkError(f"The {name} path is not an array of numbers. Pass points (N, 2).") from None
    if path.size and (path.ndim != 2 or path.shape[1] != 2):
        raise FramewalkError(f"The {name} path has the shape {path.shape}. Pass points (N, 2).")
    if not (abs(path) < MAX_METRES).all():
        raise FramewalkError(f"The {name} path holds NaN, infinity or a value past {MAX_METRES:g} m. Drop those rows.")
    return path.reshape(-1, 2)
