"""Frames -> where the pieces are. Each frame is searched on its own evidence, and only then by the last one."""

import math
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from framewalk.puzzles.board import Floats
from framewalk.verifier.camera.following import Steadied
from framewalk.verifier.camera.view import HIDDEN
from framewalk.verifier.pixels import Box, Ints, Mask
from framewalk.verifier.play import locating
from framewalk.verifier.play.piece import Piece
from framewalk.verifier.scene.ground import Unknown
from framewalk.verifier.scene.scene import Scene
from framewalk.video import Pixels

SPARE_SEARCHES = 3
"""How many changed spots may turn out not to be a piece before it counts as lost."""
COPY_SALIENCE = 0.4
"""A leftover change that is this share of a piece's own is searched for a copy of it."""
COPY_QUALITY = 0.35
"""A sighting this good is beyond doubt: the search may stop at one, and two are a piece and its copy."""
PLAIN_QUALITY = 0.6
"""Under this, a piece that is distinct from its ground may have turned, so that its look misplaces it."""
LEAST_PATTERN, CLEAR_PATTERN = 0.6, 0.8
LEAP = 1.4
"""In the piece's widths."""
NEARNESS_BONUS = 0.6
"""Of two doubtful sightings, the one where the piece last was wins unless it is worse by this much."""
PIXEL_NOISE = 2.0
"""From the mean error of a frame or patch to that of single pixels under a piece."""
MORPH_MARGIN = 0.1
"""In cells: this much around a piece's box is the piece's own."""
NOISE_STRIDE = 23
MAX_NOISE = 8.0
"""Noise raises the threshold for a change only up to here, so that it cannot be used as cover."""
SAME_PATCH = 10
OVERLAP = 0.15
"""Pieces that overlap by more than this share of their width hide each other."""


def noise_of(changes: Pixels) -> Floats:
    """(N, H, W) -> (N,)."""
    return np.minimum(changes.reshape(len(changes), -1)[:, ::NOISE_STRIDE].mean(axis=1), MAX_NOISE)


