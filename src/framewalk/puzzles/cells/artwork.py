"""A game of cells in a skin."""

from collections.abc import Iterable
from functools import lru_cache

import cv2
import numpy as np

from framewalk.puzzles.art.tokens import lettered
from framewalk.puzzles.cells.play import Play, State, ask, fault
from framewalk.puzzles.cells.rules import Cell, Move, Rules
from framewalk.puzzles.cells.tiles import Tiles, pattern_of
from framewalk.puzzles.skin import Skin, over
from framewalk.video import Pixels

ON_TOP = 0.68
"""The size of a piece that stands on something, which must still show."""
BORDER = 0.06
"""In cells: the width of a line between them."""


class CellArtwork:
    """Draws the boards of one shape at one size."""

    def __init__(self, play: Play, tiles: Tiles, borders: Iterable[tuple[Cell, Cell]], size: tuple[int, int]) -> None:
        self.play, self.tiles, self.size = play, tiles, size
        ground = next(iter(tiles.looks.values()))
        self._cell = np.array(ground.shape[1::-1])
        self._ink = (20, 22, 28) if ground.mean() > 100 else (225, 228, 235)
        self._borders = []
        for pair in borders:
            middle, along = (np.mean(pair, axis=0)[::-1] + 0.5), np.abs(np.subtract(*pair))
            reach = np.maximum(np.where(along, 0.5, BORDER / 2) * self._cell, 0.5)
            corners = np.rint([middle * self._cell - reach, middle * self._cell + reach - 1]).astype(int)
            self._borders.append(corners.tolist())
        self._at_rest = lru_cache(maxsize=2)(lambda state: tiles.board(state.split("\n")))

    def frame(self, state: State, move: Move | None = None, phase: float = 0.0) -> Pixels:
        """The state, or the move from it when that share of it is made. The move need not be legal."""
        board = self._at_rest(state).copy()
        if move and phase:
            corner, pattern = pattern_of(state, self.play.apply(state, move), move)
            [cells], (left, top) = self.tiles.under_way(pattern, np.array([phase])), corner[::-1] * self._cell
            board[top : top + cells.shape[0], left : left + cells.shape[1]] = cv2.convertScaleAbs(cells)
        for first, last in self._borders:
            cv2.rectangle(board, first, last, self._ink, cv2.FILLED)
        return board if board.shape[1::-1] == self.size else cv2.resize(board, self.size)


@lru_cache(maxsize=256)
def tiles_of(rules: Rules, skin: Skin, width: int, height: int) -> Tiles:
    return Tiles(rules, {symbol: _look(rules, skin, symbol, width, height) for symbol in rules.symbols})


def _look(rules: Rules, skin: Skin, symbol: str, width: int, height: int) -> Pixels:
    named = {words: other for other, words in rules.names.items()}
    top, _, below = rules.names.get(symbol, "").partition(" on ")
    if below in named and _drawn(rules, skin, symbol) is None and (top in named or top in skin.words):
        look = _look(rules, skin, named[below], width, height).copy()
        x, y = round((1 - ON_TOP) / 2 * width), round((1 - ON_TOP) / 2 * height)
        inner = look[y : height - y, x : width - x]
        inner[:] = over(_sprite(rules, skin, named.get(top, symbol), top, *inner.shape[1::-1]), inner)
        return look
    return over(_sprite(rules, skin, symbol, rules.names.get(symbol), width, height), skin.tile("floor", width, height))


def _sprite(rules: Rules, skin: Skin, symbol: str, name: str | None, width: int, height: int) -> Pixels:
    picture = _drawn(rules, skin, symbol)
    if picture is None and symbol == rules.symbols[0]:
        return np.zeros((height, width, 4), np.uint8)
    if picture is None and name in skin.words:
        return skin.sprite(str(name), width, height)
    own = lettered(symbol, rules.symbols.index(symbol)) if picture is None else picture
    return Skin({}, lambda: {"own": own}).sprite("own", width, height)


@lru_cache(maxsize=256)
def _drawn(rules: Rules, skin: Skin, symbol: str) -> Pixels | None:
    picture = ask(rules, "draw", symbol, skin, about=repr(symbol))
    if picture is not None and (getattr(picture, "dtype", None) != np.uint8 or picture.shape[2:] != (4,)):
        raise fault(rules, "draw", f"returned {picture!r:.60}. Return uint8 RGBA pixels (h, w, 4), or None.")
    return picture
