"""Recognising a copy of a camouflaged piece, on ground that is not known, by its pattern."""

import cv2
import numpy as np

from framewalk.verifier.pixels import Singles
from framewalk.verifier.scene.piece import Piece
from framewalk.video import Pixels, resize

SCALES = (1, 0.9, 0.81, 0.73, 0.66, 0.59, 0.53)
ABOVE_CHANCE = 0.07
LIKENESS_RANGE = (0.6, 0.95)
LEAST_ENERGY = 25.0
LEAST_PIXELS = 20
LEAST_OPACITY = 0.45
MAX_TINT = 30.0


class Pattern:
    """A piece's look at one size. A copy must be more like it than any part of the background is."""

    def __init__(self, look: Pixels, shape: Singles, background: Pixels) -> None:
        self._weights = shape / shape.sum()
        self._mean = (self._weights[..., None] * look).sum(axis=(0, 1))
        self._kernel = self._weights[..., None] * (look - self._mean)
        self.energy = float((self._kernel * (look - self._mean)).sum())
        self._least = float(np.clip(self._likeness(background) + ABOVE_CHANCE, *LIKENESS_RANGE))

    def is_in(self, patch: Pixels) -> bool:
        return self._likeness(patch) > self._least

    def _likeness(self, pixels: Pixels) -> float:
        """The best correlation, among the places that have the piece's colour and enough of its contrast."""
        if (np.array(pixels.shape) < self._kernel.shape).any():
            return 0.0
        seen = pixels - self._mean
        overlap = cv2.matchTemplate(seen, self._kernel, cv2.TM_CCORR)
        tints = sum(cv2.matchTemplate(channel, self._weights, cv2.TM_CCORR) ** 2 for channel in cv2.split(seen))
        spread = cv2.matchTemplate((seen * seen).sum(axis=2), self._weights, cv2.TM_CCORR) - tints
        is_candidate = (overlap > LEAST_OPACITY * self.energy) & (tints < MAX_TINT**2)
        return float((overlap / np.sqrt(np.abs(spread) * self.energy + 1)).max(where=is_candidate, initial=0))


def patterns_of(piece: Piece, background: Pixels) -> list[Pattern]:
    """At each size at which the piece has one."""
    sizes = (np.rint(scale * piece.size).astype(int).tolist() for scale in SCALES)
    looks = ((resize(piece.look, *size), resize(piece.silhouette, *size)) for size in sizes)
    patterns = (Pattern(look, shape, background) for look, shape in looks if shape.sum() >= LEAST_PIXELS)
    return [pattern for pattern in patterns if pattern.energy > LEAST_ENERGY]
