"""Finding a piece at the goal, whose mark may be drawn over it or show through it."""

import math
from dataclasses import dataclass

import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Box, Ints, Mask, Singles, box_around, largest_channel
from framewalk.verifier.scene.piece import Piece
from framewalk.verifier.scene.scene import NOISE_ALLOWANCE, Scene
from framewalk.video import Pixels

LEAST_SHOWN, SLIVER, MOSTLY = 0.03, 0.15, 0.7
"""Shares of a piece. A sliver says that it is near, but hardly where."""
HIDDEN_FROM = 0.3
"""In its radii: with its centre that far inside the mark, no more than a sliver is left."""
SHORT_STEP = 0.25
"""In cells."""
CLEAR_QUALITY, FRINGED_QUALITY = 0.6, 0.35
"""Asked of a piece that mostly shows, and of one that is blurred into the edge of what hides it."""


@dataclass(frozen=True)
class Glimpse:
    corner: Ints
    is_under: bool = False
    """Whether it is not seen there, but must be under the mark."""


class GoalMark:
    """For one piece. Wherever the goal's cell has not changed, the piece may be underneath."""

    def __init__(self, scene: Scene, piece: Piece) -> None:
        level, self._cell = scene.level, scene.view.cell
        self._scene, self._piece = scene, piece
        centre, marker = level.board.nodes[level.goal] * self._cell, level.goal_marker * self._cell
        self._corner = np.rint(centre - piece.anchor).astype(np.intp)
        """Of the piece's box when it is on the goal."""
        self._lift = math.dist(centre / self._cell, level.goal_marker)
        """In cells: how far above the mark a piece floats."""
        self._reach = piece.box.width + round(math.dist(centre, marker))
        self._crop = crop = piece.box_at(self._corner).grown(self._reach)
        self._is_goal = np.zeros((crop.height, crop.width), bool)
        goal_cell = box_around(marker, min(level.piece_size, 1) * self._cell, scene.background)
        self._is_goal[goal_cell.grown(1).moved(-crop.left, -crop.top).area] = True

    def covers(self, corner: Floats | list[float], step: float = 0.0) -> bool:
        """Whether the mark could hide the piece at that corner, or after a step of so many cells from there."""
        areas = self._scene.goal_area, self._piece.sprite.silhouette.sum() / self._cell.prod()
        mark_radius, piece_radius = (math.sqrt(area / math.pi) for area in areas)
        return self._distance(corner) - step < max(mark_radius - self._lift, piece_radius) - HIDDEN_FROM * piece_radius

    def is_near(self, corner: list[float], step: float) -> bool:
        return self._distance(corner) < 1 + self._lift + step

    def find(self, frame: Pixels, is_hidden: Mask, noise: float, last: list[float], step: float) -> Glimpse | None:
        """The piece by what shows of it; or else under the mark, if a `step` from the corner `last` takes it there.

        `is_hidden` (H, W) is where something else may be over it.
        """
        piece, crop = self._piece, self._crop
        origin, size = np.array([crop.left, crop.top]), np.array([crop.width, crop.height])
        [seen], [ground] = piece.cut(frame[None], np.zeros(1, np.intp), origin[None], size)
        visible, strength = self._visible(is_hidden), self._strength(seen - ground, noise)
        shown = visible * np.where(self._is_goal, strength, 1)
        shares = piece.sprite.share_shown(shown)
        gains, qualities = piece.sprite.fit_shown(seen - ground, ground, shown)
        best = np.unravel_index(gains.argmax(), gains.shape)
        share = shares[best[1:]] * (qualities[best] > (FRINGED_QUALITY if shares[best[1:]] < MOSTLY else CLEAR_QUALITY))

        has_arrived = self._distance(last) < self._scene.tolerances.goal_radius + min(step, SHORT_STEP)
        is_goal_unchanged = piece.sprite.share_shown(visible * strength)[self._reach, self._reach] < 2 * SLIVER
        if share < SLIVER and is_goal_unchanged and (has_arrived or self.covers(last, step)):
            return Glimpse(self._corner, is_under=True)
        corner = origin + best[:0:-1]
        # Noise can pass for a sliver, so one counts only where the piece was expected.
        is_expected = math.hypot(*(corner - last) / self._cell) < step + 2 * SHORT_STEP
        return Glimpse(corner) if share > (LEAST_SHOWN if is_expected else 2 * SLIVER) else None

    def _distance(self, corner: Floats | list[float]) -> float:
        """From the goal, in cells."""
        return math.hypot(*np.subtract(corner, self._corner) / self._cell)

    def _visible(self, is_hidden: Mask) -> Singles:
        """1 where the crop (h, w) is inside the frame, and not hidden."""
        crop = self._crop
        visible, inside = np.zeros((crop.height, crop.width), np.float32), crop.clipped(Box.of(is_hidden))
        visible[inside.moved(-crop.left, -crop.top).area] = ~is_hidden[inside.area]
        return visible

    def _strength(self, change: Singles, noise: float) -> Singles:
        """Each pixel's change (h, w), as a share of what the piece would make."""
        size, contrast = largest_channel(np.abs(change)), self._piece.sprite.contrast
        least = min(self._scene.mark_level(noise), contrast / 3 + NOISE_ALLOWANCE * noise)
        return np.minimum(size / max(contrast, 1), 1) * (size > least)
