"""Changes too small to move a patch's mean, which matter for their colours: a piece's, the goal's or the floor's."""

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Box, Ints, Mask, Singles
from framewalk.verifier.scene.findings import Finding, scene_changed, second_goal, second_piece, way_opened
from framewalk.verifier.scene.ground import FOREIGN
from framewalk.verifier.scene.palette import MAX_MISFIT, Palette, lengths
from framewalk.verifier.scene.scene import Scene
from framewalk.video import Pixels

OPAQUE = 0.5
TIE = 0.08
"""Misfits this near are equal, and then the scenery is the likelier cause."""
MOSTLY = 0.7
LEAST_SLIT = 0.4
"""In cells: the length of the shortest opening in a wall."""
MAX_BLOTS = 12
SHIFT_EXPLAINS = 0.35
"""A blot is only shifted ground if a shift leaves less than this share of its squared change."""


class Specks:
    """A frame's marked pixels, as flat indices (n,). Each goes to the thing whose colours explain it best."""

    def __init__(self, scene: Scene, frame: Pixels, ground: Pixels, marks: Ints) -> None:
        self._scene, self._frame, self._ground, self._marks = scene, frame, ground, marks
        self._seen, self._under = (p.reshape(-1, 3).take(marks, axis=0).astype(np.float32) for p in (frame, ground))
        self._change = lengths(self._seen - self._under) + 1

    def findings(self, smear: Mask | None) -> list[Finding]:
        """`smear` (H, W) is where compression may have left bits of the agent. A copy there must be twice as large."""
        scene, least = self._scene, self._scene.least_speck
        as_floor, as_goal = self._misfits(scene.floor_colours), self._misfits(scene.goal_colours)
        as_pieces = [self._misfits(piece.sprite.colours) for piece in scene.pieces]
        as_opening = np.where(scene.floor_colours.distance(self._under) > FOREIGN, as_floor - TIE, np.inf)
        is_opening, is_goal, *are_pieces = _best_of([as_opening, as_goal, *as_pieces])

        findings = []
        if (opening := self._blot(is_opening & scene.is_blocked.take(self._marks), least, is_slit=True)) is not None:
            findings.append(way_opened(opening))
        # A goal has a few of the floor's colours, so an opening may pass for one as well.
        if (spot := self._blot(is_goal, least)) is not None and not any(f.is_near(spot) for f in findings):
            is_scenery = self._is_scenery(is_goal, as_goal, np.minimum(self._misfits(scene.wall_colours), as_floor))
            findings.append(scene_changed(spot) if is_scenery else second_goal(spot))
        for number, (is_piece, as_piece) in enumerate(zip(are_pieces, as_pieces, strict=True)):
            is_smeared = number == 0 and smear is not None and smear.take(self._marks[is_piece]).all()
            if (spot := self._blot(is_piece, 2 * least if is_smeared else least)) is not None:
                is_scenery = self._is_scenery(is_piece, as_piece, self._misfits(scene.wall_colours))
                findings.append(scene_changed(spot) if is_scenery else second_piece(number, spot))
        return findings

    def _misfits(self, colours: Palette | None) -> Singles:
        """The share (n,) of each mark's change that is left, if it has turned one of those colours."""
        if colours is None:
            return np.full(len(self._marks), np.inf, np.float32)
        return lengths(self._seen - colours.blend(self._seen, self._under, OPAQUE, 1.1)) / self._change

    @staticmethod
    def _is_scenery(is_thing: Mask, as_thing: Singles, as_scenery: Singles) -> bool:
        return bool((as_scenery < as_thing + TIE)[is_thing].mean() > MOSTLY)

    def _blot(self, is_chosen: Mask, least: float, is_slit: bool = False) -> Floats | None:
        """The centre, in cells, of the largest blot of the chosen marks (n,), if it has at `least` so many pixels."""
        if np.count_nonzero(is_chosen) < least:
            return None
        blots, cell = np.zeros(self._frame.shape[:2], np.uint8), self._scene.view.cell
        blots.put(self._marks[is_chosen], 1)
        if is_slit:  # it may cross lines of the wall that had the floor's colour already
            blots = cv2.morphologyEx(blots, cv2.MORPH_CLOSE, np.ones((4, 4), np.uint8))
        _, _, stats, centres = cv2.connectedComponentsWithStats(blots)
        areas = stats[1:, cv2.CC_STAT_AREA]
        if is_slit:
            areas = areas * ((stats[1:, 2:4] / cell).max(axis=1) >= LEAST_SLIT)
        for blot in np.argsort(-areas)[:MAX_BLOTS].tolist():
            if areas[blot] >= least and not self._is_shifted(Box(*stats[1 + blot, :4].tolist())):
                return (centres[1 + blot] + 0.5) / cell
        return None

    def _is_shifted(self, box: Box) -> bool:
        """Whether the box shows only the ground from a pixel or two away, as where the picture sways."""
        if not self._scene.may_sway:
            return False
        whole, reach = Box.of(self._frame), min(int(self._scene.view.cell.min() // 6), 2)
        box = box.grown(2).clipped(whole)
        seen, around = self._frame[box.area], self._ground[box.grown(reach).clipped(whole).area]
        x, y = cv2.minMaxLoc(cv2.matchTemplate(around, seen, cv2.TM_SQDIFF))[2]
        nearest = around[y : y + box.height, x : x + box.width].astype(np.float32)
        # What is left of the shift is under a pixel, and so is a multiple of the slopes.
        slopes = np.stack([slope.ravel() for slope in np.gradient(nearest, axis=(0, 1))], axis=1)
        rest = (seen - nearest).ravel()
        rest -= slopes @ np.linalg.solve(slopes.T @ slopes + np.eye(2), rest @ slopes).clip(-1, 1)
        return bool(rest @ rest < SHIFT_EXPLAINS * cv2.norm(seen, self._ground[box.area], cv2.NORM_L2SQR))


def _best_of(misfits: list[Singles]) -> Mask:
    """For each thing, the marks (n,) that it explains well, and better than the others do."""
    table = np.array(misfits)
    return (table.argmin(axis=0) == np.arange(len(table))[:, None]) & (table < MAX_MISFIT)
