"""Writing generated levels in VR-Bench's layout."""

import csv
import io
import itertools
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from framewalk.datasets.stream import LevelsConfig, LevelStream, Split
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.parallel import parallel_map
from framewalk.runtime.progress import progress
from framewalk.storage.files import check_version, read_json, read_text, write_json, write_text
from framewalk.video import write_image, write_video

VERSION = 1
MAX_COUNT = 1_000_000
COLUMNS = ("video", "prompt", "input_image")

_stream = lru_cache(maxsize=1)(LevelStream)


@dataclass(frozen=True)
class Written:
    folder: Path
    levels: int
    new: int


def write_dataset(
    root: Path, config: LevelsConfig, split: Split, seed: int, count: int, workers: int | None = None
) -> Written:
    """Write levels 1..count. Those that an earlier call with the same settings finished are kept."""
    if not 1 <= count <= MAX_COUNT:
        raise FramewalkError(f"Cannot write {count} levels. Ask for 1 to {MAX_COUNT:,}.")
    stream = _stream(config, split, seed)
    stream.level(0)  # settings that cannot work are refused before anything is written
    skin = Path(config.skin).resolve().name
    folder = root / split / stream.game.name / skin / stream.difficulty
    _claim(folder, stream)
    missing = [index for index in range(count) if not all(map(Path.is_file, _files(folder, stream.name(index))))]
    with progress("Levels", count, done=count - len(missing)) as advance:
        for _ in parallel_map(partial(_write_level, folder, config, split, seed), missing, workers):
            advance()
    names = sorted((path.stem for path in folder.glob("states/[!.]*.json")), key=lambda name: (len(name), name))
    rows = [
        (
            video.relative_to(root).as_posix(),
            stream.prompt,
            image.relative_to(root).as_posix(),
        )
        for image, video, _ in (_files(folder, name) for name in names)
    ]
    _write_metadata(root / "metadata" / split, f"{stream.game.name}_{skin}_{stream.difficulty}", rows)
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
        check_version(earlier := read_json(record), VERSION, record)
        if changed := [f"{key} {earlier.get(key)}" for key in settings if earlier.get(key) != settings[key]]:
            raise FramewalkError(
                f"{folder}: it holds levels made with {', '.join(changed)}. Use the same settings to "
                "continue it, or another --out."
            )
    elif any(folder.glob("*/*")):
        raise FramewalkError(f"{folder}: it holds levels that framewalk did not generate. Use another --out.")
    write_json(record, settings)


def _write_level(folder: Path, config: LevelsConfig, split: Split, seed: int, index: int) -> None:
    stream = _stream(config, split, seed)
    level = stream.level(index)
    image, video, state = _files(folder, stream.name(index))
    frames = stream.frames(level, level.solution)
    write_image(image, first := next(frames))
    write_video(video, itertools.chain([first], frames))
    write_json(state, level.to_state())  # last, since a state is what makes a level count


def _write_metadata(folder: Path, name: str, rows: list[tuple[str, str, str]]) -> None:
    """One table for these levels, and one merged from all the tables of the split."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([COLUMNS, *rows])
    write_text(folder / name / "metadata.csv", text.getvalue())
    tables = (path for path in sorted(folder.glob("*/metadata.csv")) if path.parent.name != "all")
    bodies = (read_text(path, max_bytes=2**30).partition("\n")[2].rstrip("\n") + "\n" for path in tables)
    write_text(folder / "all" / "metadata.csv", ",".join(COLUMNS) + "\n" + "".join(bodies))
