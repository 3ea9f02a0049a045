"""Checking a reading against its picture, whichever reader made it.

A reading sorts the parts of a picture into wall, floor and margin. The picture bears it out if it draws the same
lines: no part looks like those of another kind, and it shows where the board ends.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from framewalk.pictures.doubt import Unsure, spell
from framewalk.pictures.extent import SIDES, Window
from framewalk.pictures.lattice import Axis, Lattice, Mask, Singles, mask_of
from framewalk.pictures.margins import Area
from framewalk.puzzles.sketch import THIN_MAZE, TRAPFIELD, Sketch
from framewalk.video import Pixels

SAMPLES = 12
"""Across a cell."""
LEAST_GAP = 5.0
"""In 0..255: looks that are nearer than this are the same."""
LEAST_PATTERN = 1.2
NEARER = 0.5
"""A part is of the other kind if its distance to that is under this share of its distance to its own."""
FADED = 0.4
"""A line of cells with less than this share of the floor's pattern, or of its grain, is no floor."""
SIDE_NAMES = ("left", "top", "right", "bottom")


def check_reading(picture: Pixels, sketch: Sketch) -> None:
    """Raises Unsure, with a draft."""
    _check_kinds(picture, sketch)
    if sketch.game == TRAPFIELD and unseen_end(picture, sketch):
        raise Unsure("nothing shows where the field ends: its floor looks like the margin.", sketch)
    if sketch.game != TRAPFIELD and (side := _unwalled_end(picture, sketch)):
        raise Unsure(f"the board has an outer wall, but none at the {side}, where the picture goes on.", sketch)


def _lattice_of(sketch: Sketch) -> Lattice:
    assert sketch.placement
    (left, top, *_), (width, height) = sketch.placement.box, sketch.placement.cell(*sketch.shape)
    return Lattice(Axis(left, width, sketch.shape[1]), Axis(top, height, sketch.shape[0]))


def _is_marked(sketch: Sketch) -> Mask:
    return mask_of(sketch.marks.values(), sketch.shape)


def _check_kinds(picture: Pixels, sketch: Sketch) -> None:
    lattice = _lattice_of(sketch)
    looks, is_seen = (_sides if sketch.game == THIN_MAZE else _cells)(picture, lattice, _is_marked(sketch))
    kinds = is_seen & ~sketch.walls, is_seen & sketch.walls
    if not all(kind.any() for kind in kinds):
        return
    floor, wall = (np.median(looks[kind], axis=0) for kind in kinds)
    to_floor, to_wall = (np.sqrt(((looks - usual) ** 2).mean(axis=-1)) for usual in (floor, wall))
    if np.abs(floor - wall).max() < LEAST_GAP:
        raise Unsure("what was read as open looks like what was read as wall.", sketch)
    is_wrong = is_seen & np.where(sketch.walls, to_floor < NEARER * to_wall, to_wall < NEARER * to_floor)
    if places := [(row, col) for row, col in np.argwhere(is_wrong).tolist()]:
        first = lattice.side_centre(places[0]) if sketch.game == THIN_MAZE else lattice.centre(places[0])
        raise Unsure(
            f"{len(places)} place(s) do not look as they were read, the first at {spell(first)}.",
            replace(sketch, doubts=frozenset(places)),
        )


