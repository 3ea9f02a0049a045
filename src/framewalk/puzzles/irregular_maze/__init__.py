"""The irregular maze: curved roads with cycles. VR-Bench's states call it pathfinder."""

from typing import Any

import cv2
import numpy as np

from framewalk.puzzles.animation import Artwork, paste
from framewalk.puzzles.art import skins
from framewalk.puzzles.game import check_size
from framewalk.puzzles.irregular_maze import generator
from framewalk.puzzles.irregular_maze.level import IrregularMazeLevel, bezier
from framewalk.puzzles.skin import Skin
from framewalk.video import resize

ICON = 0.8
"""The agent's and the goal's width, in road widths."""
SUBPIXEL_BITS = 4


class IrregularMaze:
    name = "irregular_maze"
    aliases = ("pathfinder",)

    def __init__(self) -> None:
        self.sizes = {"easy": 17, "medium": 20, "hard": 28}
        self.skins = skins.IRREGULAR_MAZE

    def generate(self, rng: np.random.Generator, size: int) -> IrregularMazeLevel | None:
        check_size(self.name, size, 10, 48)
        return generator.generate(rng, size)

    def parse(self, state: Any, source: object) -> IrregularMazeLevel:
        return IrregularMazeLevel.parse(state, source)

    def draw(self, level: IrregularMazeLevel, skin: Skin, width: int, height: int) -> Artwork:
        """Drawn at the level's own size, where the road's texture is tiled unscaled, and then resized."""
        (own_width, own_height), road = level.image_size, level.cell_pixels
        curves = [np.rint(bezier(segment, 24) * 2**SUBPIXEL_BITS).astype(np.int32) for segment in level.segments]
        mask = np.zeros((own_height, own_width), np.uint8)
        cv2.polylines(mask, curves, False, 255, road, cv2.LINE_AA, SUBPIXEL_BITS)
        texture = skin.picture("floor")[..., :3]
        repeats = -(-own_height // texture.shape[0]), -(-own_width // texture.shape[1]), 1
        surface = np.ascontiguousarray(np.tile(texture, repeats)[:own_height, :own_width])
        scene = cv2.multiply(surface, cv2.merge([mask] * 3), scale=1 / 255)
        paste(scene, skin.sprite("goal", round(ICON * road), round(ICON * road)), *level.junctions[level.goal])
        agent = skin.sprite("player", round(ICON * road * width / own_width), round(ICON * road * height / own_height))
        return Artwork(resize(scene, width, height), (agent,))

    def prompt(self, skin: Skin) -> str:
        return skin.describe(
            "Animate this map of winding roads, seen from above. The {player} glides at an even speed along the "
            "{floor}, never enters the black areas, and stops on the {goal}. The camera and the roads stay still."
        )
