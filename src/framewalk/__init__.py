"""Train video models to reason, with rewards that are verified from the pixels."""

import importlib
from typing import TYPE_CHECKING, Any

from framewalk.runtime.errors import FramewalkError, training_libraries

if TYPE_CHECKING:
    from framewalk.api import train
    from framewalk.data import Item, Task, TaskKind
    from framewalk.data.generate import generate_levels
    from framewalk.evaluation.evaluate import evaluate
    from framewalk.evaluation.video_model import load_model
    from framewalk.flow.objective import Batch, LossTerm, Needs, Objective
    from framewalk.models.cost import Cost
    from framewalk.models.family import Family
    from framewalk.navigation import navigation_metrics
    from framewalk.preferences import rap_walk
    from framewalk.puzzles import Artwork, Board, Game, Grade, Level, Skin, load_level
    from framewalk.rewards import Reward, Score
    from framewalk.rewards.judges import Judge
    from framewalk.scoring.videos.batch import verify_videos
    from framewalk.verifier import RewardWeights, Tolerances, Verdict, Violation, verify_video

__version__ = "0.1.0"
__all__ = [
    "Artwork",
    "Batch",
    "Board",
    "Cost",
    "Family",
    "FramewalkError",
    "Game",
    "Grade",
    "Item",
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
    "TaskKind",
    "Tolerances",
    "Verdict",
    "Violation",
    "evaluate",
    "generate_levels",
    "load_level",
    "load_model",
    "navigation_metrics",
    "rap_walk",
    "train",
    "verify_video",
    "verify_videos",
]

_NAMES_BY_MODULE = {
    "data": ("Item", "Task", "TaskKind"),
    "flow.objective": ("Batch", "LossTerm", "Needs", "Objective"),
    "models.cost": ("Cost",),
    "models.family": ("Family",),
    "navigation": ("navigation_metrics",),
    "preferences": ("rap_walk",),
    "puzzles": ("Artwork", "Board", "Game", "Grade", "Level", "Skin", "load_level"),
    "rewards": ("Reward", "Score"),
    "rewards.judges": ("Judge",),
    "verifier": ("RewardWeights", "Tolerances", "Verdict", "Violation", "verify_video"),
    "evaluation.evaluate": ("evaluate",),
    "data.generate": ("generate_levels",),
    "api": ("train",),
    "scoring.videos.batch": ("verify_videos",),
    "evaluation.video_model": ("load_model",),
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `framewalk --help` starts at once and scoring never loads torch."""
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            with training_libraries():
                return getattr(importlib.import_module(f"framewalk.{module}"), name)
    raise AttributeError(f"module 'framewalk' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
