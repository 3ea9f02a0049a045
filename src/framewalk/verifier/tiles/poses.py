"""Which legal arrangement of the tiles a frame is most like: all at rest, or one on its way into the blank."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from framewalk.puzzles import Level, State
from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Mask, Singles, largest_channel
from framewalk.verifier.scene.blemishes import FAINT
from framewalk.verifier.scene.ground import FOREIGN
from framewalk.verifier.scene.palette import Palette
from framewalk.verifier.tiles.grid import Grid
from framewalk.video import Pixels, resize

COARSE = 12
"""In pixels a cell: enough to see where the tiles are."""
STEPS = 24
SHARES = np.arange(1, STEPS) / STEPS
COMMITTED = 0.65
"""A tile that has come this far has moved. One that goes back before that has only wobbled."""
PATCH = 0.34
LEAST_CONTRAST = 35.0
MOTION_BLUR = 1.4


@dataclass(frozen=True)
class Pose:
    """The tile on the cell `toward` has come a `share` of the way into the blank."""

    state: State
    toward: int | None = None
    share: float = 0.0

    def places(self, level: Level) -> Floats:
        """Of the blank and of each tile, (pieces, 2) in cells."""
        here = level.board.nodes[list(self.state)]
        after = None if self.toward is None else level.step(self.state, self.toward)
        return here if after is None else here + self.share * (level.board.nodes[list(after)] - here)

    def settled(self, level: Level, beyond: float = COMMITTED) -> "Pose":
        """The same, told from the state after the move if the tile has come that far."""
        if self.toward is None or self.share <= beyond:
            return self
        return Pose(level.step(self.state, self.toward) or self.state, self.state[0], 1 - self.share)


class Poser:
    """Arrangements are drawn from the cells of the level's picture. Frames come as coarse cells, (cells, s, s, 3)."""

    def __init__(self, level: Level, grid: Grid, picture: Pixels) -> None:
        self._level, self._grid, board = level, grid, grid.straighten(picture)
        self.side = min(COARSE, grid.side)
        self._fine = grid.cells(board, grid.side)[list(level.start)]
        self._looks = grid.glance(picture[None], self.side)[0, list(level.start)]
        self._drawn = grid.cells(board, 2 * STEPS)[list(level.start)]
        gaps = np.abs(self._drawn[1:].astype(np.float32) - self._drawn[0]).max(axis=3)
        self._contrast = float(np.median(np.maximum(np.median(gaps, axis=(1, 2)), LEAST_CONTRAST)))
        is_tile = gaps.mean(axis=0) > 0.4 * np.median(gaps.mean(axis=0))
        left, top, width, height = cv2.boundingRect(
            np.outer(*(is_tile.mean(axis=a) > 0.5 for a in (1, 0))).view(np.uint8)
        )
        self._body = slice(top, top + height), slice(left, left + width)
        self._slides: dict[tuple[int, int], Singles] = {}

    def at_rest(self, state: State) -> Pixels:
        """The straightened board."""
        return self._grid.join(self._fine[np.argsort(state)])

    def _slide(self, tile: int, step: int) -> Singles:
        """The blank's cell and that `step` cells on, as the tile leaves that one: (shares, 2, s, s, 3)."""
        if (tile, step) not in self._slides:
            side, axis, (rows, columns) = 2 * STEPS, int(abs(step) == 1), self._body
            strips = np.stack([np.concatenate([self._drawn[0]] * 2, axis=axis)] * len(SHARES))
            for strip, share in zip(strips, SHARES if step < 0 else 1 - SHARES, strict=True):
                offset = round(share * side)
                (strip[:, offset:] if axis else strip[offset:])[rows, columns] = self._drawn[tile][rows, columns]
            halves = np.stack(np.split(strips, 2, axis=1 + axis)[:: np.sign(step)], axis=1)
            small = resize(halves.reshape(-1, side, 3), self.side, 2 * len(SHARES) * self.side)
            self._slides[tile, step] = small.reshape(len(SHARES), 2, self.side, self.side, 3).astype(np.float32)
        return self._slides[tile, step]

    def costs(self, cells: Singles, weights: Singles) -> Singles:
        """The squared difference between each cell and each piece at rest, (cells, pieces)."""
        return _squared_gaps(*(part.reshape(len(cells), -1) for part in (cells, weights, self._looks)))

    def _walks(self, route: tuple[int, ...], state: State, moves: int) -> Iterator[tuple[tuple[int, ...], State]]:
        yield route, state
        for cell in self._level.board.neighbours[state[0]] if moves else ():
            if cell not in route[-2:]:
                yield from self._walks((*route, cell), self._level.step(state, cell) or state, moves - 1)

    def nearest(self, cells: Singles, weights: Singles, last: Pose, max_step: float) -> tuple[list[int], Pose]:
        """Of the poses within `max_step` of the last: the blank's steps to the likeliest, and that pose."""
        costs = self.costs(cells, weights).tolist()
        least, best = np.inf, (list[int](), last)

        def is_near(first: int | None, moves: Floats | float) -> Mask:
            return np.abs(moves + (-last.share if first == last.toward else last.share)) <= max_step + 1e-6

        for route, state in self._walks((last.state[0],), last.state, min(int(max_step + last.share), 4)):
            own, blank, steps = [costs[cell][piece] for piece, cell in enumerate(state)], state[0], list(route[1:])
            if (resting := sum(own)) < least and (not steps or is_near(steps[0], len(steps))):
                least, best = resting, (steps, Pose(state))
            for cell in self._level.board.neighbours[blank]:
                tile = state.index(cell)
                others = resting - own[0] - own[tile]
                if others < least and cell not in route[-2:]:
                    seen, trust = (part.take([blank, cell], axis=0).reshape(1, -1) for part in (cells, weights))
                    looks = self._slide(tile, cell - blank).reshape(len(SHARES), -1)
                    sliding = others + _squared_gaps(seen, trust, looks)[0]
                    sliding[~is_near([*steps, cell][0], len(steps) + SHARES)] = np.inf
                    if sliding.min() < least:
                        least, best = sliding.min(), (steps, Pose(state, cell, float(SHARES[sliding.argmin()])))
        return best

    def draw(self, pose: Pose) -> Singles:
        cells = self._looks[np.argsort(pose.state)]
        if pose.toward is not None:
            slide = self._slide(pose.state.index(pose.toward), pose.toward - pose.state[0])
            cells[[pose.state[0], pose.toward]] = slide[round(pose.share * STEPS) - 1]
        return cells

    def misfits(self, cells: Singles, weights: Singles, pose: Pose) -> Floats:
        """Each cell's most changed patch, as a share of the difference between a tile and the blank, (cells,)."""
        misfits = self.changes(cells - self.draw(pose), weights)
        if pose.toward is not None:
            misfits[[pose.state[0], pose.toward]] /= MOTION_BLUR
        return misfits

    def without_afterimage(self, cells: Singles, weights: Singles, pose: Pose, earlier: Iterable[Pose]) -> Singles:
        """The cells, less the faint share of an earlier pose that explains most of their change."""
        drawn = self.draw(pose)
        ghosts = np.stack([self.draw(other) - drawn for other in earlier])
        flat, change = (ghosts * weights).reshape(len(ghosts), -1), (cells - drawn).ravel()
        overlaps, energies = flat @ change, (flat * flat).sum(axis=1) + 1
        opacities = (overlaps / energies).clip(0, FAINT)
        best = (opacities * (2 * overlaps - opacities * energies)).argmax()
        return cells - opacities[best] * ghosts[best]

    def misfits_of(self, cells: Singles, weights: Singles, pieces: list[int]) -> Floats:
        """The same for any piece at rest on each cell."""
        return self.changes(cells - self._looks[pieces], weights)

    def has_own_colours(self, cells: Singles) -> bool:
        """Whether the cells show nothing but the colours of tiles and board, and blends of them."""
        palette = Palette(self._looks.reshape(-1, 3).astype(np.uint8), 32).with_blends()
        return bool((palette.distance(cells.reshape(-1, 3)) > FOREIGN).mean() < 0.05)

    def changes(self, gaps: Singles, weights: Singles) -> Floats:
        patch = max(round(PATCH * self.side), 1)
        stacked = largest_channel(np.abs(gaps) * weights).reshape(-1, self.side)
        means = cv2.blur(stacked, (patch, patch), anchor=(0, 0)).reshape(len(gaps), self.side, self.side)
        inside = self.side - patch + 1
        return means[:, :inside, :inside].max(axis=(1, 2)) / self._contrast


def _squared_gaps(seen: Singles, weights: Singles, looks: Singles) -> Singles:
    """The sum of weights (seen - look)^2, for each row of `seen` and `weights` (N, D) and of `looks` (M, D): (N, M)."""
    weighted = weights * seen
    return (weighted * seen).sum(axis=1, keepdims=True) - 2 * weighted @ looks.T + weights @ (looks * looks).T
