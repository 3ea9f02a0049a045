"""What the grid games share: the board, the state's grid and the drawing."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Annotated, Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import AliasChoices, Field, model_validator

from framewalk.puzzles.animation import Artwork
from framewalk.puzzles.board import Board, Floats
from framewalk.puzzles.game import Level
from framewalk.puzzles.schema import Entities, Entity, Placement, Render, Section, write_state
from framewalk.puzzles.skin import Skin
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import validate
from framewalk.video import resize

MAX_GRID = 51
MAX_PICTURE_CELLS = 256
"""With its margins, a picture is at most this many cells wide and high."""
WALL = 1
# A diagonal passes half a cell from every edge, and a rounded corner 0.15.
LANE = 0.4
REACH = 0.2
"""In cells: an agent touches at least what is this near to its centre."""

Cell = tuple[int, int]
Walls = NDArray[np.bool_]


class GridPosition(Section):
    row: int = Field(validation_alias=AliasChoices("row", "y"))
    col: int = Field(validation_alias=AliasChoices("col", "x"))


class GridEntity(Entity):
    grid_pos: GridPosition


class GridEntities(Entities):
    player: GridEntity
    goal: GridEntity
    boxes: Sequence[GridEntity] = Field(default=[], max_length=1)


class Grid(Section):
    data: list[Annotated[list[Annotated[int, Field(ge=0, le=6)]], Field(min_length=1, max_length=MAX_GRID)]] = Field(
        min_length=1, max_length=MAX_GRID
    )


class GridState(Section):
    entities: GridEntities
    render: Render
    grid: Grid

    @model_validator(mode="after")
    def _check(self) -> Self:
        data, cell = self.grid.data, self.render.cell_size
        if len({len(row) for row in data}) > 1:
            raise ValueError("the rows of grid.data differ in length. Make them equal.")
        size = self.render.image_width, self.render.image_height
        if not self.render.board and (len(data[0]) * cell, len(data) * cell) != size:
            raise ValueError(
                "render's image size is not the grid's size times cell_size. Make them agree, or give render.board."
            )
        boxes = [("box", box) for box in self.entities.boxes]
        for name, entity in [("player", self.entities.player), ("goal", self.entities.goal), *boxes]:
            row, col = entity.grid_pos.row, entity.grid_pos.col
            if not (0 <= row < len(data) and 0 <= col < len(data[0])) or data[row][col] == WALL:
                raise ValueError(f"the {name} at row {row}, col {col} is not on a free cell. Move it to one.")
        return self


def check_placement(placement: Placement, rows: int, cols: int, source: object) -> None:
    corner, size = np.array(placement.in_cells(rows, cols))
    if size.max() > MAX_PICTURE_CELLS:
        raise FramewalkError(
            f"{source}: the board is too small for its picture, which may be {MAX_PICTURE_CELLS} cells wide at most. "
            "Check the board's width and height."
        )
    if corner.min() < -1 or (corner + np.array([cols, rows]) - size).max() > 1:
        raise FramewalkError(
            f"{source}: the board sticks out of its picture by more than a cell. Give its left, top, width and height."
        )


@lru_cache(maxsize=256)
def _board(layout: bytes, rows: int, cols: int, placement: Placement | None) -> tuple[Board, dict[Cell, int]]:
    free = np.argwhere(~np.frombuffer(layout, dtype=bool).reshape(rows, cols))
    index = {(row, col): node for node, (row, col) in enumerate(free.tolist())}
    edges = [
        (node, index[other])
        for (row, col), node in index.items()
        for other in ((row + 1, col), (row, col + 1))
        if other in index
    ]
    corner, size = placement.in_cells(rows, cols) if placement else ((0, 0), (cols, rows))
    return Board(free[:, ::-1] + 0.5 + corner, edges, size, LANE), index


class GridLevel(Level):
    """A level on square cells. Every cell that is not a wall is a node. Without a placement it fills its picture."""

    is_tiled = True
    obstacle_name = "a wall"

    def __init__(
        self, walls: Walls, pieces: Sequence[Cell], goal: Cell, cell_pixels: int, placement: Placement | None = None
    ) -> None:
        self.walls, self.placement = walls, placement
        rows, cols = walls.shape
        self.corner = placement.in_cells(rows, cols)[0] if placement else (0.0, 0.0)
        """Of the grid in the picture, (x, y) in cells."""
        board, self.node_at = _board(walls.tobytes(), rows, cols, placement)
        super().__init__(board, tuple(self.node_at[cell] for cell in pieces), self.node_at[goal], cell_pixels)
        if placement:
            self.bounding_boxes = [placement.cell_box(*cell, rows, cols) for cell in (*pieces, goal)]

    @classmethod
    def parse(cls, data: Any, source: object, boxes: int = 0) -> Self:
        state = validate(GridState, data, source)
        entities = state.entities
        if len(entities.boxes) != boxes:
            raise FramewalkError(f"{source}: entities.boxes must hold {boxes} box(es) in {cls.game}.")
        goal, *pieces = (
            (entity.grid_pos.row, entity.grid_pos.col) for entity in (entities.goal, entities.player, *entities.boxes)
        )
        if len(set(pieces)) < len(pieces):
            raise FramewalkError(f"{source}: the player and the box share a cell. Move one of them.")
        walls = np.array(state.grid.data) == WALL
        if placement := state.render.placement:
            check_placement(placement, len(walls), len(walls[0]), source)
        # A plug-in's level may take only the first four arguments.
        level = cls(walls, pieces, goal, state.render.cell_size, *([placement] if placement else []))
        level.bounding_boxes = entities.bounding_boxes()
        return level

    def cell_of(self, node: int) -> Cell:
        x, y = self.board.nodes[node].tolist()
        return int(y - self.corner[1]), int(x - self.corner[0])

    @property
    def image_size(self) -> tuple[int, int]:
        return self.placement.image_size if self.placement else super().image_size

    @property
    def layout(self) -> bytes:
        return bytes(self.walls.shape) + self.walls.tobytes()

    @cached_property
    def blocked_ground(self) -> Floats:
        return np.argwhere(self.walls)[:, ::-1].astype(float) + 0.5 + self.corner

    def trespass(self, point: Floats) -> str:
        point = point - self.corner
        (left, top), (right, bottom) = np.floor([point - REACH, point + REACH]).astype(int).tolist()
        if min(left, top) < 0 or right >= self.walls.shape[1] or bottom >= self.walls.shape[0]:
            return "leaves the board"
        touched = self.walls[top : bottom + 1, left : right + 1]
        if not touched.any():
            return "moves diagonally"
        is_corner = touched.size == 4 and not (touched.all(axis=0).any() or touched.all(axis=1).any())
        return f"cuts the corner of {self.obstacle_name}" if is_corner else f"goes {self.obstacle}"

    def codes(self) -> NDArray[np.int64]:
        """The grid as VR-Bench numbers it."""
        codes = self.walls.astype(np.int64)
        codes[self.cell_of(self.start[0])], codes[self.cell_of(self.goal)] = 2, 3
        return codes

    def to_state(self) -> dict[str, Any]:
        state = write_state(self, self.game, metadata={})
        entities = state["entities"]
        placed = [entities["goal"], entities["player"], *entities["boxes"]]
        for entity, node in zip(placed, (self.goal, *self.start), strict=True):
            entity["grid_pos"] = dict(zip(("row", "col"), self.cell_of(node), strict=True))
        if self.placement:
            state["render"] |= self.placement.to_render()
        rows, cols = self.walls.shape
        return {**state, "grid": {"data": self.codes().tolist(), "height": rows, "width": cols}}


def draw_grid(level: GridLevel, skin: Skin, width: int, height: int) -> Artwork:
    rows, cols = level.walls.shape
    across, down = level.board.size
    cell_width, cell_height = int(-(-width // across)), int(-(-height // down))
    tiles = np.stack([skin.tile(role, cell_width, cell_height) for role in ("floor", "wall", "goal")])
    kinds = level.walls.astype(np.intp)
    kinds[level.cell_of(level.goal)] = 2
    background = tiles[kinds].transpose(0, 2, 1, 3, 4).reshape(rows * cell_height, cols * cell_width, 3)
    roles = ("player", "box")[: len(level.start)]
    sprites = tuple(skin.sprite(role, round(width / across), round(height / down)) for role in roles)
    if level.placement:
        cell = np.array([width / across, height / down])
        zoom = cell / (cell_width, cell_height)
        move = np.column_stack([np.diag(zoom), cell * level.corner + (zoom - 1) / 2])
        background = cv2.warpAffine(background, move, (width, height), borderValue=cv2.mean(tiles[1]))
    return Artwork(resize(background, width, height), sprites)
