"""Flow free: join each pair of dots by a pipe of their colour, and leave no cell empty."""

import math
import random
from collections.abc import Iterator

from framewalk.puzzles.art.canvas import Canvas
from framewalk.puzzles.cells.rules import Cell, Cells, Move, Rules, neighbours, rows_of, square
from framewalk.puzzles.game import check_size
from framewalk.puzzles.skin import Skin
from framewalk.video import Pixels

COLOURS = {
    "R": ("red", "#e8342c"),
    "G": ("green", "#1e9e3e"),
    "B": ("blue", "#2553e8"),
    "Y": ("yellow", "#f5d620"),
    "C": ("cyan", "#2fdbe6"),
    "M": ("magenta", "#e535d8"),
    "O": ("orange", "#f58a18"),
    "P": ("purple", "#6a2599"),
    "L": ("lime", "#9af05a"),
}
"""By a dot's symbol. Its pipe is the small letter."""


def _joined(cells: Cells, cell: Cell, colour: str) -> list[Cell]:
    return [near for near in neighbours(cells, cell) if cells[near].lower() == colour]


def _is_open(cells: Cells, cell: Cell) -> bool:
    """A dot touches its colour once, and a pipe twice."""
    symbol = cells[cell]
    return symbol.isalpha() and len(_joined(cells, cell, symbol.lower())) < (1 if symbol.isupper() else 2)


def _extensions(cells: Cells) -> dict[Cell, list[Move]]:
    """For each open end: the cells that it can grow into. A pipe never runs beside itself."""
    ends = {cell: cells[cell].lower() for cell in cells if _is_open(cells, cell)}
    return {
        end: [
            Move({near: colour})
            for near in neighbours(cells, end)
            if cells[near] == "." and all(other in ends for other in _joined(cells, near, colour))
        ]
        for end, colour in ends.items()
    }


def _can_be_finished(cells: Cells) -> bool:
    """By trial, beginning with the end that has the least choice."""
    extensions = _extensions(cells)
    empty = [cell for cell in cells if cells[cell] == "."]
    if not extensions or any(sum(cells[n] == "." or n in extensions for n in neighbours(cells, c)) < 2 for c in empty):
        return not empty
    return any(_can_be_finished({**cells, **move.changes}) for move in min(extensions.values(), key=len))


class FlowFree(Rules):
    name = "flow_free"
    prompt = (
        "Join each pair of dots by a pipe of their colour, which grows from a dot one cell at a time. Pipes never "
        "cross or run beside themselves, and in the end they fill every cell. The camera stays still."
    )
    symbols = "." + "".join(COLOURS) + "".join(COLOURS).lower()
    names = {".": "empty cell"} | {dot: f"{name} dot" for dot, (name, _) in COLOURS.items()}
    names |= {dot.lower(): f"{name} pipe" for dot, (name, _) in COLOURS.items()}
    sizes = (5, 6, 7)

    def start(self, rng: random.Random, size: int) -> list[str]:
        """Every cell begins as a pipe, and pipes are joined end to end for as long as they can be."""
        check_size(self.name, size, 4, 8)
        cells = square(size, ".")
        while True:
            pipe_at = {cell: (cell,) for cell in cells}
            pairs = [(cell, near) for cell in cells for near in neighbours(cells, cell) if cell < near]
            for a, b in rng.sample(pairs, len(pairs)):
                first, second = (
                    pipe if pipe[0] == end else pipe[::-1] for end, pipe in ((a, pipe_at[a]), (b, pipe_at[b]))
                )
                contacts = sum(near in second for cell in first for near in neighbours(cells, cell))
                if (first[0], second[0]) == (a, b) and b not in first and contacts == 1:
                    pipe_at |= dict.fromkeys(joined := first[::-1] + second, joined)  # type: ignore[arg-type]
            pipes = sorted(set(pipe_at.values()))
            if min(map(len, pipes)) > 2 and len(pipes) <= min(size + 1, len(COLOURS)):
                dots = zip(rng.sample(pipes, len(pipes)), COLOURS, strict=False)
                return rows_of(cells | {pipe[end]: dot for pipe, dot in dots for end in (0, -1)})

    def moves(self, cells: Cells) -> Iterator[Move]:
        for moves in sorted(_extensions(cells).values(), key=len):
            yield from moves

    def is_solved(self, cells: Cells) -> bool:
        return "." not in cells.values() and not _extensions(cells)

    def moves_left(self, cells: Cells) -> float:
        return list(cells.values()).count(".") if _can_be_finished(cells) else math.inf

    def draw(self, symbol: str, skin: Skin) -> Pixels | None:
        if symbol == ".":
            return None
        pipe = Canvas().box(0.04, 0.04, 0.96, 0.96, COLOURS[symbol.upper()][1], 0.2)
        return (pipe.disc(0.5, 0.5, 0.3, "#1d2029") if symbol.isupper() else pipe).pixels()
