"""Telling roads from the ground between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from framewalk.pictures.doubt import Point, Unsure
from framewalk.pictures.lattice import Singles
from framewalk.video import Pixels

RIM = 0.015
"""This share of the picture, on each side, shows what the ground looks like."""
LEAST_NOISE = 2.5
LEAST_DISTANCE = 4.0
"""In standard deviations of the ground's colour."""
SPECK = 0.35
"""A hole in a road that is under this share of a road's width squared is a speck or part of a piece."""
PIECE = 0.4
WIDEST = 0.25
"""As a share of the picture."""


@dataclass(frozen=True)
class Pavement:
    mask: Pixels
    """(H, W): 1 on the roads that join the points."""
    width: float
    depth: Singles
    """(H, W): the distance to the ground."""


def unlikeness(pixels: Pixels, blur: float) -> Singles:
    """(H, W): how far each pixel's colour is from those of the rim, in their standard deviations."""
    smooth = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), blur)
    depth = max(round(RIM * max(pixels.shape[:2])), 2)
    rim = np.concatenate(
        [s.reshape(-1, 3) for s in (smooth[:depth], smooth[-depth:], smooth[:, :depth], smooth[:, -depth:])]
    )
    # A road or a watermark may touch the rim.
    gaps = np.linalg.norm(rim - np.median(rim, axis=0), axis=1)
    rim = rim[gaps <= 2.5 * np.quantile(gaps, 0.8) + LEAST_NOISE]
    variances, directions = np.linalg.eigh(np.cov(rim.T))
    whiten = (directions / np.sqrt(variances.clip(0) + LEAST_NOISE**2)).T
    whitened = cv2.transform(smooth, np.column_stack([whiten, -whiten @ rim.mean(axis=0)]))
    return cv2.sqrt(cv2.transform(whitened * whitened, np.ones((1, 3))))


def find_pavement(unlike: Singles, share: float, points: Sequence[Point]) -> Pavement:
    """Roads are what is at least `share` as unlike the ground as they usually are."""
    if not (unlike > LEAST_DISTANCE).any():
        raise no_roads()
    threshold = max(share * float(np.median(unlike[unlike > LEAST_DISTANCE])), 0.75 * LEAST_DISTANCE)
    mask = cv2.medianBlur((unlike > threshold).view(np.uint8), 3)
    width = road_width(_without_specks(_largest(mask), 0.0002 * mask.size))
    for _ in range(2):
        mended = mask.copy()
        for x, y in points:
            # A piece may have the ground's colour.
            if not mask[int(y), int(x)]:
                cv2.circle(mended, (int(x), int(y)), round(PIECE / 2 * width), 1, -1)
        mended = cv2.morphologyEx(mended, cv2.MORPH_CLOSE, _disc(0.15 * width))
        mended = _without_specks(mended, SPECK * width**2, points, width**2)
        mended = cv2.morphologyEx(mended, cv2.MORPH_OPEN, _disc(0.3 * width))
        mended = _nearest_part(mended, points[0]) if points else _largest(mended)
        width = road_width(mended)
    return Pavement(mended, width, _depth(mended))


def left_out(pavement: Pavement, unlike: Singles) -> Point | None:
    """A place beside the roads that is not ground either: a darker stretch of road, perhaps."""
    usual = float(np.median(unlike[pavement.mask > 0]))
    gaps = cv2.distanceTransform(1 - pavement.mask, cv2.DIST_L2, 3)
    is_unexplained = (unlike > max(0.12 * usual, LEAST_DISTANCE)) & (gaps > 0)
    patches = cv2.morphologyEx(is_unexplained.view(np.uint8), cv2.MORPH_OPEN, _disc(max(0.55 * pavement.width, 7)))
    spots = np.argwhere((patches > 0) & (gaps < 0.15 * pavement.width + 1))
    return (float(spots[0, 1]), float(spots[0, 0])) if len(spots) else None


def no_roads() -> Unsure:
    reason = "no roads of one width were found on an even ground. Check --game, or crop the picture to the map."
    return Unsure(reason, is_specific=False)


def road_width(mask: Pixels) -> float:
    """Twice the usual depth along the middle of the roads."""
    depth = _depth(mask)
    ridge = depth[(depth >= cv2.dilate(depth, np.ones((3, 3), np.uint8)) - 0.3) & (depth > 1.5)]
    if not len(ridge) or depth.max() > WIDEST / 2 * max(mask.shape):
        raise no_roads()
    return 2 * float(np.median(ridge[ridge > 0.5 * np.quantile(ridge, 0.9)]))


def _depth(mask: Pixels) -> Singles:
    return cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 5)[1:-1, 1:-1]


def _disc(diameter: float) -> Pixels:
    side = int(diameter) | 1
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))


def _largest(mask: Pixels) -> Pixels:
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    if count < 2:
        raise no_roads()
    return (labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()).view(np.uint8)


def _nearest_part(mask: Pixels, point: Point) -> Pixels:
    labels, spots = ndimage.label(mask)[0], np.argwhere(mask)
    if not len(spots):
        raise no_roads()
    nearest = spots[np.abs(spots - point[::-1]).sum(axis=1).argmin()]
    return (labels == labels[tuple(nearest)]).view(np.uint8)


def _without_specks(mask: Pixels, area: float, points: Sequence[Point] = (), piece_area: float = 0) -> Pixels:
    """Fill the holes under `area`, and those under `piece_area` that lie at a point."""
    _, labels, stats, centres = cv2.connectedComponentsWithStats(1 - mask, connectivity=4)
    is_filled = stats[:, cv2.CC_STAT_AREA] < area
    for point in points:
        is_filled |= (stats[:, cv2.CC_STAT_AREA] < piece_area) & (((centres - point) ** 2).sum(axis=1) < piece_area / 4)
    return mask | is_filled[labels]
