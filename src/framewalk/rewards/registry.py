"""Choosing a reward by name."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, Self

from pydantic import PrivateAttr

from framewalk.navigation.judging import PathSettings
from framewalk.rewards.judges.settings import VlmSettings
from framewalk.rewards.judges.vlm import VlmJudge
from framewalk.rewards.needs import name_of, needs_of
from framewalk.rewards.path import PathReward
from framewalk.rewards.puzzle import LastFrameReward, PuzzleReward
from framewalk.rewards.reward import Reward
from framewalk.rewards.tracker import TrackerReward
from framewalk.runtime.errors import FramewalkError, suggest
from framewalk.settings.config import validate
from framewalk.settings.plugins import Plugin, PluginConfig, accepts, load
from framewalk.verifier import RewardWeights, Tolerances
from framewalk.verifier.vrbench import VrBenchSettings

BUILT_IN = ("puzzle", "vrbench", "last-frame", "path", "embedding", "vlm")
FROM_PYTHON = "python"
"""Stands in a run's recipe for a function that was passed to `framewalk.train`."""


class RewardConfig(PluginConfig):
    """What RL maximises, and what validation scores by beside the verifier."""

    name: str = "puzzle"
    """`puzzle` (the verifier), `vrbench` (the paper's tracker), `last-frame` (gameable, for studies),
    `path`, `embedding`, `vlm`, or your own as package.module:Name. Unset in RL on navigation data, `path`, or without
    trajectories `embedding`."""
    weights: RewardWeights = RewardWeights()
    tolerances: Tolerances = Tolerances()
    options: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    """The settings of `vrbench`, `path`, `embedding` or `vlm`, or keyword arguments for your own class."""

    _function: Reward | None = PrivateAttr(None)

    def with_function(self, function: Reward) -> Self:
        """With a function or an object in place of the named reward. Only its name can be stored."""
        if inspect.isclass(function) or not (callable(function) and accepts(function, None, None)):
            raise FramewalkError(
                f"The reward {function!r:.80} cannot be called as reward(videos, task). Pass a function or an instance."
            )
        config = self.model_copy(update={"name": FROM_PYTHON, "options": {"function": name_of(function)}})
        config._function = function
        return config

    @property
    def verifier(self) -> PuzzleReward:
        return PuzzleReward(self.tolerances, self.weights)

    @property
    def is_verifier(self) -> bool:
        return self.name == "puzzle"

    def as_verifier(self) -> "RewardConfig":
        return RewardConfig(weights=self.weights, tolerances=self.tolerances)

    @property
    def needs(self) -> frozenset[str]:
        """Known without building the reward."""
        if self._function is not None:
            return needs_of(self._function)
        return needs_of(load(self.name) if ":" in self.name else self._built_in().func)

    @property
    def is_built_in(self) -> bool:
        return self.name in BUILT_IN

    @property
    def needs_level(self) -> bool:
        return "level" in self.needs

    def check(self) -> Callable[[], Reward]:
        """Refuse bad settings, without loading a model. Returns what makes the reward."""
        if (function := self._function) is not None:
            return lambda: function
        self.require_secrets()
        if ":" in self.name:
            return Plugin(name=self.name, options=self.options).check("__call__", 2)
        return self._built_in()

    def build(self) -> Reward:
        return self.check()()

    def _built_in(self) -> partial[Any]:
        match self.name:
            case "vrbench":
                return partial(TrackerReward, validate(VrBenchSettings, self.options, "reward.options"))
            case "vlm":
                return partial(VlmJudge, validate(VlmSettings, self.options, "reward.options"))
            case "path":
                return partial(PathReward, validate(PathSettings, self.options, "reward.options"))
            case "embedding":
                from framewalk.rewards.embedding import EmbeddingReward, EmbeddingSettings

                return partial(EmbeddingReward, validate(EmbeddingSettings, self.options, "reward.options"))
            case "puzzle" | "last-frame" if self.options:
                raise FramewalkError(f"The {self.name} reward takes no reward.options. Remove them.")
            case "puzzle":
                return partial(PuzzleReward, self.tolerances, self.weights)
            case "last-frame":
                return partial(LastFrameReward)
        if self.name == FROM_PYTHON:
            raise FramewalkError(
                f"The reward is the Python function {self.options.get('function')}, which a recipe cannot hold. "
                "Pass it again, as framewalk.train(..., reward=)."
            )
        raise FramewalkError(f"Unknown reward '{self.name}'. {suggest(self.name, [*BUILT_IN, 'package.module:Name'])}")
