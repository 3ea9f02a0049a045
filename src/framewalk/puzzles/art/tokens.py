"""Tiles with a number or a letter on them, and the skins of games that are made of those."""

import colorsys
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from framewalk.puzzles.art import figures, textures
from framewalk.puzzles.art.canvas import Canvas
from framewalk.puzzles.skin import Skin
from framewalk.video import Pixels

SIDE = 128
GAP = 8
"""Around a tile, of SIDE."""
LARGE_TYPE = 3.0


class _Plain(Skin):
    """Its tiles differ only by what is written on them."""


def _skin(kind: type[Skin], floor: tuple[str, Callable[[], Pixels]], tile: tuple[str, Callable[[], Pixels]]) -> Skin:
    return kind({"floor": floor[0], "player": tile[0]}, lambda: {"floor": floor[1](), "player": tile[1]()})


SKINS = {
    "1": _skin(
        Skin,
        ("dark board", lambda: figures.tile("#232833", "#39404f").pixels()),
        ("coloured tiles", lambda: Canvas("#ffffff").pixels()),
    ),
    "2": _skin(
        _Plain,
        ("white board", lambda: figures.tile("#f7f7f4", "#8a8f99").pixels()),
        ("red tiles", lambda: Canvas("#d8343c").pixels()),
    ),
    "3": _skin(
        _Plain,
        ("green felt", lambda: textures.roughen(Canvas("#1f5a3c"), 31, 7)),
        ("wooden tiles", partial(textures.planks, "#c79f6b", "#ecd0a2", 7)),
    ),
    "4": _skin(
        _Plain,
        ("grey flagstones", partial(textures.cobbles, "#8b8e94", "#6d7178", 4)),
        ("grey stone tiles", lambda: textures.roughen(Canvas("#b4b3b0"), 32, 9)),
    ),
}


def colour_of(number: int) -> tuple[int, int, int]:
    """Numbers that are near each other get colours that are not, so that they differ even in a tiny video."""
    shares = colorsys.hsv_to_rgb(number * 0.382 % 1, (0.45, 0.9, 0.7)[number % 3], (0.75, 1.0)[number % 2])
    red, green, blue = (int(255 * share) for share in shares)
    return red, green, blue


def numbered(skin: Skin, number: int, scale: float = LARGE_TYPE) -> Pixels:
    """RGBA."""
    if isinstance(skin, _Plain):
        return _tile(skin.tile("player", SIDE - 2 * GAP, SIDE - 2 * GAP).copy(), str(number), scale)
    return _tile(_coloured(number), str(number), scale)


def lettered(symbol: str, number: int) -> Pixels:
    """RGBA. OpenCV's font has only ASCII."""
    return _tile(_coloured(number), symbol if symbol.isascii() else str(number), LARGE_TYPE)


def _coloured(number: int) -> Pixels:
    return np.full((SIDE - 2 * GAP, SIDE - 2 * GAP, 3), colour_of(number), np.uint8)


def _tile(face: Pixels, text: str, scale: float) -> Pixels:
    ink = (25, 28, 36) if cv2.cvtColor(face, cv2.COLOR_RGB2GRAY).mean() > 130 else (255, 255, 255)
    font, stroke = cv2.FONT_HERSHEY_SIMPLEX, round(2.5 * scale)
    (across, down), _ = cv2.getTextSize(text, font, scale, stroke)
    cv2.putText(face, text, ((len(face) - across) // 2, (len(face) + down) // 2), font, scale, ink, stroke, cv2.LINE_AA)
    return np.pad(cv2.cvtColor(face, cv2.COLOR_RGB2RGBA), [(GAP, GAP), (GAP, GAP), (0, 0)])
