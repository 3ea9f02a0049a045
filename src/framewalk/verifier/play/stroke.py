"""The middle line of a blot of ink."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.sparse import csgraph, csr_array

from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Mask, Singles


@dataclass(frozen=True)
class Stroke:
    points: Floats
    """(N, 2) in pixels, from the start to the tip."""
    radius: float
    distances: Singles
    """Of each pixel from the points, (H, W)."""


def trace(ink: Mask, start: Floats, end: Floats | None) -> Stroke:
    """The way through connected ink (H, W) from `start` (2,) to `end`, or else to the furthest place in it."""
    depths = cv2.distanceTransform(np.pad(ink, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    pixels = np.argwhere(ink)
    places, depth = pixels[:, ::-1] + 0.5, depths[ink]
    steps = _steps(ink)
    first = int(np.linalg.norm(places - start, axis=1).argmin())
    # Shallow ink costs more, which keeps the way in the middle.
    weighted = csr_array((steps.data / depth[steps.indices] ** 2, steps.indices, steps.indptr), steps.shape)
    _, previous = csgraph.dijkstra(weighted, indices=first, return_predecessors=True)
    if end is None:
        last = int(csgraph.dijkstra(steps, indices=first).argmax())
    else:
        last = int(np.linalg.norm(places - end, axis=1).argmin())
    way = [last]
    while way[-1] != first:
        way.append(int(previous[way[-1]]))
    is_off = np.ones(ink.shape, np.uint8)
    is_off[*pixels[way].T] = 0
    radius = float(np.median(depth[way]))
    # The furthest pixel is a corner of the line's end, and the tip is where the way is back in the middle.
    while end is None and len(way) > 1 and depth[way[0]] < 0.8 * radius:
        del way[0]
    return Stroke(places[way[::-1]].astype(float), radius, cv2.distanceTransform(is_off, cv2.DIST_L2, 3))


def _steps(ink: Mask) -> csr_array:
    """The distance between each two inked pixels that touch, by their order in the mask."""
    count = np.count_nonzero(ink)
    numbers = np.full(np.add(ink.shape, 2), -1, np.int32)
    numbers[1:-1, 1:-1][ink] = np.arange(count)
    moves = np.argwhere([[1, 1, 1], [1, 0, 1], [1, 1, 1]])
    rows, columns = (np.argwhere(ink)[:, None] + moves).transpose(2, 0, 1)
    around = numbers[rows, columns]
    lengths = np.broadcast_to(np.linalg.norm(moves - 1, axis=1), around.shape)[around >= 0]
    starts = np.concatenate([[0], np.cumsum((around >= 0).sum(axis=1))]).astype(np.int32)
    return csr_array((lengths, around[around >= 0], starts), shape=(count, count))
