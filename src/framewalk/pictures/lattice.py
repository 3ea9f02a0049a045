"""Evenly spaced lines over a picture, and the cells that they cut out."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from framewalk.pictures.doubt import Point
from framewalk.puzzles.grid import Cell
from framewalk.puzzles.schema import Placement

Singles = NDArray[np.float32]
Mask = NDArray[np.bool_]

ODD = 0.15
ODD_DOUBT = "neither the board nor its cells are square, so a row or a column may be missing."


def mask_of(cells: Iterable[Cell], shape: tuple[int, ...]) -> Mask:
    mask = np.zeros(shape, bool)
    for cell in cells:
        mask[cell] = True
    return mask


@dataclass(frozen=True)
class Axis:
    """`count` cells of `pitch` pixels, the first of which begins at `start`."""

    start: float
    pitch: float
    count: int

    @classmethod
    def covering(cls, low: float, high: float, line: float, pitch: float, share: float = 0.6) -> "Axis":
        """The cells with a border at `line` of which at least `share` lies between `low` and `high`."""
        first = math.ceil((low - line) / pitch - (1 - share))
        last = math.floor((high - line) / pitch + (1 - share))
        return cls(line + first * pitch, pitch, last - first)

    @property
    def end(self) -> float:
        return self.start + self.count * self.pitch

    def index(self, position: float) -> int:
        return math.floor((position - self.start) / self.pitch)

    def grown(self, before: int, after: int) -> "Axis":
        return Axis(self.start - before * self.pitch, self.pitch, self.count + before + after)

    def scaled(self, factor: float, shift: float = 0) -> "Axis":
        return Axis(self.start * factor + shift, self.pitch * factor, self.count)

    def moved(self, at_start: float, at_end: float) -> "Axis":
        return Axis(self.start + at_start, self.pitch + (at_end - at_start) / self.count, self.count)

    def is_like(self, other: "Axis", slack: float) -> bool:
        """Whether both ends agree within `slack` cells."""
        gap = max(abs(self.start - other.start), abs(self.end - other.end))
        return self.count == other.count and gap < slack * self.pitch


@dataclass(frozen=True)
class Lattice:
    x: Axis
    y: Axis

    @property
    def shape(self) -> tuple[int, int]:
        return self.y.count, self.x.count

    @property
    def stretch(self) -> float:
        """How far its cells are from square, in doublings."""
        return abs(math.log2(self.x.pitch / self.y.pitch))

    @property
    def oddness(self) -> float:
        """Cells that are not square usually come from stretching a square board. This is 0 if either holds."""
        return min(self.stretch, abs(math.log2(self.x.count / self.y.count)))

    def halved(self) -> "Lattice":
        return Lattice(*(Axis(axis.start, axis.pitch / 2, 2 * axis.count) for axis in (self.x, self.y)))

    def cell_at(self, point: Point) -> Cell | None:
        row, col = self.y.index(point[1]), self.x.index(point[0])
        return (row, col) if 0 <= row < self.y.count and 0 <= col < self.x.count else None

    def centre(self, cell: Cell) -> Point:
        return self.x.start + (cell[1] + 0.5) * self.x.pitch, self.y.start + (cell[0] + 0.5) * self.y.pitch

    def side_centre(self, place: Cell) -> Point:
        """Of a place in a thin maze's walls, which count in half cells."""
        return self.x.start + place[1] * self.x.pitch / 2, self.y.start + place[0] * self.y.pitch / 2

    def centres_within(self, width: int, height: int) -> Mask:
        """(rows, cols): which cells have their centres in a picture of this size."""
        x, y = (axis.start + (np.arange(axis.count) + 0.5) * axis.pitch for axis in (self.x, self.y))
        return ((y > 0) & (y < height))[:, None] & (x > 0) & (x < width)

    def grown(self, left: int, top: int, right: int, bottom: int) -> "Lattice":
        """With this many more cells on each side."""
        return Lattice(self.x.grown(left, right), self.y.grown(top, bottom))

    def is_like(self, other: "Lattice", slack: float) -> bool:
        return self.x.is_like(other.x, slack) and self.y.is_like(other.y, slack)

    def placement(self, width: int, height: int) -> Placement:
        box = self.x.start, self.y.start, self.x.end - self.x.start, self.y.end - self.y.start
        left, top, across, down = (round(value, 1) + 0.0 for value in box)
        return Placement((width, height), (left, top, across, down))

    def warp(self, pixels: NDArray[Any], across: int, down: int) -> NDArray[Any]:
        """The board with cells of `across` by `down` pixels. It is sampled and not averaged, so keep near its scale."""
        step = np.array([self.x.pitch / across, self.y.pitch / down])
        back = np.column_stack([np.diag(step), np.array([self.x.start, self.y.start]) + (step - 1) / 2])
        size, flags = (self.x.count * across, self.y.count * down), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(pixels, back, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def tiles(self, picture: NDArray[Any], side: int) -> Singles:
        """Each cell averaged down to (rows, cols, side, side, 3)."""
        across, down = (side * math.ceil(axis.pitch / side) for axis in (self.x, self.y))
        rows, cols = self.shape
        board = cv2.resize(self.warp(picture, across, down), (cols * side, rows * side), interpolation=cv2.INTER_AREA)
        return board.astype(np.float32).reshape(rows, side, cols, side, -1).swapaxes(1, 2)
