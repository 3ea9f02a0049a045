"""Reading CSV as people and spreadsheets save it."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import read_text

MAX_TABLE_BYTES = 256 * 2**20
MAX_TITLE_ROWS = 20
SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Table:
    columns: list[str]
    """As they are spelled in the file."""
    rows: list[tuple[int, list[str]]]
    """The line that each row ends on, and a cell for each column."""
    emptied: list[int]
    """The lines under the header that hold separators alone."""


def column_key(name: str) -> str:
    """One spelling for `Input Image`, `input-image` and `input_image`."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def whole_number(text: str) -> int | None:
    """Up to a billion, as a spreadsheet may write it: 12, 12.0, 12,0 or 1.2E+01. None if it is anything else."""
    if not re.fullmatch(r"\d{1,9}([.,]\d+)?(e[-+]?\d{1,2})?", text, re.IGNORECASE):
        return None
    value = float(text.replace(",", "."))
    return int(value) if value.is_integer() and value < 1e9 else None


def read_table(path: Path, known: Collection[str], example: str, max_bytes: int = MAX_TABLE_BYTES) -> Table:
    """The header is the first row that names a `known` column; titles above it and blank rows are passed over."""
    text = read_text(path, max_bytes)
    separator = _find_separator(text, known, path)
    if separator is None:
        raise FramewalkError(f"{path}: there is no header row. Begin with one such as `{example}`.")
    below_titles = itertools.dropwhile(lambda row: not _names(row[1], known), _rows(text, separator, path))
    (header_line, header), *body = below_titles
    keys = [column_key(name) for name in header]
    for key in filter(None, keys):
        if keys.count(key) > 1:
            raise FramewalkError(f"{path}: the column '{key}' is there twice. Remove or rename one.")
    named = [place for place, key in enumerate(keys) if key]
    rows = []
    for line, cells in body:
        if any(cells[named[-1] + 1 :]):
            raise FramewalkError(
                f"{path}: line {line} has more cells than the header. Put quotes around a value that holds "
                f"{separator!r}, as text or a decimal comma may."
            )
        repeats_the_header = [column_key(cell) for cell in cells] == keys
        if not repeats_the_header:
            rows.append((line, [cells[place] if place < len(cells) else "" for place in named]))
    emptied = [line for line in _lines_of_separators(text, separator) if line > header_line]
    return Table([header[place] for place in named], rows, emptied)


def _find_separator(text: str, known: Collection[str], path: Path) -> str | None:
    """The one that gives the widest header, or of equals the earliest.

    csv.Sniffer does not look for the header, so it fails on a title and on a single column.
    """
    merits = {}
    for separator in SEPARATORS:
        with suppress(FramewalkError):
            top = list(itertools.islice(_rows(text, separator, path, strict=False), MAX_TITLE_ROWS))
            headers = [(len(cells), -line) for line, cells in top if _names(cells, known)]
            if headers:
                merits[separator] = headers[0]
    return max(merits, key=merits.__getitem__, default=None)


def _lines_of_separators(text: str, separator: str) -> Iterator[int]:
    for number, line in enumerate(text.split("\n"), 1):
        if separator in line and not line.strip(f'{separator}" '):
            yield number


def _names(cells: list[str], known: Collection[str]) -> bool:
    return any(column_key(cell) in known for cell in cells)


def _rows(text: str, separator: str, path: Path, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield reader.line_num, stripped
    except csv.Error as error:
        raise FramewalkError(f"{path}: line {reader.line_num}: not valid CSV ({error}). Check its quotes.") from None
    if strict and _ends_inside_quotes(text, separator):
        raise FramewalkError(f"{path}: a quote is never closed, so later rows would be lost. Close or double it.")


def _ends_inside_quotes(text: str, separator: str) -> bool:
    *_, last = csv.reader(io.StringIO(text + "\nend"), delimiter=separator, skipinitialspace=True)
    return last != ["end"]
