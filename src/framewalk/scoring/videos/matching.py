"""Which of a model's videos belongs to which level."""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from framewalk.data import Item
from framewalk.data.readers.folders import walk
from framewalk.data.readers.vbvr import is_in_another_task
from framewalk.data.readers.vrbench import game_name
from framewalk.runtime.errors import FramewalkError, suggest
from framewalk.storage.files import find_named
from framewalk.storage.table import Table, column_key
from framewalk.video import IMAGE_SUFFIXES, is_video_file

Words = tuple[str, ...]

NAMED_COUNTER = re.compile(r"(?<![^\W_])(seed|sample|take|try|attempt)[\W_]*\d+(?![^\W_])")
LAST_NUMBER = re.compile(r"[-_/ (]+(\d+)\)?$")


@dataclass(frozen=True)
class Matches:
    videos: dict[Item, list[Path]]
    """Every level that is to be scored, with its videos, if it has any."""
    unmatched: list[Path]
    wanted: int | None = None
    """How many videos of each level were asked for, if that is known."""

    @property
    def files(self) -> list[Path]:
        return [path for paths in self.videos.values() for path in paths]

    @property
    def samples(self) -> dict[str, int]:
        """How many videos each level should have, by its key: as many as the level that has most.

        VR-Bench's metadata.csv asks for a video for each ground-truth route, and some levels have fewer routes.
        """
        if self.wanted:
            return {item.key: self.wanted for item in self.videos}
        most = max(len({path.parent / "_".join(_stem(path)) for path in paths}) for paths in self.videos.values())
        if all(
            set(map(_stem, paths)) <= {_stem(clip.path) for clip in item.clips} for item, paths in self.videos.items()
        ):
            return {item.key: min(most, len(item.clips)) for item in self.videos}
        return {item.key: most for item in self.videos}


def match_videos(items: Sequence[Item], root: Path, mapping: Path | None = None) -> Matches:
    """By the mapping file, or else by the level's name in the video's; where names repeat, its folders decide.

    Splits that no video belongs to are left out, so that a dataset's root can be scored without its `train`.
    """
    found = list(_find_videos(root))
    pairs = list(_by_mapping(items, root, mapping) if mapping else _by_name(items, root, found))
    videos: dict[Item, list[Path]] = {item: [] for item in items}
    for path, item in pairs:
        videos[item].append(path)
    if not (used := {_split(item) for _, item in pairs}):
        raise FramewalkError(
            f"{root}: no video in it is named after a level. Name them like {items[0].name}.mp4, or pass --map."
        )
    if not mapping:
        _check_one_model(videos, root)
    matched = {path.resolve() for path, _ in pairs}
    unmatched = [path for path in found if path.resolve() not in matched]
    return Matches({item: paths for item, paths in videos.items() if _split(item) in used}, unmatched)


def _split(item: Item) -> str:
    return (item.place.split or item.split).lower()


def _find_videos(root: Path) -> Iterator[Path]:
    """Video files, and folders of frames, which are named like a level: they end in a number."""
    for folder, files in walk(root):
        suffixes = [Path(name).suffix.lower() for name in files]
        videos = [folder / name for name in files if is_video_file(folder / name)]
        yield from videos
        if folder != root and not videos and re.search(r"_\d", folder.name) and set(suffixes) & set(IMAGE_SUFFIXES):
            yield folder


def _words(name: str) -> Words:
    return tuple(re.findall(r"[^\W_]+", folded(name)))


def folded(name: str) -> str:
    """macOS may store an accent apart from its letter."""
    return unicodedata.normalize("NFC", name.lower())


def _stem(path: Path) -> Words:
    return _words(path.name if path.is_dir() else path.stem)


def _by_name(items: Sequence[Item], root: Path, found: Sequence[Path]) -> Iterator[tuple[Path, Item]]:
    by_name = defaultdict(list)
    for item in items:
        by_name[_words(item.name)].append(item)
        if item.origin and item.state and _words(item.state.stem) != _words(item.name):  # a manifest's row
            by_name[_words(item.state.stem)].append(item)
    splits, skins = set(map(_split, items)), {item.place.skin.lower() for item in items}
    for path in found:
        folders, stem = path.relative_to(root).parent.parts, _stem(path)
        start, stop = _find_name(stem, by_name, path)
        named = by_name.get(stem[start:stop] if stop else _words("".join(folders[-1:])), [])
        named = [item for item in named if not is_in_another_task(path, item.key)]
        before_name = ["_".join(stem[first:start]) for first in range(start)]
        prefix = next((words for words in before_name if "game" in _clues([words], splits, skins)), "")
        fitting = _narrow(named, _clues([*folders, prefix], splits, skins))
        if len(fitting) > 1:
            outside = [*_above(root, splits), *folders, *(word for word in stem[:start] if word in splits)]
            fitting = _nearest(_narrow(fitting, _clues(outside, splits, skins)) or fitting, folders)
        if len(fitting) > 1:
            raise FramewalkError(
                f"{path}: it could be of {fitting[0].key} or of {fitting[1].key}. Name the one folder of the dataset "
                "that the videos are of, put them in <split>/<game>/<skin>/ folders, or pass --map."
            )
        yield from ((path, item) for item in fitting)


