"""Random looks for levels: surfaces, sprites, and boards painted from them in more ways than our own skins are."""

import math

import cv2
import numpy as np

from framewalk.puzzles import Artwork, Skin, get_game
from framewalk.puzzles.animation import paste
from framewalk.puzzles.art import figures, textures
from framewalk.puzzles.art.canvas import SIDE, Canvas
from framewalk.puzzles.irregular_maze.level import bezier
from framewalk.video import resize

PLAIN_COLOURS = [(255, 255, 255), (0, 0, 0), (235, 235, 235), (40, 40, 40)]


def colour(rng, unlike=(), gap=70):
    """A colour at least `gap` from each of `unlike`."""
    while True:
        drawn = rng.integers(256, size=3)
        style = rng.random()
        if style < 0.2:
            drawn = np.array(PLAIN_COLOURS[rng.integers(len(PLAIN_COLOURS))])
        elif style < 0.55:
            drawn = (0.35 * drawn + 0.65 * rng.integers(256)).astype(int)
        if all(math.dist(drawn, other) >= gap for other in unlike):
            return drawn


def code(rgb, lighter=0):
    return "#{:02x}{:02x}{:02x}".format(*np.clip(np.add(rgb, lighter), 0, 255).astype(int))


def surface(rng, base):
    """An opaque tile (SIDE, SIDE, 4) of about this colour."""
    seed, depth = int(rng.integers(10**6)), rng.uniform(12, 55)
    dark, own, light = code(base, -depth), code(base), code(base, depth)
    y, x = np.mgrid[:SIDE, :SIDE] / SIDE
    repeats = rng.integers(1, 5)
    waves = np.sign(np.sin(math.tau * repeats * np.array([x, y, x + y]) + 1e-3))
    painters = [
        *[lambda: Canvas(own).pixels()] * 4,
        *[lambda: figures.tile(own, dark if np.mean(base) > 60 else light).pixels()] * 2,
        lambda: textures.roughen(Canvas(own), seed, depth / 3),
        lambda: textures.cobbles(own, dark, seed, int(rng.integers(4, 20))),
        lambda: textures.foliage(dark, light, seed, rng.uniform(0.03, 0.15)),
        lambda: textures.bricks(own, dark if rng.random() < 0.5 else light, seed),
        lambda: textures.planks(dark, light, seed),
        lambda: textures.blend(dark, light, 0.5 + 0.3 * waves[rng.integers(3)]),
        lambda: textures.blend(dark, light, 0.5 + 0.3 * waves[0] * waves[1]),
        lambda: Canvas(dark).polygon([(0, 0), (1, 0), (0, 1)], light).box(0.12, 0.12, 0.88, 0.88, own).pixels(),
        lambda: textures.blend(dark, light, y),
        lambda: _speckled(rng, Canvas(own), code(colour(rng))).pixels(),
    ]
    return painters[rng.integers(len(painters))]()


def _speckled(rng, canvas, ink):
    for x, y in rng.uniform(0.1, 0.9, (rng.integers(2, 9), 2)):
        canvas.disc(x, y, rng.uniform(0.02, 0.07), ink)
    return canvas


def figure(rng, base, radius):
    """A sprite on a clear ground."""
    own, trim, seed = code(base), code(base, rng.choice([-70, 70])), int(rng.integers(10**6))
    corners = int(rng.integers(3, 9))
    turns = np.arange(2 * corners) * math.pi / corners + rng.random()
    reach = radius * np.where(np.arange(2 * corners) % 2, rng.uniform(0.55, 1), 1)
    star = (0.5 + reach[:, None] * np.stack([np.sin(turns), np.cos(turns)], axis=1)).tolist()
    low, high = 0.5 - radius, 0.5 + radius
    painters = [
        lambda: figures.disc(own, radius),
        lambda: Canvas().disc(0.5, 0.5, radius, trim).disc(0.5, 0.5, 0.8 * radius, own).pixels(),
        lambda: Canvas().polygon(star, own).pixels(),
        lambda: textures.roughen(Canvas().polygon(star, own), seed, 14),
        lambda: Canvas().box(low, low, high, high, own, rng.uniform(0, 0.15)).pixels(),
        lambda: figures.creature(own, trim, seed, radius),
        lambda: figures.robot(own),
        lambda: figures.gem(trim, own),
    ]
    return painters[rng.integers(len(painters))]()


def random_skin(rng):
    floor = colour(rng)
    wall = colour(rng, [floor], rng.choice([40, 70, 120]))
    goal = colour(rng, [floor, wall])
    player = colour(rng, [floor, wall, goal])
    box = colour(rng, [floor, wall, goal, player])
    pictures = {
        "floor": surface(rng, floor),
        "wall": surface(rng, wall) if rng.random() < 0.7 else figure(rng, wall, rng.uniform(0.36, 0.5)),
        "goal": figure(rng, goal, rng.uniform(0.25, 0.5)) if rng.random() < 0.7 else Canvas(code(goal)).pixels(),
        "player": figure(rng, player, rng.uniform(0.28, 0.5)),
        "box": figure(rng, box, 0.45) if rng.random() < 0.5 else figures.crate(*(code(box, n) for n in (-20, 20, -50))),
    }
    return Skin(dict.fromkeys(pictures, "thing"), lambda: pictures)


