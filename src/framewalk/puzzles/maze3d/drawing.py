"""Drawing cubes and ladders, from the back to the front."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from framewalk.puzzles.animation import Artwork
from framewalk.puzzles.board import Floats
from framewalk.puzzles.maze3d.level import TOWARDS_CAMERA, Cube, Maze3dLevel
from framewalk.puzzles.skin import Skin
from framewalk.video import Pixels, resize

TILE = 96
SUBPIXEL_BITS = 4
INK = (44, 48, 58)
# The three faces that the camera sees: their corners, and how brightly each is lit.
FACES = (
    (((0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)), 1.0),
    (((1, 0, 1), (1, 1, 1), (1, 1, 0), (1, 0, 0)), 0.8),
    (((1, 1, 1), (0, 1, 1), (0, 1, 0), (1, 1, 0)), 0.62),
)


def draw(level: Maze3dLevel, skin: Skin, width: int, height: int) -> Artwork:
    own_width, own_height = level.image_size
    scene = np.full((own_height, own_width, 3), 255, np.uint8)
    x, y, _ = level.camera.volume
    floor = level.camera.project([(0, 0, 0), (x, 0, 0), (x, y, 0), (0, y, 0)])
    cv2.fillConvexPoly(scene, _fixed_point(floor), (233, 235, 240), cv2.LINE_AA, SUBPIXEL_BITS)
    roles = {level.cubes[level.start[0]]: "start", level.cubes[level.goal]: "goal"}
    tops = {top: foot for foot, top in level.ladders}
    # A cube hides only those below it or behind it; its ladder hangs in front of it.
    for cube in sorted(level.cubes, key=lambda cube: (cube[2], float(TOWARDS_CAMERA @ cube))):
        tile = skin.tile(roles.get(cube, "floor"), TILE, TILE)
        for corners, light in FACES:
            _draw_face(scene, level.camera.project(np.add(cube, corners)), cv2.convertScaleAbs(tile, alpha=light))
        if cube in tops:
            _draw_ladder(scene, level, tops[cube], cube)
    ball = skin.sprite("player", *np.rint(np.array([width, height]) / level.board.size).astype(int).tolist())
    return Artwork(resize(scene, width, height), (ball,))


def _fixed_point(points: ArrayLike) -> np.typing.NDArray[np.int32]:
    return np.rint((np.asarray(points) - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)


def _draw_face(scene: Pixels, corners: Floats, tile: Pixels) -> None:
    left, top = np.maximum(corners.min(axis=0).astype(int), 0)
    right, bottom = np.maximum(corners.max(axis=0).astype(int) + 1, 0)
    area = scene[top:bottom, left:right]
    if area.size:
        square = np.array([(0, 0), (TILE, 0), (TILE, TILE), (0, TILE)], np.float32)
        warp = cv2.getPerspectiveTransform(square, (corners - (left, top)).astype(np.float32))
        area[:] = cv2.warpPerspective(tile, warp, area.shape[1::-1], area.copy(), borderMode=cv2.BORDER_TRANSPARENT)
    cv2.polylines(scene, [_fixed_point(corners)], True, INK, 1, cv2.LINE_AA, SUBPIXEL_BITS)


def _draw_ladder(scene: Pixels, level: Maze3dLevel, foot: Cube, top: Cube) -> None:
    x, y, low, high = foot[0] + 1, foot[1], foot[2] + 1, top[2] + 1
    rails = [[(x, y + side, low), (x, y + side, high)] for side in (0.25, 0.75)]
    rungs = [[(x, y + 0.25, z), (x, y + 0.75, z)] for z in np.arange(low + 0.25, high, 0.35)]
    lines = list(_fixed_point(level.camera.project(rails + rungs)))
    cv2.polylines(scene, lines, False, INK, max(level.cell_pixels // 20, 1), cv2.LINE_AA, SUBPIXEL_BITS)
