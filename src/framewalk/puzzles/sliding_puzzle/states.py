"""Reading a sliding puzzle from our state, or from VBVR's metadata."""

from typing import Annotated, Any

from pydantic import Field

from framewalk.puzzles.schema import MAX_PIXELS, Section
from framewalk.puzzles.sliding_puzzle import solver
from framewalk.puzzles.sliding_puzzle.level import SlidingLevel
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import validate

SIZES = range(3, 6)
CELL_PIXELS = 96


class _Render(Section):
    cell_size: int = Field(CELL_PIXELS, ge=1, le=MAX_PIXELS)


class _State(Section):
    tiles: list[Annotated[list[int], Field(max_length=SIZES[-1])]] = Field(min_length=SIZES[0], max_length=SIZES[-1])
    render: _Render = _Render()


class _Tile(Section):
    value: int
    initial_position: tuple[int, int]
    target_position: tuple[int, int]


class _Parameters(Section):
    size: int = Field(ge=SIZES[0], le=SIZES[-1])
    objects: list[_Tile] = Field(max_length=SIZES[-1] ** 2)


class _Metadata(Section):
    parameters: _Parameters


def read_state(data: Any, source: object) -> SlidingLevel:
    state = validate(_State, data if "parameters" not in data else _from_metadata(data, source), source)
    size, tiles = len(state.tiles), tuple(tile for row in state.tiles for tile in row)
    if {len(row) for row in state.tiles} != {size} or sorted(tiles) != list(range(size * size)):
        raise FramewalkError(
            f"{source}: the tiles must fill a square with 1 to {size * size - 1} once each, and 0 for the blank."
        )
    level = SlidingLevel(tiles, size, state.render.cell_size)
    try:
        is_too_hard = solver.is_solvable(tiles, size) and not level.solution
    except solver.TooHardError:
        is_too_hard = True
    if is_too_hard:
        raise FramewalkError(
            f"{source}: no solution was found within {solver.MAX_MOVES} moves and {solver.MAX_POSITIONS:,} positions, "
            "which is the solver's limit. Use a less scrambled puzzle."
        )
    return level


def _from_metadata(data: Any, source: object) -> dict[str, Any]:
    parameters = validate(_Metadata, data, source).parameters
    size, at = parameters.size, {tile.initial_position: tile.value for tile in parameters.objects}
    for tile in parameters.objects:
        if tile.target_position != divmod((tile.value - 1) % size**2, size):
            raise FramewalkError(f"{source}: tile {tile.value} must end in its place in order, with the blank last.")
    return {"tiles": [[at.get((row, col), -1) for col in range(size)] for row in range(size)]}
