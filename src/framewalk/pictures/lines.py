"""Reading a maze whose walls are lines between its cells."""

import itertools
import math
from collections.abc import Mapping
from contextlib import suppress

import cv2
import numpy as np
from scipy import ndimage

from framewalk.pictures.doubt import Point, Unsure, most_helpful, spell
from framewalk.pictures.lattice import ODD, ODD_WARNING, Axis, Lattice, Singles
from framewalk.pictures.margins import Area, panels
from framewalk.pictures.marks import assign_marks
from framewalk.pictures.search import MAX_STRETCH, split_in_two
from framewalk.pictures.tiles import Mask
from framewalk.puzzles.grid import MAX_GRID, Cell
from framewalk.puzzles.sketch import THIN_MAZE, Sketch
from framewalk.video import Pixels, resize

MAX_SIDE = 1100
SMALLEST_PITCH = 8
END_REACH = 0.28
"""In cells: how far the middle of an outer wall may be from the panel's side, which ticks or a frame may move."""
LINE_COST = 0.4
"""A line counts for a lattice if its peak is about this share of the highest, and against it if less."""
COUNTS = 4
TRIED = 7
STRETCH_COST = 1.0
OFF_CENTRE = 0.17
SAMPLES = 40
"""Across a cell, at most."""
OPEN, CLOSED = 0.36, 0.6
"""Shares of the way from an open side's look to a wall's. Between them a side could be either."""
MENDABLE = 0.1
LEAST_CONTRAST = 12.0


def read_lines(picture: Pixels, hints: Mapping[str, Point]) -> tuple[Sketch, list[str]]:
    """The board and any warnings."""
    refusals: list[Unsure] = []
    best: tuple[Sketch, list[str]] | None = None
    for panel in reversed(panels(picture, hints.values())[-4:]):
        for lattice in _lattices(picture, panel)[:TRIED]:
            # A maze's inner part, or its cells two by two, may pass for a maze as well.
            if best is None or (math.prod(lattice.shape) > math.prod(best[0].shape) and lattice.oddness <= ODD):
                try:
                    best = _read(picture, lattice, hints)
                except Unsure as refusal:
                    refusals.append(refusal)
    drafts = [refusal for refusal in refusals if refusal.draft]
    if best is None or any(r.draft and min(np.subtract(r.draft.shape, best[0].shape)) > 0 for r in drafts):
        raise most_helpful([*refusals, _no_maze()])
    return best


