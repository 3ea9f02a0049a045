"""The verifier's tolerances and the reward's weights."""

from typing import Literal, Self

from pydantic import Field, model_validator

from framewalk.settings.config import Config

VERSION = 3
"""Raised whenever the same video and settings could get another verdict."""


class Tolerances(Config):
    """What the verifier lets pass. Distances are in cells (off the grid: agent widths), colours in 0..255."""

    answer: Literal["walk", "line"] = "walk"
    """What solves a level: the agent walks to the goal, or a line grows from the start to the goal."""
    max_step: float = Field(1.5, gt=0)
    """Moving further than this along the graph between two frames is a jump."""
    goal_radius: float = Field(0.45, gt=0, le=1)
    """How near the goal's centre the video must end."""
    max_shift: float = Field(0.25, ge=0, le=0.45)
    """Camera shake. A camera that leaps much further than this from one frame to the next has cut."""
    max_drift: float = Field(0.08, ge=0, le=0.2)
    """How far the camera may pan or zoom from frame 0, as a share of the board."""
    max_gain: float = Field(1.5, ge=1, le=4)
    """Brightness drift that is undone, as a factor either way."""
    max_tint: float = Field(30, ge=0, le=255)
    """A change of the agent's overall colour that is not held against it."""
    scene_change: float = Field(0.4, gt=0)
    """A patch has changed if it differs by this share of the difference between a wall and the floor."""
    fidelity_threshold: int = Field(10, ge=0, le=255)
    """The paper's tau: a background pixel within this of the first picture counts as kept."""


PRESETS = {
    "default": {"solved": 0.2, "exact": 0.2, "efficiency": 0.15, "quality": 0.15, "attempt": 0.3},
    "paper": {"exact": 0.3, "precision": 0.5, "fidelity": 0.2},
}


class RewardWeights(Config):
    """The reward is a weighted sum of parts of the verdict. A weight that is set changes its own term alone."""

    preset: Literal["default", "paper"] = "default"
    """`default` is 0.2 solved + 0.2 exact + 0.15 efficiency + 0.15 quality + 0.3 attempt. `paper` is 0.3 exact +
    0.5 precision + 0.2 fidelity."""
    solved: float | None = Field(None, ge=0)
    """For a video that breaks no rule and ends solved."""
    exact: float | None = Field(None, ge=0)
    """For solving by a shortest route."""
    efficiency: float | None = Field(None, ge=0)
    """For a solved video, times the square of the shortest route's length over its own."""
    quality: float | None = Field(None, ge=0)
    """Times efficiency times fidelity."""
    attempt: float | None = Field(None, ge=0)
    """In full for a solved video. Another earns it by progress, then by keeping the rules, then by its picture."""
    precision: float | None = Field(None, ge=0)
    """Times the share of a shortest route that was covered before the first wrong move."""
    fidelity: float | None = Field(None, ge=0)
    """Times how well the picture is kept."""
    progress: float | None = Field(None, ge=0)
    """Times the share of the distance that legal moves gained."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not any(self.resolved().values()):
            raise ValueError("every weight is 0, so there is nothing to learn from. Raise one.")
        return self

    def resolved(self) -> dict[str, float]:
        """The weight of each term that counts, so that equal sums are equal however they were spelled."""
        weights = PRESETS[self.preset] | self.model_dump(exclude={"preset"}, exclude_none=True)
        return {part: weight for part, weight in weights.items() if weight}


class Settings(Config):
    tolerances: Tolerances = Tolerances()
    weights: RewardWeights = RewardWeights()
