"""Finding a piece that has turned, glows or is partly hidden: by its colours alone, or its pattern alone."""

from functools import lru_cache

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Box, Ints, Mask, Singles
from framewalk.verifier.scene.palette import lengths
from framewalk.verifier.scene.piece import Piece
from framewalk.verifier.scene.sprite import Sprite
from framewalk.video import Pixels, resize

REACH = 1.3
"""In the piece's widths, from where it last was."""
LEAST_EVIDENCE = 0.4
"""Of what the piece shows in the first picture."""
LEAST_VISIBLE = 0.04
MAX_SPILL = 0.4
"""Of the evidence on the piece. With more around it, it is a stain of its colour."""
PATTERN_REACH = 0.6
DISTINCT = 0.45
UPRIGHT = 0.8
"""With this much evidence, it is not tried turned."""
NEARNESS = 0.02
DOUBT = 20.0
"""Colours that differ by less than this say little either way."""


def by_colours(
    piece: Piece, frame: Pixels, background: Pixels, is_hidden: Mask, last: Floats, may_turn: bool
) -> Ints | None:
    """The corner (2,) of the piece's box near the corner `last`: where it is seen, or else where it must be hidden."""
    size = piece.size
    reach = np.ceil(REACH * size).astype(int) + 2
    wanted = Box(*(last.astype(int) - reach).tolist(), *(size + 2 * reach).tolist())
    box = wanted.clipped(Box.of(frame))
    evidence, is_seen = np.zeros((2, wanted.height, wanted.width), np.float32)
    inside = box.moved(-wanted.left, -wanted.top).area
    is_seen[inside] = ~is_hidden[box.area]
    evidence[inside] = _evidence(piece.sprite, frame[box.area], background[box.area]) * is_seen[inside]

    own, found = distinctness(piece.sprite), []
    has_its_colours = np.maximum(evidence, 0).sum() > LEAST_EVIDENCE * own * piece.sprite.silhouette.sum()
    offsets = np.indices(2 * reach - 3).T + 2 - reach
    distances = np.linalg.norm(offsets / size, axis=2)
    for turns in range(4 if may_turn else 1):
        shape = np.pad(resize(np.rot90(piece.sprite.silhouette, turns).copy(), *size.tolist()), 2)
        rim = cv2.dilate(shape, np.ones((5, 5), np.uint8)) - cv2.dilate(shape, np.ones((3, 3), np.uint8))
        on_piece, visible, spill = (
            cv2.matchTemplate(values, kernel / max(kernel.sum(), 1), cv2.TM_CCORR)
            for values, kernel in ((evidence, shape), (is_seen, shape), (np.maximum(evidence, 0), rim))
        )
        is_there = (visible > LEAST_VISIBLE) & (on_piece > LEAST_EVIDENCE * own * visible) & (spill < MAX_SPILL * own)
        scores = np.where(is_there, on_piece / own - NEARNESS * distances, -np.inf)
        found.append((scores.max(), scores.argmax()))
        if on_piece.max() >= UPRIGHT * own or not has_its_colours:
            break
    score, place = max(found)
    if np.isinf(score):
        distances[visible > 3 * LEAST_VISIBLE] = np.inf
        if distances.ravel()[place := distances.argmin()] > 0.5:
            return None
    return last.astype(int) + offsets.reshape(-1, 2)[place]


@lru_cache(maxsize=16)
def distinctness(sprite: Sprite) -> float:
    """How well its colours alone tell the piece from its ground, up to 1."""
    return max(float(np.average(_evidence(sprite, sprite.look, sprite.ground), weights=sprite.silhouette)), 0.1)


def is_distinct(piece: Piece) -> bool:
    return distinctness(piece.sprite) > DISTINCT


def by_pattern(piece: Piece, frame: Pixels, background: Pixels, last: Floats, least: float) -> Ints | None:
    """The corner (2,) near the corner `last` at which the piece's pattern shows, in any light."""
    box = piece.box_at(last).grown(round(PATTERN_REACH * piece.size.min())).clipped(Box.of(frame))
    if box.width < piece.box.width or box.height < piece.box.height:
        return None
    seen, ground = (_details(pixels[box.area]) for pixels in (frame, background))
    look = _details(piece.sprite.look)[1:-1, 1:-1]
    likeness, as_ground = (cv2.matchTemplate(p[1:-1, 1:-1], look, cv2.TM_CCORR_NORMED) for p in (seen, ground))
    _, best, _, (x, y) = cv2.minMaxLoc(np.where(likeness > as_ground + 0.25, likeness, 0))
    strength = (seen[1 + y :, 1 + x :][: len(look), : look.shape[1]] * look).sum() / ((look * look).sum() + 1)
    return np.array([box.left + x, box.top + y]) if best > least and strength > 0.4 else None


def _details(pixels: Pixels) -> Singles:
    return cv2.subtract(pixels, cv2.blur(pixels, (5, 5)), dtype=cv2.CV_32F)


def _evidence(sprite: Sprite, seen: Pixels, ground: Pixels) -> Singles:
    """From 1 where a pixel (h, w) has the piece's colours and not the ground's, to -1 where it is the other way."""
    pixels = seen.reshape(-1, 3).astype(np.float32)
    from_ground, from_piece = lengths(pixels - ground.reshape(-1, 3)), sprite.colours.distance(pixels)
    return ((from_ground - from_piece) / (from_ground + from_piece + DOUBT)).reshape(seen.shape[:2])
