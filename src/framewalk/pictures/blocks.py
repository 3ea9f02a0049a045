"""Reading a board whose walls or traps are whole cells: maze, trapfield and sokoban.

On each likely lattice the cells are sorted into two kinds. One kind is then taken for the floor, and the board is cut
out of its surroundings. The first lattice on which all that succeeds is the reading.
"""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy import ndimage

from framewalk.pictures.check import unseen_end
from framewalk.pictures.doubt import Guess, Point, Unsure, most_helpful, spell
from framewalk.pictures.extent import Window, walled_window, ways_to_grow
from framewalk.pictures.floor import choose_floor
from framewalk.pictures.lattice import ODD, ODD_DOUBT, Axis, Lattice, Mask, mask_of
from framewalk.pictures.margins import Area, panels
from framewalk.pictures.marks import assign_marks
from framewalk.pictures.search import WORKING_SIDE, find_lattices
from framewalk.pictures.tiles import Tiles
from framewalk.puzzles.grid import MAX_GRID, Cell
from framewalk.puzzles.sketch import TRAPFIELD, Sketch, roles_of
from framewalk.video import Pixels

MANY_CELLS = 24
"""A board with more cells a side is searched again at twice the size."""
RIVAL = 0.35
"""A lattice that scores this much under the best is not tried."""
BEYOND = 12
"""Cells outside the panel that are looked at, in case a plain row of the board was peeled as a margin."""
MENDABLE = 0.15
"""With more than this share of its cells in doubt, a lattice is probably the wrong one."""
OFF_CENTRE = 0.16
"""In cells: how far the marks may lie from the middles of theirs, on average."""
FEW_CELLS = 25
"""So few may fall into two kinds by chance, and are held to more."""


def read_blocks(picture: Pixels, game: str, hints: Mapping[str, Point]) -> Guess:
    refusals: list[Unsure] = []
    for lattice in _likely_lattices(picture, list(hints.values())):
        try:
            return _Attempt(picture, game, hints, lattice).read()
        except Unsure as refusal:
            refusals.append(refusal)
    raise most_helpful([*refusals, _no_grid()])


def _likely_lattices(picture: Pixels, points: list[Point]) -> Iterator[Lattice]:
    """Of the innermost panel, and then of the one around it."""
    for panel in panels(picture, points)[:-3:-1]:
        for side in (WORKING_SIDE, 2 * WORKING_SIDE):
            found = list(find_lattices(picture, panel, points, side))
            yield from (lattice for score, lattice in found if score > found[0][0] - RIVAL)
            cells = max(found[0][1].shape) if found else 0
            if 0 < cells <= MANY_CELLS // 2:
                yield found[0][1].halved()  # a chequered floor repeats every second cell
            if cells <= MANY_CELLS:
                break


def _no_grid() -> Unsure:
    reason = (
        "no even grid of floor and wall cells was found. Check --game (walls that are lines are a thin_maze), "
        "crop the picture to the board, or type the level."
    )
    return Unsure(reason, is_specific=False)


