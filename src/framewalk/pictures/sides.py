"""How the sides and the insides of cells look, on one lattice over a maze with thin walls."""

import math

import numpy as np

from framewalk.pictures.lattice import Lattice, Mask, Singles, mask_of
from framewalk.pictures.search import split_in_two
from framewalk.puzzles.grid import Cell
from framewalk.video import Pixels

MAX_SAMPLES = 40
"""Across a cell."""
MAX_SIDE = 720
OPEN, CLOSED = 0.36, 0.6
"""Shares of the way from an open side's look to a wall's. Between them a side could be either."""
LEAST_CONTRAST = 12.0
OWN_COLOUR = 0.4
"""Upright and lying walls may differ, as they do when shaded, if each keeps this share of the whole contrast."""
LIKE_WALL = 0.3
OFF_CENTRE = 0.28
"""As a share of a cell's inside."""


class Sides:
    """`contrast` is the distance between the floor's colour and the walls'."""

    def __init__(self, picture: Pixels, lattice: Lattice) -> None:
        self._shape = rows, cols = lattice.shape
        samples = min(lattice.x.pitch, lattice.y.pitch, MAX_SAMPLES, MAX_SIDE / max(rows, cols))
        half = max(math.ceil(samples / 2), 4)
        # With half a cell more all round, every side lies in the middle of a square.
        halves = lattice.halved().grown(1, 1, 1, 1).tiles(picture, half)
        pixels = halves.swapaxes(1, 2).reshape((2 * rows + 2) * half, (2 * cols + 2) * half, 3)
        cells = pixels[half:-half, half:-half].reshape(rows, 2 * half, cols, 2 * half, 3).swapaxes(1, 2)
        inset = round(0.4 * half)
        insides = cells[:, :, inset:-inset, inset:-inset]
        self._usual = np.median(insides, axis=(0, 1))
        self._unusual = np.linalg.norm(insides - self._usual, axis=-1)
        self._noise = float(np.median(self._unusual[:, :, ::2, ::2]))

        floor = self._usual.mean(axis=(0, 1))
        self._ways = _Way(pixels, half, floor), _Way(pixels.swapaxes(0, 1), half, floor)
        _, wall = _two_colours(np.concatenate([way.peaks for way in self._ways]), floor)
        self.contrast = math.dist(wall, floor)
        for way in self._ways:
            open_colour, own = _two_colours(way.peaks, floor)
            way.wall = own if math.dist(own, open_colour) > OWN_COLOUR * self.contrast > 0 else wall

    def wallness(self, marked: list[Cell]) -> Singles:
        """(2 rows + 1, 2 cols + 1): at each side of a cell, from 0 if it is open to 1 if it is a wall."""
        rows, cols = self._shape
        is_marked = mask_of(marked, self._shape)
        wallness = np.zeros((2 * rows + 1, 2 * cols + 1), np.float32)
        upright, lying = self._ways
        wallness[1::2, ::2], wallness[::2, 1::2] = upright.wallness(is_marked), lying.wallness(is_marked.T).T
        return wallness

    def could_be_maze(self) -> bool:
        """Whether it has outer walls, and no wall even in its usual cell, as it would on too coarse a lattice."""
        if self.contrast < max(LEAST_CONTRAST, 2.5 * self._noise):
            return False
        return all(
            way.is_enclosed() and way.gaps(usual).mean(axis=0).min() > 0.55
            for way, usual in zip(self._ways, (self._usual, self._usual.swapaxes(0, 1)), strict=True)
        )

    def is_centred(self, cell: Cell) -> bool:
        """Whether what is drawn on a cell, if anything, lies about its middle."""
        unusual = self._unusual[cell]
        spots = np.argwhere(unusual > 3 * self._noise + LEAST_CONTRAST)
        return len(spots) < 4 or bool(np.abs((spots.mean(axis=0) + 0.5) / len(unusual) - 0.5).max() < OFF_CENTRE)

    def odd_cells(self) -> list[Cell]:
        """Those on which something is drawn."""
        misfit = np.sqrt((self._unusual**2).mean(axis=(2, 3)))
        return [(row, col) for row, col in np.argwhere(misfit > 2.2 * np.median(misfit) + LEAST_CONTRAST).tolist()]

    def lined_cells(self) -> list[Cell]:
        """Those that something like a wall reaches into."""
        depth = max(self._unusual.shape[2] // 4, 1)
        rims = [
            view[:, :, part].mean(axis=2).max(axis=2)
            for view in (self._unusual, self._unusual.swapaxes(2, 3))
            for part in (slice(depth), slice(-depth, None))
        ]
        is_lined = np.max(rims, axis=0) > 0.6 * self.contrast + 2 * self._noise
        return [(row, col) for row, col in np.argwhere(is_lined).tolist()]


def _two_colours(colours: Singles, floor: Singles) -> tuple[Singles, Singles]:
    """Of colours (N, 3) in two groups: that of the one more like the floor, and that of the other."""
    is_second = split_in_two(colours)
    groups = [np.median(colours[is_second == kind], axis=0) for kind in set(is_second.tolist())]
    groups.sort(key=lambda colour: math.dist(colour, floor))
    return groups[0], groups[-1]


class _Way:
    """The upright sides. For the lying ones, pass the pixels transposed."""

    wall: Singles

    def __init__(self, pixels: Singles, half: int, floor: Singles) -> None:
        self._half, self._floor = half, floor
        rows, inset = pixels[half:-half], round(0.45 * half)
        self._sections = rows.reshape(len(rows) // (2 * half), 2 * half, -1, 2 * half, 3)[:, inset:-inset].mean(axis=1)
        """Across each side, averaged along the middle of it: (rows, cols + 1, samples, 3)."""
        middles = self._sections[:, 1:-1, self._around(0.09)]
        middles = middles.reshape(-1, *middles.shape[2:])
        self.peaks = middles[np.arange(len(middles)), np.linalg.norm(middles - floor, axis=2).argmax(axis=1)]
        """Of each inner side, the colour that is least like the floor, (N, 3)."""

    def _around(self, share: float) -> slice:
        """The samples of a section that are within this share of half a cell from the side."""
        reach = max(round(share * self._half), 1)
        return slice(self._half - reach, self._half + reach)

    def gaps(self, colours: Singles) -> Singles:
        """How far each colour (..., 3) is from the walls', where the floor's is at 1."""
        to_floor = self._floor - self.wall
        contrast = float(np.linalg.norm(to_floor)) + 1e-3
        along = (colours - self.wall) @ to_floor / contrast**2
        aside = np.linalg.norm(colours - self.wall - along[..., None] * to_floor, axis=-1) / contrast
        # A thicker line goes past the usual one's colour, and is no less a wall.
        return np.hypot(along.clip(0), aside)

    def is_enclosed(self) -> bool:
        """Whether both outer walls are there, but for doors. They may be thicker than the others, or half shown."""
        is_wall = self.gaps(self._sections[:, [0, -1], self._around(0.3)]).min(axis=2) < 0.6
        return bool(is_wall.mean(axis=0).min() >= 0.5)

    def wallness(self, is_marked: Mask) -> Singles:
        """(rows, cols + 1)."""
        gaps, middle = self.gaps(self._sections), self._around(0.09)
        nearest = gaps[:, :, middle].min(axis=2)
        # Grid lines or seams make an open side look a little like a wall, so both looks are learnt.
        inner = nearest[:, 1:-1]
        # However few the open sides are, they are those that come nearest to the floor.
        is_open = inner > (0.5 * np.median(inner[inner > 0.45]) if inner.max() > 0.45 else 0.5)
        open_gap = float(np.median(inner[is_open])) if is_open.any() else 1.0
        wall_gap = 0.0 if is_open.all() else float(np.median(inner[~is_open]))

        # So does a mark that is painted up to the side.
        near = self._around(0.35)
        paint = np.minimum(gaps[:, :, near.start - 1], gaps[:, :, near.stop])
        beside = np.minimum(gaps[:, :, middle.start - 1], gaps[:, :, middle.stop])
        touches_mark = np.pad(is_marked, [(0, 0), (1, 0)]) | np.pad(is_marked, [(0, 0), (0, 1)])
        is_painted = touches_mark & (beside < 1.2 * paint + 0.05)
        limits = np.where(is_painted & (paint > LIKE_WALL), np.minimum(paint, open_gap), open_gap)
        shares = (limits - nearest) / np.maximum(limits - wall_gap, 0.2)
        # Beside paint of the walls' own colour, only the far half of a wall shows that it is there.
        is_whole = gaps[:, :, self._half - 1 : self._half + 1].max(axis=2) <= LIKE_WALL
        is_whole &= nearest < 0.5 * paint + 0.08
        return np.where(is_painted & (paint <= LIKE_WALL) & ~is_whole, shares.clip(max=(OPEN + CLOSED) / 2), shares)