def spread(rng, tile, width, height, side):
    """A tile repeated every `side` pixels over (height, width, 3)."""
    small = np.roll(resize(tile[..., :3], side, side), rng.integers(side, size=2), axis=(0, 1))
    return np.ascontiguousarray(np.tile(small, (height // side + 1, width // side + 1, 1))[:height, :width])


def paint_grid(rng, level, cell):
    """Tiles alike, turned at random, of uneven tone or chequered; or surfaces that run on across the cells."""
    skin, (rows, cols) = random_skin(rng), level.walls.shape
    width, height = cols * cell, rows * cell
    artwork = get_game(level.game).draw(level, skin, width, height)
    scene, style = artwork.background.astype(np.float32), rng.random()
    tiles = scene.reshape(rows, cell, cols, cell, 3).swapaxes(1, 2)
    goal = level.cell_of(level.goal)
    if style < 0.08:
        for row, col in np.ndindex(rows, cols):
            tiles[row, col] = np.rot90(tiles[row, col].copy(), rng.integers(4))
    elif style < 0.16:
        tiles += rng.uniform(-7, 7, (rows, cols, 1, 1, 1))
    elif style < 0.22:
        tiles[(np.indices((rows, cols)).sum(axis=0) % 2 == 0) & ~level.walls] -= rng.uniform(6, 16)
    elif style < 0.34 and skin.picture("wall")[..., 3].all():
        floor, wall = (
            spread(rng, skin.picture(role), width, height, round(cell * rng.uniform(1.1, 2.6)))
            for role in ("floor", "wall")
        )
        ground = np.where(level.walls.repeat(cell, axis=0).repeat(cell, axis=1)[..., None], wall, floor)
        paste(ground, skin.sprite("goal", cell, cell), (goal[1] + 0.5) * cell, (goal[0] + 0.5) * cell)
        scene[:] = ground
    if rng.random() < 0.2:
        scene[::cell] = scene[:, ::cell] = colour(rng)
    return Artwork(scene.clip(0, 255).astype(np.uint8), artwork.sprites)


def paint_lines(rng, level, cell):
    """Walls of any weight, plain or textured, with or without faint lines between the other cells."""
    skin, (rows, cols) = random_skin(rng), level.shape
    floor = skin.tile("floor", cell, cell) if rng.random() < 0.6 else np.full((cell, cell, 3), colour(rng), np.uint8)
    scene, tone = np.tile(floor, (rows, cols, 1)), floor.mean(axis=(0, 1))
    ink = colour(rng, [tone], rng.choice([100, 170]))
    if rng.random() < 0.3:
        scene[::cell] = scene[:, ::cell] = tone + rng.uniform(0.05, 0.2) * (ink - tone)
    icon, (x, y) = round(cell * rng.uniform(0.55, 0.78)), level.board.nodes[level.goal] * cell
    paste(scene, skin.sprite("goal", *[cell if rng.random() < 0.15 else icon] * 2), x, y)
    weight = max(round(cell * rng.uniform(0.03, 0.2)), 2)
    is_wall = np.pad(
        np.zeros(np.subtract(scene.shape[:2], 2 * (weight // 2 + 1)), bool), weight // 2 + 1, constant_values=1
    )
    for (left, top), (right, bottom) in (np.rint(level.barriers * cell).astype(int) - weight // 2).tolist():
        is_wall[max(top, 0) : bottom + weight, max(left, 0) : right + weight] = True
    paint = spread(rng, surface(rng, ink), cols * cell, rows * cell, cell) if rng.random() < 0.3 else ink
    return Artwork(np.where(is_wall[..., None], paint, scene).astype(np.uint8), (skin.sprite("player", icon, icon),))


def paint_roads(rng, level, side):
    """Roads of any surface on a ground of any colour, which is sometimes textured too, and sometimes with kerbs."""
    ground = colour(rng) if rng.random() < 0.6 else np.zeros(3, int)
    road = colour(rng, [ground], 90)
    goal = colour(rng, [road])
    sprites = {"goal": figure(rng, goal, 0.5), "player": figure(rng, colour(rng, [road, goal, ground]), 0.5)}
    skin, scale = Skin({}, lambda: sprites), side / level.image_size[0]
    width = round(level.cell_pixels * scale)
    backdrop = surface(rng, ground) if rng.random() < 0.25 else Canvas(code(ground)).pixels()
    scene = spread(rng, backdrop, side, side, int(width * rng.uniform(1, 3)))
    curves = [np.rint((bezier(segment, 24) * scale - 0.5) * 16).astype(np.int32) for segment in level.segments]
    if rng.random() < 0.15:
        cv2.polylines(scene, curves, False, colour(rng).tolist(), round(1.12 * width), cv2.LINE_AA, 4)
    share = cv2.polylines(np.zeros((side, side), np.uint8), curves, False, 255, width, cv2.LINE_AA, 4)[..., None] / 255
    paving = spread(rng, surface(rng, road), side, side, int(width * rng.uniform(0.8, 3)))
    scene = (share * paving + (1 - share) * scene).astype(np.uint8)
    icon = round(width * rng.uniform(0.65, 0.95))
    paste(scene, skin.sprite("goal", icon, icon), *level.junctions[level.goal] * scale)
    return Artwork(scene, (skin.sprite("player", icon, icon),))
