"""Generated levels in memory. `generate` writes the same ones as files."""

from dataclasses import replace
from pathlib import Path

from framewalk.data.splits import parse_split
from framewalk.data.stream import LevelsConfig, LevelStream
from framewalk.data.task import Task
from framewalk.data.writers.vrbench import MAX_COUNT
from framewalk.runtime import MAX_SEED
from framewalk.settings.config import check_number, validate
from framewalk.storage.files import PathLike


def generate_levels(
    game: str = "maze",
    count: int = 100,
    seed: int = 0,
    *,
    split: str = "train",
    difficulty: str = "easy",
    skin: int | PathLike = "1",
    size: int | None = None,
    width: int | None = None,
    height: int | None = None,
    frames: int | None = None,
    pieces: int | None = None,
) -> list[Task]:
    """Tasks with their level, first picture, prompt and solution video. Level i depends only on the seed and i.

    No two of the splits `train`, `validation` and `eval` share a layout. With `frames`, routes that are too long to
    show in that many are left out.
    """
    count, seed = check_number("count", count, 1, MAX_COUNT), check_number("seed", seed, 0, MAX_SEED)
    config = levels_config(game, difficulty, str(skin), size, width, height, frames, pieces)
    stream = LevelStream(config, parse_split(split), seed)
    folder = f"{stream.split}/{stream.game.name}/{Path(config.skin).resolve().name}"
    tasks = map(stream.task, range(count))
    return [replace(task, key=f"{folder}/{task.key}") for task in tasks]


def levels_config(
    game: str,
    difficulty: str,
    skin: str,
    size: int | None,
    width: int | None,
    height: int | None,
    frames: int | None,
    pieces: int | None,
) -> LevelsConfig:
    """One side stands for both."""
    settings = {"game": game, "difficulty": difficulty, "skin": skin, "size": size, "frames": frames, "pieces": pieces}
    return validate(LevelsConfig, settings | {"width": width or height, "height": height or width}, "generate")
