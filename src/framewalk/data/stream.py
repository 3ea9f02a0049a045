"""An endless stream of fresh levels, split by layout."""

import hashlib
import json
import math
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from framewalk.data.splits import SPLITS, Split
from framewalk.data.task import Task
from framewalk.puzzles import CellLevel, Game, Puzzle, Skin, animation, get_skin
from framewalk.puzzles.art.random_skins import random_skins
from framewalk.puzzles.cells.solver import MAX_EFFORT
from framewalk.puzzles.pace import Pace
from framewalk.puzzles.puzzle import Route
from framewalk.puzzles.registry import with_pieces
from framewalk.runtime.errors import FramewalkError, suggest
from framewalk.settings.config import Config
from framewalk.storage.files import path_digest
from framewalk.video import MAX_FRAMES, MAX_SIDE, Pixels

HELD_OUT_SHARE = 1 / 8
"""Of all layouts, for each of `validation` and `eval`."""
MAX_ATTEMPTS = 5000
MAX_WASTED_EFFORT = 2 * MAX_EFFORT
MAX_TOO_LONG = 200
MAX_REPEATS = 2000
FEWEST_REPEATS = 60
"""Before their number says how many different levels there are."""
UNSEEN_MARGIN = 4
"""Chao's estimate is a lower bound, and some levels are far rarer than others."""
MAX_CHAIN = 256


class LevelsConfig(Config):
    """Which levels to generate, and how to draw them."""

    game: str = "maze"
    """A built-in game, or package.module:Name."""
    difficulty: str = "easy"
    """easy, medium or hard."""
    size: int | None = None
    """A size of your own, in place of the difficulty's."""
    pieces: int | None = Field(None, ge=1)
    """How many, in a game that lets you choose. With it, sokoban has that many boxes."""
    skin: str = "1"
    """1 (flat), 2 or 3 (textured), 4 (camouflage), `random`, a mix such as random+2, or a VR-Bench skin folder."""
    width: int | None = Field(None, ge=16, le=MAX_SIDE)
    """Pixels. Unset, the game's own."""
    height: int | None = Field(None, ge=16, le=MAX_SIDE)
    frames: int | None = Field(None, ge=2, le=MAX_FRAMES)
    """Frames per video, the first picture included. Unset, as many as the route takes."""
    frames_per_cell: float | None = Field(None, ge=1 / animation.MAX_CELLS_PER_FRAME, le=100)
    """The agent's pace; it waits at the end. Unset, the route fills the frames."""
    chain: int = Field(1, ge=1, le=MAX_CHAIN)
    """A route may take this many clips of `frames`. A clip holds whole moves, and the last is at rest."""

    @property
    def pace(self) -> Pace | None:
        """None if a video is one clip."""
        return Pace(self.frames, self.frames_per_cell) if self.frames and self.chain > 1 else None

    def fits(self, level: Puzzle) -> bool:
        if self.pace:
            return len(self.pace.cut(level, level.solution)) <= self.chain
        return animation.fits(level.shortest, self.frames, self.frames_per_cell)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.width is None) != (self.height is None):
            raise ValueError("set both width and height, or neither.")
        return self


def split_of(level: Puzzle) -> Split:
    """A level's split follows from its layout alone, so no seed, count or skin can leak one into another."""
    position = int.from_bytes(hashlib.sha256(level.layout).digest()[:8]) / 2**64
    if position < HELD_OUT_SHARE:
        return "eval"
    return "validation" if position < 2 * HELD_OUT_SHARE else "train"


def _are_built_in(game: Game, names: str) -> bool:
    return all(name in (*game.skins, "random") for name in names.split("+"))


def _skins_named(game: Game, names: str) -> list[Sequence[Skin]]:
    """For each part of a name such as random+2, its skins. The parts are drawn equally often."""
    if not _are_built_in(game, names):
        return [[get_skin(game, names)]]
    return [[game.skins[name]] if name in game.skins else random_skins() for name in names.split("+")]


@dataclass(frozen=True)
class DrawnSolution:
    """A level's ground-truth video, drawn only if it is read."""

    stream: "LevelStream"
    level: Puzzle

    def __iter__(self) -> Iterator[Pixels]:
        return self.stream.frames(self.level, self.level.solution)


