"""Models side by side, as `compare` works it out and the report writes it."""

from pathlib import Path

from pydantic import BaseModel, Field

from framewalk.storage.results import Outcome


class Estimate(BaseModel):
    """A mean over levels, and its 95% interval."""

    mean: float
    low: float
    high: float
    levels: int

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


class Row(BaseModel):
    by: str
    group: str
    scores: list[Estimate | None]
    """Of each model, on its own levels."""
    differences: list[Estimate | None]
    """Of each later model from the first, on the levels that both have."""
    is_best: list[bool]
    """For each model. None is, unless all were measured alike and on the same levels."""
    has_same_levels: bool


class MetricTable(BaseModel):
    metric: str
    title: str
    is_percent: bool
    is_lower_better: bool
    rows: list[Row]

    def number(self, value: float, signed: bool = False) -> str:
        return format(100 * value if self.is_percent else value, f"{'+' * signed}z.{1 if self.is_percent else 3}f")


class Contest(BaseModel):
    """One level's first video by each model."""

    level: str
    outcomes: list[Outcome | None]
    disagreement: float
    is_disputed: bool


class Comparison(BaseModel):
    models: list[str]
    protocol: str
    warnings: list[str]
    tables: list[MetricTable]
    failures: dict[str, dict[str, int]]
    """By model and cause: how many videos it is the first failure of."""
    videos: dict[str, int]
    overruled: dict[str, int]
    """For the models that have any: how many verdicts are a person's."""
    is_by_model: bool = Field(False, exclude=True)
    """Whether tables are written with a row for each model."""
    contests: list[Contest] = Field(exclude=True)
    folders: list[Path] = Field(exclude=True)
    """From which each model's videos' paths start."""
