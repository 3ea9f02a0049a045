"""From a route to frames."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.puzzles.puzzle import Puzzle
from framewalk.puzzles.skin import over
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Pixels

FRAMES_PER_CELL = 12
MAX_CELLS_PER_FRAME = 1.25
"""Leaves room for measuring error under the verifier's limit for a jump."""


@dataclass(frozen=True)
class Artwork:
    """A level at one size: the scene without its pieces (H, W, 3), and each piece as RGBA (h, w, 4)."""

    background: Pixels
    sprites: tuple[Pixels, ...]


def fits(length: float, frames: int | None, frames_per_cell: float | None) -> bool:
    """Whether a route of `length` cells can be shown whole."""
    return frames is None or length * (frames_per_cell or 1 / MAX_CELLS_PER_FRAME) <= frames - 1 + 1e-9


def most_cells(frames: int, frames_per_cell: float | None) -> float:
    """The longest route that the frames can show."""
    return (frames - 1) / (frames_per_cell or 1 / MAX_CELLS_PER_FRAME)


def pacing(length: float, frames: int | None = None, frames_per_cell: float | None = None) -> Floats:
    """How far along a route of that length each frame is, (T,).

    With `frames` alone the route fills them at an even speed. With `frames_per_cell` too, the agent
    keeps that pace and then waits. With neither, the pace is VR-Bench's.
    """
    if not fits(length, frames, frames_per_cell):
        needed = math.ceil(length * (frames_per_cell or 1 / MAX_CELLS_PER_FRAME)) + 1
        raise FramewalkError(f"A route of {length:.3g} cells does not fit {frames} frames. Use {needed} or more.")
    if frames is None:
        frames = math.ceil(length * (frames_per_cell or FRAMES_PER_CELL) - 1e-9) + 1
    return np.arange(frames) / frames_per_cell if frames_per_cell else np.linspace(0, length, frames)


def along(waypoints: Floats, walked: Floats) -> Floats:
    """Interpolate waypoints (N, pieces, 2) at the distances (T,) that the first piece has walked."""
    steps = np.hypot(*np.diff(waypoints[:, 0], axis=0).T)
    milestones = np.concatenate([[0], np.cumsum(steps)])
    columns = [np.interp(walked, milestones, column) for column in waypoints.reshape(len(waypoints), -1).T]
    return np.stack(columns, axis=1).reshape(len(walked), -1, 2)


def render(level: Puzzle, artwork: Artwork, positions: Iterable[Floats]) -> Iterator[Pixels]:
    """A frame for each set of positions (pieces, 2). The agent is drawn last."""
    height, width = artwork.background.shape[:2]
    scale = np.array([width, height]) / level.extent
    for places in positions:
        frame = artwork.background.copy()
        for sprite, (x, y) in reversed(list(zip(artwork.sprites, (places * scale).tolist(), strict=True))):
            paste(frame, sprite, x, y)
        yield frame


def paste(frame: Pixels, sprite: Pixels, x: float, y: float) -> None:
    """Draw a sprite in place, centred on the pixel position (x, y)."""
    left, top = math.floor(x - sprite.shape[1] / 2 + 0.5), math.floor(y - sprite.shape[0] / 2 + 0.5)
    rows = slice(max(top, 0), max(top + sprite.shape[0], 0))
    columns = slice(max(left, 0), max(left + sprite.shape[1], 0))
    ground = frame[rows, columns]
    visible = sprite[max(-top, 0) :, max(-left, 0) :][: ground.shape[0], : ground.shape[1]]
    ground[:] = over(visible, ground)
