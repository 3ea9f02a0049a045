"""A user's own tasks: a CSV or JSON Lines manifest, or text files with a line for each task."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from framewalk.data.items import Item
from framewalk.data.splits import SPLITS, split_named
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import find_named, read_records, read_text
from framewalk.storage.table import MAX_TABLE_BYTES, Table, check_count, column_key, whole_number
from framewalk.video import IMAGE_SUFFIXES, VIDEO_SUFFIXES, Clip, is_still_file

FIELDS = {
    "prompt": ("prompt", "instruction", "caption", "text"),
    "image": ("image", "input_image", "image_path", "images"),
    "video": ("video", "video_path", "videos"),
    "file": ("file_name", "file_path", "media_path", "filename", "file", "path"),  # a video or a picture
    **{name: (name,) for name in ("state", "id", "split", "lead_in", "negative_prompt")},
}
"""Each field's columns, as other tools call them. Of two in one file, the earlier is read."""
COLUMNS = {column: field for field, columns in FIELDS.items() for column in columns}
PATHS = ("image", "video", "state")
ALSO_EXTRA = ("image_path", "video_path", "images", "videos", "negative_prompt", *FIELDS["file"])
"""Rewards find these in `task.extra` too."""
LISTS = {"prompt": ("prompt.txt", "prompts.txt"), "video": ("videos.txt",), "image": ("images.txt",)}
"""Files side by side, whose lines i make up task i."""
SUBFOLDERS = ("images", "videos")
HIGHER_ROOTS = {"metadata.csv": 3, "metadata_randomized.csv": 1}
"""The benchmarks' own manifests start their paths this many folders up."""
SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".txt")
MAX_KEY_BYTES = 160


def read_manifest(path: Path) -> list[Item]:
    """Paths are relative to the manifest. Columns that mean nothing here become the task's `extra`."""
    items: dict[str, Item] = {}
    files, name = ManifestFiles(path), str(path)
    for number, (where, row) in enumerate(_rows(path), 1):
        item = _item(row, f"row_{number:04d}", files, f"{name}: {where}")
        if items.setdefault(item.key.lower(), item) is not item:
            raise FramewalkError(f"{path}: {where}: the id '{item.key}' is used twice. Give each row its own.")
    if not items:
        raise FramewalkError(f"{path}: it has no rows. Add one for each task.")
    return list(items.values())


def has_column(path: Path, name: str) -> bool:
    """By the manifest's first row."""
    _, row = next(_rows(path), ("", None))
    return isinstance(row, dict) and name in map(column_key, row)


def column_of_files(item: Item) -> str | None:
    """An extra column that seems to name a picture or a video."""
    return next((name for name, value in item.extra.items() if _is_media(str(value).strip("[]'\" "))), None)


def _is_media(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES + VIDEO_SUFFIXES)


def _rows(path: Path) -> Iterator[tuple[str, Any]]:
    """They are counted first, so that too many are refused at once."""
    match path.suffix.lower():
        case ".txt":
            yield from _rows_of_lists(path)
        case ".csv" | ".tsv":
            yield from ((f"line {line}", row) for line, row in Table(path, COLUMNS, "prompt,image,video").rows())
        case suffix if suffix in SUFFIXES:
            cells = 0
            for rows, (_, row) in enumerate(read_records(path, MAX_TABLE_BYTES), 1):
                check_count(path, rows, cells := cells + (len(row) if isinstance(row, dict) else 1))
            yield from read_records(path, MAX_TABLE_BYTES)
        case _:
            raise FramewalkError(f"{path}: not a kind of manifest. End its name in one of {', '.join(SUFFIXES)}.")


def lists_among(names: list[str]) -> dict[str, str]:
    """By field, if there is one of files and one of prompts."""
    lists = {field: name for field, usual in LISTS.items() for name in names if name.lower() in usual}
    return lists if "prompt" in lists and len(lists) > 1 else {}