class LevelStream:
    """Level i depends only on the config, the split, the seed and i. Routes too long to show are left out.

    With no split, it has the levels of all three.
    """

    count = None
    fingerprint = "generated"

    def __init__(self, config: LevelsConfig, split: Split | None, seed: int) -> None:
        self.config, self.split, self.seed = config, split, seed
        self.game = with_pieces(config.game, config.pieces)
        self._skins = _skins_named(self.game, config.skin)
        self.skin = self._skins[0][0]
        self.difficulty = config.difficulty.lower()
        if self.difficulty not in self.game.sizes:
            choices = suggest(config.difficulty, self.game.sizes)
            raise FramewalkError(f"Unknown difficulty '{config.difficulty}'. {choices}")
        self.size = self.game.sizes[self.difficulty] if config.size is None else config.size
        self.prompt = self.game.prompt(self.skin if len(self._skins) == 1 else random_skins()[0])

    def digest(self) -> str:
        return self.fingerprint if self.has_own_skins else path_digest(Path(self.config.skin))

    @property
    def has_own_skins(self) -> bool:
        """Whether they are built in, and not from a folder."""
        return _are_built_in(self.game, self.config.skin)

    def name(self, index: int) -> str:
        return f"{self.difficulty}_{index + 1:04d}"

    def level(self, index: int) -> Puzzle:
        rng = np.random.default_rng([self.seed, (*SPLITS, None).index(self.split), index])
        misses = too_long = effort = 0
        useless = None
        while misses < MAX_ATTEMPTS:
            level = self.game.generate(rng, self.size)
            if level is None or self.split not in (None, split_of(level)):
                misses += 1
            elif len(level.solution) < 2:
                misses, effort, useless = misses + 1, effort + level.search_effort, level
                if effort > MAX_WASTED_EFFORT and index == 0:
                    break
                if effort > MAX_WASTED_EFFORT:
                    self.level(0)
            elif self.config.fits(level):
                return level
            else:
                misses, too_long = 0, too_long + 1
                if too_long == MAX_TOO_LONG:
                    self._check_that_routes_fit(index)
        if isinstance(useless, CellLevel):
            raise useless.why_useless(self.size)
        raise FramewalkError(
            f"{self.game.name} at size {self.size} has no layout in the {self.split} split. Use a larger size, or "
            "make its starts more varied."
        )

    def _check_that_routes_fit(self, index: int) -> None:
        """Level 0 decides for all, so that a stream that was accepted never fails later by bad luck."""
        if index == 0:
            raise FramewalkError(
                f"The routes of {self.game.name} at size {self.size} do not fit {self.config.frames} "
                "frames. Use more frames or a smaller size."
            )
        self.level(0)

    def share_left_out(self, sampled: int = 1000) -> float:
        """Of the split's levels, how many have a route that is too long for the frames."""
        unlimited = LevelStream(self.config.model_copy(update={"frames": None}), self.split, self.seed)
        return sum(not self.config.fits(unlimited.level(index)) for index in range(sampled)) / sampled

    def artwork(self, level: Puzzle) -> Any:
        width, height = level.image_size
        return self.game.draw(level, self._skin_of(level), self.config.width or width, self.config.height or height)

    def _skin_of(self, level: Puzzle) -> Skin:
        """Of several, it follows from the level alone, so that its picture and its video agree."""
        number = zlib.crc32(level.identity)
        number, part = divmod(number, len(self._skins))
        return self._skins[part][number % len(self._skins[part])]

    def frames(self, level: Puzzle, route: Route, rests: bool = True) -> Iterator[Pixels]:
        """In as many clips as the route needs. Unless it `rests`, an episode is cut off after its last move."""
        if pace := self.config.pace:
            walked = pace.walked(level, route, self.config.chain, rests)
        else:
            walked = animation.pacing(level.length(route), self.config.frames, self.config.frames_per_cell)
        return level.film(self.artwork(level), route, walked)

    def task(self, index: int) -> Task:
        return self._task(index, self.level(index))

    def _task(self, index: int, level: Puzzle) -> Task:
        [image] = level.film(artwork := self.artwork(level), level.no_moves, np.zeros(1))
        return Task(self.name(index), self.prompt, image, level.shown_in(artwork), [DrawnSolution(self, level)])

    def prompts(self, count: int) -> set[str]:
        return {self.prompt}

    def distinct_tasks(self, count: int) -> list[Task]:
        """The first `count` tasks, skipping repeats: a level scored twice would narrow the intervals."""
        levels: dict[int, Puzzle] = {}
        draws: Counter[str] = Counter()
        index = last_new = 0
        while len(levels) < count:
            state = json.dumps((level := self.level(index)).to_state())
            draws[state] += 1
            if draws[state] == 1:
                levels[index], last_new = level, index
            elif index - last_new > MAX_REPEATS or (index % 10 == 0 and count > _most_different(draws)):
                raise FramewalkError(
                    f"The {self.split} split does not have {count} different levels: {index + 1} draws gave "
                    f"{len(draws)}. Ask for fewer."
                )
            index += 1
        return [self._task(index, level) for index, level in levels.items()]


def _most_different(draws: Counter[str]) -> float:
    """A bound, from Chao's estimate of those not yet drawn: f1 (f1 - 1) / 2 (f2 + 1), fk being drawn k times."""
    if draws.total() - len(draws) < FEWEST_REPEATS:
        return math.inf
    times = Counter(draws.values())
    return len(draws) + UNSEEN_MARGIN * (times[1] * (times[1] - 1) / (2 * (times[2] + 1)) + 5)
