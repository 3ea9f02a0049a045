"""Reading a level from its picture, whatever the game."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from framewalk.pictures.blocks import read_blocks
from framewalk.pictures.check import check_reading
from framewalk.pictures.doubt import Point, Unsure, shrink_points, spell
from framewalk.pictures.lines import SMALLEST_PITCH, read_lines
from framewalk.pictures.roads import read_roads
from framewalk.puzzles import Level, get_game, parse_level
from framewalk.puzzles.grid import MAX_GRID
from framewalk.puzzles.irregular_maze.level import IrregularMazeLevel
from framewalk.puzzles.schema import Placement
from framewalk.puzzles.sketch import BLOCK_LEVELS, THIN_MAZE, Sketch, roles_of
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Pixels, VideoFile, is_video_file, read_image

GAMES = (*BLOCK_LEVELS, IrregularMazeLevel.game, THIN_MAZE)
SMALLEST_SIDE = 32
FEW_COLOURS = 8
ENLARGED_SIDE = 480


@dataclass(frozen=True)
class FoundLevel:
    level: Level
    sketch: Sketch | None
    """None for roads, which have no grid."""
    warnings: list[str]


def read_picture(path: Path) -> Pixels:
    """A picture, or a video's first frame."""
    return next(iter(VideoFile(path))) if is_video(path) else read_image(path)


def is_video(path: Path) -> bool:
    return path.is_dir() or (path.exists() and is_video_file(path))


def readable_game(name: str) -> str:
    if (game := get_game(name).name) not in GAMES:
        raise FramewalkError(f"A level of {game} cannot be read from a picture. Choose from: {', '.join(GAMES)}.")
    return game


def _parsed(state: object) -> Level:
    level = parse_level(state, "as it was read")
    assert isinstance(level, Level)
    return level


def read_level(picture: Pixels, game: str, hints: Mapping[str, Point]) -> FoundLevel:
    """`hints` has a pixel on the start, the goal or the box. Raises Unsure, rather than guess or give no solution."""
    height, width = picture.shape[:2]
    zoom = 1 if game == IrregularMazeLevel.game else _zoom(picture)
    if zoom * min(width, height) < SMALLEST_SIDE:
        raise Unsure(f"at {width}x{height} it is too small to read. Use one of {SMALLEST_SIDE} pixels a side or more.")
    for role, (x, y) in hints.items():
        if role not in roles_of(game):
            raise Unsure(f"{game} has no {role}. Leave out --{role}, or check --game.")
        if not (0 <= x < width and 0 <= y < height):
            raise Unsure(f"--{role} {spell((x, y))} lies outside its {width}x{height} pixels. Count from the top left.")
    if game == IrregularMazeLevel.game:
        return FoundLevel(_parsed(read_roads(picture, hints).to_state()), None, [])
    enlarged = picture.repeat(zoom, axis=0).repeat(zoom, axis=1)
    points = {role: (zoom * int(x) + zoom // 2, zoom * int(y) + zoom // 2) for role, (x, y) in hints.items()}
    try:
        guess = read_lines(enlarged, points) if game == THIN_MAZE else read_blocks(enlarged, game, points)
        check_reading(enlarged, guess.sketch)
    except Unsure as refusal:
        raise Unsure(shrink_points(str(refusal), zoom), refusal.draft and _shrunk(refusal.draft, zoom)) from None
    sketch = _shrunk(guess.sketch, zoom)
    try:
        level = _parsed(sketch.to_state("as it was read"))
    except FramewalkError as error:
        raise Unsure(str(error), sketch) from None
    if guess.doubts:
        raise Unsure(shrink_points(guess.doubts[0], zoom), sketch)
    return FoundLevel(level, sketch, [shrink_points(warning, zoom) for warning in guess.warnings])


def _zoom(picture: Pixels) -> int:
    """The readers need several pixels to a cell. A small picture in a few flat colours may have as few as one."""
    longest = max(picture.shape[:2])
    if longest >= SMALLEST_PITCH * MAX_GRID or len(np.unique(picture.reshape(-1, 3), axis=0)) > FEW_COLOURS:
        return 1
    return math.ceil(ENLARGED_SIDE / longest)


def _shrunk(sketch: Sketch, zoom: int) -> Sketch:
    assert sketch.placement
    (width, height), box = sketch.placement.image_size, sketch.placement.box
    left, top, across, down = (round(value / zoom, 1) for value in box)
    return replace(sketch, placement=Placement((width // zoom, height // zoom), (left, top, across, down)))
