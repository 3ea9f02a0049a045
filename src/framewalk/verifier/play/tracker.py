"""Following the pieces through a video: what the frame before says about a doubtful sighting."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.camera.following import Steadied
from framewalk.verifier.camera.view import HIDDEN
from framewalk.verifier.pixels import Ints, Mask
from framewalk.verifier.play import locating
from framewalk.verifier.play.goal_mark import Glimpse, GoalMark
from framewalk.verifier.play.search import COPY_QUALITY, Search
from framewalk.verifier.scene.scene import Scene
from framewalk.video import Pixels

PLAIN_QUALITY = 0.6
"""Under this, a piece that is distinct from its ground may have turned, so that its look misplaces it."""
FAIR_QUALITY = 0.2
"""Over this, a sighting is more than a sliver of the piece."""
LEAST_PATTERN, CLEAR_PATTERN = 0.6, 0.8
NEARNESS_BONUS = 0.6
"""Of two doubtful sightings, the one where the piece last was wins unless it is worse by this much."""
LEAP = 1.4
CLEAR_OF_START = 1.3
OVERLAP = 0.15
"""These three are in a piece's widths. Pieces that overlap by more than the last hide each other."""
SAME_PATCH = 6
LEAST_COPY = 0.05
"""Of the area of a piece's box."""


@dataclass
class _Past:
    """Of one piece, in the video so far."""

    steps: deque[float] = field(default_factory=lambda: deque([0.0], maxlen=3))
    """The lengths of its last few, in cells."""
    is_under_goal: bool = False


