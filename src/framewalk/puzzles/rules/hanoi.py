"""The towers of Hanoi: bring every disc onto the marked peg, and never lay one on a smaller."""

import itertools
import random
from collections.abc import Iterator

from framewalk.puzzles.art import tokens
from framewalk.puzzles.art.canvas import Canvas
from framewalk.puzzles.cells.rules import Cells, Move, Rules
from framewalk.puzzles.game import check_size
from framewalk.puzzles.skin import Skin
from framewalk.video import Pixels

DISCS = "1234567"
PEGS = 3


class Hanoi(Rules):
    """A column is a peg. The bottom row holds their bases, of which one is marked."""

    name = "hanoi"
    prompt = (
        "Solve the towers of Hanoi. The top disc of a peg moves to another peg, one disc at a time and never onto a "
        "smaller one, until all are on the peg with the marked base. The camera stays still."
    )
    symbols = ".#G" + DISCS
    names = {".": "floor", "#": "wall", "G": "goal"} | {disc: f"disc {disc}" for disc in DISCS}
    sizes = (3, 4, 5)

    def start(self, rng: random.Random, size: int) -> list[str]:
        check_size(self.name, size, 2, len(DISCS))
        pegs = [""] * PEGS
        for disc in DISCS[:size]:
            pegs[rng.randrange(PEGS)] += disc
        marked = rng.randrange(PEGS)
        columns = [discs.rjust(size, ".") + ("G" if peg == marked else "#") for peg, discs in enumerate(pegs)]
        return ["".join(row) for row in zip(*columns, strict=True)]

    def moves(self, cells: Cells) -> Iterator[Move]:
        tops = {column: (row, column) for row, column in reversed(list(cells)) if cells[row, column] != "."}
        for source, (row, column) in itertools.permutations(tops.values(), 2):
            disc, under = cells[source], cells[row, column]
            if disc in DISCS and row > 0 and (under not in DISCS or disc < under):
                yield Move({source: ".", (row - 1, column): disc}, [(source, (row - 1, column))])

    def is_solved(self, cells: Cells) -> bool:
        return len({column for (_, column), symbol in cells.items() if symbol in DISCS + "G"}) == 1

    def draw(self, symbol: str, skin: Skin) -> Pixels | None:
        if symbol not in DISCS:
            return None
        reach, colour = 0.14 + 0.05 * int(symbol), "#{:02x}{:02x}{:02x}".format(*tokens.colour_of(int(symbol)))
        rim = Canvas().box(0.5 - reach, 0.1, 0.5 + reach, 0.98, "#1d2029", 0.12)
        return rim.box(0.54 - reach, 0.14, 0.46 + reach, 0.94, colour, 0.09).pixels()
