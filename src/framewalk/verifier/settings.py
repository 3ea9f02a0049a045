"""The verifier's tolerances and the reward's weights."""

from typing import Literal, Self

from pydantic import Field, model_validator

from framewalk.settings.config import Config

VERSION = 1
"""Raised whenever the same video and settings could get another verdict."""


class Tolerances(Config):
    """What the verifier lets pass. Distances are in cells (off the grid: agent widths), colours in 0..255."""

    max_step: float = Field(1.5, gt=0)
    """Moving further than this along the graph between two frames is a jump."""
    goal_radius: float = Field(0.45, gt=0, le=0.5)
    """How near the goal's centre the video must end."""
    max_shift: float = Field(0.25, ge=0, le=0.45)
    """Camera shake that is undone."""
    max_gain: float = Field(1.5, ge=1, le=4)
    """Brightness drift that is undone, as a factor either way."""
    max_tint: float = Field(30, ge=0, le=255)
    """A change of the agent's overall colour that is not held against it."""
    scene_change: float = Field(0.4, gt=0)
    """A patch has changed if it differs by this share of the difference between a wall and the floor."""
    fidelity_threshold: int = Field(10, ge=0, le=255)
    """The paper's tau: a background pixel within this of the first picture counts as kept."""


PAPER_WEIGHTS = {"solved": 0.0, "exact": 0.3, "precision": 0.5, "fidelity": 0.2}
DEFAULT_WEIGHTS = {part: weight / 2 for part, weight in PAPER_WEIGHTS.items()} | {"solved": 0.5}


class RewardWeights(Config):
    """The reward is a weighted sum of four parts of the verdict. A weight that is set replaces the preset's."""

    preset: Literal["default", "paper"] = "default"
    """`paper` is 0.3 exact + 0.5 precision + 0.2 fidelity. `default` is half of that, plus 0.5 solved."""
    solved: float | None = Field(None, ge=0)
    exact: float | None = Field(None, ge=0)
    precision: float | None = Field(None, ge=0)
    fidelity: float | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not any(self.resolved().values()):
            raise ValueError("every weight is 0, so there is nothing to learn from. Raise one.")
        return self

    def resolved(self) -> dict[str, float]:
        preset = PAPER_WEIGHTS if self.preset == "paper" else DEFAULT_WEIGHTS
        return {part: weight if (own := getattr(self, part)) is None else own for part, weight in preset.items()}


class Settings(Config):
    tolerances: Tolerances = Tolerances()
    weights: RewardWeights = RewardWeights()
