"""Scoring a folder of videos, from any model, with the strict verifier."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from framewalk.data.kinds.outcomes import to_outcome
from framewalk.data.readers.vrbench import Entry
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.parallel import parallel_map
from framewalk.runtime.progress import progress
from framewalk.scoring.results.failures import with_missing_samples
from framewalk.scoring.results.statistics import results_of
from framewalk.scoring.videos.matching import Matches
from framewalk.storage.results import Outcome, Results
from framewalk.verifier import RewardWeights, Tolerances, Verifier
from framewalk.verifier.verdict import fingerprint
from framewalk.video import VideoFile


@dataclass(frozen=True)
class _Scored:
    outcomes: list[Outcome]
    problem: str | None = None
    """Why the level itself cannot be used."""


def score_folder(
    matches: Matches[Entry], name: str, tolerances: Tolerances, weights: RewardWeights, workers: int | None
) -> Results:
    """A missing or unreadable video fails. A level that cannot be read is no model's fault, and is left out."""
    jobs = list(matches.videos.items())
    outcomes: list[Outcome] = []
    skipped: list[str] = []
    with progress("Scoring", len(jobs)) as advance:
        for scored in parallel_map(partial(_score_level, tolerances, weights), jobs, workers):
            outcomes += scored.outcomes
            skipped += filter(None, [scored.problem])
            advance()
    if not outcomes:
        raise FramewalkError(skipped[0])
    results = results_of(
        name, {"verifier": fingerprint(tolerances, weights)}, list(with_missing_samples(outcomes, matches.samples))
    )
    results.skipped_levels, results.unmatched_videos = skipped, list(map(str, matches.unmatched))
    return results


def _score_level(tolerances: Tolerances, weights: RewardWeights, job: tuple[Entry, list[Path]]) -> _Scored:
    entry, paths = job
    try:
        level, picture = entry.load()
    except FramewalkError as error:
        return _Scored([], str(error))
    verifier, outcomes = Verifier(level, picture, tolerances, weights), []
    for sample, path in enumerate(paths):
        try:
            outcomes.append(
                to_outcome(verifier(VideoFile(path, padded=True)), level, entry.key, sample, str(path.absolute()))
            )
        except FramewalkError as error:
            reason = str(error) if str(path) in str(error) else f"{path}: {error}"
            outcomes.append(Outcome(level=entry.key, sample=sample, status="unreadable", description=reason))
    outcomes = outcomes or [Outcome(level=entry.key, status="missing", description="There is no video.")]
    place = {"game": level.game, "skin": entry.skin, "difficulty": entry.difficulty, "level_digest": level.digest}
    return _Scored([outcome.model_copy(update=place) for outcome in outcomes])