class Reading:
    """One chunk of N steadied frames, explained as the background plus the pieces.

    `corners` (2, N, pieces, 2) are of each piece's box and of a copy's, in pixels, and NaN where there is none.
    `unexplained` (N, H, W) is the change from the background.
    """

    def __init__(self, scene: Scene, steadied: Steadied, ages: Ints, earlier: "Reading | None") -> None:
        before = earlier.corners[0, -1] if earlier else np.zeros((len(scene.pieces), 2))
        self.starts: dict[int, tuple[Pixels, bool]] = earlier.starts if earlier else {}
        """By piece: how its start looked when that was last searched for a copy, and whether there was one."""
        self._scene, self._steadied, self._frames = scene, steadied, steadied.frames
        self._to_erase: list[tuple[Piece, Ints, Ints]] = []
        self._max_tint = scene.tolerances.max_tint
        self._margin = round(MORPH_MARGIN * float(scene.view.cell.min()) + 0.3)
        self.unexplained = scene.unexplained(steadied.frames)
        self._noise = noise_of(self.unexplained)
        self.corners = np.full((2, len(ages), len(scene.pieces), 2), np.nan)
        self._quality = np.full(self.corners.shape[:3], -np.inf)
        self.is_obstructed = np.zeros(self.corners.shape[1:3], bool)
        """Whether a piece is partly hidden, (N, pieces)."""
        self._search_changes()
        self.corners[1, self._quality[1] < COPY_QUALITY] = np.nan
        for number in range(len(scene.pieces)):
            self._search_onward(number, ages, before[number])
        self._drop_false_copies()
        for unknown in scene.unknowns:
            self._search_start(unknown)

    def blank_pieces(self, changes: Pixels, frames: Ints) -> Floats:
        """Zero the pieces' boxes in changes (n, H, W) of those frames. Returns how many pixels that took, (n,)."""
        covered = np.zeros(len(frames))
        corners = self.corners[0, frames]
        for number, piece in enumerate(self._scene.pieces):
            which = np.flatnonzero(~np.isnan(corners[:, number, 0]))
            covered[which] += _blank(changes, which, corners[which, number].astype(int), piece, self._margin)
        return covered

    def _erased(self) -> Pixels:
        """The frames without the pieces found so far. Most chunks never need this copy."""
        if self._to_erase and self._frames is self._steadied.frames:
            self._frames = self._frames.copy()
        while self._to_erase:
            piece, which, corners = self._to_erase.pop()
            piece.erase(self._frames, which, corners)
        return self._frames

    def _excess(self, changes: Pixels) -> NDArray[np.float32]:
        return self._scene.patch_means(changes) - self._scene.allowance

    def _peaks(self, changes: Pixels, which: Ints, limits: Floats) -> tuple[Ints, Ints]:
        """Those of the frames `which` that have a patch changed beyond their limit, and its centre (N, 2)."""
        # A patch cannot have changed more than its pixels, which settles most frames at a glance.
        may_exceed = changes.reshape(len(changes), -1).max(axis=1)[which] > limits
        which, limits = which[may_exceed], limits[may_exceed]
        if not len(which):
            return which, np.zeros((0, 2), np.intp)
        excess = self._excess(changes if len(which) == len(changes) else changes[which])
        best = excess.reshape(len(which), -1).argmax(axis=1)
        rows, columns = np.divmod(best, excess.shape[2])
        exceeds = excess[np.arange(len(which)), rows, columns] > limits
        return which[exceeds], self._scene.patch_centres(np.stack([columns, rows], axis=1)[exceeds])

    def _noise_at(self, which: Ints, spots: Ints) -> Floats:
        x, y = self._scene.patches_at(spots).T
        return PIXEL_NOISE * (self._noise[which] + self._scene.allowance[y, x])

    def _search_changes(self) -> None:
        """Explain the strongest change as a piece, take it away, and go on to the next strongest."""
        pieces = self._scene.pieces
        faintest_copy = COPY_SALIENCE * min(piece.salience for piece in pieces)
        unsearched, which = self.unexplained.copy(), np.arange(len(self._frames))
        for _ in range(len(pieces) + SPARE_SEARCHES):
            is_in_doubt = (self._quality[0, which] < COPY_QUALITY).any(axis=1)
            which, spots = self._peaks(unsearched, which, np.where(is_in_doubt, -np.inf, faintest_copy))
            if not len(which):
                return
            noise = self._noise_at(which, spots)
            found = [piece.search(self._erased(), which, spots, noise, self._max_tint) for piece in pieces]
            qualities = np.array([np.where(seen.is_there, seen.quality, -np.inf) for seen in found])
            best = np.where(np.isfinite(qualities.max(axis=0)), qualities.argmax(axis=0), -1)
            for number, seen in enumerate(found):
                rows = best == number
                self._record(number, which[rows], seen.corners[rows], seen.quality[rows])
                _blank(unsearched, which[rows], seen.corners[rows], pieces[number], self._margin)
                rows &= seen.quality >= COPY_QUALITY
                self._to_erase.append((pieces[number], which[rows], seen.corners[rows]))
            _blank(unsearched, which[best < 0], spots[best < 0] - pieces[0].anchor.astype(int), pieces[0], margin=0)

    def _record(self, number: int, which: Ints, corners: Ints, quality: Floats) -> None:
        all_corners = np.concatenate([self.corners[:, which, number], corners[None]])
        all_quality = np.concatenate([self._quality[:, which, number], quality[None]])
        ranks, columns = np.argsort(-all_quality, axis=0)[:2], np.arange(len(which))
        self.corners[:, which, number] = all_corners[ranks, columns]
        self._quality[:, which, number] = all_quality[ranks, columns]

    def _search_onward(self, number: int, ages: Ints, before: Floats) -> None:
        """Look where the piece last was, in each frame in which it is in doubt, far away, or may be partly hidden."""
        piece, corners, quality = self._scene.pieces[number], self.corners[0, :, number], self._quality[0, :, number]
        is_doubtful = quality < (PLAIN_QUALITY if locating.is_distinct(piece) else COPY_QUALITY)
        gaps = np.abs(self.corners[0, :, :number] - corners[:, None]) / (piece.box.width, piece.box.height)
        is_under = (gaps.max(axis=2) < 1 - OVERLAP).any(axis=1)
        has_copy, leap = ~np.isnan(self.corners[1, :, number, 0]), LEAP * piece.box.width
        last = before.tolist()
        for index, (age, corner) in enumerate(zip(ages.tolist(), corners.tolist(), strict=True)):
            last = last if age else [piece.box.left, piece.box.top]
            if has_copy[index] or math.dist(corner, last) > leap:
                self._prefer_nearer(number, index, np.array(last, float))
            if is_doubtful[index] or is_under[index] or index in self._steadied.veils:
                near = corners[index] if quality[index] >= COPY_QUALITY else np.array(last, float)
                if not np.isnan(near[0]):
                    self.is_obstructed[index, number] = is_under[index] or self._is_veiled(index, piece, near)
                    if self.is_obstructed[index, number] or is_doubtful[index]:
                        self._look_closer(number, index, near)
            last = corners[index].tolist()

    def _prefer_nearer(self, number: int, index: int, last: Floats) -> None:
        """Of two sightings, the one where the piece last was is the piece, and the other may be a copy."""
        best, other = self.corners[:, index, number].copy()
        if np.isnan(other[0]) and not np.isnan(last[0]):
            found = self._by_look(number, index, last, least=0.0)
            found = self._by_pattern(number, index, last) if found is None else found
            other = other if found is None else found
        if math.dist(other, last) < math.dist(best, last) - self._scene.pieces[number].box.width / 2:
            self.corners[:, index, number] = (
                other,
                best if self._quality[0, index, number] >= COPY_QUALITY else np.full(2, np.nan),
            )

    def _look_closer(self, number: int, index: int, near: Floats) -> None:
        ways: list[Callable[[int, int, Floats], Ints | None]]
        if self.is_obstructed[index, number]:
            ways = [self._by_colours, self._by_pattern, self._by_look]
        elif locating.is_distinct(self._scene.pieces[number]):
            ways = [partial(self._by_pattern, least=CLEAR_PATTERN), self._by_colours, self._by_pattern, self._by_look]
        else:
            ways = [self._by_look, self._by_pattern, self._by_colours]
        for way in ways:
            if (corner := way(number, index, near)) is not None:
                self.corners[0, index, number] = corner
                return

    def _drop_false_copies(self) -> None:
        """One piece over the goal can look like another, until it has been found itself."""
        size = min(piece.box.width for piece in self._scene.pieces)
        gaps = np.abs(self.corners[1][:, :, None] - self.corners[0][:, None]).max(axis=3)
        self.corners[1, (gaps < size / 2).any(axis=2)] = np.nan

    def _search_start(self, unknown: Unknown) -> None:
        """A copy that stays on the start may have the colours of the ground there, but not the piece's pattern."""
        piece, area = self._scene.pieces[unknown.piece], unknown.box.area
        corner, size = np.array([piece.box.left, piece.box.top]), np.array([piece.box.width, piece.box.height])
        is_clear = (np.abs(self.corners[0] - corner) > 1.3 * size).any(axis=2).all(axis=1)
        tested, is_copy = self.starts.get(unknown.piece, (None, False))
        for index in np.flatnonzero(is_clear).tolist():
            seen = self._steadied.frames[index][area]
            if tested is None or cv2.norm(seen, tested, cv2.NORM_INF) > SAME_PATCH:
                tested, is_copy = self.starts[unknown.piece] = seen.copy(), locating.shows_copy(piece, seen)
            if is_copy:
                self.corners[1, index, unknown.piece] = corner

    def _by_pattern(self, number: int, index: int, near: Floats, least: float = LEAST_PATTERN) -> Ints | None:
        scene = self._scene
        return locating.by_pattern(scene.pieces[number], self._steadied.frames[index], scene.background, near, least)

    def _by_colours(self, number: int, index: int, near: Floats) -> Ints | None:
        scene, frame = self._scene, self._steadied.frames[index]
        return locating.by_colours(
            scene.pieces[number],
            frame,
            scene.ground_in(frame),
            self._hidden(index, number),
            near,
            self.is_obstructed[index, number],
        )

    def _by_look(self, number: int, index: int, near: Floats, least: float | None = None) -> Ints | None:
        """Other changes can crowd out a faint piece. It must still be seen where it is taken to be."""
        piece, quality = self._scene.pieces[number], self._quality[0, index, number]
        if least is None and quality >= COPY_QUALITY:
            return None
        least = quality - NEARNESS_BONUS if least is None else least
        spot = (near + piece.anchor)[None].astype(int).clip(0, np.array(self._frames.shape[2:0:-1]) - 1)
        seen = piece.scrutinise(self._erased(), index, spot, self._noise_at(np.array([index]), spot), self._max_tint)
        return seen.corners[0] if seen.is_there[0] and seen.quality[0] > least else None

    def _is_veiled(self, index: int, piece: Piece, corner: Floats) -> bool:
        if (veil := self._steadied.veils.get(index)) is None:
            return False
        box = Box(*corner.astype(int).tolist(), piece.box.width, piece.box.height)
        return np.count_nonzero(veil[box.area] != HIDDEN) < (1 - OVERLAP) * box.width * box.height

    def _hidden(self, index: int, number: int) -> Mask:
        """Where this piece could not be seen (H, W): under the veil, or under another piece."""
        veil = self._steadied.veils.get(index)
        is_hidden = np.zeros(self._frames.shape[1:3], bool) if veil is None else veil == HIDDEN
        for other, (piece, corner) in enumerate(zip(self._scene.pieces, self.corners[0, index], strict=True)):
            if other != number and not np.isnan(corner[0]):
                piece.stamp(is_hidden, corner)
        return is_hidden


def _blank(changes: Pixels, which: Ints, corners: Ints, piece: Piece, margin: int) -> list[int]:
    """Zero the piece's box at each corner, in changes[which]. Returns how many pixels each took."""
    sizes, width, height = [], piece.box.width + margin, piece.box.height + margin
    for index, (x, y) in zip(which.tolist(), corners.tolist(), strict=True):
        area = changes[index, max(y - margin, 0) : y + height, max(x - margin, 0) : x + width]
        area.fill(0)
        sizes.append(area.size)
    return sizes
