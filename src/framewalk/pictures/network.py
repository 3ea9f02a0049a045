"""From a mask of roads to curves along their middles."""

from collections.abc import Sequence

import cv2
import numpy as np

from framewalk.pictures.doubt import Point
from framewalk.pictures.pavement import Pavement, no_roads
from framewalk.puzzles.board import Floats
from framewalk.puzzles.irregular_maze.level import bezier
from framewalk.video import resize

THINNING_WIDTH = 13
"""Roads are reduced to this many pixels before they are thinned."""
SAME_JUNCTION = 0.6
BEND = 0.1
"""In road widths: how far a curve may stray from the middle of its road."""

Pixel = tuple[int, int]
Links = dict[Pixel, set[Pixel]]


def trace(pavement: Pavement, points: Sequence[Point]) -> tuple[Floats, list[Point]]:
    """Quadratic curves (N, 3, 2) in which each point ends a curve, and each point's nearest spot mid-road."""
    skeleton = _Skeleton(pavement)
    skeleton.blunt_tips()
    stops = [skeleton.nearest(point) for point in points]
    chains, groups = skeleton.roads(set(stops))
    places = {end: skeleton.to_picture(sorted(group)).mean(axis=0) for end, group in groups.items()}
    for stop, point in zip(stops, points, strict=True):
        places |= dict.fromkeys(groups[stop], np.array(point))
    curves = []
    for chain in chains:
        first, last = places[chain[0]], places[chain[-1]]
        line = np.vstack([first, _inner(skeleton.to_picture(chain), first, last, pavement.width), last])
        curves += _fit(line, BEND * pavement.width + skeleton.step / 2)
    if not curves:
        raise no_roads()
    return np.array(curves), [(x, y) for x, y in skeleton.to_picture(stops).tolist()]


class _Skeleton:
    """The roads thinned to lines of linked pixels."""

    def __init__(self, pavement: Pavement) -> None:
        self._pavement, (height, width) = pavement, pavement.mask.shape
        scale = min(THINNING_WIDTH / pavement.width, 1)
        small = resize(255 * pavement.mask, max(round(width * scale), 1), max(round(height * scale), 1))
        self._zoom = np.array([width, height]) / small.shape[::-1]
        self.step = float(self._zoom.mean())
        solid = np.pad(255 * (small > 127).astype(np.uint8), 1)
        self._links = _link(cv2.ximgproc.thinning(solid, thinningType=cv2.ximgproc.THINNING_GUOHALL)[1:-1, 1:-1] > 0)
        if len(self._links) < 2:
            raise no_roads()

    def to_picture(self, pixels: Sequence[Pixel]) -> Floats:
        return (np.array(pixels) + 0.5) * self._zoom

    def nearest(self, point: Point) -> Pixel:
        pixels = list(self._links)
        return pixels[np.linalg.norm(self.to_picture(pixels) - point, axis=1).argmin()]

    def _depth(self, pixel: Pixel) -> float:
        [(x, y)] = self.to_picture([pixel])
        return float(self._pavement.depth[int(y), int(x)])

    def _is_tip(self, pixel: Pixel) -> bool:
        return len(self._links[pixel]) == 1

    def blunt_tips(self) -> None:
        """At a square end, thinning runs on into a corner."""
        for tip in list(filter(self._is_tip, self._links)):
            for _ in range(THINNING_WIDTH // 2):
                if tip in self._links and self._is_tip(tip) and self._depth(tip) < 0.4 * self._pavement.width:
                    [before] = self._links.pop(tip)
                    self._links[before].remove(tip)
                    tip = before

    def roads(self, stops: set[Pixel]) -> tuple[list[list[Pixel]], dict[Pixel, set[Pixel]]]:
        """The chains between junctions, and the pixels that make up each chain's junction.

        Thinning splits a crossing into forks that lie close together, and puts a fork beside a piece that stands on it.
        """
        groups, roads = {stop: {stop} for stop in stops}, []
        for chain in _chains(self._links, stops):
            first, last = (groups.setdefault(end, {end}) for end in (chain[0], chain[-1]))
            is_stub = any(self._is_tip(end) and end not in stops for end in (chain[0], chain[-1]))
            if len(chain) * self.step < SAME_JUNCTION * self._pavement.width and not is_stub:
                groups |= dict.fromkeys(first | last, first | last)
            else:
                roads.append(chain)
        return roads, groups


def _inner(line: Floats, first: Floats, last: Floats, width: float) -> Floats:
    """The points of a middle line that are clear of its two ends, where thinning bends it."""
    is_clear = np.minimum(np.linalg.norm(line - first, axis=1), np.linalg.norm(line - last, axis=1)) > 0.6 * width
    return line[is_clear]


def _link(is_middle: np.typing.NDArray[np.bool_]) -> Links:
    """Neighbouring pixels (x, y). A diagonal counts only where no two straight steps go round it."""
    links: Links = {(x, y): set() for y, x in np.argwhere(is_middle).tolist()}
    for x, y in links:
        for dx, dy in ((1, 0), (0, 1), (1, 1), (-1, 1)):
            is_shortcut = dx and dy and ((x + dx, y) in links or (x, y + dy) in links)
            if (other := (x + dx, y + dy)) in links and not is_shortcut:
                links[x, y].add(other)
                links[other].add((x, y))
    return links


def _chains(links: Links, stops: set[Pixel]) -> list[list[Pixel]]:
    """The runs of pixels between forks, dead ends and stops."""
    ends = stops | {pixel for pixel, near in links.items() if len(near) != 2}
    chains, walked = [], set()
    for end in sorted(ends):
        for step in sorted(links[end]):
            if (end, step) not in walked:
                chain = [end, step]
                while chain[-1] not in ends:
                    chain += links[chain[-1]] - {chain[-2]}
                walked.add((chain[-1], chain[-2]))
                chains.append(chain)
    return chains


def _fit(line: Floats, tolerance: float) -> list[Floats]:
    """Curves (3, 2) through the ends of a line (N, 2), split at its corners until they follow it."""
    first, last = line[0], line[-1]
    if len(line) < 4:
        return [np.array([first, (first + last) / 2, last])]
    walked = np.concatenate([[0], np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()])
    t = (walked / walked[-1])[:, None]
    weight = 2 * t * (1 - t)
    control = (weight * (line - (1 - t) ** 2 * first - t**2 * last)).sum(axis=0) / (weight**2).sum()
    curve = np.array([first, control, last])
    gaps = np.linalg.norm(line[:, None] - bezier(curve, 3 * len(line)), axis=2).min(axis=1)
    chord = last - first
    sideways = np.abs((line - first) @ (chord[1], -chord[0])) if chord.any() else np.linalg.norm(line - first, axis=1)
    if gaps.max() <= tolerance and chord.any():
        return [curve]
    corner = int(np.clip(sideways.argmax(), 1, len(line) - 2))
    return _fit(line[: corner + 1], tolerance) + _fit(line[corner:], tolerance)
