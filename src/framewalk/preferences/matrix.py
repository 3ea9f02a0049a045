"""Checking a preference matrix, and the quantities that several methods share. Leading axes are a batch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from framewalk.runtime.errors import FramewalkError

Array = NDArray[np.float64]

MAX_GROUP = 512
RECIPROCITY = 1e-3 + 1e-9
"""How far W[i, j] + W[j, i] may be from 1: each may have been rounded to three decimals."""
MIN_SPREAD = 1e-6
EPSILON = 1e-8


def check_matrix(pairwise: Any, source: str = "The preferences") -> Array:
    """(..., G, G), made exactly reciprocal. The diagonal takes no part: whatever it holds becomes 0.5."""
    given = _read_square(pairwise, source)
    is_diagonal = np.eye(given.shape[-1], dtype=bool)
    _check_probabilities(given, is_diagonal, source)
    given = np.where(is_diagonal, 0.5, given)
    is_unbalanced = abs(given + given.mT - 1) > RECIPROCITY
    _refuse(given, is_unbalanced, source, "and [{j}][{i}] is {other:g}: not reciprocal, as they must add up to 1")
    return 0.5 + (given - given.mT) / 2


def read_answers(pairwise: Any, source: str) -> Array:
    """A judge's raw answers (..., G, G), with NaN where a pair was not asked in that order, and on the diagonal."""
    given = _read_square(pairwise, source)
    is_diagonal = np.eye(given.shape[-1], dtype=bool)
    _check_probabilities(given, is_diagonal | _is_absent(pairwise, given), source)
    _check_both_halves(given, source)
    return np.where(is_diagonal, np.nan, given)


def _check_both_halves(given: Array, source: str) -> None:
    """A matrix that began as zeros, and was filled on one side of the diagonal, would pass for certain answers."""
    rows, columns = np.triu_indices(given.shape[-1], 1)
    above, below = given[..., rows, columns], given[..., columns, rows]
    for empty, filled in ((above, below), (below, above)):
        if len(rows) > 1 and not empty.any() and ((filled > RECIPROCITY) & (filled < 1 - RECIPROCITY)).any():
            raise FramewalkError(
                f"{source}: one side of the diagonal is all 0, and the other holds probabilities. "
                "Write null for a pair that was not asked in that order."
            )


def average_orders(answers: Array) -> Array:
    """W_ij = (A_ij + 1 - A_ji) / 2. A pair that was asked in one order keeps that answer; in neither, it gets 0.5."""
    complete = np.nan_to_num(np.where(np.isnan(answers), 1 - answers.mT, answers), nan=0.5)
    return 0.5 + (complete - complete.mT) / 2


def _read_square(pairwise: Any, source: str) -> Array:
    try:
        given = np.array(pairwise, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise FramewalkError(f"{source}: {_find_flaw(pairwise)}. Give G rows of G numbers.") from None
    if given.ndim not in (2, 3) or given.shape[-1] != given.shape[-2]:
        raise FramewalkError(
            f"{source}: the matrix is not square: its shape is {given.shape}. Give G rows of G numbers."
        )
    if not 2 <= (size := given.shape[-1]) <= MAX_GROUP:
        raise FramewalkError(f"{source}: a group of {size} cannot be ranked. Give 2 to {MAX_GROUP} videos.")
    return given


def _is_absent(pairwise: Any, given: Array) -> NDArray[np.bool_]:
    """None and NaN are both NaN in `given`, but only None is written on purpose."""
    is_nan = np.isnan(given)
    return np.array(pairwise, dtype=object) == None if is_nan.any() else is_nan  # noqa: E711


def _check_probabilities(given: Array, is_unused: NDArray[np.bool_], source: str) -> None:
    _refuse(given, np.isnan(given) & ~is_unused, source, "which is not a number")
    _refuse(given, ((given < 0) | (given > 1)) & ~is_unused, source, "out of range: a probability lies in 0..1")


def _refuse(given: Array, where: NDArray[np.bool_], source: str, reason: str) -> None:
    if where.any():
        *group, i, j = np.argwhere(where)[0].tolist()
        place, matrix = "".join(f"[{index}]" for index in (*group, i, j)), given[tuple(group)]
        shown = f"{matrix[i, j]:g}".replace("nan", "NaN")
        raise FramewalkError(f"{source}: pairwise{place} is {shown}, {reason.format(i=i, j=j, other=matrix[j, i])}.")


def _find_flaw(pairwise: Any) -> str:
    for i, row in enumerate(pairwise if isinstance(pairwise, list) else ()):
        if not isinstance(row, list) or len(row) != len(pairwise):
            return f"the matrix is not square: row {i} does not have {len(pairwise)} entries"
        for j, value in enumerate(row):
            if not isinstance(value, float | None) and value not in (0, 1):
                return f"pairwise[{i}][{j}] is {value!r:.40}, which is not a probability"
    return "this is not a matrix"


def standardise(values: Array, epsilon: float = EPSILON) -> Array:
    """z(v) = (v - mean) / (std + eps) over the last axis. Under a std of 1e-6 it is 0, as that is only rounding."""
    spread = values.std(axis=-1, keepdims=True)
    return np.where(spread < MIN_SPREAD, 0.0, (values - values.mean(axis=-1, keepdims=True)) / (spread + epsilon))


def win_rate(w: Array) -> Array:
    """R_i = sum over j != i of W_ij / (G - 1): (..., G)."""
    return (w.sum(axis=-1) - 0.5) / (w.shape[-1] - 1)


def clarity(w: Array) -> Array:
    """c_ij = 1 - the binary entropy of W_ij in bits: (..., G, G), with 0 on the diagonal."""
    return np.maximum(1 - (entr(w) + entr(1 - w)) / np.log(2), 0)


def mean_of_pairs(values: Array) -> Array:
    """The mean off the diagonal: (..., G, G) -> (...)."""
    return values[..., ~np.eye(values.shape[-1], dtype=bool)].mean(axis=-1)
