"""What can be said of N frames once their pieces are found, without their videos' past."""

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.camera.following import Steadied
from framewalk.verifier.camera.view import HIDDEN
from framewalk.verifier.pixels import Ints, Mask, difference
from framewalk.verifier.play.search import Search, noise_of
from framewalk.verifier.scene import fidelity
from framewalk.verifier.scene.changes import Inspection
from framewalk.verifier.scene.scene import Scene
from framewalk.video import Pixels


class Chunk:
    """`corners`, `places` (the centres) and `copies` are (N, pieces, 2) in pixels, and NaN where there is none.

    `changes` (N, H, W) are the differences from the background, and zero where they are not judged.
    """

    def __init__(self, scene: Scene, steadied: Steadied, search: Search, is_obstructed: Mask) -> None:
        self._scene, self.steadied = scene, steadied
        self._is_obstructed = is_obstructed
        self._unknown_goals = [unknown.box for unknown in scene.unknowns if unknown.hides_goal]
        self.corners = search.corners[0]
        self.places, self.copies = search.corners + np.array([piece.anchor for piece in scene.pieces])
        self.changes = search.unexplained
        self.fidelity = self._share_kept() * self._likeness()
        for index, watermark in steadied.watermarks.items():
            cv2.subtract(self.changes[index], 255, dst=self.changes[index], mask=watermark)
        self.noise = noise_of(self.changes)
        self.least = np.minimum(scene.mark_level(self.noise), min(scene.threshold, scene.faintest) + self.noise)
        """The least change of a pixel that could matter, (N,)."""
        self.has_changes = self.changes.reshape(len(self.noise), -1).max(axis=1) > self.least
        is_miscounted = (np.isnan(self.places) | ~np.isnan(self.copies)).any(axis=(1, 2))
        self.is_odd = self.has_changes | steadied.has_left | is_miscounted
        """Whether a frame needs a closer look, (N,)."""
        self.traces = scene.traces.find(steadied, self.noise, self.places / scene.view.cell)

    def _blank(self, changes: Pixels, frames: Ints) -> Floats:
        """Zero the pieces in changes (n, H, W) of those frames. Returns how many pixels that took, (n,)."""
        for box in self._unknown_goals:
            changes[:, *box.area] = 0
        covered, corners = np.zeros(len(frames)), self.corners[frames]
        for number, piece in enumerate(self._scene.pieces):
            which = np.flatnonzero(~np.isnan(corners[:, number, 0]))
            covered[which] += piece.blank(changes, which, corners[which, number].astype(int), piece.margin)
        return covered

    def _share_kept(self) -> Floats:
        """A correction helps to read a frame, but what it has undone still counts here."""
        scene, originals = self._scene, self.steadied.originals
        cropped = 0 if scene.view.watermark is None else np.count_nonzero(scene.view.watermark)
        covered = self._blank(self.changes, np.arange(len(self.changes))) + cropped
        kept = fidelity.share_kept(self.changes, covered, scene.tolerances.fidelity_threshold)
        if originals:
            which, changes = np.array(list(originals)), difference(np.stack(list(originals.values())), scene.background)
            self._blank(changes, which)
            for unknown in scene.unknowns:
                changes[:, *unknown.box.area] = 0
            if scene.view.watermark is not None:
                changes *= scene.view.watermark != HIDDEN
            as_given = fidelity.share_kept(changes, covered[which], scene.tolerances.fidelity_threshold)
            kept[which] = np.maximum(as_given, fidelity.RUINED * kept[which])
        # A pale scene can fade away without any pixel changing by much.
        return np.minimum(kept, fidelity.unfaded(self.steadied.gains))

    def _likeness(self) -> Floats:
        """The least of the pieces'. One that is partly hidden is given the benefit of the doubt."""
        is_seen = ~np.isnan(self.corners[..., 0])
        likeness = np.where(is_seen, 1, fidelity.RUINED)
        for number, piece in enumerate(self._scene.pieces):
            which = np.flatnonzero(is_seen[:, number] & ~self._is_obstructed[:, number])
            if len(which):
                corners = self.corners[which, number].astype(int)
                likeness[which, number] = fidelity.likeness(piece, self.steadied.frames, which, corners)
        return likeness.min(axis=1)

    def is_open(self, index: int) -> Mask:
        """Where changes are judged in a frame, (H, W)."""
        watermark = self.steadied.watermarks.get(index)
        is_open = np.ones(self.changes.shape[1:], bool) if watermark is None else watermark == 0
        for box in self._unknown_goals:
            is_open[box.area] = False
        for piece, corner in zip(self._scene.pieces, self.corners[index], strict=True):
            if not np.isnan(corner[0]):
                is_open[piece.box_at(corner).grown(piece.margin).area] = False
        return is_open

    def inspect(self, index: int) -> Inspection:
        frame, changes = self.steadied.frames[index], self.changes[index]
        return Inspection(self._scene, frame, changes, self.is_open(index), self.noise[index])
