"""The printed maze: every cell is a room, and walls are lines between cells."""

from functools import cached_property
from typing import Annotated, Any, Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from framewalk.puzzles.animation import Artwork
from framewalk.puzzles.art import skins
from framewalk.puzzles.board import Board, Floats
from framewalk.puzzles.game import Level, check_size
from framewalk.puzzles.grid import LANE, MAX_GRID, Cell, GridEntities, Walls, check_placement
from framewalk.puzzles.maze import carve
from framewalk.puzzles.schema import Placement, Render, Section, write_state
from framewalk.puzzles.skin import Skin, over
from framewalk.settings.config import validate
from framewalk.video import Pixels, resize

CELL_PIXELS = 48
PIECE = 0.72
WALL_WIDTH = 0.12
"""These two are in cells."""
FINEST_DRAWING = 24
"""In pixels a cell. A smaller picture is drawn at this size and shrunk, so that no wall falls between pixels."""
FEWEST_STEPS = 3

Flags = list[Annotated[list[Annotated[int, Field(ge=0, le=1)]], Field(max_length=MAX_GRID)]]


class WallFlags(Section):
    right: Flags = Field(min_length=1, max_length=MAX_GRID)
    """1 where a wall stands between a cell and the next in its row: rows of (columns - 1)."""
    below: Flags = Field(max_length=MAX_GRID)
    """The same between a cell and the one under it: (rows - 1) of columns."""


class ThinMazeState(Section):
    entities: GridEntities
    render: Render
    walls: WallFlags
    start_may_be_mark: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        right, below = self.walls.right, self.walls.below
        rows, cols = len(right), len(right[0]) + 1
        if {len(row) for row in right} != {cols - 1} or [len(row) for row in below] != [cols] * (rows - 1):
            raise ValueError(f"walls.right must be {rows} rows of {cols - 1}, and walls.below {rows - 1} of {cols}.")
        render = self.render
        size = render.image_width, render.image_height
        if not render.board and (cols * render.cell_size, rows * render.cell_size) != size:
            raise ValueError("render's image size is not the maze's size times cell_size. Give render.board.")
        for name, entity in (("player", self.entities.player), ("goal", self.entities.goal)):
            row, col = entity.grid_pos.row, entity.grid_pos.col
            if not (0 <= row < rows and 0 <= col < cols):
                raise ValueError(f"the {name} at row {row}, col {col} is outside the maze. Move it in.")
        return self


class ThinMazeLevel(Level):
    """`right` (rows, cols - 1) and `below` (rows - 1, cols) say which neighbours a wall parts."""

    game = "thin_maze"
    is_tiled = True
    piece_size = 0.8
    finest_cell = 16

    def __init__(
        self,
        right: Walls,
        below: Walls,
        start: Cell,
        goal: Cell,
        cell_pixels: int,
        placement: Placement | None = None,
        start_may_be_mark: bool = False,
    ) -> None:
        self.right, self.below, self.placement = right, below, placement
        self.shape = rows, cols = len(right), right.shape[1] + 1
        self.start_may_be_mark = start_may_be_mark
        self.corner, size = placement.in_cells(rows, cols) if placement else ((0.0, 0.0), (cols, rows))
        numbers = np.arange(rows * cols).reshape(rows, cols)
        edges = [(node, node + 1) for node in numbers[:, :-1][~right].tolist()]
        edges += [(node, node + cols) for node in numbers[:-1][~below].tolist()]
        centres = np.argwhere(numbers >= 0)[:, ::-1] + 0.5 + self.corner
        super().__init__(Board(centres, edges, size, LANE), (int(numbers[start]),), int(numbers[goal]), cell_pixels)
        if placement:
            self.bounding_boxes = [placement.cell_box(*cell, rows, cols) for cell in (start, goal)]

    def cell_of(self, node: int) -> Cell:
        return divmod(node, self.shape[1])

    @property
    def image_size(self) -> tuple[int, int]:
        return self.placement.image_size if self.placement else super().image_size

    @property
    def layout(self) -> bytes:
        return bytes(self.shape) + self.right.tobytes() + self.below.tobytes()

    @cached_property
    def blocked_ground(self) -> Floats:
        return np.zeros((0, 2))

    @cached_property
    def barriers(self) -> Floats:
        upright = np.argwhere(self.right)[:, None, ::-1] + np.array([(1, 0), (1, 1)])
        lying = np.argwhere(self.below)[:, None, ::-1] + np.array([(0, 1), (1, 1)])
        return np.concatenate([upright, lying]) + np.array(self.corner)

    def trespass(self, point: Floats) -> str:
        inside = point - self.corner
        if (inside < 0.2).any() or (inside > np.array(self.shape[::-1]) - 0.2).any():
            return "leaves the board"
        gaps = np.linalg.norm(point - point.clip(self.barriers[:, 0], self.barriers[:, 1]), axis=1)
        if not (gaps < 0.25).any():
            return "moves diagonally"
        is_corner = np.linalg.norm(inside - inside.round()) < 0.25
        return "cuts the corner of a wall" if is_corner else "goes through a wall"

    def to_state(self) -> dict[str, Any]:
        state = write_state(self, self.game, metadata={})
        for name, node in (("player", self.start[0]), ("goal", self.goal)):
            state["entities"][name]["grid_pos"] = dict(zip(("row", "col"), self.cell_of(node), strict=True))
        if self.placement:
            state["render"] |= self.placement.to_render()
        walls = {"right": self.right.astype(int).tolist(), "below": self.below.astype(int).tolist()}
        return {**state, "walls": walls, "start_may_be_mark": self.start_may_be_mark}


