"""Videos longer than one clip: each clip starts from the last frame of the one before."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from framewalk.data import Task
from framewalk.evaluation.scorer import Scorer
from framewalk.video import Pixels


@dataclass(frozen=True)
class Chain:
    """One video in the making."""

    task: Task
    seed: Sequence[int]
    video: Pixels | None = None
    clips: int = 0

    @property
    def next_task(self) -> Task:
        """What the next clip is generated from."""
        return self.task if self.video is None else replace(self.task, image=self.video[-1])

    def next_seed(self, *draw: int) -> tuple[int, ...]:
        """The first clip's noise is that of a video that is not chained."""
        return (*self.seed, *draw, self.clips) if self.clips else (*self.seed, *draw)

    def joined(self, clip: Pixels) -> Pixels:
        """A clip's first frame is the one that it was given, so it is left out."""
        return clip if self.video is None else np.concatenate([self.video, clip[1:]])


NextClips = Callable[[Sequence[Chain]], list[Pixels]]


def run_chains(chains: Sequence[Chain], most_clips: int, next_clips: NextClips, scorer: Scorer) -> list[Pixels]:
    """A puzzle's video ends with the clip that solves it or breaks a rule. No clip is drawn twice.

    `next_clips` is called `most_clips` times, even with no chain left, since other ranks may need this one.
    """
    chains, open_places = list(chains), list(range(len(chains)))
    for number in range(1, most_clips + 1):
        clips = next_clips([chains[place] for place in open_places])
        for place, clip in zip(open_places, clips, strict=True):
            chains[place] = replace(chains[place], video=chains[place].joined(clip), clips=number)
        if number < most_clips:
            open_places = [place for place in open_places if not _has_ended(chains[place], scorer)]
    return [chain.video for chain in chains if chain.video is not None]


def _has_ended(chain: Chain, scorer: Scorer) -> bool:
    if chain.task.level is None or chain.video is None:
        return False
    [outcome] = scorer.measure([chain.video], chain.task)
    return bool(outcome.solved or outcome.violations)