def _cells(picture: Pixels, lattice: Lattice, is_marked: Mask) -> tuple[Singles, Mask]:
    """Each cell's look (rows, cols, D), and whether it is seen. Tiles may be laid at any turn."""
    tiles = lattice.tiles(picture, SAMPLES // 2)[:, :, 1:-1, 1:-1]
    turned = np.mean([np.rot90(tiles, turns, axes=(2, 3)) for turns in range(4)], axis=0)
    return turned.reshape(*lattice.shape, -1), ~is_marked & lattice.centres_within(*picture.shape[1::-1])


def _sides(picture: Pixels, lattice: Lattice, is_marked: Mask) -> tuple[Singles, Mask]:
    """How each inner side stands out from its two cells, (2 rows + 1, 2 cols + 1, 1), and whether it is seen."""
    rows, cols = lattice.shape
    looks, is_seen = np.zeros((2 * rows + 1, 2 * cols + 1), np.float32), np.zeros((2 * rows + 1, 2 * cols + 1), bool)
    tiles = lattice.tiles(picture, SAMPLES)
    for cells, marked, own_looks, own_seen in (
        (tiles, is_marked, looks, is_seen),
        (tiles.transpose(1, 0, 3, 2, 4), is_marked.T, looks.T, is_seen.T),
    ):
        # A wall runs the whole length of a side, and a speck on the floor does not.
        sections = np.median(cells[:, :, 2:-2], axis=2)
        across = np.concatenate([sections[:, :-1, -2:], sections[:, 1:, :2]], axis=2)
        ground = np.median(np.concatenate([sections[:, :-1, 2:-2], sections[:, 1:, 2:-2]], axis=2), axis=2)
        own_looks[1::2, 2:-1:2] = np.linalg.norm(across.sum(axis=2) - 4 * ground, axis=-1)
        own_seen[1::2, 2:-1:2] = ~marked[:, :-1] & ~marked[:, 1:]
    return looks[..., None], is_seen


def _unwalled_end(picture: Pixels, sketch: Sketch) -> str | None:
    walls, lattice = sketch.walls, _lattice_of(sketch)
    is_walled = [line.mean() > 0.5 for line in (walls[:, 0], walls[0], walls[:, -1], walls[-1])]
    x, y, (height, width) = lattice.x, lattice.y, picture.shape[:2]
    rooms = x.start / x.pitch, y.start / y.pitch, (width - x.end) / x.pitch, (height - y.end) / y.pitch
    is_open = [sum(is_walled) > 1 and not is_walled[side] and rooms[side] > 0.5 for side in SIDES]
    return SIDE_NAMES[is_open.index(True)] if any(is_open) else None


def unseen_end(picture: Pixels, sketch: Sketch) -> bool:
    """Whether the picture fails to show that a field, which has no outer wall, ends where it was read.

    Its last line of cells must look like floor, and the next must not, with or without traps. Even so, plain lines
    that hold no trap and no mark may be a margin, if they lie on both sides, or make the field longer than it is wide.
    """
    lattice = _lattice_of(sketch).grown(1, 1, 1, 1)
    rows, cols = sketch.shape
    board = Window(Area(1, 1, cols + 1, rows + 1), lattice.shape)
    is_used = np.pad(sketch.walls | _is_marked(sketch), 1)
    [used] = ndimage.find_objects(is_used.astype(int))
    is_floor = np.zeros_like(is_used)
    is_floor[used] = ~is_used[used]
    if not is_floor.any():
        is_floor = board.mask & ~is_used
    if not is_floor.any():
        return True
    tiles = lattice.tiles(picture, SAMPLES)
    floor = _Floor(tiles, is_floor)
    is_like_trap, is_like_floor = _alike(tiles, np.pad(sketch.walls, 1), is_floor)
    is_shown = lattice.centres_within(*picture.shape[1::-1])
    is_bare = [not is_used[board.edge(side)].any() for side in SIDES]
    for side in SIDES:
        last, beyond = board.edge(side), board.edge(side, 1)
        is_longer = board.area.size[side % 2] > board.area.size[1 - side % 2]
        may_be_margin = not floor.has_pattern and (is_bare[(side + 2) % 4] or is_longer)
        if is_bare[side] and (may_be_margin or not floor.is_on(last, side)):
            return True
        has_both = is_like_trap[beyond].any() and is_like_floor[beyond].any()
        if is_shown[beyond].any() and (has_both or floor.is_on(beyond, side)):
            return True
    return False


def _alike(tiles: Singles, first: Mask, second: Mask) -> tuple[Mask, Mask]:
    """Which of the tiles (rows, cols, h, w, 3) plainly look like those of each of two kinds."""
    if not (first.any() and second.any()):
        return first, second
    one, other = (np.median(tiles[kind], axis=0) for kind in (first, second))
    reach = NEARER**2 * ((one - other) ** 2).mean()
    return ((tiles - one) ** 2).mean(axis=(2, 3, 4)) < reach, ((tiles - other) ** 2).mean(axis=(2, 3, 4)) < reach


class _Floor:
    """How those of the tiles (rows, cols, h, w, 3) look that are floor for certain."""

    def __init__(self, tiles: Singles, is_floor: Mask) -> None:
        self._tiles, self._is_floor = tiles, is_floor
        self._colours = tiles[:, :, 2:-2, 2:-2].mean(axis=(2, 3))
        self._grain = tiles[:, :, 2:-2, 2:-2].std(axis=(2, 3)).mean(axis=-1)
        self._patterns = tiles - self._colours[:, :, None, None]
        self._pattern = np.median(self._patterns[is_floor], axis=0)
        # Neighbouring traps bleed into a tile, and grain leaves a pattern by chance. Neither is in every tile.
        common = np.clip(0, *np.quantile(self._patterns[is_floor], (0.2, 0.8), axis=0))
        self.has_pattern = bool(common.std() > LEAST_PATTERN)

    def is_on(self, line: tuple[slice, slice], side: int) -> bool:
        """Whether a line of cells on that side of the field looks like it."""
        # Each cell is compared with the likest of its own parity, as floors may be chequered and unevenly lit.
        parity = np.indices(self._is_floor.shape).sum(axis=0) % 2
        colours = self._colours[self._is_floor]
        gaps = np.abs(self._colours[line].reshape(-1, 1, 3) - colours).max(axis=-1)
        gaps += 255 * (parity[line].reshape(-1, 1) != parity[self._is_floor]) * (len(set(parity[self._is_floor])) > 1)
        grain = float(np.median(self._grain[self._is_floor]))
        if np.quantile(gaps.min(axis=1), 0.7) > LEAST_GAP + grain / 2:
            return False
        if not FADED * (grain - 1) <= np.median(self._grain[line]) <= (grain + 1) / FADED:
            return False
        # The field's last grid line would lie at one end of a margin's cell, and a crop would cut off the other.
        band = np.s_[2:-2] if side % 2 else np.s_[:, 2:-2]
        usual, seen = self._pattern[band], np.median(self._patterns[line], axis=(0, 1))[band]
        has_pattern = self.has_pattern and usual.std() > LEAST_PATTERN / 2
        return not has_pattern or bool((seen * usual).sum() > FADED * (usual**2).sum())
