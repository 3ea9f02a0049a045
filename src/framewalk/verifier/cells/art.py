"""How each symbol looks in one level, by its first picture and its key."""

import random

import cv2
import numpy as np

from framewalk.puzzles import CellLevel
from framewalk.runtime.errors import FramewalkError
from framewalk.verifier.cells.board import Lattice, to_cells
from framewalk.verifier.cells.looks import NOISE, squared_gaps
from framewalk.verifier.pixels import Ints, Singles
from framewalk.video import Pixels, resize

GLANCE = 12
"""In pixels a cell: enough to tell whether a picture shows a level's rows."""
MOVES_TRIED = 60


class Art:
    """`looks` are at the picture's own size: each symbol's most ordinary cell there, or else its cell in the key.

    `is_greyed` says that the picture has lost its colour, and so must the key.
    """

    def __init__(self, level: CellLevel, picture: Pixels, is_greyed: bool = False) -> None:
        self.level, self.picture, self.lattice = level, picture, Lattice.find(level, picture)
        side, start = min(GLANCE, max(round(self.lattice.cell.min()), 1)), level.start.replace("\n", "")
        [cells] = to_cells(self.lattice.straighten(picture, side)[None], side).astype(np.float32)
        shown = sorted(set(start), key=level.rules.symbols.index)
        is_of = np.array(shown)[:, None] == list(start)
        means = (is_of / is_of.sum(axis=1, keepdims=True)).astype(np.float32) @ cells
        gaps = squared_gaps(cells, means).T
        _check_rows(level, shown, gaps, is_of.argmax(axis=0), side)
        key = {symbol: _greyed(look) if is_greyed else look for symbol, look in level.key.items()}
        _check_key({symbol: resize(key[symbol], side, side) for symbol in shown if symbol in key}, shown, means)

        most_ordinary = np.where(is_of, gaps, np.inf).argmin(axis=1).tolist()
        looks = {symbol: self.lattice.cut(picture, cell) for symbol, cell in zip(shown, most_ordinary, strict=True)}
        looks |= {symbol: resize(key[symbol], *looks[shown[0]].shape[1::-1]) for symbol in key.keys() - looks.keys()}
        if len(looks) < len(level.rules.symbols) and (missing := _symbols_in_play(level) - looks.keys()):
            raise FramewalkError(
                f"Play brings {', '.join(map(repr, sorted(missing)))} onto the board, and the first picture does not "
                "show how that looks. Give the state a key: a picture of the symbols side by side, with their rows."
            )
        self.looks = {symbol: looks[symbol] for symbol in level.rules.symbols if symbol in looks}


def _greyed(look: Pixels) -> Pixels:
    return cv2.cvtColor(cv2.cvtColor(look, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def _check_rows(level: CellLevel, shown: list[str], gaps: Singles, symbols: Ints, side: int) -> None:
    """`gaps` are (symbols, cells)."""
    own = gaps[symbols, np.arange(len(symbols))]
    if (is_wrong := own > 4 * gaps.min(axis=0) + 3 * (3 * NOISE * side) ** 2).any():
        row, column = divmod(cell := int(np.where(is_wrong, own, 0).argmax()), level.shape[1])
        raise FramewalkError(
            f"The first picture does not show the level's rows: row {row + 1}, column {column + 1} is "
            f"{shown[symbols[cell]]!r} in the state, and looks like {shown[gaps[:, cell].argmin()]!r}. Mend the rows, "
            "or say in render.board where the board lies."
        )


def _check_key(key: dict[str, Pixels], shown: list[str], means: Singles) -> None:
    if not key:
        return
    gaps = squared_gaps(np.stack(list(key.values())).reshape(len(key), -1).astype(np.float32), means)
    for symbol, row in zip(key, gaps, strict=True):
        if row[shown.index(symbol)] > max(0.6 * row.mean(), means.shape[1] * (6 * NOISE) ** 2):
            raise FramewalkError(
                f"{symbol!r} does not look in the key as it does in the first picture. Check the key's rows, and that "
                "both pictures are of one skin."
            )


def _symbols_in_play(level: CellLevel) -> set[str]:
    """Those within a move of a solution, or of a random game."""
    rng, game = random.Random(0), level.no_moves
    while len(game) < MOVES_TRIED and (onward := level.onward(game)):
        game.append(rng.choice(onward))
    return {symbol for state in {*level.solution, *game} for after in level.onward([state]) for symbol in after} - {
        "\n"
    }
