"""The stored form of scored videos, which evaluation writes and the report reads."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from framewalk.settings.config import validate
from framewalk.storage import migrations
from framewalk.storage.files import check_version, read_json, write_json

MAX_RESULT_BYTES = 512 * 2**20
KEPT_VIDEOS = 12

METRICS = {
    "exact": "Exact match",
    "solved": "Solved",
    "touched_goal": "Touched the goal",
    "precision": "Precision",
    "progress": "Progress",
    "step_deviation": "Step deviation",
    "fidelity": "Fidelity",
}

VRBENCH_METRICS = {"exact": "EM", "solved": "SR", "precision": "PR", "step_deviation": "SD", "fidelity": "MF"}
"""Where its results keep VR-Bench's own figures."""
VRBENCH_MEANS = {"em": "EM", "sr": "SR", "avg_pr": "PR", "avg_sd": "SD", "mf": "MF"}
"""The same in the summary of VR-Bench's own file."""
VRBENCH_FILE = "evaluation_results.json"

VERDICTS = ("exact", "solved", "failed")

Point = tuple[float, float]


class Fault(BaseModel):
    kind: str
    frame: int
    position: Point | None = None


class Overruled(BaseModel):
    """The verifier's own verdict, where a person has given another."""

    solved: bool
    exact: bool
    note: str = ""
    """The person's."""


class Outcome(BaseModel):
    """One video of one level. Points are (x, y) as shares of the picture's width and height."""

    level: str
    level_digest: str | None = None
    """Of its state, which tells two levels of one name apart."""
    game: str = ""
    skin: str = ""
    difficulty: str = ""
    sample: int = 0
    status: Literal["scored", "missing", "unreadable"] = "scored"
    video: str | None = None
    """Where the video is, if it was kept; a relative path starts at the result file's folder."""
    video_digest: str | None = None
    scoring_digest: str | None = None
    """Of the video and all else that decides its scores. While it stays the same, they need not be worked out again."""
    exact: bool | None = None
    """This and the next seven are None where they were not measured."""
    solved: bool | None = None
    touched_goal: bool | None = None
    precision: float | None = None
    progress: float | None = None
    step_deviation: float | None = None
    fidelity: float | None = None
    reward: float | None = None
    parts: dict[str, float] = {}
    """Of a reward other than the verifier's."""
    description: str
    violations: list[Fault] = []
    route: list[Point] = []
    optimal: list[Point] = []
    optimal_moves: int | None = None
    """How many of the route's first moves are optimal."""
    measures: dict[str, float] = {}
    """Those of a TaskKind of the user's own. The first is its headline."""
    overruled: Overruled | None = None
    benchmark_row: dict[str, Any] | None = None
    """Its row in VR-Bench's own file."""
    motion: float | None = None
    """Of a video that was sampled here: the mean change of a pixel from frame to frame, in 0..255."""
    screening_cost: float | None = None
    """Of a video that was screened: its denoising steps, as a share of those of a plain best of K."""

    @property
    def place(self) -> dict[str, Any]:
        """What all of a level's outcomes share."""
        return self.model_dump(include={"game", "skin", "difficulty", "level_digest"})

    @property
    def verdict(self) -> str:
        return "exact" if self.exact else "solved" if self.solved else "failed"

    @property
    def by_the_verifier(self) -> "Outcome":
        """As it was before a person overruled it."""
        original = self.overruled.model_dump(include={"solved", "exact"}) if self.overruled else {}
        return self.model_copy(update=original | {"overruled": None})

    @property
    def caption(self) -> str:
        if not self.overruled:
            return self.description
        note = f" ({self.overruled.note})" if self.overruled.note else ""
        return f"Marked {self.verdict} by a person{note}. The verifier: {self.description}"

    @property
    def failure(self) -> str | None:
        """Why it is not solved: its first violation alone, since the rest are mostly after-effects."""
        if self.status != "scored":
            return f"{self.status} video"
        if self.solved is not False:
            return None
        return self.violations[0].kind if self.violations else "overruled" if self.overruled else "stops short"

    @property
    def first_error(self) -> tuple[int, str] | None:
        """The first move that is not optimal, counted from 1, and what happened in its place."""
        if self.optimal_moves is None or self.exact is not False:
            return None
        is_legal = self.optimal_moves < len(self.route) - 1 or not self.failure
        return self.optimal_moves + 1, "a legal move that is not optimal" if is_legal else str(self.failure)

    def value(self, metric: str) -> float | None:
        return getattr(self, metric) if metric in (*METRICS, "reward") else self.measures.get(metric)


