"""Which videos SFT imitates."""

from typing import Literal, Self

from pydantic import Field, model_validator

from framewalk.runtime import MAX_SEED
from framewalk.settings.config import Config

GENERATED = 4000


class DemonstrationsConfig(Config):
    """The videos that SFT imitates, and that nano's codec is fitted to."""

    count: int | None = Field(None, ge=1)
    """Unset, every video of the files, or 4,000 generated ones."""
    routes: Literal["solved", "aimless", "lucky"] = "solved"
    """Of generated ones. `aimless` are legal walks that ignore the goal; `lucky` are those of them that are optimal."""
    stop_short: float = Field(0.0, ge=0, le=1)
    """The share of generated ones that follows the route but stops before the goal, to study flawed data."""
    seed: int | None = Field(None, ge=0, le=MAX_SEED)
    """Picks them. Unset, the run's. A model remembers it, so that a later run sees no new ones."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.stop_short and self.routes != "solved":
            raise ValueError("stop_short cuts solved routes. Set it to 0, or routes to solved.")
        return self
