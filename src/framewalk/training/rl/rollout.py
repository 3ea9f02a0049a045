"""Playing one RL step's groups. Episode e belongs to task e // group_size, and each rank takes a stretch of them."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, repeat
from statistics import fmean
from typing import NamedTuple, Self

from framewalk.data import Task, kind_of
from framewalk.evaluation.episodes import Draw, Episode, begin, play
from framewalk.flow.objective import Needs
from framewalk.flow.sampler import Trajectory
from framewalk.models.model import Model
from framewalk.models.policy import Condition
from framewalk.runtime import ranks
from framewalk.runtime.errors import memory_advice
from framewalk.training.rl.drawing import Drawing
from framewalk.training.rl.feedback import ScoredVideo
from framewalk.training.rl.overlap import TimedWorker
from framewalk.training.rl.rollout_config import RolloutConfig
from framewalk.training.seeds import Purpose
from framewalk.video import Pixels

SAMPLING_ADVICE = "Lower rollout.batch_size, or set memory.dtype=bf16 or memory.shard=true."

ScoreGroup = Callable[[Sequence[Pixels], Task], list[ScoredVideo]]


class Span(NamedTuple):
    """Of one episode, in clips."""

    shared: int
    """Those before its fork, which its whole group has."""
    right: int
    """The first ones that are known to be right."""
    drawn: int

    @classmethod
    def of(cls, episode: Episode, origin: Episode) -> Self:
        return cls(len(origin.clips), episode.right_clips, len(episode.clips))


@dataclass(frozen=True)
class Rollout:
    """This rank's episodes. Clip n of episode e is row e * chain + n, so with one clip a row is a video."""

    tasks: Sequence[Task]
    """Of all ranks."""
    spans: Sequence[Span]
    """Of all ranks."""
    chain: int
    episodes: Mapping[int, Episode]
    scored: list[ScoredVideo]
    scoring_seconds: float
    """For which decoding and rewards held up the sampling."""

    @property
    def rows(self) -> range:
        """An episode that ended early has no clips for its last ones."""
        return range(min(self.episodes) * self.chain, (max(self.episodes) + 1) * self.chain)

    @property
    def metrics(self) -> dict[str, float]:
        """Means over the episodes, if they have several clips."""
        means = {"clips": fmean(span.drawn for span in self.spans), "right_clips": fmean(s.right for s in self.spans)}
        return {f"episode/{name}": mean for name, mean in means.items() if mean and self.chain > 1}

    def videos(self, rows: Sequence[int]) -> tuple[Condition, Trajectory]:
        clips = [self.episodes[row // self.chain].clips[row % self.chain] for row in rows]
        return Condition.join([clip.condition for clip in clips]), Trajectory.join([clip.trajectory for clip in clips])


@memory_advice("sampling", SAMPLING_ADVICE)
def collect(
    model: Model,
    tasks: Sequence[Task],
    config: RolloutConfig,
    seed: int,
    step: int,
    needs: Needs,
    score_group: ScoreGroup,
) -> Rollout:
    """Episodes are scored group by group as they end, so that few videos are ever held."""
    size, data, tolerances = config.group_size, model.card.data, model.card.reward.tolerances
    numbers = ranks.share(range(len(tasks) * size))
    groups = {group: list(own) for group, own in groupby(numbers, lambda number: number // size)}
    drawing = Drawing(model, config, config.window_start(seed, step), needs)
    worker = TimedWorker(config.overlap, model.policy.device)

    def stop_at_errors(episodes: Iterable[Episode]) -> None:
        for episode in episodes:
            episode.is_right = kind_of(episode.task).clip_checker(episode.task, data, tolerances)

    # Each group parts from one origin: its task's first picture, or the fork of an episode that goes ahead.
    origins = begin(model, [(tasks[group], (seed, Purpose.SHARED_NOISE, step, group)) for group in groups])
    spare = model.spare(origins[0].branch((seed,)))
    if config.episodes == "fork":
        stop_at_errors(origins)
        play(model, origins, repeat(drawing), config.batch_size, spare, worker)
        origins = [origin.at_the_fork() for origin in origins]

    origin_of = {number: origin for origin, own in zip(origins, groups.values(), strict=True) for number in own}
    episodes = {number: origin.branch((seed, Purpose.ROLLOUT, step, number)) for number, origin in origin_of.items()}
    if config.episodes == "to-error":
        stop_at_errors(episodes.values())
    waiting, scored = deque([episodes[number] for number in own] for own in groups.values()), list[ScoredVideo]()

    def score_ended_groups() -> None:
        while waiting and all(episode.has_ended for episode in waiting[0]):
            scored.extend(_score(waiting.popleft(), score_group))

    first = drawing.first_of_groups({episodes[number]: origin for number, origin in origin_of.items()}, spare)
    draws: Iterable[Draw] = itertools.chain([first], repeat(drawing))
    play(model, list(episodes.values()), draws, config.batch_size, spare, worker, score_ended_groups)
    score_ended_groups()

    spans = [Span.of(episode, origin_of[number]) for number, episode in episodes.items()]
    return Rollout(tasks, ranks.gather(spans), data.chain, episodes, scored, worker.seconds)


def _score(group: Sequence[Episode], score_group: ScoreGroup) -> list[ScoredVideo]:
    """It lets go of the frames. An episode without an error has no fork, and so fills its group alone."""
    is_one = group[0].frames[-1] is group[-1].frames[-1]
    videos = [episode.video for episode in (group[:1] if is_one else group)]
    for episode in group:
        episode.frames, episode.is_right = [], None
    return score_group(videos, group[0].task) * (len(group) // len(videos))