def _rows_of_lists(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """Named alone, a file of prompts is one of text-to-video tasks."""
    names_files = path.name.lower() in LISTS["video"] + LISTS["image"]
    lists = lists_among([file.name for file in path.parent.iterdir()]) if names_files else {"prompt": path.name}
    if not lists:
        raise FramewalkError(f"{path}: its prompts are missing. Put them beside it in prompts.txt, one a line.")
    lines = {field: _filled_lines(path.with_name(name)) for field, name in lists.items()}
    if len(set(map(len, lines.values()))) > 1:
        counts = " and ".join(f"{lists[field]} has {len(own)} lines" for field, own in lines.items())
        raise FramewalkError(f"{path.parent}: {counts}. Give each task one line in each.")
    for cells in zip(*lines.values(), strict=True):
        yield f"line {cells[-1][0]}", {field: text for field, (_, text) in zip(lines, cells, strict=True)}


def _filled_lines(path: Path) -> list[tuple[int, str]]:
    text, lines, number, end = read_text(path, MAX_TABLE_BYTES), list[tuple[int, str]](), 1, 0
    for found in re.finditer(r"\S.*", text):
        number, end = number + text.count("\n", end, found.start()), found.end()
        lines.append((number, found[0]))
        check_count(path, len(lines), 0)
    return lines


def _item(row: Any, default_key: str, files: "ManifestFiles", where: str) -> Item:
    if not isinstance(row, dict):
        raise FramewalkError(f'{where}: a row must be an object, such as {{"prompt": "..."}}.')
    fields, extra = sort_columns(row, where)
    if "prompt" not in fields and "state" not in fields:
        raise FramewalkError(f"{where}: the row has no prompt. Fill in the column `prompt`.")
    if (split := split_named(fields["split"]) if "split" in fields else "") is None:
        raise FramewalkError(f"{where}: Unknown split '{fields['split']:.40}'. Write one of {', '.join(SPLITS)}.")
    found = {field: files.find(name, where, split) for field, name in fields.items() if field in PATHS}
    image, video, state = map(found.get, PATHS)
    if not video and "file" in fields and _is_media(name := fields["file"]):
        # Beside a first picture, such a column may as well name the video that is to be made.
        file = files.find(name, where, split, is_needed=not (image or state))
        image, video = (image or file, None) if file and is_still_file(file) else (image, file)
    if image and not state and (beside := image.parent.parent / "states" / f"{image.stem}.json").is_file():
        state = beside
    key = re.sub(r"[^\w.-]+|^\.", "_", unicodedata.normalize("NFC", fields["id"])) if "id" in fields else default_key
    if len(key.encode()) > MAX_KEY_BYTES:
        raise FramewalkError(f"{where}: the id is longer than the limit, {MAX_KEY_BYTES} bytes. Shorten it.")
    if (lead_in := whole_number(fields["lead_in"]) if "lead_in" in fields else 0) is None:
        raise FramewalkError(f"{where}: lead_in is '{fields['lead_in']:.20}'. Write a number of frames.")
    clips, negative = [Clip(video, lead_in)] if video else (), fields.get("negative_prompt")
    return Item(
        key, fields.get("prompt", ""), image, state, clips, split, extra, origin=where, negative_prompt=negative
    )


def sort_columns(row: Mapping[str, Any], where: str) -> tuple[dict[str, str], dict[str, Any]]:
    """Our fields that are filled in, and the rest."""
    ours, others = _roles(tuple(row))
    fields = {}
    for field, name in ours.items():
        value = row[name]
        if isinstance(value, list) and field in ("image", "video"):
            if len(value) > 1:
                raise FramewalkError(f"{where}: `{name}` lists {len(value)} files, and a task has one. Keep one.")
            value = value[0] if value else None
        if isinstance(value, bool | list | dict):
            if field == "file":
                continue
            raise FramewalkError(f"{where}: `{name}` is {value!r:.40}. Write it as text.")
        if value is not None and (text := str(value).strip()):
            fields[field] = text if text.isascii() else text.encode(errors="replace").decode()
    return fields, {name: row[name] for name in others}


@lru_cache(maxsize=64)
def _roles(names: tuple[str, ...]) -> tuple[dict[str, str], list[str]]:
    """The column of each field, and those that go into `extra`."""
    spelled = {column_key(name): name for name in names}
    ours: dict[str, str] = {}
    for column, field in COLUMNS.items():
        if column in spelled:
            ours.setdefault(field, spelled[column])
    return ours, [name for name in names if name not in ours.values() or column_key(name) in ALSO_EXTRA]


class ManifestFiles:
    """Where a manifest's paths may start."""

    def __init__(self, manifest: Path) -> None:
        self._folder, self._split = manifest.absolute().parent, split_named(manifest.stem)
        up = HIGHER_ROOTS.get(manifest.name.lower())
        higher = self._folder.parents[up - 1 : up] if up else ()
        self._roots = [self._folder, *higher, *(self._folder / name for name in SUBFOLDERS)]

    @cached_property
    def _split_folders(self) -> list[Path]:
        return [path for path in sorted(self._folder.iterdir()) if split_named(path.name) and path.is_dir()]

    def find(self, name: str | None, where: str, split: str = "", is_needed: bool = True) -> Path | None:
        if not name:
            return None
        if found := next(find_named(self._roots, name), None):
            return found
        own = [folder for folder in self._split_folders if split_named(folder.name) == (split or self._split)]
        places = list(find_named(own, name)) or list(find_named(self._split_folders, name))
        if len(places) > 1:
            raise FramewalkError(f"{where}: '{name:.200}' could be {places[0]} or {places[1]}. Write its folder too.")
        if not places and is_needed:
            raise FramewalkError(f"{where}: there is no file '{name:.200}'. Paths start at the manifest's folder.")
        return places[0] if places else None
