"""Sorting a lattice's cells into two kinds of tile, and those that are of neither."""

from collections.abc import Sequence

import numpy as np

from framewalk.pictures.lattice import Lattice, Mask, Singles
from framewalk.pictures.search import split_in_two
from framewalk.puzzles.board import Floats
from framewalk.puzzles.grid import Cell
from framewalk.video import Pixels

SIDE = 10
"""Samples across a cell. The outermost are left out, because neighbours bleed into them."""
BETWEEN = 0.3
"""A cell that is this share of the way to the other kind could be either."""
LEAST_GAP = 6.0
CHEQUERED = 0.8


class Tiles:
    """The two kinds are learnt from the cells `examples`. Masks are (rows, cols), and colour distances are RMS."""

    def __init__(self, picture: Pixels, lattice: Lattice, examples: Mask) -> None:
        self.looks = lattice.tiles(picture, SIDE)[:, :, 1:-1, 1:-1].copy()
        """(rows, cols, h, w, 3)."""
        self._is_shown = _shown(picture, lattice)
        self._learn(examples)
        # A chequered floor is one kind, even where its two tones are the plainest difference.
        is_odd = np.indices(lattice.shape).sum(axis=0) % 2 == 1
        if _is_chequered(self.is_second[examples], is_odd[examples]):
            self._even_out(np.ones_like(is_odd), is_odd, examples)
            return
        for kind in (False, True):
            odd, even = (self.looks[examples & (self.is_second == kind) & parity] for parity in (is_odd, ~is_odd))
            if min(len(odd), len(even)) > 3:
                step = np.median(odd, axis=0) - np.median(even, axis=0)
                if np.abs(step).mean() > 2 + 2 * np.median(np.abs(odd - np.median(odd, axis=0))):
                    self._even_out(self.is_second == kind, is_odd, examples)

    def _even_out(self, cells: Mask, is_odd: Mask, examples: Mask) -> None:
        """Give the odd ones of those cells the tone of the even ones, and learn again."""
        odd, even = (np.median(self.looks[examples & cells & parity], axis=0) for parity in (is_odd, ~is_odd))
        self.looks[cells & is_odd] -= odd - even
        self._learn(examples)

    def _learn(self, examples: Mask) -> None:
        looks = self.looks[examples]
        is_second = split_in_two(looks.reshape(len(looks), -1))
        for _ in range(2):
            groups = [looks[is_second == kind] if (is_second == kind).any() else looks for kind in (False, True)]
            self.means: Singles = np.stack([np.median(group, axis=0) for group in groups])
            """The tile of each kind, (2, h, w, 3)."""
            step = self.means[1] - self.means[0]
            shares = self._mean((self.looks - self.means[0]) * step) / (self._mean(step**2) + 1e-6)
            is_second = shares[examples] > 0.5
        self.is_second: Mask = shares > 0.5
        self.rarer = int(min(is_second.sum(), (~is_second).sum()))
        self.gap = float(np.sqrt((step**2).mean()))
        drift = np.abs(shares - self.is_second)  # along the way to the other kind
        self.misfit = np.sqrt(self._mean((self.looks - self.means[self.is_second.astype(int)]) ** 2))
        usual = float(np.median(self.misfit[examples]))
        groups = [self.misfit[examples & (self.is_second == kind)] for kind in (False, True)]
        self.noise = np.array([np.median(group) if len(group) > 2 else usual for group in groups])
        """Of each kind, the usual misfit."""
        allowed = 1.8 * self.noise + max(5, 0.22 * self.gap)
        is_alike = self.misfit <= allowed[self.is_second.astype(int)]
        self.is_clear: Mask = is_alike & ((drift < BETWEEN) | (np.abs(shares - 0.5) > 0.5))
        self.has_two_kinds = self.gap > max(LEAST_GAP, 0.5 * usual) and (
            np.quantile(drift[examples], 0.75) < BETWEEN / 1.5
        )

    def _mean(self, values: Singles) -> Singles:
        """Over each cell's samples that lie in the picture."""
        return (values.mean(axis=-1) * self._is_shown).sum(axis=(2, 3)) / self._is_shown.sum(axis=(2, 3)).clip(1)

    def differ(self, first: Mask, second: Mask) -> bool:
        """Whether two groups of cells look different, on the whole."""
        if not first.any() or not second.any():
            return False
        step = np.median(self.looks[first], axis=0) - np.median(self.looks[second], axis=0)
        return bool(np.sqrt((step**2).mean()) > LEAST_GAP)

    def has_two_looks(self, cells: Mask) -> bool:
        """Whether these cells fall into two distinct colours, otherwise than as a chequerboard does."""
        colours = self.looks[cells].mean(axis=(1, 2))
        if len(colours) < 10:
            return False
        is_second = split_in_two(colours)
        if is_second.sum() in (0, len(colours)) or _is_chequered(is_second, np.argwhere(cells).sum(axis=1) % 2 == 1):
            return False
        means = np.stack([colours[~is_second].mean(axis=0), colours[is_second].mean(axis=0)])
        gap, scatter = (np.sqrt(np.mean(v**2)) for v in (means[1] - means[0], colours - means[is_second.astype(int)]))
        return bool(gap > max(LEAST_GAP, 6 * scatter))

    def differ_inside(self) -> bool:
        """Whether the kinds differ away from their sides, as cells with and without a thin wall do not."""
        step = np.abs(self.means[1] - self.means[0]).mean(axis=2)
        return bool(step[1:-1, 1:-1].max() > 0.2 * step.max())

    def is_bare(self, cell: Cell) -> bool:
        """Whether nothing is drawn on a cell."""
        return bool(self.is_clear[cell] and self.misfit[cell] < 1.5 * self.noise[int(self.is_second[cell])] + 2)

    def _showing(self, cell: Cell, kind: bool) -> Mask:
        """Which samples (h, w) of a cell show the tile of this kind."""
        gaps = np.sqrt(((self.looks[cell] - self.means[int(kind)]) ** 2).mean(axis=-1))
        return gaps < 1.5 * self.noise[int(kind)] + max(6, 0.15 * self.gap)

    def offset(self, cell: Cell, floor: bool) -> Floats | None:
        """How far what is drawn on a cell is from its middle, (2,) in cells. None if only the floor shows."""
        is_drawn = ~self._showing(cell, floor)
        is_new = is_drawn & ~self._showing(cell, not floor)
        spots = np.argwhere(is_new if is_new.sum() > 0.3 * is_drawn.sum() else is_drawn)
        return (spots.mean(axis=0) + 0.5) / len(is_drawn) - 0.5 if len(spots) else None

    def backdrop(self, cells: Sequence[Cell]) -> float:
        """What shows around the things on these cells: from -1, only the first kind, to 1, only the second."""
        # A piece's own colours may be like either kind, so its middle does not count.
        is_rim = np.hypot(*(np.indices(self.looks.shape[2:4]) - (SIDE - 3) / 2)) > 0.33 * SIDE
        first, second = np.array(
            [[self._showing(cell, kind)[is_rim] for cell in cells] for kind in (False, True)], bool
        )
        return float((second.sum() - first.sum()) / ((first ^ second).sum() + 8))


def _is_chequered(is_second: Mask, is_odd: Mask) -> bool:
    agreement = float((is_second == is_odd).mean())
    return max(agreement, 1 - agreement) > CHEQUERED and len(is_odd) > 12


def _shown(picture: Pixels, lattice: Lattice) -> Mask:
    """(rows, cols, h, w)."""
    inside = []
    for axis, length in zip((lattice.y, lattice.x), picture.shape, strict=False):
        places = axis.start + axis.pitch * (np.arange(axis.count)[:, None] + (np.arange(1, SIDE - 1) + 0.5) / SIDE)
        inside.append((places > 0.04 * axis.pitch) & (places < length - 0.04 * axis.pitch))
    return inside[0][:, None, :, None] & inside[1][None, :, None, :]
