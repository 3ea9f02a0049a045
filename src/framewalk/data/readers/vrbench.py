"""Finding the levels in a VR-Bench or VBVR folder, at any depth of its layout."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from framewalk.data.config import DataConfig
from framewalk.data.items import Item, Place
from framewalk.data.readers.clips import WHOLE_MANIFESTS
from framewalk.data.readers.folders import absolute, walk
from framewalk.data.readers.manifest import COLUMNS, sort_columns
from framewalk.data.readers.vbvr import METADATA, is_instance, read_instance
from framewalk.puzzles import GAMES, Skin, get_game, load_level
from framewalk.puzzles.skin_folder import SPELLINGS
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import read_json
from framewalk.storage.table import Table, column_key
from framewalk.video import Clip, is_video_file

PLAIN_WORDS = {
    "trapfield": {"wall": "traps"},
    "irregular_maze": {"floor": "roads"},
    "maze3d": {"player": "ball", "start": "start cube", "floor": "cubes", "goal": "goal cube"},
}
"""For a prompt about a skin that we do not know. Any other role goes by its own name."""
OWN_RECORDS = ("run.json", "settings.json", "calls.json", "results.json", "generated.json")
LOOKED_INTO = 8
"""Of a folder's JSON files, to tell whether they are states."""


def is_benchmark(root: Path) -> bool:
    """Whether it is in VR-Bench's layout or in VBVR's."""
    return any(_holds_states(folder) or is_instance(folder, files) for folder, files in walk(root))


def loose_states(root: Path) -> list[Path]:
    """The state files that lie straight in a folder. A table beside them is a manifest, and speaks for it instead."""
    files = [root / name for name in next(walk(root), (root, []))[1]] if root.is_dir() else []
    if any(file.name.lower() in WHOLE_MANIFESTS for file in files):
        return []
    states = [file for file in files if file.suffix.lower() == ".json" and file.name not in OWN_RECORDS]
    return states if any(map(_names_a_game, states[:LOOKED_INTO])) else []


def _names_a_game(file: Path) -> bool:
    with suppress(FramewalkError):
        return isinstance(content := read_json(file), dict) and "game_type" in content
    return False


def loose_item(state: Path) -> Item:
    """Its name may tell its difficulty."""
    difficulty = next(
        (word for word in ("easy", "medium", "hard") if word in re.split(r"[\W_]", state.stem.lower())), ""
    )
    return Item(state.stem, "", None, state, place=Place(difficulty=difficulty))


def find_items(root: Path, data: DataConfig) -> list[Item]:
    """The levels of its game, skin and difficulty. If none is asked for, every task, whether it is a level or not."""
    items = []
    for folder, files in walk(root):
        if _holds_states(folder):
            solutions = _solutions(absolute(folder).parent)
            states = (folder / name for name in files if name.lower().endswith(".json"))
            items += [item_of(state, solutions[state.stem.lower()], data.words) for state in states]
        elif is_instance(folder, files):
            items.append(read_instance(root, folder, files))
    if not items:
        raise FramewalkError(
            f"{root}: it holds no levels. Name a folder in VR-Bench's layout, <split>/<game>/<skin>/<difficulty>/"
            f"states/*.json, with <game> one of {', '.join(GAMES)}; or one in VBVR's."
        )
    game, difficulty = data.game and get_game(data.game).name, data.difficulty and data.difficulty.lower()
    wanted = {field: name for field, name in (("game", game), ("skin", data.skin), ("difficulty", difficulty)) if name}
    if not (items := [item for item in items if wanted.items() <= item.place._asdict().items()]):
        asked = ", ".join(f"{field} {name}" for field, name in wanted.items())
        raise FramewalkError(f"{root}: it has no levels with {asked}. Change data.game, data.skin or data.difficulty.")
    return sorted(items, key=lambda item: item.state is None)


def item_of(state: Path, solutions: Sequence[Path] = (), words: Mapping[str, str] | None = None) -> Item:
    """Its prompt is the one in the dataset's metadata.csv, or else the game's own. Names restart in every folder."""
    beside = [path.name for path in state.parent.iterdir()] if state.name.lower() in METADATA else []
    if is_instance(state.parent, beside):
        return read_instance(state.parent, state.parent, beside)
    home = absolute(state).parent.parent
    place, prompt, is_generated = _place(home), listed_prompt(state), (home / "generated.json").is_file()
    given = None if prompt or is_generated else ""
    with suppress(FramewalkError):  # a broken level is reported when it is opened
        prompt = prompt or _own_prompt(place.game or load_level(state).game, place.skin if is_generated else "", words)
    key = "/".join(filter(None, (place.split, place.game, place.skin, state.stem)))
    return Item(key, prompt, None, state, list(map(Clip, solutions)), place=place, given_prompt=given)


def default_prompt(state: Path) -> str:
    """A broken level has none, and is reported when it is opened."""
    with suppress(FramewalkError):
        return _own_prompt(load_level(state).game, "", None)
    return ""


def _own_prompt(name: str, skin: str, words: Mapping[str, str] | None) -> str:
    """About that skin of ours, or else in plain words."""
    game, words = get_game(name), PLAIN_WORDS.get(name, {}) if words is None else words
    return game.prompt(game.skins.get(skin) or Skin({role: role for role in SPELLINGS} | dict(words), dict))


def _place(home: Path) -> Place:
    """Of the folder that holds states/."""
    split, game, skin, difficulty = (["", "", "", *home.parts])[-4:]
    known = game_name(game)
    return Place(split, known, skin, difficulty.lower()) if known else Place("", "", home.name, difficulty.lower())


def listed_prompt(state: Path) -> str:
    """From the table of its own folder, or else from the one that is merged for its whole split."""
    home, name = absolute(state).parent.parent, state.stem.lower()
    place = _place(home)
    tables, game = absolute(Path(home, "../../../../metadata", place.split)), home.parent.parent.name
    own = _prompts(tables / f"{game}_{place.skin}_{home.name}" / "metadata.csv", 0).get((name,))
    folders = tuple(folder.lower() for folder in (game, place.skin, home.name))
    return own or _prompts(tables / "all" / "metadata.csv", len(folders)).get((*folders, name), "")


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
    table = Table(path, COLUMNS, "video,prompt,input_image")
    columns, files = table.columns, {"image", "state", "video"}
    named = {COLUMNS.get(column_key(name)) for name in columns}
    if "prompt" not in named or not named & files:
        raise FramewalkError(f"{path}: its columns are {', '.join(columns):.100}. Call them video,prompt,input_image.")
    for line, row in table.rows():
        fields, _ = sort_columns(row, f"{path}: line {line}")
        if "prompt" in fields and fields.keys() & files:
            yield fields


def game_name(folder: str) -> str | None:
    """The game that a folder's name stands for, if any."""
    try:
        return get_game(folder.replace(":", " ")).name
    except FramewalkError:
        return None


def split_folder(states: Path) -> Path | None:
    """The folder four above a folder of states, if that lies in VR-Bench's layout."""
    above = absolute(states).parents
    return above[3] if len(above) > 3 and game_name(above[2].name) else None


def _holds_states(folder: Path) -> bool:
    return folder.resolve().name.lower() == "states"


def _solutions(home: Path) -> dict[str, list[Path]]:
    """By level name: the videos NAME_k, or else NAME itself."""
    numbered, plain = defaultdict(list), defaultdict(list)
    for folder, files in walk(home):
        for path in filter(is_video_file, (folder / name for name in files)):
            plain[path.stem.lower()].append(path)
            numbered[path.stem.lower().rpartition("_")[0]].append(path)
    return defaultdict(list, plain | numbered)
