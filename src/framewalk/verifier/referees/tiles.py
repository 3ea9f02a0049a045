"""Watching a sliding puzzle: the board's state is read in each frame, and must follow from the one before."""

from collections import deque
from collections.abc import Iterator
from functools import cached_property, lru_cache

import cv2
import numpy as np

from framewalk.puzzles import Level, State
from framewalk.puzzles.board import Floats
from framewalk.verifier.camera.fitting import Fitter
from framewalk.verifier.camera.following import Stabiliser
from framewalk.verifier.camera.view import View
from framewalk.verifier.observation import Observation
from framewalk.verifier.pixels import Singles, largest_channel
from framewalk.verifier.play.replay import Replay
from framewalk.verifier.referees.referee import Referee, peek
from framewalk.verifier.scene import fidelity
from framewalk.verifier.scene.changes import CAMERA_CUT, Finding
from framewalk.verifier.scene.scene import Scene
from framewalk.verifier.scene.watermark import SMALLEST_CELL, find_watermark
from framewalk.verifier.settings import Tolerances
from framewalk.verifier.tiles import traces
from framewalk.verifier.tiles.grid import Grid
from framewalk.verifier.tiles.numbers import LEGIBLE_CELL, Numbers
from framewalk.verifier.tiles.poses import Pose, Poser
from framewalk.verifier.verdict import OF_THE_PICTURE, Violation, ViolationKind
from framewalk.video import Pixels

SAME_CELL = 3
"""A tile whose coarse cell has changed by no more than this is not read again."""
LEAST_FILMED_CELL = 16
"""In pixels. A smaller video is taken to have a fixed camera."""
AFTERIMAGE_FRAMES = 8
LIFTED = 0.1
"""A tile that has come this far out of its cell may be too blurred to read."""


class TileReferee(Referee):
    def __init__(self, level: Level, picture: Pixels, view: View, tolerances: Tolerances) -> None:
        super().__init__(level, picture, view, tolerances)
        self.reduced = view.reduce_picture(picture)
        self.grid = Grid(self.reduced, round(level.board.size[0]), view)
        self.poser = Poser(level, self.grid, self.reduced)
        self.numbers = Numbers(self.reduced, level.board.nodes[list(level.start[1:])], self.grid)
        self.fitter_for = lru_cache(maxsize=4)(self._fitter_for)

    def _fitter_for(self, state: State) -> Fitter:
        """The camera is followed against the board as it now stands."""
        ground = self.grid.unstraighten(self.poser.at_rest(state), self.reduced)
        return Fitter(ground, np.minimum(self.view.cell, LEGIBLE_CELL), self.tolerances.max_gain)

    @cached_property
    def _scene(self) -> Scene:
        return Scene.without_pieces(self.level, self.view, self.tolerances, self.reduced)

    def watch(self, chunks: Iterator[Pixels]) -> Observation:
        opening, chunks = peek(chunks)
        has_room = self.view.cell.min() >= 3 * SMALLEST_CELL
        game = _Game(self, find_watermark(self._scene, opening[:1]) if has_room else self.view.watermark)
        del opening
        for frames in chunks:
            for frame, cells in zip(frames, self.grid.glance(frames, self.poser.side), strict=True):
                game.see(frame, cells)
        return game.observation()


