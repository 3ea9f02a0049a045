"""Where the cells of a tiled board lie in its picture, and cutting frames into them."""

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.camera.view import View
from framewalk.verifier.pixels import Singles
from framewalk.video import Pixels, resize

MAX_MARGIN = 0.12
"""As a share of the picture, on each side."""
PROFILE_SAMPLES = 64
MAX_SIDE = 96


class Grid:
    """The board is taken to be in the middle of its picture. `side` is a cell's width in a straightened frame."""

    def __init__(self, picture: Pixels, size: int, view: View) -> None:
        self.size = size
        self.side = min(round(float(view.cell.max())), MAX_SIDE)
        self._margins = np.array([find_margin(picture, axis, size) for axis in (1, 0)])
        self._cell = view.cell - 2 * self._margins / size
        self.width_in_frame = float(self._cell.mean())
        self._move = self._move_at(self.side)

    def _move_at(self, side: int) -> Floats:
        """From a board with cells that wide to the frame, (2, 3)."""
        zoom = self._cell / side
        return np.column_stack([np.diag(zoom), self._margins + (zoom - 1) / 2])

    def straighten(self, frame: Pixels) -> Pixels:
        """The board alone, (size * side, size * side, ...)."""
        return _sample(frame, self._move, self.size * self.side)

    def glance(self, frames: Pixels, side: int) -> Singles:
        """Frames (N, H, W, 3) -> their cells (N, cells, side, side, 3), without straightening them at full size."""
        factor = 4 if self.side > 6 * side else 2 if self.side > side else 1
        move, width = self._move_at(factor * side), self.size * side
        boards = np.concatenate([_sample(frame, move, factor * width) for frame in frames])
        small = resize(boards, width, len(frames) * width).reshape(-1, self.size, side, self.size, side, 3)
        return small.swapaxes(2, 3).reshape(len(frames), -1, side, side, 3).astype(np.float32)

    def square(self, frame: Pixels, centre: Floats, span: int) -> Pixels:
        """The part of the straightened board that is `span` pixels wide around `centre` (2,), given in cells."""
        move = self._move.copy()
        move[:, 2] += move.diagonal() * (centre * self.side - span / 2)
        return _sample(frame, move, span)

    def unstraighten(self, board: Pixels, picture: Pixels) -> Pixels:
        """The picture, with that board in place of its own."""
        size = picture.shape[1::-1]
        return cv2.warpAffine(board, self._move, size, picture.copy(), borderMode=cv2.BORDER_TRANSPARENT)

    def cells(self, board: Pixels, side: int) -> Pixels:
        """A straightened board -> (cells, side, side, channels)."""
        small = resize(board, self.size * side, self.size * side).reshape(self.size, side, self.size, side, -1)
        return small.swapaxes(1, 2).reshape(self.size**2, side, side, -1)

    def join(self, cells: Pixels) -> Pixels:
        side = cells.shape[1]
        return cells.reshape(self.size, self.size, side, side, -1).swapaxes(1, 2).reshape(self.size * side, -1, 3)


def _sample(frame: Pixels, move: Floats, width: int) -> Pixels:
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    return cv2.warpAffine(frame, move, (width, width), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def find_margin(picture: Pixels, axis: int, size: int) -> float:
    """In pixels: the margin at which the edges across an axis repeat best from cell to cell."""
    length = picture.shape[axis]
    edges = np.abs(np.diff(picture.astype(np.float32), axis=axis)).mean(axis=(1 - axis, 2))
    margins = np.arange(0, MAX_MARGIN * length, 0.25)[:, None]
    shares = (np.arange(size * PROFILE_SAMPLES) + 0.5) / (size * PROFILE_SAMPLES)
    profiles = np.interp(margins + shares * (length - 2 * margins), np.arange(1, length), edges)
    profiles = profiles.reshape(len(margins), size, PROFILE_SAMPLES)
    repeating = profiles.mean(axis=1).var(axis=1) / (profiles.var(axis=(1, 2)) + 1e-6)
    return float(margins[repeating.argmax(), 0])
