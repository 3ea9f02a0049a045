"""Following the camera from frame to frame, and undoing it with what else happens to a whole frame."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.camera import framing
from framewalk.verifier.camera.fitting import GAIN, PARAMETERS, POSE, Fitter
from framewalk.verifier.camera.view import HIDDEN, UNJUDGED
from framewalk.verifier.pixels import Ints, Mask, Singles
from framewalk.verifier.settings import Tolerances
from framewalk.video import Pixels

HARMLESS = 2.0
"""A correction that changes the sites by less than this, as a root mean square, is not worth applying."""
POOR_FIT = 0.35
"""A fit that leaves this share of the picture's contrast unexplained may have lost the board."""
CLEARLY_BETTER = 0.85
STILL = 0.1
"""In pixels. A pose that moves nothing further than this is not worth undoing."""
LEAST_SEARCHED = 64
"""In pixels. A smaller frame that has lost its board is a tiny model's noise, and is not worth a search."""
LEAST_DRIFT = 0.01
CUT_FLOOR = 0.02
"""As a share of the board: a step that is no cut, even if no shake is allowed."""


@dataclass(frozen=True)
class Steadied:
    """N frames as a fixed camera would have shown them, in the first picture's light."""

    frames: Pixels
    originals: dict[int, Pixels]
    """Each frame that was corrected, as it was."""
    watermarks: dict[int, Pixels]
    """For each frame that shows only a part of the board: where it does not, (H, W)."""
    poses: Floats
    """Homographies (N, 3, 3) from the board's pixels to the frame's."""
    gains: Singles
    """The share of the picture's contrast that each frame had, (N,)."""
    has_left: Mask
    """Whether the camera has cut or gone too far, (N,)."""