def _above(root: Path, splits: set[str]) -> list[str]:
    """The root and the folders above it. One called eval names a split only if it is the root or holds a game's."""
    *parents, own = root.absolute().parts[-6:]
    pairs = itertools.pairwise([*parents, own])
    return [*(name for name, inner in pairs if name.lower() not in splits or game_name(inner)), own]


def _find_name(stem: Words, names: dict[Words, list[Item]], path: Path) -> tuple[int, int]:
    """Where in a file's words a level's name starts and stops; (0, 0) if none does."""
    spans = [(i, j) for i in range(len(stem)) for j in range(len(stem), i, -1) if stem[i:j] in names]
    spans = [(i, j) for i, j in spans if not any(a <= i and j <= b and (a, b) != (i, j) for a, b in spans)]
    if spans and spans[0][0] == 0:  # a bare number after the name counts the samples
        spans = spans[:1] + [(i, j) for i, j in spans[1:] if not "".join(stem[i:j]).isdecimal()]
    if len(distinct := list(dict.fromkeys(names[stem[i:j]][0].name for i, j in spans))) > 1:
        raise FramewalkError(f"{path}: it names both {distinct[0]} and {distinct[1]}. Rename it, or pass --map.")
    return spans[0] if spans else (0, 0)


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


def _narrow(items: Sequence[Item], clues: dict[str, str]) -> list[Item]:
    """A skin's name alone is a weak clue, since a folder called 1 may be a seed: it only settles ties."""

    def agrees(item: Item, field: str) -> bool:
        own = _split(item) if field == "split" else getattr(item.place, field).lower()
        return own in ("", clues.get(field, own))

    fitting = [item for item in items if not item.place.game or (agrees(item, "game") and agrees(item, "split"))]
    in_skin = [item for item in fitting if agrees(item, "skin")]
    return in_skin if "game" in clues or in_skin else fitting


def _nearest(items: Sequence[Item], folders: Sequence[str]) -> list[Item]:
    """Those whose keys share the most folders with the video."""
    shared = [len(set(item.key.lower().split("/")) & {name.lower() for name in folders}) for item in items]
    return [item for item, count in zip(items, shared, strict=True) if count == max(shared)]


def _by_mapping(items: Sequence[Item], root: Path, mapping: Path) -> Iterator[tuple[Path, Item]]:
    table = Table(mapping, ["video", "level"], "video,level")
    if missing := {"video", "level"} - set(map(column_key, table.columns)):
        raise FramewalkError(f"{mapping}: the column '{missing.pop()}' is missing. Begin with `video,level`.")
    by_ending, lines = defaultdict(list), dict[Path, int]()
    for item in items:
        parts = folded(item.key).split("/")
        for first in range(len(parts)):
            by_ending["/".join(parts[first:])].append(item)
    for line, row in table.rows(column_key):
        video, level = row["video"], row["level"].replace("\\", "/")
        if not video or not (path := next(find_named([root], video), None)):
            raise FramewalkError(f"{mapping}: line {line}: there is no video {video!r} in {root}. Check its name.")
        if (earlier := lines.setdefault(path.resolve(), line)) != line:
            raise FramewalkError(f"{mapping}: lines {earlier} and {line} both name {video}. Remove one.")
        fitting = by_ending.get(folded(level).strip("/"), [])
        if not fitting:
            choices = suggest(level, [item.key for item in items[:1000]])
            raise FramewalkError(f"{mapping}: line {line}: there is no level {level!r}. {choices:.300}")
        if len(fitting) > 1:
            raise FramewalkError(
                f"{mapping}: line {line}: '{level}' could be {fitting[0].key} or {fitting[1].key}. Write it in full."
            )
        yield path, fitting[0]
    if not lines:
        raise FramewalkError(f"{mapping}: it has no rows. Add one for each video.")


def _check_one_model(videos: dict[Item, list[Path]], root: Path) -> None:
    """One model's samples of a level differ only by a counter. A version, as in veo_2 and veo_3, is none."""
    names = {
        path: NAMED_COUNTER.sub(
            "", (path if path.is_dir() else path.with_suffix("")).relative_to(root).as_posix().lower()
        )
        for paths in videos.values()
        for path in paths
    }
    counts_from_zero = any(not int(found[1]) for name in names.values() if (found := LAST_NUMBER.search(name)))
    for item, paths in videos.items():
        origins = {_origin(names[path], _words(item.name), counts_from_zero): path for path in paths}
        if len(origins) > 1:
            first, second, *_ = (path.relative_to(root) for path in origins.values())
            raise FramewalkError(
                f"{root}: {first} and {second} look like two models' videos of one level. Score each model's from a "
                f"folder of its own, and then use `framewalk compare`. If they are samples of one model, name them "
                f"{item.name}_0, {item.name}_1 and so on, or list them with --map."
            )


def _origin(video: str, level: Words, counts_from_zero: bool) -> Words:
    """The words of a video's path, without the level's name, the numbers after that, or a last counter."""
    words = _words(video)
    start = next((i for i in reversed(range(len(words))) if words[i : i + len(level)] == level), len(words))
    after = tuple(itertools.dropwhile(str.isdecimal, words[start + len(level) :]))
    return *words[:start], *(after[:-1] if counts_from_zero and LAST_NUMBER.search(video) else after)
