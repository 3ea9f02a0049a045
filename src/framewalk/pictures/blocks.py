"""Reading a board whose walls or traps are whole cells: maze, trapfield and sokoban."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from framewalk.pictures.check import unseen_end
from framewalk.pictures.doubt import Guess, Point, Unsure, most_helpful, spell
from framewalk.pictures.extent import (
    BEYOND,
    SIDES,
    Window,
    close_walls,
    drop_surroundings,
    reached,
    spread_field,
    ways_to_grow,
)
from framewalk.pictures.lattice import ODD, ODD_DOUBT, Axis, Lattice, Mask
from framewalk.pictures.margins import Area, panels
from framewalk.pictures.marks import assign_marks
from framewalk.pictures.search import WORKING_SIDE, find_lattices
from framewalk.pictures.tiles import Tiles
from framewalk.puzzles.grid import MAX_GRID
from framewalk.puzzles.sketch import Sketch, roles_of
from framewalk.video import Pixels

MANY_CELLS = 24
"""A board with more cells a side is searched again at twice the size."""
RIVAL = 0.35
"""A lattice that scores this much under the best is not tried."""
MENDABLE = 0.15
"""With more than this share of its cells in doubt, a lattice is probably the wrong one."""
DECISIVE = 0.6
OFF_CENTRE = 0.16
FEW_CELLS = 25
"""So few may fall into two kinds by chance, and are held to more."""


def read_blocks(picture: Pixels, game: str, hints: Mapping[str, Point]) -> Guess:
    nested = panels(picture, hints.values())
    refusals: list[Unsure] = []
    searches = [(panel, WORKING_SIDE) for panel in nested[:-3:-1]]
    while searches:
        panel, side = searches.pop(0)
        found = list(find_lattices(picture, panel, list(hints.values()), side))
        likely = [lattice for score, lattice in found if score > found[0][0] - RIVAL]
        # A chequered floor repeats every second cell.
        likely += [lattice.halved() for lattice in likely[:1] if max(lattice.shape) <= MANY_CELLS // 2]
        for is_turned, lattice in [*((False, each) for each in likely), *((True, each) for each in likely[:2])]:
            try:
                return _Board(picture, game, hints, lattice, is_turned).read()
            except Unsure as refusal:
                refusals.append(refusal)
        if (panel, side) == (nested[-1], WORKING_SIDE) and found and max(found[0][1].shape) > MANY_CELLS:
            searches.insert(0, (panel, 2 * WORKING_SIDE))
    raise most_helpful([*refusals, _no_grid()])


def _no_grid() -> Unsure:
    reason = (
        "no even grid of floor and wall cells was found. Check --game (walls that are lines are a thin_maze), "
        "crop the picture to the board, or type the level."
    )
    return Unsure(reason, is_specific=False)


class _Board:
    """One lattice's reading. Its cells reach beyond the panel, and `window` has those inside it."""

    def __init__(
        self,
        picture: Pixels,
        game: str,
        hints: Mapping[str, Point],
        lattice: Lattice,
        is_turned: bool,
    ) -> None:
        self.picture, self.game = picture, game
        self.is_walled = game != "trapfield"
        self.doubts: list[str] = []
        self.warnings: list[str] = []
        height, width = picture.shape[:2]
        self.lattice = Lattice(_widened(lattice.x, width), _widened(lattice.y, height))
        x, y = lattice.centre((0, 0))
        left, top = self.lattice.x.index(x), self.lattice.y.index(y)
        self.window = Window(Area(left, top, left + lattice.x.count, top + lattice.y.count), self.lattice.shape)
        self.marks = {role: (self.lattice.y.index(y), self.lattice.x.index(x)) for role, (x, y) in hints.items()}
        self.unhinted = len(roles_of(game)) - len(hints)
        if is_turned and np.prod(lattice.shape) < FEW_CELLS:
            raise _no_grid()
        self.tiles = self._sort_tiles(is_turned)

    @property
    def _is_marked(self) -> Mask:
        mask = np.zeros(self.lattice.shape, bool)
        for cell in self.marks.values():
            mask[cell] = True
        return mask

    @property
    def _is_doubtful(self) -> Mask:
        return ~self.tiles.is_clear & ~self._is_marked

    def _walls(self, floor: bool) -> Mask:
        return (self.tiles.is_second != floor) & ~self._is_marked

    def _sort_tiles(self, is_turned: bool) -> Tiles:
        tiles = Tiles(self.picture, self.lattice, self.window.mask & ~self._is_marked, is_turned)
        # Marks without a hint could pass for the second kind.
        is_sorted = tiles.has_two_kinds and tiles.rarer > self.unhinted
        if self.game == "sokoban" and not self._has_wall_on_rim(tiles):
            # A bare room's only walls are the ring around its panel.
            ringed = Tiles(self.picture, self.lattice, self.window.with_ring().mask & ~self._is_marked, is_turned)
            if ringed.has_two_kinds and (not is_sorted or tiles.gap < 0.35 * ringed.gap):
                return ringed
        if not is_sorted:
            raise _no_grid()
        return tiles

    def _has_wall_on_rim(self, tiles: Tiles) -> bool:
        is_inner = ndimage.binary_erosion(self.window.mask)
        is_rim = self.window.mask & ~is_inner
        return not self._is_marked[is_rim].any() and tiles.differ(is_rim, is_inner & ~self._is_marked)

    def read(self) -> Guess:
        is_doubtful = self._is_doubtful
        self.window = self.window.trimmed(lambda line: is_doubtful[line].mean() > 0.5, self._is_marked)
        inside = self.window.mask
        if is_doubtful[inside].sum() > MENDABLE * inside.sum() + self.unhinted:
            raise _no_grid()
        self._check_hints(is_doubtful & inside)
        self._find_marks(is_doubtful & inside)
        floor = self._floor_kind()
        window = self._walled_window(floor) if self.is_walled else self._field_window(floor)
        sketch = self._sketch(window, floor)
        if max(sketch.shape) > MAX_GRID:
            raise Unsure(f"the grid has more than {MAX_GRID} cells a side, which is the limit.")
        self._check_walls(sketch)
        self._check_marks(floor)
        if sketch.doubts:
            first = spell(window.of(self.lattice).centre(min(sketch.doubts)))
            raise Unsure(
                f"{len(sketch.doubts)} cell(s) look like neither floor nor wall, the first at {first}.", sketch
            )
        if window.of(self.lattice).oddness > ODD:
            self.doubts.append(ODD_DOUBT)
        if self.tiles.has_two_looks(window.mask & ~self._walls(floor) & ~self._is_marked):
            self.doubts.append("the floor has two looks, and one of them may be a wall.")
        return Guess(sketch, self.doubts, self.warnings)

    def _check_hints(self, is_odd: Mask) -> None:
        """A hint on a plain cell, with a mark left over elsewhere, has missed."""
        missed = [role for role, cell in self.marks.items() if self.tiles.is_bare(cell)]
        if missed and self.unhinted < is_odd.sum() <= self.unhinted + len(missed):
            hinted = spell(self.lattice.centre(self.marks[missed[0]]))
            seen = " and ".join(spell(self.lattice.centre((row, col))) for row, col in np.argwhere(is_odd).tolist())
            raise Unsure(
                f"nothing is drawn on the cell around {hinted}, but something is at {seen}. Check --{missed[0]}."
            )

    def _find_marks(self, is_odd: Mask) -> None:
        odd = [(row, col) for row, col in np.argwhere(is_odd).tolist()]
        self.marks = assign_marks(self.game, self.marks, odd, self.lattice)

    def _floor_kind(self) -> bool:
        """Which kind is walked on. No one sign is enough: pieces may fill their cells, and margins look like either."""
        tiles = self.tiles
        lead = (
            2 * tiles.backdrop([cell for cell in self.marks.values() if not tiles.is_bare(cell)])
            + self._floor_signs(True)
            - self._floor_signs(False)
        )
        lead += 1.5 * (tiles.lies_on_other(False) - tiles.lies_on_other(True))
        if abs(lead) >= DECISIVE:
            return lead > 0
        lighter = bool(tiles.means[1].mean() > tiles.means[0].mean())
        self.doubts.append("it is not plain which cells are floor. The draft takes the lighter ones for it.")
        return lighter

    def _floor_signs(self, kind: bool) -> float:
        """How well this kind would do as the floor."""
        walls = self._walls(kind)
        window = self._walled_window(kind) if self.is_walled else self.window
        is_floor = ~walls & window.mask
        is_start = np.zeros_like(walls)
        is_start[self.marks["start"]] = True
        is_reached = reached(window, walls, is_start)
        signs = 0.7 * is_reached[self._is_marked].all() + is_reached.sum() / is_floor.sum()
        if self.is_walled:
            signs += 0.8 * all(walls[window.edge(side)].all() for side in SIDES)
        if self.game != "maze":
            is_inner = ndimage.binary_erosion(self.window.mask)
            is_room = is_inner if self.is_walled and is_inner[self._is_marked].all() else self.window.mask
            return float(signs + 2 * is_floor[is_room].mean())
        # Corridors make no loop round the board, and fill no square.
        [hull] = ndimage.find_objects(is_reached.astype(int))
        is_loop = all(line.all() for line in (*is_reached[hull][[0, -1]], *is_reached[hull].T[[0, -1]]))
        return float(signs - 2 * is_loop - 0.3 * ndimage.binary_erosion(is_reached, np.ones((2, 2), bool)).any())

    def _walled_window(self, floor: bool) -> Window:
        walls = self._walls(floor)
        window = close_walls(self.window, walls, self._is_doubtful, self._is_marked)
        return drop_surroundings(window, walls, self._is_marked) if self.game == "maze" else window

    def _field_window(self, floor: bool) -> Window:
        """A field has no outer wall. It reaches from its outermost traps and marks as far as the picture bears out."""
        is_used = (self._walls(floor) & self.window.mask & ~self._is_doubtful) | self._is_marked
        used = self.window.trimmed(lambda line: not is_used[line].any(), self._is_marked)
        spread = spread_field(self.window, self._walls(floor), self.tiles.is_tiled, self._is_marked)
        windows = dict.fromkeys((spread, self.window, *ways_to_grow(used, spread)))
        return next((window for window in windows if not unseen_end(self.picture, self._sketch(window, floor))), used)

    def _sketch(self, window: Window, floor: bool) -> Sketch:
        marks = {role: (row - window.area.top, col - window.area.left) for role, (row, col) in self.marks.items()}
        doubts = frozenset((row, col) for row, col in np.argwhere(self._is_doubtful[window.cells]).tolist())
        placement = window.of(self.lattice).placement(self.picture.shape[1], self.picture.shape[0])
        return Sketch(self.game, self._walls(floor)[window.cells].copy(), marks, placement, doubts)

    def _check_walls(self, sketch: Sketch) -> None:
        """A maze of thin walls may pass for an open floor, with its margin for the wall."""
        if not self.tiles.differ_inside() or (self.game == "maze" and not sketch.walls[1:-1, 1:-1].any()):
            raise _no_grid()
        if sketch.walls.size <= FEW_CELLS and self.tiles.noise.min() > 0.4 * self.tiles.gap:
            raise _no_grid()

    def _check_marks(self, floor: bool) -> None:
        """Something must be drawn on each marked cell, and on average in its middle."""
        tiles, offsets = self.tiles, []
        for role, cell in self.marks.items():
            place = spell(self.lattice.centre(cell))
            if tiles.is_bare(cell):
                if tiles.is_second[cell] != floor:
                    raise Unsure(f"the {role}'s cell, around {place}, looks like a wall. Check --{role}.")
                self.warnings.append(f"Nothing seems to be drawn on the {role}'s cell, around {place}.")
                continue
            is_drawn = ~tiles.showing(cell, floor)
            is_new = is_drawn & ~tiles.showing(cell, not floor)
            if len(spots := np.argwhere(is_new if is_new.sum() > 0.3 * is_drawn.sum() else is_drawn)):
                offsets.append((spots.mean(axis=0) + 0.5) / tiles.looks.shape[2] - 0.5)
        allowed = OFF_CENTRE / 2 if self.window.mask.sum() < FEW_CELLS else OFF_CENTRE
        is_crisp = self.window.mask.sum() >= FEW_CELLS and tiles.noise.max() < 0.1 * tiles.gap
        # A printed maze may have no marks. On a rough board, it is likelier that the lattice has lost them.
        is_lost = len(offsets) < len(self.marks) - 1 and not is_crisp
        if is_lost or (offsets and np.abs(offsets).mean(axis=0).max() > allowed):
            raise _no_grid()


def _widened(axis: Axis, length: int) -> Axis:
    """With up to BEYOND more cells at each end, as far as the picture shows them."""
    shown = Axis.covering(0, length, axis.start, axis.pitch)
    before, after = (round(gap / axis.pitch) for gap in (axis.start - shown.start, shown.end - axis.end))
    return axis.grown(min(max(before, 0), BEYOND), min(max(after, 0), BEYOND))
