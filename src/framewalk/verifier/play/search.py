"""Searching many frames at once for the pieces, each frame on its own evidence."""

import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Ints
from framewalk.verifier.scene.piece import Piece, Sightings
from framewalk.verifier.scene.scene import Scene
from framewalk.video import Pixels

SPARE_SEARCHES = 3
"""How many changed spots may turn out not to be a piece before it counts as lost."""
COPY_SALIENCE = 0.4
"""A leftover change that is this share of a piece's own is searched for a copy of it."""
COPY_QUALITY = 0.35
"""A sighting this good is beyond doubt: the search may stop at one, and two are a piece and its copy."""
GUESSED_QUALITY = -1.0
PIXEL_NOISE = 2.0
"""From the mean error of a frame or patch to that of single pixels under a piece."""
NOISE_STRIDE = 23
MAX_NOISE = 8.0
"""Noise raises the threshold for a change only up to here, so that it cannot be used as cover."""


def noise_of(changes: Pixels) -> Floats:
    """(N, H, W) -> (N,)."""
    return np.minimum(changes.reshape(len(changes), -1)[:, ::NOISE_STRIDE].mean(axis=1), MAX_NOISE)


class Search:
    """N steadied frames, explained as the background plus the pieces.

    `corners` (2, N, pieces, 2) are of each piece's box and of a copy's, in pixels, and NaN where there is none.
    `quality` (2, N, pieces) is of those sightings, and `unexplained` (N, H, W) is the change from the background.
    """

    def __init__(self, scene: Scene, frames: Pixels) -> None:
        self._scene, self._given, self._frames = scene, frames, frames
        self._to_erase: list[tuple[Piece, Ints, Ints]] = []
        self._max_tint = scene.tolerances.max_tint
        self.unexplained = scene.unexplained(frames)
        self.noise = noise_of(self.unexplained)
        self.corners: Floats = np.full((2, len(frames), len(scene.pieces), 2), np.nan)
        self.quality: Floats = np.full(self.corners.shape[:3], -np.inf)
        self._search_changes()
        self.corners[1, self.quality[1] < COPY_QUALITY] = np.nan

    def scrutinise(self, number: int, index: int, near: Floats, least: float) -> Ints | None:
        """Other changes can crowd out a faint piece. Its corner (2,), if it is seen near one at `least` quality."""
        piece = self._scene.pieces[number]
        spot = (near + piece.anchor)[None].astype(int).clip(0, np.array(self._frames.shape[2:0:-1]) - 1)
        seen = piece.scrutinise(self._erased(), index, spot, self._noise_at(np.array([index]), spot), self._max_tint)
        self._doubt_start(number, np.array([index]), seen)
        return seen.corners[0] if seen.is_there[0] and seen.quality[0] > least else None

    def _doubt_start(self, number: int, which: Ints, seen: Sightings) -> None:
        """Ground that was guessed wrongly can look like a camouflaged piece. Rank such sightings last, in place."""
        scene, piece = self._scene, self._scene.pieces[number]
        if number not in scene.start_patterns or not (unknown := scene.unknown_under(number)):
            return
        is_on_start = (np.abs(seen.corners - (piece.box.left, piece.box.top)) < piece.size / 2).all(axis=1)
        for row in np.flatnonzero(is_on_start & seen.is_there).tolist():
            frame, corners = self._given[which[row]], np.full((len(scene.pieces), 2), np.nan)
            corners[number] = seen.corners[row]
            could_be_ground = self.unexplained[which[row]][unknown.box.area].max() < scene.faintest
            if could_be_ground and not scene.shows_copy(number, frame, corners):
                seen.quality[row] = min(seen.quality[row], GUESSED_QUALITY)

    def _erased(self) -> Pixels:
        """The frames without the pieces found so far. Most chunks never need this copy."""
        if self._to_erase and self._frames is self._given:
            self._frames = self._frames.copy()
        while self._to_erase:
            piece, which, corners = self._to_erase.pop()
            piece.erase(self._frames, which, corners)
        return self._frames

    def _peaks(self, changes: Pixels, which: Ints, limits: Floats) -> tuple[Ints, Ints]:
        """Those of the frames `which` that have a patch changed beyond their limit, and its centre (N, 2)."""
        # A patch cannot have changed more than its pixels, which settles most frames at a glance.
        may_exceed = changes.reshape(len(changes), -1).max(axis=1)[which] > limits
        which, limits = which[may_exceed], limits[may_exceed]
        if not len(which):
            return which, np.zeros((0, 2), np.intp)
        excess = self._scene.excess(changes if len(which) == len(changes) else changes[which])
        best = excess.reshape(len(which), -1).argmax(axis=1)
        rows, columns = np.divmod(best, excess.shape[2])
        exceeds = excess[np.arange(len(which)), rows, columns] > limits
        return which[exceeds], self._scene.patch_centres(np.stack([columns, rows], axis=1)[exceeds])

    def _noise_at(self, which: Ints, spots: Ints) -> Floats:
        x, y = self._scene.patches_at(spots).T
        return PIXEL_NOISE * (self.noise[which] + self._scene.allowance[y, x])

    def _search_changes(self) -> None:
        """Explain the strongest change as a piece, take it away, and go on to the next strongest."""
        pieces = self._scene.pieces
        faintest_copy = COPY_SALIENCE * min(piece.sprite.salience for piece in pieces)
        unsearched, which = self.unexplained.copy(), np.arange(len(self._frames))
        for _ in range(len(pieces) + SPARE_SEARCHES):
            is_in_doubt = (self.quality[0, which] < COPY_QUALITY).any(axis=1)
            which, spots = self._peaks(unsearched, which, np.where(is_in_doubt, -np.inf, faintest_copy))
            if not len(which):
                return
            noise = self._noise_at(which, spots)
            found = [p.search(self._erased(), which, spots, noise, self._max_tint, len(pieces) > 1) for p in pieces]
            for number, seen in enumerate(found):
                self._doubt_start(number, which, seen)
            qualities = np.array([np.where(seen.is_there, seen.quality, -np.inf) for seen in found])
            best = np.where(np.isfinite(qualities.max(axis=0)), qualities.argmax(axis=0), -1)
            for number, seen in enumerate(found):
                if not (rows := best == number).any():
                    continue
                self._record(number, which[rows], seen.corners[rows], seen.quality[rows])
                pieces[number].blank(unsearched, which[rows], seen.corners[rows], pieces[number].margin)
                rows &= seen.quality >= COPY_QUALITY
                self._to_erase.append((pieces[number], which[rows], seen.corners[rows]))
            if (rows := best < 0).any():
                pieces[0].blank(unsearched, which[rows], spots[rows] - pieces[0].anchor.astype(int), margin=0)

    def _record(self, number: int, which: Ints, corners: Ints, quality: Floats) -> None:
        all_corners = np.concatenate([self.corners[:, which, number], corners[None]])
        all_quality = np.concatenate([self.quality[:, which, number], quality[None]])
        ranks, columns = np.argsort(-all_quality, axis=0)[:2], np.arange(len(which))
        self.corners[:, which, number] = all_corners[ranks, columns]
        self.quality[:, which, number] = all_quality[ranks, columns]
