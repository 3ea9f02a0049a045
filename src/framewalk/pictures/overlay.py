"""Drawing a reading over its picture, to be checked by eye."""

from pathlib import Path

import cv2
import numpy as np

from framewalk.pictures.doubt import Point
from framewalk.puzzles import Level
from framewalk.puzzles.sketch import THIN_MAZE, Sketch
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Pixels, enlarge, read_image

SMALLEST_SIDE = 600
CAPTION_HEIGHT = 26
WALL, WAY, ROUTE, DOUBT = (229, 23, 63), (26, 115, 232), (20, 170, 90), (255, 190, 0)
WHITE, INK = (255, 255, 255), (28, 35, 48)
LETTERS = {"start": "S", "box": "$", "goal": "G"}
LEGEND = "red: walls   blue: where the agent may go   green: a shortest route   yellow: unsure"


def draw_overlay(picture: Pixels, level: Level | None, sketch: Sketch | None) -> Pixels:
    """A draft has no level, and roads have no sketch."""
    pen = _Pen(picture)
    marks: dict[str, Point] = {}
    if sketch and sketch.placement:
        _draw_walls(pen, sketch)
        marks = {role: sketch.placement.centre(*cell, *sketch.shape) for role, cell in sketch.marks.items()}
    if level:
        nodes = level.board.nodes * np.divide(picture.shape[1::-1], level.board.size)
        pen.lines(nodes[np.array(level.board.edges)].tolist(), WAY)
        pen.lines([nodes[level.solution].tolist()], ROUTE, weight=2)
        marks = marks or {"start": tuple(nodes[level.start[0]]), "goal": tuple(nodes[level.goal])}
    for role, point in marks.items():
        pen.letter(LETTERS[role], point)
    return np.vstack([pen.canvas, _caption(pen.canvas.shape[1])])


def _caption(width: int) -> Pixels:
    caption = np.full((CAPTION_HEIGHT, width, 3), 255, np.uint8)
    cv2.putText(caption, LEGEND, (6, CAPTION_HEIGHT - 9), cv2.FONT_HERSHEY_SIMPLEX, 0.42, INK, 1, cv2.LINE_AA)
    return caption


def is_overlay(path: Path) -> bool:
    """Told by its caption, so that no other picture is replaced."""
    try:
        picture = read_image(path)
    except FramewalkError:
        return False
    return np.array_equal(picture[-CAPTION_HEIGHT:], _caption(picture.shape[1]))


def _draw_walls(pen: "_Pen", sketch: Sketch) -> None:
    """A cross on each wall cell, or a stroke along each thin wall."""
    assert sketch.placement
    corner, cell = np.array(sketch.placement.box[:2]), np.array(sketch.placement.cell(*sketch.shape))
    walls = {(row, col) for row, col in np.argwhere(sketch.walls).tolist()}
    for places, colour in ((walls - sketch.doubts, WALL), (sketch.doubts, DOUBT)):
        strokes = []
        for row, col in places:
            if sketch.game != THIN_MAZE:
                centre, arms = np.array([col, row]) + 0.5, [np.array([0.2, 0.2]), np.array([0.2, -0.2])]
            else:
                centre, arms = np.array([col, row]) / 2, [0.4 * np.array([col % 2, row % 2])] * ((row + col) % 2)
            strokes += [(corner + cell * np.array([centre - arm, centre + arm])).tolist() for arm in arms]
        pen.lines(strokes, colour, weight=1 + (colour == DOUBT))


class _Pen:
    """Draws with a white edge, which shows on any skin. Points are pixels of the picture before it is enlarged."""

    def __init__(self, picture: Pixels) -> None:
        short, long = sorted(picture.shape[:2])
        [self.canvas] = enlarge([picture], min(SMALLEST_SIDE, short * max(4, SMALLEST_SIDE // long)))
        self._zoom = len(self.canvas) / len(picture)
        self._stroke = max(min(self.canvas.shape[:2]) // 300, 2)

    def lines(self, lines: list[list[list[float]]], colour: tuple[int, int, int], weight: int = 1) -> None:
        scaled = [(np.array(line) * self._zoom).astype(np.int32) for line in lines]
        for shade, extra in ((WHITE, 2), (colour, 0)):
            cv2.polylines(self.canvas, scaled, False, shade, weight * self._stroke + extra, cv2.LINE_AA)

    def letter(self, letter: str, point: Point) -> None:
        (x, y), size = (round(value * self._zoom) for value in point), self._stroke
        cv2.circle(self.canvas, (x, y), 5 * size, WHITE, -1, cv2.LINE_AA)
        origin = round(x - 2.5 * size), round(y + 2.5 * size)
        cv2.putText(self.canvas, letter, origin, cv2.FONT_HERSHEY_SIMPLEX, size / 4, INK, size // 2, cv2.LINE_AA)
