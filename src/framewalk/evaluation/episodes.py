"""An episode is a video that a model draws clip by clip, each from its own last frame, until it comes to rest.

A whole video in one clip is the episode of length one. Training, validation, `eval` and `sample` all play them here.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from operator import itemgetter
from typing import NamedTuple, Self

import numpy as np

from framewalk.data import Task
from framewalk.flow.sampler import Trajectory
from framewalk.models.model import Model
from framewalk.models.policy import Condition
from framewalk.runtime import ranks
from framewalk.video import Pixels, is_still


class Clip(NamedTuple):
    """Each holds a batch of one."""

    condition: Condition
    trajectory: Trajectory


@dataclass(eq=False)
class Episode:
    task: Task
    seed: Sequence[int]
    condition: Condition
    """Of the next clip."""
    most_clips: int
    is_right: Callable[[Pixels], bool] | None = None
    """In training: is told each clip's new frames, and ends the episode at the first that are wrong."""
    clips: list[Clip] = field(default_factory=list)
    frames: list[Pixels] = field(default_factory=list)
    """Those that each clip has added. The first clip's include the picture."""
    has_ended: bool = False
    right_clips: int = 0
    """How many `is_right` has passed."""

    @property
    def video(self) -> Pixels:
        return self.frames[0] if len(self.frames) == 1 else np.concatenate(self.frames)

    def next_seed(self, *draw: int) -> tuple[int, ...]:
        """The first clip's noise is that of a video in one clip."""
        return (*self.seed, *draw, len(self.clips)) if self.clips else (*self.seed, *draw)

    def new_frames(self, clip: Pixels) -> Pixels:
        """A later clip's first frame is one that it was given."""
        return clip[1:] if self.clips else clip

    def would_end(self, clip: Pixels) -> bool:
        """Whether that next clip is the last that is allowed, or nothing moves in it. No verifier has a say."""
        before = self.frames[-1][-1] if self.clips else clip[0]
        return len(self.clips) + 1 == self.most_clips or is_still(before, clip[1:])

    def add(self, clip: Clip, video: Pixels) -> None:
        is_last = self.would_end(video)
        self.frames.append(self.new_frames(video))
        self.clips.append(clip)
        is_wrong = False
        if self.is_right:
            is_wrong = not self.is_right(self.frames[-1])
            self.right_clips += not is_wrong
        self.has_ended = is_last or is_wrong

    def branch(self, seed: Sequence[int]) -> Self:
        """A copy that goes its own way from here."""
        return replace(self, seed=seed, clips=list(self.clips), frames=list(self.frames))

    def at_the_fork(self) -> Self:
        """As it was before its wrong clip, with only that one to draw. Without an error, it stays ended."""
        right = self.right_clips
        before = replace(self, condition=self.clips[-1].condition, clips=self.clips[:right], frames=self.frames[:right])
        return replace(before, most_clips=right + 1, is_right=None, has_ended=right == len(self.clips))


class Drawn(NamedTuple):
    trajectory: Trajectory
    videos: Sequence[Pixels] | None = None
    """If they have been decoded already."""


Draw = Callable[[Sequence[Episode], Condition], Drawn]
"""The next clip of each of a batch of episodes."""
Worker = Callable[[], AbstractContextManager[Callable[[Callable[[], None]], None]]]
"""Gives a function that takes jobs. They run in order, and all are done when the block ends."""


def begin(model: Model, jobs: Sequence[tuple[Task, Sequence[int]]]) -> list[Episode]:
    """For each task and the seed of its noise."""
    condition = model.condition([task for task, _ in jobs]) if jobs else Condition([], None)
    return [Episode(task, seed, condition[[row]], model.card.data.chain) for row, (task, seed) in enumerate(jobs)]


def play(
    model: Model,
    episodes: Sequence[Episode],
    draws: Iterable[Draw],
    batch_size: int,
    spare: Episode | None = None,
    worker: Worker = lambda: nullcontext(lambda job: job()),
    after_each: Callable[[], None] = lambda: None,
) -> None:
    """Until all have ended, add a clip to those that still run, in batches, by the next of `draws`.

    With a sharded model, pass any episode as `spare`. The `worker` decodes, and calls `after_each` for each clip.
    """

    def extend(batch: Sequence[Episode], condition: Condition, drawn: Drawn) -> None:
        latents = drawn.trajectory.latents
        videos = model.decode(latents, condition) if drawn.videos is None else drawn.videos
        for row, (episode, video) in enumerate(zip(batch, videos, strict=True)):
            episode.add(Clip(episode.condition, drawn.trajectory.map(itemgetter(slice(row, row + 1)))), video)
            if not episode.has_ended:
                episode.condition = model.following(episode.condition, latents[row : row + 1], episode.task, video[-1])
            after_each()

    for draw in draws:
        if not (batches := list(ranks.batches([own for own in episodes if not own.has_ended], batch_size, spare))):
            return
        with worker() as hand_over:
            for batch, is_real in batches:
                condition = Condition.join([episode.condition for episode in batch])
                drawn = draw(batch, condition)
                if is_real:
                    hand_over(partial(extend, batch, condition, drawn))
