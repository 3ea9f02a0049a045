"""Symbols and frames as vectors, at the size at which the play is followed."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from framewalk.puzzles.cells.level import CellLevel
from framewalk.puzzles.cells.play import State
from framewalk.puzzles.cells.tiles import Tiles
from framewalk.verifier.cells.board import to_cells
from framewalk.verifier.pixels import Ints, Mask, Singles
from framewalk.video import Pixels, resize

NOISE = 4.0
"""In 0..255, as a root mean square: looks that differ by less are not told apart."""
PLAINLY = 0.4
"""The share of a cell's error that a symbol must account for. Blur and shake resemble many symbols a little."""
AS_PLAINLY = 0.9
"""And the share of what any other accounts for: an afterimage of one symbol may hold all of a fainter one."""
LEAST_FILMED = 8
"""In pixels a cell. A smaller video is taken to have a fixed camera, sharp edges and no watermark."""
SOFTNESS = 0.65


def squared_gaps(seen: Singles, looks: Singles, weights: Singles | None = None) -> Singles:
    """The sum of weights (seen - look)^2, for rows of `seen` and `weights` (N, D) and of `looks` (K, D): (N, K)."""
    weighted = seen if weights is None else weights * seen
    own = np.einsum("kd,kd->k", looks, looks) if weights is None else weights @ (looks * looks).T
    return np.maximum(np.einsum("nd,nd->n", weighted, seen)[:, None] - 2 * (weighted @ looks.T) + own, 0)


def rival_shares(
    own: Singles, rivals: Singles, apart: Singles, noise: Singles | float, plainly: float = PLAINLY
) -> Singles:
    """How much of each other look shows in what is seen, (..., K). It is 0 unless that is plainly what is wrong.

    Given are the squared gaps from what is seen to its own look (..., 1) and to the rivals (..., K), and between those.
    With e its error and d the way to a rival, the share is <e, d> / |d|^2, and accounts for <e, d>^2 / |e|^2 |d|^2.
    """
    along = np.maximum(own - rivals + apart, 0) / 2
    explained = along * along / (apart + 1)
    is_plain = explained > np.maximum(plainly * own, AS_PLAINLY * explained.max(axis=-1, keepdims=True))
    return along / (apart + noise) * is_plain


def softened(boards: Pixels, side: int) -> Pixels:
    """Boards (..., H, W, 3) with each cell blurred on its own, which hides differences in sharpness."""
    if side < LEAST_FILMED:
        return boards
    down, across = _softening(side)
    rows = down @ boards.reshape(-1, side, 3 * boards.shape[-2]).astype(np.float32)
    return cv2.convertScaleAbs(rows.reshape(-1, 3 * side) @ across).reshape(boards.shape)


@lru_cache
def _softening(side: int) -> tuple[Singles, Singles]:
    """The blur of a cell's column (side, side), and of its row (3 side, 3 side)."""
    down = cv2.GaussianBlur(np.eye(side, dtype=np.float32), (1, 3), SOFTNESS, borderType=cv2.BORDER_REPLICATE)
    return down, np.kron(down.T, np.eye(3, dtype=np.float32))


class Looks:
    """The symbols at the size at which frames are read, `side` pixels a cell. A cell is a vector of D numbers.

    `offsets` (cells, D) are what is each cell's own in the first picture, such as a line between boxes. They are taken
    off every frame. Such lines must not tell two `same_tiles` (K, K) apart, so those are given the same rim.
    """

    def __init__(self, level: CellLevel, native: dict[str, Pixels], board: Pixels, side: int, same_tiles: Mask) -> None:
        self.side, self.columns, self.symbols = side, level.shape[1], "".join(native)
        self._numbers = str.maketrans(self.symbols, "".join(map(chr, range(len(native)))), "\n")
        self.of_state = lru_cache(maxsize=64)(self._of_state)
        [cells], start = to_cells(board[None], side).astype(np.float32), self._of_state(level.start)
        self.start = start
        self.vectors: Singles = np.stack(
            [
                cells[start == number].mean(axis=0)
                if symbol in level.start
                else softened(resize(look, side, side), side).ravel()
                for number, (symbol, look) in enumerate(native.items())
            ],
            dtype=np.float32,
        )
        if side >= LEAST_FILMED:
            self.vectors = _with_shared_rims(self.vectors, same_tiles, side)
        self.offsets: Singles = cells - self.vectors[start]
        self.apart = squared_gaps(self.vectors, self.vectors)
        """The squared gap between each two, (K, K)."""
        self.noise = 3 * (NOISE * side) ** 2
        self.tiles = Tiles(level.rules, dict(zip(native, self.vectors.reshape(-1, side, side, 3), strict=True)), native)

    def _of_state(self, state: State) -> Ints:
        """Each cell's symbol, by its number here."""
        return np.frombuffer(state.translate(self._numbers).encode("latin-1"), np.uint8).astype(np.intp)


def _with_shared_rims(vectors: Singles, same_tiles: Mask, side: int) -> Singles:
    is_rim, shared = np.ones((side, side, 3), bool), vectors.copy()
    is_rim[side // 6 : -(side // 6), side // 6 : -(side // 6)] = False
    for symbol in np.flatnonzero(same_tiles.sum(axis=1) >= 2):
        group = [symbol, *np.flatnonzero(same_tiles[symbol])]
        shared[symbol, is_rim.ravel()] = np.median(vectors[group], axis=0)[is_rim.ravel()]
    return shared


class Sight:
    """N boards as `cells` (N, cells, D), with the squared `gaps` (N, cells, K) from each of those to each symbol.

    Each board has a mask (H, W) of what it hides, or None. `weights` are 0 there, and None if nothing is hidden.
    """

    def __init__(self, boards: Pixels, looks: Looks, hidden: Sequence[Mask | None]) -> None:
        self.boards = boards
        self.cells: Singles = to_cells(boards, looks.side) - looks.offsets
        self.weights: Singles | None = None
        self._side, size = looks.side, self.cells.shape[2]
        if any(mask is not None for mask in hidden):
            is_seen = np.stack([np.ones(boards.shape[1:3], bool) if mask is None else ~mask for mask in hidden])
            self.weights = to_cells(is_seen[..., None].repeat(3, axis=3), looks.side).astype(np.float32)
        weights = None if self.weights is None else self.weights.reshape(-1, size)
        self.gaps = squared_gaps(self.cells.reshape(-1, size), looks.vectors, weights).reshape(
            *self.cells.shape[:2], -1
        )

    def hides_middles(self) -> Mask:
        """Whether each cell's lettering may be partly out of sight, (N, cells)."""
        if self.weights is None:
            return np.zeros(self.cells.shape[:2], bool)
        middle = np.s_[self._side // 5 : self._side - self._side // 5]
        return (
            self.weights.reshape(*self.cells.shape[:2], self._side, -1, 3)[:, :, middle, middle, 0].min(axis=(2, 3))
            == 0
        )
