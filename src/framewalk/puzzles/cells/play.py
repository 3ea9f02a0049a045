"""Playing by a game's rules, with every answer of theirs checked."""

import random
import traceback
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from types import MappingProxyType
from typing import Any

from framewalk.puzzles.cells.rules import Cell, Cells, Move, Rules
from framewalk.runtime.errors import FramewalkError

MAX_SIDE = 64
"""In cells."""

State = str
"""A board's rows, one to a line."""


class Play:
    """The rules on boards of one shape."""

    def __init__(self, rules: Rules, shape: tuple[int, int]) -> None:
        self.rules, self.shape = rules, shape
        self._offsets = {(r, c): r * (shape[1] + 1) + c for r in range(shape[0]) for c in range(shape[1])}
        self._symbols = frozenset(rules.symbols)

    def cells(self, state: State) -> Cells:
        return MappingProxyType(dict(zip(self._offsets, state.replace("\n", ""), strict=True)))

    def symbol(self, state: State, cell: Cell) -> str:
        return state[self._offsets[cell]]

    def apply(self, state: State, move: Move) -> State:
        before = state
        for cell, symbol in move.changes.items():
            offset = self._offsets.get(cell)
            if offset is None or symbol not in self._symbols:
                raise self._wrong_change(cell, symbol, before)
            state = f"{state[:offset]}{symbol}{state[offset + 1 :]}"
        for source, target in move.slides:
            if source not in self._offsets or target not in self._offsets:
                raise self._wrong_change(target if source in self._offsets else source, "", before)
        return state

    def moves(self, state: State) -> Iterator[tuple[Move, State]]:
        """Each legal move that changes something, and the state after it."""
        try:
            for move in self.rules.moves(self.cells(state)) or ():
                if not isinstance(move, Move):
                    raise fault(self.rules, "moves", f"gave {move!r:.60}. Yield a framewalk.Move.")
                if (after := self.apply(state, move)) != state:
                    yield move, after
        except FramewalkError:
            raise
        except Exception as error:
            raise crash(self.rules, "moves", error, state) from error

    def move_between(self, state: State, after: State) -> Move | None:
        return next((move for move, reached in self.moves(state) if reached == after), None)

    def is_solved(self, state: State) -> bool:
        return bool(self.ask("is_solved", state))

    def least_left(self, state: State) -> float:
        """A lower bound on the moves to a solution. It is 0 only there."""
        cells = self.cells(state)
        if ask(self.rules, "is_solved", cells, about=state):
            return 0
        return max(float(ask(self.rules, "moves_left", cells, about=state)), 1)

    def ask(self, method: str, state: State) -> Any:
        return ask(self.rules, method, self.cells(state), about=state)

    def _wrong_change(self, cell: object, symbol: object, state: State) -> FramewalkError:
        if cell not in self._offsets:
            size = "{} rows and {} columns".format(*self.shape)
            what = f"names the cell {cell!r:.40}, which is off the board of {size}."
        else:
            what = f"puts {symbol!r:.20} in a cell. Add it to symbols, {self.rules.symbols!r}."
        return fault(self.rules, "moves", f"{what} It was given:\n{state}")


play_of = lru_cache(maxsize=64)(Play)


def draw_start(rules: Rules, rng: random.Random, size: int) -> list[str]:
    rows = ask(rules, "start", rng, size, about=f"size {size}")
    if isinstance(rows, str) or not isinstance(rows, Sequence) or not all(isinstance(row, str) for row in rows):
        raise fault(rules, "start", f"returned {rows!r:.60}. Return a list of rows, each a string.")
    if wrong := what_is_wrong(rules, rows):
        raise fault(rules, "start", f"returned a faulty board: {wrong}")
    return list(rows)


def what_is_wrong(rules: Rules, rows: Sequence[str]) -> str | None:
    if not rows or not rows[0] or max(len(rows), *map(len, rows)) > MAX_SIDE:
        return f"a board has 1 to {MAX_SIDE} cells a side."
    for number, row in enumerate(rows, start=1):
        if len(row) != len(rows[0]):
            return f"row {number} has {len(row)} cells, and row 1 has {len(rows[0])}. Make them equal."
        if unknown := set(row) - set(rules.symbols):
            return f"row {number} has {min(unknown)!r}, which is not among the symbols, {rules.symbols!r}."
    return None


def ask(rules: Rules, method: str, *arguments: Any, about: str) -> Any:
    try:
        return getattr(rules, method)(*arguments)
    except FramewalkError:
        raise
    except Exception as error:
        raise crash(rules, method, error, about) from error


def fault(rules: Rules, method: str, what: str) -> FramewalkError:
    return FramewalkError(f"{type(rules).__name__}.{method} {what}")


def crash(rules: Rules, method: str, error: Exception, about: str) -> FramewalkError:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename != __file__]
    place = f" at {Path(own[0].filename).name}, line {own[0].lineno}," if own else ""
    return fault(rules, method, f"raised {error!r:.200}{place} given:\n{about}")
