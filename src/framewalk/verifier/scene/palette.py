"""The colours of one thing in the picture, and how far pixels have turned towards them."""

import itertools
import math
from typing import Self

import numpy as np

from framewalk.verifier.pixels import Singles, largest_channel
from framewalk.video import Pixels

MAIN_COLOURS = 4
APART = 50.0
BLEND_STEP = 25.0
MAX_MISFIT = 0.3
"""A pixel has turned a thing's colour if that explains all but this share of its change."""
_ONES = np.ones(3, np.float32)


class Palette:
    def __init__(self, pixels: Pixels, most: int, least_share: float = 0.0) -> None:
        """The `most` commonest colours of pixels (N, 3), N > 0, and their mean."""
        pixels = pixels[:: len(pixels) // 2048 + 1]
        bins = (pixels // 20) @ (1, 13, 169)
        used = np.flatnonzero(counts := np.bincount(bins))
        common = used[np.argsort(-counts[used], kind="stable")[:most]]
        common = common[counts[common] >= min(least_share * len(pixels), counts[common[0]])]
        sums = np.array([np.bincount(bins, channel)[common] for channel in pixels.T])
        self.colours: Singles = (sums / counts[common]).T.astype(np.float32, order="C")
        self.mean: Singles = pixels.mean(axis=0).astype(np.float32)
        self.spread = float(largest_channel(np.abs(pixels - self.mean)).mean())

    def with_blends(self) -> Self:
        """Add what is seen where two of the main colours meet."""
        main: list[Singles] = []
        for colour in self.colours:
            if len(main) < MAIN_COLOURS and all(math.dist(colour, other) > APART for other in main):
                main.append(colour)
        pairs = itertools.combinations(main, 2)
        blends = (np.linspace(a, b, round(math.dist(a, b) / BLEND_STEP) + 1)[1:-1] for a, b in pairs)
        self.colours = np.vstack([self.colours, *blends], dtype=np.float32)
        return self

    def nearest(self, pixels: Singles) -> Singles:
        """(N, 3) -> (N, 3)."""
        return self.colours[(pixels @ (2 * self.colours.T) - (self.colours**2).sum(axis=1)).argmax(axis=1)]

    def distance(self, pixels: Singles) -> Singles:
        """(N, 3) -> (N,)."""
        return lengths(pixels - self.nearest(pixels))

    def blend(self, seen: Singles, ground: Singles, least: float, most: float) -> Singles:
        """The nearest to each pixel (N, 3) of ground + a (colour - ground), for a in least..most."""
        colours, change = np.concatenate([self.colours, self.mean[None]]), seen - ground
        along = change @ colours.T - dots(change, ground)[:, None]
        spans = dots(colours, colours) - 2 * ground @ colours.T + dots(ground, ground)[:, None] + 1
        opacities = np.minimum(np.maximum(along / spans, least), most)
        best = (opacities * (2 * along - opacities * spans)).argmax(axis=1)
        return ground + opacities[np.arange(len(best)), best, None] * (colours[best] - ground)


def dots(first: Singles, second: Singles) -> Singles:
    return (first * second) @ _ONES


def lengths(vectors: Singles) -> Singles:
    return np.sqrt(dots(vectors, vectors))
