"""A user's own tasks: a CSV or JSON Lines manifest, or a text file of prompts."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from framewalk.datasets.items import Item
from framewalk.datasets.stream import parse_split
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import warn_once
from framewalk.storage.files import read_records, read_text
from framewalk.storage.table import MAX_TABLE_BYTES, column_key, read_table, whole_number
from framewalk.video import IMAGE_SUFFIXES, VIDEO_SUFFIXES, Clip

COLUMNS = {
    **dict.fromkeys(("prompt", "instruction", "caption", "text"), "prompt"),
    **dict.fromkeys(("image", "input_image", "image_path"), "image"),
    **dict.fromkeys(("video", "video_path"), "video"),
    **{name: name for name in ("state", "id", "split", "lead_in", "negative_prompt")},
}
ALSO_EXTRA = ("image_path", "video_path", "negative_prompt")
"""Rewards that were written for version 0.1 find these in `task.extra`."""
SUBFOLDERS = ("images", "videos")
"""Flow-Factory's names start there."""
SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".txt")
MAX_ROWS = 1_000_000
MAX_KEY_BYTES = 160


def read_manifest(path: Path) -> list[Item]:
    """Paths are relative to the manifest. Columns that mean nothing here become the task's `extra`."""
    items: dict[str, Item] = {}
    for number, (where, row) in enumerate(_rows(path), 1):
        if number > MAX_ROWS:
            raise FramewalkError(f"{path}: it has more rows than the limit, {MAX_ROWS:,}. Split it.")
        item = _item(row, f"row_{number:04d}", path, f"{path}: {where}")
        if items.setdefault(item.key.lower(), item) is not item:
            raise FramewalkError(f"{path}: {where}: the id '{item.key}' is used twice. Give each row its own.")
    if not items:
        raise FramewalkError(f"{path}: it has no rows. Add one for each task.")
    _warn_of_unread_files(list(items.values()), path)
    return list(items.values())


def _warn_of_unread_files(items: list[Item], path: Path) -> None:
    """Under a column's name that we do not know, a user's clips would be passed over without a word."""
    for item in (item for item in items if not item.has_picture):
        for column, value in item.extra.items():
            if isinstance(value, str) and value.strip().lower().endswith(IMAGE_SUFFIXES + VIDEO_SUFFIXES):
                warn_once(
                    f"{path}: the column '{column:.40}' names files, but is not read, so the tasks are text alone. "
                    "To use the files, call it `image` or `video`."
                )
                return


def _rows(path: Path) -> Iterator[tuple[str, Any]]:
    match path.suffix.lower():
        case ".txt":
            lines = enumerate(read_text(path, MAX_TABLE_BYTES).split("\n"), 1)
            yield from ((f"line {line}", {"prompt": text}) for line, text in lines if text.strip())
        case ".csv" | ".tsv":
            table = read_table(path, COLUMNS, "prompt,image,video")
            yield from ((f"line {line}", dict(zip(table.columns, cells, strict=True))) for line, cells in table.rows)
        case suffix if suffix in SUFFIXES:
            yield from read_records(path, MAX_TABLE_BYTES)
        case _:
            raise FramewalkError(f"{path}: not a kind of manifest. End its name in one of {', '.join(SUFFIXES)}.")


def _item(row: Any, default_key: str, manifest: Path, where: str) -> Item:
    if not isinstance(row, dict):
        raise FramewalkError(f'{where}: a row must be an object, such as {{"prompt": "..."}}.')
    fields, extra = sort_columns(row, where)
    if "prompt" not in fields:
        raise FramewalkError(f"{where}: the row has no prompt. Fill in the column `prompt`.")
    image, video, state = (locate(fields.get(name), manifest, where) for name in ("image", "video", "state"))
    if image and not state and (beside := image.parent.parent / "states" / f"{image.stem}.json").is_file():
        state = beside
    try:
        split = parse_split(fields["split"]) if "split" in fields else ""
    except FramewalkError as error:
        raise FramewalkError(f"{where}: {error}") from None
    key = re.sub(r"[^\w.-]+|^\.", "_", unicodedata.normalize("NFC", fields.get("id", default_key)))
    if len(key.encode()) > MAX_KEY_BYTES:
        raise FramewalkError(f"{where}: the id is longer than the limit, {MAX_KEY_BYTES} bytes. Shorten it.")
    if (lead_in := whole_number(fields.get("lead_in", "0"))) is None:
        raise FramewalkError(f"{where}: lead_in is '{fields['lead_in']:.20}'. Write a number of frames.")
    clips = [Clip(video, lead_in)] if video else []
    return Item(
        key,
        fields["prompt"],
        image,
        state,
        clips,
        split,
        extra,
        origin=where,
        negative_prompt=fields.get("negative_prompt"),
    )


def sort_columns(row: Mapping[str, Any], where: str) -> tuple[dict[str, str], dict[str, Any]]:
    """Our fields that are filled in, and the rest. Of two spellings of a field, the earlier in COLUMNS is ours."""
    spelled = {column_key(name): name for name in row}
    taken: dict[str, str] = {}
    for column, field in COLUMNS.items():
        if column in spelled:
            taken.setdefault(field, spelled[column])
    fields = {}
    for field, name in taken.items():
        if isinstance(value := row[name], bool | list | dict):
            raise FramewalkError(f"{where}: `{name}` is {value!r:.40}. Write it as text.")
        if value is not None and (text := str(value).encode(errors="replace").decode().strip()):
            fields[field] = text
    ours = {name for name in taken.values() if column_key(name) not in ALSO_EXTRA}
    return fields, {name: value for name, value in row.items() if name not in ours}


def locate(name: str | None, manifest: Path, where: str) -> Path | None:
    """A file that a manifest names. The benchmarks' own start their paths higher: VR-Bench's by three folders."""
    if not name:
        return None
    folder = manifest.absolute().parent
    higher = {"metadata.csv": folder.parents[2:3], "metadata_randomized.csv": folder.parents[:1]}
    roots = [folder, *higher.get(manifest.name.lower(), ()), *(folder / subfolder for subfolder in SUBFOLDERS)]
    for path in (root / spelling for root in roots for spelling in (name, name.replace("\\", "/"))):
        try:
            if path.exists():
                return path
        except OSError:
            continue
    raise FramewalkError(f"{where}: there is no file '{name:.200}'. Paths start at the manifest's folder.")
