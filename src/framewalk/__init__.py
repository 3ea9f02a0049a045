"""Train video models to reason, with rewards that are verified from the pixels."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from framewalk.datasets import Task
    from framewalk.flow.objective import Batch, LossTerm, Needs, Objective
    from framewalk.navigation import navigation_metrics
    from framewalk.preferences import rap_walk
    from framewalk.puzzles import Artwork, Board, Game, Grade, Level, Skin, load_level
    from framewalk.rewards import Reward, Score
    from framewalk.rewards.judges import Judge
    from framewalk.runtime.errors import FramewalkError
    from framewalk.verifier import RewardWeights, Tolerances, Verdict, Violation, verify_video

__version__ = "0.1.0"
__all__ = [
    "Artwork",
    "Batch",
    "Board",
    "FramewalkError",
    "Game",
    "Grade",
    "Judge",
    "Level",
    "LossTerm",
    "Needs",
    "Objective",
    "Reward",
    "RewardWeights",
    "Score",
    "Skin",
    "Task",
    "Tolerances",
    "Verdict",
    "Violation",
    "load_level",
    "navigation_metrics",
    "rap_walk",
    "verify_video",
]

_HOMES = (
    "runtime.errors",
    "navigation",
    "preferences",
    "puzzles",
    "verifier",
    "datasets",
    "rewards",
    "rewards.judges",
    "flow.objective",
)


def __getattr__(name: str) -> Any:
    """Import on first use, so that `framewalk --help` starts at once."""
    if name in __all__:
        for home in _HOMES:
            if hasattr(module := importlib.import_module(f"framewalk.{home}"), name):
                return getattr(module, name)
    raise AttributeError(f"module 'framewalk' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
