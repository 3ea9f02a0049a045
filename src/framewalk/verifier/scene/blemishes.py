"""Changes that leave the puzzle as it is: what a piece trails behind it, and a glow around it."""

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Box, Mask, Singles
from framewalk.verifier.scene.palette import dots, lengths
from framewalk.verifier.scene.piece import Piece
from framewalk.video import Pixels

FAINT = 0.35
"""Up to this opacity, a piece's colours where it has been are an afterimage or a trail, and not a copy."""
AFTERIMAGE_MISFIT = 0.3
NOTICEABLE = 3
GLOW_RADIUS = 2.0
"""In cells."""
GLOW_RINGS = 10
HALO = 3
PEAK = 4.0
"""No ring is stronger than this many times the ring HALO, which lies just outside the cell."""
GLOW_OPACITY = 0.8
"""At the centre. What is allowed falls evenly to nothing at the radius."""


def without_afterimage(frame: Pixels, ground: Pixels, changes: Pixels, afterimage: Mask, piece: Piece) -> None:
    """Take a piece's faint colours out of the frame, in place, wherever it has been."""
    where = np.flatnonzero(afterimage & (changes > NOTICEABLE))
    if len(where):
        seen, under = (pixels.reshape(-1, 3)[where].astype(np.float32) for pixels in (frame, ground))
        rest = seen - piece.sprite.colours.blend(seen, under, 0, FAINT)
        # What is more than an afterimage stays, to be judged at its full strength.
        is_afterimage = lengths(rest) < AFTERIMAGE_MISFIT * lengths(seen - under) + 3
        # Nor is it an afterimage if every pixel is as if a little of the piece's rarest colour.
        side = max(piece.box.width // 3, 1)
        strength = cv2.blur(changes, (side, side)).ravel()[where]
        is_afterimage &= (
            strength
            <= FAINT * (np.abs(piece.sprite.colours.mean - under).max(axis=1) + piece.sprite.colours.spread) + 1
        )
        frame.reshape(-1, 3)[where[is_afterimage]] = _to_pixels(under + rest)[is_afterimage]


def without_glow(frame: Pixels, ground: Pixels, is_open: Mask, centre: Floats, cell: Floats) -> None:
    """Take out, in place, what is alike all around `centre`: in each ring, frame = (1 - a) ground + a colour.

    Only the pixels `is_open` are looked at. A wall that is gone on one side is not alike all around, and stays.
    """
    reach = np.ceil(GLOW_RADIUS * cell).astype(int)
    box = Box(*(centre.astype(int) - reach).tolist(), *(2 * reach + 1).tolist()).clipped(Box.of(frame))
    radii = box.radii(centre, GLOW_RADIUS * cell)
    where = (radii < 1) & is_open[box.area]
    rings = (radii[where] * GLOW_RINGS).astype(int)
    under = ground[box.area][where].astype(np.float32)
    change = frame[box.area][where] - under
    members = (rings == np.arange(GLOW_RINGS)[:, None]).astype(np.float32)
    members /= members.sum(axis=1, keepdims=True) + 1e-6
    mean_change, mean_under = members @ change, members @ under
    detail = under - mean_under[rings]
    most = GLOW_OPACITY * (1 - np.arange(GLOW_RINGS) / GLOW_RINGS)
    opacity = np.clip(-(members @ dots(change, detail)) / (members @ dots(detail, detail) + 50), 0, most)
    tint = np.clip(mean_change, -most[:, None] * mean_under, most[:, None] * (255 - mean_under))
    # A glow reaches beyond what glows. A change that ends at a cell's edge is another thing.
    tint *= np.minimum(PEAK * lengths(tint[HALO]) / (lengths(tint) + 1e-6), 1)[:, None]
    opacity = np.minimum(opacity, PEAK * max(opacity[HALO], lengths(tint[HALO]) / 255))
    # And it only fades outwards.
    opacity = np.minimum(opacity, np.minimum.accumulate(np.where(members.any(axis=1), opacity + 0.15, 1)))
    frame[box.area][where] = _to_pixels(under + change - tint[rings] + opacity[rings, None] * detail)


def _to_pixels(values: Singles | Floats) -> Pixels:
    return (values + 0.5).clip(0, 255).astype(np.uint8)
