"""The camera over a board that changes: it is fitted to the board as that stands in each frame."""

from collections.abc import Callable

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.camera.fitting import Fitter
from framewalk.verifier.camera.following import Stabiliser
from framewalk.verifier.camera.view import HIDDEN
from framewalk.verifier.cells.board import to_boards, to_cells
from framewalk.verifier.cells.checking import FOREIGN, Findings
from framewalk.verifier.cells.comparing import Drawn
from framewalk.verifier.cells.following import RELAPSE
from framewalk.verifier.cells.looks import Looks, Sight
from framewalk.verifier.cells.poses import Pose
from framewalk.verifier.pixels import Mask
from framewalk.verifier.settings import Tolerances
from framewalk.video import Pixels

EDGE_BAND, MAX_WATERMARK = 0.2, 0.04
"""As shares of the board: how near to an edge a watermark lies, and its area."""
MAX_SHAKE = 0.12
"""As a share of a board so small that the tolerance for shake would be more."""
EXCUSING = 0.01
"""A wrong cell may be the camera's doing once the others are off by this share of what it is."""
LEAST_MARK, LEAST_MARK_IN_PLAY = 15, 40
"""In 0..255. What has just been played is drawn less surely, and is no watermark for that."""
WHOLE_SYMBOL = 0.8


