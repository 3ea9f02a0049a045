"""The irregular maze's rules and state. Lengths here are in the state's pixels."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from framewalk.puzzles.board import WAYPOINT_SPACING, Board, Floats
from framewalk.puzzles.game import Level
from framewalk.puzzles.puzzle import Grade
from framewalk.puzzles.schema import Entities, Render, Section, write_state
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import validate

MAX_SEGMENTS = 1000
MAX_WAYPOINTS = 10_000
MAX_WIDTH_IN_ROADS = 100
LANE = 0.5
LENGTH_SLACK = 0.01
TRACED_LENGTH_SLACK = 0.04
"""Roads that were traced from a picture have their lengths only this well."""
FEWEST_EDGES_SLACK = 0.05
EDGE_COST = 1e6
"""Dwarfs any length, so that the cheapest route has the fewest edges first and is the shortest of those."""

Coordinate = Annotated[float, Field(ge=-1e5, le=1e5)]
Point = tuple[Coordinate, Coordinate]


class Roads(Section):
    segments: list[tuple[Point, Point, Point]] = Field(min_length=1, max_length=MAX_SEGMENTS)
    start_point: Point
    end_point: Point
    road_width: int = Field(ge=1, le=16384)
    traced: bool = False


class RoadsState(Section):
    entities: Entities
    render: Render
    metadata: Roads


def bezier(segment: Floats, pieces: int) -> Floats:
    """`pieces + 1` points (x, y) along the quadratic curve with control points (3, 2)."""
    t = np.linspace(0, 1, pieces + 1)[:, None]
    return (1 - t) ** 2 * segment[0] + 2 * t * (1 - t) * segment[1] + t**2 * segment[2]


def _pieces(segments: Floats, road_width: int) -> list[int]:
    """At least two each, so that every segment has a node of its own."""
    longest_leg = np.linalg.norm(np.diff(segments, axis=1), axis=2).max(axis=1)
    return np.maximum(np.ceil(2 * longest_leg / road_width / WAYPOINT_SPACING), 2).astype(int).tolist()


class IrregularMazeLevel(Level):
    """Junctions are the board's first nodes; waypoints along each road follow them."""

    game = "irregular_maze"
    obstacle = "off the road"

    def __init__(
        self,
        segments: Floats,
        start: Point,
        goal: Point,
        road_width: int,
        size: tuple[int, int],
        is_traced: bool = False,
    ) -> None:
        self.segments, self.is_traced = segments, is_traced
        self.junctions, ends = np.unique(segments[:, ::2].reshape(-1, 2), axis=0, return_inverse=True)
        points = self.junctions.tolist()
        self.roads: list[list[int]] = []
        """The nodes along each segment."""
        pieces = _pieces(segments, road_width)
        for segment, (first, last), count in zip(segments, ends.reshape(-1, 2).tolist(), pieces, strict=True):
            self.roads.append([first, *range(len(points), len(points) + count - 1), last])
            points += bezier(segment, count)[1:-1].tolist()
        edges = [edge for road in self.roads for edge in pairwise(road)]
        board = Board(np.array(points) / road_width, edges, (size[0] / road_width, size[1] / road_width), LANE)
        first, last = (int(np.linalg.norm(self.junctions - point, axis=1).argmin()) for point in (start, goal))
        super().__init__(board, (first,), last, road_width)

    @classmethod
    def parse(cls, data: Any, source: object) -> Self:
        state = validate(RoadsState, data, source)
        roads, size = state.metadata, (state.render.image_width, state.render.image_height)
        segments, width = np.array(roads.segments), roads.road_width
        if max(size) > MAX_WIDTH_IN_ROADS * width or sum(_pieces(segments, width)) > MAX_WAYPOINTS:
            raise FramewalkError(
                f"{source}: the roads are too long for their width. The limit is a picture {MAX_WIDTH_IN_ROADS} "
                f"roads wide, with {MAX_WAYPOINTS * WAYPOINT_SPACING:,.0f} road widths of road."
            )
        level = cls(segments, roads.start_point, roads.end_point, width, size, roads.traced)
        for key, node in (("start_point", level.start[0]), ("end_point", level.goal)):
            if math.dist(getattr(roads, key), level.junctions[node]) > 1:
                raise FramewalkError(f"{source}: metadata.{key} is not the end of a segment. Move it to one.")
        level.bounding_boxes = state.entities.bounding_boxes()
        return level

    @property
    def layout(self) -> bytes:
        # Rounded, so that the last digits of another machine's arithmetic do not change the split.
        return np.rint(self.junctions).astype("<i4").tobytes()

    @cached_property
    def _by_edge_count(self) -> Board:
        """The board with EDGE_COST spread over each road."""
        tolls = {edge: EDGE_COST / (len(road) - 1) for road in self.roads for edge in pairwise(road)}
        return self.board.with_tolls(tolls)

    @cached_property
    def fewest_edges_route(self) -> list[int]:
        return self._by_edge_count.path(self.start[0], self.goal)

    def grade(self, route: Sequence[int]) -> Grade:
        """Optimal is either nearly the shortest, or the fewest roads and nearly the shortest of those."""
        share = TRACED_LENGTH_SLACK if self.is_traced else LENGTH_SLACK
        by_length = self.grade_by_cost(route, self.board, share * self.shortest)
        slack = FEWEST_EDGES_SLACK * self.board.length(self.fewest_edges_route)
        return max(
            by_length, self.grade_by_cost(route, self._by_edge_count, slack), key=lambda g: (g.exact, g.precision)
        )

    def to_state(self) -> dict[str, Any]:
        route = self.fewest_edges_route
        road_of = {road[1]: number for number, road in enumerate(self.roads)}
        metadata = {
            "segments": self.segments.tolist(),
            "start_point": self.junctions[self.start[0]].tolist(),
            "end_point": self.junctions[self.goal].tolist(),
            "solution_segments": [road_of[node] for node in route if node in road_of],
            "solution_path": [self.junctions[node].tolist() for node in route if node < len(self.junctions)],
            "road_width": self.cell_pixels,
        }
        return write_state(self, "pathfinder", metadata | ({"traced": True} if self.is_traced else {}))
