"""What a level's picture says of its videos: the colours of its parts, and how much change is too much."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self, TypeVar

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from framewalk.puzzles import Level
from framewalk.puzzles.board import Floats
from framewalk.verifier.camera.fitting import Fitter
from framewalk.verifier.camera.view import View
from framewalk.verifier.pixels import Ints, Mask, Singles, box_around, difference, largest_channel
from framewalk.verifier.scene import ground
from framewalk.verifier.scene.barriers import Barriers
from framewalk.verifier.scene.copies import Hue, Pattern, patterns_of
from framewalk.verifier.scene.palette import Palette
from framewalk.verifier.scene.piece import Piece
from framewalk.verifier.scene.traces import Traces
from framewalk.verifier.settings import Tolerances
from framewalk.video import Pixels, halve

PATCH = 0.6
"""Change is averaged over squares of this many cells."""
PATCH_SAMPLES = 3
CONTRAST_RANGE = (20.0, 80.0)
UNKNOWN_CONTRAST = 50.0
COPY_CONTRAST = 0.35
LEAST_CHANGE = 4.0
NOISE_ALLOWANCE = 1.5
"""Each threshold rises by this many times a frame's noise."""
MARK_RANGE = (12.0, 22.0)
"""A single pixel is marked if it has changed by this much: less in a scene of less contrast."""
LEAST_SPECK = 0.02
"""In cells, as an area; and never under FEWEST_PIXELS."""
FEWEST_PIXELS = 4
SWAYING_CELL = 8
"""In pixels. In a smaller cell, a shift by one pixel is no small thing."""
SWAY = 2.5
DETAIL_ALLOWANCE = 0.5
"""Compression and resampling disturb edges and fine texture by up to this share of their detail."""

Noise = TypeVar("Noise", float, Floats)


