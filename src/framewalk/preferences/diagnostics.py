"""How tangled a group's preferences are."""

import numpy as np
from numpy.typing import NDArray

from framewalk.preferences.matrix import Array, clarity, mean_of_pairs, standardise, win_rate

CYCLE_MARGINS = {"cycle": 0.0, "cycle_past_0.025": 0.025, "cycle_past_0.05": 0.05}
NEAR_TIE = 0.1
ROUNDING = 1e-9


def diagnose(w: Array, advantages: Array) -> dict[str, Array]:
    """Each is (...), for preferences (..., G, G). Its mean over groups is a rate.

    `top_changed` is 1 if the method's best video is not among the win rate's best.
    """
    anchor = standardise(win_rate(w))
    tops, own = (values >= values.max(axis=-1, keepdims=True) - 1e-6 for values in (anchor, advantages))
    return {
        **{name: has_cycle(w, margin).astype(float) for name, margin in CYCLE_MARGINS.items()},
        "near_ties": mean_of_pairs((abs(w - 0.5) <= NEAR_TIE + ROUNDING).astype(float)),
        "clarity": mean_of_pairs(clarity(w)),
        "top_changed": 1.0 - (tops & own).any(axis=-1),
    }


def diagnose_answers(answers: Array) -> dict[str, Array]:
    """Each is (...), for raw answers (..., G, G) that are NaN where they were not asked.

    `order_disagreement` is the mean of |A_ij + A_ji - 1| over the pairs that were asked in both orders.
    """
    gaps = abs(answers + answers.mT - 1)
    both_orders = (~np.isnan(gaps)).sum(axis=(-2, -1))
    return {
        "order_disagreement": np.nansum(gaps, axis=(-2, -1)) / np.maximum(both_orders, 1),
        "unasked": mean_of_pairs((np.isnan(answers) & np.isnan(answers.mT)).astype(float)),
    }


def reaches(w: Array, margin: float = 0.0) -> NDArray[np.bool_]:
    """[..., i, j] is whether a chain of wins, each above 0.5 + margin, leads from i to j."""
    chains = w > 0.5 + margin + ROUNDING
    for via in range(w.shape[-1]):
        chains |= chains[..., :, via, None] & chains[..., via, None, :]
    return chains


def has_cycle(w: Array, margin: float) -> NDArray[np.bool_]:
    return np.asarray(np.diagonal(reaches(w, margin), axis1=-2, axis2=-1).any(axis=-1))
