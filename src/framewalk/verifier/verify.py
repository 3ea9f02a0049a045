"""Pixels -> track -> moves -> verdict."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from framewalk.pictures.placing import open_typed
from framewalk.puzzles import Level, load_level
from framewalk.puzzles.text import is_text
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import PathLike
from framewalk.verifier.camera.framing import Framing, find_framing
from framewalk.verifier.camera.view import CHUNK_BYTES, SMALLEST_CELL, View
from framewalk.verifier.judging import judge
from framewalk.verifier.observation import Observation
from framewalk.verifier.pixels import Box, is_grey, to_grey
from framewalk.verifier.referees.line import LineReferee
from framewalk.verifier.referees.mark import MarkReferee
from framewalk.verifier.referees.pieces import PieceReferee
from framewalk.verifier.referees.referee import Referee
from framewalk.verifier.referees.tiles import TileReferee
from framewalk.verifier.settings import RewardWeights, Tolerances
from framewalk.verifier.verdict import Verdict
from framewalk.video import Pixels, open_image, open_video

KEPT_REFEREES = 8
REFEREES: dict[str, type[Referee]] = {"pieces": PieceReferee, "tiles": TileReferee}


class Verifier:
    """Judges videos of one level. It sees their pixels, the level and its first picture, and nothing else."""

    def __init__(self, level: Level, picture: Pixels, tolerances: Tolerances, weights: RewardWeights) -> None:
        self.level, self._picture = level, np.ascontiguousarray(picture)
        self._tolerances, self._weights = tolerances, weights
        self._referee_type = _referee_type(level, tolerances)
        self._referees: dict[tuple[Framing, tuple[int, ...], bool], Referee] = {}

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

    def _judge(self, seen: Observation, referee: Referee) -> Verdict:
        return judge(self.level, seen, referee.view, self._tolerances, self._weights)

    def _referee(self, frame: Pixels) -> Referee:
        is_colourless = is_grey(frame)
        picture = to_grey(self._picture, like=frame) if is_colourless else self._picture
        framing = find_framing(frame, picture)
        if (np.divide(framing.size, self.level.board.size) < SMALLEST_CELL).any():  # it was found in noise
            framing = Framing.filling(Box.of(frame))
        if (key := (framing, frame.shape, is_colourless)) not in self._referees:
            if is_colourless:
                picture = to_grey(self._picture, like=frame[framing.window.area])
            view = View(frame.shape[1::-1], framing, picture, self.level)
            self._referees = dict(list(self._referees.items())[-KEPT_REFEREES:])
            self._referees[key] = self._referee_type(self.level, picture, view, self._tolerances)
        return self._referees[key]


def _referee_type(level: Level, tolerances: Tolerances) -> type[Referee]:
    if tolerances.answer == "line":
        if len(level.start) > 1:
            raise FramewalkError(
                f"A line cannot solve {level.game}, in which other pieces must move. Leave answer out."
            )
        return LineReferee
    return MarkReferee if level.start_may_be_mark else REFEREES[level.referee]


def first_picture(level: Level, image: PathLike | Any | None, source: object = "The level") -> Pixels:
    """`image`, or else the picture that the level was stored with."""
    image = level.image_path if image is None else image
    if image is None:
        raise FramewalkError(
            f"{source} has no first picture in ../images/, and a video is checked against that. "
            "Pass one with --image (in Python, image=)."
        )
    return open_image(image)


def open_level(state: PathLike | Level, image: PathLike | Any | None, video: PathLike | Any) -> tuple[Level, Pixels]:
    """The level and its first picture. Only a typed grid may take that from the video, and must then be found in it."""
    if isinstance(state, Level):
        return state, first_picture(state, image)
    if is_text(state):
        return open_typed(state, image, video)
    level = load_level(state)
    return level, first_picture(level, image, state)


def verify_video(
    video: PathLike | Any,
    state: PathLike | Level,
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
