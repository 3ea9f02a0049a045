"""Reading a path from a CSV file with the columns x and y, in metres."""

import math
import re
from pathlib import Path

import numpy as np

from framewalk.navigation.metrics import MAX_METRES, Floats
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.table import Table, column_key

MAX_TRAJECTORY_BYTES = 16 * 2**20
AXES = {
    spelling.format(axis): axis for axis in "xy" for spelling in ("{}", "{}_m", "{}_(m)", "{}(m)", "{}_[m]", "{}[m]")
}
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
ABSENT = ("", "nan", "na", "n/a", "#n/a", "null", "none")


def read_trajectory(path: Path, expected_rows: int | None = None) -> Floats:
    """(N, 2), with NaN where a row has no value.

    A row of separators alone is blank, unless it is needed to make up `expected_rows`: then it is a lost pose.
    """
    table = Table(path, AXES, "x,y", MAX_TRAJECTORY_BYTES)
    if sorted(filter(None, map(_axis, table.columns))) != ["x", "y"]:
        raise FramewalkError(f"{path}: its columns are {', '.join(table.columns):.100}. It needs one x and one y.")
    rows = [(line, [row[axis].replace("\u2212", "-") for axis in "xy"]) for line, row in table.rows(_axis)]
    if len(rows) + len(table.emptied) == expected_rows:
        rows = sorted(rows + [(line, ["", ""]) for line in table.emptied])
    marks = {mark: (line, cell) for line, cells in reversed(rows) for cell in cells for mark in ".," if mark in cell}
    if len(marks) > 1:
        (first, dotted), (second, other) = marks["."], marks[","]
        raise FramewalkError(
            f"{path}: line {first} has '{dotted:.30}' and line {second} has '{other:.30}', so it is unclear which is "
            "the decimal mark. Use one, and no thousands separator."
        )
    points = np.array([[_number(cell, path, line) for cell in cells] for line, cells in rows]).reshape(-1, 2)
    if np.isnan(points).any(axis=1).all():
        raise FramewalkError(f"{path}: it has no row with both x and y. Add the path's points.")
    return points


def _axis(column: str) -> str:
    return AXES.get(column_key(column), "")


def _number(cell: str, path: Path, line: int) -> float:
    if cell.lower() in ABSENT:
        return math.nan
    if not (NUMBER.fullmatch(cell) and abs(value := float(cell.replace(",", "."))) < MAX_METRES):
        raise FramewalkError(f"{path}: line {line}: '{cell:.30}' is not a number of metres. Write it plainly, as 1.25.")
    return value


def without_gaps(points: Floats) -> Floats:
    return points[~np.isnan(points).any(axis=1)]
