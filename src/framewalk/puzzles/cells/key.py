"""A key: a picture of symbols in a grid, which tells how those look that a level's first picture does not show."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from framewalk.runtime.errors import FramewalkError
from framewalk.video import MAX_SIDE, Pixels, read_image, resize
from framewalk.video.stills import as_shown, opened

INLINE = "data:image/png;base64,"
"""A level that has no files carries its key's picture in its state."""


def key_picture(looks: Mapping[str, Pixels]) -> Pixels:
    """In one row, no wider than a picture may be."""
    row = np.hstack(list(looks.values()))
    width = min(row.shape[1], MAX_SIDE - MAX_SIDE % len(looks))
    return resize(row, width, round(len(row) * width / row.shape[1]))


def write_key(looks: Mapping[str, Pixels]) -> dict[str, Any]:
    Image.fromarray(key_picture(looks)).save(file := io.BytesIO(), "png", compress_level=1)
    return {"image": INLINE + base64.b64encode(file.getvalue()).decode(), "rows": ["".join(looks)]}


def read_key(image: str, rows: Sequence[str], folder: Path) -> dict[str, Pixels]:
    if not image.startswith(INLINE):
        return cut_key(read_image(folder / image), rows)
    try:
        file = io.BytesIO(base64.b64decode(image.removeprefix(INLINE)))
    except ValueError:
        raise FramewalkError("its picture is damaged. Name a file in its place.") from None
    with opened(file, "image") as picture:  # type: ignore[arg-type]
        return cut_key(as_shown(picture), rows)


def cut_key(picture: Pixels, rows: Sequence[str]) -> dict[str, Pixels]:
    height, width = (round(side / count) for side, count in zip(picture.shape, (len(rows), len(rows[0])), strict=False))
    if min(height, width) < 1:
        raise FramewalkError("its picture has fewer pixels than it has symbols.")
    even = resize(picture, width * len(rows[0]), height * len(rows))
    return {
        symbol: np.ascontiguousarray(even[row * height : (row + 1) * height, column * width : (column + 1) * width])
        for row, line in enumerate(rows)
        for column, symbol in enumerate(line)
    }
