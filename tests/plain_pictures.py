"""Levels as a short script draws them: flat colours, on a page that may look like the floor."""

import cv2
import numpy as np
from random_pictures import Case, random_level

from framewalk.puzzles import parse_level
from framewalk.puzzles.sketch import THIN_MAZE, Sketch

WHITE, BLACK = (255, 255, 255), (0, 0, 0)
PIECES = {"start": (30, 90, 220), "box": (170, 110, 40), "goal": (220, 40, 40)}


def sample_plain(game, seed):
    rng = np.random.default_rng([seed, *game.encode(), 1])
    level = random_level(rng, game)
    *pieces, goal = (level.cell_of(node) for node in (*level.start, level.goal))
    marks = dict(zip(("start", "box"), pieces, strict=False)) | {"goal": goal}
    walls = _thin_walls(rng, level) if game == THIN_MAZE else level.walls
    pitch = int(rng.integers(20, 64))
    margin = round(pitch * rng.choice([0, 1, 1, 2, rng.uniform(0.1, 2)])) + 6 * (game == THIN_MAZE)
    lines = [None, None, (200, 200, 200), (235, 235, 235) if game == THIN_MAZE else BLACK][rng.integers(4)]
    ink = [BLACK, (70, 70, 70), (120, 30, 30)][rng.integers(3)]
    return draw_plain(Sketch(game, walls, marks), pitch, margin, lines, ink, f"plain {game} {seed}")


def _thin_walls(rng, level):
    """From a few walls to one on every side that the solution does not cross."""
    walls = np.ones(2 * np.array(level.shape) + 1, bool)
    walls[1:-1, 1:-1] = rng.random(walls[1:-1, 1:-1].shape) < rng.choice([0.5, 0.7, 0.9, 1])
    route = np.array([level.cell_of(node) for node in level.solution])
    walls[tuple((route[1:] + route[:-1] + 1).T)] = False
    return walls


def draw_plain(sketch, pitch, margin, lines=None, ink=BLACK, name=""):
    rows, cols = sketch.shape
    picture = np.full((rows * pitch + 2 * margin, cols * pitch + 2 * margin, 3), 255, np.uint8)

    def at(row, col):
        return round(margin + col * pitch), round(margin + row * pitch)

    for row, col in np.ndindex(rows, cols):
        if sketch.game != THIN_MAZE and sketch.walls[row, col]:
            cv2.rectangle(picture, at(row, col), np.subtract(at(row + 1, col + 1), 1).tolist(), ink, -1)
        if lines:
            cv2.rectangle(picture, at(row, col), at(row + 1, col + 1), lines, 1)
    for row, col in np.argwhere(sketch.walls) if sketch.game == THIN_MAZE else ():
        if (row + col) % 2:
            cv2.line(picture, at(row // 2, col // 2), at((row + 1) // 2, (col + 1) // 2), ink, 2)
    hints = {role: at(row + 0.5, col + 0.5) for role, (row, col) in sketch.marks.items()}
    for role in sorted(hints):
        cv2.circle(picture, hints[role], round(0.3 * pitch), PIECES[role], -1, cv2.LINE_AA)
    level = parse_level(sketch.to_state(name))
    return Case(name, level, picture, hints, np.full(2, margin), np.full(2, pitch), None)
