"""One level of a game of cells."""

import bisect
import copy
import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from types import MappingProxyType
from typing import Any, Literal, Self

import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.puzzles.cells.artwork import CellArtwork
from framewalk.puzzles.cells.key import write_key
from framewalk.puzzles.cells.play import State, fault, play_of
from framewalk.puzzles.cells.rules import Move, Rules
from framewalk.puzzles.cells.solver import MAX_EFFORT, search
from framewalk.puzzles.puzzle import Grade, Puzzle, Route
from framewalk.puzzles.schema import STATE_VERSION, Placement
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Pixels


class CellLevel(Puzzle):
    """A route is a list of states. `key` has the looks (h, w, 3) of symbols that the first picture may not show.

    Without a placement the board fills its picture. A `centred` one has even margins, which the verifier finds.
    """

    unit = "moves"
    longest_move = 1.0

    def __init__(
        self,
        rules: Rules,
        rows: Sequence[str],
        key: Mapping[str, Pixels] = MappingProxyType({}),
        placement: Placement | Literal["centred"] | None = None,
    ) -> None:
        self.rules, self.game, self.key, self.placement = rules, rules.name, key, placement
        self.start: State = "\n".join(rows)
        self.shape = len(rows), len(rows[0])
        self.play = play_of(rules, self.shape)
        self.corner, self._extent = (0.0, 0.0), (float(self.shape[1]), float(self.shape[0]))
        """Of the board in its picture, (x, y) in cells."""
        if isinstance(placement, Placement):
            self.corner, self._extent = placement.in_cells(*self.shape)

    @property
    def rows(self) -> list[str]:
        return self.start.split("\n")

    @property
    def layout(self) -> bytes:
        symbols = list(self.play.ask("layout", self.start))
        if unknown := set(symbols) - set(self.rules.symbols):
            raise fault(self.rules, "layout", f"gave {unknown.pop()!r:.20}, which is not among the symbols.")
        return bytes(map(self.rules.symbols.index, symbols))

    @property
    def identity(self) -> bytes:
        return self.start.encode()

    @property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.game}\n{self.start}".encode()).hexdigest()[:12]

    def to_state(self) -> dict[str, Any]:
        state: dict[str, Any] = {"version": STATE_VERSION, "game_type": self.game, "rows": self.rows}
        if self.key:
            state["key"] = write_key(self.key)
        if self.placement:
            state["render"] = {"board": "centred"} if self.placement == "centred" else self.placement.to_render()
        return state

    @property
    def image_size(self) -> tuple[int, int]:
        if isinstance(self.placement, Placement):
            return self.placement.image_size
        return self.shape[1] * self.rules.cell_pixels, self.shape[0] * self.rules.cell_pixels

    @property
    def extent(self) -> tuple[float, float]:
        return self._extent

    @property
    def solution(self) -> list[State]:
        return list(search(self.play, self.start).route)

    @property
    def shortest(self) -> float:
        return search(self.play, self.start).moves

    @property
    def is_past_limit(self) -> bool:
        return search(self.play, self.start).is_past_limit

    @property
    def search_effort(self) -> int:
        return search(self.play, self.start).effort

    def why_useless(self, size: int) -> FramewalkError:
        """Of the last of many starts, none of which had a solution to show."""
        if self.is_past_limit:
            advice = "Give the game a moves_left that bounds the search, or use a smaller size."
            limit = f"the search for a shortest route gives up at its limit, {MAX_EFFORT:,} moves"
            return fault(self.rules, "moves_left", f"is needed at size {size}: {limit}. {advice}")
        found = "solved already" if self.solution else "one that no moves solve"
        return fault(
            self.rules,
            "start",
            f"drew no playable level of size {size}, by moves and is_solved. The last is {found}:\n{self.start}",
        )

    @property
    def no_moves(self) -> list[State]:
        return [self.start]

    def length(self, route: Route) -> float:
        return max(len(route) - 1, 0)

    def onward(self, route: Route) -> list[State]:
        return list(dict.fromkeys(after for _, after in self.play.moves(route[-1])))

    def is_solved_by(self, route: Route) -> bool:
        return self.play.is_solved(route[-1])

    def left_after(self, route: Route) -> float:
        if self.is_past_limit and not self.is_solved_by(route):
            return math.inf if math.isinf(self.play.least_left(route[-1])) else math.nan
        return self._moves_left(route[-1], self.shortest - 1)

    def _moves_left(self, state: State, most: float) -> float:
        """Beyond `most`, only a lower bound."""
        if state in self._along_solution:
            return self._along_solution[state]
        found = search(self.play, state, most)
        return math.nan if found.is_past_limit else found.moves

    @cached_property
    def _along_solution(self) -> dict[State, int]:
        return {state: left for left, state in enumerate(reversed(self.solution))}

    def grade(self, route: Route) -> Grade:
        shortest = self.shortest
        if self.is_solved_by(route) and self.length(route) <= shortest:
            return Grade(1.0, exact=True)
        if self.is_past_limit:
            return Grade(0.0, exact=False)

        def has_erred(made: int) -> bool:
            return not self._moves_left(route[made], shortest - made) <= shortest - made

        # Each move after a wrong one is off every shortest route too.
        return Grade((bisect.bisect_left(range(len(route)), True, key=has_erred) - 1) / shortest, exact=False)

    def after(self, route: Route) -> Self:
        """The level that starts where the route ends."""
        return type(self)(self.rules, route[-1].split("\n"), self.key, self.placement)

    def moves_of(self, route: Route) -> list[Move]:
        moves = [self.play.move_between(state, after) for state, after in pairwise(route)]
        assert all(moves), "the route is not legal"
        return list(filter(None, moves))

    def trail(self, route: Route) -> Floats:
        """Where each move ends. The start is where the first one begins."""
        moves = self.moves_of(route)
        ends = [[move.slides[0][1]] if move.slides else list(move.changes) for move in moves]
        corners = [(0, 0), (self.shape[0] - 1, self.shape[1] - 1)]
        first = corners if not moves else [moves[0].slides[0][0]] if moves[0].slides else ends[0]
        places = [np.mean(cells, axis=0) for cells in (first, *ends)]
        return np.array(places)[:, ::-1] + 0.5 + self.corner

    def film(self, artwork: CellArtwork, route: Route, walked: Floats) -> Iterator[Pixels]:
        moves = [*self.moves_of(route), None]
        for made, phase in (divmod(min(round(length, 6), len(route) - 1), 1) for length in walked.tolist()):
            yield artwork.frame(route[int(made)], moves[int(made)], phase)

    def shown_in(self, artwork: CellArtwork) -> Self:
        shown = copy.copy(self)
        shown.key = artwork.tiles.looks
        return shown