class _Game:
    """One video so far."""

    def __init__(self, referee: TileReferee, watermark: Pixels | None) -> None:
        self._referee, self._level, self._tolerances = referee, referee.level, referee.tolerances
        self._grid, self._poser = referee.grid, referee.poser
        self._camera: Stabiliser | None = None
        self._watermark, self._weights = watermark, self._weights_of(watermark)
        self._pose = Pose(self._level.start)
        self._recent = deque([self._pose], maxlen=AFTERIMAGE_FRAMES)
        self._route, self._frames, self._touched_goal = [self._level.start[0]], [0], False
        self._firsts: dict[ViolationKind, Violation] = {}
        self._last_read: dict[int, Singles] = {}
        """By tile: its coarse cell when its number was last read."""
        self._track: list[Floats] = []
        self._poses: list[Floats] = []
        self._kept: list[float] = []
        self._middles: list[tuple[Singles, Singles, int]] = []
        """Of each legal frame and of its pose as drawn, with the moves made by then."""

    def _weights_of(self, watermark: Pixels | None) -> Singles:
        """1 where the coarse cells are judged, (cells, s, s, 3)."""
        side = self._poser.side
        if watermark is None:
            return np.ones((self._grid.size**2, side, side, 3), np.float32)
        watermarked = cv2.cvtColor(cv2.compare(watermark, 0, cv2.CMP_GT), cv2.COLOR_GRAY2RGB)
        return (self._grid.glance(watermarked[None], side)[0] == 0).astype(np.float32)

    def see(self, frame: Pixels, as_given: Singles) -> None:
        """`as_given` are its coarse cells."""
        cells, weights, camera_pose = as_given, self._weights, np.eye(3)
        if all(kind in OF_THE_PICTURE and kind != ViolationKind.CAMERA_MOVED for kind in self._firsts):
            steps, pose = self._nearest(cells, weights)
            is_legal = not self._camera and self._is_shown(frame, cells, weights, pose)
            # The camera is looked for only once a frame cannot be read as it is.
            if not is_legal and self._grid.side >= LEAST_FILMED_CELL:
                frame, cells, weights, camera_pose = self._steady(frame, pose.state)
                steps, pose = self._nearest(cells, weights)
                is_legal = self._is_shown(frame, cells, weights, pose)
            if is_legal:
                self._advance(steps, pose)
                self._note_middles(cells, weights)
            elif not self._firsts:
                finding = self._name_fault(frame, cells, weights, pose)
                self._firsts[finding.kind] = finding.at(len(self._track))
        self._kept.append(self._fidelity(as_given))
        self._track.append(self._pose.places(self._level)[:1])
        self._poses.append(camera_pose)

    def _note_middles(self, cells: Singles, weights: Singles) -> None:
        drawn = self._poser.draw(self._pose)
        seen = drawn + weights * (cells - drawn)
        self._middles.append((traces.middles(seen), traces.middles(drawn), len(self._route) - 1))

    def _fidelity(self, cells: Singles) -> float:
        """The background is the board as it should stand in that frame."""
        drawn = self._poser.draw(self._pose)
        is_kept = largest_channel(np.abs(cells - drawn)) <= self._tolerances.fidelity_threshold
        judged = self._weights[..., 0] + 1e-6
        seen_spread, spread = (cv2.meanStdDev(part.reshape(1, -1, 3))[1].sum() for part in (cells, drawn))
        return float(min((is_kept * judged).sum() / judged.sum(), fidelity.unfaded(seen_spread / (spread + 1e-3))))

    def _steady(self, frame: Pixels, state: State) -> tuple[Pixels, Singles, Singles, Floats]:
        fitter = self._referee.fitter_for(state)
        self._camera = self._camera or Stabiliser(fitter, self._referee.view.cell, self._tolerances, self._watermark)
        self._camera.fitter = fitter
        steadied = self._camera.steady(frame[None].copy(), np.array([len(self._track)]))
        if steadied.has_left[0]:
            self._firsts.setdefault(CAMERA_CUT.kind, CAMERA_CUT.at(len(self._track)))
        weights = self._weights_of(steadied.watermarks.get(0))
        # Undoing a blur paints the expected numbers in, so they are read from a frame that is only moved back.
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        moved = cv2.warpPerspective(frame, steadied.poses[0], frame.shape[1::-1], flags=flags)
        return moved, self._grid.glance(steadied.frames, self._poser.side)[0], weights, steadied.poses[0]

    def _nearest(self, cells: Singles, weights: Singles) -> tuple[list[int], Pose]:
        return self._poser.nearest(cells, weights, self._pose, self._tolerances.max_step if self._track else 0.2)

    def _is_shown(self, frame: Pixels, cells: Singles, weights: Singles, pose: Pose) -> bool:
        def fits(seen: Singles) -> bool:
            return bool(self._poser.misfits(seen, weights, pose).max() <= self._tolerances.scene_change)

        is_in_place = fits(cells) or fits(self._poser.without_afterimage(cells, weights, pose, self._recent))
        return is_in_place and self._has_its_numbers(frame, cells, weights, pose)

    def _has_its_numbers(self, frame: Pixels, cells: Singles, weights: Singles, pose: Pose) -> bool:
        numbers, places = self._referee.numbers, pose.places(self._level)
        middle = weights.shape[1] // 2
        for tile, cell in list(enumerate(pose.state))[1:]:
            last = self._last_read.get(tile)
            is_same = last is not None and cv2.norm(cells[cell], last, cv2.NORM_INF) <= SAME_CELL
            if not is_same and weights[cell, middle - 1 : middle + 1, middle - 1 : middle + 1].all():
                number = numbers.read(numbers.cut(frame, places[tile]), tile)
                if number == tile:
                    self._last_read[tile] = cells[cell].copy()
                elif number is not None or not (cell == pose.toward and LIFTED < pose.share < 1 - LIFTED):
                    return False
        return True

    def _name_fault(self, frame: Pixels, cells: Singles, weights: Singles, pose: Pose) -> Finding:
        """By what each cell holds, if all tiles are at rest, and else by how many cells are out of order."""
        nodes, numbers, limit = self._level.board.nodes, self._referee.numbers, self._tolerances.scene_change
        misfits = self._poser.misfits(cells, weights, pose)
        expected, likeliest = np.argsort(pose.state).tolist(), self._poser.costs(cells, weights).argmin(axis=1).tolist()
        unrest = self._poser.misfits_of(cells, weights, likeliest)
        is_resting = unrest <= limit
        shown = [
            numbers.read(numbers.cut(frame, nodes[cell]), expected[cell]) if likeliest[cell] else 0
            for cell in range(len(cells))
        ]
        is_sliding = np.isin(np.arange(len(cells)), [] if pose.toward is None else [pose.state[0], pose.toward])
        is_excused = is_sliding & (misfits <= limit) & ~is_resting
        wrong = [cell for cell in np.flatnonzero(~is_excused).tolist() if shown[cell] != expected[cell]]
        if (is_odd := ~is_resting & ~is_excused).any():
            place = nodes[np.where(is_odd, misfits, -1).argmax()]
            if not self._poser.has_own_colours(cells[is_odd]) or is_odd.sum() > len(cells) / 2:
                return Finding(ViolationKind.SCENE_CHANGED, "the scene changes", place)
            if (unrest > limit / 3).sum() > 2:
                return Finding(ViolationKind.TWO_TILES_MOVED, "two tiles move at once", place)
            return Finding(ViolationKind.OFF_PATH, "a tile does not slide into the blank", place)
        place = nodes[wrong[0] if wrong else misfits.argmax()]
        seen = [expected[cell] if is_excused[cell] else number for cell, number in enumerate(shown)]
        if seen.count(0) == 0:
            return Finding(ViolationKind.TILE_DOUBLED, "a tile is doubled, and fills the blank", place)
        if seen.count(0) > 1:
            return Finding(ViolationKind.AGENT_LOST, "a tile cannot be seen", place)
        if seen.index(0) != pose.state[0]:
            return Finding(ViolationKind.JUMP, "the tiles jump", place)
        if wrong and set(seen) == set(expected):
            return Finding(ViolationKind.TILES_SWAPPED, "tiles swap places", place)
        return Finding(ViolationKind.TILE_RENUMBERED, "a tile changes its number", place)

    def _advance(self, steps: list[int], pose: Pose) -> None:
        self._recent.append(pose)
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
        if self._middles:
            seen, drawn, moves = map(np.array, zip(*self._middles, strict=True))
            kept *= traces.share_of_fidelity(seen, drawn, self._route, moves)
        return Observation(track, poses, kept, list(self._firsts.values()), played, self._touched_goal)
