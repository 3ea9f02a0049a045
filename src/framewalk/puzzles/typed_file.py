"""Finding the grid of a typed level among its file's titles, notes and `key: value` lines."""

import difflib
import re
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from framewalk.runtime.errors import FramewalkError, suggest

TYPED_KEYS = ("game", "image", "size", "board")
KEYS = (*TYPED_KEYS, "cells", "unsure")
NOTE_KEYS = ("name", "page", "side")
"""Nearly ours, but no misspelling."""
WALLS = "#X"
FLOORS = ". -_"
THIN_WALLS = "#|-+"
MARKS = {
    **dict.fromkeys("S@", ("start",)),
    **dict.fromkeys("$B", ("box",)),
    "G": ("goal",),
    "+": ("start", "goal"),
    "*": ("box", "goal"),
}
DOUBT = "?"
SEPARATORS = ",;\t"
SYMBOLS = {*WALLS, *FLOORS, *THIN_WALLS, *MARKS, DOUBT, *SEPARATORS}
LEGEND = "Use # for a wall or trap, . for floor, S for the start, G for the goal and $ for a box."

_KEY = re.compile(r"\s*([A-Za-z]{2,})\s*[:=]\s*(.*)")


class Line(NamedTuple):
    number: int
    text: str

    @property
    def is_blank(self) -> bool:
        return not self.text.strip(" " + SEPARATORS)


def split_typed(text: str, path: Path) -> tuple[dict[str, str], list[Line]]:
    """The `key: value` lines, and the grid's rows in capitals. A row of spaces is one, if it is as wide as the rest."""
    keys, lines = _without_keys(text, path)
    drawn = [line for line in lines if not line.is_blank and not _is_note(line.text)]
    if not drawn:
        raise FramewalkError(f"{path}: it holds no grid. Type one row a line. {LEGEND}")
    _check_one_level(drawn, path)
    grid = _Grid.of(drawn, keys.get("game", ""))
    rows = {line.number: line for line in drawn}
    inside = [line for line in lines if drawn[0].number < line.number < drawn[-1].number and line.number not in rows]
    rows |= {line.number: line for line in inside if grid.has_row(line, is_inside=True)}
    for line in (*reversed(lines), *lines):
        if {line.number - 1, line.number + 1} & rows.keys() and grid.has_row(line, is_inside=False):
            rows[line.number] = line
    _check_gaps([line for line in inside if line.number not in rows], len(rows), grid.is_open, path)
    return keys, [Line(number, rows[number].text[grid.indent : grid.end].upper()) for number in sorted(rows)]


class _Grid(NamedTuple):
    """What the lines that are plainly rows say about the others."""

    indent: int
    end: int
    is_open: bool
    """It has no outer wall, and nothing but blanks for its floor. So blanks at a row's ends are cells too."""
    separators: str
    """Those of one row."""

    @classmethod
    def of(cls, drawn: list[Line], game: str) -> "_Grid":
        texts = [line.text.upper() for line in drawn]
        is_walled = "trap" not in game.lower() and all(sum(map(end.count, WALLS)) > 2 for end in (texts[0], texts[-1]))
        is_open = not is_walled and not re.search("[._-]", "".join(texts))
        has_separators = all(re.search(f"[{SEPARATORS}]", text.lstrip() if is_walled else text) for text in texts)
        separators = re.sub(f"[^{SEPARATORS}]", "", texts[0]) if has_separators else ""
        if is_open and (has_separators or len(set(map(len, texts))) == 1):
            return cls(0, max(map(len, texts)), is_open, separators)
        indent = min(len(text) - len(text.lstrip()) for text in texts)
        return cls(indent, max(len(text if has_separators else text.rstrip()) for text in texts), is_open, separators)

    def has_row(self, line: Line, is_inside: bool) -> bool:
        """Whether a line with few of a grid's symbols, or none, is a row all the same."""
        if not line.is_blank:  # a row of 0s is to be refused, and not passed over
            is_worded = re.search(r"[A-Z][a-z]|\s|:", line.text.strip())
            return len(line.text.rstrip()) == self.end and not is_worded and not _is_comment(line.text)
        if self.separators:
            return self.is_open and line.text.replace(" ", "") == self.separators
        return (is_inside or self.is_open) and line.text == " " * self.end


