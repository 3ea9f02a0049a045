"""Finding a generator's watermark: something small near an edge, that is there from the start and stays."""

import cv2
import numpy as np

from framewalk.verifier.camera.following import Stabiliser
from framewalk.verifier.camera.view import HIDDEN, UNJUDGED
from framewalk.verifier.pixels import Box, Mask, box_around, difference
from framewalk.verifier.scene.changes import MAX_MISFIT, faint_marks, has_faint_piece, mark_level
from framewalk.verifier.scene.ground import FOREIGN
from framewalk.verifier.scene.palette import Palette, lengths
from framewalk.verifier.scene.scene import Scene
from framewalk.video import Pixels

SMALLEST_CELL = 8
"""In pixels. A smaller video has no room for a watermark."""
EDGE_BAND = 0.15
"""As shares of the board: how near to an edge a watermark's middle is, and then how large it may be."""
MAX_HEIGHT = 0.12
MAX_AREA = 0.035
MAX_MARKS = 2
LETTER_GAP = 0.035
MAX_OVER_GOAL = 0.6
LEAST_MARK = 8
LETTERING, FAINT_LETTERING = 1.6, 3.5
"""Something this much wider than high may be text in any colour. If it is faint, it may rather be a pair of eyes."""


def find_watermark(scene: Scene, opening: Pixels) -> Pixels | None:
    """What a video does not show of the board (H, W), cropped or under a watermark, from its first frames."""
    cropped = scene.view.watermark
    if scene.view.cell.min() < SMALLEST_CELL:
        return cropped
    frames = opening[[min(len(opening) - 1, 1), -1]]
    camera = Stabiliser(scene.fitter, scene.view.cell, scene.tolerances, cropped)
    marked = _find_marks(scene, camera.steady(frames[:1], np.zeros(1, int)).frames[0], frames[1])
    return cropped if marked is None else marked if cropped is None else np.maximum(marked, cropped)


def _find_marks(scene: Scene, early: Pixels, late: Pixels) -> Pixels | None:
    """A watermark (H, W) over the watermarks, from frame 1 and a later frame; None if there are none."""
    changes = np.minimum.reduce(
        [*scene.unexplained(np.stack([early, late])), difference(early[None], scene.picture)[0]]
    )
    noise = float(np.median(changes[::4, ::4]))
    level = min(mark_level(scene, noise), max(scene.faintest, LEAST_MARK) + 3 * noise)
    if changes.max() <= level:
        return None
    strokes = np.zeros(changes.shape, bool)
    strokes.ravel()[scene.marks(early, changes, level)] = True
    if has_faint_piece(scene, noise):
        strokes |= faint_marks(scene, changes)
    size = np.array(strokes.shape[::-1])
    gap = np.ones((3, round(LETTER_GAP * size.min()) | 1), np.uint8)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(strokes.view(np.uint8), gap))
    boxes = []
    for label in (1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA]))[: MAX_MARKS + 2].tolist():
        own = strokes & (labels == label)
        box = Box(*cv2.boundingRect(own.view(np.uint8)))
        if (
            np.count_nonzero(own) >= 3
            and _could_be_mark(scene, box, size)
            and not _is_of_puzzle(scene, early, own, box)
        ):
            boxes.append(box)
    if not boxes or len(boxes) > MAX_MARKS or sum(box.width * box.height for box in boxes) > MAX_AREA * size.prod():
        return None
    watermark = np.zeros(strokes.shape, np.uint8)
    for box in boxes:
        watermark[box.grown(2).area] = np.where(changes[box.grown(2).area] > level / 2, HIDDEN, UNJUDGED)
    return watermark


def _could_be_mark(scene: Scene, box: Box, size: np.typing.NDArray[np.intp]) -> bool:
    middle = np.array([box.left + box.right, box.top + box.bottom]) / 2 / size
    crop = max(scene.view.framing.crop, 0)
    return bool(np.minimum(middle, 1 - middle).min() < EDGE_BAND + crop and box.height < MAX_HEIGHT * size[1] + 2)


def _is_of_puzzle(scene: Scene, frame: Pixels, strokes: Mask, box: Box) -> bool:
    """Whether it is rather a piece, a goal, a wall or a hole in one, or lies on a start, or covers the goal."""
    cell = scene.view.cell
    if any(box.clipped(piece.box.grown(2)) == box for piece in scene.pieces):
        return True
    seen, under = (pixels[box.area].reshape(-1, 3).astype(np.float32) for pixels in (frame, scene.background))
    is_text = box.width > (LETTERING if np.abs(seen - under).max() > FOREIGN else FAINT_LETTERING) * box.height + 1
    if strokes[box_around(scene.level.goal_marker * cell, cell, frame).area].mean() > MAX_OVER_GOAL * is_text:
        return True
    own, tolerance = strokes[box.area], MAX_MISFIT * lengths(seen - under) + 6

    def is_turned(colours: Palette, opacity: float) -> Mask:
        return (lengths(seen - colours.blend(seen, under, opacity, 1.1)) < tolerance).reshape(own.shape)

    def is_solid(things: list[Palette | None], cells: float) -> bool:
        """Whether a square that many cells wide has turned into those things."""
        turned = np.any([is_turned(colours, 0.7) for colours in things if colours], axis=0)
        size = np.rint(cells * cell).astype(int).tolist()
        like, changed = (cv2.blur(m.astype(np.float32), size, borderType=cv2.BORDER_CONSTANT) for m in (turned, own))
        return bool(((like > 0.92) & (changed > 0.4)).any())

    tokens, tile = scene.token_colours, 0.85 if is_text or not scene.is_way[box.area].any() else 0.5
    if is_solid([scene.floor_colours, *tokens], tile) or is_solid([scene.wall_colours, *tokens], tile):
        return True
    if is_text and not scene.is_way[box.area].any():
        return False
    is_stray = scene.is_way[box.area][own].mean() > 0.3 and not is_text
    colour = seen[own.ravel()].mean(axis=0)
    alike = [c for c in tokens if c and (not is_text or np.abs(c.mean - colour).max() < 2 * FOREIGN)]
    return any(is_solid([c], 0.5) or (is_stray and is_turned(c, 0.3)[own].mean() > 0.4) for c in alike)
