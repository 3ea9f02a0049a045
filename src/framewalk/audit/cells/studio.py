"""A level of cells with its artwork in hand."""

from collections.abc import Sequence

import numpy as np

from framewalk.audit.studio import BaseStudio, pace_for
from framewalk.puzzles import CellLevel, Move
from framewalk.puzzles.board import Floats
from framewalk.puzzles.cells.artwork import CellArtwork
from framewalk.puzzles.cells.play import State
from framewalk.puzzles.cells.tiles import Tiles
from framewalk.puzzles.puzzle import Route
from framewalk.verifier.cells.art import Art
from framewalk.video import Pixels, resize

FILMED_SHARE = 0.75
"""Of a game's own size, which is both quicker and harder."""


class CellStudio(BaseStudio):
    """A moment is a number of moves along the solution."""

    level: CellLevel

    def __init__(self, level: CellLevel, artwork: CellArtwork, rng: np.random.Generator) -> None:
        super().__init__(level, artwork.size, rng)
        self.artwork, self.route, self.play = artwork, level.solution, level.play
        self.moves = level.moves_of(self.route)
        self.solution = self.moments(self.route)

    def moments(self, route: Route) -> Floats:
        """At an even pace, with a rest of two frames."""
        length, pace = len(route) - 1, pace_for(max(len(route) - 1, self.level.shortest))
        return np.minimum(np.arange(int(length * pace) + 4) / pace, length)

    def film(self, moments: Floats) -> Pixels:
        return np.stack(list(self.level.film(self.artwork, self.route, moments)))

    def film_route(self, route: Route) -> Pixels:
        """It may begin anywhere."""
        return np.stack(list(self.level.film(self.artwork, route, self.moments(route))))

    def film_move(self, state: State, move: Move, frames: int = 5) -> Pixels:
        """From the state to the end of a move, legal or not."""
        return np.stack([self.artwork.frame(state, move, phase) for phase in np.linspace(0, 1, frames + 1).tolist()])

    def with_inset(self, made: int, frames: Sequence[Pixels] | Pixels, skipped: int = 0) -> Pixels:
        """The solution, with other frames after so many moves, and in place of the next few."""
        return np.concatenate(
            [self.film_route(self.route[: made + 1]), frames, self.film_route(self.route[made + skipped :])]
        )

    def shuffled(self, count: int) -> list[int]:
        return self.rng.permutation(count).tolist()


def film_size(level: CellLevel) -> tuple[int, int]:
    side = 2 * round(FILMED_SHARE * level.rules.cell_pixels / 2)
    return level.shape[1] * side, level.shape[0] * side


def lift_artwork(level: CellLevel, picture: Pixels) -> CellArtwork:
    """Cut a dataset's picture and key into their cells. The margins are left out."""
    size, looks = film_size(level), Art(level, picture).looks
    side = size[0] // level.shape[1]
    tiles = Tiles(level.rules, {symbol: resize(look, side, side) for symbol, look in looks.items()})
    return CellArtwork(level.play, tiles, level.play.ask("borders", level.start), size)