def _without_keys(text: str, path: Path) -> tuple[dict[str, str], list[Line]]:
    keys: dict[str, str] = {}
    lines = []
    for number, line in enumerate(_without_long_comments(text.replace("\xa0", " ").split("\n")), 1):
        pair = _KEY.fullmatch(line.rstrip(" " + SEPARATORS))
        if pair and (key := pair[1].lower()) in KEYS:
            if keys.setdefault(key, pair[2]) != pair[2]:
                raise FramewalkError(f"{path}: line {number} gives '{pair[1]}' a second time. Keep one.")
        elif pair and key not in NOTE_KEYS and difflib.get_close_matches(key, TYPED_KEYS, cutoff=0.7):
            raise FramewalkError(f"{path}: line {number} has the unknown key '{pair[1]:.40}'. {suggest(key, KEYS)}")
        else:
            lines.append(Line(number, line))
    return keys, lines


def _without_long_comments(lines: list[str]) -> list[str]:
    """Sokoban's files may draw between `Comment:` and `Comment-End:`."""
    start = None
    for index, line in enumerate(lines):
        if line.lower().startswith("comment:"):
            start = index
        elif start is not None and re.match("comment[-_ ]end", line.lower()):
            lines[start : index + 1], start = [";"] * (index + 1 - start), None
    return lines


def _is_comment(text: str) -> bool:
    """A row of cells that are parted by semicolons may begin with one too."""
    cells = [cell.strip() for cell in text.upper().split(";")]
    is_cells = len(cells) > 2 and set(cells) <= {"", *SYMBOLS}
    return bool(re.match(r"\s*(;|```|::|//)", text)) and not is_cells


def _is_note(text: str) -> bool:
    """A row with one wrong letter is no note: dropping it would change the level."""
    letters = re.sub(f"[ {SEPARATORS}]", "", text.upper())
    strangers = sum(letter not in SYMBOLS for letter in letters)
    is_worded = strangers > 0 and re.match(r"\W*[A-Z][a-z]{2,}|\s*[\w -]{2,}:", text) and "#" not in text.lstrip("# ")
    return _is_comment(text) or strangers > len(letters) / 2 or bool(is_worded)


def _check_one_level(drawn: list[Line], path: Path) -> None:
    """A collection's grids are parted by other lines, and each has a start. In a thin maze, + is a corner."""
    start = re.compile(r"[Ss]" if drawn[0].text.lstrip().startswith("+-") else r"[Ss@+]")
    blocks = groupby(enumerate(drawn), key=lambda numbered: numbered[1].number - numbered[0])
    grids = [[line for _, line in block] for _, block in blocks]
    levels = [grid for grid in grids if len(grid) > 1 and any(start.search(line.text) for line in grid)]
    if len(levels) > 1:
        raise FramewalkError(
            f"{path}: it holds {len(levels)} levels, the second at line {levels[1][0].number}. "
            "Copy the one that you mean into a file of its own."
        )


def _check_gaps(passed_over: list[Line], rows: int, is_open: bool, path: Path) -> None:
    """Of the lines between the rows."""
    for line in passed_over:
        if not line.is_blank and not _is_comment(line.text):
            raise FramewalkError(f"{path}: line {line.number} lies in the grid, but is no row of it. {LEGEND}")
        if line.is_blank and is_open and len(passed_over) < rows - 1:
            raise FramewalkError(
                f"{path}: line {line.number} is blank, and may be a row of floor. Fill it with dots, or delete it."
            )
