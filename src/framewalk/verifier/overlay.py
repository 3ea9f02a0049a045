"""Drawing a verdict over its video: the optimal route, the track and the first violation."""

import itertools
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from framewalk.puzzles import Puzzle
from framewalk.puzzles.board import Floats
from framewalk.runtime.errors import FramewalkError
from framewalk.verifier.verdict import Verdict
from framewalk.video import Pixels, enlarge, watchable_rate, write_image, write_video

SMALLEST_SIDE = 480
CAPTION_HEIGHT = 44
OPTIMAL, TRACK, VIOLATION, WHITE = (20, 170, 90), (26, 115, 232), (229, 23, 63), (255, 255, 255)


def check_overlay_path(path: Path) -> None:
    if path.suffix.lower() not in (".mp4", ".webm", ".png"):
        raise FramewalkError(f"{path}: an overlay is a video or a picture. End the name in .mp4, .webm or .png.")


def write_overlay(path: Path, frames: Iterable[Pixels], verdict: Verdict, level: Puzzle) -> None:
    """A video, or as .png one frame: that of the first violation, or else the last."""
    count = len(verdict.track)
    if path.suffix.lower() == ".png":
        index = verdict.violations[0].frame if verdict.violations else count - 1
        [frame] = enlarge(itertools.islice(frames, index, index + 1), SMALLEST_SIDE)
        write_image(path, _draw(frame, index, verdict, level))
    else:
        drawn = (_draw(frame, index, verdict, level) for index, frame in enumerate(enlarge(frames, SMALLEST_SIDE)))
        write_video(path, drawn, watchable_rate(count))


def _draw(frame: Pixels, index: int, verdict: Verdict, level: Puzzle) -> Pixels:
    height, width = frame.shape[:2]
    canvas = np.pad(frame, [(0, CAPTION_HEIGHT + height % 2), (0, width % 2), (0, 0)], constant_values=255)
    stroke = max(min(width, height) // 160, 2)

    def pixels(points: Floats) -> np.typing.NDArray[np.int32]:
        return np.rint(verdict.on_screen(points, index) * (width, height)).astype(np.int32)

    def line(points: Floats, colour: tuple[int, int, int], thickness: int) -> None:
        seen = pixels(points[~np.isnan(points[:, 0])])
        for shade, extra in ((WHITE, 2), (colour, 0)):
            cv2.polylines(canvas, [seen], False, shade, thickness + extra, cv2.LINE_AA)

    line(level.trail(level.solution or level.no_moves), OPTIMAL, 3 * stroke)
    for piece in range(verdict.track.shape[1]):
        line(verdict.track[: index + 1, piece], TRACK, stroke)
    first = verdict.violations[0] if verdict.violations else None
    if first and index >= first.frame:
        cv2.rectangle(canvas, (0, 0), (width - 1, height - 1), VIOLATION, 2 * stroke)
        if first.position:
            radius = round(0.7 * min(width, height) / min(level.extent))
            cv2.circle(canvas, pixels(np.array(first.position)).tolist(), radius, VIOLATION, stroke, cv2.LINE_AA)
    legend = f"frame {index}   green: an optimal route   blue: the track"
    for row, text in enumerate((verdict.describe(), legend)):
        origin = 6, height + 17 + 19 * row
        cv2.putText(canvas, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.42, (28, 35, 48), 1, cv2.LINE_AA)
    return canvas
