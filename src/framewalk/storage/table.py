"""Reading CSV as people and spreadsheets save it."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import append_lines, read_text, write_text

MAX_TABLE_BYTES = 256 * 2**20
MAX_ROWS = 1_000_000
MAX_EMPTIED_ROWS = 2**20
"""A whole sheet of Excel's."""
MAX_COLUMNS = 1000
MAX_CELLS = 10_000_000
MAX_TITLE_ROWS = 20
MAX_HEADER_CHARACTERS = 100_000
SEPARATORS = ",;\t|"


class Table:
    """The header is the line near the top that names the most `known` columns. Titles above it are passed over."""

    def __init__(self, path: Path, known: Collection[str], example: str, max_bytes: int = MAX_TABLE_BYTES) -> None:
        self.path, text = path, read_text(path, max_bytes)
        self._header_line, line = _find_header(text, known)
        if not line:
            raise FramewalkError(f"{path}: there is no header row. Begin with one such as `{example}`.")
        self.separator = _separator_of(line, known)
        if line.count(self.separator) >= MAX_COLUMNS or text.count(self.separator) > 2 * MAX_CELLS:
            raise FramewalkError(
                f"{path}: it is past the limit, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Split it."
            )
        self._is_quoted = self.separator != "\t" or '"' in line or _has_a_writers_quotes(text)
        if self._is_quoted and '" ' in text:  # as in columns that are lined up by hand
            text = _quoted_cell(self.separator).sub(r"\1", text)
        self._text = text.encode()
        written = self._as_written()
        self.header = [cell.strip() for cell in next(written)[1]]
        """As it is spelled in the file, with its unnamed columns."""
        self.columns = list(filter(column_key, self.header))
        [(key, uses)] = Counter(map(column_key, self.columns)).most_common(1) or [("", 0)]
        if uses != 1:
            problem = f"the column '{key}' is there twice" if uses else "the header names no column"
            raise FramewalkError(f"{path}: {problem}. Give each its own name.")
        self.emptied: list[int] = []
        """The lines under the header that hold separators alone."""
        self._count(written)

    def _count(self, written: Iterator[tuple[int, list[str]]]) -> None:
        rows, most = 0, min(MAX_ROWS, MAX_CELLS // len(self.header))
        for line, cells in written:
            if "".join(cells).strip():
                if (rows := rows + 1) > most:
                    check_count(self.path, rows, rows * len(self.header))
            elif len(cells) > 1:
                self.emptied.append(line)
                if len(self.emptied) > MAX_EMPTIED_ROWS:
                    raise FramewalkError(
                        f"{self.path}: it has more empty rows than the limit, {MAX_EMPTIED_ROWS:,}. Delete them."
                    )

    def rows(self, name_of: Callable[[str], str] = str) -> Iterator[tuple[int, dict[str, str]]]:
        """The line that each ends on, and its cells by `name_of` their column, without blanks and repeated headers."""
        keys = list(map(column_key, self.header))
        named = {place: name_of(self.header[place]) for place, key in enumerate(keys) if key}
        first, width = min(named), max(named) + 1
        for line, written in itertools.islice(self._as_written(), 1, None):
            cells = [*map(str.strip, written), *[""] * (width - len(written))]
            if any(cells[width:]):
                raise FramewalkError(
                    f"{self.path}: line {line} has more cells than the header. Put quotes around a value "
                    f"that holds {self.separator!r}, as text or a decimal comma may."
                )
            is_header = cells[first].lower() == self.header[first].lower() and list(map(column_key, cells)) == keys
            if any(cells) and not is_header:
                yield line, {name: cells[place] for place, name in named.items()}

    def _as_written(self) -> Iterator[tuple[int, list[str]]]:
        """From the header on. It is parsed on each pass, since cells take many times the memory of their text."""
        above = self._header_line - 1
        lines = itertools.islice(io.TextIOWrapper(io.BytesIO(self._text), "utf-8"), above, None)
        quoting: Any = csv.QUOTE_MINIMAL if self._is_quoted else csv.QUOTE_NONE
        reader = csv.reader(lines, delimiter=self.separator, quoting=quoting, skipinitialspace=True, strict=True)
        try:
            for cells in filter(None, reader):
                yield above + reader.line_num, cells
        except csv.Error as error:
            if "end of data" in str(error):
                raise FramewalkError(
                    f"{self.path}: a quote is never closed, so later rows would be lost. Close or double it."
                ) from None
            raise FramewalkError(
                f"{self.path}: line {above + reader.line_num}: not valid CSV ({error}). Put quotes "
                "around the whole of a cell that holds quotes, and double those inside."
            ) from None


def column_key(name: str) -> str:
    """One spelling for `Input Image`, `input-image` and `input_image`."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def whole_number(text: str) -> int | None:
    """Up to a billion, as a spreadsheet may write it: 12, 12.0, 12,0 or 1.2E+01. None if it is anything else."""
    if not re.fullmatch(r"\d{1,9}([.,]\d+)?(e[-+]?\d{1,2})?", text, re.IGNORECASE):
        return None
    value = float(text.replace(",", "."))
    return int(value) if value.is_integer() and value < 1e9 else None


def check_count(path: Path, rows: int, cells: int) -> None:
    for count, limit, what in ((rows, MAX_ROWS, "rows"), (cells, MAX_CELLS, "cells")):
        if count > limit:
            raise FramewalkError(f"{path}: it has more {what} than the limit, {limit:,}. Split it.")


def append_rows(path: Path, rows: Sequence[Mapping[str, str]], known: Mapping[str, str], header: Sequence[str]) -> None:
    """Below all that the file holds, in its own columns and separator. `known` gives each column's key in a row."""
    table = Table(path, known, ",".join(header)) if path.exists() else None
    keys = [known.get(column_key(name), "") for name in (table.header if table else header)]
    writer = csv.writer(text := io.StringIO(), delimiter=table.separator if table else ",", lineterminator="\n")
    writer.writerows([row.get(key, "") for key in keys] for row in rows)
    if table is None:
        write_text(path, ",".join(header) + "\n" + text.getvalue())
    elif rows:
        append_lines(path, text.getvalue(), MAX_TABLE_BYTES)


def _find_header(text: str, known: Collection[str]) -> tuple[int, str]:
    """Its number and its text, which is empty if there is none."""
    filled = re.finditer(rf'(?m)^[{SEPARATORS}" ]*+[^\n].*', text)
    top = [found for found in itertools.islice(filled, MAX_TITLE_ROWS) if _count_known(found[0], SEPARATORS, known)]
    header = max(top, key=lambda found: _count_known(found[0], SEPARATORS, known), default=None)
    return (text.count("\n", 0, header.start()) + 1, header[0]) if header else (0, "")


def _count_known(line: str, separators: str, known: Collection[str]) -> int:
    names = re.split(f"[{separators}]", line[:MAX_HEADER_CHARACTERS])
    return len({key for name in names if (key := column_key(name.strip().strip('"'))) in known})


def _separator_of(header: str, known: Collection[str]) -> str:
    """Told from the header alone: titles and prompts are full of commas. One column has none to tell."""
    bare = header[:MAX_HEADER_CHARACTERS].replace('"', "")
    possible = [mark for mark in SEPARATORS if mark in bare and _count_known(bare, mark, known)]
    return (
        csv.Sniffer().sniff(bare.encode("ascii", "ignore").decode(), "".join(possible)).delimiter if possible else ","
    )


def _quoted_cell(separator: str) -> re.Pattern[str]:
    return re.compile(rf'(?<![^{separator}\n]) *+("(?:[^"]++|"")*+") *+(?![^{separator}\n])')


def _has_a_writers_quotes(text: str) -> bool:
    """In TSV a quote is plain text, unless all are as a spreadsheet writes them: around a cell that needs them."""
    quotes = 0
    for found in _quoted_cell("\t").finditer(text):
        inside = found[1][1:-1]
        if not re.search('[",\t\n]', inside) or ("\t" in inside and "\n" in inside):
            return False
        quotes += found[1].count('"')
    return quotes == text.count('"')
