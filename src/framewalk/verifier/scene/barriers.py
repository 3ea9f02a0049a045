"""Walls that are lines. They take too few pixels for a changed patch to show that one has gone."""

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Mask, Singles
from framewalk.video import Pixels

PLACES = np.linspace(0.2, 0.8, 7)
"""Along a wall, clear of the walls that meet its ends."""
FLANK = 0.2
"""In cells: how far beside a wall the floor is."""
SHIFTS = (0, -1, 1, -2, 2)
LEAST_RIDGE = 20.0
LEAST_KEPT = 0.4
"""Undoing a blur paints up to a third of a lost wall's ridge back in."""
LEAST_BESIDE_PIECE = 0.25
"""A dark piece on a flank lowers the ridge of a wall that is still there."""


class Barriers:
    """At several places on each wall, how it stands out from the floor on both sides: its ridge."""

    def __init__(self, walls: Floats, background: Pixels, cell: Floats) -> None:
        along = walls[:, 1] - walls[:, 0]
        self._places = (walls[:, :1] + PLACES[:, None] * along[:, None]).reshape(-1, 2)
        across = along[:, ::-1].repeat(len(PLACES), axis=0)
        sides = (self._places + FLANK * np.array([0, -1, 1])[:, None, None] * across) * cell - 0.5
        self._samples = (sides + np.array(SHIFTS)[:, None, None, None] * across).astype(np.float32)
        if len(walls):
            ridges = self._ridges(background)
            self._own = ridges[(ridges**2).sum(axis=2).argmax(axis=0), np.arange(len(self._places))]

    def _ridges(self, frame: Pixels) -> Singles:
        """(shifts, places, 3)."""
        samples = self._samples.reshape(-1, len(PLACES), 2)
        seen = cv2.remap(frame, samples, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        on, before, after = seen.reshape(len(SHIFTS), 3, -1, 3).astype(np.float32).transpose(1, 0, 2, 3)
        return on - (before + after) / 2

    def find_gap(self, frame: Pixels, is_open: Mask) -> Floats | None:
        """Where, in cells, two neighbouring places of a wall have lost their ridge. Only `is_open` is judged."""
        if not len(self._places):
            return None
        energy = (self._own**2).sum(axis=1)
        kept = (self._ridges(frame) * self._own).sum(axis=2).max(axis=0)
        columns, rows = np.rint(self._samples[0]).astype(int).clip(0, np.array(is_open.shape[::-1]) - 1).T
        is_wall_open, *are_flanks_open = is_open[rows, columns].T
        least = np.where(np.all(are_flanks_open, axis=0), LEAST_KEPT, LEAST_BESIDE_PIECE)
        is_gone = (kept < least * energy) & (energy > LEAST_RIDGE**2) & is_wall_open
        is_gone = is_gone.reshape(-1, len(PLACES))
        gaps = np.argwhere(is_gone[:, 1:] & is_gone[:, :-1])
        return self._places[gaps[0, 0] * len(PLACES) + gaps[0, 1]] if len(gaps) else None
