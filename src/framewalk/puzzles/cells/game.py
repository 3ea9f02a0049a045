"""A `Game` that is made of `Rules`."""

import copy
import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from framewalk.puzzles.cells.artwork import CellArtwork, tiles_of
from framewalk.puzzles.cells.key import read_key
from framewalk.puzzles.cells.level import CellLevel
from framewalk.puzzles.cells.play import MAX_SIDE, crash, draw_start, fault, what_is_wrong
from framewalk.puzzles.cells.rules import Rules
from framewalk.puzzles.grid import check_placement
from framewalk.puzzles.schema import MAX_PIXELS, BoundingBox, Placement, Section
from framewalk.puzzles.skin import Skin
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import validate

MAX_SYMBOLS = 128
DIFFICULTIES = ("easy", "medium", "hard")

Rows = Annotated[list[Annotated[str, Field(max_length=MAX_SYMBOLS)]], Field(min_length=1, max_length=MAX_SIDE)]


class _Key(Section):
    image: str
    rows: Rows


class _Render(Section):
    board: BoundingBox | Literal["centred"] | None = None
    image_width: int | None = Field(None, ge=1, le=MAX_PIXELS)
    image_height: int | None = Field(None, ge=1, le=MAX_PIXELS)


class _State(Section):
    rows: Rows
    key: _Key | None = None
    render: _Render = _Render()


class CellGame:
    aliases = ()

    def __init__(self, rules: Rules) -> None:
        _check(rules)
        self.rules, self.name, self.skins = rules, rules.name, rules.skins
        self.sizes = dict(zip(DIFFICULTIES, rules.sizes, strict=False))

    def with_pieces(self, pieces: int) -> "CellGame":
        if self.rules.pieces is None:
            raise FramewalkError(f"{self.name} has no number of pieces to choose. Leave pieces out.")
        rules = copy.copy(self.rules)
        rules.pieces = pieces
        return CellGame(rules)

    def generate(self, rng: np.random.Generator, size: int) -> CellLevel:
        return CellLevel(self.rules, draw_start(self.rules, random.Random(int(rng.integers(2**63))), size))

    def parse(self, state: Any, source: object) -> CellLevel:
        try:
            state = self.rules.read(state)
        except ValueError as error:
            raise FramewalkError(f"{source}: {error}") from None
        except FramewalkError:
            raise
        except Exception as error:
            raise crash(self.rules, "read", error, str(source)) from error
        given = validate(_State, state, source)
        if wrong := what_is_wrong(self.rules, given.rows):
            raise FramewalkError(f"{source}: {wrong}")
        return CellLevel(self.rules, given.rows, self._key(given.key, source), _placement(given, source))

    def check_key(self, rows: Sequence[str], source: object) -> None:
        if len(set(map(len, rows))) > 1 or not rows[0]:
            raise FramewalkError(f"{source}: the key's rows differ in length, or are empty. Make them equal.")
        if unknown := set("".join(rows)) - set(self.rules.symbols):
            raise FramewalkError(f"{source}: the key has {min(unknown)!r}, which is not among {self.rules.symbols!r}.")

    def _key(self, key: _Key | None, source: object) -> dict[str, Any]:
        if key is None:
            return {}
        self.check_key(key.rows, source)
        try:
            return read_key(key.image, key.rows, source.parent if isinstance(source, Path) else Path())
        except FramewalkError as error:
            raise FramewalkError(f"{source}: the key cannot be read: {error}") from None

    def draw(self, level: CellLevel, skin: Skin, width: int, height: int) -> CellArtwork:
        rows, columns = level.shape
        tiles = tiles_of(self.rules, skin, -(-width // columns), -(-height // rows))
        return CellArtwork(level.play, tiles, level.play.ask("borders", level.start), (width, height))

    def prompt(self, skin: Skin) -> str:
        return self.rules.prompt


def _placement(state: _State, source: object) -> Placement | Literal["centred"] | None:
    render = state.render
    if not isinstance(box := render.board, BoundingBox):
        return box
    if not (render.image_width and render.image_height):
        raise FramewalkError(f"{source}: render.board counts in pixels. Add render.image_width and image_height.")
    placement = Placement((render.image_width, render.image_height), (box.x, box.y, box.width, box.height))
    check_placement(placement, len(state.rows), len(state.rows[0]), source)
    return placement


def _check(rules: Rules) -> None:
    name, prompt, symbols, sizes = (getattr(rules, key, None) for key in ("name", "prompt", "symbols", "sizes"))
    if not (isinstance(name, str) and re.fullmatch("[a-z0-9_]{1,60}", name)):
        raise fault(rules, "name", "must be of small letters, digits and _, since it names a folder.")
    if not (isinstance(prompt, str) and prompt.strip()):
        raise fault(rules, "prompt", "must be a string that says what to do.")
    if not (
        isinstance(symbols, str) and symbols.isprintable() and 1 < len(set(symbols)) == len(symbols) <= MAX_SYMBOLS
    ):
        raise fault(rules, "symbols", f"must be a string of 2 to {MAX_SYMBOLS} different characters.")
    if not (isinstance(sizes, Sequence) and 0 < len(sizes) <= 3 and all(isinstance(size, int) for size in sizes)):
        raise fault(rules, "sizes", "must be one to three whole numbers, as in (3, 4, 5).")
