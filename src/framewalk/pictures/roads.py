"""Reading an irregular maze: roads of one width on an even ground."""

import math
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from scipy import ndimage

from framewalk.pictures.doubt import Point, Unsure, most_helpful, spell
from framewalk.pictures.margins import Area, panels
from framewalk.pictures.marks import ask_for
from framewalk.pictures.network import trace
from framewalk.pictures.pavement import Pavement, find_pavement, left_out, no_roads, unlikeness
from framewalk.puzzles.board import Floats
from framewalk.puzzles.irregular_maze.level import IrregularMazeLevel, bezier
from framewalk.video import Pixels, resize

ROLES = ("start", "goal")
WORKING_SIDE = 640
ATTEMPTS = ((0.8, 0.4), (0.8, 0.15), (2.5, 0.45), (0.8, 0.65), (5.0, 0.5))
"""A blur, and how unlike the ground a road must be. Dark seams in a road need less, and a rough ground more."""
NARROW = 0.55
"""In road widths: a road this narrow may be two that nearly touch."""
STRAY = 1.1
"""In road widths from the nearest curve: pavement that the curves do not explain."""
OFF_ROAD = 0.6
LEAST_ROAD = 3
"""Road widths of road."""
MIN_WIDTH = 5
BLURRED_KERBS = 1.5
"""In working pixels: how much wider than they are the roads are measured."""


def read_roads(picture: Pixels, hints: Mapping[str, Point]) -> IrregularMazeLevel:
    refusals = []
    for panel in panels(picture, hints.values())[:-3:-1]:
        road_map = _Map(picture, panel)
        for blur, share in ATTEMPTS:
            try:
                return road_map.read(hints, blur, share)
            except Unsure as refusal:
                refusals.append(refusal)
    raise most_helpful(refusals)


class _Map:
    """A panel of the picture at the working size."""

    def __init__(self, picture: Pixels, panel: Area) -> None:
        scale = min(WORKING_SIDE / max(panel.size), 1)
        self._pixels = resize(panel.cut(picture), *(max(round(side * scale), 8) for side in panel.size))
        self._zoom, self._corner = np.divide(panel.size, self._pixels.shape[1::-1]), np.array(panel[:2])
        self._size = picture.shape[1], picture.shape[0]

    def _in_picture(self, point: Point) -> Point:
        x, y = (point * self._zoom + self._corner).tolist()
        return x, y

    def _name(self, point: Point) -> str:
        return spell(self._in_picture(point))

    def read(self, hints: Mapping[str, Point], blur: float, share: float) -> IrregularMazeLevel:
        points = {role: tuple(((hints[role] - self._corner) / self._zoom).tolist()) for role in ROLES if role in hints}
        unlike = unlikeness(self._pixels, blur)
        pavement = find_pavement(unlike, share, list(points.values()))
        if pavement.width < MIN_WIDTH or pavement.mask.sum() < LEAST_ROAD * pavement.width**2:
            raise no_roads()
        ends = self._ends(pavement, points)
        segments, middles = trace(pavement, ends)
        self._check_width(pavement, segments)
        for role, end, middle in zip(ROLES, ends, middles, strict=True):
            if math.dist(end, middle) > OFF_ROAD * pavement.width:
                cause = "is not on a road" if role == "start" else "is not on the start's roads, so there is no route"
                raise Unsure(f"the {role} at {self._name(end)} {cause}. Check --{role}.")
        self._check_necks(pavement, segments)
        if place := left_out(pavement, unlike):
            raise Unsure(f"the patch at {self._name(place)} looks like neither road nor ground.")
        segments, (start, goal) = ((np.array(p) * self._zoom + self._corner).round(1) for p in (segments, ends))
        width = round((pavement.width - BLURRED_KERBS) * float(self._zoom.mean()))
        return IrregularMazeLevel(segments, start, goal, width, self._size, is_traced=True)

    def _ends(self, pavement: Pavement, points: Mapping[str, Point]) -> list[Point]:
        """The start and the goal. A hint on a mark moves to its middle."""
        marks, ends = _marks(self._pixels, pavement, list(points.values())), {}
        for role, point in points.items():
            ends[role] = next((mark for mark in marks if math.dist(mark, point) < 0.5 * pavement.width), point)
        if missing := [role for role in ROLES if role not in points]:
            others = [mark for mark in marks if mark not in ends.values()]
            if len(missing) > 1 or len(others) != 1:
                raise ask_for(missing, [self._in_picture(mark) for mark in others])
            ends[missing[0]] = others[0]
        return [ends[role] for role in ROLES]

    def _check_width(self, pavement: Pavement, segments: Floats) -> None:
        """Drawn at the roads' width, the curves must give back the pavement."""
        gaps = cv2.distanceTransform(1 - _drawn(segments, pavement), cv2.DIST_L2, 5) * pavement.mask
        if (gaps > 0.75 * pavement.width).sum() > 0.03 * pavement.mask.sum():
            raise no_roads()
        _, widest, _, place = cv2.minMaxLoc(gaps)
        if widest > STRAY * pavement.width:
            raise Unsure(f"the road at {self._name(place)} is much wider than the others.")

    def _check_necks(self, pavement: Pavement, segments: Floats) -> None:
        narrowest, _, place, _ = cv2.minMaxLoc(pavement.depth, _drawn(segments, pavement))
        if 2 * narrowest < NARROW * pavement.width:
            raise Unsure(f"the road at {self._name(place)} is so narrow that it may not be one.")


def _drawn(segments: Floats, pavement: Pavement) -> Pixels:
    """1 on the curves, (H, W)."""
    lines = [bezier(segment, 24).astype(np.int32) for segment in segments]
    return cv2.polylines(np.zeros_like(pavement.mask), lines, False, 1)


def _marks(pixels: Pixels, pavement: Pavement, points: Sequence[Point]) -> list[Point]:
    """The centres of things on the roads that are about as wide as a piece, and of colours that roads rarely have."""
    is_inner = pavement.depth > 0.08 * pavement.width + 1
    colours = cv2.GaussianBlur(pixels, (3, 3), 0)
    is_plain = is_inner.astype(np.uint8)
    for x, y in points:
        cv2.circle(is_plain, (int(x), int(y)), round(0.75 * pavement.width), 0, -1)
    counts = cv2.calcHist([colours], [0, 1, 2], is_plain, [16] * 3, [0, 256] * 3)
    nearby = ndimage.uniform_filter(counts, 3, mode="constant") * 27
    allowed = pavement.width**2 * (0.05 if len(points) == len(ROLES) else 1.2)
    is_rare = nearby[tuple((colours >> 4).transpose(2, 0, 1))] < allowed
    side = int(0.25 * pavement.width) | 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    blobs = cv2.morphologyEx((is_rare & is_inner).view(np.uint8), cv2.MORPH_CLOSE, disc)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(blobs)
    # Specks have no body. A blob that has one keeps its thin parts, such as a flag's pole.
    boxes = stats[np.unique(labels[cv2.erode(blobs, disc) > 0]), :4]
    is_piece = (boxes[:, 2:].min(axis=1) > 0.35 * pavement.width) & (boxes[:, 2:].max(axis=1) < 1.25 * pavement.width)
    return [(left + across / 2, top + down / 2) for left, top, across, down in boxes[is_piece].tolist()]
