"""Where a board of cells lies in its picture, and cutting pictures into those cells."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from framewalk.puzzles.board import Floats
from framewalk.puzzles.cells.level import CellLevel
from framewalk.video import Pixels, halve

MAX_MARGIN = 0.12
"""Of a centred board, as a share of its picture on each side."""
PROFILE_SAMPLES = 64


class Lattice:
    """A board's cells in pictures of one size. `corner` and `cell` are (x, y) in their pixels."""

    def __init__(self, shape: tuple[int, int], corner: Floats, cell: Floats) -> None:
        self.shape, self.corner, self.cell = shape, corner, cell

    @classmethod
    def find(cls, level: CellLevel, picture: Pixels) -> "Lattice":
        size = np.array(picture.shape[1::-1])
        if level.placement == "centred":
            margins = np.array([_margin(picture, axis, level.shape[axis]) for axis in (1, 0)])
            return cls(level.shape, margins, (size - 2 * margins) / level.shape[::-1])
        return cls(level.shape, size / level.extent * level.corner, size / level.extent)

    def scaled(self, zoom: Floats | float) -> "Lattice":
        return Lattice(self.shape, self.corner * zoom, self.cell * zoom)

    def straighten(self, picture: Pixels, side: int) -> Pixels:
        """The board alone, with cells that many pixels wide: (rows side, columns side, ...)."""
        corner, cell, size = self.corner, self.cell, (self.shape[1] * side, self.shape[0] * side)
        while cell.min() >= 2 * side:
            picture, corner, cell = halve(picture), corner / 2, cell / 2
        if not corner.any() and np.abs(cell * self.shape[::-1] - picture.shape[1::-1]).max() < 0.01:
            return picture if picture.shape[1::-1] == size else cv2.resize(picture, size)
        return sample(picture, corner, cell / side, size)

    def from_straightened(self, side: int) -> Floats:
        """The homography (3, 3) from the pixels of such a board to the picture's."""
        (across, down), (left, top) = (step := self.cell / side), self.corner + (step - 1) / 2
        return np.array([[across, 0, left], [0, down, top], [0, 0, 1]])

    def cut(self, picture: Pixels, cell: int) -> Pixels:
        """One cell, counted row by row, at about its own size."""
        width, height = np.maximum(np.rint(self.cell), 1).astype(int).tolist()
        corner = self.corner + self.cell * divmod(cell, self.shape[1])[::-1]
        return sample(picture, corner, self.cell / (width, height), (width, height))


def sample(picture: Pixels, corner: Floats, step: Floats, size: tuple[int, int]) -> Pixels:
    """So many pixels, each `step` (2,) of the picture's, from `corner` (2,) on."""
    (across, down), (left, top) = step.tolist(), (corner + (step - 1) / 2).tolist()
    move, flags = np.array([[across, 0, left], [0, down, top]]), cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    return cv2.warpAffine(picture, move, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def to_cells(boards: NDArray[Any], side: int) -> NDArray[Any]:
    """(N, rows side, columns side, 3) -> (N, rows columns, side side 3)."""
    count, height, width, _ = boards.shape
    cells = boards.reshape(count, height // side, side, width // side, 3 * side).swapaxes(2, 3)
    return cells.reshape(count, -1, 3 * side * side)


def to_boards(cells: NDArray[Any], side: int, columns: int) -> NDArray[Any]:
    """The inverse of `to_cells`."""
    return (
        cells.reshape(len(cells), -1, columns, side, 3 * side).swapaxes(2, 3).reshape(len(cells), -1, columns * side, 3)
    )


def _margin(picture: Pixels, axis: int, count: int) -> float:
    """In pixels: the margin at which the edges across an axis repeat best from cell to cell."""
    length = picture.shape[axis]
    strips = np.moveaxis(picture, axis, 0)[:, :: max(picture.shape[1 - axis] // 128, 1)].astype(np.float32)
    edges = np.abs(np.diff(strips, axis=0)).mean(axis=(1, 2))
    margins = np.arange(0, MAX_MARGIN * length, 0.25)[:, None]
    shares = (np.arange(count * PROFILE_SAMPLES) + 0.5) / (count * PROFILE_SAMPLES)
    profiles = np.interp(margins + shares * (length - 2 * margins), np.arange(1, length), edges)
    profiles = profiles.reshape(len(margins), count, PROFILE_SAMPLES)
    repeating = profiles.mean(axis=1).var(axis=1) / (profiles.var(axis=(1, 2)) + 1e-6)
    return float(margins[repeating.argmax(), 0])
