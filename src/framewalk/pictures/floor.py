"""Which of two kinds of tile is walked on. No one sign is enough, so they vote."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from framewalk.pictures.extent import SIDES, Window, reached, walled_window
from framewalk.pictures.lattice import mask_of
from framewalk.pictures.tiles import Tiles
from framewalk.puzzles.grid import Cell
from framewalk.puzzles.sketch import TRAPFIELD

DECISIVE = 0.6


def choose_floor(game: str, tiles: Tiles, panel: Window, marks: Mapping[str, Cell]) -> tuple[bool, bool]:
    """Whether the second kind is the floor, and whether that is sure. If it is not, the lighter kind is taken."""
    lead = 2 * tiles.backdrop([cell for cell in marks.values() if not tiles.is_bare(cell)])
    lead += _merit(game, tiles, panel, marks, floor=True) - _merit(game, tiles, panel, marks, floor=False)
    if abs(lead) >= DECISIVE:
        return lead > 0, True
    return bool(tiles.means[1].mean() > tiles.means[0].mean()), False


def _merit(game: str, tiles: Tiles, panel: Window, marks: Mapping[str, Cell], floor: bool) -> float:
    """How much like a level of the game the board is, with that kind for its floor."""
    is_marked, is_walled = mask_of(marks.values(), panel.shape), game != TRAPFIELD
    walls = (tiles.is_second != floor) & ~is_marked
    window = walled_window(game, panel, walls, ~tiles.is_clear & ~is_marked, is_marked) if is_walled else panel
    is_floor, is_reached = ~walls & window.mask, reached(window, walls, mask_of([marks["start"]], panel.shape))
    merit = 0.7 * is_reached[is_marked].all() + is_reached.sum() / is_floor.sum()
    merit += 0.8 * (is_walled and all(walls[window.edge(side)].all() for side in SIDES))
    if game == "maze":  # corridors make no loop round the board, and fill no square
        [hull] = ndimage.find_objects(is_reached.astype(int))
        is_loop = all(line.all() for line in (*is_reached[hull][[0, -1]], *is_reached[hull].T[[0, -1]]))
        return float(merit - 2 * is_loop - 0.3 * ndimage.binary_erosion(is_reached, np.ones((2, 2), bool)).any())
    # A room or a field is mostly floor.
    is_inner = ndimage.binary_erosion(panel.mask)
    is_room = is_inner if is_walled and is_inner[is_marked].all() else panel.mask
    return float(merit + 2 * is_floor[is_room].mean())
