"""Following points of the scene through a series of views."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
from scipy.sparse import coo_array, csgraph

from framewalk.navigation.metrics import Floats
from framewalk.video import Pixels

FEATURES = 1200
GAPS = (1, 2, 4)
"""Each view is matched with those this far on."""
RATIO, SURE_RATIO = 0.8, 0.7
FEWEST_MATCHES = 12
EPIPOLAR_PIXELS = 1.5


def find_tracks(views: Sequence[Pixels]) -> Floats:
    """Where each point is in each view, (views, points, 2) in pixels, and NaN where it is not seen."""
    places, looks = _detect(views)
    starts = np.cumsum([0, *map(len, places)])
    links = [np.empty((0, 2), int)]
    for first, second in ((first, first + gap) for gap in GAPS for first in range(len(views) - gap)):
        if min(len(places[first]), len(places[second])) >= FEWEST_MATCHES:
            pairs = _match(looks[first], looks[second], places[first], places[second])
            links.append(pairs + starts[[first, second]])
    if not len(edges := np.concatenate(links)):
        return np.empty((len(views), 0, 2))
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(starts[-1],) * 2)
    count, point_of = csgraph.connected_components(graph, directed=False)
    view_of = np.repeat(np.arange(len(views)), np.diff(starts))
    tracks, sightings = np.full((len(views), count, 2), np.nan), np.zeros((len(views), count), int)
    tracks[view_of, point_of] = np.concatenate(places)
    np.add.at(sightings, (view_of, point_of), 1)
    # A point that is seen twice in one view was matched wrongly somewhere.
    return tracks[:, (sightings.sum(axis=0) >= 2) & (sightings.max(axis=0) == 1)]


def misfit(views: Sequence[Pixels]) -> float:
    """In pixels: how far the matches of one view with the next lie off any camera motion. In a rigid scene it is noise.

    It is the 70th percentile of their distances from the epipolar lines, and the median over the pairs of views.
    """
    (places, looks), misfits = _detect(views), []
    for first, second in pairwise(range(len(views))):
        if min(len(places[first]), len(places[second])) < 2 * FEWEST_MATCHES:
            continue
        pairs = _nearest(looks[first], looks[second], SURE_RATIO)
        a, b = places[first][pairs[:, 0]], places[second][pairs[:, 1]]
        if len(pairs) >= 2 * FEWEST_MATCHES and (motion := cv2.findFundamentalMat(a, b, cv2.FM_LMEDS)[0]) is not None:
            lines = cv2.computeCorrespondEpilines(a, 1, motion[:3])[:, 0]
            misfits.append(np.percentile(abs((lines[:, :2] * b).sum(axis=1) + lines[:, 2]), 70))
    return float(np.median(misfits or 0))


def _detect(views: Sequence[Pixels]) -> tuple[list[Floats], list[np.ndarray]]:
    """For each view: its features' places (N, 2), and their descriptors."""
    detector = cv2.SIFT.create(FEATURES, contrastThreshold=0.015, enable_precise_upscale=True)
    found = [detector.detectAndCompute(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY), None) for view in views]
    return [np.array([key.pt for key in keys]).reshape(-1, 2) for keys, _ in found], [looks for _, looks in found]


def _nearest(first: np.ndarray, second: np.ndarray, ratio: float) -> np.ndarray:
    """Pairs of indices (N, 2) of descriptors that are each other's nearest, and clearly so."""
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    rows, nearest = np.arange(len(first)), squares.argmin(axis=1)
    best, is_mutual = squares[rows, nearest], squares.argmin(axis=0)[nearest] == rows
    squares[rows, nearest] = np.inf
    return np.stack([rows, nearest], axis=1)[is_mutual & (best < ratio**2 * squares.min(axis=1))]


def _match(first: np.ndarray, second: np.ndarray, here: Floats, there: Floats) -> np.ndarray:
    """Those of the nearest pairs that agree with one camera motion."""
    pairs = _nearest(first, second, RATIO)
    if len(pairs) < FEWEST_MATCHES:
        return pairs[:0]
    a, b = here[pairs[:, 0]], there[pairs[:, 1]]
    is_still = np.linalg.norm(a - b, axis=1) < EPIPOLAR_PIXELS
    if is_still.mean() > 0.8:  # without motion there is no epipolar geometry to check
        return pairs[is_still]
    _, agrees = cv2.findFundamentalMat(a, b, cv2.FM_RANSAC, EPIPOLAR_PIXELS, 0.999)
    return pairs[agrees[:, 0] > 0] if agrees is not None and agrees.sum() >= FEWEST_MATCHES else pairs[:0]
