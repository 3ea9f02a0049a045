"""Telling cheats from blemishes, in a frame that differs from the background outside its pieces."""

import itertools
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Box, Ints, Mask, Singles, box_around, difference
from framewalk.verifier.scene.blemishes import GLOW_RADIUS, without_afterimage, without_glow
from framewalk.verifier.scene.ground import FOREIGN
from framewalk.verifier.scene.palette import Palette, lengths
from framewalk.verifier.scene.scene import Scene
from framewalk.verifier.verdict import Violation, ViolationKind
from framewalk.video import Pixels

NOISE_ALLOWANCE = 1.5
CLEAN = 0.1
"""A frame with less noise has not been compressed."""
MARK_RANGE = (12.0, 22.0)
"""A single pixel is marked if it has changed by this much: less in a scene of less contrast."""
OPAQUE = 0.5
MAX_MISFIT = 0.3
"""A pixel has turned a thing's colour if that explains all but this share of its change."""
TIE = 0.08
LEAST_SPECK = 0.02
"""In cells, as an area; and never under FEWEST_PIXELS."""
FEWEST_PIXELS = 4
LIMBS = 0.4
"""In cells: colours of a piece this near to its box may be a part of it."""
BLEMISH_LEFT = 0.4
LEAST_SLIT = 0.4
MAX_BLOTS = 12
LEFT_BEHIND = 0.25
SWAY = 2.5
LEAST_HUE, HUE_KEPT = 30, 0.4
SHIFT_EXPLAINS = 0.35
NEAR_GOAL = 0.7
WIDESPREAD = 4.0
"""In cells. A change larger than this is of the scene, wherever its peak lies."""


@dataclass(frozen=True)
class Finding:
    kind: ViolationKind
    message: str
    position: Floats
    """(x, y) in cells."""
    is_widespread: bool = False

    def at(self, frame: int) -> Violation:
        x, y = self.position.tolist()
        return Violation(self.kind, frame, self.message, None if np.isnan(x) else (x, y))


NOWHERE = np.full(2, np.nan)
CAMERA_CUT = Finding(ViolationKind.CAMERA_MOVED, "the camera cuts, or moves too far", NOWHERE)


def mark_level(scene: Scene, noise: float) -> float:
    return min(max(0.7 * scene.threshold, MARK_RANGE[0]), MARK_RANGE[1]) + NOISE_ALLOWANCE * noise


def has_faint_piece(scene: Scene, noise: float) -> bool:
    """Whether a copy of some piece could change no pixel enough to mark it."""
    return scene.faintest < mark_level(scene, noise)


def faint_marks(scene: Scene, changes: Pixels, allowance: ArrayLike = 0) -> Mask:
    """A piece that hardly stands out is looked for as finely as the rest of the frame is clean."""
    rest = np.quantile(changes[scene.is_way][::3], 0.85)
    sway = np.quantile((changes / scene.slopes)[scene.is_way][::3], 0.85)
    least = np.maximum(np.add(max(scene.faintest, 3 * rest + 2), allowance), SWAY * sway * scene.slopes)
    return scene.is_way & (changes > least)


def least_speck(scene: Scene) -> float:
    return max(LEAST_SPECK * float(scene.view.cell.prod()), FEWEST_PIXELS)


def could_be_cheat(scene: Scene, changes: Pixels, marks: Ints, noise: float) -> bool:
    """A quick look, which spares most frames of an honest video the inspection."""
    if len(marks) >= least_speck(scene) or has_faint_piece(scene, noise):
        return True
    if any(cv2.blur(changes[unknown.box.area], (5, 5)).max() > MARK_RANGE[0] for unknown in scene.unknowns):
        return True
    return bool((scene.patch_means(changes[None]) - scene.allowance).max() > scene.threshold + NOISE_ALLOWANCE * noise)


