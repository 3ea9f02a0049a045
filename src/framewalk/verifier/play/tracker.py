"""Frames -> where the pieces are, and what else has changed. Each frame is read on its own evidence."""

import itertools
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from framewalk.puzzles.board import Floats
from framewalk.verifier.camera.view import difference
from framewalk.verifier.observation import Observation
from framewalk.verifier.play.piece import Ints, Piece
from framewalk.verifier.scene.scene import Scene
from framewalk.video import Pixels

SPARE_SEARCHES = 3
"""How many changed spots may turn out not to be a piece before it counts as lost."""
COPY_SALIENCE = 0.4
"""A leftover change that is this share of a piece's own is searched for a copy of it."""
COPY_QUALITY = 0.35
"""A sighting this good is beyond doubt: the search may stop at one, and two are a piece and its copy."""
NEARNESS_BONUS = 0.6
"""Of two doubtful sightings, the one where the piece last was wins unless it is worse by this much."""
PIXEL_NOISE = 2.0
"""From the mean error of a frame or patch to that of single pixels under a piece."""
LEFT_START = 1.8
MORPH_MARGIN = 0.1
"""In cells: this much around a piece's box is the piece's own."""
NOISE_ALLOWANCE = 1.5
NOISE_STRIDE = 23
MAX_NOISE = 8.0
"""Noise raises the threshold for a change only up to here, so that it cannot be used as cover."""
NEAR_GOAL = 0.7
WIDESPREAD = 4.0
"""In cells. A change larger than this is of the scene, wherever its peak lies."""


def observe(scene: Scene, chunks: Iterable[Pixels]) -> Observation:
    parts: list[Observation] = []
    for frames in chunks:
        parts.append(_Reading(scene, frames).observation(parts[-1] if parts else None))
    return Observation.join(parts)


