"""Pixels -> track -> moves -> verdict."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from framewalk.puzzles import Level, load_level
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import PathLike
from framewalk.verifier.camera.framing import Framing, find_framing
from framewalk.verifier.camera.view import CHUNK_BYTES, View
from framewalk.verifier.judging import judge
from framewalk.verifier.observation import Observation, observe
from framewalk.verifier.pixels import is_grey, to_grey
from framewalk.verifier.scene.scene import Scene
from framewalk.verifier.scene.watermark import SMALLEST_CELL, find_veil
from framewalk.verifier.settings import RewardWeights, Tolerances
from framewalk.verifier.verdict import Verdict
from framewalk.video import Pixels, open_image, open_video

KEPT_SCENES = 8


class Verifier:
    """Judges videos of one level. It sees their pixels, the level and its first picture, and nothing else."""

    def __init__(self, level: Level, picture: Pixels, tolerances: Tolerances, weights: RewardWeights) -> None:
        self.level, self._picture = level, np.ascontiguousarray(picture)
        self._tolerances, self._weights = tolerances, weights
        self._scenes: dict[tuple[Framing, tuple[int, ...], bool], Scene] = {}

    def __call__(self, frames: Iterable[Pixels]) -> Verdict:
        scene = self._scene(first := next(remaining := iter(frames)))
        chunks = scene.view.chunks(itertools.chain([first], remaining) if remaining is frames else frames)
        opening = next(chunks)
        [seen] = observe(scene, itertools.chain([opening], chunks), find_veil(scene, opening))
        return self._judge(seen, scene)

    def group(self, videos: Sequence[Pixels]) -> list[Verdict]:
        """The verdict of each video (T, H, W, 3). Small ones are read in one go, which is faster."""
        if len({video.shape for video in videos}) == 1 and len(videos) * videos[0].nbytes < 4 * CHUNK_BYTES:
            scene, *others = {self._scene(first) for first in {v[0].tobytes(): v[0] for v in videos}.values()}
            if not others and scene.view.cell.min() < SMALLEST_CELL:  # too small for a watermark
                chunks = scene.view.chunks(np.concatenate(videos))
                return [self._judge(seen, scene) for seen in observe(scene, chunks, scene.view.veil, len(videos[0]))]
        return [self(video) for video in videos]

    def _judge(self, seen: Observation, scene: Scene) -> Verdict:
        return judge(self.level, seen, scene.view, self._tolerances, self._weights)

    def _scene(self, frame: Pixels) -> Scene:
        is_colourless = is_grey(frame)
        picture = to_grey(self._picture, like=frame) if is_colourless else self._picture
        framing = find_framing(frame, picture)
        if (key := (framing, frame.shape, is_colourless)) not in self._scenes:
            if is_colourless:
                picture = to_grey(self._picture, like=frame[framing.window.area])
            view = View(frame.shape[1::-1], framing, picture, self.level.board.size)
            self._scenes = dict(list(self._scenes.items())[-KEPT_SCENES:])
            self._scenes[key] = Scene(self.level, picture, view, self._tolerances)
        return self._scenes[key]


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
