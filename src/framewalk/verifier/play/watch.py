"""Watching one video's scene: where its pieces have been, and what was harmless a moment ago."""

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Ints, Mask
from framewalk.verifier.play.chunk import Chunk
from framewalk.verifier.scene import fidelity
from framewalk.verifier.scene.blemishes import GLOW_RADIUS
from framewalk.verifier.scene.changes import could_be_cheat
from framewalk.verifier.scene.findings import Finding, way_opened
from framewalk.verifier.scene.scene import Scene
from framewalk.video import Pixels

AFTERIMAGE_MARGIN = 0.15
"""In cells."""


class Watch:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._cleared: tuple[Pixels, float] | None = None
        """The changes of the last frame that was looked into, if they were harmless, and how clear its ways were."""
        self._afterimages: list[Mask] = []
        self._unpainted: list[Floats] = []

    def visit(self, corners: Floats) -> None:
        """Note where the pieces have been, (n, pieces, 2)."""
        self._unpainted.append(corners)

    def look_into(self, chunk: Chunk, index: int, is_lenient: bool) -> list[Finding]:
        """What has changed in a frame. It also lowers its fidelity, and forgets copies that are only blemishes."""
        scene, changes, copies, noise = self._scene, chunk.changes[index], chunk.copies[index], chunk.noise[index]
        has_copy = not np.isnan(copies).all()
        cleared = None if has_copy else self._cleared
        if cleared and cv2.norm(changes, cleared[0], cv2.NORM_INF) < chunk.least[index] / 2:
            chunk.fidelity[index] *= cleared[1]
            return []
        marks, findings = scene.marks(chunk.steadied.frames[index], changes, scene.mark_level(noise)), []
        chunk.fidelity[index] *= (clear := fidelity.share_of_ways_clear(scene, marks))
        if has_copy or could_be_cheat(scene, changes, marks, noise):
            inspection = chunk.inspect(index)
            findings = inspection.findings(chunk.places[index], self._paint_afterimages(), is_lenient)
            for number, copy in enumerate(copies):
                if not np.isnan(copy[0]) and inspection.is_blemish(copy) and not self._stays(chunk, index, number):
                    copy[:] = np.nan
        if len(scene.level.barriers) and not findings:
            gap = scene.barriers.find_gap(chunk.steadied.frames[index], chunk.is_open(index))
            findings = [] if gap is None else [way_opened(gap)]
        # What lies beside a piece is excused only while the piece is there.
        if not findings and scene.has_faint_piece(noise):
            marks = scene.marks(chunk.steadied.frames[index], changes, chunk.least[index])
        self._cleared = None if findings or self._is_beside(marks, chunk.places[index]) else (changes.copy(), clear)
        return findings

    def _stays(self, chunk: Chunk, index: int, number: int) -> bool:
        """Whether a piece's copy is on its start, and is told from a trail by its hue or pattern."""
        piece = self._scene.pieces[number]
        is_on_start = np.allclose(chunk.copies[index, number] - piece.anchor, (piece.box.left, piece.box.top))
        return is_on_start and self._scene.shows_copy(number, chunk.steadied.frames[index], chunk.corners[index])

    def _is_beside(self, marks: Ints, places: Floats) -> bool:
        rows, columns = np.divmod(marks, self._scene.view.width)
        gaps = np.abs(np.stack([columns, rows], axis=1)[:, None] - places) / self._scene.view.cell
        return bool((gaps.max(axis=2) < GLOW_RADIUS).any())

    def _paint_afterimages(self) -> list[Mask]:
        """For each piece, where it has been up to now, (H, W)."""
        pieces, margin = self._scene.pieces, round(AFTERIMAGE_MARGIN * float(self._scene.view.cell.min()))
        self._afterimages = self._afterimages or [np.zeros(self._scene.background.shape[:2], bool) for _ in pieces]
        corners, self._unpainted = np.concatenate(self._unpainted), []
        for number, (piece, afterimage) in enumerate(zip(pieces, self._afterimages, strict=True)):
            for corner in corners[~np.isnan(corners[:, number, 0]), number].tolist():
                afterimage[piece.box_at(corner).grown(margin).area] = True
        return self._afterimages
