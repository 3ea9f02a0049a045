"""Finding a piece by its colours, where its look will not do: it has turned, glows, or is partly hidden."""

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Box, Mask, Singles
from framewalk.verifier.play.piece import Piece
from framewalk.verifier.scene.palette import lengths
from framewalk.video import Pixels

REACH = 1.3
"""In the piece's widths, from where it last was."""
LEAST_EVIDENCE = 0.4
"""Of what the piece shows in the first picture."""
LEAST_VISIBLE = 0.04
MAX_SPILL = 0.4
"""Of the evidence on the piece. With more around it, it is a stain of its colour."""
NEARNESS = 0.02
DOUBT = 20.0
"""Colours that differ by less than this say little either way."""


def locate(
    piece: Piece, frame: Pixels, background: Pixels, is_hidden: Mask, last: Floats
) -> tuple[Floats, bool] | None:
    """The corner (2,) of the piece's box near the corner `last`, and whether it is seen there or must be hidden."""
    size = np.array([piece.box.width, piece.box.height])
    reach = np.ceil(REACH * size).astype(int) + 2
    wanted = Box(*(last.astype(int) - reach).tolist(), *(size + 2 * reach).tolist())
    box = wanted.clipped(Box(0, 0, *frame.shape[1::-1]))
    evidence, is_seen = np.zeros((2, wanted.height, wanted.width), np.float32)
    inside = box.moved(-wanted.left, -wanted.top).area
    is_seen[inside] = ~is_hidden[box.area]
    evidence[inside] = _evidence(piece, frame[box.area], background[box.area]) * is_seen[inside]

    shape = np.pad(piece.silhouette, 2)
    rim = cv2.dilate(shape, np.ones((5, 5), np.uint8)) - cv2.dilate(shape, np.ones((3, 3), np.uint8))
    own = max(float((_evidence(piece, piece.look, piece.ground) * piece.silhouette).sum() / shape.sum()), 0.1)
    on_piece, visible, spill = (
        cv2.matchTemplate(values, kernel / max(kernel.sum(), 1), cv2.TM_CCORR)
        for values, kernel in ((evidence, shape), (is_seen, shape), (np.maximum(evidence, 0), rim))
    )
    rows, columns = np.indices(on_piece.shape)
    offsets = np.stack([columns, rows], axis=2) + 2 - reach
    distances = np.linalg.norm(offsets / size, axis=2)
    is_there = (visible > LEAST_VISIBLE) & (on_piece > LEAST_EVIDENCE * own * visible) & (spill < MAX_SPILL * own)
    if is_there.any():
        scores = np.where(is_there, on_piece / own - NEARNESS * distances, -np.inf)
        return last.astype(int) + offsets.reshape(-1, 2)[scores.argmax()], True
    distances[visible > 3 * LEAST_VISIBLE] = np.inf
    return (last.astype(int) + offsets.reshape(-1, 2)[distances.argmin()], False) if distances.min() < 0.5 else None


def _evidence(piece: Piece, seen: Pixels, ground: Pixels) -> Singles:
    """From 1 where a pixel (h, w) has the piece's colours and not the ground's, to -1 where it is the other way."""
    pixels = seen.reshape(-1, 3).astype(np.float32)
    from_ground, from_piece = lengths(pixels - ground.reshape(-1, 3)), piece.colours.distance(pixels)
    return ((from_ground - from_piece) / (from_ground + from_piece + DOUBT)).reshape(seen.shape[:2])
