"""Pixels -> track -> moves -> verdict."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from framewalk.puzzles import Level, load_level
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import PathLike
from framewalk.verifier.camera.view import CHUNK_BYTES, Box, View, find_window, is_grey, to_grey
from framewalk.verifier.judging import judge
from framewalk.verifier.observation import Observation
from framewalk.verifier.play.tracker import observe
from framewalk.verifier.scene.scene import Stage
from framewalk.verifier.settings import RewardWeights, Tolerances
from framewalk.verifier.verdict import Verdict
from framewalk.video import Pixels, open_image, open_video


class Verifier:
    """Judges videos of one level. It sees their pixels, the level and its first picture, and nothing else."""

    def __init__(self, level: Level, picture: Pixels, tolerances: Tolerances, weights: RewardWeights) -> None:
        self.level, self._picture = level, np.ascontiguousarray(picture)
        self._tolerances, self._weights = tolerances, weights
        self._stages: dict[tuple[Box, tuple[int, ...], bool], Stage] = {}

    def __call__(self, frames: Iterable[Pixels]) -> Verdict:
        """`frames` may be read twice, so it cannot be a generator."""
        remaining = iter(frames)
        stage = self._stage(first := next(remaining))
        once = frames if isinstance(frames, np.ndarray) else itertools.chain([first], remaining)
        return self._judge(observe(*stage.read(once, again=frames)), stage)

    def group(self, videos: Sequence[Pixels]) -> list[Verdict]:
        """The verdict of each video (T, H, W, 3). Small ones are read in one go, which is faster."""
        stages = {self._stage(video[0]) for video in videos}
        is_alike = len(stages) == len({video.shape for video in videos}) == 1
        if not (is_alike and all((stage := stages.pop()).is_sure) and len(videos) * videos[0].nbytes < 4 * CHUNK_BYTES):
            return [self(video) for video in videos]
        frames, length = np.concatenate(videos), len(videos[0])
        seen = observe(*stage.read(frames, again=frames))
        return [self._judge(seen[start : start + length], stage) for start in range(0, len(frames), length)]

    def _judge(self, seen: Observation, stage: Stage) -> Verdict:
        return judge(self.level, seen, stage.view.screen, self._tolerances, self._weights)

    def _stage(self, frame: Pixels) -> Stage:
        window, is_colourless = find_window(frame, self._picture), is_grey(frame)
        if (key := (window, frame.shape, is_colourless)) not in self._stages:
            picture = to_grey(self._picture, like=frame[window.area]) if is_colourless else self._picture
            view = View(frame.shape[1::-1], window, picture, self.level.board.size)
            self._stages[key] = Stage(self.level, picture, view, self._tolerances)
        return self._stages[key]


def first_picture(level: Level, image: PathLike | Any | None, source: object = "The level") -> Pixels:
    """`image`, or else the picture that the level was stored with."""
    image = level.image_path if image is None else image
    if image is None:
        raise FramewalkError(
            f"{source} has no first picture in ../images/, and a video is checked against that. "
            "Pass one with --image (in Python, image=)."
        )
    return open_image(image)


def verify_video(
    video: PathLike | Any,
    state: PathLike | Level,
    image: PathLike | Any | None = None,
    *,
    tolerances: Tolerances | None = None,
    weights: RewardWeights | None = None,
) -> Verdict:
    """Judge one video.

    `video` is a file, a folder of frames, or uint8 RGB frames (T, H, W, 3). `state` is a state file or a
    loaded level. `image` is the first picture, as a file or pixels; by default the level's own.
    """
    level = state if isinstance(state, Level) else load_level(state)
    frames = open_video(video)
    picture = first_picture(level, image, "The level" if state is level else state)
    return Verifier(level, picture, tolerances or Tolerances(), weights or RewardWeights())(frames)
