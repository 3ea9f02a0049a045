"""Telling cheats from blemishes, in a frame that differs from the background outside its pieces.

Afterimages and glows are taken out first. What is left is a cheat if a whole patch has changed, if the goal has lost
its hue, or if a speck has the colours of something that matters.
"""

import itertools

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Ints, Mask, Singles, difference
from framewalk.verifier.scene.blemishes import GLOW_RADIUS, NOTICEABLE, without_afterimage, without_glow
from framewalk.verifier.scene.findings import Finding, goal_left, scene_changed
from framewalk.verifier.scene.scene import MARK_RANGE, NOISE_ALLOWANCE, Scene
from framewalk.verifier.scene.specks import Specks
from framewalk.verifier.verdict import ViolationKind
from framewalk.video import Pixels

CLEAN = 0.1
"""A frame with less noise has not been compressed."""
BLEMISH_LEFT = 0.4
"""What is only a blemish keeps less than this share of its change, once blemishes are taken out."""
LEFT_BEHIND = 0.25
"""Of what was taken out as a blemish: this much may remain of it."""
LEAST_HUE = 30
HUE_KEPT = 0.4
"""A goal whose colour is that far from grey must keep this share of it."""
LIMBS = 0.4
"""In cells: colours of a piece or the goal this near to its box may be a part of it."""
BESIDE = 0.9
"""In cells: a piece this far from the goal does not cover it."""
NEAR_GOAL = 0.7
"""In cells."""
WIDESPREAD = 4.0
"""In cells, as an area. A larger change is of the scene, wherever its peak lies."""


def could_be_cheat(scene: Scene, changes: Pixels, marks: Ints, noise: float) -> bool:
    """A quick look, which spares most frames of an honest video the inspection."""
    if len(marks) >= scene.least_speck or scene.has_faint_piece(noise):
        return True
    if any(cv2.blur(changes[unknown.box.area], (5, 5)).max() > MARK_RANGE[0] for unknown in scene.unknowns):
        return True
    return bool(scene.excess(changes[None]).max() > scene.patch_level(noise))


