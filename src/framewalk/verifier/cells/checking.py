"""Is what is left over of a frame another symbol, something foreign, or a mere blemish?"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.cells.board import Lattice, to_boards
from framewalk.verifier.cells.comparing import Comparison
from framewalk.verifier.cells.lettering import Lettering, LetterReader
from framewalk.verifier.cells.looks import Looks, rival_shares, squared_gaps
from framewalk.verifier.pixels import Ints, Mask, Singles
from framewalk.video import Pixels

SHOWN = 0.4
"""Another symbol is in a cell once this share of it shows. An afterimage has less, and two answers in one have more."""
BLURRED, PLAINLY_MOVING = 0.9, 0.55
"""A piece on the move is drawn less surely. Another symbol counts for less in it, and must account for more."""
LEFT_BEHIND, FAR_BETTER = 0.2, 0.15
"""A cell of a slide is at rest if it is off by this share of its change, and a symbol leaves this share of that."""
PATCH = 0.34
"""In cells: the side of the square over which foreign colours are averaged."""
LEAST_CONTRAST = 60.0
COARSE_INK = 0.15
"""Of lettering's squared gaps, about this share is left at the size at which the play is followed."""
FOREIGN = -1


@dataclass(frozen=True)
class Findings:
    """For each cell of N frames, (N, cells)."""

    comparison: Comparison
    shares: Singles
    """How much of another symbol plainly shows there."""
    rivals: Ints
    """Its number, or FOREIGN."""
    is_wrong: Mask


class _Thing(NamedTuple):
    """What a cell holds in some frame, or a piece that has left it."""

    frame: int
    cell: int
    symbol: int
    other_end: int
    """What it is turning into, or from. That is no rival."""
    place: tuple[float, float]
    """Its row and column."""
    is_moving: bool


