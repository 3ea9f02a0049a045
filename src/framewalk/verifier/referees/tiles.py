"""Watching a sliding puzzle: the board's state is read in each frame, and must follow from the one before."""

import itertools
from collections.abc import Iterator
from functools import cached_property, lru_cache

import cv2
import numpy as np

from framewalk.puzzles import Level, State
from framewalk.puzzles.board import Floats
from framewalk.verifier.camera.fitting import Fitter
from framewalk.verifier.camera.following import Camera
from framewalk.verifier.camera.view import View
from framewalk.verifier.observation import Observation
from framewalk.verifier.pixels import Singles
from framewalk.verifier.play.replay import Replay
from framewalk.verifier.referees.referee import Referee
from framewalk.verifier.scene import fidelity
from framewalk.verifier.scene.cast import Cast
from framewalk.verifier.scene.changes import Finding
from framewalk.verifier.scene.scene import Scene
from framewalk.verifier.scene.watermark import SMALLEST_CELL, find_veil
from framewalk.verifier.settings import Tolerances
from framewalk.verifier.tiles.grid import Grid
from framewalk.verifier.tiles.numbers import LEGIBLE_CELL, Numbers
from framewalk.verifier.tiles.poses import Pose, Poser
from framewalk.verifier.verdict import OF_THE_PICTURE, Kind, Violation
from framewalk.video import Pixels

SAME_LABEL = 6
LEAST_FILMED_CELL = 16
"""In pixels. A smaller video is taken to have a fixed camera."""
LIFTED = 0.1
"""A tile that has come this far out of its cell may be too blurred to read."""


class TileReferee(Referee):
    def __init__(self, level: Level, picture: Pixels, view: View, tolerances: Tolerances) -> None:
        super().__init__(level, picture, view, tolerances)
        self.reduced = view.reduce_picture(picture)
        self.grid = Grid(self.reduced, round(level.board.size[0]), view)
        board = self.grid.straighten(self.reduced)
        self.poser = Poser(level, self.grid, board)
        self.numbers = Numbers(board, level.board.nodes[list(level.start[1:])], self.grid.side)
        self.fitter_for = lru_cache(maxsize=4)(self._fitter_for)

    def _fitter_for(self, state: State) -> Fitter:
        """The camera is followed against the board as it now stands."""
        ground = self.grid.unstraighten(self.poser.at_rest(state), self.reduced)
        return Fitter(ground, np.minimum(self.view.cell, LEGIBLE_CELL), self.tolerances.max_gain)

    @cached_property
    def _scene(self) -> Scene:
        return Scene(self.level, self.view, self.tolerances, Cast(self.reduced, self.reduced))

    def watch(self, chunks: Iterator[Pixels]) -> Observation:
        opening = next(chunks)
        has_room = self.view.cell.min() >= 3 * SMALLEST_CELL
        game = _Game(self, find_veil(self._scene, opening[:1]) if has_room else self.view.veil)
        for frame in itertools.chain(opening, itertools.chain.from_iterable(chunks)):
            game.see(frame)
        return game.observation()


