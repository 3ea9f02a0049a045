"""Recognising a copy of a piece on its start, where the ground is not known: by its hue, or by its pattern."""

import cv2
import numpy as np

from framewalk.verifier.pixels import Box, Mask, Singles
from framewalk.verifier.scene.blemishes import FAINT
from framewalk.verifier.scene.ground import Unknown
from framewalk.verifier.scene.piece import Piece
from framewalk.video import Pixels, resize

SCALES = (1, 0.9, 0.81, 0.73, 0.66, 0.59, 0.53, 0.47)
ABOVE_CHANCE = 0.07
LIKENESS_RANGE = (0.6, 0.95)
LEAST_ENERGY = 25.0
LEAST_PIXELS = 20
LEAST_OPACITY = 0.45
MAX_TINT = 30.0
LEAST_GAP = 3.0
DIRECTIONS = (_steps := np.mgrid[-4:5, -4:5, -4:5].reshape(3, -1).T) / np.linalg.norm(_steps, axis=1)[:, None].clip(1)


class Hue:
    """The direction in colour space in which a piece lies furthest beyond all the ground that may be under it.

    No blend of that ground's colours goes beyond them either. So a pixel that does has that much of the piece in it,
    whichever ground it lies on.
    """

    def __init__(self, piece: Piece, unknown: Unknown, picture: Pixels) -> None:
        self._unknown, own = unknown, piece.sprite.look[piece.sprite.silhouette > 0]
        bounds = (DIRECTIONS @ np.unique(picture.reshape(-1, 3)[unknown.samples], axis=0).T).max(
            axis=1, initial=-np.inf
        )
        gaps = DIRECTIONS @ np.median(own, axis=0) - bounds
        self._direction, bound = DIRECTIONS[gaps.argmax()], bounds[gaps.argmax()]
        self._least = bound + FAINT * (np.quantile(own @ self._direction, 0.9) - bound)
        self.is_telling = bool(LEAST_GAP < gaps.max() < np.inf) and not unknown.hides_goal

    def is_in(self, frame: Pixels, pieces: list[Box]) -> bool:
        """Damage moves the ground's colours too, so a copy must also lie beyond this frame's, outside its `pieces`."""
        is_ground: Mask = np.ones(frame.shape[:2], bool)
        for box in pieces:
            is_ground[box.grown(2).area] = False
        samples = self._unknown.samples[is_ground.ravel()[self._unknown.samples]]
        bound = (frame.reshape(-1, 3)[samples] @ self._direction).max(initial=-np.inf)
        least = max(self._least, bound + LEAST_GAP / 2)
        return bool((frame[self._unknown.box.area] @ self._direction).max() > least)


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
    looks = ((resize(piece.sprite.look, *size), resize(piece.sprite.silhouette, *size)) for size in sizes)
    patterns = (Pattern(look, shape, background) for look, shape in looks if shape.sum() >= LEAST_PIXELS)
    return [pattern for pattern in patterns if pattern.energy > LEAST_ENERGY]