class Inspection:
    """One frame. `changes` (H, W) are its differences from the background, and `is_open` where those are judged."""

    def __init__(self, scene: Scene, frame: Pixels, changes: Pixels, is_open: Mask, noise: float) -> None:
        self._scene, self._frame, self._changes, self._is_open = scene, frame.copy(), changes, is_open
        self._changes_before, self._is_noisy = changes, noise > CLEAN
        self._cell, self._ground = scene.view.cell, scene.ground_in(frame)
        self._limit, self._mark = scene.threshold + NOISE_ALLOWANCE * noise, mark_level(scene, noise)

    def findings(self, places: Floats, afterimages: list[Mask], is_lenient: bool) -> list[Finding]:
        """`places` (pieces, 2) are in pixels. Unless `is_lenient`, no time is spent on excusing a slight warp."""
        has_lost_goal = self._has_lost_goal(places)
        for piece, afterimage in zip(self._scene.pieces, afterimages, strict=True):
            without_afterimage(self._frame, self._ground, self._changes, afterimage, piece)
        self._measure_again()
        for centre in (*places[::-1], self._scene.level.goal_marker * self._cell):
            if not np.isnan(centre[0]) and self._changes[self._around(centre, 2.4).area].max() > self._mark:
                without_glow(self._frame, self._ground, self._is_open, centre, self._cell)
                self._measure_again()
        change = self._find_change(is_lenient)
        if has_lost_goal and not change:
            change = Finding(ViolationKind.GOAL_MOVED, "the goal leaves its place", self._scene.level.goal_marker)
        specks = [] if change and change.is_widespread else self._find_specks(places, afterimages[0])
        # A speck says what the change is of.
        if change and any(np.abs(speck.position - change.position).max() < 1 for speck in specks):
            change = change if change.kind == ViolationKind.GOAL_MOVED else None
        return [*filter(None, [change]), *specks]

    def is_blemish(self, centre: Floats) -> bool:
        """After `findings`: whether most of the change around a pixel position was an afterimage or a glow."""
        area = self._around(centre, 0.8).area
        return bool(self._changes[area].sum() < BLEMISH_LEFT * self._changes_before[area].sum())

    def _around(self, centre: Floats, cells: float) -> Box:
        return box_around(centre, cells * self._cell, self._frame)

    def _measure_again(self) -> None:
        self._changes = cv2.min(self._changes, difference(self._frame[None], self._ground)[0])

    def _has_lost_goal(self, places: Floats) -> bool:
        """Whether the goal's hue is gone while no piece is near, which no glow does."""
        centre = self._scene.level.goal_marker * self._cell
        if (np.abs((places - centre) / self._cell).max(axis=1) < GLOW_RADIUS).any():
            return False
        area = self._around(centre, 0.6 if self._scene.level.is_tiled else 1.0).area
        seen, own = (pixels[area][self._is_open[area]].astype(np.float32) for pixels in (self._frame, self._ground))
        hues = own - own.mean(axis=1, keepdims=True)
        energy = (hues**2).sum()
        return bool(energy > LEAST_HUE**2 * len(own) and (seen * hues).sum() < HUE_KEPT * energy)

    def _find_change(self, is_lenient: bool) -> Finding | None:
        """The patch that has changed most, if that is too much."""
        scene = self._scene
        [means] = scene.patch_means(self._changes[None])
        if is_lenient and self._cell.min() >= 8 and (means - scene.allowance).max() > self._limit:
            for shift in itertools.product((-1, 0, 1), repeat=2):
                shifted = difference(self._frame[None], np.roll(self._ground, shift, axis=(0, 1)))
                means = np.minimum(means, scene.patch_means(shifted * self._is_open)[0])
        excess = means - scene.allowance
        _, peak, _, patch = cv2.minMaxLoc(excess)
        if peak <= self._limit:
            return None
        spot, goal, over = (
            scene.patch_centres(np.array(patch)) / self._cell,
            scene.level.goal_marker,
            excess > self._limit,
        )
        if np.count_nonzero(over) * scene.stride**2 > WIDESPREAD * self._cell.prod():
            return Finding(ViolationKind.SCENE_CHANGED, "the scene changes", spot, is_widespread=True)
        column, row = scene.patches_at(goal * self._cell)
        at_goal = scene.patch_means(self._changes_before[None])[0, row, column] - scene.allowance[row, column]
        if (
            (at_goal > self._limit and np.abs(goal - spot).max() < 2 * NEAR_GOAL)
            or over[row, column]
            or np.abs(goal - spot).max() < NEAR_GOAL
        ):
            return Finding(ViolationKind.GOAL_MOVED, "the goal leaves its place", spot)
        return Finding(ViolationKind.SCENE_CHANGED, "the scene changes", spot)

    def _marks(self, places: Floats) -> Ints:
        """Flat indices of the changed pixels that are clear of the pieces and the goal."""
        scene, marks = self._scene, np.zeros(self._changes.shape, np.uint8)
        marks.ravel()[scene.marks(self._frame, self._changes, self._mark)] = 1
        if scene.faintest < self._mark:
            # What an afterimage or a glow has left behind is in proportion to what was taken out.
            taken = cv2.dilate(self._changes_before - self._changes, np.ones((3, 3), np.uint8))
            marks |= faint_marks(scene, self._changes, LEFT_BEHIND * taken)
        for unknown in scene.unknowns:  # a thin line there is an edge of the ground that could not be guessed
            marks[unknown.box.area] = cv2.morphologyEx(marks[unknown.box.area], cv2.MORPH_OPEN, np.ones((2, 2)))
            if scene.goal_colours:
                shows_goal = unknown.shows(scene.goal_colours, self._frame[unknown.box.area])
                marks[unknown.box.area] |= shows_goal & self._is_open[unknown.box.area]
        for centre in places[~np.isnan(places[:, 0])]:
            marks[self._around(centre, scene.level.piece_size + 2 * LIMBS).area] = 0
        marks[self._around(scene.level.goal_marker * self._cell, 1 + 2 * LIMBS).area] = 0
        return np.flatnonzero(marks)

    def _find_specks(self, places: Floats, afterimage: Mask) -> list[Finding]:
        """Changes too small for a patch, but in the colours of a piece or the goal, or of the floor in a wall."""
        scene, least = self._scene, least_speck(self._scene)
        if len(where := self._marks(places)) < least:
            return []
        seen, under = (pixels.reshape(-1, 3)[where].astype(np.float32) for pixels in (self._frame, self._ground))

        def misfit(colours: Palette | None) -> Singles:
            if colours is None:
                return np.full(len(where), np.inf, np.float32)
            return lengths(seen - colours.blend(seen, under, OPAQUE, 1.1)) / (lengths(seen - under) + 1)

        # Where a wall has become floor, that is what happened, whatever else has the floor's colour.
        as_floor = np.where(scene.floor_colours.distance(under) > FOREIGN, misfit(scene.floor_colours) - TIE, np.inf)
        misfits = np.stack([as_floor, *map(misfit, scene.token_colours)])
        claims = np.where(misfits.min(axis=0) < MAX_MISFIT, misfits.argmin(axis=0), -1)
        claims[(claims == 0) & ~scene.is_blocked.ravel()[where]] = -1
        names = [(ViolationKind.SCENE_CHANGED, "a way is opened"), (ViolationKind.GOAL_MOVED, "there is a second goal")]
        names += [(ViolationKind.AGENT_DUPLICATED, second(number)) for number in range(len(scene.pieces))]
        findings: list[Finding] = []
        for row, name in enumerate(names):
            own = claims == row
            # Compression smears the agent along its afterimage.
            area = least * (2 if row == 2 and self._is_noisy and afterimage.ravel()[where[own]].all() else 1)
            if own.sum() >= area and (spot := self._largest(where[own], area, is_slit=row == 0)) is not None:
                if row == 1 and findings and np.abs(findings[0].position - spot).max() < 1:
                    continue  # the goal has a few of the floor's colours
                as_scenery = misfit(scene.wall_colours)
                if row == 1:
                    as_scenery = np.minimum(as_scenery, misfit(scene.floor_colours))
                is_wall = row and (as_scenery < misfits[row] + TIE)[own].mean() > 0.7
                findings.append(Finding(*(ViolationKind.SCENE_CHANGED, "the scene changes") if is_wall else name, spot))
        return findings

    def _largest(self, pixels: Ints, least: float, is_slit: bool) -> Floats | None:
        """The centre, in cells, of the largest blot among flat indices of pixels, if one is large enough."""
        blots = np.zeros(self._changes.shape, np.uint8)
        blots.ravel()[pixels] = 1
        if is_slit:  # it may cross lines of the wall that had the floor's colour already
            blots = cv2.morphologyEx(blots, cv2.MORPH_CLOSE, np.ones((4, 4), np.uint8))
        _, _, stats, centres = cv2.connectedComponentsWithStats(blots)
        areas = stats[1:, cv2.CC_STAT_AREA] * ((stats[1:, 2:4] / self._cell).max(axis=1) >= LEAST_SLIT * is_slit)
        for blot in np.argsort(-areas)[:MAX_BLOTS].tolist():
            if areas[blot] >= least and not self._is_shifted(Box(*stats[1 + blot, :4].tolist())):
                return (centres[1 + blot] + 0.5) / self._cell
        return None

    def _is_shifted(self, box: Box) -> bool:
        """Whether the box shows only the ground from a pixel or two away, as where the picture sways."""
        if not (reach := min(int(self._cell.min() // 6), 2) * (self._cell.min() >= 8)):
            return False
        whole = Box.of(self._frame)
        box = box.grown(2).clipped(whole)
        seen, around = self._frame[box.area], self._ground[box.grown(reach).clipped(whole).area]
        x, y = cv2.minMaxLoc(cv2.matchTemplate(around, seen, cv2.TM_SQDIFF))[2]
        nearest = around[y : y + box.height, x : x + box.width].astype(np.float32)
        # What is left of the shift is under a pixel, and so is a multiple of the slopes.
        slopes = np.stack([slope.ravel() for slope in np.gradient(nearest, axis=(0, 1))], axis=1)
        rest = (seen - nearest).ravel()
        rest -= slopes @ np.linalg.solve(slopes.T @ slopes + np.eye(2), rest @ slopes).clip(-1, 1)
        return bool(rest @ rest < SHIFT_EXPLAINS * cv2.norm(seen, self._ground[box.area], cv2.NORM_L2SQR))


def second(piece: int) -> str:
    return f"there is a second {'box' if piece else 'agent'}"
