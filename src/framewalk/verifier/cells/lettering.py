"""Symbols that differ only in fine detail, such as numbers on tiles of one colour. They are read at a finer size."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from framewalk.puzzles.board import Floats
from framewalk.verifier.cells.board import sample
from framewalk.verifier.cells.looks import SOFTNESS, rival_shares, squared_gaps
from framewalk.verifier.pixels import Ints, Mask, Singles
from framewalk.video import Pixels, halve, resize

SURVEY = 48
"""In pixels a cell, to find what differs."""
RIM = 6
"""Of those pixels. The edges of a cell are left out: they differ with its place on the board."""
MIDDLE = slice(8, -8)
"""Of what is left. Lettering stands there, and a pattern at the edges is none."""
FINE = 0.35
"""A difference is one of detail if less than this share of it is left at a few pixels a cell."""
SIDE = 16
BLURS = (1.0, 2.0, 3.0)
"""These two are in the pixels at which lettering is read."""
SLACK = 0.085
"""In cells: how far from its place it may be."""
HALF_PIXELS = ((0, 1), (1, 0), (1, 1))
LEAST_DETAIL = 12.0
PLAIN_FACE, LEAST_PRINTED = 0.65, 4
"""Where this many symbols have this share of their face in one colour, the rest is lettering, whatever that colour."""
PLAINLY, OVERSHOT = 0.6, 1.6
"""A label that has gone further than this past a rival is not that either."""
DOUBTED = 0.06
"""A label is compared with the others once its squared gap is this share of that to the nearest of them."""
GRAINS = np.array([2, 3, 6, 9], np.float32)
"""By blur, in 0..255 as a root mean square: labels that differ by less are not told apart."""
FADED = 0.6
"""Compression and blur take much of a thin stroke's contrast, so its loss counts only so much."""


