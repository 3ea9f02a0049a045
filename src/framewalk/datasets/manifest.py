"""A user's own tasks: a CSV or JSON Lines manifest, or a text file of prompts."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from framewalk.datasets.items import Item
from framewalk.datasets.stream import parse_split
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import read_records, read_text
from framewalk.storage.table import MAX_TABLE_BYTES, column_key, read_table
from framewalk.video import Clip

COLUMNS = {
    **dict.fromkeys(("prompt", "instruction", "caption", "text"), "prompt"),
    **dict.fromkeys(("image", "input_image"), "image"),
    **{name: name for name in ("video", "state", "id", "split", "lead_in")},
}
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
    return list(items.values())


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
    fields, extra = _sort_columns(row, where)
    if "prompt" not in fields:
        raise FramewalkError(f"{where}: the row has no prompt. Fill in the column `prompt`.")
    image, video, state = (locate(fields.get(name), manifest, where) for name in ("image", "video", "state"))
    if image and not state and (beside := image.parent.parent / "states" / f"{image.stem}.json").is_file():
        state = beside
    try:
        split = parse_split(fields["split"]) if "split" in fields else ""
    except FramewalkError as error:
        raise FramewalkError(f"{where}: {error}") from None
    key = re.sub(r"[^\w.-]+|^\.", "_", fields.get("id", default_key))
    if len(key.encode()) > MAX_KEY_BYTES:
        raise FramewalkError(f"{where}: the id is longer than the limit, {MAX_KEY_BYTES} bytes. Shorten it.")
    if not (lead_in := re.fullmatch(r"(\d{1,9})([.,]0+)?", fields.get("lead_in", "0"))):
        raise FramewalkError(f"{where}: lead_in is '{fields['lead_in']:.20}'. Write a number of frames.")
    return Item(key, fields["prompt"], image, state, [Clip(video, int(lead_in[1]))] if video else [], split, extra)


def _sort_columns(row: Mapping[str, Any], where: str) -> tuple[dict[str, str], dict[str, Any]]:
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
    return fields, {name: value for name, value in row.items() if name not in taken.values()}


def locate(name: str | None, manifest: Path, where: str) -> Path | None:
    """A file that a manifest names. VR-Bench's own metadata.csv starts its paths three folders higher."""
    if not name:
        return None
    folder = manifest.absolute().parent
    roots = [folder, *(folder.parents[2:3] if manifest.name.lower() == "metadata.csv" else ())]
    for path in (root / spelling for root in roots for spelling in (name, name.replace("\\", "/"))):
        try:
            if path.exists():
                return path
        except OSError:
            continue
    raise FramewalkError(f"{where}: there is no file '{name:.200}'. Paths start at the manifest's folder.")
