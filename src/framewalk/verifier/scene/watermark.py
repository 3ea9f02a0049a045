"""Finding a generator's watermark: something small near an edge, that is there from the start and stays."""

import cv2
import numpy as np

from framewalk.verifier.camera.view import HIDDEN
from framewalk.verifier.pixels import Box, Mask, box_around, difference
from framewalk.verifier.scene.changes import MAX_MISFIT, OPAQUE, mark_level
from framewalk.verifier.scene.palette import lengths
from framewalk.verifier.scene.scene import Scene
from framewalk.video import Pixels

BESIDE_MARK = 1
"""In a veil: a pixel between a watermark's strokes. A piece is seen there, but changes are not judged."""
SMALLEST_CELL = 8
"""In pixels. A smaller video has no room for a watermark."""
EDGE_BAND = 0.15
"""As shares of the board: how near to an edge a watermark's middle is, and then how large it may be."""
MAX_HEIGHT = 0.12
MAX_AREA = 0.035
MAX_MARKS = 2
LETTER_GAP = 0.035
LETTERING = 1.6
"""Something this much wider than high, that is no solid block, may be text in any colour."""


def find_veil(scene: Scene, opening: Pixels) -> Pixels | None:
    """What a video does not show of the board (H, W), cropped or under a watermark, from its first frames."""
    cropped = scene.view.veil
    if scene.view.cell.min() < SMALLEST_CELL:
        return cropped
    frames = opening[[min(len(opening) - 1, 1), -1]]
    if cropped is not None:
        frames[:, cropped > 0] = scene.background[cropped > 0]
    marked = _find_marks(scene, *frames)
    return cropped if marked is None else marked if cropped is None else np.maximum(marked, cropped)


def _find_marks(scene: Scene, early: Pixels, late: Pixels) -> Pixels | None:
    """A veil (H, W) over the watermarks, from frame 1 and a later frame; None if there are none."""
    changes = np.minimum.reduce(
        [*scene.unexplained(np.stack([early, late])), difference(early[None], scene.picture)[0]]
    )
    level = mark_level(scene, float(np.median(changes[::4, ::4])))
    if changes.max() <= level:
        return None
    strokes = cv2.min(changes, scene.novelty(early)) > level
    size = np.array(strokes.shape[::-1])
    gap = np.ones((3, round(LETTER_GAP * size.min()) | 1), np.uint8)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(strokes.view(np.uint8), gap))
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
    veil = np.zeros(strokes.shape, np.uint8)
    for box in boxes:
        veil[box.grown(2).area] = np.where(changes[box.grown(2).area] > level / 2, HIDDEN, BESIDE_MARK)
    return veil


def _could_be_mark(scene: Scene, box: Box, size: np.typing.NDArray[np.intp]) -> bool:
    middle = np.array([box.left + box.right, box.top + box.bottom]) / 2 / size
    crop = max(scene.view.framing.crop, 0)
    return bool(np.minimum(middle, 1 - middle).min() < EDGE_BAND + crop and box.height < MAX_HEIGHT * size[1] + 2)


def _is_of_puzzle(scene: Scene, frame: Pixels, strokes: Mask, box: Box) -> bool:
    """Whether it is rather a piece, a goal, a wall or a hole in one, or covers the goal."""
    cell = scene.view.cell
    solid = cv2.erode(strokes.view(np.uint8), np.ones(np.rint(0.45 * cell[::-1]).astype(int), np.uint8)).any()
    if box.width > LETTERING * box.height + 1 and not solid:
        return False
    if strokes[box_around(scene.level.goal_marker * cell, cell, frame).area].mean() > 0.3:
        return True
    seen, under = (pixels[strokes].astype(np.float32) for pixels in (frame, scene.background))
    things = [scene.floor_colours, scene.goal_colours, scene.wall_colours, *(piece.colours for piece in scene.pieces)]
    misfits = (lengths(seen - colours.blend(seen, under, OPAQUE, 1.1)) for colours in things if colours)
    return any((misfit < MAX_MISFIT * lengths(seen - under)).mean() > 0.4 for misfit in misfits)
