"""Finding a piece by its colours or its pattern alone, where its whole look will not do: it has turned, glows, or is partly hidden."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Box, Ints, Mask, Singles
from framewalk.verifier.play.piece import Piece
from framewalk.verifier.scene.palette import dots, lengths
from framewalk.video import Pixels, resize

REACH = 1.3
"""In the piece's widths, from where it last was."""
LEAST_EVIDENCE = 0.4
"""Of what the piece shows in the first picture."""
LEAST_VISIBLE = 0.04
MAX_SPILL = 0.4
"""Of the evidence on the piece. With more around it, it is a stain of its colour."""
PATTERN_REACH = 0.6
COPY_SCALES = (1, 0.87, 0.75, 0.65, 0.55)
COPY_PATTERN = (40, 120), (0.85, 0.7)
"""By its number of pixels, the correlation that a pattern does not reach by chance."""
LEAST_PATTERN_ENERGY = 25.0
LEAST_PATTERN_PIXELS = 20
DISTINCT = 0.45
UPRIGHT = 0.8
"""With this much evidence, it is not tried turned."""
NEARNESS = 0.02
DOUBT = 20.0
"""Colours that differ by less than this say little either way."""


def by_colours(
    piece: Piece, frame: Pixels, background: Pixels, is_hidden: Mask, last: Floats, is_obstructed: bool
) -> Ints | None:
    """The corner (2,) of the piece's box near the corner `last`: where it is seen, or else where it must be hidden."""
    size = np.array([piece.box.width, piece.box.height])
    reach = np.ceil(REACH * size).astype(int) + 2
    wanted = Box(*(last.astype(int) - reach).tolist(), *(size + 2 * reach).tolist())
    box = wanted.clipped(Box(0, 0, *frame.shape[1::-1]))
    evidence, is_seen = np.zeros((2, wanted.height, wanted.width), np.float32)
    inside = box.moved(-wanted.left, -wanted.top).area
    is_seen[inside] = ~is_hidden[box.area]
    evidence[inside] = _evidence(piece, frame[box.area], background[box.area]) * is_seen[inside]

    own, found = distinctness(piece), []
    offsets = np.dstack(np.indices(2 * reach[::-1] - 3)[::-1]) + 2 - reach
    distances = np.linalg.norm(offsets / size, axis=2)
    for turns in range(1 if is_obstructed else 4):
        shape = np.pad(resize(np.rot90(piece.silhouette, turns).copy(), *size.tolist()), 2)
        rim = cv2.dilate(shape, np.ones((5, 5), np.uint8)) - cv2.dilate(shape, np.ones((3, 3), np.uint8))
        on_piece, visible, spill = (
            cv2.matchTemplate(values, kernel / max(kernel.sum(), 1), cv2.TM_CCORR)
            for values, kernel in ((evidence, shape), (is_seen, shape), (np.maximum(evidence, 0), rim))
        )
        is_there = (visible > LEAST_VISIBLE) & (on_piece > LEAST_EVIDENCE * own * visible) & (spill < MAX_SPILL * own)
        scores = np.where(is_there, on_piece / own - NEARNESS * distances, -np.inf)
        found.append((scores.max(), scores.argmax()))
        if not (0.1 < on_piece.max() / own < UPRIGHT):
            break
    score, place = max(found)
    if np.isinf(score):
        distances[visible > 3 * LEAST_VISIBLE] = np.inf
        if distances.ravel()[place := distances.argmin()] > 0.5:
            return None
    return last.astype(int) + offsets.reshape(-1, 2)[place]


@lru_cache(maxsize=16)
def distinctness(piece: Piece) -> float:
    """How well its colours alone tell the piece from its ground, up to 1."""
    return max(float(np.average(_evidence(piece, piece.look, piece.ground), weights=piece.silhouette)), 0.1)


def is_distinct(piece: Piece) -> bool:
    return distinctness(piece) > DISTINCT


def by_pattern(piece: Piece, frame: Pixels, background: Pixels, last: Floats, least: float) -> Ints | None:
    """The corner (2,) near the corner `last` at which the piece's pattern shows, in any light."""
    whole, size = Box(0, 0, *frame.shape[1::-1]), (piece.box.width, piece.box.height)
    box = Box(*last.astype(int).tolist(), *size).grown(round(PATTERN_REACH * min(size))).clipped(whole)
    if box.width < size[0] or box.height < size[1]:
        return None
    seen, ground = (_details(pixels[box.area]) for pixels in (frame, background))
    look = _details(piece.look)[1:-1, 1:-1]
    likeness, as_ground = (cv2.matchTemplate(p[1:-1, 1:-1], look, cv2.TM_CCORR_NORMED) for p in (seen, ground))
    _, best, _, (x, y) = cv2.minMaxLoc(np.where(likeness > as_ground + 0.25, likeness, 0))
    strength = (seen[1 + y :, 1 + x :][: len(look), : look.shape[1]] * look).sum() / ((look * look).sum() + 1)
    return np.array([box.left + x, box.top + y]) if best > least and strength > 0.4 else None


def shows_copy(piece: Piece, patch: Pixels) -> bool:
    """Whether a patch, a little larger than the piece's box, holds its look at some size and over half opaque."""
    seen = patch.astype(np.float32)
    for look, weights in _smaller_looks(piece):
        if look.shape[0] <= len(seen) and look.shape[1] <= seen.shape[1]:
            windows = sliding_window_view(seen, look.shape)[:, :, 0].reshape(-1, len(weights), 3)
            means, own_mean = weights @ windows, weights @ look.reshape(-1, 3)
            pattern = look.reshape(-1, 3) - own_mean
            energy = weights @ dots(pattern, pattern)
            overlap = windows.reshape(len(windows), -1) @ (weights[:, None] * pattern).ravel()
            spread = dots(windows, windows) @ weights - dots(means, means)
            least = np.interp(np.count_nonzero(weights), *COPY_PATTERN)
            is_alike = (overlap > least * np.sqrt(np.abs(spread) * energy)) & (overlap > 0.5 * energy)
            if energy > LEAST_PATTERN_ENERGY and (is_alike & (lengths(means - own_mean) < 30)).any():
                return True
    return False


@lru_cache(maxsize=16)
def _smaller_looks(piece: Piece) -> list[tuple[Singles, Singles]]:
    """Each look (h, w, 3), with weights (h w,) that leave its ground out."""
    looks = []
    for scale in COPY_SCALES:
        size = [round(scale * side) for side in (piece.box.width, piece.box.height)]
        if (shape := resize(piece.silhouette, *size)).sum() >= LEAST_PATTERN_PIXELS:
            looks.append((resize(piece.look, *size).astype(np.float32), (shape / shape.sum()).ravel()))
    return looks


def _details(pixels: Pixels) -> Singles:
    return cv2.subtract(pixels, cv2.blur(pixels, (5, 5)), dtype=cv2.CV_32F)


def _evidence(piece: Piece, seen: Pixels, ground: Pixels) -> Singles:
    """From 1 where a pixel (h, w) has the piece's colours and not the ground's, to -1 where it is the other way."""
    pixels = seen.reshape(-1, 3).astype(np.float32)
    from_ground, from_piece = lengths(pixels - ground.reshape(-1, 3)), piece.colours.distance(pixels)
    return ((from_ground - from_piece) / (from_ground + from_piece + DOUBT)).reshape(seen.shape[:2])
