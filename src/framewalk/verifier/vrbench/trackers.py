"""VR-Bench's three trackers. Each follows one box from frame 0, and answers None where it fails."""

from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np

from framewalk.runtime.errors import FramewalkError
from framewalk.video import Pixels

TrackerName = Literal["ncc", "csrt", "optical_flow"]
Rect = tuple[int, int, int, int]
"""Left, top, width and height."""
Tracker = Callable[[Pixels], Rect | None]

NCC_SUCCESS = 0.6
FEWEST_POINTS = 4


def start_tracker(name: TrackerName, frame: Pixels, box: Rect, margin: int) -> Tracker:
    if name == "ncc":
        return _Correlation(frame, box, margin)
    return _Csrt(frame, box) if name == "csrt" else _OpticalFlow(frame, box)


class _Correlation:
    """The template includes the ground and is never updated; the window follows the peak even on failure."""

    def __init__(self, frame: Pixels, box: Rect, margin: int) -> None:
        self._left, self._top, width, height = box
        self._template = frame[self._top : self._top + height, self._left : self._left + width].copy()
        self._margin = margin or max(frame.shape)

    def __call__(self, frame: Pixels) -> Rect | None:
        height, width = self._template.shape[:2]
        left, top = max(self._left - self._margin, 0), max(self._top - self._margin, 0)
        window = frame[top : self._top + height + self._margin, left : self._left + width + self._margin]
        _, peak, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(window, self._template, cv2.TM_CCOEFF_NORMED))
        self._left, self._top = left + x, top + y
        return (self._left, self._top, width, height) if peak > NCC_SUCCESS else None


class _Csrt:
    def __init__(self, frame: Pixels, box: Rect) -> None:
        self._tracker = cv2.TrackerCSRT.create()
        try:
            self._tracker.init(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR), box)
        except cv2.error:
            raise FramewalkError(
                f"The tracker csrt cannot follow an agent of {box[2]}x{box[3]} pixels. Make the video larger."
            ) from None

    def __call__(self, frame: Pixels) -> Rect | None:
        is_found, box = self._tracker.update(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
        return box if is_found else None


class _OpticalFlow:
    """Lucas-Kanade on the box's corners; the box moves by their median shift."""

    def __init__(self, frame: Pixels, box: Rect) -> None:
        left, top, width, height = box
        self._grey, self._size = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), (width, height)
        self._corner = np.array([left, top], float)
        corners = cv2.goodFeaturesToTrack(self._grey[top : top + height, left : left + width], 100, 0.3, 7, blockSize=7)
        if corners is None or len(corners) < FEWEST_POINTS:
            corners = np.stack(np.meshgrid(np.linspace(5, width - 5, 5), np.linspace(5, height - 5, 5)), axis=-1)
        self._points = (corners.reshape(-1, 1, 2) + self._corner).astype(np.float32)

    def __call__(self, frame: Pixels) -> Rect | None:
        grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        stop = cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 10, 0.03
        moved, status, _ = cv2.calcOpticalFlowPyrLK(
            self._grey, grey, self._points, None, winSize=(15, 15), maxLevel=2, criteria=stop
        )
        survives = status.ravel() == 1
        if survives.sum() < FEWEST_POINTS:
            return None
        self._corner += np.median((moved - self._points)[survives].reshape(-1, 2), axis=0)
        self._grey, self._points = grey, moved[survives]
        return int(self._corner[0]), int(self._corner[1]), *self._size
