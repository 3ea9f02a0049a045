"""Reading a level from its picture, whatever the game."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from framewalk.pictures.blocks import read_blocks
from framewalk.pictures.doubt import Point, Unsure, spell
from framewalk.pictures.lines import read_lines
from framewalk.pictures.roads import read_roads
from framewalk.puzzles import Level, get_game, parse_level
from framewalk.puzzles.irregular_maze.level import IrregularMazeLevel
from framewalk.puzzles.sketch import BLOCK_LEVELS, THIN_MAZE, Sketch, roles_of
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Pixels, VideoFile, is_video_file, read_image

GAMES = (*BLOCK_LEVELS, IrregularMazeLevel.game, THIN_MAZE)
SMALLEST_SIDE = 32


@dataclass(frozen=True)
class Reading:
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


def read_level(picture: Pixels, game: str, hints: Mapping[str, Point]) -> Reading:
    """`hints` has a pixel on the start, the goal or the box. Raises Unsure, rather than guess or give no solution."""
    height, width = picture.shape[:2]
    if min(width, height) < SMALLEST_SIDE:
        raise Unsure(f"at {width}x{height} it is too small to read. Use one of {SMALLEST_SIDE} pixels a side or more.")
    for role, (x, y) in hints.items():
        if role not in roles_of(game):
            raise Unsure(f"{game} has no {role}. Leave out --{role}, or check --game.")
        if not (0 <= x < width and 0 <= y < height):
            raise Unsure(f"--{role} {spell((x, y))} lies outside its {width}x{height} pixels. Count from the top left.")
    if game == IrregularMazeLevel.game:
        roads, warnings = read_roads(picture, hints)
        return Reading(parse_level(roads.to_state(), "as it was read"), None, warnings)
    sketch, warnings = read_lines(picture, hints) if game == THIN_MAZE else read_blocks(picture, game, hints)
    try:
        return Reading(parse_level(sketch.to_state("as it was read"), "as it was read"), sketch, warnings)
    except FramewalkError as error:
        raise Unsure(str(error), sketch) from None
