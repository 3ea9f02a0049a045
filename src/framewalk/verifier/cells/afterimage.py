"""A faint copy of an earlier frame. Over tiles that differ only in shade or lettering, it looks like another tile."""

from dataclasses import dataclass

import cv2
import numpy as np

from framewalk.verifier.cells.board import to_cells
from framewalk.verifier.cells.comparing import Comparison
from framewalk.verifier.cells.looks import Looks
from framewalk.video import Pixels

MAX_LAG = 8
FAINTEST, STRONGEST = 0.08, 0.3
PLAINLY = 0.4
"""The share of the frames' error that it must account for."""
FITTED = 4
"""Frames, up to the first that is wrong."""


@dataclass(frozen=True)
class Afterimage:
    """seen[t] = (1 - share) true[t] + share true[t - lag]."""

    lag: int
    share: float

    @classmethod
    def find(cls, boards: Pixels, comparison: Comparison, wrong: int, looks: Looks) -> "Afterimage | None":
        """`boards` are the MAX_LAG before those that were compared, and then those."""
        fitted = np.arange(max(wrong + 1 - FITTED, 0), wrong + 1)
        errors, best = comparison.residuals[fitted].ravel(), None
        most = PLAINLY * float(errors @ errors)
        for lag in range(1, MAX_LAG + 1):
            earlier = to_cells(boards[fitted + MAX_LAG - lag], looks.side) - looks.offsets
            way = (earlier - comparison.drawn.cells[fitted]).ravel()
            share = float(errors @ way / (way @ way + 1))
            if FAINTEST < share < STRONGEST and (gain := share * float(errors @ way)) > most:
                best, most = cls(lag, share), gain
        return best

    def remove(self, frames: Pixels) -> Pixels:
        """From all but the first MAX_LAG, which are left out."""
        clear, gain = list(frames), 1 / (1 - self.share)
        for index in range(MAX_LAG, len(clear)):
            clear[index] = cv2.addWeighted(clear[index], gain, clear[index - self.lag], 1 - gain, 0)
        return np.stack(clear[MAX_LAG:])
