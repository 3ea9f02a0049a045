"""Finding a generator's watermark: something small near an edge, that is there from the start and stays."""

from collections.abc import Iterator

import cv2
import numpy as np

from framewalk.verifier.camera.following import Stabiliser
from framewalk.verifier.camera.view import HIDDEN, UNJUDGED
from framewalk.verifier.pixels import Box, Mask, difference
from framewalk.verifier.scene.ground import FOREIGN
from framewalk.verifier.scene.palette import MAX_MISFIT, Palette, lengths
from framewalk.verifier.scene.scene import Scene
from framewalk.video import Pixels

SMALLEST_CELL = 8
"""In pixels. A smaller video has no room for a watermark."""
EDGE_BAND = 0.15
MAX_HEIGHT = 0.12
MAX_AREA = 0.035
LETTER_GAP = 0.035
"""These four are shares of the board: how near to an edge a mark is, how large, and how far apart its letters."""
MAX_MARKS = 2
LEAST_CHANGE = 8
LETTERING, FAINT_LETTERING = 1.6, 3.5
"""Something this much wider than high may be text in any colour. If it is faint, it may rather be a pair of eyes."""
TEXT_OVER_GOAL = 0.6
"""The share of the goal that text may cover. A logo may cover none."""
WHOLE, HALF = 0.85, 0.5
"""In cells: the sides of solid squares."""


def find_watermark(scene: Scene, opening: Pixels) -> Pixels | None:
    """What a video does not show of the board (H, W), cropped or under a watermark, from its first frames."""
    cropped = scene.view.watermark
    if scene.view.cell.min() < SMALLEST_CELL:
        return cropped
    frames = opening[[min(len(opening) - 1, 1), -1]]
    Stabiliser(scene.fitter, scene.view.cell, scene.tolerances, cropped).steady(frames[:1], np.zeros(1, int))
    changes = np.minimum(scene.unexplained(frames).min(axis=0), difference(frames[:1], scene.picture)[0])
    noise = float(np.median(changes[::4, ::4]))
    level = min(scene.mark_level(noise), max(scene.faintest, LEAST_CHANGE) + 3 * noise)
    if changes.max() <= level:
        return cropped
    strokes = scene.faint_marks(changes) if scene.has_faint_piece(noise) else np.zeros(changes.shape, bool)
    strokes.put(scene.marks(frames[0], changes, level), True)
    boxes = [
        box for box, own in _marks_near_edge(scene, strokes) if not _Mark(scene, frames[0], box, own).is_of_puzzle()
    ]
    if not boxes or len(boxes) > MAX_MARKS or sum(box.width * box.height for box in boxes) > MAX_AREA * changes.size:
        return cropped
    watermark = np.zeros_like(changes)
    for box in boxes:
        watermark[box.grown(2).area] = np.where(changes[box.grown(2).area] > level / 2, HIDDEN, UNJUDGED)
    return watermark if cropped is None else np.maximum(watermark, cropped)


def _marks_near_edge(scene: Scene, strokes: Mask) -> Iterator[tuple[Box, Mask]]:
    """Of the few largest groups of strokes, those with a watermark's place and height: each box and mask (H, W)."""
    size = np.array(strokes.shape[::-1])
    gap = np.ones((3, round(LETTER_GAP * size.min()) | 1), np.uint8)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(strokes.view(np.uint8), gap))
    for label in (1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA]))[: MAX_MARKS + 2].tolist():
        own = strokes & (labels == label)
        box = Box(*cv2.boundingRect(own.view(np.uint8)))
        middle = np.array([box.left + box.right, box.top + box.bottom]) / 2 / size
        is_near_edge = np.minimum(middle, 1 - middle).min() < EDGE_BAND + max(scene.view.framing.crop, 0)
        if is_near_edge and box.height < MAX_HEIGHT * size[1] + 2 and np.count_nonzero(own) >= 3:
            yield box, own


class _Mark:
    """A cheat could pose as a watermark. Text seldom looks like a part of the puzzle, so it is trusted further."""

    def __init__(self, scene: Scene, frame: Pixels, box: Box, strokes: Mask) -> None:
        self._scene, self._box, self._own = scene, box, strokes[box.area]
        self._seen, self._under = (p[box.area].reshape(-1, 3).astype(np.float32) for p in (frame, scene.background))
        self._tokens = [c for c in (scene.goal_colours, *(piece.sprite.colours for piece in scene.pieces)) if c]
        """The colours of the things that there is only one of."""
        self._is_way = scene.is_way[box.area]
        self._over_goal = strokes[scene.around(scene.level.goal_marker * scene.view.cell, 1)].mean()

    def is_of_puzzle(self) -> bool:
        box, is_faint = self._box, np.abs(self._seen - self._under).max() <= FOREIGN
        if any(box.clipped(piece.box.grown(2)) == box for piece in self._scene.pieces):
            return True
        is_text = box.width > (FAINT_LETTERING if is_faint else LETTERING) * box.height + 1
        return self._is_text_of_puzzle() if is_text else self._is_logo_of_puzzle()

    def _is_text_of_puzzle(self) -> bool:
        colour = self._seen[self._own.ravel()].mean(axis=0)
        alike = [token for token in self._tokens if np.abs(token.mean - colour).max() < 2 * FOREIGN]
        is_token = self._is_way.any() and any(self._is_solid([token], HALF) for token in alike)
        return bool(is_token or self._over_goal > TEXT_OVER_GOAL or self._is_tile(WHOLE))

    def _is_logo_of_puzzle(self) -> bool:
        is_token = any(self._is_solid([token], HALF) for token in self._tokens)
        if self._is_way[self._own].mean() > 0.3:  # on a way, even a small and see-through one counts
            is_token |= any(self._has_turned(token, 0.3)[self._own].mean() > 0.4 for token in self._tokens)
        return bool(is_token or self._over_goal > 0 or self._is_tile(HALF if self._is_way.any() else WHOLE))

    def _is_tile(self, cells: float) -> bool:
        """Whether it is floor or wall, with or without something on it."""
        grounds = self._scene.floor_colours, self._scene.wall_colours
        return any(self._is_solid([ground, *self._tokens], cells) for ground in grounds if ground)

    def _is_solid(self, things: list[Palette], cells: float) -> bool:
        """Whether a square that many cells wide has turned into those things."""
        masks = np.any([self._has_turned(colours, 0.7) for colours in things], axis=0), self._own
        size = np.rint(cells * self._scene.view.cell).astype(int).tolist()
        turned, changed = (cv2.blur(mask.astype(np.float32), size, borderType=cv2.BORDER_CONSTANT) for mask in masks)
        return bool(((turned > 0.92) & (changed > 0.4)).any())

    def _has_turned(self, colours: Palette, opacity: float) -> Mask:
        """Which pixels (h, w) have taken on those colours, at that opacity or more."""
        misfits = lengths(self._seen - colours.blend(self._seen, self._under, opacity, 1.1))
        return (misfits < MAX_MISFIT * lengths(self._seen - self._under) + 6).reshape(self._own.shape)
