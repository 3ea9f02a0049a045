"""Drawing a scene through a level pinhole camera, by casting a ray for each column of pixels."""

import copy
import math
from collections.abc import Iterator
from typing import Self

import cv2
import numpy as np

from framewalk.navigation.metrics import Floats
from framewalk.navigation.world.scene import CAMERA_HEIGHT, COLOURS, KINDS, ROOM_HEIGHT, Scene
from framewalk.video import Pixels, resize

OVERSAMPLING = 2
FAR = 1000.0
"""The depth of a ray that hits nothing."""
GROUND_METRES = 16
GROUND_PIXELS = 1024
WALL_DENSITY = 56
TARGET_DENSITY = 160
"""Pixels of texture per metre."""


class Camera:
    def __init__(self, scene: Scene, width: int, height: int) -> None:
        self._fov, rng = scene.fov, np.random.default_rng(scene.texture_seed)
        self._set_size(width, height)
        self._floor, self._ceiling = _floor(rng), _mottled(rng, (222, 222, 216), GROUND_PIXELS // 4, GROUND_PIXELS // 4)
        paint = rng.uniform(150, 215, 3) / 2 + rng.uniform(80, 105)
        self._bodies = [(scene.walls, ROOM_HEIGHT, _wall(rng, paint, _perimeter(scene.walls)))]
        for target in scene.targets:
            side, tall = KINDS[target.kind]
            self._bodies.append((target.corners, tall, _panels(rng, COLOURS[target.colour][0], side, tall)))

    def _set_size(self, width: int, height: int) -> None:
        self.size, wide, high = (width, height), OVERSAMPLING * width, OVERSAMPLING * height
        focal = wide / 2 / math.tan(math.radians(self._fov) / 2)
        self._right, self._down = (((np.arange(n) - (n - 1) / 2) / focal).astype(np.float32) for n in (wide, high))

    def resized(self, width: int, height: int) -> Self:
        """It shares the textures, which are slow to make."""
        camera = copy.copy(self)
        camera._set_size(width, height)
        return camera

    def film(self, poses: Floats) -> Iterator[Pixels]:
        return map(self.draw, poses)

    def draw(self, pose: Floats) -> Pixels:
        return np.asarray(self.views(pose[None])[0])

    def views(self, poses: Floats) -> Pixels:
        """(N, 3) -> (N, H, W, 3). They are drawn side by side as one picture, which is far faster for small ones."""
        sin, cos = np.sin(poses[:, 2:]), np.cos(poses[:, 2:])
        rays = np.stack([sin + cos * self._right, cos - sin * self._right]).reshape(2, -1)
        places, half = poses[:, :2].T.repeat(len(self._right), axis=1), len(self._down) // 2
        strip = np.concatenate(
            [
                _plane(self._ceiling, places, rays, (CAMERA_HEIGHT - ROOM_HEIGHT) / self._down[:half]),
                _plane(self._floor, places, rays, CAMERA_HEIGHT / self._down[half:]),
            ]
        )
        nearest = np.full(strip.shape[:2], FAR, np.float32)
        for corners, tall, texture in self._bodies:
            depth, around = _cast(corners, places, rays)
            if len(columns := np.flatnonzero(depth < FAR)):
                span = slice(columns[0], columns[-1] + 1)
                from_top = 1 - (CAMERA_HEIGHT - self._down[:, None] * depth[span]) / tall
                across = np.broadcast_to(around[span] * texture.shape[1], from_top.shape)
                seen = cv2.remap(texture, across, from_top * len(texture), cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
                is_seen = (from_top >= 0) & (from_top <= 1) & (depth[span] < nearest[:, span])
                cv2.copyTo(seen, is_seen.view(np.uint8), strip[:, span])
                np.copyto(nearest[:, span], depth[span], where=is_seen)
        width, height = self.size
        side_by_side = resize(strip, len(poses) * width, height).reshape(height, -1, width, 3)
        return np.ascontiguousarray(side_by_side.swapaxes(0, 1))


def _plane(texture: Pixels, places: Floats, rays: np.ndarray, depths: np.ndarray) -> Pixels:
    density = len(texture) / GROUND_METRES
    starts, steps = (density * (places + 7)).astype(np.float32), (density * rays).astype(np.float32)
    x, y = (starts[:, None] + depths[:, None] * steps[:, None]).clip(-3e4, 3e4)
    return cv2.remap(texture, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)


def _cast(corners: Floats, places: Floats, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each ray (2, W): the depth of the nearest side that it hits, and the share of the perimeter up to there."""
    sides = np.roll(corners, -1, axis=0) - corners
    starts, lengths = corners[..., None] - places, np.linalg.norm(sides, axis=1, keepdims=True)

    def cross(a: Floats, b: Floats) -> Floats:
        return a[..., 0, :] * b[..., 1, :] - a[..., 1, :] * b[..., 0, :]

    with np.errstate(all="ignore"):
        slant = cross(rays, sides[..., None])
        depths, along = cross(starts, sides[..., None]) / slant, cross(starts, rays) / slant
    is_hit = (depths > 0) & (abs(along - 0.5) <= 0.5 + 1e-9)
    depths, around = np.where(is_hit, depths, FAR), lengths.cumsum(axis=0) - lengths * np.where(is_hit, 1 - along, 1)
    hit = depths.argmin(axis=0), np.arange(depths.shape[1])
    return depths[hit].astype(np.float32), (around[hit] / lengths.sum()).astype(np.float32)


def _perimeter(corners: Floats) -> float:
    return float(np.linalg.norm(np.roll(corners, -1, axis=0) - corners, axis=1).sum())


def _mottled(rng: np.random.Generator, colour: object, width: int, height: int, strength: float = 6) -> Pixels:
    grains = (rng.standard_normal((height // size + 2, width // size + 2), dtype=np.float32) for size in (4, 10, 28))
    noise = sum(cv2.resize(grain, (width, height), interpolation=cv2.INTER_CUBIC) for grain in grains)
    grain = strength * np.asarray(noise)
    return cv2.merge([(level + grain).clip(0, 255).astype(np.uint8) for level in np.asarray(colour, np.float32)])


def _floor(rng: np.random.Generator) -> Pixels:
    tone, tiles = np.array([150, 128, 104]) * rng.uniform(0.8, 1.1) + rng.uniform(-14, 14, 3), 32
    shades = rng.uniform(0.8, 1.15, (tiles, 1, tiles, 1)).astype(np.float32)
    plain = _mottled(rng, tone, GROUND_PIXELS, GROUND_PIXELS, 8)
    shaded = plain.reshape(tiles, GROUND_PIXELS // tiles, tiles, -1) * shades
    return shaded.clip(0, 255).astype(np.uint8).reshape(plain.shape)


def _wall(rng: np.random.Generator, paint: Floats, metres: float) -> Pixels:
    """Plaster with a skirting board, and a row of abstract pictures."""
    width, height = round(metres * WALL_DENSITY), round(ROOM_HEIGHT * WALL_DENSITY)
    wall, left = _mottled(rng, paint, width, height, 7), 10
    wall[-8:] //= 2
    while left < width - 90:
        wide, high, top = rng.integers(36, 80), rng.integers(34, 70), rng.integers(14, 48)
        canvas = wall[top : top + high, left : left + wide]
        canvas[:] = rng.integers(170, 240)
        for _ in range(14):
            colour = (rng.uniform(30, 220) + rng.uniform(-30, 30, 3)).tolist()
            cv2.fillPoly(canvas, [(rng.random(2) * (wide, high) + rng.normal(0, 9, (3, 2))).astype(np.int32)], colour)
        cv2.rectangle(canvas, (0, 0), (int(wide) - 1, int(high) - 1), (50, 42, 36), 3)
        left += int(wide + rng.integers(16, 60))
    return cv2.GaussianBlur(wall, (0, 0), 0.7)


def _panels(rng: np.random.Generator, colour: tuple[int, int, int], side: float, tall: float) -> Pixels:
    """Four faces, each lit differently, with a frame and some labels."""
    width, height, faces = round(side * TARGET_DENSITY), round(tall * TARGET_DENSITY), []
    for light in (1.0, 0.8, 0.92, 0.72):
        face = _mottled(rng, colour, width, height, 9)
        for _ in range(round(16 * side * tall)):
            (x, y), (wide, high) = rng.integers(0, (width, height)).tolist(), rng.integers(5, 22, 2).tolist()
            cv2.rectangle(
                face,
                (x, y),
                (x + wide, y + high),
                (np.array(colour) * rng.uniform(0.3, 1) + rng.uniform(0, 90)).tolist(),
                -1,
            )
        cv2.rectangle(face, (0, 0), (width - 1, height - 1), [value * 0.55 for value in colour], 10)
        faces.append((face * light).astype(np.uint8))
    return cv2.GaussianBlur(np.hstack(faces), (0, 0), 0.8)
