"""Skins of random colours, textures and shapes, to train on. No built-in skin is among them."""

import itertools
import math
from functools import cache, partial

import numpy as np

from framewalk.puzzles.art import figures, textures
from framewalk.puzzles.art.canvas import Canvas
from framewalk.puzzles.skin import Skin
from framewalk.video import Pixels

COUNT = 512
WORDS = {"floor": "floor", "wall": "walls", "goal": "goal", "player": "agent", "box": "box", "start": "start"}
"""The same in every skin, so that only the picture tells them apart."""
CONTRAST = 100
"""The least distance in RGB between any two roles' colours."""


@cache
def random_skins() -> tuple[Skin, ...]:
    return tuple(Skin(WORDS, partial(_paint, seed)) for seed in range(COUNT))


def _paint(seed: int) -> dict[str, Pixels]:
    """The agent is always round and the goal never is, or nothing would say which of the two moves."""
    rng = np.random.default_rng(seed)
    floor, wall, goal, player, box, start = (_shades(colour) for colour in _palette(rng))
    radius, margin = rng.uniform(0.36, 0.46), rng.uniform(0, 0.1)
    players = (
        lambda: figures.disc(player[0], radius),
        lambda: figures.creature(*player, seed, radius),
        lambda: Canvas().disc(0.5, 0.5, radius, player[1]).disc(0.5, 0.5, 0.7 * radius, player[0]).pixels(),
        lambda: _spotted(rng, player[0], radius),
    )
    goals = (
        lambda: Canvas(goal[0]).pixels(),
        lambda: Canvas().box(margin, margin, 1 - margin, 1 - margin, goal[0]).pixels(),
        lambda: figures.crossed_tile(*goal),
        lambda: _star(rng, goal[0], start[0]),
    )
    return {
        "floor": _surface(rng, *floor),
        "wall": _surface(rng, *wall),
        "goal": goals[rng.integers(len(goals))](),
        "player": players[rng.integers(len(players))](),
        "box": Canvas().box(0.08, 0.08, 0.92, 0.92, box[1]).box(0.2, 0.2, 0.8, 0.8, box[0]).pixels(),
        "start": Canvas(start[0]).pixels(),
    }


def _spotted(rng: np.random.Generator, colour: str, radius: float) -> Pixels:
    canvas = Canvas().oval(0.5, 0.5, rng.uniform(0.75, 1) * radius, radius, colour)
    for x, y in rng.uniform(0.25, 0.75, (rng.integers(2, 7), 2)).tolist():
        canvas.disc(x, y, rng.uniform(0.05, 0.12), figures.INK)
    return canvas.pixels()


def _star(rng: np.random.Generator, colour: str, heart: str) -> Pixels:
    corners, turn, waist = 2 * int(rng.integers(3, 9)), rng.uniform(0, math.tau), rng.uniform(0.25, 0.38)
    angles, radii = turn + np.arange(corners) * math.tau / corners, np.resize([0.48, waist], corners)
    outline = zip(0.5 + radii * np.cos(angles), 0.5 + radii * np.sin(angles), strict=True)
    return Canvas().polygon(list(outline), colour).disc(0.5, 0.5, rng.uniform(0.05, 0.2), heart).pixels()


def _palette(rng: np.random.Generator) -> Pixels:
    """(roles, 3)."""
    while True:
        colours = rng.integers(16, 248, (len(WORDS), 3))
        if all(np.linalg.norm(a - b) >= CONTRAST for a, b in itertools.combinations(colours, 2)):
            return colours.astype(np.uint8)


def _shades(colour: Pixels) -> tuple[str, str]:
    """The colour, and a darker one."""
    return "#" + colour.tobytes().hex(), "#" + (0.7 * colour).astype(np.uint8).tobytes().hex()


def _surface(rng: np.random.Generator, light: str, dark: str) -> Pixels:
    seed = int(rng.integers(2**16))
    surfaces = (
        lambda: Canvas(light).pixels(),
        lambda: textures.roughen(Canvas(light), seed, 7),
        lambda: textures.cobbles(light, dark, seed),
        lambda: textures.bricks(light, dark, seed),
        lambda: textures.foliage(dark, light, seed, 0.07),
    )
    return surfaces[rng.integers(len(surfaces))]()
