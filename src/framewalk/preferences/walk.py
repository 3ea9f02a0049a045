"""RAP-Walk: a walk from losers to winners corrects the win rate."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import entr, logit, softmax

from framewalk.preferences import stationary
from framewalk.preferences.matrix import EPSILON, Array, check_matrix, clarity, mean_of_pairs, standardise, win_rate
from framewalk.settings.config import Config, validate

BISECTIONS = 60


class WalkSettings(Config):
    """RAP-Walk's constants. The paper gives none: these are a public reproduction's."""

    entropy_floor: float = Field(0.8, ge=0, le=1)
    """The stationary distribution is flattened until it has this share of the most entropy."""
    trust_interval: tuple[float, float] = (0.1, 0.5)
    """The least and the most weight that the walk gets beside the win rate."""
    epsilon: float = Field(EPSILON, ge=1e-15, lt=0.5)
    """Preferences are clamped to epsilon..1 - epsilon."""
    solver: Literal["linear", "iteration"] = "linear"
    """`iteration` is the paper's, and fails on some sharp preferences."""
    tolerance: float = Field(1e-10, gt=0)
    """With `iteration`: it stops once a step moves no probability by more than this."""
    max_iterations: int = Field(10_000, ge=1, le=10_000_000)
    """With `iteration`: past this many steps, the run stops with an error."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 0 <= self.trust_interval[0] <= self.trust_interval[1] <= 1:
            raise ValueError("trust_interval must be [low, high], within 0..1.")
        return self


@dataclass(frozen=True, eq=False)
class RapWalk:
    """For one group of G videos. For a batch, every field has one more axis in front."""

    advantages: Array
    """z((1 - alpha) A + alpha g), (G,)."""
    anchor: Array
    """A = z(win rate), (G,)."""
    clarity: Array
    """c, (G, G)."""
    cyclicity: Array
    """Cycle inconsistency before it is standardised, (G,)."""
    transition: Array
    """T, (G, G)."""
    stationary: Array
    """pi, (G,)."""
    calibrated: Array
    """q, proportional to pi^a, (G,)."""
    graph_proposal: Array
    """g = G q - 1, (G,)."""
    tempering_exponent: Array
    """a."""
    mixing_coefficient: Array
    """alpha: the mean clarity, clipped to the trust interval."""
    stationary_residual: Array
    """max |pi T - pi|."""


def rap_walk(pairwise: Any, **settings: Any) -> RapWalk:
    """Advantages from pairwise[i][j] = P(i beats j): nested lists or an array, (G, G) or (groups, G, G).

    The settings are entropy_floor, trust_interval, epsilon, solver, tolerance and max_iterations.
    """
    return walk(check_matrix(pairwise), validate(WalkSettings, settings, "rap_walk"))


def walk(pairwise: Array, settings: WalkSettings) -> RapWalk:
    """T_ij is proportional to W_ji exp(A_j - z(L)_j) (c_ij + eps)^(1/4), with T_ii = 0 and no teleportation."""
    epsilon, size = settings.epsilon, pairwise.shape[-1]
    w = pairwise.clip(epsilon, 1 - epsilon)
    anchor, clear, cyclic = standardise(win_rate(w), epsilon), clarity(w), cyclicity(w)
    appeal = np.exp(anchor - standardise(cyclic, epsilon))[..., None, :]
    transition = w.mT * appeal * (clear + epsilon) ** 0.25 * (1 - np.eye(size))
    transition /= transition.sum(axis=-1, keepdims=True)
    if settings.solver == "linear":
        pi = stationary.solve(transition)
    else:
        pi = stationary.iterate(transition, settings.tolerance, settings.max_iterations)
    exponent, calibrated = temper(pi, settings.entropy_floor)
    proposal, mixing = size * calibrated - 1, mean_of_pairs(clear).clip(*settings.trust_interval)
    return RapWalk(
        advantages=standardise(anchor + mixing[..., None] * (proposal - anchor), epsilon),
        anchor=anchor,
        clarity=clear,
        cyclicity=cyclic,
        transition=transition,
        stationary=pi,
        calibrated=calibrated,
        graph_proposal=proposal,
        tempering_exponent=exponent,
        mixing_coefficient=mixing,
        stationary_residual=stationary.residual(pi, transition),
    )


def cyclicity(w: Array) -> Array:
    """L_i = the mean over pairs j, k without i of |l_ij + l_jk + l_ki|, with l = logit W: (..., G)."""
    odds, size = (logit(w) - logit(w.mT)) / 2, w.shape[-1]
    # Terms with a repeated index are 0, so the sum may run over all.
    sums = [abs(odds[..., i, :, None] + odds + odds[..., None, :, i]).sum(axis=(-2, -1)) for i in range(size)]
    return np.stack(sums, axis=-1) / max((size - 1) * (size - 2), 1)


def temper(pi: Array, entropy_floor: float) -> tuple[Array, Array]:
    """The largest a in 0..1 for which q, proportional to pi^a, has H(q) / log G >= the floor; and that q."""
    logs = np.log(np.maximum(pi, np.finfo(float).tiny))

    def is_flat_enough(exponent: Array) -> Any:
        return entr(softmax(exponent[..., None] * logs, axis=-1)).sum(axis=-1) >= entropy_floor * np.log(pi.shape[-1])

    high = np.ones(pi.shape[:-1])
    low = np.where(is_flat_enough(high), high, 0.0)
    for _ in range(BISECTIONS):
        holds = is_flat_enough(middle := (low + high) / 2)
        low, high = np.where(holds, middle, low), np.where(holds, high, middle)
    return low[()], softmax(low[..., None] * logs, axis=-1)
