"""Odd one out: mark each tile that has no twin, and no other."""

import math
import random
from collections import Counter
from collections.abc import Iterator

import cv2

from framewalk.puzzles.art import tokens
from framewalk.puzzles.cells.rules import Cell, Cells, Move, Rules
from framewalk.puzzles.game import check_size
from framewalk.puzzles.skin import Skin
from framewalk.video import Pixels

TILES = "abcdefghi"
"""A marked one is the capital letter."""
FRAME = ((20, (20, 22, 28, 255)), (14, (255, 221, 0, 255)))
"""The widths and colours of a mark: yellow, with a dark edge."""


def _mistakes(cells: Cells) -> list[Cell]:
    """The odd tiles that have no mark, and the others that have one."""
    counts = Counter(symbol.lower() for symbol in cells.values())
    return [
        cell for cell, symbol in cells.items() if symbol != "." and symbol.isupper() != (counts[symbol.lower()] == 1)
    ]


class OddOneOut(Rules):
    name = "odd_one_out"
    prompt = "Draw a frame around each tile whose number is on no other tile. Mark nothing else, and rub nothing out."
    symbols = "." + TILES + TILES.upper()
    names = {".": "empty cell"} | {tile: f"tile {number}" for number, tile in enumerate(TILES, 1)}
    names |= {tile: f"marked tile {number}" for number, tile in enumerate(TILES.upper(), 1)}
    sizes = (3, 4, 5)
    skins = tokens.SKINS
    any_order = True

    def start(self, rng: random.Random, size: int) -> list[str]:
        check_size(self.name, size, 3, 9)
        kinds, odd = rng.sample(TILES, min(size + 1, len(TILES))), rng.randint(1, min(size - 2, 3))
        tiles = kinds + kinds[odd:]
        tiles += rng.choices(kinds[odd:], k=size * size - len(tiles))
        rng.shuffle(tiles)
        return ["".join(tiles[row * size : (row + 1) * size]) for row in range(size)]

    def moves(self, cells: Cells) -> Iterator[Move]:
        return (Move({cell: symbol.upper()}) for cell, symbol in cells.items() if symbol.islower())

    def is_solved(self, cells: Cells) -> bool:
        return not _mistakes(cells)

    def moves_left(self, cells: Cells) -> float:
        mistakes = _mistakes(cells)
        return math.inf if any(cells[cell].isupper() for cell in mistakes) else len(mistakes)

    def draw(self, symbol: str, skin: Skin) -> Pixels | None:
        if symbol == ".":
            return None
        tile = tokens.numbered(skin, 1 + TILES.index(symbol.lower()))
        for width, colour in FRAME if symbol.isupper() else ():
            cv2.rectangle(tile, (12, 12), (tokens.SIDE - 13,) * 2, colour, width)
        return tile
