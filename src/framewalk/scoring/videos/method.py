"""What `score` asks of a way to score videos."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from framewalk.data import Task
from framewalk.report.scores import write_score_page
from framewalk.report.tables import write_outcomes, write_summaries
from framewalk.rewards.needs import check_needs
from framewalk.scoring.videos.matching import Matches
from framewalk.storage.results import Outcome, Results
from framewalk.storage.results_folder import Writers


class Method(ABC):
    FILES: Sequence[str] = ("results.json", "report.html", "scores.csv", "summary.csv")
    """The results, their page, and any others."""

    settings: dict[str, Any]
    """All that decides a score. They are stored with the results."""
    needs: Collection[str]
    """As a reward's."""
    takes_workers = True
    is_repeatable = True
    """Whether the settings, the task and the video decide a score. A user's own code may have changed."""

    def check(self, task: Task) -> None:
        """A task that is refused here is left out: a fault of the dataset must not pass for a model's."""
        check_needs(self.needs, task, advice="")

    @abstractmethod
    def outcomes(self, task: Task, videos: Sequence[Path]) -> Iterator[Outcome]:
        """One for each video, even if it cannot be read."""

    def files(self, matches: Matches) -> Sequence[str]:
        return self.FILES

    def writers(self, results: Results, matches: Matches, skipped: dict[str, str]) -> Writers:
        """Of its `files`. `skipped` says why each task that is left out is, by its key."""
        derived = (partial(write, results=results) for write in (write_score_page, write_outcomes, write_summaries))
        return dict(zip(self.FILES, (results.save, *derived), strict=False))
