"""VBVR's layout: a folder for each instance of a task, with its first picture, its prompt and its true video."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from framewalk.data.items import Item, Place
from framewalk.data.readers.folders import absolute
from framewalk.puzzles import GAMES
from framewalk.puzzles.registry import game_of_generator
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import MAX_TEXT_BYTES, read_json, read_text
from framewalk.video import Clip

PICTURE, PROMPT, VIDEO = "first_frame.png", "prompt.txt", "ground_truth.mp4"
SUBFOLDER = "video"
"""In VBVR-Pro's training data, the prompt and the video lie in this folder of the instance."""
METADATA = ("metadata.json", "question_metadata.json")
DOMAINS = ("in-domain_50", "out-of-domain_50")
"""The two halves of VBVR-Pro's benchmark, which are never meant to be trained on."""
TASK_ENDINGS = ("_data-generator", "_task")


def is_instance(folder: Path, files: Sequence[str]) -> bool:
    """Any two of its files make one, so that an instance which lacks the third is reported."""
    names = {name.lower() for name in files}
    if not names & {PICTURE, PROMPT, *METADATA}:
        return False
    if folder.name.lower() == SUBFOLDER and any((folder.parent / name).is_file() for name in (PICTURE, *METADATA)):
        return False
    return len(_files(folder, files).keys() & {PICTURE, PROMPT, VIDEO}) >= 2


def _files(folder: Path, files: Sequence[str]) -> dict[str, Path]:
    """By their names in lower case."""
    below = list((folder / SUBFOLDER).iterdir()) if (folder / SUBFOLDER).is_dir() else []
    return {path.name.lower(): path for path in (*below, *(folder / name for name in files))}


def is_in_another_task(video: Path, key: str) -> bool:
    """Every task numbers its instances from 00000, so a video in one task's folder is never of another."""
    tasks = {name.lower() for name in video.absolute().parent.parts[-2:] if name.lower().endswith(TASK_ENDINGS)}
    own = {name for name in key.lower().split("/") if name.endswith(TASK_ENDINGS)}
    return bool(tasks and own and not tasks & own)


def read_instance(root: Path, folder: Path, files: Sequence[str]) -> Item:
    """Its key is its folders, as In-Domain_50/<task>/00000. Its metadata is its state, if it is of one of our games."""
    root, folder = absolute(root), absolute(folder)
    found, key = _files(folder, files), _key(root, folder)
    if not (prompt := read_text(found[PROMPT]).strip() if PROMPT in found else ""):
        raise FramewalkError(f"{folder}: it has no prompt. Write one in {PROMPT}.")
    metadata = next((found[name] for name in METADATA if name in found), None)
    game, difficulty = _game_and_difficulty(metadata) if metadata else ("", "")
    state, place = (metadata, Place("", game, "vbvr", difficulty)) if game else (None, Place())
    above = key.split("/")[:-1]
    split = "eval" if any(name.lower() in DOMAINS for name in above) else ""
    # The name that VBVR's evaluator knows it by.
    task = next((name for name in above if name.endswith(TASK_ENDINGS[0])), above[-1] if above else "")
    clips = [Clip(found[VIDEO])] if VIDEO in found else []
    return Item(key, prompt, found.get(PICTURE), state, clips, split, {"task": task, "folder": folder}, place=place)


def _key(root: Path, folder: Path) -> str:
    """It is the same whether the user names the whole benchmark, one half of it or one task."""
    nearest = list(folder.parts[1:])[-3:]
    has_three_levels = len(nearest) == 3 and (nearest[0].lower() in DOMAINS or nearest[0].endswith(TASK_ENDINGS[0]))
    depth = max(len(folder.parts) - len(root.parts), 3 if has_three_levels else 2)
    return "/".join(folder.parts[1:][-depth:])


def _game_and_difficulty(file: Path) -> tuple[str, str]:
    """Both are empty for a task that we have no rules for."""
    metadata: Any = read_json(file) if file.stat().st_size <= MAX_TEXT_BYTES else None  # no level is so large
    game = game_of_generator(str(metadata.get("generator"))) if isinstance(metadata, dict) else None
    if game is None:
        return "", ""
    parameters = metadata.get("parameters")
    size = parameters.get("size") if isinstance(parameters, Mapping) else None
    return game, next((name for name, own in GAMES[game].sizes.items() if own == size), "")