class Checker:
    """`lattice` is that of the frames, and `scene_change` the tolerance of that name."""

    def __init__(self, looks: Looks, lettering: Lettering, lattice: Lattice, scene_change: float) -> None:
        self._looks, self._lettering, self._lattice = looks, lettering, lattice
        self._letters = LetterReader(lettering, lattice.cell) if lettering.is_read.any() else None
        to_alikes = np.where(lettering.look_alikes, looks.apart, np.inf).min(axis=1)
        self._least_errors = (SHOWN / 2) ** 2 * np.minimum(
            to_alikes, COARSE_INK * looks.vectors.shape[1] * lettering.ink
        )
        """By symbol: a cell that is off by less cannot have other lettering."""
        self._noise = looks.noise / 8
        self._patch = max(round(PATCH * looks.side), 1)
        means = [cv2.blur(look, (self._patch,) * 2) for look in looks.vectors.reshape(-1, looks.side, looks.side, 3)]
        self._limit = scene_change * max(float(np.ptp(means, axis=0).max()), LEAST_CONTRAST)

    def __call__(self, comparison: Comparison, frames: Pixels, cameras: Floats) -> Findings:
        """`cameras` (N, 3, 3) lead from the board's pixels to those of each frame's straightened board."""
        shares = self._rivals_in_cells(comparison)
        pieces = list(self._pieces(comparison))
        for things, own in (
            self._rivals_of_pieces(comparison, pieces),
            self._read(comparison, pieces, frames, cameras),
        ):
            for thing, row in zip(things, own, strict=True):
                np.maximum(shares[thing[:2]], row, out=shares[thing[:2]])
        plainest, rivals = shares.max(axis=2), np.full(comparison.errors.shape, FOREIGN)
        is_shown = shares[..., :-1] > SHOWN
        if (is_named := is_shown.any(axis=2)).any():
            rivals[is_named] = np.where(is_shown, comparison.sight.gaps, np.inf)[is_named].argmin(axis=1)
        return Findings(comparison, plainest, rivals, (plainest > SHOWN) | self._foreign(comparison))

    def _rivals_in_cells(self, comparison: Comparison) -> Singles:
        """The share of each symbol in each cell that no piece sweeps, (N, cells, K + 1). The last is no symbol."""
        drawn, looks, weights = comparison.drawn, self._looks, comparison.sight.weights
        apart = looks.apart[drawn.symbols]
        is_special = drawn.is_fading if weights is None else drawn.is_fading | (weights.min(axis=2) == 0)
        own_weights = None if weights is None else weights[is_special]
        apart[is_special] = squared_gaps(drawn.cells[is_special], looks.vectors, own_weights)
        shares = rival_shares(comparison.errors[..., None], comparison.sight.gaps, apart, self._noise)
        # A cell that fades is ahead of its move's other cells, or behind them, by a share of the whole fade.
        fading = np.nonzero(drawn.is_fading)
        whole_way = looks.apart[drawn.symbols[fading], drawn.coming[fading]] + self._noise
        for end in ((*fading, symbols[fading]) for symbols in (drawn.symbols, drawn.coming)):
            shares[end] *= drawn.leverage[fading] * np.sqrt((apart[end] + self._noise) / whole_way)
        shares[self._lettering.look_alikes[drawn.nearer] | drawn.is_swept[..., None]] = 0
        for at_rest in self._at_rest(comparison):
            shares[at_rest] = 1
        return np.pad(shares, [(0, 0), (0, 0), (0, 1)])

    def _at_rest(self, comparison: Comparison) -> Iterator[tuple[int, int, int]]:
        """The frame, cell and symbol wherever a cell is plainly at one end of a move that is half made.

        A faint piece that stays behind, or is gone, barely spoils the fit of the whole move.
        """
        drawn, apart = comparison.drawn, self._looks.apart
        for frame, pose in enumerate(comparison.poses):
            for step, phase, is_sliding, *_ in (it for it in pose.moving if it.step.span):
                for cell in step.slide[1].tolist() if is_sliding else step.cells:
                    old, new = drawn.symbols.item(frame, cell), drawn.coming.item(frame, cell)
                    change = apart[old, new] if old != new else apart[step.changes[0][1:]]
                    if (error := comparison.errors.item(frame, cell)) > LEFT_BEHIND * change:
                        ends = [old] * (phase > SHOWN) + [new] * (phase < 1 - SHOWN)
                        gaps = comparison.sight.gaps[frame, cell] + self._looks.noise / 4
                        yield from ((frame, cell, end) for end in ends if gaps[end] < FAR_BETTER * error)

    def _pieces(self, comparison: Comparison) -> Iterator[_Thing]:
        """Each piece that slides: as what it was, and as what it will be."""
        drawn, columns = comparison.drawn, self._looks.columns
        for frame, pose in enumerate(comparison.poses):
            for step, phase, is_sliding, *_ in pose.moving:
                for (a, b), (c, d) in step.move.slides if is_sliding else ():
                    ends = int(drawn.symbols[frame, a * columns + b]), int(drawn.coming[frame, c * columns + d])
                    place = a + phase * (c - a), b + phase * (d - b)
                    for symbol, other_end in {ends, ends[::-1]}:
                        yield _Thing(frame, a * columns + b, symbol, other_end, place, True)

    def _rivals_of_pieces(self, comparison: Comparison, pieces: list[_Thing]) -> tuple[list[_Thing], Singles]:
        """As in a cell, but where the piece is: (pieces, K + 1)."""
        looks, side = self._looks, self._looks.side
        if not pieces:
            return [], np.zeros(0, np.float32)
        boards = to_boards(comparison.residuals, side, looks.columns)
        corners = np.rint(side * np.array([piece.place for piece in pieces])).astype(int).tolist()
        errors = np.stack(
            [boards[p.frame, y : y + side, x : x + side] for p, (y, x) in zip(pieces, corners, strict=True)]
        )
        errors, symbols = errors.reshape(len(pieces), -1), [piece.symbol for piece in pieces]
        gaps = squared_gaps(errors + looks.vectors[symbols], looks.vectors)
        shares = rival_shares(
            np.square(errors).sum(axis=1, keepdims=True), gaps, looks.apart[symbols], self._noise, PLAINLY_MOVING
        )
        shares[self._lettering.look_alikes[symbols]] = shares[range(len(pieces)), [p.other_end for p in pieces]] = 0
        return pieces, np.pad(BLURRED * shares, [(0, 0), (0, 1)])

    def _read(
        self, comparison: Comparison, pieces: list[_Thing], frames: Pixels, cameras: Floats
    ) -> tuple[list[_Thing], Singles]:
        """The same by their lettering, of the pieces and of each cell whenever it has come to be more or less off."""
        looks, drawn, lettering, lattice = self._looks, comparison.drawn, self._lettering, self._lattice
        if self._letters is None:
            return [], np.zeros(0, np.float32)
        least_errors = np.minimum(self._least_errors[drawn.symbols], self._least_errors[drawn.coming])
        is_off, last_read = (comparison.errors > least_errors) & ~drawn.is_swept, dict[tuple[int, ...], float]()
        things = [piece for piece in pieces if piece.symbol == piece.other_end]
        for frame, cell in np.argwhere(is_off).tolist():
            ends = int(drawn.symbols[frame, cell]), int(drawn.coming[frame, cell])
            error = comparison.errors.item(frame, cell)
            if abs(error - last_read.get((cell, *ends), 0)) <= least_errors.item(frame, cell):
                continue
            last_read[cell, *ends] = error
            symbol, other_end = ends if drawn.nearer[frame, cell] == ends[0] else ends[::-1]
            things.append(_Thing(frame, cell, symbol, other_end, divmod(cell, looks.columns), symbol != other_end))
        is_hidden = comparison.sight.hides_middles()
        if not (things := [it for it in things if lettering.is_read[it.symbol] and not is_hidden[it[:2]]]):
            return [], np.zeros(0, np.float32)
        in_frames, _, symbols, other_ends, places, is_moving = map(np.array, zip(*things, strict=True))
        middles = np.column_stack([(places[:, ::-1] + 0.5) * looks.side - 0.5, np.ones(len(things))])
        seen = np.einsum("nij,nj->ni", cameras[in_frames], middles)
        sizes = lattice.cell * cameras[in_frames].diagonal(axis1=1, axis2=2)[:, :2] / seen[:, 2:]
        corners = lattice.corner + (seen[:, :2] / seen[:, 2:] + 0.5) / looks.side * lattice.cell - sizes / 2
        labels = np.stack(
            [self._letters.cut(frames[f], *box) for f, *box in zip(in_frames, corners, sizes, strict=True)]
        )
        shares = self._letters.read(labels, symbols)
        shares[range(len(things)), other_ends] = shares[is_moving, -1] = 0
        return things, shares

    def _foreign(self, comparison: Comparison) -> Mask:
        """The cells with a patch whose colour is far from all that is drawn about it."""
        side, is_foreign = self._looks.side, np.zeros(comparison.errors.shape, bool)
        for frame in np.flatnonzero(comparison.errors.max(axis=1) > (self._limit * self._patch) ** 2).tolist():
            excess = comparison.excess(frame)
            rows, columns = np.nonzero(np.minimum(excess, cv2.blur(excess, (self._patch,) * 2)) > self._limit)
            is_foreign[frame, rows // side * self._looks.columns + columns // side] = True
        return is_foreign
