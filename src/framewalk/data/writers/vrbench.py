"""Writing generated levels in VR-Bench's layout."""

import itertools
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path, PureWindowsPath

from framewalk.data.readers.manifest import COLUMNS
from framewalk.data.readers.vrbench import listed_levels, listed_prompt
from framewalk.data.splits import Split
from framewalk.data.stream import LevelsConfig, LevelStream
from framewalk.puzzles import CellLevel
from framewalk.puzzles.cells.key import key_picture
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.parallel import parallel_map
from framewalk.runtime.progress import progress
from framewalk.storage import migrations
from framewalk.storage.files import check_version, read_json, write_json
from framewalk.storage.table import append_rows
from framewalk.video import write_image, write_video

VERSION = 1
MAX_COUNT = 1_000_000
HEADER = ("video", "prompt", "input_image")

_stream = lru_cache(maxsize=1)(LevelStream)


@dataclass(frozen=True)
class Written:
    folder: Path
    levels: int
    new: int


def write_dataset(
    root: Path, config: LevelsConfig, split: Split, seed: int, count: int, workers: int | None = None
) -> Written:
    """Write levels 1..count. No file that exists is replaced, and the tables of prompts only grow."""
    if not 1 <= count <= MAX_COUNT:
        raise FramewalkError(f"Cannot write {count} levels. Ask for 1 to {MAX_COUNT:,}.")
    stream = _stream(config, split, seed)
    stream.level(0)  # settings that cannot work are refused before anything is written
    skin = Path(config.skin).resolve().name
    folder = root / split / stream.game.name / skin / stream.difficulty
    tables = root / "metadata" / split
    own, merged = (
        tables / f"{stream.game.name}_{skin}_{stream.difficulty}" / "metadata.csv",
        tables / "all/metadata.csv",
    )
    for table in (own, merged):
        _listed(table)  # one that cannot be extended is refused first
    _claim(folder, stream)
    missing = [index for index in range(count) if not all(map(Path.is_file, _files(folder, stream.name(index))))]
    with progress("Levels", count, done=count - len(missing)) as advance:
        for _ in parallel_map(partial(_write_level, folder, config, split, seed), missing, workers):
            advance()
    names = sorted((path.stem for path in folder.glob("states/[!.]*.json")), key=lambda name: (len(name), name))
    _extend(own, list(_rows(root, folder, names, stream.prompt)))
    for table in [own] if merged.exists() else sorted(tables.glob("*/metadata.csv")):
        with suppress(FramewalkError):  # another game's table is reported when that game is read
            _extend(merged, list(listed_levels(table)))
    return Written(folder, len(names), len(missing))


def _files(folder: Path, name: str) -> tuple[Path, Path, Path]:
    return (
        folder / "images" / f"{name}.png",
        folder / "videos" / f"{name}_0.mp4",
        folder / "states" / f"{name}.json",
    )


def _claim(folder: Path, stream: LevelStream) -> None:
    """Record the settings, so that a later call cannot mix other levels in."""
    record = folder / "generated.json"
    skin = "built in" if stream.has_own_skins else "from a folder"
    settings = stream.config.model_dump(exclude={"game", "difficulty", "skin"})
    settings |= {"version": VERSION, "size": stream.size, "skin": skin, "seed": stream.seed}
    if record.is_file():
        check_version(stored := read_json(record), VERSION, record)
        earlier = migrations.generated(stored)
        if changed := [f"{key} {earlier.get(key)}" for key in settings if earlier.get(key) != settings[key]]:
            raise FramewalkError(
                f"{folder}: it holds levels made with {', '.join(changed)}. Use the same settings to "
                "continue it, or another --out."
            )
    elif any(folder.glob("*/*")):
        raise FramewalkError(f"{folder}: it holds levels that framewalk did not generate. Use another --out.")
    else:
        write_json(record, settings)


def _write_level(folder: Path, config: LevelsConfig, split: Split, seed: int, index: int) -> None:
    stream = _stream(config, split, seed)
    level = stream.level(index)
    image, video, state = _files(folder, stream.name(index))
    written, shown = level.to_state(), level.shown_in(stream.artwork(level))
    if isinstance(shown, CellLevel):
        key = {"image": f"../keys/{image.name}", "rows": ["".join(shown.key)]}
        written |= {"image": f"../images/{image.name}", "key": key}
    if state.exists() and read_json(state) != json.loads(json.dumps(written)):
        raise FramewalkError(
            f"{state}: it has been edited, and its picture or video is missing. Add them, or delete all three to have "
            "the level generated again."
        )
    frames = stream.frames(level, level.solution)
    first = next(frames)
    if not image.exists():
        write_image(image, first)
    if not video.exists():
        write_video(video, itertools.chain([first], frames))
    if isinstance(shown, CellLevel) and not (key_file := folder / "keys" / image.name).exists():
        write_image(key_file, key_picture(shown.key))
    if not state.exists():
        write_json(state, written)  # last, since a state is what makes a level count


def _rows(root: Path, folder: Path, names: list[str], prompt: str) -> Iterator[dict[str, str]]:
    """A level that either table lists already keeps that prompt."""
    for image, video, state in (_files(folder, name) for name in names):
        if image.is_file() and video.is_file():
            files = {"image": image, "video": video, "state": state}
            row = {field: path.relative_to(root).as_posix() for field, path in files.items()}
            yield row | {"prompt": listed_prompt(state) or prompt}


def _extend(table: Path, rows: list[dict[str, str]]) -> None:
    listed = _listed(table)
    append_rows(table, [row for row in rows if not _names(row) & listed], COLUMNS, HEADER)


def _listed(table: Path) -> set[tuple[str, ...]]:
    return {name for row in listed_levels(table) for name in _names(row)} if table.exists() else set()


def _names(row: dict[str, str]) -> set[tuple[str, ...]]:
    """Its files, from their game's folder down."""
    return {PureWindowsPath(row[field].lower()).parts[-5:] for field in ("image", "video", "state") if field in row}