class BoardCamera:
    """Of one video. `hidden` (H, W) is what it never shows of the board, cropped or under a watermark."""

    def __init__(self, looks: Looks, tolerances: Tolerances, hidden: Mask | None) -> None:
        self._looks, self._tolerances, self.hidden = looks, tolerances, hidden
        self._stabiliser: Stabiliser | None = None
        self._fitted_to: Pose | None = None
        self._first_unrest: float | None = None
        from_ground = looks.apart[0, 1:][looks.apart[0, 1:] > looks.noise]
        self._bearable = min(2 * looks.noise, float(from_ground.min(initial=np.inf)) / 10)
        """The unrest that hides no symbol, not even the faintest."""
        self.pose: Floats = np.eye(3)
        """From the board's pixels to those of the last frame."""
        self._frames_astray, self._last_hidden = 0, hidden

    @property
    def is_followed(self) -> bool:
        return self._stabiliser is not None

    @property
    def has_left(self) -> bool:
        """One frame alone may have been fitted badly."""
        return self._frames_astray > 1

    def may_have_moved(self, found: Findings) -> bool:
        """Whether frames are off as a whole, by more than compression made frame 0, or enough to excuse a cell.

        It is told from the cells that hold what they began with, whose look is known exactly.
        """
        comparison, is_wrong = found.comparison, found.is_wrong.any(axis=1)
        is_still = ~comparison.drawn.is_moving & ~found.is_wrong
        weights = is_still * np.where(comparison.drawn.symbols == self._looks.start, 1, 0.05)
        errors = comparison.errors * weights / (weights.sum(axis=1, keepdims=True) + 1e-6)
        unrest = errors.sum(axis=1)
        self._first_unrest = min(unrest[0], self._looks.noise / 2) if self._first_unrest is None else self._first_unrest
        # A move may just have begun in the worst cell.
        is_restless = unrest - errors.max(axis=1) > 2 * self._first_unrest + self._bearable
        is_excusable = is_wrong & (unrest > EXCUSING * (comparison.errors * found.is_wrong).max(axis=1))
        return bool((is_restless | is_excusable | (found.is_wrong.mean(axis=1) > 0.4)).any())

    def steady(self, board: Pixels, age: int, guess: Callable[[Sight], Pose]) -> tuple[Pixels, Mask | None]:
        """The board as a fixed camera would show it, and what is hidden of it. `guess` reads it as it roughly is."""
        looks, moved = self._looks, self._moved_back(board)
        pose, cell = guess(Sight(moved[None], looks, [self._last_hidden])), np.full(2, float(looks.side))
        if self._stabiliser is None or pose != self._fitted_to:
            [ground] = to_boards(Drawn([pose], looks).cells + looks.offsets, looks.side, looks.columns)
            fitter = Fitter(cv2.convertScaleAbs(np.maximum(ground, 0)), cell, self._tolerances.max_gain)
            watermark = None if self.hidden is None else HIDDEN * self.hidden.astype(np.uint8)
            self._stabiliser = self._stabiliser or Stabiliser(fitter, cell, self._tolerances, watermark)
            self._stabiliser.fitter, self._fitted_to = fitter, pose
        steadied = self._stabiliser.steady(board[None].copy(), np.array([age]))
        self.pose = steadied.poses[0]
        self._frames_astray = self._frames_astray + 1 if self._is_astray(pose) else 0
        self._last_hidden = steadied.watermarks[0] > 0 if steadied.watermarks else None
        # The light is fitted to most of the board. If that is in play, the fit may take a wrong move for light.
        in_play = sum(len(it.step.cells) for it in pose.moving if not it.is_sliding and it.phase > RELAPSE)
        return self._moved_back(board) if 2 * in_play >= len(looks.start) else steadied.frames[0], self._last_hidden

    def _moved_back(self, board: Pixels) -> Pixels:
        flags, size = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR, board.shape[1::-1]
        return cv2.warpPerspective(board, self.pose, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def _is_astray(self, pose: Pose) -> bool:
        """Whether the board has panned or zoomed too far. Over bare ground a fit may be anything, so edges count."""
        looks, symbols = self._looks, self._looks.of_state(pose.state)
        rows, columns = np.divmod(np.arange(len(symbols)), looks.columns)
        middles, size = np.column_stack([columns, rows]) + 0.5, np.array([looks.columns, rows[-1] + 1])
        moved = cv2.perspectiveTransform(looks.side * middles[:, None], self.pose)[:, 0] / looks.side - middles
        [board] = to_boards(looks.vectors[symbols][None], looks.side, looks.columns)
        edges = [to_cells(np.gradient(board, axis=axis)[None] ** 2, looks.side)[0].sum(axis=1) for axis in (1, 0)]
        weights = (1 + np.column_stack(edges)) / (len(symbols) + np.sum(edges, axis=1))
        pan = (weights * moved).sum(axis=0)
        zoom = 2 * np.sqrt((weights * (moved - pan) ** 2).sum(axis=0))
        shake = np.minimum(self._tolerances.max_shift, MAX_SHAKE * size)
        return bool((np.maximum(np.abs(pan), zoom) > np.maximum(self._tolerances.max_drift * size, shake)).any())

    def find_watermark(self, opening: Findings) -> bool:
        """Something small near an edge, that is no symbol, and is there from frame 1 on. It is hidden from now on."""
        comparison, side = opening.comparison, self._looks.side
        early, late = min(1, len(comparison.poses) - 1), len(comparison.poses) - 1
        if comparison.errors[early].max() < (3 * LEAST_MARK) ** 2:
            return False
        at_first, later = comparison.excess(early), comparison.excess(late)
        is_symbol = (opening.rivals[early] != FOREIGN) & (opening.shares[early] > WHOLE_SYMBOL)
        is_played = comparison.drawn.coming[early] != self._looks.start
        least = np.select([is_symbol, is_played], [np.inf, LEAST_MARK_IN_PLAY], LEAST_MARK)
        least = least.reshape(-1, self._looks.columns).repeat(side, axis=0).repeat(side, axis=1)
        marks = (np.minimum(at_first, later) > least) & (later < 2 * at_first)
        top, left = (round(EDGE_BAND * length) for length in marks.shape)
        marks[top:-top, left:-left] = False
        covered = cv2.dilate(marks.view(np.uint8), np.ones((3, 5), np.uint8)) > 0
        if not 0 < covered.mean() <= MAX_WATERMARK:
            return False
        self.hidden = self._last_hidden = covered if self.hidden is None else covered | self.hidden
        return True