class Lettering:
    """`look_alikes` (K, K) are the pairs that differ only in `window`: a corner (x, y) and a side, in cells."""

    def __init__(self, looks: list[Pixels]) -> None:
        self.looks = looks
        small = np.stack([resize(look, SURVEY, SURVEY)[RIM:-RIM, RIM:-RIM] for look in looks]).astype(np.float32)
        count, side = small.shape[:2]
        pooled = resize(small.reshape(-1, side, 3), side // 9, count * side // 9).reshape(count, -1)
        greys = small @ np.array([0.299, 0.587, 0.114], np.float32)
        whole, coarse, in_grey = (squared_gaps(*[rows.reshape(count, -1)] * 2) for rows in (small, 9 * pooled, greys))
        self.look_alikes: Mask = (coarse < FINE * whole) & (in_grey > side * LEAST_DETAIL**2) & (15 * in_grey > whole)
        np.fill_diagonal(self.look_alikes, False)
        in_middle = squared_gaps(*[greys[:, MIDDLE, MIDDLE].reshape(count, -1)] * 2)
        self.same_tiles: Mask = self.look_alikes & (in_middle > 0.8 * in_grey)
        """The look-alikes that differ only in the middle, (K, K)."""
        ink = np.abs(greys - np.median(greys, axis=(1, 2), keepdims=True))
        is_printed = (ink < LEAST_DETAIL).mean(axis=(1, 2)) > PLAIN_FACE
        is_printed &= ink[:, MIDDLE, MIDDLE].max(axis=(1, 2)) > 5 * LEAST_DETAIL
        is_printed &= is_printed.sum() >= LEAST_PRINTED
        self.is_numbered: Mask = is_printed | (self.look_alikes.sum(axis=1) >= LEAST_PRINTED - 1)
        self.is_numbered &= self.is_numbered.sum() >= LEAST_PRINTED
        self.is_read: Mask = self.look_alikes.any(axis=1) | is_printed
        to_alikes = np.where(self.look_alikes, whole, np.inf)
        self.ink = (ink * ink).sum(axis=(1, 2)) / SURVEY**2
        """Of each symbol: the mean squared gap to the same with nothing on it."""
        self.corner, self.side = np.zeros(2), 1.0
        if self.is_read.any():
            gaps = np.where(
                self.look_alikes.any(axis=1)[:, None, None], np.abs(greys - greys[to_alikes.argmin(axis=1)]), ink
            )[self.is_read]
            left, top, width, height = cv2.boundingRect(
                (gaps > 0.4 * gaps.max(axis=(1, 2), keepdims=True)).any(axis=0).view(np.uint8)
            )
            self.side = min(max(width + 4, height + 4, SURVEY / 3), side) / SURVEY
            self.corner = (np.array([left + width / 2, top + height / 2]) + RIM) / SURVEY - self.side / 2

    @property
    def finest_cell(self) -> float:
        """In pixels: a cell that is this wide shows all of the lettering that is read."""
        return SIDE / self.side if self.is_read.any() else 0


class LetterReader:
    """For frames whose cells are `cell` (2,) pixels."""

    def __init__(self, lettering: Lettering, cell: Floats) -> None:
        self._side = side = min(SIDE, max(round(lettering.side * float(cell.min())), 2))
        self._step = lettering.side / side
        slack = round(SLACK / self._step)
        self._corner, self._span = lettering.corner - slack * self._step, side + 2 * slack
        size = np.maximum(np.rint(cell), 1)
        cuts = [self.cut(resize(look, *size.astype(int).tolist()), np.zeros(2), size) for look in lettering.looks]
        sharp, inner = self._greys(np.stack(cuts)), np.s_[slack : slack + side]
        blurred = [sharp, *([cv2.GaussianBlur(grey, (0, 0), blur * side / SIDE) for grey in sharp] for blur in BLURS)]
        labels = _centred(np.array(blurred)[..., inner, inner].reshape(len(blurred), len(cuts), -1))
        self._labels = np.pad(labels, [(0, 0), (0, 1), (0, 0)])
        """By blur and symbol, and last a label with nothing on it."""
        self._apart = np.stack([squared_gaps(own, own) for own in self._labels])
        self._rivals = np.column_stack([lettering.look_alikes, np.ones(len(cuts), bool)])
        self._least_apart = np.where(self._rivals, self._apart[:, :-1], np.inf).min(axis=2)

    def cut(self, frame: Pixels, corner: Floats, cell: Floats) -> Pixels:
        """The label, with its slack and at twice its size, of a cell with that corner (2,) and size (2,) in a frame."""
        return sample(frame, corner + self._corner * cell, self._step * cell / 2, (2 * self._span,) * 2)

    def _greys(self, labels: Pixels) -> Singles:
        """(M, span, span). Compression keeps a stroke far better in brightness than in colour."""
        stacked = halve(cv2.cvtColor(labels.reshape(-1, 2 * self._span, 3), cv2.COLOR_RGB2GRAY)).astype(np.float32)
        return cv2.GaussianBlur(stacked, (3, 3), SOFTNESS * self._side / SIDE).reshape(
            len(labels), self._span, self._span
        )

    def read(self, labels: Pixels, expected: Ints) -> Singles:
        """For labels (M, s, s, 3): the share in each of every look-alike, and last of no lettering, (M, K + 1)."""
        seen = self._at_each_shift(labels)
        own = self._labels[:, expected].transpose(1, 2, 0)
        nearest = np.square(own).sum(axis=1)[:, None] - 2 * seen @ own + np.einsum("msd,msd->ms", seen, seen)[..., None]
        is_doubted = (
            nearest.min(axis=(1, 2)) > DOUBTED * self._least_apart[nearest.min(axis=1).argmin(axis=1), expected]
        )
        shares = np.zeros((len(labels), self._labels.shape[1]), np.float32)
        if is_doubted.any():
            # A small digit that is half a pixel off may be more like another.
            halves = [self._at_each_shift(np.roll(labels[is_doubted], half, axis=(1, 2))) for half in HALF_PIXELS]
            shares[is_doubted] = self._rival_shares(np.hstack([seen[is_doubted], *halves]), expected[is_doubted])
        return shares

    def _at_each_shift(self, labels: Pixels) -> Singles:
        shifted = sliding_window_view(self._greys(labels), (self._side,) * 2, axis=(1, 2))
        return _centred(shifted.reshape(len(labels), -1, self._side**2))

    def _rival_shares(self, seen: Singles, expected: Ints) -> Singles:
        """`seen` are the labels at each shift, (M, shifts, D)."""
        count, known, each = len(seen), self._labels.shape[1], np.arange(len(seen))
        seen = seen.reshape(-1, self._side**2)
        gaps = squared_gaps(seen, self._labels.reshape(-1, self._side**2)).reshape(count, -1, known)
        # Every symbol is tried at the one shift and blur at which any of them fits best.
        is_candidate = (self._rivals[expected] | (np.arange(known) == expected[:, None]))[:, None, :-1]
        aligned = np.where(is_candidate, gaps[..., :-1], np.inf).min(axis=2).argmin(axis=1)
        gaps, apart = gaps[each, aligned], self._apart[blurs := aligned % len(self._labels), expected]
        shares = (
            rival_shares(gaps[each, expected, None], gaps, apart, (GRAINS[blurs, None] * self._side) ** 2, PLAINLY)
            * self._rivals[expected]
        )
        shares[shares > OVERSHOT] = 0
        shares[:, -1] *= FADED
        return shares


def _centred(rows: Singles) -> Singles:
    return rows - rows.mean(axis=-1, keepdims=True)
