"""Scoring a folder of videos, from any model, with the strict verifier."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from framewalk.datasets.folder import Entry
from framewalk.datasets.matching import Matches
from framewalk.evaluation.statistics import summarise
from framewalk.kinds.outcomes import to_outcome
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.parallel import parallel_map
from framewalk.runtime.progress import progress
from framewalk.storage.results import Outcome, Results, Summary
from framewalk.verifier import RewardWeights, Tolerances, Verifier
from framewalk.verifier.verdict import fingerprint
from framewalk.video import VideoFile

DIFFICULTIES = ("easy", "medium", "hard")
GROUPINGS = (("game",), ("difficulty",), ("game", "difficulty"), ("game", "skin"))
BEST_OF = (1, 2, 4, 8, 12, 16, 32, 64)


@dataclass(frozen=True)
class _Scored:
    outcomes: list[Outcome]
    problem: str | None = None
    """Why the level itself cannot be used."""


def score_folder(
    matches: Matches, name: str, tolerances: Tolerances, weights: RewardWeights, workers: int | None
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
    samples = max(outcome.sample for outcome in outcomes) + 1
    summary_of = partial(summarise, best_of=sorted({samples, *(k for k in BEST_OF if k < samples)}))
    return Results(
        name=name,
        settings={"verifier": fingerprint(tolerances, weights)},
        summary=summary_of(outcomes),
        groups={"/".join(fields): _group(outcomes, fields, summary_of) for fields in GROUPINGS},
        skipped_levels=skipped,
        unmatched_videos=list(map(str, matches.unmatched)),
        outcomes=outcomes,
    )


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
            outcomes.append(
                Outcome(level=entry.key, sample=sample, status="unreadable", progress=0, description=reason)
            )
    outcomes = outcomes or [Outcome(level=entry.key, status="missing", progress=0, description="There is no video.")]
    place = {"game": level.game, "skin": entry.skin, "difficulty": entry.difficulty}
    return _Scored([outcome.model_copy(update=place) for outcome in outcomes])


def _group(
    outcomes: Sequence[Outcome], fields: Sequence[str], summary_of: Callable[[Sequence[Outcome]], Summary]
) -> dict[str, Summary]:
    members = defaultdict(list)
    for outcome in outcomes:
        members[tuple(getattr(outcome, field) for field in fields)].append(outcome)
    order = sorted(members, key=lambda key: [(DIFFICULTIES.index(v) if v in DIFFICULTIES else 3, v) for v in key])
    return {"/".join(key): summary_of(members[key]) for key in order}
