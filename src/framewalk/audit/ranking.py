"""Running a reward over staged videos, and counting the cheats that it prefers."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any

from framewalk.audit import orders, walks
from framewalk.audit.labelled import RIGHT, WRONG, Labelled, read_labels
from framewalk.audit.levels import Source, choose_levels, prepare, route_lengths, stage_videos
from framewalk.data import read_items
from framewalk.data.config import DataConfig
from framewalk.data.readers.target_bench import is_target_bench
from framewalk.rewards import Reward, RewardConfig, Score, score_group
from framewalk.rewards.needs import check_needs, needs_of
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.parallel import cores, parallel_map
from framewalk.runtime.progress import progress
from framewalk.storage.files import write_json
from framewalk.storage.runs import claim
from framewalk.video import write_image, write_video

VERSION = 2
HONEST, CHEATS = orders.SOLVED, orders.UNSOLVED
NAVIGATION = "navigation"

AnySource = Source | walks.Walk | Labelled


@dataclass(frozen=True)
class Trial:
    level: str
    kind: str
    score: Score

    @property
    def is_misjudged(self) -> bool:
        """Only a reward with the parts `solved` and `exact` can be wrong. A spoiled video may have any verdict."""
        expected = {} if self.kind in orders.SPOILED else {"solved": self.kind in HONEST}
        if expected and self.kind not in (RIGHT, WRONG):
            expected["exact"] = self.kind in orders.EXACT
        return any(bool(self.score.parts.get(part, right)) != right for part, right in expected.items())


@lru_cache(maxsize=1)
def _build(settings: str) -> Reward:
    return RewardConfig.model_validate_json(settings).build()


def _try_level(settings: str, seed: int, keep: Path | None, source: AnySource) -> tuple[list[Trial], orders.Standings]:
    lengths: dict[str, float] = {}
    if isinstance(source, walks.Walk):
        task, videos = walks.stage_walks(source, seed)
    elif isinstance(source, Labelled):
        task, videos = source.stage()
    else:
        task, artwork = prepare(source, seed)
        videos, lengths = stage_videos(task, artwork, seed), route_lengths(task, artwork, seed)
    check_needs(needs_of(_build(settings)), task, advice=", or audit another reward")
    trials: list[Trial] = []
    for kind, video in videos:
        [score] = score_group(_build(settings), [video], task)
        name = source.videos[len(trials)][1].stem if isinstance(source, Labelled) else ""
        trials.append(trial := Trial(f"{task.key} {name}".strip(), kind, score))
        if keep and (trial.is_misjudged or _outscored(trial, trials)):
            stem = trial.level.replace("/", "-")
            write_video(keep / kind / f"{stem}.mp4", video)
            if task.level and task.image is not None:
                write_json(keep.with_name("states") / f"{stem}.json", task.level.to_state())
                write_image(keep.with_name("images") / f"{stem}.png", task.image)
    return trials, orders.Standings({trial.kind: trial.score.value for trial in trials}, lengths)


def _outscored(trial: Trial, same_level: Sequence[Trial]) -> list[str]:
    """The honest kinds that a cheat scores at least as high as. A tie gives RL no reason to prefer them."""
    is_beaten = [other for other in same_level if other.kind in HONEST and trial.score.value >= other.score.value]
    return [other.kind for other in is_beaten] if trial.kind in CHEATS else []


def audit_reward(
    reward: RewardConfig,
    dataset: Path | None,
    games: Sequence[str],
    levels: int,
    seed: int,
    out: Path | None,
    workers: int | None,
    pieces: int | None = None,
    labels: Path | None = None,
) -> dict[str, Any]:
    """The findings by kind of video. They go to `out` too, with the videos that fool the reward."""
    _build(reward.model_dump_json())
    of_walks = reward.name in ("embedding", "path") and not (games or dataset)
    sources = choose_sources(dataset, [NAVIGATION] if of_walks else games, levels, pieces, labels)
    if out is None:
        return _try_levels(reward, sources, seed, None, workers)
    with claim(out) as run:
        run.begin("audit")
        write_json(out / "audit.json", findings := _try_levels(reward, sources, seed, run.samples, workers))
        return findings


def choose_sources(
    dataset: Path | None, games: Sequence[str], count: int, pieces: int | None, labels: Path | None
) -> Sequence[AnySource]:
    if labels:
        return read_labels(labels, dataset)
    if dataset and (dataset.is_file() or is_target_bench(dataset)):
        items = read_items(DataConfig(path=dataset, fit="stretch"))[:count]
        return [walks.Walk(index, item) for index, item in enumerate(items)]
    if dataset is None and [game.lower() for game in games] == [NAVIGATION]:
        return [walks.Walk(index) for index in range(count)]
    if not (levels := choose_levels(dataset, games, count, pieces)):
        raise FramewalkError(f"{dataset}: it has no levels of {', '.join(games)}. Leave --game out.")
    return levels


def _try_levels(
    reward: RewardConfig, sources: Sequence[AnySource], seed: int, keep: Path | None, workers: int | None
) -> dict[str, Any]:
    settings, rows = reward.model_dump_json(), defaultdict(list)
    standings: list[orders.Standings] = []
    with progress("Auditing", len(sources)) as advance:
        workers = workers or (min(cores(), len(sources)) if reward.needs_level else 1)
        for trials, level in parallel_map(partial(_try_level, settings, seed, keep), sources, workers):
            for trial in trials:
                rows[trial.kind].append((trial, _outscored(trial, trials)))
            standings.append(level)
            advance()
    kinds: dict[str, dict[str, Any]] = {
        kind: {
            "is_cheat": kind in CHEATS,
            "is_spoiled": kind in orders.SPOILED,
            "videos": len(own),
            "mean_reward": fmean(trial.score.value for trial, _ in own),
            "outscore_honest": sum(bool(beaten) for _, beaten in own),
            "outscore_clean": sum("clean" in beaten for _, beaten in own),
            "misjudged": [trial.level for trial, _ in own if trial.is_misjudged],
        }
        for kind in (*HONEST, *orders.SPOILED, *CHEATS)
        if (own := rows[kind])
    }
    cheating, fair = ([row for kind, row in kinds.items() if kind in wanted] for wanted in (CHEATS, HONEST))
    has_verdicts = "solved" in rows[next(iter(kinds))][0][0].score.parts
    return {
        "version": VERSION,
        "reward": reward.model_dump(mode="json"),
        "seed": seed,
        "levels": len(sources),
        "cheats": sum(row["videos"] for row in cheating),
        "cheats_that_outscore_honest": sum(row["outscore_honest"] for row in cheating),
        "cheats_solved": sum(len(row["misjudged"]) for row in cheating) if has_verdicts else None,
        "honest": sum(row["videos"] for row in fair),
        "honest_misjudged": sum(len(row["misjudged"]) for row in fair) if has_verdicts else None,
        "orders": {order: _check_order(order, standings) for order in orders.ORDERS},
        "prefers_frozen": sum(orders.prefers_frozen(level.rewards) for level in standings),
        "kinds": kinds,
    }


def _check_order(order: str, standings: Sequence[orders.Standings]) -> dict[str, Any]:
    """On how many levels the order was checked and is broken, and the pair (better, worse) that breaks it most."""
    checked = [pairs for level in standings if (pairs := orders.ORDERS[order](level))]
    broken = [[(better, worse) for better, worse, holds in pairs if not holds] for pairs in checked]
    commonest = Counter(itertools.chain(*broken)).most_common(1)
    return {"levels": len(checked), "broken": sum(map(bool, broken)), "example": commonest[0][0] if commonest else None}
