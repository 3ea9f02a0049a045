"""The 3D maze's rules, camera and state."""

import math
from functools import cached_property
from itertools import groupby, pairwise
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from framewalk.puzzles.board import WAYPOINT_SPACING, Board, Floats
from framewalk.puzzles.game import Level
from framewalk.puzzles.schema import Entities, Render, Section, write_state
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import validate

SIDE = 740
MAX_VOLUME_SIDE = 32
MAX_CUBES = 2000
LANE = 0.5
BALL = np.array([0.5, 0.5, 1.35])
"""The ball's centre, from the lowest corner of the cube that it rests on."""
CAMERA_TOLERANCE = 2.5
"""In pixels. A state whose start and goal lie further from the standard camera's gets one fitted to them."""

_ELEVATION, _AZIMUTH = math.radians(20), math.radians(45)
RIGHT = np.array([-math.sin(_AZIMUTH), math.cos(_AZIMUTH), 0])
UP = np.array([*(-math.sin(_ELEVATION) * np.array([math.cos(_AZIMUTH), math.sin(_AZIMUTH)])), math.cos(_ELEVATION)])
TOWARDS_CAMERA = np.cross(RIGHT, UP)

Index = Annotated[int, Field(ge=0, le=MAX_VOLUME_SIDE)]
Cube = tuple[Index, Index, Index]
Ladder = tuple[Cube, Cube]
"""The cube at its foot and the one at its top."""


class LadderEntry(Section):
    base_pos: Cube
    height: int = Field(ge=1, le=MAX_VOLUME_SIDE)

    @property
    def ends(self) -> Ladder:
        x, y, z = self.base_pos
        return self.base_pos, (x, y, z + self.height)


class Volume(Section):
    grid_size: Cube
    cubes: list[Cube] = Field(min_length=2, max_length=MAX_CUBES)
    start_pos: Cube
    goal_pos: Cube
    ladders: list[LadderEntry] = Field(max_length=MAX_CUBES // 10)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if min(self.grid_size) < 1 or (np.array(self.cubes) > self.grid_size).any():
            raise ValueError("a cube lies outside grid_size. Enlarge grid_size.")
        needed = {self.start_pos, self.goal_pos, *(cube for ladder in self.ladders for cube in ladder.ends)}
        if absent := needed - set(self.cubes):
            raise ValueError(f"the start, the goal or a ladder ends at {list(min(absent))}, where no cube is. Add it.")
        return self


class VolumeState(Section):
    entities: Entities
    render: Render
    metadata: Volume


class Projection:
    """VR-Bench's perspective view of a volume, and then pixels = zoom * that + shift."""

    def __init__(self, volume: Cube, zoom: float = 1.0, shift: ArrayLike = (0, 0)) -> None:
        self.volume, self.zoom, self.shift = volume, zoom, np.asarray(shift)

    def project(self, points: ArrayLike) -> Floats:
        """(..., 3) in cubes -> (..., 2) in pixels."""
        q = 1.9057 * (np.asarray(points) - np.array(self.volume) / 2) / math.hypot(*self.volume)
        scale = 4324.3 / (10 - q @ TOWARDS_CAMERA)
        return self.zoom * np.stack([380.8 + scale * (q @ RIGHT), 359.2 - scale * (q @ UP)], axis=-1) + self.shift


class Maze3dLevel(Level):
    """Cubes are the board's first nodes, placed where the ball is seen on them; waypoints follow."""

    game = "maze3d"
    obstacle = "off the cubes and ladders"
    piece_core = 0.9
    piece_size = 1.25  # VR-Bench draws its ball a little larger than the box that its states give

    def __init__(
        self,
        cubes: list[Cube],
        ladders: list[Ladder],
        ends: tuple[Cube, Cube],
        camera: Projection,
        ball: int,
        size: tuple[int, int] = (SIDE, SIDE),
    ) -> None:
        self.cubes, self.ladders, self.camera = sorted(set(cubes)), sorted(set(ladders)), camera
        index = {cube: node for node, cube in enumerate(self.cubes)}
        walks = [((x, y, z), other) for x, y, z in self.cubes for other in ((x + 1, y, z), (x, y + 1, z))]
        self.links = [(index[a], index[b]) for a, b in [*walks, *self.ladders] if b in index]
        points = (camera.project(self.cubes + BALL) / ball).tolist()
        edges: list[tuple[int, int]] = []
        for first, last in self.links:
            count = min(
                max(math.ceil(math.dist(points[first], points[last]) / WAYPOINT_SPACING), 1), 4 * MAX_VOLUME_SIDE
            )
            edges += pairwise([first, *range(len(points), len(points) + count - 1), last])
            points += np.linspace(points[first], points[last], count + 1)[1:-1].tolist()
        board = Board(points, edges, (size[0] / ball, size[1] / ball), LANE)
        super().__init__(board, (index[ends[0]],), index[ends[1]], ball)

    @classmethod
    def parse(cls, data: Any, source: object) -> Self:
        state = validate(VolumeState, data, source)
        volume, render = state.metadata, state.render
        ends, camera = (volume.start_pos, volume.goal_pos), Projection(volume.grid_size)
        stored = np.array([(e.pixel_pos.x, e.pixel_pos.y) for e in (state.entities.player, state.entities.goal)])
        seen = camera.project(ends + BALL)
        if np.abs(seen - stored).max() > CAMERA_TOLERANCE:
            zoom = math.dist(*stored) / max(math.dist(*seen), 1)
            camera = Projection(volume.grid_size, zoom, (stored - zoom * seen).mean(axis=0))
        cube_pixels = math.dist(*camera.project([(0, 0, 0), (0, 0, 1)]))
        misfit = np.abs(camera.project(ends + BALL) - stored).max()
        if misfit > 0.2 * render.cell_size + CAMERA_TOLERANCE or not 0.3 < cube_pixels / render.cell_size < 3:
            raise FramewalkError(
                f"{source}: the pixel_pos of the player and the goal, or cell_size, do not fit VR-Bench's camera, so "
                "the cubes cannot be placed on screen. Render the level again."
            )
        ladders, size = [ladder.ends for ladder in volume.ladders], (render.image_width, render.image_height)
        level = cls(volume.cubes, ladders, ends, camera, render.cell_size, size)
        level.bounding_boxes = state.entities.bounding_boxes()
        return level

    @property
    def layout(self) -> bytes:
        return repr((self.cubes, self.ladders)).encode()

    @cached_property
    def goal_marker(self) -> Floats:
        return self.camera.project(np.add(self.cubes[self.goal], 0.5)) / self.cell_pixels

    def to_state(self) -> dict[str, Any]:
        route = [self.cubes[node] for node in self.solution if node < len(self.cubes)]
        runs = [list(run) for _, run in groupby(pairwise(route), key=lambda step: tuple(np.subtract(*step)))]
        path = []
        for run in runs:
            is_ladder = run[0][0][2] != run[0][1][2]
            for start in range(0, len(run), 1 if is_ladder else 2):
                first, last = run[start][0], run[start if is_ladder else min(start + 1, len(run) - 1)][1]
                path.append({"start": list(first), "end": list(last), "type": "ladder" if is_ladder else "walk"})
        metadata = {
            "grid_size": list(self.camera.volume),
            "cubes": [list(cube) for cube in self.cubes],
            "start_pos": list(self.cubes[self.start[0]]),
            "goal_pos": list(self.cubes[self.goal]),
            "ladders": [{"base_pos": list(a), "direction": "+x", "height": b[2] - a[2]} for a, b in self.ladders],
            "path": path,
        }
        return write_state(self, "maze3d", metadata)
