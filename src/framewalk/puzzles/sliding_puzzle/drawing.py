"""The sliding puzzle's skins, and its numbered tiles."""

import colorsys
from collections.abc import Callable
from functools import lru_cache, partial

import cv2
import numpy as np

from framewalk.puzzles.art import figures, textures
from framewalk.puzzles.art.canvas import Canvas
from framewalk.puzzles.game import Artwork
from framewalk.puzzles.skin import Skin
from framewalk.puzzles.sliding_puzzle.level import SlidingLevel
from framewalk.video import Pixels, resize

DRAWN_SIDE = 128
GAP = 8
"""Around a tile, of DRAWN_SIDE."""


class ColouredSkin(Skin):
    """Each tile has a hue of its own, so that tiles differ even in a video too small for their numbers."""


def _skin(kind: type[Skin], floor: tuple[str, Callable[[], Pixels]], tile: tuple[str, Callable[[], Pixels]]) -> Skin:
    return kind({"floor": floor[0], "player": tile[0]}, lambda: {"floor": floor[1](), "player": tile[1]()})


SKINS = {
    "1": _skin(
        ColouredSkin,
        ("dark board", lambda: figures.tile("#232833", "#39404f").pixels()),
        ("coloured tiles", lambda: Canvas("#ffffff").pixels()),
    ),
    "2": _skin(
        Skin,
        ("white board", lambda: figures.tile("#f7f7f4", "#8a8f99").pixels()),
        ("red tiles", lambda: Canvas("#d8343c").pixels()),
    ),
    "3": _skin(
        Skin,
        ("green felt", lambda: textures.roughen(Canvas("#1f5a3c"), 31, 7)),
        ("wooden tiles", partial(textures.planks, "#c79f6b", "#ecd0a2", 7)),
    ),
    "4": _skin(
        Skin,
        ("grey flagstones", partial(textures.cobbles, "#8b8e94", "#6d7178", 4)),
        ("grey stone tiles", lambda: textures.roughen(Canvas("#b4b3b0"), 32, 9)),
    ),
}


def draw(level: SlidingLevel, skin: Skin, width: int, height: int) -> Artwork:
    size = level.size
    board = np.tile(skin.tile("floor", -(-width // size), -(-height // size)), (size, size, 1))
    tiles = (resize(_tile(skin, number), round(width / size), round(height / size)) for number in range(1, size**2))
    return Artwork(resize(board, width, height), (np.zeros((1, 1, 4), np.uint8), *tiles))


@lru_cache(maxsize=128)
def _tile(skin: Skin, number: int) -> Pixels:
    """RGBA, colour times alpha."""
    face = skin.tile("player", DRAWN_SIDE - 2 * GAP, DRAWN_SIDE - 2 * GAP).copy()
    if isinstance(skin, ColouredSkin):
        tint = colorsys.hsv_to_rgb(number * 0.382 % 1, (0.45, 0.9, 0.7)[number % 3], (0.75, 1.0)[number % 2])
        face = (face * np.array(tint)).astype(np.uint8)
    ink = (25, 28, 36) if cv2.cvtColor(face, cv2.COLOR_RGB2GRAY).mean() > 130 else (255, 255, 255)
    font, scale, stroke = cv2.FONT_HERSHEY_SIMPLEX, 1.6, 4
    (across, down), _ = cv2.getTextSize(str(number), font, scale, stroke)
    origin = (len(face) - across) // 2, (len(face) + down) // 2
    cv2.putText(face, str(number), origin, font, scale, ink, stroke, cv2.LINE_AA)
    return np.pad(cv2.cvtColor(face, cv2.COLOR_RGB2RGBA), [(GAP, GAP), (GAP, GAP), (0, 0)])
