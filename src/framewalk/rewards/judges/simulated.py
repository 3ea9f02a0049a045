"""A simulated judge, to compare preference methods on nano. It is a rule with noise, and no model."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.special import expit

from framewalk.data import Task
from framewalk.rewards.puzzle import PuzzleReward
from framewalk.settings.config import Config
from framewalk.video import Pixels


class Simulation(Config):
    """A simulated judge: the verifier's reward parts, weighed differently in each comparison, so that cycles arise."""

    name: Literal["simulated"] = "simulated"
    """A noisy judge that is made of a reward, for studies."""
    sharpness: float = Field(4.0, gt=0)
    """Log-odds per unit of reward."""
    concentration: float = Field(0.5, gt=0)
    """Of the Dirichlet that the parts' weights are drawn from. Lower is more fickle."""
    noise: float = Field(1.0, ge=0)
    """The standard deviation of each answer's log-odds."""
    taste: float = Field(0.0, ge=0)
    """The standard deviation of a liking for each video, in log-odds, which is the same in all its pairs."""
    position_bias: float = 0.5
    """Log-odds in favour of the video shown first."""


@dataclass(frozen=True)
class _Excerpt:
    parts: tuple[float, ...]
    checksum: int
    """Seeds the draws, so that the same question gets the same answer in a resumed run."""
    liking: float


class SimulatedJudge:
    needs = PuzzleReward.needs

    def __init__(self, config: Simulation) -> None:
        self.config, self._verifier = config, PuzzleReward()

    def look(self, videos: Sequence[Pixels], task: Task) -> list[_Excerpt]:
        verdicts = self._verifier.verifier(task).group(videos)
        checksums = (zlib.crc32(video.tobytes()) for video in videos)
        parts = ((v.solved, v.exact, v.precision, v.fidelity) for v in verdicts)
        return [
            _Excerpt(
                tuple(map(float, own)), checksum, np.random.default_rng([0, checksum]).normal(0, self.config.taste)
            )
            for own, checksum in zip(parts, checksums, strict=True)
        ]

    def compare(self, pairs: Sequence[tuple[_Excerpt, _Excerpt]], task: Task) -> list[float]:
        """sigmoid(sharpness w . (parts of first - parts of second) + tastes + bias + noise)."""
        bias = self.config.position_bias
        return [
            self._answer(np.subtract(a.parts, b.parts), bias + a.liking - b.liking, [a.checksum, b.checksum])
            for a, b in pairs
        ]

    def rate(self, excerpts: Sequence[_Excerpt], task: Task) -> list[float]:
        return [self._answer(np.subtract(own.parts, 0.5), own.liking, [own.checksum]) for own in excerpts]

    def _answer(self, evidence: np.ndarray, bias: float, seed: list[int]) -> float:
        config, rng = self.config, np.random.default_rng(seed)
        weights = rng.dirichlet([config.concentration] * len(evidence))
        return float(expit(config.sharpness * weights @ evidence + bias + config.noise * rng.standard_normal()))