class Tracker:
    """Mends a search of each chunk in turn. A piece must be seen where it is taken to be, unless that is hidden."""

    def __init__(self, scene: Scene, first_corners: list[list[int]] | None = None) -> None:
        """Pieces begin where the picture shows them, unless `first_corners` says otherwise."""
        self._scene = scene
        self._last = np.zeros((len(scene.pieces), 2))
        self._first_corners = first_corners or [[piece.box.left, piece.box.top] for piece in scene.pieces]
        self._marks = [GoalMark(scene, piece) for piece in scene.pieces]
        self._pasts = [_Past() for _ in scene.pieces]
        self._starts: dict[int, tuple[Pixels, bool]] = {}
        """By piece: how its start looked when that was last searched for a copy, and whether there was one."""

    def mend(self, search: Search, steadied: Steadied, ages: Ints) -> Mask:
        """Correct `search.corners` in place. Returns whether each piece is partly hidden, (N, pieces)."""
        self._search, self._steadied, corners = search, steadied, search.corners
        self._paces = np.zeros(len(ages))  # the agent's, in cells a frame: a box moves only as it is pushed
        is_obstructed = np.stack([self._follow(number, ages) for number in range(len(self._last))], axis=1)
        # One piece over the goal can look like another, until it has been found itself.
        gaps = np.abs(corners[1][:, :, None] - corners[0][:, None]).max(axis=3)
        corners[1, (gaps < self._scene.pieces[0].box.width / 2).any(axis=2)] = np.nan
        for number in sorted({*self._scene.start_patterns, *self._scene.start_hues}):
            self._search_start(number)
        self._last = corners[0, -1]  # a view, so a caller's later corrections count too
        del self._search, self._steadied  # or two chunks would be held at once
        return is_obstructed

    def _follow(self, number: int, ages: Ints) -> Mask:
        piece, (found, copies) = self._scene.pieces[number], self._search.corners
        corners, quality = found[:, number], self._search.quality[0, :, number]
        is_doubtful = (quality < (PLAIN_QUALITY if locating.is_distinct(piece) else COPY_QUALITY)).tolist()
        gaps = np.abs(found[:, :number] - corners[:, None]) / piece.size
        is_obstructed = (gaps.max(axis=2) < 1 - OVERLAP).any(axis=1)
        has_copy, last = (~np.isnan(copies[:, number, 0])).tolist(), self._last[number].tolist()
        mark, past, cell = self._marks[number], self._pasts[number], float(self._scene.view.cell.mean())
        for index, (age, corner) in enumerate(zip(ages.tolist(), corners.tolist(), strict=True)):
            if not age:
                last, past = self._first_corners[number], _Past()
            if has_copy[index] or math.dist(corner, last) > LEAP * piece.box.width:
                self._prefer_nearer(number, index, np.array(last, float))
            if number == 0:
                self._paces[index] = max(past.steps)
            glimpse = self._glimpse(number, index, last, self._paces[index]) if is_doubtful[index] else None
            if glimpse:
                corners[index], is_obstructed[index] = glimpse.corner, True
            elif past.is_under_goal and mark.covers(corners[index]) and not is_doubtful[index]:
                corners[index] = np.nan  # it is in front of the mark, so it was not hidden but gone
            elif is_doubtful[index] or is_obstructed[index] or index in self._steadied.watermarks:
                near = corners[index] if quality[index] >= COPY_QUALITY else np.array(last, float)
                if not np.isnan(near[0]):
                    is_obstructed[index] |= self._is_watermarked(number, index, near)
                    if is_obstructed[index] or is_doubtful[index]:
                        closer = self._look_closer(number, index, near, is_obstructed[index])
                        corners[index] = corners[index] if closer is None else closer
            before, last = last, corners[index].tolist()
            past.is_under_goal = bool(glimpse and glimpse.is_under)
            # A glimpse is too rough to measure a step by, unless there is no other.
            if (step := math.dist(before, last) / cell) > 0 and not (glimpse and any(past.steps)):
                past.steps.append(step)
        self._pasts[number] = past
        return is_obstructed

    def _glimpse(self, number: int, index: int, last: list[float], step: float) -> Glimpse | None:
        mark, search = self._marks[number], self._search
        if not mark.is_near(last, step):
            return None
        glimpse = mark.find(self._steadied.frames[index], self._hidden(number, index), search.noise[index], last, step)
        if glimpse is None or search.quality[0, index, number] < FAIR_QUALITY:
            return glimpse
        # The piece is seen already, so a glimpse may only say better where.
        gap = math.dist(glimpse.corner, search.corners[0, index, number]) / self._scene.pieces[number].box.width
        return None if glimpse.is_under or gap > 0.5 else glimpse

    def _prefer_nearer(self, number: int, index: int, last: Floats) -> None:
        """Of two sightings, the one where the piece last was is the piece, and the other may be a copy."""
        piece, search = self._scene.pieces[number], self._search
        best, other = search.corners[:, index, number].copy()
        if np.isnan(other[0]) and not np.isnan(last[0]):
            found = search.scrutinise(number, index, last, least=0.0)
            if found is None:
                frame, background = self._steadied.frames[index], self._scene.background
                found = locating.by_pattern(piece, frame, background, last, LEAST_PATTERN)
            other = other if found is None else found
        if math.dist(other, last) < math.dist(best, last) - piece.box.width / 2:
            search.corners[0, index, number] = other
            search.corners[1, index, number] = best if search.quality[0, index, number] >= COPY_QUALITY else np.nan

    def _look_closer(self, number: int, index: int, near: Floats, is_obstructed: bool) -> Ints | None:
        """Try each way of finding a piece, the one that suits it best first."""
        scene, piece, frame = self._scene, self._scene.pieces[number], self._steadied.frames[index]
        quality = self._search.quality[0, index, number]

        def by_look() -> Ints | None:
            is_new = quality < COPY_QUALITY
            return self._search.scrutinise(number, index, near, quality - NEARNESS_BONUS) if is_new else None

        def by_pattern(least: float = LEAST_PATTERN) -> Ints | None:
            return locating.by_pattern(piece, frame, scene.background, near, least)

        def by_colours() -> Ints | None:
            is_hidden = self._hidden(number, index)
            return locating.by_colours(piece, frame, scene.ground_in(frame), is_hidden, near, not is_obstructed)

        def by_both() -> Ints | None:
            """A turn puts the pattern a little off. A glow in the piece's colours puts those far off."""
            coloured, patterned = by_colours(), by_pattern()
            if coloured is None or patterned is None:
                return patterned if coloured is None else coloured
            return patterned if math.dist(coloured, patterned) > piece.box.width / 2 else coloured

        ways: list[Callable[[], Ints | None]] = [by_look, by_pattern, by_colours]
        if is_obstructed:
            ways = [by_colours, by_pattern, by_look]
        elif locating.is_distinct(piece):
            ways = [lambda: by_pattern(CLEAR_PATTERN), by_both, by_look]
        return next((corner for way in ways if (corner := way()) is not None), None)

    def _search_start(self, number: int) -> None:
        """A copy that stays on the start may pass for ground, pixel by pixel."""
        piece, (found, copies) = self._scene.pieces[number], self._search.corners
        unknown = self._scene.unknown_under(number)
        corner = piece.box.left, piece.box.top
        clearance = CLEAR_OF_START if unknown else 1 - OVERLAP
        is_clear = (np.abs(found - corner) > clearance * piece.size).any(axis=2).all(axis=1)
        tested, is_copy = self._starts.get(number, (None, False))
        for index in np.flatnonzero(is_clear).tolist():
            seen = self._steadied.frames[index][(unknown or piece).box.area]
            if tested is None or cv2.norm(seen, tested, cv2.NORM_INF) > SAME_PATCH:
                is_copy = self._scene.shows_copy(number, self._steadied.frames[index], found[index])
                if unknown and number not in self._scene.start_hues:
                    is_copy |= bool(unknown.shows(piece.sprite.colours, seen).sum() > LEAST_COPY * piece.size.prod())
                tested, _ = self._starts[number] = seen.copy(), is_copy
            if is_copy:
                copies[index, number] = corner

    def _is_watermarked(self, number: int, index: int, corner: Floats) -> bool:
        if (watermark := self._steadied.watermarks.get(index)) is None:
            return False
        box = self._scene.pieces[number].box_at(corner)
        return bool(np.count_nonzero(watermark[box.area] != HIDDEN) < (1 - OVERLAP) * box.width * box.height)

    def _hidden(self, number: int, index: int) -> Mask:
        """Where this piece could not be seen (H, W): under the watermark, or under another piece."""
        watermark = self._steadied.watermarks.get(index)
        is_hidden = np.zeros(self._scene.background.shape[:2], bool) if watermark is None else watermark == HIDDEN
        for other, (piece, corner) in enumerate(zip(self._scene.pieces, self._search.corners[0, index], strict=True)):
            if other != number and not np.isnan(corner[0]):
                piece.stamp(is_hidden, corner)
        return is_hidden
