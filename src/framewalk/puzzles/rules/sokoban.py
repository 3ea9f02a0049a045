"""Sokoban with any number of boxes: push each onto a goal."""

import itertools
import math
import random
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from framewalk.puzzles.cells.rules import DIRECTIONS, Cell, Cells, Move, Rules, rows_of, square
from framewalk.puzzles.game import check_size

PLAYERS, BOXES, GOALS = "@+", "$*", ".*+"
MAX_POSITIONS = 1_000_000
"""Of one room's table of distances."""


def _holding(thing: str, was: str) -> str:
    """`thing` is a pair of symbols: off a goal, and on one."""
    return thing[was in GOALS]


class Sokoban(Rules):
    name = "sokoban"
    prompt = (
        "Animate this sokoban puzzle, seen from above. The player pushes the boxes, one at a time and from behind, "
        "until each rests on a goal. No box is pulled, and nothing crosses a wall. The camera stays still."
    )
    symbols = "-#.$*@+"  # as in XSB files
    names = {
        "-": "floor",
        "#": "wall",
        ".": "goal",
        "$": "box",
        "*": "box on goal",
        "@": "player",
        "+": "player on goal",
    }
    sizes = (6, 8, 10)
    pieces = 2

    def start(self, rng: random.Random, size: int) -> list[str]:
        """A room is dug by a random walk. Its boxes are put on their goals, and pulled away."""
        check_size(self.name, size, 5, 24)
        inside = {(row, column) for row in range(1, size - 1) for column in range(1, size - 1)}
        check_size(f"{self.name} in a room of {size}", self.pieces, 1, len(inside) // 4, "boxes")
        floor = {player := (size // 2, size // 2)}
        while len(floor) < min(4 * size - 13 + 2 * self.pieces, len(inside) - 1):
            if (ahead := _step(player, rng.choice(DIRECTIONS))) in inside:
                floor.add(player := ahead)
        player, *goals = rng.sample(sorted(floor), 1 + self.pieces)
        boxes, best = set(goals), (0.0, player, set(goals))
        for _ in range(30 * size * self.pieces):
            way = rng.choice(DIRECTIONS)
            if (ahead := _step(player, way)) in floor - boxes:
                if (behind := _step(player, way, -1)) in boxes and rng.random() < 0.8:
                    boxes = boxes - {behind} | {player}
                player = ahead
                astray = math.prod(min(math.dist(box, goal) for goal in goals) for box in boxes)
                best = max(best, (astray, player, boxes), key=lambda position: position[0])
        _, player, boxes = best
        things = {cell: PLAYERS if cell == player else BOXES if cell in boxes else "-." for cell in floor}
        walls = square(size, "#")
        return rows_of(walls | {cell: thing[cell in goals] for cell, thing in things.items()})

    def moves(self, cells: Cells) -> Iterator[Move]:
        player = next(cell for cell, symbol in cells.items() if symbol in PLAYERS)
        for way in DIRECTIONS:
            ahead, beyond = _step(player, way), _step(player, way, 2)
            if cells.get(ahead, "#") == "#":
                continue
            walk = {player: _holding("-.", cells[player]), ahead: _holding(PLAYERS, cells[ahead])}
            if cells[ahead] not in BOXES:
                yield Move(walk, [(player, ahead)])
            elif cells.get(beyond, "#") in "-.":
                yield Move(walk | {beyond: _holding(BOXES, cells[beyond])}, [(player, ahead), (ahead, beyond)])

    def is_solved(self, cells: Cells) -> bool:
        return "$" not in cells.values()

    def layout(self, cells: Cells) -> Iterator[str]:
        return ("." if symbol in GOALS else "#" if symbol == "#" else "-" for symbol in cells.values())

    def moves_left(self, cells: Cells) -> float:
        floor = {cell: symbol for cell, symbol in cells.items() if symbol != "#"}
        boxes = [place for place, symbol in enumerate(floor.values()) if symbol in BOXES]
        goals = tuple(place for place, symbol in enumerate(floor.values()) if symbol in GOALS)
        player = next(place for place, symbol in enumerate(floor.values()) if symbol in PLAYERS)
        distances, beyond = _distances(tuple(floor), goals, len(boxes))
        return distances.get(sum(1 << box for box in boxes) * len(floor) + player, beyond)

    def read(self, state: dict[str, Any]) -> dict[str, Any]:
        """In XSB, floor may be a space, and a row ends at its last wall."""
        rows = state.get("rows")
        if not (isinstance(rows, list) and rows and all(isinstance(row, str) for row in rows)):
            return state
        if (players := sum("".join(rows).count(symbol) for symbol in PLAYERS)) != 1:
            raise ValueError(f"sokoban takes one player, @ or +, and the rows have {players}.")
        width = max(map(len, rows))
        return state | {"rows": [row.ljust(width).replace(" ", "-").replace("_", "-") for row in rows]}


def _step(cell: Cell, way: Cell, cells: int = 1) -> Cell:
    return cell[0] + cells * way[0], cell[1] + cells * way[1]


@lru_cache(maxsize=16)
def _distances(floor: tuple[Cell, ...], goals: tuple[int, ...], count: int) -> tuple[dict[int, int], float]:
    """The moves left from every position of a room, by pulling the boxes back from the goals; and from any other.

    A position is (a bit for each box's place) * places + the player's place.
    """
    places, at = len(floor), {cell: place for place, cell in enumerate(floor)}
    ways = [
        [(at[_step(cell, way)], at.get(_step(cell, way, -1), places)) for way in DIRECTIONS if _step(cell, way) in at]
        for cell in floor
    ]
    if math.comb(len(goals), count) * places > MAX_POSITIONS:
        return {}, 0
    solved = (sum(1 << goal for goal in chosen) for chosen in itertools.combinations(goals, count))
    layer = [boxes * places + player for boxes in solved for player in range(places) if not boxes >> player & 1]
    distances, moves = dict.fromkeys(layer, 0), 0
    while layer and len(distances) < MAX_POSITIONS:
        moves, earlier = moves + 1, []
        for position in layer:
            boxes, player = divmod(position, places)
            for ahead, behind in ways[player]:
                if not boxes >> ahead & 1:
                    earlier.append(position - player + ahead)
                    if boxes >> behind & 1:
                        earlier.append((boxes ^ 1 << behind | 1 << player) * places + ahead)
        layer = list(set(earlier).difference(distances))
        distances.update(dict.fromkeys(layer, moves))
    return distances, moves + 1 if layer else math.inf
