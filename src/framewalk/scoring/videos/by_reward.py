"""`score --reward`: any reward as the score of a folder of videos, on levels or on a manifest's tasks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from framewalk.data import DataConfig, Item, read_items
from framewalk.data.readers.vrbench import entry_of
from framewalk.puzzles import load_level
from framewalk.rewards import Reward, RewardConfig, score_group
from framewalk.rewards.needs import check_needs
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import progress
from framewalk.scoring.results.failures import missing, with_missing_samples
from framewalk.scoring.results.reading import placed
from framewalk.scoring.results.statistics import results_of
from framewalk.scoring.videos.matching import match_videos
from framewalk.scoring.videos.score import FILES, claim_scores, writers_of
from framewalk.storage.results import METRICS, Outcome, Results
from framewalk.video import VideoFile


@dataclass(frozen=True)
class _Task:
    item: Item
    key: str
    name: str
    split: str
    game: str = ""
    skin: str = ""

    @property
    def solutions(self) -> list[Path]:
        return [clip.path for clip in self.item.clips]

    @classmethod
    def of(cls, item: Item) -> "_Task":
        entry = entry_of(item.state) if item.state else None
        place = (entry.game, entry.skin) if entry and entry.game else ()
        return cls(item, item.key, item.key.rpartition("/")[2], item.split, *place)


def score_by_reward(dataset: Path, videos: Path, out: Path, config: RewardConfig, mapping: Path | None) -> Results:
    make_reward = config.check()
    matches = match_videos(
        [_Task.of(item) for item in read_items(DataConfig(path=dataset, fit="stretch"))], videos, mapping
    )
    check_needs(config.needs, next(iter(matches.videos)).item.task())
    with (
        claim_scores(out, FILES, videos, matches.files, [dataset, mapping]) as write,
        progress("Scoring", len(matches.videos)) as advance,
    ):
        reward, outcomes = make_reward(), list[Outcome]()
        for task, paths in matches.videos.items():
            own = [_score(reward, task.item, path, sample) for sample, path in enumerate(paths)]
            digest = load_level(task.item.state).digest if task.item.state else None
            outcomes += [outcome.model_copy(update={"level_digest": digest}) for outcome in own or [missing(task.key)]]
            advance()
        settings = {"reward": config.model_dump(mode="json", include={"name", "options"})}
        outcomes = list(with_missing_samples(map(placed, outcomes), matches.samples))
        results = results_of(videos.resolve().name, settings, outcomes, ranks_rewards=True)
        results.unmatched_videos = list(map(str, matches.unmatched))
        write(writers_of(results))
    return results


def _score(reward: Reward, item: Item, path: Path, sample: int) -> Outcome:
    try:
        video = np.stack(list(VideoFile(path)))
    except FramewalkError as error:
        return _outcome(item.key, sample=sample, status="unreadable", description=str(error))
    [score] = score_group(reward, [video], item.task())
    return _outcome(item.key, sample=sample, video=str(path.absolute()), reward=score.value, parts=score.parts)


def _outcome(key: str, **fields: object) -> Outcome:
    return Outcome.model_validate({"level": key, "description": "", "reward": 0.0, **dict.fromkeys(METRICS), **fields})
