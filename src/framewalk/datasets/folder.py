"""Finding the levels in a VR-Bench folder, at any depth of its layout."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from framewalk.datasets.items import Item
from framewalk.puzzles import GAMES, Level, Skin, get_game, load_level
from framewalk.puzzles.skin_folder import SPELLINGS
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.table import column_key, read_table
from framewalk.video import Clip, Pixels, is_video_file, read_image

MAX_DEPTH = 12


@dataclass(frozen=True)
class Entry:
    """One level's files. Its split, game, skin and difficulty are its folders' names, empty if it has none."""

    state: Path
    split: str
    game: str
    skin: str
    difficulty: str
    solutions: tuple[Path, ...]
    """Its ground-truth videos."""

    @property
    def name(self) -> str:
        return self.state.stem

    @property
    def key(self) -> str:
        """Names restart in every folder; this does not."""
        return "/".join(filter(None, (self.split, self.game, self.skin, self.name)))

    def load(self) -> tuple[Level, Pixels]:
        """The level and its first picture."""
        level = load_level(self.state)
        if level.image_path is None:
            raise FramewalkError(f"{self.state}: its first picture is missing. Put {self.name}.png in ../images/.")
        return level, read_image(level.image_path)

    def item(self) -> Item:
        """Its prompt is the one in the dataset's metadata.csv, or else the game's own."""
        home = self.state.absolute().parent.parent
        table = Path(home, "../../../../metadata", self.split, f"{home.parent.parent.name}_{self.skin}_{home.name}")
        prompt = _prompts(Path(os.path.normpath(table / "metadata.csv"))).get(self.name.lower())
        if prompt is None:
            game = get_game(self.game or load_level(self.state).game)
            is_ours = (home / "generated.json").is_file() and self.skin in game.skins
            prompt = game.prompt(game.skins[self.skin] if is_ours else Skin({role: role for role in SPELLINGS}, dict))
        split = {"test": "eval", "val": "validation"}.get(self.split.lower(), self.split.lower())
        return Item(self.key, prompt, None, self.state, [Clip(path) for path in self.solutions], split)


def _prompts(table: Path) -> dict[str, str]:
    """By level name."""
    return _read_prompts(table, table.stat().st_mtime_ns) if table.is_file() else {}


@lru_cache(maxsize=8)
def _read_prompts(path: Path, _version: int) -> dict[str, str]:
    table = read_table(path, ["prompt"], "video,prompt,input_image")
    rows = (dict(zip(map(column_key, table.columns), cells, strict=True)) for _, cells in table.rows)
    return {PureWindowsPath(row.get("input_image", "")).stem.lower(): row["prompt"] for row in rows}


def walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder under `root` with its files' names, in order. Links are followed once; hidden names are not."""
    if not root.is_dir():
        raise FramewalkError(f"{root}: no such folder. Check the path.")
    seen = set()
    for parent, folders, files in os.walk(root, followlinks=True):
        folder = Path(parent)
        if folder.resolve() in seen or len(folder.parts) - len(root.parts) > MAX_DEPTH:
            folders.clear()
            continue
        seen.add(folder.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield folder, sorted(name for name in files if not name.startswith("."))


def game_name(folder: str) -> str | None:
    """The game that a folder's name stands for, if any."""
    try:
        return get_game(folder.replace(":", " ")).name
    except FramewalkError:
        return None


def entry_of(state: Path, solutions: Sequence[Path] = ()) -> Entry:
    home = Path(os.path.abspath(state)).parent.parent  # noqa: PTH100 (resolve() would lose the names of links)
    split, game, skin, difficulty = (["", "", "", *home.parts])[-4:]
    if (known := game_name(game)) is None:
        return Entry(state, "", "", home.name, difficulty.lower(), tuple(solutions))
    return Entry(state, split, known, skin, difficulty.lower(), tuple(solutions))


def find_levels(root: Path) -> list[Entry]:
    """`root` is a dataset, or one of its split, game, skin or difficulty folders."""
    entries = []
    for folder, files in walk(root):
        if folder.resolve().name.lower() != "states":
            continue
        solutions = _solutions(Path(os.path.abspath(folder)).parent)  # noqa: PTH100
        states = (folder / name for name in files if name.lower().endswith(".json"))
        entries += [entry_of(state, solutions[state.stem.lower()]) for state in states]
    if not entries:
        raise FramewalkError(
            f"{root}: it holds no levels. Name a folder in VR-Bench's layout, <split>/<game>/<skin>/<difficulty>/"
            f"states/*.json, with <game> one of {', '.join(GAMES)}."
        )
    return entries


def find_items(root: Path, game: str | None, skin: str | None, difficulty: str | None) -> list[Item]:
    """The levels of that game, skin and difficulty; None is any."""
    wanted = {"game": game and get_game(game).name, "skin": skin, "difficulty": difficulty and difficulty.lower()}
    entries = [e for e in find_levels(root) if all(value in (None, getattr(e, f)) for f, value in wanted.items())]
    if not entries:
        asked = ", ".join(f"{field} {value}" for field, value in wanted.items() if value)
        raise FramewalkError(f"{root}: it has no levels with {asked}. Change data.game, data.skin or data.difficulty.")
    return [entry.item() for entry in entries]


def _solutions(home: Path) -> dict[str, list[Path]]:
    """By level name: the videos NAME_k, or else NAME itself."""
    numbered, plain = defaultdict(list), defaultdict(list)
    for folder, files in walk(home):
        for path in filter(is_video_file, (folder / name for name in files)):
            plain[path.stem.lower()].append(path)
            numbered[path.stem.lower().rpartition("_")[0]].append(path)
    return defaultdict(list, plain | numbered)
