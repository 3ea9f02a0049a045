"""Finding the levels in a VR-Bench or VBVR folder, at any depth of its layout."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from framewalk.data.config import DataConfig
from framewalk.data.items import Item
from framewalk.data.readers.manifest import COLUMNS, sort_columns
from framewalk.data.readers.vbvr import METADATA, PICTURE, Instance, is_instance, read_instance
from framewalk.puzzles import GAMES, Level, Skin, get_game, load_level
from framewalk.puzzles.skin_folder import SPELLINGS
from framewalk.runtime.errors import FramewalkError, describe_os_error
from framewalk.runtime.progress import warn_once
from framewalk.storage.table import column_key, read_table
from framewalk.video import Clip, Pixels, is_video_file, read_image

MAX_DEPTH = 64
NOT_DATA = (".", "__MACOSX", "lost+found")
PLAIN_WORDS = {
    "trapfield": {"wall": "traps"},
    "irregular_maze": {"floor": "roads"},
    "maze3d": {"player": "ball", "start": "start cube", "floor": "cubes", "goal": "goal cube"},
}
"""For a prompt about a skin that we do not know. Any other role goes by its own name."""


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
    instance: Instance | None = None
    """Its folder, in VBVR's layout."""

    @property
    def name(self) -> str:
        return self.instance.folder.name if self.instance else self.state.stem

    @property
    def key(self) -> str:
        """Names restart in every folder; this does not."""
        if self.instance:
            return self.instance.key
        return "/".join(filter(None, (self.split, self.game, self.skin, self.name)))

    def load(self) -> tuple[Level, Pixels]:
        """The level and its first picture."""
        level = load_level(self.state)
        if level.image_path is None:
            fix = f"Put {PICTURE} beside it" if self.instance else f"Put {self.name}.png in ../images/"
            raise FramewalkError(f"{self.state}: its first picture is missing. {fix}.")
        return level, read_image(level.image_path)

    def item(self, plain_words: Mapping[str, Mapping[str, str]] = PLAIN_WORDS) -> Item:
        """Its prompt is the one in the dataset's metadata.csv, or else the game's own."""
        if self.instance:
            return self.instance.item()
        prompt = self.listed_prompt
        if prompt is None:
            game = get_game(self.game or load_level(self.state).game)
            is_ours = self.is_generated and self.skin in game.skins
            words = {role: role for role in SPELLINGS} | dict(plain_words.get(game.name, {}))
            prompt = game.prompt(game.skins[self.skin] if is_ours else Skin(words, dict))
        return Item(self.key, prompt, None, self.state, [Clip(path) for path in self.solutions])

    @property
    def is_generated(self) -> bool:
        """By framewalk."""
        return (self.state.absolute().parent.parent / "generated.json").is_file()

    @property
    def listed_prompt(self) -> str | None:
        """From the table of its own folder, or else from the one that is merged for its whole split."""
        home = self.state.absolute().parent.parent
        tables = Path(os.path.normpath(Path(home, "../../../../metadata", self.split)))
        game, name = home.parent.parent.name, self.name.lower()
        own = _prompts(tables / f"{game}_{self.skin}_{home.name}" / "metadata.csv", 0).get((name,))
        folders = tuple(folder.lower() for folder in (game, self.skin, home.name))
        return own or _prompts(tables / "all" / "metadata.csv", len(folders)).get((*folders, name))


def _prompts(table: Path, folders: int) -> dict[tuple[str, ...], str]:
    """By the names of that many folders above images/ or videos/, and of the level."""
    return _read_prompts(table, folders, table.stat().st_mtime_ns) if table.is_file() else {}


@lru_cache(maxsize=8)
def _read_prompts(path: Path, folders: int, _version: int) -> dict[tuple[str, ...], str]:
    prompts = {}
    for fields in listed_levels(path):
        file = PureWindowsPath((fields.get("image") or fields.get("state") or fields["video"]).lower())
        above = file.parts[:-2][-folders:] if folders else ()
        prompts[(*above, file.stem)] = fields["prompt"]
        if not fields.keys() & {"image", "state"}:  # a level's videos are NAME_0, NAME_1 and so on
            prompts.setdefault((*above, file.stem.rpartition("_")[0]), fields["prompt"])
    return prompts


def listed_levels(path: Path) -> Iterator[dict[str, str]]:
    """The rows of a benchmark's metadata.csv that have a prompt and a file, as a manifest's fields."""
    table = read_table(path, COLUMNS, "video,prompt,input_image")
    columns, files = table.columns, {"image", "state", "video"}
    named = {COLUMNS.get(column_key(name)) for name in columns}
    if "prompt" not in named or not named & files:
        raise FramewalkError(f"{path}: its columns are {', '.join(columns):.100}. Call them video,prompt,input_image.")
    for line, cells in table.rows:
        fields, _ = sort_columns(dict(zip(columns, cells, strict=True)), f"{path}: line {line}")
        if "prompt" in fields and fields.keys() & files:
            yield fields


def walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder under `root` with its files' names, in order. Links are followed once; hidden names are not."""
    if not root.is_dir():
        raise FramewalkError(f"{root}: no such folder. Check the path.")
    seen = set()

    def refuse(error: OSError) -> None:
        raise FramewalkError(describe_os_error(error, Path(error.filename)))

    for parent, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        folder = Path(parent)
        if folder.resolve() in seen:
            folders.clear()
            continue
        if len(folder.parts) - len(root.parts) > MAX_DEPTH:
            raise FramewalkError(
                f"{root}: its folders are nested deeper than the limit, {MAX_DEPTH}. Name a lower one."
            )
        seen.add(folder.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith(NOT_DATA))
        yield folder, sorted(name for name in files if not name.startswith("."))


def game_name(folder: str) -> str | None:
    """The game that a folder's name stands for, if any."""
    try:
        return get_game(folder.replace(":", " ")).name
    except FramewalkError:
        return None


def entry_of(state: Path, solutions: Sequence[Path] = ()) -> Entry:
    beside = [path.name for path in state.parent.iterdir()] if state.name.lower() in METADATA else []
    if is_instance(state.parent, beside) and (
        entry := _entry_of_instance(read_instance(state.parent, state.parent, beside))
    ):
        return entry
    home = Path(os.path.abspath(state)).parent.parent  # noqa: PTH100 (resolve() would lose the names of links)
    split, game, skin, difficulty = (["", "", "", *home.parts])[-4:]
    if (known := game_name(game)) is None:
        return Entry(state, "", "", home.name, difficulty.lower(), tuple(solutions))
    return Entry(state, split, known, skin, difficulty.lower(), tuple(solutions))


def split_folder(states: Path) -> Path | None:
    """The folder four above a folder of states, if that lies in VR-Bench's layout."""
    above = Path(os.path.abspath(states)).parents  # noqa: PTH100
    return above[3] if len(above) > 3 and game_name(above[2].name) else None


def _holds_states(folder: Path) -> bool:
    return folder.resolve().name.lower() == "states"


def is_benchmark(root: Path) -> bool:
    """Whether it is in VR-Bench's layout or in VBVR's."""
    return any(_holds_states(folder) or is_instance(folder, files) for folder, files in walk(root))


def _search(root: Path) -> tuple[list[Entry], list[Instance]]:
    """The levels, and the instances of VBVR's tasks that are not puzzles of ours."""
    entries, others = [], []
    for folder, files in walk(root):
        if _holds_states(folder):
            solutions = _solutions(Path(os.path.abspath(folder)).parent)  # noqa: PTH100
            states = (folder / name for name in files if name.lower().endswith(".json"))
            entries += [entry_of(state, solutions[state.stem.lower()]) for state in states]
        elif is_instance(folder, files):
            instance = read_instance(root, folder, files)
            if entry := _entry_of_instance(instance):
                entries.append(entry)
            else:
                others.append(instance)
    if not entries and not others:
        raise FramewalkError(
            f"{root}: it holds no levels. Name a folder in VR-Bench's layout, <split>/<game>/<skin>/<difficulty>/"
            f"states/*.json, with <game> one of {', '.join(GAMES)}; or one in VBVR's."
        )
    return entries, others


def _entry_of_instance(instance: Instance) -> Entry | None:
    if instance.state is None:
        return None
    solutions = (instance.video,) if instance.video else ()
    return Entry(instance.state, instance.domain, instance.game, "vbvr", instance.difficulty, solutions, instance)


def find_levels(root: Path) -> list[Entry]:
    """`root` is a dataset, or any folder inside it."""
    entries, others = _search(root)
    if not entries:
        raise FramewalkError(
            f"{root}: none of its {len(others)} instances is a sliding puzzle with its metadata.json, which is the one "
            "task of VBVR that framewalk can verify. Score the others with VBVR's evaluator."
        )
    if others:
        warn_once(f"{len(others)} instances in {root} are of tasks that framewalk cannot verify, and are left out.")
    return entries


def find_items(root: Path, data: DataConfig) -> list[Item]:
    """The levels of its game, skin and difficulty. If none is asked for, every task, whether it is a level or not."""
    game, difficulty = data.game and get_game(data.game).name, data.difficulty and data.difficulty.lower()
    wanted = {"game": game, "skin": data.skin, "difficulty": difficulty}
    wanted = {field: value for field, value in wanted.items() if value}
    entries, others = _search(root)
    if wanted:
        entries = [entry for entry in entries if all(getattr(entry, field) == wanted[field] for field in wanted)]
        others = []
    if not entries and not others:
        asked = ", ".join(f"{field} {value}" for field, value in wanted.items())
        raise FramewalkError(f"{root}: it has no levels with {asked}. Change data.game, data.skin or data.difficulty.")
    if generic := sum(not (entry.instance or entry.is_generated or entry.listed_prompt) for entry in entries):
        warn_once(
            f"{generic} of {len(entries)} levels in {root} have no prompt in a metadata.csv, so a generic one of "
            "framewalk's stands in. VR-Bench's own are made by a step in its repository."
        )
    words = {} if data.version == 1 else PLAIN_WORDS
    return [entry.item(words) for entry in entries] + [instance.item() for instance in others]


def _solutions(home: Path) -> dict[str, list[Path]]:
    """By level name: the videos NAME_k, or else NAME itself."""
    numbered, plain = defaultdict(list), defaultdict(list)
    for folder, files in walk(home):
        for path in filter(is_video_file, (folder / name for name in files)):
            plain[path.stem.lower()].append(path)
            numbered[path.stem.lower().rpartition("_")[0]].append(path)
    return defaultdict(list, plain | numbered)
