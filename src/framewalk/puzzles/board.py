"""The graph that an agent walks on, and where it lies on screen."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csgraph, csr_array

Floats = NDArray[np.float64]


WAYPOINT_SPACING = 0.6
"""In cells. A game without a grid splits its roads at least this finely, so that turning back shows."""
FEW_NODES = 32
"""Searching from all of so few costs little more than from one."""


class Board:
    """Nodes joined by straight edges that are about one cell long, or shorter.

    Positions are (x, y) in cells from the picture's top left corner. A cell is the agent's width.
    `lane` is how far the agent's centre may stray from an edge.
    """

    def __init__(
        self, nodes: ArrayLike, edges: Iterable[tuple[int, int]], size: tuple[float, float], lane: float
    ) -> None:
        self.nodes: Floats = np.asarray(nodes, dtype=np.float64)
        self.edges = sorted({(min(a, b), max(a, b)) for a, b in edges if a != b})
        self.size = size
        self.lane = lane
        self.neighbours: list[dict[int, float]] = [{} for _ in self.nodes]
        points = self.nodes.tolist()
        for a, b in self.edges:
            # A length of zero would read as no edge at all.
            self.neighbours[a][b] = self.neighbours[b][a] = max(math.dist(points[a], points[b]), 1e-6)
        self._distances: dict[int, list[float]] = {}

    def with_tolls(self, tolls: Mapping[tuple[int, int], float]) -> "Board":
        """The same board, on which each listed edge counts as that much longer."""
        board = Board(self.nodes, self.edges, self.size, self.lane)
        for (a, b), toll in tolls.items():
            board.neighbours[a][b] = board.neighbours[b][a] = self.neighbours[a][b] + toll
        return board

    @cached_property
    def longest_edge(self) -> float:
        return max(max(near.values(), default=0) for near in self.neighbours)

    @cached_property
    def _matrix(self) -> csr_array:
        starts = np.cumsum([0, *map(len, self.neighbours)], dtype=np.int32)
        columns = np.array([node for near in self.neighbours for node in near], dtype=np.int32)
        lengths = np.array([length for near in self.neighbours for length in near.values()], dtype=float)
        return csr_array((lengths, columns, starts), shape=(len(self.nodes), len(self.nodes)))

    @cached_property
    def segments(self) -> tuple[Floats, Floats]:
        """Each edge's first end and the vector to its second, both (E, 2)."""
        ends = self.nodes[np.array(self.edges)]
        return ends[:, 0], ends[:, 1] - ends[:, 0]

    def distances(self, node: int) -> list[float]:
        """The length of the shortest walk from `node` to every node; infinite where there is none."""
        if node not in self._distances:
            sources = range(len(self.nodes)) if len(self.nodes) <= FEW_NODES else [node]
            self._distances.update(zip(sources, csgraph.dijkstra(self._matrix, indices=sources).tolist(), strict=True))
        return self._distances[node]

    def toward(self, node: int, target: int) -> int:
        """The first step of a shortest walk from `node` to `target`."""
        remaining, near = self.distances(target), self.neighbours[node]
        return min(near, key=lambda other: near[other] + remaining[other])

    def path(self, start: int, end: int) -> list[int]:
        """A shortest walk, both ends included, or an empty list."""
        if math.isinf(self.distances(end)[start]):
            return []
        nodes = [start]
        while nodes[-1] != end:
            nodes.append(self.toward(nodes[-1], end))
        return nodes

    def length(self, route: Sequence[int]) -> float:
        return sum(self.neighbours[a][b] for a, b in pairwise(route))

    def project(self, points: Floats) -> tuple[Floats, Floats]:
        """For points (N, 2): the share along each edge of its nearest spot, and the gap to it; both (N, E)."""
        origins, vectors = self.segments
        dx, dy = points[:, :1] - origins[:, 0], points[:, 1:] - origins[:, 1]
        vx, vy = vectors.T
        shares = np.minimum(np.maximum((dx * vx + dy * vy) / (vx * vx + vy * vy + 1e-12), 0), 1)
        return shares, np.hypot(dx - shares * vx, dy - shares * vy)