def find_thin_walls(picture: Pixels, walls: Mask, agreement: float) -> Lattice | None:
    """The lattice on which this share of a typed maze's inner walls show, and this share of its open sides."""
    is_inner = _inner_sides(walls.shape)
    for panel in panels(picture, []):
        for lattice in _lattices(picture, panel):
            if lattice.shape == (len(walls) // 2, len(walls[0]) // 2):
                with suppress(Unsure):
                    is_right = (_Board(picture, lattice).wallness([]) > 0.5) == walls
                    if all(
                        is_right[is_inner & kind].sum() >= agreement * (is_inner & kind).sum()
                        for kind in (walls, ~walls)
                    ):
                        return lattice
    return None


def _inner_sides(shape: tuple[int, ...]) -> Mask:
    is_side = np.indices(shape).sum(axis=0) % 2 == 1
    return is_side & np.pad(np.ones(np.subtract(shape, 2), bool), 1)


def _no_maze() -> Unsure:
    reason = "no even grid of thin walls inside an outer wall was found. Check --game, or crop the picture to the maze."
    return Unsure(reason, is_specific=False)


def _lattices(picture: Pixels, panel: Area) -> list[Lattice]:
    """The likeliest first."""
    scale = min(MAX_SIDE / max(panel.size), 1)
    pixels = resize(panel.cut(picture), *(max(round(side * scale), 1) for side in panel.size)).astype(np.float32)
    floor = np.median(pixels[::4, ::4].reshape(-1, 3), axis=0)
    axes = []
    for view, start, length in zip((pixels, pixels.swapaxes(0, 1)), panel[:2], panel.size, strict=True):
        # Averaged along its length, a wall stays and the floor's grain goes.
        bands = cv2.resize(view, (view.shape[1], min(len(view), 64)), interpolation=cv2.INTER_AREA)
        ink = np.linalg.norm(bands - floor, axis=2)
        found = _axes(ink.mean(axis=0) + 2 * ink.std(axis=0))
        axes.append([(score, axis.scaled(length / view.shape[1], start)) for score, axis in found])
    scores = {}
    for (x_rank, (across, x)), (y_rank, (down, y)) in itertools.product(*map(enumerate, axes)):
        # A small maze may have too few walls one way to tell its count, which the other way then suggests.
        is_suggested = min(x_rank, y_rank) < 2 and (x.count == y.count or abs(x.pitch / y.pitch - 1) < 0.08)
        if max(x_rank, y_rank) < COUNTS or is_suggested:
            scores[Lattice(x, y)] = across + down
    possible = (lattice for lattice in scores if lattice.stretch < math.log2(MAX_STRETCH))
    return sorted(
        possible, key=lambda lattice: STRETCH_COST * (lattice.stretch + 2 * lattice.oddness) - scores[lattice]
    )


def _axes(profile: Singles) -> list[tuple[float, Axis]]:
    """Each count of cells with its best two ends, in the order of how well its lines fall on a profile's peaks."""
    length, found = len(profile), []
    for count in range(3, min(MAX_GRID, length // SMALLEST_PITCH) + 1):
        pitch = length / count
        # A mark is wider than a wall, and smoothing finds the middle of a thick one.
        ridges = ndimage.white_tophat(profile, max(round(0.3 * pitch), 4))
        ridges = ridges + ndimage.gaussian_filter1d(ridges, 0.04 * pitch)
        inset = round(0.6 * pitch)
        peaks = (ridges / (ridges[inset:-inset].max() + 1e-6)).clip(0, 1) ** 0.7 - LINE_COST
        shifts = np.linspace(-END_REACH, END_REACH, 41) * pitch
        starts, ends = (values.reshape(-1, 1) for values in np.meshgrid(shifts, length + shifts))
        lines = starts + (ends - starts) * np.arange(1, count) / count
        scores = np.interp(lines, np.arange(length) + 0.5, peaks).sum(axis=1)
        scores -= 0.3 * (np.abs(starts) + np.abs(ends - length))[:, 0] / pitch
        best = int(scores.argmax())
        start, end = float(starts[best, 0]), float(ends[best, 0])
        found.append((float(scores[best]), Axis(start, (end - start) / count, count)))
    return sorted(found, key=lambda scored: -scored[0])


def _read(picture: Pixels, lattice: Lattice, hints: Mapping[str, Point]) -> tuple[Sketch, list[str]]:
    hinted = {role: cell for role, point in hints.items() if (cell := lattice.cell_at(point))}
    if len(hinted) < len(hints):
        raise _no_maze()
    board = _Board(picture, lattice)
    odd_cells = [cell for cell in board.odd_cells() if cell not in hinted.values()]
    lined_cells = set(board.lined_cells()) - set(hinted.values())
    wallness = board.wallness([*hinted.values(), *odd_cells])
    is_inner = _inner_sides(wallness.shape)
    walls = wallness > (OPEN + CLOSED) / 2
    is_doubtful = is_inner & (wallness > OPEN) & (wallness < CLOSED)
    if (
        len(lined_cells) > 2 - len(hinted)
        or is_doubtful.sum() > MENDABLE * is_inner.sum()
        or not _is_maze(walls & is_inner)
        or not board.is_enclosed()
        or not board.has_clear_floor()
        or len(odd_cells) > 2 - len(hinted) + MENDABLE * math.prod(lattice.shape)
    ):
        raise _no_maze()
    marks, warnings = assign_marks(THIN_MAZE, hinted, dict.fromkeys(odd_cells, False), lattice)
    if not all(map(board.is_centred, marks.values())):
        raise _no_maze()
    if lattice.oddness > ODD:
        warnings.append(ODD_WARNING)
    walls[::2, ::2] = walls[[0, -1]] = walls[:, [0, -1]] = True
    doubts = frozenset((row, col) for row, col in np.argwhere(is_doubtful).tolist())
    sketch = Sketch(THIN_MAZE, walls, marks, lattice.placement(picture.shape[1], picture.shape[0]), doubts)
    if doubts:
        row, col = min(doubts)
        first = spell((lattice.x.start + col * lattice.x.pitch / 2, lattice.y.start + row * lattice.y.pitch / 2))
        raise Unsure(f"{len(doubts)} side(s) of cells look neither open nor walled, the first at {first}.", sketch)
    for cell in set(odd_cells) - set(marks.values()):
        warnings.append(f"Something is drawn on the cell around {spell(lattice.centre(cell))}. It was taken for floor.")
    return sketch, warnings[:3]


def _is_maze(walls: Mask) -> bool:
    """On too fine a lattice, most of the cells' corners would touch no wall."""
    touched = walls[1:-2:2, 2:-1:2] | walls[3::2, 2:-1:2] | walls[2:-1:2, 1:-2:2] | walls[2:-1:2, 3::2]
    has_walls = walls[:, 2:-1:2].any(axis=0), walls[2:-1:2].any(axis=1)
    return bool(touched.mean() > 0.9 or (touched.mean() > 0.6 and all(lines.mean() > 0.7 for lines in has_walls)))


class _Board:
    """A picture on one lattice, with half a cell more all round."""

    def __init__(self, picture: Pixels, lattice: Lattice) -> None:
        self._shape = rows, cols = lattice.shape
        self._half = half = min(
            math.ceil(min(lattice.x.pitch, lattice.y.pitch) / 2), SAMPLES // 2, 500 // max(rows, cols)
        )
        halves = lattice.halved().grown(1, 1, 1, 1).tiles(picture, half)
        pixels = halves.swapaxes(1, 2).reshape((2 * rows + 2) * half, (2 * cols + 2) * half, 3)
        inset = round(0.4 * half)
        cells = pixels[half:-half, half:-half].reshape(rows, 2 * half, cols, 2 * half, 3).swapaxes(1, 2)
        rooms = cells[:, :, inset:-inset, inset:-inset]
        usual = np.median(rooms, axis=(0, 1))
        self._usual = usual
        self._floor = usual.mean(axis=(0, 1))
        self._unusual = np.linalg.norm(rooms - usual, axis=-1)
        self._sections = self._cross_sections(pixels), self._cross_sections(pixels.swapaxes(0, 1))
        self._middle = slice(half - max(round(0.09 * half), 1), half + max(round(0.09 * half), 1))
        self._wall = self._wall_colour()
        self._contrast = float(np.linalg.norm(self._wall - self._floor))
        if self._contrast < LEAST_CONTRAST:
            raise _no_maze()

    def _cross_sections(self, pixels: Singles) -> Singles:
        """Across each upright side, averaged along the middle of it: (rows, cols + 1, samples, 3)."""
        side, inset = 2 * self._half, round(0.45 * self._half)
        rows = pixels[self._half : -self._half]
        return rows.reshape(len(rows) // side, side, -1, side, 3)[:, inset:-inset].mean(axis=1)

    def _wall_colour(self) -> Singles:
        """Of the inner sides' two kinds, that which is less like the floor."""
        middles = np.concatenate(
            [s[:, 1:-1, self._middle].reshape(s[:, 1:-1, 0, 0].size, -1, 3) for s in self._sections]
        )
        peaks = middles[np.arange(len(middles)), np.linalg.norm(middles - self._floor, axis=2).argmax(axis=1)]
        is_second = split_in_two(peaks)
        kinds = [np.median(peaks[is_second == kind], axis=0) for kind in set(is_second.tolist())]
        return max(kinds, key=lambda colour: float(np.linalg.norm(colour - self._floor)))

    def _gaps(self, sections: Singles) -> Singles:
        """How far each sample is from the walls' colour, where the floor is at 1."""
        # A thicker line goes past the usual one's colour, and is no less a wall.
        way = (self._floor - self._wall) / self._contrast**2
        along = (sections - self._wall) @ way
        aside = np.linalg.norm(sections - self._wall - along[..., None] * (self._floor - self._wall), axis=-1)
        return np.hypot(along.clip(0), aside / self._contrast)

    def wallness(self, marked: list[Cell]) -> Singles:
        """(2 rows + 1, 2 cols + 1): at each side of a cell, from 0 if it is open to 1 if it is a wall."""
        rows, cols = self._shape
        is_marked = np.zeros((rows, cols), bool)
        for cell in marked:
            is_marked[cell] = True
        wallness = np.zeros((2 * rows + 1, 2 * cols + 1), np.float32)
        for sections, marks, result in zip(
            self._sections, (is_marked, is_marked.T), (wallness, wallness.T), strict=True
        ):
            gaps = self._gaps(sections)
            nearest = gaps[:, :, self._middle].min(axis=2)
            inner = nearest[:, 1:-1]
            # Grid lines or seams make an open side look a little like a wall.
            cut = 0.5 * float(np.quantile(inner, 0.85)) if inner.max() > 0.45 else 0.5
            open_gap = float(np.median(inner[inner > cut])) if (inner > cut).any() else 1.0
            wall_gap = float(np.median(inner[inner <= cut])) if (inner <= cut).any() else 0.0
            # So does a mark that is painted up to it.
            reach = round(0.35 * self._half)
            beside = np.minimum(gaps[:, :, self._half - 1 - reach], gaps[:, :, self._half + reach])
            touches_mark = np.pad(marks, [(0, 0), (1, 0)]) | np.pad(marks, [(0, 0), (0, 1)])
            reaches_side = (
                np.minimum(gaps[:, :, self._middle.start - 1], gaps[:, :, self._middle.stop]) < 1.2 * beside + 0.05
            )
            limits = np.where(touches_mark & reaches_side & (beside > 0.3), np.minimum(beside, open_gap), open_gap)
            shares = (limits - nearest) / np.maximum(limits - wall_gap, 0.2)
            # Beside paint of the walls' own colour, only the far half of a wall shows that it is there.
            centre = np.maximum(gaps[:, :, self._half - 1], gaps[:, :, self._half])
            is_hidden = touches_mark & reaches_side & (beside <= 0.3) & (centre > 0.3)
            result[1::2, ::2] = np.where(is_hidden, shares.clip(max=(OPEN + CLOSED) / 2), shares)
        return wallness

    def is_enclosed(self) -> bool:
        """Whether each outer wall is there, but for doors. It may be thicker than the others, or half shown."""
        reach = round(0.3 * self._half)
        near = slice(self._half - reach, self._half + reach)
        outer = (self._gaps(sections[:, end, near]).min(axis=1) for sections in self._sections for end in (0, -1))
        return all((gaps < 0.6).mean() >= 0.5 for gaps in outer)

    def has_clear_floor(self) -> bool:
        """On too coarse a lattice, even the usual cell may have a wall in it."""
        gaps = self._gaps(self._usual)
        clearest = min(gaps.mean(axis=0).min(), gaps.mean(axis=1).min())
        return bool(clearest > 0.55 and np.median(self._unusual) < 0.4 * self._contrast)

    def is_centred(self, cell: Cell) -> bool:
        """Whether what is drawn on a cell, if anything, lies about its middle."""
        unusual = self._unusual[cell]
        spots = np.argwhere(unusual > 3 * np.median(self._unusual) + LEAST_CONTRAST)
        return len(spots) < 4 or bool(np.abs((spots.mean(axis=0) + 0.5) / len(unusual) - 0.5).max() * 0.6 < OFF_CENTRE)

    def odd_cells(self) -> list[Cell]:
        """Those on which something is drawn."""
        misfit = np.sqrt((self._unusual**2).mean(axis=(2, 3)))
        return [(row, col) for row, col in np.argwhere(misfit > 2.2 * np.median(misfit) + 12).tolist()]

    def lined_cells(self) -> list[Cell]:
        """Those that something like a wall reaches into, as it would on too coarse a lattice."""
        depth = max(self._unusual.shape[2] // 4, 1)
        rims = [
            view[:, :, part].mean(axis=2).max(axis=2)
            for view in (self._unusual, self._unusual.swapaxes(2, 3))
            for part in (slice(depth), slice(-depth, None))
        ]
        limit = 0.6 * self._contrast + 2 * np.median(self._unusual)
        return [(row, col) for row, col in np.argwhere(np.max(rims, axis=0) > limit).tolist()]
