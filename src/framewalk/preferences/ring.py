"""Asking a judge about only some pairs, and working out the rest."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from framewalk.preferences.matrix import Array, average_orders

SUREST = 0.995
"""A surer answer counts as this, or one would outweigh all the others."""


def ring_questions(size: int, reach: int | None, rng: np.random.Generator) -> NDArray[np.bool_]:
    """[i, j] is whether i is shown first against j: the next `reach` of a shuffled ring, or unset, all others.

    Every video is shown first as often as second, so a liking for a place favours none.
    """
    place = rng.permutation(size)
    ahead = (place - place[:, None]) % size
    return np.asarray((ahead > 0) & (ahead <= (reach or size)))


def first_place_liking(answers: Array) -> float:
    """b, in log-odds, of answers (G, G) to a ring's questions. The videos' strengths cancel in their mean."""
    return float(np.nanmean(logit(answers.clip(1 - SUREST, SUREST))))


def complete(answers: Array) -> Array:
    """Preferences W (G, G) from a ring's answers A, which are NaN where nothing was asked.

    If every pair was asked in both orders, they are averaged. Otherwise logit A_ij = s_i - s_j + b is fitted by least
    squares. An answer is kept without its b, and a pair that was not asked gets sigmoid(s_i - s_j).
    """
    size, is_asked = len(answers), ~np.isnan(answers)
    if is_asked.sum() == size * (size - 1):
        return average_orders(answers)
    odds = logit(answers.clip(1 - SUREST, SUREST)) - first_place_liking(answers)
    first, second = np.nonzero(is_asked)
    strengths = np.linalg.lstsq(np.eye(size)[first] - np.eye(size)[second], odds[is_asked])[0]
    is_unknown = ~(is_asked | is_asked.T)
    return average_orders(expit(np.where(is_unknown, strengths[:, None] - strengths, odds)))
