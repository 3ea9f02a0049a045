"""The stationary distribution of a walk: pi T = pi, for transitions T (..., G, G)."""

import numpy as np

from framewalk.preferences.matrix import Array
from framewalk.runtime.errors import FramewalkError

MAX_RESIDUAL = 1e-9


def solve(transition: Array) -> Array:
    """A linear solve, by Grassmann, Taksar and Heyman's elimination, with its residual checked.

    It never subtracts, so even the 1e-16 that hard preferences leave to a loser keeps its digits. That
    matters, since tempering raises it to a small power.
    """
    rates, size = transition.copy(), transition.shape[-1]
    pi = np.ones(transition.shape[:-1])
    with np.errstate(all="ignore"):
        for last in range(size - 1, 0, -1):
            rates[..., :last, last] /= rates[..., last, :last].sum(axis=-1, keepdims=True)
            rates[..., :last, :last] += rates[..., :last, last, None] * rates[..., last, None, :last]
        for state in range(1, size):
            pi[..., state] = (pi[..., :state] * rates[..., :state, state]).sum(axis=-1)
        pi /= pi.sum(axis=-1, keepdims=True)
    if not (residual(pi, transition) <= MAX_RESIDUAL).all():
        raise FramewalkError("The walk has no valid stationary distribution. Use a larger epsilon.")
    return pi


def iterate(transition: Array, tolerance: float, max_iterations: int) -> Array:
    """The paper's pi <- pi T, from uniform. Each group stops when none of its entries moves by `tolerance`."""
    pi = np.full(transition.shape[:-1], 1 / transition.shape[-1])
    is_done = np.zeros((*pi.shape[:-1], 1), dtype=bool)
    for _ in range(max_iterations):
        moved = np.where(is_done, pi, _step(pi, transition))
        pi, is_done = moved, abs(moved - pi).max(axis=-1, keepdims=True) <= tolerance
        if is_done.all():
            return pi
    raise FramewalkError(
        f"The walk did not converge in {max_iterations:,} iterations: with sharp preferences its mass bounces "
        "between the top two. Use the solver `linear`."
    )


def residual(pi: Array, transition: Array) -> Array:
    return abs(_step(pi, transition) - pi).max(axis=-1)


def _step(pi: Array, transition: Array) -> Array:
    return (pi[..., None, :] @ transition)[..., 0, :]