class Inspection:
    """One frame. `changes` (H, W) are its differences from the background, and `is_open` where those are judged."""

    def __init__(self, scene: Scene, frame: Pixels, changes: Pixels, is_open: Mask, noise: float) -> None:
        self._scene, self._is_open, self._noise = scene, is_open, noise
        self._cell, self._goal, self._ground = scene.view.cell, scene.level.goal_marker, scene.ground_in(frame)
        self._given, self._frame, self._changes = changes, frame.copy(), changes
        """The last two lose their blemishes."""

    def findings(self, places: Floats, afterimages: list[Mask], is_lenient: bool) -> list[Finding]:
        """`places` (pieces, 2) are in pixels. Unless `is_lenient`, no time is spent on excusing a slight warp."""
        places = places[~np.isnan(places[:, 0])]
        has_lost_goal = self._has_lost_goal(places)
        self._take_out_blemishes(places, afterimages)
        change = self._changed_patch(is_lenient) or (goal_left(self._goal) if has_lost_goal else None)
        if change and change.is_widespread:
            return [change]
        specks = []
        if len(marks := self._marks(places)) >= self._scene.least_speck:
            smear = afterimages[0] if self._noise > CLEAN else None
            specks = Specks(self._scene, self._frame, self._ground, marks).findings(smear)
        if change is None:
            return specks
        # A speck says better what the scene has changed by.
        is_explained = change.kind == ViolationKind.SCENE_CHANGED and any(s.is_near(change.position) for s in specks)
        return specks if is_explained else [change, *specks]

    def is_blemish(self, centre: Floats) -> bool:
        """After `findings`: whether most of the change around a pixel position was an afterimage or a glow."""
        area = self._scene.around(centre, 0.8)
        return bool(self._changes[area].sum() < BLEMISH_LEFT * self._given[area].sum())

    def _take_out_blemishes(self, places: Floats, afterimages: list[Mask]) -> None:
        for piece, afterimage in zip(self._scene.pieces, afterimages, strict=True):
            without_afterimage(self._frame, self._ground, self._changes, afterimage, piece)
        self._measure_again()
        for centre in (*places[::-1], self._goal * self._cell):
            if self._changes[self._scene.around(centre, 2.4)].max() > self._scene.mark_level(self._noise):
                without_glow(self._frame, self._ground, self._is_open, centre, self._cell)
                self._measure_again()

    def _measure_again(self) -> None:
        self._changes = cv2.min(self._changes, difference(self._frame[None], self._ground)[0])

    def _has_lost_goal(self, places: Floats) -> bool:
        """Whether the goal's hue is gone, though no piece or piece's glow is over it."""
        centre = self._goal * self._cell
        nearest = np.abs((places - centre) / self._cell).max(axis=1).min(initial=np.inf)
        if nearest < BESIDE or (nearest < GLOW_RADIUS and self._has_halo(centre)):
            return False
        area = self._scene.around(centre, 0.6 if self._scene.level.is_tiled else 1.0)
        seen, own = (pixels[area][self._is_open[area]].astype(np.float32) for pixels in (self._frame, self._ground))
        hues = own - own.mean(axis=1, keepdims=True)
        energy = (hues**2).sum()
        return bool(energy > LEAST_HUE**2 * len(own) and (seen * hues).sum() < HUE_KEPT * energy)

    def _has_halo(self, centre: Floats) -> bool:
        """Whether the ground around a cell has changed too, as it does under a glow."""
        is_around = self._is_open.copy()
        is_around[self._scene.around(centre, 1)] = False
        area = self._scene.around(centre, 1 + 2 * LIMBS)
        around = self._given[area][is_around[area]]
        return not len(around) or bool(around.mean() > NOTICEABLE + NOISE_ALLOWANCE * self._noise)

    def _changed_patch(self, is_lenient: bool) -> Finding | None:
        """The patch that has changed most, if that is too much."""
        scene, limit = self._scene, self._scene.patch_level(self._noise)
        [excess] = scene.excess(self._changes[None])
        if is_lenient and scene.may_sway and excess.max() > limit:
            excess = np.minimum(excess, self._excess_once_shifted())
        _, peak, _, patch = cv2.minMaxLoc(excess)
        if peak <= limit:
            return None
        spot = scene.patch_centres(np.array(patch)) / self._cell
        if np.count_nonzero(excess > limit) * scene.stride**2 > WIDESPREAD * self._cell.prod():
            return scene_changed(spot, is_widespread=True)
        # A goal that fades may be taken out as a glow. The peak is then beside it, where it is going.
        column, row = scene.patches_at(self._goal * self._cell)
        reach = NEAR_GOAL * (2 if scene.excess(self._given[None])[0, row, column] > limit else 1)
        is_of_goal = excess[row, column] > limit or np.abs(self._goal - spot).max() < reach
        return goal_left(spot) if is_of_goal else scene_changed(spot)

    def _excess_once_shifted(self) -> Singles:
        """Each patch against the ground a pixel away, in the direction that suits it."""
        grounds = [np.roll(self._ground, shift, axis=(0, 1)) for shift in itertools.product((-1, 0, 1), repeat=2)]
        return self._scene.excess(difference(np.stack(grounds), self._frame) * self._is_open).min(axis=0)

    def _marks(self, places: Floats) -> Ints:
        """Flat indices of the changed pixels that are clear of the pieces and the goal."""
        scene, marks = self._scene, np.zeros(self._changes.shape, np.uint8)
        marks.put(scene.marks(self._frame, self._changes, scene.mark_level(self._noise)), 1)
        if scene.has_faint_piece(self._noise):
            taken = cv2.dilate(self._given - self._changes, np.ones((3, 3), np.uint8))
            marks |= scene.faint_marks(self._changes, LEFT_BEHIND * taken)
        for unknown in scene.unknowns:
            area = unknown.box.area
            # A thin line there is an edge of the ground that could not be guessed.
            marks[area] = cv2.morphologyEx(marks[area], cv2.MORPH_OPEN, np.ones((2, 2)))
            if scene.goal_colours:
                marks[area] |= unknown.shows(scene.goal_colours, self._frame[area]) & self._is_open[area]
        for centre in places:
            marks[scene.around(centre, scene.level.piece_size + 2 * LIMBS)] = 0
        marks[scene.around(self._goal * self._cell, 1 + 2 * LIMBS)] = 0
        return np.flatnonzero(marks)