class _Reading:
    """One chunk of N aligned frames, explained as the background plus the pieces. It overwrites the frames."""

    def __init__(self, scene: Scene, frames: Pixels) -> None:
        self._scene, self._stage, self._frames = scene, scene.stage, frames
        self._cell = scene.stage.view.cell
        self._max_tint = scene.stage.tolerances.max_tint
        self._margin = round(MORPH_MARGIN * float(self._cell.min()) + 0.3)
        self._unexplained = difference(frames, scene.background)
        self._noise = np.minimum(self._unexplained.reshape(len(frames), -1)[:, ::NOISE_STRIDE].mean(axis=1), MAX_NOISE)
        # For each frame and piece: the best sighting and the next best.
        self._corners = np.full((2, len(frames), len(scene.pieces), 2), np.nan)
        self._quality = np.full(self._corners.shape[:3], -np.inf)

    def observation(self, earlier: Observation | None) -> Observation:
        pieces = self._scene.pieces
        anchors = np.array([piece.anchor for piece in pieces])
        self._search_changes()
        self._search_onward(earlier.track[-1] * self._cell if earlier else self._stage.centres)
        self._corners[1, self._quality[1] < COPY_QUALITY] = np.nan
        covered = np.zeros(len(self._frames))
        for corners, (number, piece) in itertools.product(self._corners, enumerate(pieces)):
            which = np.flatnonzero(~np.isnan(corners[:, number, 0]))
            covered[which] += _blank(self._unexplained, which, corners[which, number].astype(int), piece, self._margin)
        flat = self._unexplained.reshape(len(self._frames), -1)
        changed = np.array([np.count_nonzero(row) for row in flat > self._stage.tolerances.fidelity_threshold])
        kept = np.maximum(1 - changed / np.maximum(flat.shape[1] - covered, 1), 0)
        noise = np.minimum(flat[:, ::NOISE_STRIDE].mean(axis=1), MAX_NOISE)
        changes, at_goal = self._find_changes(self._stage.threshold + NOISE_ALLOWANCE * noise)
        track, copies = (self._corners + anchors) / self._cell
        if not pieces[0].is_sure:
            # The ground under the agent never showed. If the agent is well away, something stayed behind.
            start = self._stage.centres[0] / self._cell
            copies[np.abs(track[:, 0] - start).max(axis=1) > LEFT_START, 0] = start
        return Observation(track, copies, changes, at_goal, kept)

    def _excess(self, changes: Pixels) -> NDArray[np.float32]:
        return self._stage.patch_means(changes) - self._scene.allowance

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
        return which[exceeds], self._stage.patch_centres(np.stack([columns, rows], axis=1)[exceeds])

    def _noise_at(self, which: Ints, spots: Ints) -> Floats:
        x, y = self._stage.patches_at(spots).T
        return PIXEL_NOISE * (self._noise[which] + self._scene.allowance[y, x])

    def _search_changes(self) -> None:
        """Explain the strongest change as a piece, take it away, and go on to the next strongest."""
        pieces = self._scene.pieces
        faintest_copy = COPY_SALIENCE * min(piece.salience for piece in pieces)
        unsearched, which = self._unexplained.copy(), np.arange(len(self._frames))
        for _ in range(len(pieces) + SPARE_SEARCHES):
            is_in_doubt = (self._quality[0, which] < COPY_QUALITY).any(axis=1)
            which, spots = self._peaks(unsearched, which, np.where(is_in_doubt, -np.inf, faintest_copy))
            if not len(which):
                return
            noise = self._noise_at(which, spots)
            found = [piece.search(self._frames, which, spots, noise, self._max_tint) for piece in pieces]
            qualities = np.array([np.where(seen.is_there, seen.quality, -np.inf) for seen in found])
            best = np.where(np.isfinite(qualities.max(axis=0)), qualities.argmax(axis=0), -1)
            for number, seen in enumerate(found):
                rows = best == number
                self._record(number, which[rows], seen.corners[rows], seen.quality[rows])
                _blank(unsearched, which[rows], seen.corners[rows], pieces[number], self._margin)
                rows &= seen.quality >= COPY_QUALITY
                pieces[number].erase(self._frames, which[rows], seen.corners[rows])
            _blank(unsearched, which[best < 0], spots[best < 0] - pieces[0].anchor.astype(int), pieces[0], margin=0)

    def _record(self, number: int, which: Ints, corners: Ints, quality: Floats) -> None:
        all_corners = np.concatenate([self._corners[:, which, number], corners[None]])
        all_quality = np.concatenate([self._quality[:, which, number], quality[None]])
        ranks, columns = np.argsort(-all_quality, axis=0)[:2], np.arange(len(which))
        self._corners[:, which, number] = all_corners[ranks, columns]
        self._quality[:, which, number] = all_quality[ranks, columns]

    def _search_onward(self, before: Floats) -> None:
        """Other changes can crowd out a faint piece, so look also where it last was. It must still be seen there."""
        for number, piece in enumerate(self._scene.pieces):
            corners, quality = self._corners[0, :, number], self._quality[0, :, number]
            for index in np.flatnonzero(quality < COPY_QUALITY).tolist():
                last = corners[index - 1] + piece.anchor if index else before[number]
                if not np.isnan(last[0]):
                    spot = last[None].astype(int)
                    seen = piece.scrutinise(
                        self._frames, index, spot, self._noise_at(np.array([index]), spot), self._max_tint
                    )
                    if seen.is_there[0] and seen.quality[0] > quality[index] - NEARNESS_BONUS:
                        corners[index], quality[index] = seen.corners[0], seen.quality[0]

    def _find_changes(self, limits: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        """For each frame: where it has changed beyond its limit (N, 2) or NaN, and whether that is the goal."""
        which, spots = self._peaks(self._unexplained, np.arange(len(limits)), limits)
        places, at_goal = np.full((len(limits), 2), np.nan), np.zeros(len(limits), bool)
        goal = self._stage.level.goal_marker
        column, row = self._stage.patches_at(goal * self._cell)
        for index, spot in zip(which.tolist(), spots / self._cell, strict=True):
            [over] = self._excess(self._unexplained[index, None]) > limits[index]
            if np.count_nonzero(over) * self._stage.stride**2 > WIDESPREAD * self._cell.prod():
                # In so much change, something will always look like a copy.
                places[index], self._corners[1, index] = spot, np.nan
            elif not np.isnan(self._corners[0, index]).any():  # or else it is what is left of the lost piece
                places[index], at_goal[index] = spot, over[row, column] or np.abs(goal - spot).max() < NEAR_GOAL
        return places, at_goal


def _blank(changes: Pixels, which: Ints, corners: Ints, piece: Piece, margin: int) -> list[int]:
    """Zero the piece's box at each corner, in changes[which]. Returns how many pixels each took."""
    sizes, width, height = [], piece.box.width + margin, piece.box.height + margin
    for index, (x, y) in zip(which.tolist(), corners.tolist(), strict=True):
        area = changes[index, max(y - margin, 0) : y + height, max(x - margin, 0) : x + width]
        area.fill(0)
        sizes.append(area.size)
    return sizes
