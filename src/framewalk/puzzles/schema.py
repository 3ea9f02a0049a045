"""VR-Bench's state JSON: the parts that every game shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, Field

if TYPE_CHECKING:
    from framewalk.puzzles.game import Level

STATE_VERSION = "1.0"
MAX_PIXELS = 16384


class Section(BaseModel):
    """Other tools add keys of their own to a state, so unknown ones are ignored."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class Point(Section):
    x: float = Field(ge=-MAX_PIXELS, le=MAX_PIXELS)
    y: float = Field(ge=-MAX_PIXELS, le=MAX_PIXELS)


class BoundingBox(Point):
    width: float = Field(ge=1, le=MAX_PIXELS)
    height: float = Field(ge=1, le=MAX_PIXELS)


class Entity(Section):
    pixel_pos: Point
    bbox: BoundingBox


class Entities(Section):
    player: Entity
    goal: Entity
    boxes: Sequence[Entity] = Field(default=[], max_length=1)

    def bounding_boxes(self) -> list[tuple[int, int, int, int]]:
        boxes = (entity.bbox for entity in (self.player, *self.boxes, self.goal))
        return [(int(box.x), int(box.y), int(box.width), int(box.height)) for box in boxes]


class Render(Section):
    cell_size: int = Field(ge=1, le=MAX_PIXELS)
    image_width: int = Field(ge=1, le=MAX_PIXELS)
    image_height: int = Field(ge=1, le=MAX_PIXELS)
    board: BoundingBox | None = None
    """Where a grid lies in the picture, if it does not fill it. VR-Bench's own states have no such key."""

    @property
    def placement(self) -> "Placement | None":
        if (box := self.board) is None:
            return None
        return Placement((self.image_width, self.image_height), (box.x, box.y, box.width, box.height))


@dataclass(frozen=True)
class Placement:
    """Where a grid lies in its picture, in pixels. Its cells need not be square, and a cropped grid sticks out."""

    image_size: tuple[int, int]
    box: tuple[float, float, float, float]
    """Left, top, width and height."""

    def cell(self, rows: int, cols: int) -> tuple[float, float]:
        """A cell's width and height."""
        return self.box[2] / cols, self.box[3] / rows

    def in_cells(self, rows: int, cols: int) -> tuple[tuple[float, float], tuple[float, float]]:
        """The grid's top left corner and the picture's size, as a Board measures them."""
        width, height = self.cell(rows, cols)
        corner = self.box[0] / width, self.box[1] / height
        return corner, (self.image_size[0] / width, self.image_size[1] / height)

    def centre(self, row: int, col: int, rows: int, cols: int) -> tuple[float, float]:
        width, height = self.cell(rows, cols)
        return self.box[0] + (col + 0.5) * width, self.box[1] + (row + 0.5) * height

    def cell_box(self, row: int, col: int, rows: int, cols: int) -> tuple[int, int, int, int]:
        width, height = self.cell(rows, cols)
        left, top = self.box[0] + col * width, self.box[1] + row * height
        return round(left), round(top), max(round(width), 1), max(round(height), 1)

    def to_render(self) -> dict[str, Any]:
        """The keys that it sets in a state's `render`."""
        board = dict(zip(("x", "y", "width", "height"), self.box, strict=True))
        return {"image_width": self.image_size[0], "image_height": self.image_size[1], "board": board}


def write_state(level: "Level", game_type: str, metadata: dict[str, Any]) -> dict[str, Any]:
    """The keys that every game's state has."""
    player, *boxes, goal = (_entity(*box) for box in level.bounding_boxes)
    width, height = level.image_size
    return {
        "version": STATE_VERSION,
        "game_type": game_type,
        "entities": {
            "player": player,
            "goal": goal,
            "boxes": boxes,
        },
        "render": {"cell_size": level.cell_pixels, "image_width": width, "image_height": height},
        "metadata": metadata,
    }


def _entity(left: int, top: int, width: int, height: int) -> dict[str, Any]:
    x, y = left + width // 2, top + height // 2
    box = {"x": left, "y": top, "width": width, "height": height, "center_x": x, "center_y": y}
    return {"pixel_pos": {"x": x, "y": y}, "bbox": box}
