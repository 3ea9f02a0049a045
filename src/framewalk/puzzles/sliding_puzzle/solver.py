"""Shortest solutions of a sliding puzzle, by iterative deepening on the tiles' distances from home."""

from functools import cache, lru_cache

Tiles = tuple[int, ...]
"""The number on each cell, row by row, and 0 for the blank."""

MAX_MOVES = 31
"""Enough for every 3x3 puzzle."""
MAX_POSITIONS = 3_000_000


class TooHardError(Exception):
    """The search has looked at MAX_POSITIONS, which takes a few seconds."""


@cache
def neighbours(size: int) -> list[list[int]]:
    return [[other for other in range(size * size) if _apart(cell, other, size) == 1] for cell in range(size * size)]


def _apart(cell: int, other: int, size: int) -> int:
    return abs(cell // size - other // size) + abs(cell % size - other % size)


@cache
def _from_home(size: int) -> list[list[int]]:
    """By tile, then by cell. The blank does not count."""
    cells = range(size * size)
    return [[_apart(cell, tile - 1, size) if tile else 0 for cell in cells] for tile in cells]


def lower_bound(tiles: Tiles, size: int) -> int:
    return sum(_from_home(size)[tile][cell] for cell, tile in enumerate(tiles))


def is_solvable(tiles: Tiles, size: int) -> bool:
    """Each move swaps two cells and moves the blank one step, so those two parities stay equal."""
    order = [tile or len(tiles) for tile in tiles]
    inversions = sum(first > second for place, first in enumerate(order) for second in order[place:])
    return inversions % 2 == _apart(tiles.index(0), len(tiles) - 1, size) % 2


@lru_cache(maxsize=4096)
def solve(tiles: Tiles, size: int, max_moves: int = MAX_MOVES) -> tuple[int, ...] | None:
    """The blank's cells along a shortest solution, or None if there is none of `max_moves` or fewer."""
    board, route = list(tiles), [tiles.index(0)]
    near, from_home, positions = neighbours(size), _from_home(size), 0

    def search(previous: int, estimate: int, moves: int) -> bool:
        nonlocal positions
        if estimate == 0:
            return True
        if (positions := positions + 1) > MAX_POSITIONS:
            raise TooHardError
        blank = route[-1]
        for cell in near[blank]:
            tile = board[cell]
            after = estimate + from_home[tile][blank] - from_home[tile][cell]
            if cell != previous and after < moves:
                board[blank], board[cell] = tile, 0
                route.append(cell)
                if search(blank, after, moves - 1):
                    return True
                board[blank], board[route.pop()] = 0, tile
        return False

    least = lower_bound(tiles, size)
    # A move changes the bound by one, so a solution's length has the bound's parity.
    return tuple(route) if any(search(-1, least, moves) for moves in range(least, max_moves + 1, 2)) else None