class Stabiliser:
    """One video's camera, or those of several videos in a row."""

    def __init__(self, fitter: Fitter, cell: Floats, tolerances: Tolerances, watermark: Pixels | None) -> None:
        self.fitter, self._watermark, self._max_drift = fitter, watermark, max(tolerances.max_drift, LEAST_DRIFT)
        self._size = np.array(fitter.background.shape[1::-1])
        self._shake = tolerances.max_shift * cell
        self._moved_watermark: tuple[Floats, Pixels] | None = None
        """The corners' shifts for which the watermark was last moved, and the result."""
        self._fit: Singles = np.zeros(PARAMETERS, np.float32)
        """Of the last frame."""
        self._has_left, self._next_search = False, 1

    def steady(self, frames: Pixels, ages: Ints) -> Steadied:
        """Correct frames (N, H, W, 3) in place. `ages` (N,) are their indices in their own videos."""
        fitter = self.fitter
        fits, has_left = self._fits(frames, ages)
        steadied = Steadied(
            frames, {}, {}, np.tile(np.eye(3), (len(frames), 1, 1)), np.float32(1) + fits[:, GAIN], has_left
        )
        if self._watermark is not None:
            steadied.watermarks.update(dict.fromkeys(range(len(frames)), self._watermark))
        shifts, is_relit = fitter.corner_shifts(fits), fitter.light_effect(fits) >= HARMLESS
        is_moved = np.abs(shifts).max(axis=(1, 2)) > STILL
        for index in np.flatnonzero(fits.any(axis=1)).tolist():
            steadied.originals[index] = frames[index].copy()
            if is_moved[index]:
                steadied.poses[index] = pose = fitter.pose(fits[index])
                frames[index] = _unwarped(frames[index], pose, borderMode=cv2.BORDER_REPLICATE)
                steadied.watermarks[index] = self._move_watermark(pose, shifts[index])
            if is_relit[index]:
                frames[index] = fitter.relight(frames[index], fits[index])
        for index, watermark in steadied.watermarks.items():
            cv2.copyTo(fitter.background, (watermark == HIDDEN).view(np.uint8), frames[index])
        return steadied

    def _fits(self, frames: Pixels, ages: Ints) -> tuple[Singles, Mask]:
        """Each frame's fit (N, 13), which is zero if it is harmless, and whether the camera has left by then (N,)."""
        steps, misfits = self.fitter.glance(frames, self._watermark)
        is_plain = ((self.fitter.effect(steps) < HARMLESS) & (misfits < POOR_FIT)).tolist()
        fits, befores = np.zeros((2, *steps.shape), np.float32)
        is_followed, last = np.zeros(len(frames), bool), self._fit if self._fit.any() else None
        for index, age in enumerate(ages.tolist()):
            if age == 0:
                last, self._next_search = None, 1
            if last is not None or not is_plain[index]:
                befores[index] = 0 if last is None else last
                fit, is_followed[index] = self._follow(frames[index], befores[index], age)
                last = fit if self.fitter.effect(fit) >= HARMLESS else None
                fits[index] = 0 if last is None else fit
        has_left = is_followed & self._is_too_far(fits, befores) if is_followed.any() else is_followed
        for video in np.split(has_left, np.flatnonzero(ages == 0)) if has_left.any() else ():
            np.logical_or.accumulate(video, out=video)
        has_left[ages > np.arange(len(ages))] |= self._has_left  # those of the video that the last chunk began
        self._fit, self._has_left = fits[-1], has_left[-1]
        return fits, has_left

    def _follow(self, frame: Pixels, before: Singles, age: int) -> tuple[Singles, bool]:
        """The frame's fit, and whether that has found the board."""
        fitter = self.fitter
        fit, misfit, gain = fitter.fit(frame, before, self._watermark)
        if misfit > POOR_FIT and age >= self._next_search and self._size.max() >= LEAST_SEARCHED:
            # The search is costly, so a video that has lost its board is searched less and less often.
            self._next_search = 2 * age + 4
            if found := framing.search(frame, fitter.background):
                other, other_misfit, _ = fitter.fit(frame, fitter.fit_for(found), self._watermark)
                if other_misfit < min(POOR_FIT, misfit / 2):
                    return other, True
        if misfit > POOR_FIT and gain > CLEARLY_BETTER:
            fit[POSE] = before[POSE]  # a pose fitted to a spoiled frame wanders
        return fit, misfit <= POOR_FIT

    def _is_too_far(self, fits: Singles, befores: Singles) -> Mask:
        """Whether the camera has cut since the fits before, or has drifted too far from the start, (N,)."""
        (pan, zoom), (leap, jolt) = self.fitter.drift(fits), self.fitter.drift(fits - befores)
        is_cut = (np.abs(leap) > 2 * self._shake + CUT_FLOOR * self._size) | (jolt > 3 * CUT_FLOOR)
        is_far = (np.abs(pan) > np.maximum(self._max_drift * self._size, self._shake)) | (zoom > self._max_drift)
        return (is_cut | is_far).any(axis=1)

    def _move_watermark(self, pose: Floats, shifts: Floats) -> Pixels:
        """Where the frame does not show the board, once its pose is undone."""
        if self._moved_watermark and np.abs(shifts - self._moved_watermark[0]).max() <= 0.5:
            return self._moved_watermark[1]
        watermark = np.zeros(self._size[::-1], np.uint8) if self._watermark is None else self._watermark
        watermark = _unwarped(watermark, pose, cv2.INTER_NEAREST, borderValue=HIDDEN)
        # The outermost pixels are smeared with whatever the generator has put beyond the board.
        rim = cv2.dilate(np.minimum(watermark, UNJUDGED), np.ones((3, 3), np.uint8))
        rim[:2] = rim[-2:] = rim[:, :2] = rim[:, -2:] = UNJUDGED
        self._moved_watermark = shifts, np.maximum(watermark, rim)
        return self._moved_watermark[1]


def _unwarped(pixels: Pixels, pose: Floats, sampling: int = cv2.INTER_LINEAR, **border: Any) -> Pixels:
    return cv2.warpPerspective(pixels, pose, pixels.shape[1::-1], flags=cv2.WARP_INVERSE_MAP | sampling, **border)