class _Attempt:
    """On one lattice. Its cells are carried on beyond the panel, and `_panel` has those inside it."""

    def __init__(self, picture: Pixels, game: str, hints: Mapping[str, Point], lattice: Lattice) -> None:
        self._picture, self._game = picture, game
        self._lattice = wide = Lattice(_widened(lattice.x, picture.shape[1]), _widened(lattice.y, picture.shape[0]))
        x, y = lattice.centre((0, 0))
        left, top = wide.x.index(x), wide.y.index(y)
        panel = Window(Area(left, top, left + lattice.x.count, top + lattice.y.count), wide.shape)
        hinted = {role: (wide.y.index(y), wide.x.index(x)) for role, (x, y) in hints.items()}
        is_hinted, unhinted = mask_of(hinted.values(), wide.shape), len(roles_of(game)) - len(hints)

        self._tiles = self._sort_tiles(panel, is_hinted, unhinted)
        is_odd = ~self._tiles.is_clear & ~is_hinted
        self._panel = panel.trimmed(lambda line: is_odd[line].mean() > 0.5, is_hinted)
        odd = [(row, col) for row, col in np.argwhere(is_odd & self._panel.mask).tolist()]
        if len(odd) > MENDABLE * self._panel.mask.sum() + unhinted:
            raise _no_grid()

        self._check_hints(hinted, odd, unhinted)
        self._marks = assign_marks(game, hinted, odd, wide)
        self._is_marked = mask_of(self._marks.values(), wide.shape)
        self._is_doubtful = is_odd & ~self._is_marked

    def _sort_tiles(self, panel: Window, is_hinted: Mask, unhinted: int) -> Tiles:
        tiles = Tiles(self._picture, self._lattice, panel.mask & ~is_hinted)
        is_sorted = tiles.has_two_kinds and tiles.rarer > unhinted  # or the second kind may be the unhinted marks
        is_inner = ndimage.binary_erosion(panel.mask)
        is_rim = panel.mask & ~is_inner
        if self._game == "sokoban" and (is_hinted[is_rim].any() or not tiles.differ(is_rim, is_inner & ~is_hinted)):
            # The room's wall was peeled as a margin, and in a bare room it is the only one.
            ringed = Tiles(self._picture, self._lattice, panel.with_ring().mask & ~is_hinted)
            if ringed.has_two_kinds and (not is_sorted or tiles.gap < 0.35 * ringed.gap):
                return ringed
        if not is_sorted:
            raise _no_grid()
        return tiles

    def _check_hints(self, hinted: Mapping[str, Cell], odd: list[Cell], unhinted: int) -> None:
        """A hint on a plain cell, with a mark left over elsewhere, has missed."""
        missed = [role for role, cell in hinted.items() if self._tiles.is_bare(cell)]
        if missed and unhinted < len(odd) <= unhinted + len(missed):
            place, seen = self._name(hinted[missed[0]]), " and ".join(map(self._name, odd))
            raise Unsure(
                f"nothing is drawn on the cell around {place}, but something is at {seen}. Check --{missed[0]}."
            )

    def _name(self, cell: Cell) -> str:
        return spell(self._lattice.centre(cell))

    def read(self) -> Guess:
        floor, is_sure = choose_floor(self._game, self._tiles, self._panel, self._marks)
        walls = (self._tiles.is_second != floor) & ~self._is_marked
        window = self._extent(walls)
        sketch, board = self._sketch(window, walls), window.of(self._lattice)
        if max(sketch.shape) > MAX_GRID:
            raise Unsure(f"the grid has more than {MAX_GRID} cells a side, which is the limit.")
        self._check_walls(sketch)
        warnings = self._check_marks(floor)
        if sketch.doubts:
            first = spell(board.centre(min(sketch.doubts)))
            raise Unsure(
                f"{len(sketch.doubts)} cell(s) look like neither floor nor wall, the first at {first}.", sketch
            )
        doubts = {
            "it is not plain which cells are floor. The draft takes the lighter ones for it.": not is_sure,
            ODD_DOUBT: board.oddness > ODD,
            "the floor has two looks, and one of them may be a wall.": self._tiles.has_two_looks(
                window.mask & ~walls & ~self._is_marked
            ),
        }
        return Guess(sketch, [doubt for doubt, holds in doubts.items() if holds], warnings)

    def _extent(self, walls: Mask) -> Window:
        if self._game != TRAPFIELD:
            return walled_window(self._game, self._panel, walls, self._is_doubtful, self._is_marked)
        # A field has no outer wall. It reaches from its outermost traps and marks as far as the picture bears out.
        is_used = (walls & self._panel.mask & ~self._is_doubtful) | self._is_marked
        used = self._panel.trimmed(lambda line: not is_used[line].any(), self._is_marked)
        windows = dict.fromkeys((self._panel, *ways_to_grow(used)))
        return next((window for window in windows if not unseen_end(self._picture, self._sketch(window, walls))), used)

    def _sketch(self, window: Window, walls: Mask) -> Sketch:
        marks = {role: (row - window.area.top, col - window.area.left) for role, (row, col) in self._marks.items()}
        doubts = frozenset((row, col) for row, col in np.argwhere(self._is_doubtful[window.cells]).tolist())
        placement = window.of(self._lattice).placement(self._picture.shape[1], self._picture.shape[0])
        return Sketch(self._game, walls[window.cells].copy(), marks, placement, doubts)

    def _check_walls(self, sketch: Sketch) -> None:
        """A maze of thin walls may pass for an open floor, with its margin for the wall."""
        if not self._tiles.differ_inside() or (self._game == "maze" and not sketch.walls[1:-1, 1:-1].any()):
            raise _no_grid()
        if sketch.walls.size <= FEW_CELLS and self._tiles.noise.min() > 0.4 * self._tiles.gap:
            raise _no_grid()

    def _check_marks(self, floor: bool) -> list[str]:
        """Something must be drawn on each marked cell, and on average in its middle. Returns warnings."""
        tiles, has_few_cells = self._tiles, self._panel.mask.sum() < FEW_CELLS
        bare = {role: cell for role, cell in self._marks.items() if tiles.is_bare(cell)}
        for role, cell in bare.items():
            if tiles.is_second[cell] != floor:
                raise Unsure(f"the {role}'s cell, around {self._name(cell)}, looks like a wall. Check --{role}.")
        drawn = (tiles.offset(cell, floor) for role, cell in self._marks.items() if role not in bare)
        offsets = [offset for offset in drawn if offset is not None]
        # A printed maze may have no marks. On a rough board, it is likelier that the lattice has lost them.
        if len(offsets) < len(self._marks) - 1 and (has_few_cells or tiles.noise.max() >= 0.1 * tiles.gap):
            raise _no_grid()
        if offsets and np.abs(offsets).mean(axis=0).max() > (OFF_CENTRE / 2 if has_few_cells else OFF_CENTRE):
            raise _no_grid()
        return [f"Nothing seems to be drawn on the {role}'s cell, around {self._name(c)}." for role, c in bare.items()]


def _widened(axis: Axis, length: int) -> Axis:
    """With up to BEYOND more cells at each end, as far as the picture shows them."""
    shown = Axis.covering(0, length, axis.start, axis.pitch)
    before, after = (round(gap / axis.pitch) for gap in (axis.start - shown.start, shown.end - axis.end))
    return axis.grown(min(max(before, 0), BEYOND), min(max(after, 0), BEYOND))
