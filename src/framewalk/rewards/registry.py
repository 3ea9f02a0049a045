"""Choosing a reward by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from framewalk.rewards.judges.settings import VlmSettings
from framewalk.rewards.judges.vlm import VlmJudge
from framewalk.rewards.puzzle import LastFrameReward, PuzzleReward
from framewalk.rewards.reward import Reward
from framewalk.rewards.tracker import TrackerReward
from framewalk.runtime.errors import FramewalkError, suggest
from framewalk.settings.config import Config, validate
from framewalk.settings.plugins import Plugin
from framewalk.verifier import RewardWeights, Tolerances
from framewalk.verifier.vrbench import VrBenchSettings

FOR_PUZZLES = ("puzzle", "vrbench", "last-frame")
"""They need each task's level, and are light enough for every worker process to have its own."""


class RewardConfig(Config):
    """What RL maximises, and what validation scores by beside the verifier."""

    name: str = "puzzle"
    """`puzzle` (the verifier), `vrbench` (the paper's tracker), `last-frame` (gameable, for studies),
    `embedding`, `vlm`, or your own as package.module:Name."""
    weights: RewardWeights = RewardWeights()
    tolerances: Tolerances = Tolerances()
    options: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    """The settings of `vrbench`, `embedding` or `vlm`, or keyword arguments for your own class."""

    @property
    def verifier(self) -> PuzzleReward:
        return PuzzleReward(self.tolerances, self.weights)

    @property
    def needs_level(self) -> bool:
        return self.name in FOR_PUZZLES

    def check(self) -> Callable[[], Reward]:
        """Refuse bad settings, without loading a model. Returns what makes the reward."""
        if ":" in self.name:
            return Plugin(name=self.name, options=self.options).check("__call__", 2)
        match self.name:
            case "vrbench":
                return partial(TrackerReward, validate(VrBenchSettings, self.options, "reward.options"))
            case "vlm":
                return partial(VlmJudge, validate(VlmSettings, self.options, "reward.options"))
            case "embedding":
                from framewalk.rewards.embedding import EmbeddingReward, EmbeddingSettings

                return partial(EmbeddingReward, validate(EmbeddingSettings, self.options, "reward.options"))
            case "puzzle" | "last-frame" if self.options:
                raise FramewalkError(f"The {self.name} reward takes no reward.options. Remove them.")
            case "puzzle":
                return lambda: self.verifier
            case "last-frame":
                return LastFrameReward
        choices = suggest(self.name, [*FOR_PUZZLES, "embedding", "vlm", "package.module:Name"])
        raise FramewalkError(f"Unknown reward '{self.name}'. {choices}")

    def build(self) -> Reward:
        return self.check()()
