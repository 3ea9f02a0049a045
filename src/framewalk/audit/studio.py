"""A level's artwork in hand, so that any video of it can be staged."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes

from framewalk.puzzles import Artwork, Level, Puzzle, animation
from framewalk.puzzles.board import Floats
from framewalk.puzzles.puzzle import Route
from framewalk.verifier.pixels import Box, box_around, difference
from framewalk.verifier.scene.ground import guess_ground, open_ground
from framewalk.video import Pixels, resize

CELL_PIXELS = 28
SIDES = (192, 576)
FRAMES_PER_CELL = 4.3
"""Not a whole number, so that frames do not all fall on the nodes."""
MAX_FRAMES = 240
CAMOUFLAGE = 45
MARK_RADIUS = 0.45


def film_size(level: Level) -> tuple[int, int]:
    """Smaller than VR-Bench's videos, which is both quicker and harder."""
    cells = np.array(level.board.size)
    width, height = 2 * np.rint(
        cells / cells.max() * np.clip(max(CELL_PIXELS, level.finest_cell) * cells.max(), *SIDES) / 2
    ).astype(int)
    return int(width), int(height)


def pace_for(cells: float) -> float:
    """Frames a cell, on a route that long."""
    return max(min(FRAMES_PER_CELL, MAX_FRAMES / cells), 2.1)


class BaseStudio(ABC):
    """What any game can stage."""

    solution: Floats
    """The moment in each frame of an honest video, (T, ...)."""

    def __init__(self, level: Puzzle, size: Sequence[int], rng: np.random.Generator) -> None:
        self.level, self.rng = level, rng
        self.cell: Floats = np.divide(size, level.extent)
        self.pace = pace_for(level.shortest)

    @abstractmethod
    def film(self, moments: Floats, /) -> Pixels: ...

    @abstractmethod
    def film_route(self, route: Route) -> Pixels: ...


class Studio(BaseStudio):
    """Of a walk. A moment is where each piece is, (pieces, 2)."""

    level: Level

    def __init__(self, level: Level, artwork: Artwork, rng: np.random.Generator) -> None:
        super().__init__(level, artwork.background.shape[1::-1], rng)
        self.artwork = artwork
        self.solution = self.positions(self.waypoints(level.solution))

    def waypoints(self, route: Sequence[int]) -> Floats:
        return self.level.board.nodes[np.array(self.level.replay(route))]

    def positions(self, waypoints: Floats) -> Floats:
        """Walk waypoints (N, pieces, 2) at an even pace, and rest for two frames."""
        length = np.hypot(*np.diff(waypoints[:, 0], axis=0).T).sum()
        pace = pace_for(max(length, self.level.shortest))
        return animation.along(waypoints, np.arange(int(length * pace) + 4) / pace)

    def film(self, positions: Floats, background: Pixels | None = None) -> Pixels:
        artwork = self.artwork if background is None else Artwork(background, self.artwork.sprites)
        return np.stack(list(animation.render(self.level, artwork, positions)))

    def film_route(self, route: Sequence[int]) -> Pixels:
        return self.film(self.positions(self.waypoints(route)))

    def with_goal_on_top(self, video: Pixels) -> Pixels:
        """From frame 1 on, a disc that holds the goal's mark hides the pieces. The video is changed in place."""
        background = self.artwork.background
        is_mark = Box.of(background).radii(self.level.goal_marker * self.cell, self.cell) < MARK_RADIUS
        if self.level.goal not in self.level.start:
            video[1:, is_mark] = background[is_mark]
        return video

    def film_changing(self, positions: Floats, background: Pixels, frames: slice) -> Pixels:
        """In those frames, the background is another."""
        video = self.film(positions)
        video[frames] = self.film(positions[frames], background)
        return video

    def box(self, centre: Floats, cells: float = 1.0) -> Box:
        return box_around(centre * self.cell, cells * self.cell, self.artwork.background)

    @property
    def is_camouflaged(self) -> bool:
        """Whether the agent's mean colour is near that of the ground at its start."""
        agent, ground = self.artwork.sprites[0], self.artwork.background[self.box(self.solution[0, 0], 0.6).area]
        colour = 255 * agent[..., :3].sum(axis=(0, 1)) / agent[..., 3].sum()
        return bool(np.abs(colour - ground.mean(axis=(0, 1))).max() < CAMOUFLAGE)

    @property
    def ink(self) -> list[int]:
        """The colour that stands out most from the ways."""
        columns, rows = (self.level.board.nodes * self.cell).astype(int).T
        return [255 * int(mean < 128) for mean in self.artwork.background[rows, columns].mean(axis=0)]

    def floor_patch(self, cells: float = 1.0) -> Pixels:
        """Plain ground; in the 3D maze, a cube."""
        level = self.level
        centres = open_ground(level) if len(open_ground(level)) else level.board.nodes[list(level.start)]
        below = level.goal_marker - level.board.nodes[level.goal]
        return self.artwork.background[self.box(centres[len(centres) // 2] + below, cells).area]

    def without_barriers(self, walls: Floats, share: float = 0.86) -> Pixels:
        """The background, with floor over the middle `share` of each thin wall (N, 2, 2)."""
        background, floor = self.artwork.background.copy(), self.floor_patch(0.7)
        for first, second in walls:
            sides = np.where(first == second, 0.24, share)
            box = box_around((first + second) / 2 * self.cell, sides * self.cell, background)
            background[box.area] = resize(floor.copy(), box.width, box.height)
        return background


def lift_artwork(level: Level, picture: Pixels, solution: Iterable[Pixels] | None) -> Artwork:
    """Take a dataset's picture apart, having no skin. A solution's last frame shows what the agent stood on."""
    background, is_sure = guess_ground(level, picture)
    cell = np.array(picture.shape[1::-1]) / level.board.size
    boxes = [box_around(level.board.nodes[node] * cell, level.piece_size * cell, picture) for node in level.start]
    if solution is not None and not is_sure[0] and len(boxes) == 1:
        [last] = deque(solution, maxlen=1)
        background[boxes[0].area] = resize(last, *picture.shape[1::-1])[boxes[0].area]
    width, height = film_size(level)
    scale = np.array([width, height]) / picture.shape[1::-1]
    sprites = []
    for box in boxes:
        look = np.ascontiguousarray(picture[box.area])
        [change] = difference(look[None], np.ascontiguousarray(background[box.area]))
        smooth = cv2.medianBlur(change, 3)
        alpha = binary_fill_holes(smooth > max(0.2 * np.percentile(smooth, 95), 6))[..., None]
        sprite = np.dstack([look * alpha, 255 * alpha]).astype(np.uint8)
        sprites.append(resize(sprite, *np.maximum(np.rint(scale * (box.width, box.height)), 1).astype(int).tolist()))
    return Artwork(resize(background, width, height), tuple(sprites))