class _Game:
    """One video so far."""

    def __init__(self, referee: TileReferee, veil: Pixels | None) -> None:
        self._referee, self._level, self._tolerances = referee, referee.level, referee.tolerances
        self._grid, self._poser = referee.grid, referee.poser
        self._camera: Camera | None = None
        self._veil, self._weights = veil, self._weights_of(veil)
        self._pose = Pose(self._level.start)
        self._route, self._frames, self._touched_goal = [self._level.start[0]], [0], False
        self._firsts: dict[Kind, Violation] = {}
        self._labels: dict[int, Pixels] = {}
        """By tile: how it looked when its number was last read."""
        self._track: list[Floats] = []
        self._poses: list[Floats] = []
        self._kept: list[float] = []

    def _weights_of(self, veil: Pixels | None) -> Singles:
        """1 where the coarse cells are judged, (cells, s, s, 1)."""
        side = self._poser.side
        if veil is None:
            return np.ones((self._grid.size**2, side, side, 1), np.float32)
        return (self._grid.cells(self._grid.straighten(255 * (veil > 0).view(np.uint8)), side) == 0).astype(np.float32)

    def _cut(self, frame: Pixels) -> tuple[Pixels, Singles]:
        board = self._grid.straighten(frame)
        return board, self._grid.cells(board, self._poser.side).astype(np.float32)

    def see(self, frame: Pixels) -> None:
        board, cells = self._cut(frame)
        as_given, weights, camera_pose = cells, self._weights, np.eye(3)
        if all(kind in OF_THE_PICTURE and kind != Kind.CAMERA_MOVED for kind in self._firsts):
            steps, pose, is_legal = self._read(board, cells, weights)
            # The camera is looked for only once a frame cannot be read as it is.
            if (self._camera or not is_legal) and self._grid.side >= LEAST_FILMED_CELL:
                board, cells, weights, camera_pose = self._steady(frame, pose.state)
                steps, pose, is_legal = self._read(board, cells, weights)
            if is_legal:
                self._advance(steps, pose)
            elif not self._firsts:
                finding = self._name_fault(board, cells, weights, pose)
                self._firsts[finding.kind] = finding.at(len(self._track))
        self._kept.append(self._fidelity(as_given))
        self._track.append(self._pose.places(self._level)[:1])
        self._poses.append(camera_pose)

    def _fidelity(self, cells: Singles) -> float:
        """The background is the board as it should stand in that frame."""
        drawn = self._poser.draw(self._pose)
        is_kept = np.abs(cells - drawn).max(axis=3) <= self._tolerances.fidelity_threshold
        contrast = cells.std(axis=(0, 1, 2)).sum() / (drawn.std(axis=(0, 1, 2)).sum() + 1e-3)
        unfaded = np.interp(contrast, fidelity.FADING, (fidelity.RUINED, 1))
        return float(min(np.average(is_kept, weights=self._weights[..., 0] + 1e-6), unfaded))

    def _steady(self, frame: Pixels, state: State) -> tuple[Pixels, Singles, Singles, Floats]:
        fitter = self._referee.fitter_for(state)
        self._camera = self._camera or Camera(fitter, self._referee.view.cell, self._tolerances, self._veil)
        self._camera.fitter = fitter
        steadied = self._camera.steady(frame[None].copy(), np.array([len(self._track)]))
        if steadied.has_left[0]:
            cut = Violation(Kind.CAMERA_MOVED, len(self._track), "the camera cuts, or moves too far")
            self._firsts.setdefault(cut.kind, cut)
        weights = self._weights_of(steadied.veils.get(0))
        # Undoing a blur paints the expected numbers in, so they are read from a frame that is only moved back.
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        moved = cv2.warpPerspective(frame, steadied.poses[0], frame.shape[1::-1], flags=flags)
        return self._grid.straighten(moved), self._cut(steadied.frames[0])[1], weights, steadied.poses[0]

    def _read(self, board: Pixels, cells: Singles, weights: Singles) -> tuple[list[int], Pose, bool]:
        steps, pose = self._poser.nearest(cells, weights, self._pose, self._tolerances.max_step if self._track else 0.2)
        fits = self._poser.misfits(cells, weights, pose).max() <= self._tolerances.scene_change
        return steps, pose, bool(fits and self._has_its_numbers(board, weights, pose))

    def _has_its_numbers(self, board: Pixels, weights: Singles, pose: Pose) -> bool:
        numbers, places = self._referee.numbers, pose.places(self._level)
        middle = weights.shape[1] // 2
        for tile, cell in list(enumerate(pose.state))[1:]:
            label = numbers.cut(board, places[tile])
            is_same = tile in self._labels and cv2.norm(label, self._labels[tile], cv2.NORM_INF) <= SAME_LABEL
            if not is_same and weights[cell, middle - 1 : middle + 1, middle - 1 : middle + 1].all():
                number = numbers.read(label, tile)
                if number == tile:
                    self._labels[tile] = label
                elif number is not None or not (cell == pose.toward and LIFTED < pose.share < 1 - LIFTED):
                    return False
        return True

    def _name_fault(self, board: Pixels, cells: Singles, weights: Singles, pose: Pose) -> Finding:
        """By what each cell holds, if all tiles are at rest, and else by how many cells are out of order."""
        nodes, numbers, limit = self._level.board.nodes, self._referee.numbers, self._tolerances.scene_change
        misfits = self._poser.misfits(cells, weights, pose)
        expected, likeliest = np.argsort(pose.state).tolist(), self._poser.costs(cells, weights).argmin(axis=1).tolist()
        unrest = self._poser.misfits_of(cells, weights, likeliest)
        is_resting = unrest <= limit
        shown = [
            numbers.read(numbers.cut(board, nodes[cell]), expected[cell]) if likeliest[cell] else 0
            for cell in range(len(cells))
        ]
        is_sliding = np.isin(np.arange(len(cells)), [] if pose.toward is None else [pose.state[0], pose.toward])
        is_excused = is_sliding & (misfits <= limit) & ~is_resting
        wrong = [cell for cell in np.flatnonzero(~is_excused).tolist() if shown[cell] != expected[cell]]
        if (is_odd := ~is_resting & ~is_excused).any():
            place = nodes[np.where(is_odd, misfits, -1).argmax()]
            if not self._poser.has_own_colours(cells[is_odd]) or is_odd.sum() > len(cells) / 2:
                return Finding(Kind.SCENE_CHANGED, "the scene changes", place)
            if (unrest > limit / 3).sum() > 2:
                return Finding(Kind.TWO_TILES_MOVED, "two tiles move at once", place)
            return Finding(Kind.OFF_PATH, "a tile does not slide into the blank", place)
        place = nodes[wrong[0] if wrong else misfits.argmax()]
        seen = [expected[cell] if is_excused[cell] else number for cell, number in enumerate(shown)]
        if seen.count(0) == 0:
            return Finding(Kind.TILE_DOUBLED, "a tile is doubled, and fills the blank", place)
        if seen.count(0) > 1:
            return Finding(Kind.AGENT_LOST, "a tile cannot be seen", place)
        if seen.index(0) != pose.state[0]:
            return Finding(Kind.JUMP, "the tiles jump", place)
        if wrong and set(seen) == set(expected):
            return Finding(Kind.TILES_SWAPPED, "tiles swap places", place)
        return Finding(Kind.TILE_RENUMBERED, "a tile changes its number", place)

    def _advance(self, steps: list[int], pose: Pose) -> None:
        self._pose = pose.settled(self._level)
        steps = steps if self._pose is pose else [*steps, self._pose.state[0]]
        self._route += steps
        self._frames += [len(self._track)] * len(steps)
        self._touched_goal |= self._level.is_solved(self._pose.state)

    def observation(self) -> Observation:
        level, pose = self._level, self._pose
        if level.is_solved((last := pose.settled(level, 1 - self._tolerances.goal_radius)).state) and last is not pose:
            self._advance([last.state[0]], last)
        pose = self._pose
        shortfall = pose.share if level.is_solved(pose.state) else level.distance_left(pose.state)
        played = Replay(self._route, self._frames, shortfall, None)
        track, poses, kept = np.array(self._track), np.array(self._poses), np.array(self._kept)
        return Observation(track, poses, kept, list(self._firsts.values()), played, self._touched_goal)
