"""Which videos SFT imitates."""

from pydantic import Field

from framewalk.settings.config import Config


class DemonstrationsConfig(Config):
    """The videos that SFT imitates, and that nano's codec is fitted to."""

    count: int | None = Field(None, ge=1)
    """Unset, every video of the files, or 4,000 generated ones."""
    stop_short: float = Field(0.0, ge=0, le=1)
    """The share of generated ones that follows the route but stops before the goal, to study flawed data."""
    seed: int | None = Field(None, ge=0, lt=2**32)
    """Picks them. Unset, the run's. A model remembers it, so that a later run sees no new ones."""