class Screened(BaseModel):
    """The scores of videos that were each chosen from several candidates, after a few denoising steps."""

    steps: int
    cost: float
    """The mean of the videos' `screening_cost`."""
    scores: dict[str, float]


class Summary(BaseModel):
    """Means over levels, each level being the mean of its videos."""

    levels: int
    videos: int
    missing: int = 0
    unreadable: int = 0
    """These two are among the videos, and count as failed."""
    exact: float | None
    solved: float | None
    touched_goal: float | None
    precision: float | None
    progress: float | None = None
    step_deviation: float | None
    fidelity: float | None
    reward: float | None
    parts: dict[str, float] = {}
    motion: float | None = None
    intervals: dict[str, tuple[float, float]]
    """95%, for each mean."""
    violations: dict[str, int]
    """How many videos show each kind."""
    best_of: dict[int, dict[str, float]] = {}
    """For each K: the chance that one of K videos is exact, and solved; the expected best of any other score."""
    screened: dict[int, Screened] = {}
    """For each K. As in `best_of`, the verifier or the reward has chosen; every other figure here is one-shot."""
    measures: dict[str, float] = {}
    overruled: int = 0
    """How many verdicts are a person's. The means count those."""
    by_the_verifier: dict[str, float] = {}
    """If there are any: `exact` and `solved` by the verifier alone."""

    @property
    def headline(self) -> str:
        """The one metric that models are chosen by: the tasks' own measure, and only without one the reward."""
        return "exact" if self.exact is not None else next(iter(self.measures), "reward")

    def mean(self, metric: str) -> float | None:
        return getattr(self, metric) if metric in (*METRICS, "reward") else self.measures.get(metric)


class Results(BaseModel):
    version: int = migrations.RESULTS_VERSION
    name: str
    settings: dict[str, Any]
    """What was scored, and how. `verifier` holds the verifier's version and settings."""
    summary: Summary
    groups: dict[str, dict[str, Summary]] = {}
    """By game, difficulty, game/difficulty and game/skin."""
    skipped_levels: list[str] = []
    unmatched_videos: list[str] = []
    benchmark: dict[str, dict[str, Any]] = {}
    """The summary in each evaluation_results.json, by its folder: VR-Bench's own means, which leave failures out."""
    lists_missing: bool = True
    """VR-Bench's own files name only the videos that exist."""
    outcomes: list[Outcome]

    @property
    def protocol(self) -> str:
        return "vrbench" if "protocol" in self.settings else "strict"

    @property
    def is_by_reward(self) -> bool:
        """Whether a reward other than the verifier has scored the videos."""
        return self.summary.reward is not None and self.scored_by("reward") is not None

    def scored_by(self, setting: str) -> Any:
        value = self.settings.get(setting)
        return None if setting == "reward" and value and value.get("name") == "puzzle" else value

    @property
    def titles(self) -> dict[str, str]:
        """Of the metrics that a table of these results shows."""
        if self.protocol == "vrbench":
            return VRBENCH_METRICS
        if self.summary.exact is not None:
            return METRICS
        has_reward = self.summary.reward is not None or not self.summary.measures
        return {name: name for name in self.summary.measures} | ({"reward": "Reward"} if has_reward else {})

    def save(self, path: Path) -> None:
        write_json(path, self.model_dump(mode="json"))


def load_results(path: Path) -> Results:
    data = read_json(path, MAX_RESULT_BYTES)
    check_version(data, migrations.RESULTS_VERSION, path)
    return validate(Results, migrations.results(data, path.parent), path)


def format_mean(summary: Summary, metric: str) -> tuple[str, str]:
    """A mean and its interval, as ("81.2", "77.1 to 84.8"). The verifier's own metrics are in percent."""
    if (mean := summary.mean(metric)) is None:
        return "-", ""
    low, high = summary.intervals[metric]
    if metric not in METRICS:
        return f"{mean:.3f}", f"{low:.3f} to {high:.3f}"
    return f"{100 * mean:.1f}", f"{100 * low:.1f} to {100 * high:.1f}"
