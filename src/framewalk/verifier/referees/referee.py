"""What every way of reading a video has in common."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

from framewalk.puzzles import Level
from framewalk.verifier.camera.view import View
from framewalk.verifier.observation import Observation
from framewalk.verifier.settings import Tolerances
from framewalk.video import Pixels


def peek(chunks: Iterator[Pixels]) -> tuple[Pixels, Iterator[Pixels]]:
    """The first chunk, and all of them."""
    opening = next(chunks)
    return opening, itertools.chain(iter([opening]), chunks)


class Referee(ABC):
    """Watches the videos that show one level in one framing."""

    reads_patterns = False
    """Whether a piece has the colours of its ground, and so is known by its pattern."""

    def __init__(self, level: Level, picture: Pixels, view: View, tolerances: Tolerances) -> None:
        self.level, self.picture, self.view, self.tolerances = level, picture, view, tolerances

    @abstractmethod
    def watch(self, chunks: Iterator[Pixels]) -> Observation:
        """One video, as the view reduces it: (N, H, W, 3) at a time."""

    def follow(self, chunks: Iterator[Pixels]) -> Iterator[Callable[[], Observation]]:
        """After each chunk, and before it takes the next: a function that gives what has been seen so far.

        As it stands it watches all again, as a referee must that looks ahead.
        """
        held = []
        for frames in chunks:
            held.append(frames)
            yield lambda: self.watch(frames.copy() for frames in held)

    def watch_group(self, videos: Sequence[Pixels]) -> list[Observation]:
        """Small videos of one shape, which a referee may be able to read in one go."""
        return [self.watch(self.view.chunks(video)) for video in videos]