class ThinMaze:
    name = "thin_maze"
    aliases = ()

    def __init__(self) -> None:
        self.sizes = {"easy": 4, "medium": 6, "hard": 8}
        self.skins = {**skins.MAZE, "4": _with_dark_walls(skins.MAZE["4"])}

    def generate(self, rng: np.random.Generator, size: int) -> ThinMazeLevel | None:
        check_size(self.name, size, 3, MAX_GRID)
        blocks = carve(rng, 2 * size + 1)
        start, goal = (divmod(node, size) for node in rng.choice(size * size, 2, replace=False).tolist())
        level = ThinMazeLevel(blocks[1::2, 2:-1:2], blocks[2:-1:2, 1::2], start, goal, CELL_PIXELS)
        return level if level.shortest >= max(FEWEST_STEPS, size - 1) else None

    def parse(self, state: Any, source: object) -> ThinMazeLevel:
        read = validate(ThinMazeState, state, source)
        right = np.array(read.walls.right, bool)
        below = np.array(read.walls.below, bool).reshape(-1, right.shape[1] + 1)
        if placement := read.render.placement:
            check_placement(placement, len(right), below.shape[1], source)
        start, goal = ((e.grid_pos.row, e.grid_pos.col) for e in (read.entities.player, read.entities.goal))
        return ThinMazeLevel(right, below, start, goal, read.render.cell_size, placement, read.start_may_be_mark)

    def draw(self, level: ThinMazeLevel, skin: Skin, width: int, height: int) -> Artwork:
        across, down = np.array([width, height]) / level.board.size
        side = max(int(np.ceil(max(across, down))), FINEST_DRAWING)
        maze = _draw_maze(level, skin, side)
        if level.placement:
            size = np.rint(side * np.array(level.board.size)).astype(int).tolist()
            move = np.column_stack([np.eye(2), side * np.array(level.corner)])
            maze = cv2.warpAffine(maze, move, size, borderValue=cv2.mean(skin.tile("floor", side, side)))
        sprite = skin.sprite("player", round(PIECE * across), round(PIECE * down))
        return Artwork(resize(maze, width, height), (sprite,))

    def prompt(self, skin: Skin) -> str:
        return skin.describe(
            "Animate this maze, seen from above. The {player} glides at an even speed over the {floor}, "
            "never crosses the thin {wall}, and stops on the {goal}. The camera and the maze stay still."
        )


def _draw_maze(level: ThinMazeLevel, skin: Skin, side: int) -> Pixels:
    rows, cols = level.shape
    maze = np.tile(skin.tile("floor", side, side), (rows, cols, 1))
    inset, (row, col) = round(side * (1 - PIECE) / 2), level.cell_of(level.goal)
    room = maze[row * side :, col * side :][inset : side - inset, inset : side - inset]
    room[:] = over(skin.sprite("goal", len(room), len(room)), room)
    is_wall, reach = np.ones(maze.shape[:2], bool), max(round(WALL_WIDTH * side / 2), 1)
    is_wall[reach:-reach, reach:-reach] = False
    for (left, top), (right, bottom) in np.rint(side * (level.barriers - level.corner)).astype(int).tolist():
        is_wall[max(top - reach, 0) : bottom + reach, max(left - reach, 0) : right + reach] = True
    return np.where(is_wall[..., None], np.tile(skin.tile("wall", side, side), (rows, cols, 1)), maze)


def _with_dark_walls(skin: Skin) -> Skin:
    """A line in the floor's own grey would be lost among its cracks."""

    def paint() -> dict[str, Pixels]:
        pictures = {role: skin.picture(role) for role in skin.words}
        return pictures | {"wall": pictures["wall"] // np.array([3, 3, 3, 1], np.uint8)}

    return Skin({**skin.words, "wall": "dark walls"}, paint)