class Scene:
    """What follows from the level, its picture and the framing, and so is shared by a group of videos."""

    def __init__(
        self,
        level: Level,
        view: View,
        tolerances: Tolerances,
        picture: Pixels,
        background: Pixels,
        pieces: Sequence[Piece] = (),
        unknowns: Sequence[ground.Unknown] = (),
    ) -> None:
        """The picture, and the background that it has without its pieces, are at the view's working size."""
        self.level, self.view, self.tolerances = level, view, tolerances
        self.picture, self.background, self.pieces, self.unknowns = picture, background, pieces, unknowns
        self.fitter = Fitter(self.background, view.cell, tolerances.max_gain)
        least_contrast = min((piece.sprite.contrast for piece in self.pieces), default=255)
        self.faintest = max(COPY_CONTRAST * least_contrast, LEAST_CHANGE)
        """The least change of a pixel that a small copy of a piece may make."""
        self.least_speck = max(LEAST_SPECK * float(view.cell.prod()), FEWEST_PIXELS)
        self.may_sway = bool(view.cell.min() >= SWAYING_CELL)
        self.stride = 2 if view.cell.min() >= 2 * PATCH_SAMPLES / PATCH else 1
        """Pixels between neighbouring patches."""
        self._patch = np.maximum(np.rint(PATCH * view.cell / self.stride), 1).astype(int)
        self.threshold = tolerances.scene_change * float(np.clip(self._contrast(), *CONTRAST_RANGE))
        detail = difference(self.background[None], cv2.GaussianBlur(self.background, (3, 3), 0))
        [self.allowance] = DETAIL_ALLOWANCE * self._patch_means(detail)
        """How much each patch may differ from the background before that counts at all, (H', W')."""

    @classmethod
    def without_pieces(cls, level: Level, view: View, tolerances: Tolerances, reduced: Pixels) -> Self:
        """All of the reduced picture is ground."""
        return cls(level, view, tolerances, reduced, reduced)

    @classmethod
    def with_pieces(cls, level: Level, view: View, tolerances: Tolerances, picture: Pixels) -> Self:
        """Take the level's first picture apart."""
        reduced, unknowns = view.reduce_picture(picture), list[ground.Unknown]()
        laid, is_sure = ground.lay_tiles(level, picture)
        background = view.reduce_picture(laid) if any(is_sure) else reduced
        if unsure := [node for node, known in zip(level.start, is_sure, strict=True) if not known]:
            background, unknowns = ground.paint_out(level, background, view.cell, unsure)
        size, core = level.piece_size * view.cell, level.piece_core * view.cell / 2
        pieces = [Piece(reduced, background, level.board.nodes[node] * view.cell, size, core) for node in level.start]
        return cls(level, view, tolerances, reduced, background, pieces, unknowns)

    def _contrast(self) -> float:
        """How little an obstacle or the goal differs from the ground: the least change that must be caught."""
        level, cell = self.level, self.view.cell
        if not len(centres := ground.open_ground(level)):
            return UNKNOWN_CONTRAST
        if not len(level.blocked_ground):
            size = min(level.piece_size, 1) * cell
            floor = ground.median(ground.patches(self.picture, centres, size, cell))
            goal_gaps = difference(ground.patches(self.picture, level.goal_marker[None], size, cell), floor)
            return min(float(self._patch_means(goal_gaps).max()), UNKNOWN_CONTRAST)
        floor = ground.median(ground.patches(self.picture, centres, cell, cell))
        wall = ground.median(ground.patches(self.picture, level.blocked_ground, cell, cell))
        [goal] = ground.patches(self.picture, level.goal_marker[None], cell, cell)
        others = np.stack([wall] if level.goal in level.start else [wall, goal])
        return float(self._patch_means(difference(others, floor)).max(axis=(1, 2)).min())

    def around(self, centre: Floats, cells: float) -> tuple[slice, slice]:
        """The rows and columns of a square so many cells wide, at a position in pixels."""
        return box_around(centre, cells * self.view.cell, self.background).area

    def patch_level(self, noise: float) -> float:
        """The `excess` beyond which a patch has changed."""
        return self.threshold + NOISE_ALLOWANCE * noise

    def mark_level(self, noise: Noise) -> Noise:
        """The change beyond which a single pixel is marked."""
        return min(max(0.7 * self.threshold, MARK_RANGE[0]), MARK_RANGE[1]) + NOISE_ALLOWANCE * noise

    def has_faint_piece(self, noise: float) -> bool:
        """Whether a copy of some piece could change no pixel enough to mark it."""
        return self.faintest < self.mark_level(noise)

    def excess(self, changes: Pixels) -> Singles:
        """(N, H, W) -> how far each patch's mean is beyond its allowance, (N, rows, columns)."""
        means = self._patch_means(changes)
        means -= self.allowance
        return means

    def _patch_means(self, changes: Pixels) -> Singles:
        """(N, H, W) -> the mean of each whole patch, (N, rows, columns)."""
        count, height, width = changes.shape
        height, width, (across, down) = height // self.stride, width // self.stride, self._patch.tolist()
        stacked = changes[:, : height * self.stride, : width * self.stride].reshape(count * height * self.stride, -1)
        pixels = (halve(stacked) if self.stride == 2 else stacked).ravel().astype(np.uint16)
        # Adding shifted copies is quicker than a box filter, for so small a box.
        sums = _running_sums(_running_sums(pixels, across, 1), down, width).reshape(count, height, width)
        return sums[:, : height - down + 1, : width - across + 1] * np.float32(1 / (across * down))

    def patch_centres(self, patches: Ints) -> Ints:
        """From (column, row) of patches (..., 2) to pixels."""
        return self.stride * patches + self.stride * self._patch // 2

    def patches_at(self, points: Floats | Ints) -> Ints:
        """From pixels (..., 2) to (column, row) of the nearest patches."""
        nearest = np.rint(points / self.stride - self._patch / 2).astype(np.intp)
        return np.minimum(np.maximum(nearest, 0), np.subtract(self.allowance.shape[::-1], 1))

    def unexplained(self, frames: Pixels) -> Pixels:
        """How far each pixel (N, H, W) is from the background, or from any ground that a piece may have hidden."""
        gaps = difference(frames, self.background)
        for unknown in self.unknowns:
            area = unknown.box.area
            which = np.flatnonzero(
                gaps[:, *area].max(axis=(1, 2)) > min(self.tolerances.fidelity_threshold, self.faintest)
            )
            if len(which):
                seen = frames[which, *area]
                allowed = unknown.nearest(seen, self.background[area])
                gaps[which, *area] = largest_channel(np.maximum(seen, allowed) - np.minimum(seen, allowed))
        return gaps

    def ground_in(self, frame: Pixels) -> Pixels:
        """The background, with what the pieces hid taken to be the allowed ground that is most like the frame."""
        background = self.background.copy() if self.unknowns else self.background
        for unknown in self.unknowns:
            area = unknown.box.area
            [background[area]] = unknown.nearest(frame[area][None], background[area])
        return background

    def marks(self, frame: Pixels, changes: Pixels, level: float) -> Ints:
        """Flat indices of the pixels that are `level` outside the background's colours within a pixel of them."""
        where = np.flatnonzero(changes > int(level))
        seen, lowest, highest = (p.reshape(-1, 3).take(where, axis=0).astype(np.int16) for p in (frame, *self._range))
        red, green, blue = (np.maximum(seen - highest, lowest - seen) > int(level)).T
        return where[red | green | blue]

    def faint_marks(self, changes: Pixels, allowance: ArrayLike = 0) -> Mask:
        """A piece that hardly stands out is looked for on the ways (H, W), as finely as the rest of them is clean."""
        rest, sway = (np.quantile(values[self.is_way][::3], 0.85) for values in (changes, changes / self._slopes))
        least = np.maximum(np.add(max(self.faintest, 3 * rest + 2), allowance), SWAY * sway * self._slopes)
        return self.is_way & (changes > least)

    @cached_property
    def _range(self) -> tuple[Pixels, Pixels]:
        around = np.ones((3, 3) if self.may_sway else (1, 1), np.uint8)
        return cv2.erode(self.background, around), cv2.dilate(self.background, around)

    @cached_property
    def _slopes(self) -> Singles:
        """About how much each pixel (H, W) changes if the picture shifts by one."""
        lowest, highest = self._range
        return (highest - lowest).max(axis=2).astype(np.float32) / 2 + 2

    @cached_property
    def start_patterns(self) -> dict[int, list[Pattern]]:
        """For each piece that has the colours of its ground, and so can hide a copy on its start."""
        hidden = {number for number, piece in enumerate(self.pieces) if piece.sprite.contrast < ground.FOREIGN}
        for unknown in self.unknowns:
            colours = self.pieces[unknown.piece].sprite.colours.colours
            if unknown.hides_goal or np.median(unknown.on_way.distance(colours)) < 2 * ground.FOREIGN:
                hidden.add(unknown.piece)
        return {number: patterns_of(self.pieces[number], self.background) for number in sorted(hidden)}

    @cached_property
    def start_hues(self) -> dict[int, Hue]:
        """For each piece that starts on unknown ground, and can be told from that by its colour."""
        hues = {unknown.piece: Hue(self.pieces[unknown.piece], unknown, self.picture) for unknown in self.unknowns}
        return {number: hue for number, hue in hues.items() if hue.is_telling}

    def unknown_under(self, number: int) -> ground.Unknown | None:
        """None if the ground under that piece's start is known."""
        return next((unknown for unknown in self.unknowns if unknown.piece == number), None)

    def shows_copy(self, number: int, frame: Pixels, corners: Floats) -> bool:
        """Whether a piece's hue or pattern is on its start, at more than the strength of a trail.

        `corners` (pieces, 2) are of the pieces themselves.
        """
        boxes = [piece.box_at(at) for piece, at in zip(self.pieces, corners, strict=True) if not np.isnan(at[0])]
        if number in self.start_hues and self.start_hues[number].is_in(frame, boxes):
            return True
        start = (self.unknown_under(number) or self.pieces[number]).box
        return any(pattern.is_in(frame[start.area]) for pattern in self.start_patterns.get(number, ()))

    @cached_property
    def barriers(self) -> Barriers:
        return Barriers(self.level.barriers, self.background, self.view.cell)

    @cached_property
    def traces(self) -> Traces:
        return Traces(self.level, self.background, self.view.cell)

    @cached_property
    def is_way(self) -> Mask:
        return ground.ways(self.level, self.view.cell, self.background.shape)

    @cached_property
    def is_blocked(self) -> Mask:
        return ~ground.ways(self.level, self.view.cell, self.background.shape, reach=0.55)

    @cached_property
    def floor_colours(self) -> Palette:
        is_floor, cell = self.is_way.copy(), self.view.cell
        is_floor[self.around(self.level.goal_marker * cell, 1.2)] = False
        return Palette(self.background[is_floor if is_floor.any() else self.is_way], 8, least_share=0.04)

    @cached_property
    def goal_colours(self) -> Palette | None:
        """None if the picture does not show the goal."""
        cell = self.view.cell
        size = 0.8 if self.level.is_tiled else 0.55
        marker = self.background[self.around(self.level.goal_marker * cell, size)]
        gaps = self.floor_colours.distance(marker.reshape(-1, 3).astype(np.float32))
        is_own = gaps > max(ground.FOREIGN, 0.5 * gaps.max())
        if self.level.goal in self.level.start or not is_own.any():
            return None
        colours = marker.reshape(-1, 3)[is_own]
        if self.level.pieces_float:  # the grey of a cube or a ladder before the goal is not the goal's
            colours = colours[np.ptp(colours, axis=1) >= 0.4 * np.ptp(colours, axis=1).max()]
        return Palette(colours, 6, least_share=0.08)

    @cached_property
    def goal_area(self) -> float:
        """How much of a cell the goal's mark takes."""
        cell = self.view.cell
        marker = self.background[self.around(self.level.goal_marker * cell, min(self.level.piece_size, 1))].reshape(
            -1, 3
        )
        if self.goal_colours is None:
            return 0.0
        from_goal, from_floor = (c.distance(marker.astype(np.float32)) for c in (self.goal_colours, self.floor_colours))
        return float(np.count_nonzero(from_goal < from_floor) / cell.prod())

    @cached_property
    def wall_colours(self) -> Palette | None:
        return Palette(self.background[self.is_blocked], 8, least_share=0.04) if self.is_blocked.any() else None


def _running_sums(values: NDArray[np.uint16], count: int, step: int) -> NDArray[np.uint16]:
    sums = values.copy()
    for shift in range(step, count * step, step):
        sums[:-shift] += values[shift:]
    return sums
