"""Drawing boards and moves from one picture for each symbol. Videos are made so, and read so too."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from framewalk.puzzles.cells.play import State
from framewalk.puzzles.cells.rules import Cell, Move, Rules
from framewalk.video import Pixels, resize

Singles = NDArray[np.float32]

OPAQUE = 0.12
"""A piece hides its ground where it differs from it by this share of its largest difference."""


class Pattern(NamedTuple):
    """A move, in the smallest rectangle of cells that holds it."""

    before: tuple[str, ...]
    after: tuple[str, ...]
    slides: tuple[tuple[Cell, Cell], ...]

    @property
    def span(self) -> float:
        """In cells: how far its furthest piece travels."""
        return max((math.dist(*slide) for slide in self.slides), default=0.0)


def pattern_of(state: State, after: State, move: Move) -> tuple[Cell, Pattern]:
    """The rectangle's top left cell, and the move within it."""
    rows, columns = zip(*move.changes, *(end for slide in move.slides for end in slide), strict=True)
    top, left = min(rows), min(columns)
    before_and_after = (
        tuple(row[left : max(columns) + 1] for row in board.split("\n")[top : max(rows) + 1])
        for board in (state, after)
    )
    slides = tuple(((a - top, b - left), (c - top, d - left)) for (a, b), (c, d) in move.slides)
    return (top, left), Pattern(next(before_and_after), next(before_and_after), slides)


class Tiles:
    """`looks` are each symbol's cell, (h, w, 3). If they are blurred, `sharp` are the same at any size."""

    def __init__(
        self, rules: Rules, looks: Mapping[str, NDArray[Any]], sharp: Mapping[str, Pixels] | None = None
    ) -> None:
        self.looks, self._sharp = looks, sharp or looks
        self._size = np.array(next(iter(looks.values())).shape[:2])
        named = {words: symbol for symbol, words in rules.names.items() if symbol in looks}
        bare = next(symbol for symbol in rules.symbols if symbol in looks)
        self._under = {symbol: named.get(rules.names.get(symbol, "").partition(" on ")[2], bare) for symbol in looks}
        self._pieces: dict[tuple[str, str], Singles] = {}

    def board(self, rows: tuple[str, ...] | list[str]) -> NDArray[Any]:
        return cv2.vconcat([cv2.hconcat([self.looks[symbol] for symbol in row]) for row in rows])

    def under_way(self, pattern: Pattern, phases: NDArray[np.float64]) -> Singles:
        """The pattern's cells when each share (N,) of the move is made, (N, rows h, columns w, 3)."""
        before, after = ([list(row) for row in rows] for rows in pattern[:2])
        sources, targets = ({slide[end] for slide in pattern.slides} for end in (0, 1))
        for row, column in sources | targets:
            first, last = pattern.before[row][column], pattern.after[row][column]
            is_crossed = (row, column) in sources & targets
            ground = self._under[first] if is_crossed else last if (row, column) in sources else first
            before[row][column] = after[row][column] = ground
        first_ground, last_ground = (
            self.board(["".join(row) for row in rows]).astype(np.float32) for rows in (before, after)
        )
        shares = phases.astype(np.float32)[:, None, None, None]
        frames = first_ground + shares * (last_ground - first_ground)
        height, width = self._size.tolist()
        for (a, b), (c, d) in pattern.slides:
            leaving = self._piece(pattern.before[a][b], before[a][b])
            pieces = leaving + shares[:, None] * (self._piece(pattern.after[c][d], before[c][d]) - leaving)
            corners = np.rint(((a, b) + phases[:, None] * (c - a, d - b)) * self._size).astype(int)
            for frame, (colour, clear), (top, left) in zip(frames, pieces, corners.tolist(), strict=True):
                covered = frame[top : top + height, left : left + width]
                covered *= clear
                covered += colour
        return frames

    def _piece(self, symbol: str, ground: str) -> Singles:
        """What turns the ground into the symbol, as look = colour + clear * ground: (2, h, w, 3)."""
        if (symbol, ground) not in self._pieces:
            look, under = (self.looks[name].astype(np.float32) for name in (symbol, ground))
            outline = _outline(self._sharp[symbol], self._sharp[ground])
            clear = np.broadcast_to(1 - resize(outline, *look.shape[1::-1])[..., None], look.shape)
            self._pieces[symbol, ground] = np.stack([look - clear * under, clear])
        return self._pieces[symbol, ground]


def _outline(look: Pixels, ground: Pixels) -> Singles:
    """1 where a piece hides its ground, (h, w). It does so where it happens to have the ground's colour too."""
    gaps = cv2.absdiff(look, ground).max(axis=2)
    gap = np.ones((len(look) // 24 * 2 + 1,) * 2, np.uint8)
    differs = np.pad(gaps > OPAQUE * gaps.max(), len(gap)).view(np.uint8)
    closed = cv2.morphologyEx(differs, cv2.MORPH_CLOSE, gap)[len(gap) : -len(gap), len(gap) : -len(gap)]
    return closed.astype(np.float32)
