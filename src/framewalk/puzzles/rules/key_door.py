"""Key and door: fetch a key for each door on the way to the goal."""

import itertools
import random
from collections.abc import Iterator

from framewalk.puzzles.art.canvas import Canvas
from framewalk.puzzles.cells.rules import Cells, Move, Rules, neighbours, rows_of, square
from framewalk.puzzles.game import check_size
from framewalk.puzzles.skin import Skin
from framewalk.video import Pixels

WALL_CHANCE = 0.15
STEPS = {("@", "."): "@", ("K", "."): "K", ("@", "k"): "K", ("K", "D"): "@", ("@", "G"): "W", ("K", "G"): "W"}
"""What the player becomes on stepping into a cell. It carries one key, which a door uses up."""


class KeyDoor(Rules):
    name = "key_door"
    prompt = (
        "The player walks to the goal, one cell at a time and never through a wall. A door opens only to a player "
        "who has picked up a key, and uses it up. The camera stays still."
    )
    symbols = ".#GDk@KW"
    names = {".": "floor", "#": "wall", "G": "goal", "D": "door", "k": "key", "@": "player"}
    names |= {"K": "player on key", "W": "player on goal"}
    sizes = (6, 8, 10)

    def start(self, rng: random.Random, size: int) -> list[str]:
        """Rooms side by side, with a door between each two and a key in each but the last."""
        check_size(self.name, size, 5, 24)
        inside = range(1, size - 1)
        cells = square(size, "#")
        walls = [rng.randrange(2, size - 2)] if size < 8 else [size // 3, size - 1 - size // 3]
        for left, right in itertools.pairwise([0, *walls, size - 1]):
            room = list(itertools.product(inside, range(left + 1, right)))
            cells |= {cell: "#" if rng.random() < WALL_CHANCE else "." for cell in room}
            things = "@" * (left == 0) + ("G" if right == size - 1 else "k")
            cells |= dict(zip(rng.sample(room, len(things)), things, strict=True))
        rows = rows_of(cells | {(rng.choice(inside), wall): "D" for wall in walls})
        for _ in range(rng.randrange(4)):
            rows = ["".join(column) for column in zip(*reversed(rows), strict=True)]
        return rows

    def moves(self, cells: Cells) -> Iterator[Move]:
        for player in (cell for cell, symbol in cells.items() if symbol in "@K"):
            for ahead in neighbours(cells, player):
                if arrived := STEPS.get((cells[player], cells[ahead])):
                    yield Move({player: ".", ahead: arrived}, [(player, ahead)])

    def is_solved(self, cells: Cells) -> bool:
        return "W" in cells.values()

    def layout(self, cells: Cells) -> Iterator[str]:
        return (symbol if symbol in "#D" else "." for symbol in cells.values())

    def draw(self, symbol: str, skin: Skin) -> Pixels | None:
        if symbol == "D":
            frame = Canvas().box(0.04, 0.02, 0.96, 1, "#3d2412", 0.1).box(0.12, 0.1, 0.88, 1, "#c9781e", 0.06)
            return frame.disc(0.5, 0.45, 0.12, "#1d2029").box(0.45, 0.5, 0.55, 0.75, "#1d2029").pixels()
        if symbol == "k":
            blade = Canvas().disc(0.5, 0.5, 0.49, "#ffd23f").line([(0.4, 0.5), (0.85, 0.5)], 0.1, "#6b4a00")
            return blade.line([(0.78, 0.5), (0.78, 0.7)], 0.1, "#6b4a00").disc(0.3, 0.5, 0.16, "#6b4a00").pixels()
        return None
