"""Reading a board of symbols from its picture, by a key that shows each of them."""

import itertools
from collections.abc import Iterable, Mapping

import numpy as np
from scipy.spatial.distance import cdist

from framewalk.pictures.margins import Area, panels
from framewalk.puzzles.cells.play import MAX_SIDE
from framewalk.puzzles.schema import Placement
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Pixels, resize

GLANCE, CLOSELY = 6, 24
"""In pixels a cell: to find the grid, and to read it."""
MOST_STRETCHED = 24
"""In cells a side. A larger board must have cells of the key's shape."""
MAX_MISFIT = 0.3
"""Of a cell's squared gap to its symbol: as a share of the usual gap between two symbols, and of that to the next."""
DOUBT = "?"

Grid = tuple[Area, int, int]
"""Where a board lies, and its rows and columns."""


def read_rows(picture: Pixels, key: Mapping[str, Pixels]) -> tuple[list[str], Placement | None]:
    """The board fills the picture, or what is inside its plain margins."""
    areas, (height, width) = panels(picture, []), next(iter(key.values())).shape[:2]
    like_the_key = (
        (area, max(round(area.size[1] / area.size[0] * columns * width / height), 1), columns)
        for area in areas
        for columns in range(1, MAX_SIDE + 1)
    )
    misfit, grid = _best(picture, key, like_the_key)
    if misfit > MAX_MISFIT:
        stretched = itertools.product(areas, counts := range(1, MOST_STRETCHED + 1), counts)
        misfit, grid = min((misfit, grid), _best(picture, key, stretched))
    side = max(min(CLOSELY, height, width, grid[0].size[0] // grid[2], grid[0].size[1] // grid[1]), 1)
    gaps, apart = _gaps(picture, key, grid, side)
    nearest, own = gaps.argmin(axis=1), gaps.min(axis=1)
    # What the two looks share is left out of the comparison: it is noise to both.
    is_rivalled = (gaps - own[:, None] < (1 - 2 * MAX_MISFIT) * apart[nearest]) & (apart[nearest] > 1)
    is_sure = (own <= MAX_MISFIT * _usual(apart)) & ~is_rivalled.any(axis=1)
    symbols = np.where(is_sure, np.array(list(key))[nearest], DOUBT).reshape(grid[1:])
    rows, area = ["".join(row) for row in symbols.tolist()], grid[0]
    if not is_sure.all():
        shown = "\n".join(rows) if is_sure.mean() > 0.5 else "No grid of them was found."
        raise FramewalkError(
            f"not every cell is like one symbol of the key. Check its rows, or write the state by hand.\n{shown}"
        )
    return rows, None if area == areas[0] else Placement(picture.shape[1::-1], (area.left, area.top, *area.size))


def _best(picture: Pixels, key: Mapping[str, Pixels], grids: Iterable[Grid]) -> tuple[float, Grid]:
    """By its worst cells. A plain wall is peeled like a margin, so a grid in a smaller area must be plainly better."""
    tried = []
    for area, rows, columns in grids:
        if rows * columns > 1 and rows <= MAX_SIDE and area.size[0] >= columns and area.size[1] >= rows:
            gaps, apart = _gaps(picture, key, (area, rows, columns), GLANCE)
            is_plain = len(set(gaps.argmin(axis=1).tolist())) == 1
            tried.append((np.inf if is_plain else _misfit(gaps.min(axis=1)) / _usual(apart), (area, rows, columns)))
    least = min(misfit for misfit, _ in tried)
    area = next(grid[0] for misfit, grid in tried if misfit <= 2 * least + 0.02)
    return min(attempt for attempt in tried if attempt[1][0] == area)


def _misfit(own: np.typing.NDArray[np.float32]) -> float:
    """One or two cells that are like no symbol must not hide the grid."""
    worst = np.sort(own)[::-1]
    return float(worst[min(len(own) // 8, 2)] + worst[0] / 20)


def _gaps(
    picture: Pixels, key: Mapping[str, Pixels], grid: Grid, side: int
) -> tuple[np.typing.NDArray[np.float32], np.typing.NDArray[np.float32]]:
    """The mean squared gaps from each cell to each symbol (cells, K), and between the symbols (K, K)."""
    area, rows, columns = grid
    board = resize(np.ascontiguousarray(area.cut(picture)), columns * side, rows * side)
    cells = board.reshape(rows, side, columns, -1).swapaxes(1, 2).reshape(rows * columns, -1).astype(np.float32)
    looks = np.stack([resize(look, side, side).ravel() for look in key.values()]).astype(np.float32)
    gaps = cdist(np.vstack([cells, looks]), looks, "sqeuclidean").astype(np.float32) / looks.shape[1]
    return gaps[: len(cells)], gaps[len(cells) :]


def _usual(apart: np.typing.NDArray[np.float32]) -> float:
    return max(float(apart.mean()), 1.0)
