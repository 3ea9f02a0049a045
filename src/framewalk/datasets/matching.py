"""Which of a model's videos belongs to which level."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from framewalk.datasets.folder import Entry, game_name, walk
from framewalk.runtime.errors import FramewalkError
from framewalk.video import IMAGE_SUFFIXES, is_video_file


@dataclass(frozen=True)
class Matches:
    videos: dict[Entry, list[Path]]
    """Every level that is to be scored, with its videos, if it has any."""
    unmatched: list[Path]


def match_videos(entries: Sequence[Entry], root: Path) -> Matches:
    """A video is named after its level, with any suffix; where names repeat, its folders say which is meant.

    Splits that no video belongs to are left out, so that a dataset's root can be scored without its `train`.
    """
    by_name = defaultdict(list)
    for entry in entries:
        by_name[entry.name.lower()].append(entry)
    splits, skins = ({getattr(entry, field).lower() for entry in entries} for field in ("split", "skin"))
    videos: dict[Entry, list[Path]] = {entry: [] for entry in entries}
    unmatched: list[Path] = []
    for path in _find_videos(root):
        relative = path.relative_to(root)
        named = next((by_name[name] for name in _level_names(path, root) if name in by_name), [])
        fitting = _narrow(named, _clues(relative.parent.parts, splits, skins))
        if len(fitting) > 1:
            fitting = _narrow(fitting, _clues(path.absolute().parent.parts[-6:], splits, skins)) or fitting
            fitting = [entry for entry in fitting if entry.split.lower() == "eval"] or fitting
        if len(fitting) > 1:
            raise FramewalkError(
                f"{path}: it could be of {fitting[0].key} or of {fitting[1].key}. Put the videos in <game>/<skin>/ "
                "folders, or name one <game>/<skin> folder of the dataset."
            )
        (videos[fitting[0]] if fitting else unmatched).append(path)
    used = {entry.split for entry, paths in videos.items() if paths}
    if not used:
        raise FramewalkError(f"{root}: no video in it is named after a level. Name them like {entries[0].name}.mp4.")
    return Matches({entry: paths for entry, paths in videos.items() if entry.split in used}, unmatched)


def _find_videos(root: Path) -> Iterator[Path]:
    """Video files, and folders of frames, which are named like a level: they end in a number."""
    for folder, files in walk(root):
        suffixes = [Path(name).suffix.lower() for name in files]
        videos = [folder / name for name in files if is_video_file(folder / name)]
        yield from videos
        if folder != root and not videos and re.search(r"_\d", folder.name) and set(suffixes) & set(IMAGE_SUFFIXES):
            yield folder


def _level_names(path: Path, root: Path) -> Iterator[str]:
    """What the level might be called: the stem, less and less of it, and then the folder (easy_0001/0.mp4)."""
    stem = (path.name if path.is_dir() else path.stem).lower()
    yield stem
    yield from (stem[: cut.start()] for cut in reversed(list(re.finditer(r"[-_. ]", stem))))
    yield path.relative_to(root).parent.name.lower()


def _clues(folders: Sequence[str], splits: set[str], skins: set[str]) -> dict[str, str]:
    """The game, skin and split that folders name, as in eval/maze/1 or maze_1_easy."""
    clues: dict[str, str] = {}
    after_game = False
    for folder in (name.lower() for name in folders):
        words = folder.split("_")
        length = next((n for n in range(len(words), 0, -1) if game_name("_".join(words[:n]))), 0)
        if length:
            clues["game"], after_game = str(game_name("_".join(words[:length]))), True
            folder = words[length] if length < len(words) else ""
        if folder in skins - {""} or (after_game and folder.isdecimal()):
            clues.setdefault("skin", folder)
        elif folder in (splits | {"train", "eval"}) - {""}:
            clues["split"] = folder
        after_game = after_game and not folder
    return clues


def _narrow(entries: Sequence[Entry], clues: dict[str, str]) -> list[Entry]:
    """A skin's name alone is a weak clue, since a folder called 1 may be a seed: it only settles ties."""
    fitting = [
        e for e in entries if all(getattr(e, f).lower() in ("", clues[f]) for f in clues if f != "skin" and e.game)
    ]
    in_skin = [entry for entry in fitting if entry.skin.lower() == clues.get("skin", entry.skin.lower())]
    return in_skin if "game" in clues or in_skin else fitting
