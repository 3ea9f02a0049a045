"""Which of a lattice's cells belong to the board, once it is known which look like walls."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from framewalk.pictures.lattice import Lattice, Mask
from framewalk.pictures.margins import Area

SIDES = range(4)
"""Left, top, right and bottom."""
FEWEST = 3

Line = tuple[slice, slice]


@dataclass(frozen=True)
class Window:
    """A rectangle of a lattice's cells."""

    area: Area
    shape: tuple[int, int]
    """Of the whole lattice."""

    @property
    def cells(self) -> Line:
        left, top, right, bottom = self.area
        return slice(max(top, 0), bottom), slice(max(left, 0), right)

    @property
    def mask(self) -> Mask:
        mask = np.zeros(self.shape, bool)
        mask[self.cells] = True
        return mask

    def of(self, lattice: Lattice) -> Lattice:
        """Its own cells alone."""
        (rows, cols), (left, top, right, bottom) = self.shape, self.area
        return lattice.grown(-left, -top, right - cols, bottom - rows)

    def edge(self, side: int, offset: int = 0) -> Line:
        """Its line of cells on a side, or the one `offset` further out. That may be empty."""
        left, top, right, bottom = self.area
        at = (left - offset, top - offset, right - 1 + offset, bottom - 1 + offset)[side]
        line = slice(at, at + 1) if at >= 0 else slice(0, 0)
        return (line, slice(left, right)) if side % 2 else (slice(top, bottom), line)

    def moved(self, side: int, outwards: int) -> "Window":
        edges = list(self.area)
        edges[side] += outwards if side > 1 else -outwards
        return Window(Area(*edges), self.shape)

    def with_ring(self) -> "Window":
        return self.moved(0, 1).moved(1, 1).moved(2, 1).moved(3, 1)

    def trimmed(self, is_spare: Callable[[Line], object], is_marked: Mask) -> "Window":
        """Without the spare lines on its sides. A line with a mark stays."""
        for side in SIDES:
            line = self.edge(side)
            if self.area.size[side % 2] > FEWEST and not is_marked[line].any() and is_spare(line):
                return self.moved(side, -1).trimmed(is_spare, is_marked)
        return self


def reached(window: Window, walls: Mask, is_marked: Mask) -> Mask:
    """The cells that can be walked to from a mark."""
    regions = ndimage.label(~walls & window.mask)[0]
    return np.isin(regions, regions[is_marked])


def walled_window(game: str, panel: Window, walls: Mask, is_doubtful: Mask, is_marked: Mask) -> Window:
    window = _close_walls(panel, walls, is_doubtful, is_marked)
    # A page may look like floor. A way round the outside of a maze with doors is not meant as a route.
    inner = window.trimmed(lambda line: not walls[line].any(), is_marked)
    return inner if game == "maze" and all(walls[inner.edge(side)].mean() > 0.6 for side in SIDES) else window


def _close_walls(window: Window, walls: Mask, is_doubtful: Mask, is_marked: Mask) -> Window:
    """End the window on the outer walls, where the picture has them."""
    rows, cols = window.shape
    whole = Window(Area(0, 0, cols, rows), window.shape)
    is_reached = reached(whole, walls | is_doubtful, is_marked)
    if not any(is_reached[whole.edge(side)].any() for side in SIDES):
        [(down, across)] = ndimage.find_objects(is_reached.astype(int))
        starts = np.minimum(window.area[:2], (across.start, down.start)).tolist()
        window = Window(Area(*starts, *np.maximum(window.area[2:], (across.stop, down.stop)).tolist()), window.shape)
    for side in (*SIDES, *SIDES):
        if walls[window.edge(side)].all():
            continue
        for offset in range(1, 4):
            line = window.edge(side, offset)
            if not walls[line].size or is_doubtful[line].mean() > 0.5:
                break
            if (walls & ~is_doubtful)[line].mean() > 0.9:
                window = window.moved(side, offset)
                break
    is_near = ndimage.binary_dilation(reached(window, walls, is_marked), np.ones((3, 3), bool))
    return window.trimmed(lambda line: not is_near[line].any() and not 0.3 < walls[line].mean() < 1, is_marked)


def ways_to_grow(inner: Window) -> list[Window]:
    """`inner` with up to two more lines on each side, within its lattice. The smallest come first."""
    (rows, cols), (left, top, right, bottom) = inner.shape, inner.area
    steps = sorted(np.ndindex(*np.minimum((left, top, cols - right, rows - bottom), 2) + 1), key=sum)
    return [Window(Area(*(inner.area + np.multiply(step, (-1, -1, 1, 1))).tolist()), inner.shape) for step in steps]
