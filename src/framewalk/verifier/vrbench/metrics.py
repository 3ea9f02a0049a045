"""VR-Bench's PR, SR, SD, EM and MF: a video's track against those of the ground-truth videos."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from pydantic import Field

from framewalk.puzzles import Level, Puzzle
from framewalk.puzzles.animation import along
from framewalk.puzzles.board import Floats
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import Config
from framewalk.verifier.vrbench.trackers import Rect, TrackerName, start_tracker
from framewalk.video import Pixels

FIDELITY_STRIDE = 5
EXACT_PRECISION = 0.98
EXACT_DEVIATION = 0.1


class VrBenchSettings(Config):
    """The defaults are those of VR-Bench's shell script. Its command line has threshold 0.01 and 100 samples."""

    threshold: float = Field(0.05, gt=0)
    """How far two tracks may part, as a share of the picture's side."""
    samples: int = Field(1000, ge=2, le=10**6)
    tracker: TrackerName = "csrt"
    """That of the published tables. The script's own default, ncc, fails a third of VR-Bench's true videos."""
    search_margin: int = Field(50, ge=0)
    """In pixels, for ncc. 0 is the whole frame."""
    frame_step: int = Field(1, ge=1)
    fidelity_threshold: int = Field(5, ge=0, le=255)


@dataclass(frozen=True)
class TrackComparison:
    """The names are those of VR-Bench's result file."""

    pr: float
    sd: float | None
    em: float
    sr: float
    mf: float
    gt_length: float
    gen_length: float
    best: int
    """Which ground-truth video these come from."""

    @property
    def score(self) -> float:
        return self.pr - (self.sd or 0.0)


def walking_level(level: Puzzle | None) -> Level:
    if not isinstance(level, Level):
        game = level.game if level else "a task without a level"
        raise FramewalkError(f"VR-Bench's protocol tracks an agent to a goal, and {game} has none. Use the verifier.")
    return level


class Evaluator:
    """Scores videos of one level. Ground-truth tracks are kept, since they depend only on a video's size."""

    def __init__(self, level: Level, solutions: Sequence[Iterable[Pixels]], protocol: VrBenchSettings) -> None:
        self._solutions, self._protocol, self._image_size = solutions, protocol, level.image_size
        self._player, *self._boxes, self._goal = level.bounding_boxes
        self._references: dict[tuple[int, int], list[Floats]] = {}

    def __call__(self, frames: Iterable[Pixels]) -> TrackComparison:
        height, width, _ = next(iter(frames)).shape
        size = width, height
        if size not in self._references:
            resized = ((cv2.resize(frame, size) for frame in solution) for solution in self._solutions)
            self._references[size] = [self._track(video, [self._player], size)[0][:, 0] / size for video in resized]
        tracks, count = self._track(frames, [self._player, *self._boxes], size)
        left, top, box_width, box_height = np.array(self._goal) / np.tile(self._image_size, 2)
        x, y = (tracks[:, -1] / size).T
        touches = bool(((x >= left) & (x <= left + box_width) & (y >= top) & (y <= top + box_height)).any())
        fidelity = self._fidelity(frames, tracks[:, 0], count, size)
        comparisons = (
            self._compare(tracks[:, 0] / size, reference, touches, fidelity, number)
            for number, reference in enumerate(self._references[size])
        )
        return max(comparisons, key=lambda comparison: comparison.score)

    def _scaled(self, box: Rect, size: tuple[int, int]) -> Rect:
        scale = (size[0] / self._image_size[0], size[1] / self._image_size[1]) * 2
        left, top, width, height = (int(value * factor) for value, factor in zip(box, scale, strict=True))
        left, top = min(max(left, 0), size[0] - 1), min(max(top, 0), size[1] - 1)
        return left, top, max(min(width, size[0] - left), 1), max(min(height, size[1] - top), 1)

    def _track(self, frames: Iterable[Pixels], boxes: Sequence[Rect], size: tuple[int, int]) -> tuple[Floats, int]:
        """The boxes' centres (points, boxes, 2) in pixels, and the number of frames."""
        remaining, protocol = iter(frames), self._protocol
        first, seen = next(remaining), [[self._scaled(box, size) for box in boxes]]
        trackers = [start_tracker(protocol.tracker, first, box, protocol.search_margin) for box in seen[0]]
        for frame in remaining:
            seen.append([tracker(frame) or last for tracker, last in zip(trackers, seen[-1], strict=True)])
        rects = np.array(seen, float)[:: protocol.frame_step]
        return rects[..., :2] + rects[..., 2:] / 2, len(seen)

    def _compare(
        self, track: Floats, reference: Floats, touches: bool, fidelity: float, number: int
    ) -> TrackComparison:
        if min(len(track), len(reference)) < 2:
            return TrackComparison(0.0, None, 0.0, 0.0, 0.0, 0.0, 0.0, number)
        length, reference_length = (float(np.hypot(*np.diff(points, axis=0).T).sum()) for points in (track, reference))
        walked = np.linspace(0, reference_length, self._protocol.samples)
        gaps = np.linalg.norm(along(track[:, None], walked) - along(reference[:, None], walked), axis=2)[:, 0]
        pr = float(np.append(gaps > self._protocol.threshold, True).argmax() / len(walked))
        if not touches:
            return TrackComparison(pr, None, 0.0, 0.0, fidelity, 0.0, 0.0, number)
        excess = length / reference_length - 1 if reference_length >= 1e-10 else 0.0
        em = float(pr >= EXACT_PRECISION and excess <= EXACT_DEVIATION)
        return TrackComparison(pr, excess if excess >= 0 else None, em, 1.0, fidelity, reference_length, length, number)

    def _fidelity(self, frames: Iterable[Pixels], track: Floats, count: int, size: tuple[int, int]) -> float:
        sampled = (cv2.cvtColor(f, cv2.COLOR_RGB2GRAY) for f in itertools.islice(frames, 0, None, FIDELITY_STRIDE))
        first, shares = next(sampled), []
        start, goal = self._scaled(self._player, size), self._scaled(self._goal, size)
        for number, grey in enumerate(sampled, start=1):
            x, y = track[int(number * FIDELITY_STRIDE / count * (len(track) - 1))]
            counted = np.ones(grey.shape, bool)
            for left, top, width, height in (start, goal, (int(x - start[2] / 2), int(y - start[3] / 2), *start[2:])):
                counted[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)] = False
            kept = cv2.absdiff(grey, first)[counted] <= self._protocol.fidelity_threshold
            shares.append(kept.mean() if kept.size else 0.0)
        return float(np.mean(shares)) if shares else 0.0
