"""Pixels -> track -> moves -> verdict."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from framewalk.pictures.placing import open_typed
from framewalk.puzzles import CellLevel, Level, Puzzle, load_level
from framewalk.puzzles.text import is_text
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import PathLike
from framewalk.verifier.camera.framing import Framing, find_framing
from framewalk.verifier.camera.view import CHUNK_BYTES, SMALLEST_CELL, View
from framewalk.verifier.cells.art import Art
from framewalk.verifier.judging import judge
from framewalk.verifier.observation import Observation
from framewalk.verifier.pixels import Box, is_grey, to_grey
from framewalk.verifier.referees.cells import CellReferee
from framewalk.verifier.referees.line import LineReferee
from framewalk.verifier.referees.mark import MarkReferee
from framewalk.verifier.referees.pieces import PieceReferee
from framewalk.verifier.referees.referee import Referee
from framewalk.verifier.settings import RewardWeights, Tolerances
from framewalk.verifier.verdict import Verdict
from framewalk.video import Pixels, open_image, open_video

FAINT_TINT = 24
PATTERN_CELL = 13
"""In pixels. Halving a cell to less than this would smooth a piece's pattern away."""
KEPT_REFEREES = 8


class Verifier:
    """Judges videos of one level. It sees their pixels, the level and its first picture, and nothing else."""

    def __init__(self, level: Puzzle, picture: Pixels, tolerances: Tolerances, weights: RewardWeights) -> None:
        self.level, self._picture = level, np.ascontiguousarray(picture)
        self._tolerances, self._weights = tolerances, weights
        if tolerances.answer == "line" and not (isinstance(level, Level) and len(level.start) == 1):
            raise FramewalkError(
                f"A line cannot solve {level.game}, in which other pieces must move. Leave answer out."
            )
        if getattr(level, "referee", "pieces") != "pieces":
            raise FramewalkError(
                f"{level.game} is not a walk, and cannot be judged as one. Write it as framewalk.Rules."
            )
        self._art = Art(level, self._picture) if isinstance(level, CellLevel) else None
        self._referees: dict[tuple[Framing, tuple[int, ...], bool], Referee | CellReferee] = {}

    def __call__(self, frames: Iterable[Pixels]) -> Verdict:
        referee = self._referee(first := next(remaining := iter(frames)))
        chunks = referee.view.chunks(itertools.chain([first], remaining) if remaining is frames else frames)
        return self._judge(referee.watch(chunks), referee)

    def group(self, videos: Sequence[Pixels]) -> list[Verdict]:
        """The verdict of each video (T, H, W, 3). Small ones are read in one go, which is faster."""
        if len({video.shape for video in videos}) == 1 and len(videos) * videos[0].nbytes < 2 * CHUNK_BYTES:
            referee, *others = {self._referee(first) for first in {v[0].tobytes(): v[0] for v in videos}.values()}
            if not others:
                return [self._judge(seen, referee) for seen in referee.watch_group(videos)]
        return [self(video) for video in videos]

    def follow(self) -> Callable[[Pixels], Verdict]:
        """For one video that is still being made: a function from its next frames to the verdict of all so far."""
        waiting, begun = deque[Pixels](), list[tuple[Referee | CellReferee, Iterator[Callable[[], Observation]]]]()

        def verdict_after(frames: Pixels) -> Verdict:
            if not begun:
                first = self._referee(frames[0])
                begun.append((first, first.follow(waiting.popleft() for _ in itertools.count())))
            [(referee, readings)] = begun
            waiting.append(np.concatenate(list(referee.view.chunks(frames))))
            return self._judge(next(readings)(), referee)

        return verdict_after

    def _judge(self, seen: Observation, referee: Referee | CellReferee) -> Verdict:
        return judge(self.level, seen, referee.view, self._tolerances, self._weights)

    def _referee(self, frame: Pixels) -> Referee | CellReferee:
        is_colourless = is_grey(frame)
        picture = to_grey(self._picture, like=frame) if is_colourless else self._picture
        framing = find_framing(frame, picture)
        if (np.divide(framing.size, self.level.extent) < SMALLEST_CELL).any():  # it was found in noise
            framing = Framing.filling(Box.of(frame))
        if (key := (framing, frame.shape, is_colourless)) not in self._referees:
            if is_colourless:
                picture = to_grey(self._picture, like=frame[framing.window.area])
            self._referees = dict(list(self._referees.items())[-KEPT_REFEREES:])
            self._referees[key] = self._new_referee(picture, frame.shape[1::-1], framing, is_colourless)
        return self._referees[key]

    def _new_referee(
        self, picture: Pixels, frame_size: Sequence[int], framing: Framing, is_colourless: bool
    ) -> Referee | CellReferee:
        level, tolerances = self.level, self._tolerances
        if art := self._art:
            # Compression takes a faint tint from the first frame, and leaves the colours that play brings.
            is_greyed = is_colourless and not is_grey(self._picture, FAINT_TINT)
            return CellReferee(
                Art(art.level, picture, is_greyed) if is_greyed else art, frame_size, framing, tolerances
            )
        assert isinstance(level, Level)
        kind = LineReferee if tolerances.answer == "line" else MarkReferee if level.start_may_be_mark else PieceReferee
        view_at = partial(View, frame_size, framing, picture, level.extent)
        referee = kind(level, picture, view_at(level.finest_cell), tolerances)
        if referee.reads_patterns and (finer := view_at(PATTERN_CELL)).width > referee.view.width:
            return kind(level, picture, finer, tolerances)
        return referee


def first_picture(level: Puzzle, image: PathLike | Any | None, source: object = "The level") -> Pixels:
    """`image`, or else the picture that the level was stored with."""
    image = level.image_path if image is None else image
    if image is None:
        raise FramewalkError(
            f"{source} has no first picture in ../images/, and a video is checked against that. "
            "Pass one with --image (in Python, image=)."
        )
    return open_image(image)


def open_level(state: PathLike | Puzzle, image: PathLike | Any | None, video: PathLike | Any) -> tuple[Puzzle, Pixels]:
    """The level and its first picture. Only a typed grid may take that from the video, and must then be found in it."""
    if isinstance(state, Puzzle):
        return state, first_picture(state, image)
    if is_text(state):
        return open_typed(state, image, video)
    level = load_level(state)
    return level, first_picture(level, image, state)


def verify_video(
    video: PathLike | Any,
    state: PathLike | Puzzle,
    image: PathLike | Any | None = None,
    *,
    tolerances: Tolerances | None = None,
    weights: RewardWeights | None = None,
) -> Verdict:
    """Judge one video.

    `video` is a file, a folder of frames, or uint8 RGB frames (T, H, W, 3). `state` is a state file, a grid
    typed in a .txt, or a loaded level. `image` is the first picture, as a file or pixels; by default the level's own.
    """
    frames = open_video(video)
    level, picture = open_level(state, image, video)
    return Verifier(level, picture, tolerances or Tolerances(), weights or RewardWeights())(frames)
