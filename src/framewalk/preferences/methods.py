"""RAP-Walk and its baselines, behind one interface."""

from typing import Literal, get_args

import numpy as np
from scipy.special import expit

from framewalk.preferences import stationary
from framewalk.preferences.matrix import EPSILON, Array, standardise, win_rate
from framewalk.preferences.walk import WalkSettings, walk
from framewalk.runtime.errors import FramewalkError

Method = Literal["rap-walk", "win-rate", "bradley-terry", "rank-centrality", "pointwise"]
METHODS: tuple[Method, ...] = get_args(Method)

RIDGE = 0.01
"""Without it, a video that wins every pair would have infinite strength."""
MAX_NEWTON_STEPS = 200


def advantages(method: Method, pairwise: Array | None, scores: Array | None, settings: WalkSettings) -> Array:
    """(..., G), from checked preferences (..., G, G); for `pointwise`, from each video's own score (..., G)."""
    if method == "pointwise":
        if scores is None:
            raise FramewalkError("The method pointwise needs `scores`, one for each video. Add them.")
        return standardise(scores)
    if pairwise is None:
        raise FramewalkError(f"The method {method} needs `pairwise`. Add it, or use the method pointwise.")
    if method == "rap-walk":
        return walk(pairwise, settings).advantages
    baselines = {"win-rate": win_rate, "bradley-terry": bradley_terry, "rank-centrality": rank_centrality}
    return standardise(baselines[method](pairwise))


def bradley_terry(w: Array) -> Array:
    """The strengths s (..., G) that maximise sum W_ij log sigmoid(s_i - s_j) - RIDGE |s|^2 / 2, by Newton's method."""
    strengths, identity = np.zeros(w.shape[:-1]), np.eye(w.shape[-1])
    for _ in range(MAX_NEWTON_STEPS):
        p = expit(strengths[..., :, None] - strengths[..., None, :])
        gradient, variance = (w - p).sum(axis=-1) - RIDGE * strengths, p * (1 - p)
        if abs(gradient).max() < 1e-11:
            return strengths
        curvature = identity * (variance.sum(axis=-1, keepdims=True) + RIDGE) - variance
        step = np.linalg.solve(curvature, gradient[..., None])[..., 0]
        strengths += step / np.maximum(abs(step).max(axis=-1, keepdims=True), 1)
    raise FramewalkError("The Bradley-Terry fit did not converge. Use another method.")


def rank_centrality(w: Array) -> Array:
    """The stationary distribution (..., G) of the walk that goes from i to j with W_ji / G, and else stays."""
    size = w.shape[-1]
    moves = w.mT.clip(EPSILON, 1 - EPSILON) / size
    return stationary.solve(moves + np.eye(size) * (1 - moves.sum(axis=-1, keepdims=True)))
