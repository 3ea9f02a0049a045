"""Following the camera from frame to frame, and undoing it with what else happens to a whole frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.camera import framing
from framewalk.verifier.camera.fitting import LIGHT, PARAMETERS, POSE, Fitter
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
    gains: Floats
    """The share of the picture's contrast that each frame had, (N,)."""
    has_left: Mask
    """Whether the camera has cut or gone too far, (N,)."""


class Stabiliser:
    """One video's camera, or those of several videos in a row."""

    def __init__(self, fitter: Fitter, cell: Floats, tolerances: Tolerances, watermark: Pixels | None) -> None:
        self.fitter, self._watermark, self._max_drift = fitter, watermark, max(tolerances.max_drift, LEAST_DRIFT)
        self._size = np.array(fitter.background.shape[1::-1])
        self._shake = tolerances.max_shift * cell
        self._begin()

    def _begin(self) -> None:
        self._fit: Singles = np.zeros(PARAMETERS, np.float32)
        self._has_left, self._next_search = False, 1
        self._moved_watermark: tuple[Floats, Pixels] | None = None
        """The corners' shifts for which the watermark was last moved, and the result."""

    def steady(self, frames: Pixels, ages: Ints) -> Steadied:
        """Correct frames (N, H, W, 3) in place. `ages` (N,) are their indices in their own videos."""
        fitter, count = self.fitter, len(frames)
        steps, misfits = fitter.step(frames, np.zeros((count, PARAMETERS), np.float32), self._watermark)
        is_plain = (fitter.effect(steps) < HARMLESS) & (misfits < POOR_FIT)
        steadied = Steadied(frames, {}, {}, np.tile(np.eye(3), (count, 1, 1)), np.ones(count), np.zeros(count, bool))
        is_at_rest = not self._fit.any()
        for index, age in enumerate(ages.tolist()):
            if age == 0:
                self._begin()
            watermark = self._watermark
            if not (is_plain[index] and (is_at_rest or age == 0)):
                self._follow(frames[index], age)
                is_at_rest = False
                if fitter.effect(self._fit[None])[0] < HARMLESS:
                    self._fit, is_at_rest = np.zeros(PARAMETERS, np.float32), True
                else:
                    steadied.originals[index] = frames[index].copy()
                    steadied.gains[index] += self._fit[LIGHT][0]
                    steadied.poses[index], watermark = self._undo(frames[index])
            if watermark is not None:
                cv2.copyTo(fitter.background, (watermark == HIDDEN).view(np.uint8), frames[index])
                steadied.watermarks[index] = watermark
            steadied.has_left[index] = self._has_left
        return steadied

    def _follow(self, frame: Pixels, age: int) -> None:
        fitter, before = self.fitter, self._fit
        fit, misfit, gain = fitter.fit(frame, before, self._watermark)
        if misfit > POOR_FIT and age >= self._next_search and self._size.max() >= LEAST_SEARCHED:
            # The search is costly, so a video that has lost its board is searched less and less often.
            self._next_search = 2 * age + 4
            if found := framing.search(frame, fitter.background):
                other, other_misfit, _ = fitter.fit(frame, fitter.fit_for(found), self._watermark)
                if other_misfit < min(POOR_FIT, misfit / 2):
                    fit, misfit, gain = other, other_misfit, 0.0
        if misfit > POOR_FIT and gain > CLEARLY_BETTER:
            fit[POSE] = before[POSE]  # a pose fitted to a spoiled frame wanders
        self._fit = fit
        if misfit <= POOR_FIT:
            (pan, zoom), (leap, jolt) = fitter.drift(fit), fitter.drift(fit - before)
            is_cut = (np.abs(leap) > 2 * self._shake + CUT_FLOOR * self._size) | (jolt > 3 * CUT_FLOOR)
            is_far = (np.abs(pan) > np.maximum(self._max_drift * self._size, self._shake)) | (zoom > self._max_drift)
            self._has_left |= bool((is_cut | is_far).any())

    def _undo(self, frame: Pixels) -> tuple[Floats, Pixels | None]:
        """Correct a frame in place. Returns its pose and its watermark."""
        fitter, watermark, pose = self.fitter, self._watermark, np.eye(3)
        if np.abs(shifts := fitter.corner_shifts(self._fit)).max() > STILL:
            pose, flags = fitter.pose(self._fit), cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
            frame[:] = cv2.warpPerspective(
                frame, pose, frame.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
            )
            if self._moved_watermark is None or np.abs(shifts - self._moved_watermark[0]).max() > 0.5:
                self._moved_watermark = shifts, self._move_watermark(pose)
            watermark = self._moved_watermark[1]
        if fitter.light_effect(self._fit) >= HARMLESS:
            frame[:] = fitter.relight(frame, self._fit)
        return pose, watermark

    def _move_watermark(self, pose: Floats) -> Pixels:
        size = self._size.tolist()
        watermark = np.zeros(size[::-1], np.uint8) if self._watermark is None else self._watermark.copy()
        watermark = cv2.warpPerspective(watermark, pose, size, flags=cv2.WARP_INVERSE_MAP, borderValue=HIDDEN)
        # The outermost pixels are smeared with whatever the generator has put beyond the board.
        rim = cv2.dilate(np.minimum(watermark, UNJUDGED), np.ones((3, 3), np.uint8))
        rim[:2] = rim[-2:] = rim[:, :2] = rim[:, -2:] = UNJUDGED
        return np.maximum(watermark, rim)
