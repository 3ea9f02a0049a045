"""Levels as users bring them: in any skin, with margins, titles, stretching, cropping and compression."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from random_skins import colour, paint_grid, paint_lines, paint_roads, spread, surface
from timelines import timeline

from framewalk.puzzles import Board, Level, animation, get_game
from framewalk.video import resize


@dataclass
class Case:
    name: str
    level: Level
    picture: np.ndarray
    hints: dict
    corner: np.ndarray
    cell: np.ndarray
    """These two take the true level's positions to the picture's pixels."""
    video: Callable
    """Gives the frames of the true solution."""


def is_same_level(read, case):
    """Whether the ways and the marks of a level that was read are the true ones, in the same places."""
    true = case.level
    nodes = (read.board.nodes * np.divide(case.picture.shape[1::-1], read.board.size) - case.corner) / case.cell
    gaps = np.linalg.norm(nodes[:, None] - true.board.nodes, axis=2)
    mark_gap = gaps[[*read.start, read.goal], [*true.start, true.goal]].max()
    if true.game == "irregular_maze":
        # Roads have no cells to count, so compare where they run, and how far it is to the goal from everywhere.
        nearest, stretch = gaps.argmin(axis=1), case.cell.max() / case.cell.min()
        to_goal = np.array(true.board.distances(true.goal))[nearest]
        traced = Board(nodes, read.board.edges, true.board.size, true.board.lane).distances(read.goal)
        is_joined_alike = (np.abs(traced - to_goal) < 2 + 0.1 * to_goal).all()
        return mark_gap < 0.5 and max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) < stretch and is_joined_alike
    twins = gaps.argmin(axis=1).tolist()
    edges = sorted(tuple(sorted((twins[a], twins[b]))) for a, b in read.board.edges)
    return max(mark_gap, gaps.min(axis=1).max()) < 0.25 and edges == true.board.edges


def random_level(rng, game):
    """Half are of the game's own difficulties, and the others of sizes between and a little beyond them."""
    game = get_game(game)
    sizes = list(game.sizes.values())
    size = int(rng.choice(sizes) if rng.random() < 0.5 else rng.integers(sizes[0], sizes[-1] + 5))
    while not (level := game.generate(rng, size | 1 if game.name == "maze" else size)):
        pass
    return level


def sample(game, seed, skin=None, framed=False):
    """`skin` names one of the game's own; by default it is random."""
    rng = np.random.default_rng([seed, *game.encode()])
    level = random_level(rng, game)
    if skin:
        artwork = get_game(game).draw(level, get_game(game).skins[skin], *level.image_size)
    elif game == "irregular_maze":
        artwork = paint_roads(rng, level, int(rng.integers(480, 1025)))
    elif game == "thin_maze":
        artwork = paint_lines(rng, level, int(rng.integers(28, min(900 // level.shape[0], 110))))
    else:
        artwork = paint_grid(rng, level, int(rng.integers(20, min(900 // len(level.walls), 80))))
    size = np.array(artwork.background.shape[1::-1])
    frame, corner, size = (
        random_framing(rng, artwork.background, game != "thin_maze") if framed else (np.copy, np.zeros(2), size)
    )
    cell = size / level.board.size
    [first] = animation.render(level, artwork, [level.board.nodes[list(level.start)]])
    # A user's click is near the middle of a piece, and not on it.
    places = level.board.nodes[[level.goal, *level.start]] + rng.uniform(-0.2, 0.2, (1 + len(level.start), 2))
    hints = dict(zip(("goal", "start", "box"), map(tuple, (corner + places * cell).round().tolist()), strict=False))

    def video():
        positions = timeline(level, level.solution, frames_per_cell=2)
        return map(frame, animation.render(level, artwork, positions))

    picture = compress(rng, frame(first)) if framed else first
    return Case(f"{game} {seed} skin={skin} {framed=}", level, picture, hints, corner, cell, video)


def compress(rng, picture):
    if rng.random() < 0.4:
        return picture
    return cv2.imdecode(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 96))])[1], 1)


def random_framing(rng, board, may_crop=True):
    """A function that frames the board, and the corner and size of the board in its result."""
    stretch = rng.uniform(0.7, 1.75) if rng.random() < 0.25 else 1
    size = np.rint(np.array(board.shape[1::-1]) * rng.uniform(0.8, 1.3) * (stretch, 1)).astype(int)
    style = rng.random()
    if style < 0.12:
        margins = np.zeros((2, 2))
    elif style < 0.22 and may_crop:
        margins = -rng.uniform(0, 0.25, (2, 2)) * min(0.12, 30 / size.min())
    elif style < 0.45:
        margins = np.roll([[1, 0]] * 2, rng.integers(2), axis=1) * rng.uniform(0.1, 0.45)
    else:
        margins = rng.uniform(0.02, 0.35, (2, 2))
    before, after = np.rint(margins * size).astype(int)
    width, height = (before + size + after).tolist()
    common = np.median(board[:3].reshape(-1, 3), axis=0)
    paper = [(0, 0, 0), (255, 255, 255), colour(rng), colour(rng), common][rng.integers(5)]
    page = np.full((height, width, 3), paper, np.uint8)
    ink = colour(rng, [paper], 120).tolist()
    if style > 0.45:
        if rng.random() < 0.12:
            page = spread(rng, surface(rng, np.array(paper)), width, height, int(rng.integers(40, 300)))
        if rng.random() < 0.15:
            cv2.rectangle(page, (before - 1).tolist(), (before + size).tolist(), ink, int(rng.integers(2, 12)))
        if rng.random() < 0.4 and before[1] > 45:
            cv2.putText(page, "Puzzle 12: find the way", (int(before[0]), int(before[1]) - 18), 0, 0.8, ink, 2)
        if rng.random() < 0.15 and min(before[0], after[0]) > 40:
            page[:, :25] = page[:, -25:] = 0
    if rng.random() < 0.2 and min(after) > 30:
        cv2.putText(page, "Model", (width - 60, height - 10), 0, 0.5, ink, 1)
    lighting = 1 - (rng.random() < 0.1) * rng.uniform(0.05, 0.15) * np.linspace(0, 1, size[0])[:, None]
    light = np.ascontiguousarray(np.broadcast_to(np.rint(255 * lighting).astype(np.uint8), (size[1], size[0], 3)))

    def frame(pixels):
        lit, framed = cv2.multiply(resize(pixels, *size.tolist()), light, scale=1 / 255), page.copy()
        (left, top), (x, y) = before.clip(0), (-before).clip(0)
        shown = lit[y : y + height - top, x : x + width - left]
        framed[top : top + shown.shape[0], left : left + shown.shape[1]] = shown
        return framed

    return frame, before.astype(float), size
