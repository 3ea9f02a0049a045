"""Watching a game of cells: follow the play, draw it, and check what is left over."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.camera.framing import Framing
from framewalk.verifier.camera.view import View
from framewalk.verifier.cells.afterimage import MAX_LAG, Afterimage
from framewalk.verifier.cells.art import Art
from framewalk.verifier.cells.camera import BoardCamera
from framewalk.verifier.cells.checking import Checker, Findings
from framewalk.verifier.cells.comparing import Comparison
from framewalk.verifier.cells.following import Follower
from framewalk.verifier.cells.lettering import Lettering
from framewalk.verifier.cells.looks import LEAST_FILMED, Looks, Sight, softened
from framewalk.verifier.cells.poses import Pose
from framewalk.verifier.cells.record import Record
from framewalk.verifier.observation import Observation
from framewalk.verifier.pixels import Singles
from framewalk.verifier.settings import Tolerances
from framewalk.video import Pixels

SIDE = 12
"""In pixels a cell: the size at which the play is followed."""
BLOCK = 24
"""Frames that are checked together."""


class CellReferee:
    """Watches the videos that show one level in one framing."""

    def __init__(self, art: Art, frame_size: Sequence[int], framing: Framing, tolerances: Tolerances) -> None:
        level, picture, native = art.level, art.picture, art.looks
        self._level, self._tolerances = level, tolerances
        lettering = Lettering(list(native.values()))
        self.view = View(frame_size, framing, picture, level.extent, max(lettering.finest_cell, SIDE), smooths=False)
        self._lattice = art.lattice.scaled(self.view.cell * level.extent / picture.shape[1::-1])
        self._side = min(SIDE, round(self._lattice.cell.min()))
        [board] = self._boards([self.view.reduce_picture(picture)])
        self._looks = Looks(level, native, board, self._side, lettering.same_tiles)
        self._follower = Follower(level, self._looks, tolerances.max_step)
        self._check = Checker(self._looks, lettering, self._lattice, tolerances.scene_change)

    def _boards(self, frames: Sequence[Pixels] | Pixels) -> Pixels:
        return softened(np.stack([self._lattice.straighten(frame, self._side) for frame in frames]), self._side)

    def watch_group(self, videos: Sequence[Pixels]) -> list[Observation]:
        return [self.watch(self.view.chunks(video)) for video in videos]

    def watch(self, chunks: Iterator[Pixels]) -> Observation:
        *_, observe = self.follow(chunk[at : at + BLOCK] for chunk in chunks for at in range(0, len(chunk), BLOCK))
        return observe()

    def follow(self, blocks: Iterator[Pixels]) -> Iterator[Callable[[], Observation]]:
        """As `Referee.follow`."""
        cropped = None if self.view.watermark is None else self._lattice.straighten(self.view.watermark, self._side) > 0
        camera, record = BoardCamera(self._looks, self._tolerances, cropped), Record(self._level, self._follower)
        cameras, fidelity, recent = list[Floats](), list[Singles](), deque[Pixels](maxlen=MAX_LAG)

        def observe() -> Observation:
            to_view = self._lattice.from_straightened(self._side)
            poses = to_view @ np.concatenate(cameras) @ np.linalg.inv(to_view)
            return record.observation(poses, np.concatenate(fidelity))

        for frames in blocks:
            boards, found = self._boards(frames), None
            if record.has_ended:
                cameras.append(np.tile(camera.pose, (len(frames), 1, 1)))
            else:
                recent.extend([] if recent else [frames[0]] * MAX_LAG)
                found, seen_from, cut = self._read(frames, boards, recent, record, camera)
                recent.extend(frame.copy() for frame in frames[-MAX_LAG:])
                record.note(found, cut)
                cameras.append(seen_from)
            poses = record.poses_up_to(sum(map(len, cameras)))[-len(frames) :]
            # Fidelity is of the frames as they were given.
            if found and found.comparison.sight.boards is boards and not record.has_ended:
                comparison = found.comparison
            else:
                comparison = Comparison(Sight(boards, self._looks, [camera.hidden] * len(boards)), poses, self._looks)
            fidelity.append(comparison.fidelity(self._tolerances.fidelity_threshold))
            yield observe

    def _read(
        self, frames: Pixels, boards: Pixels, recent: Sequence[Pixels], record: Record, camera: BoardCamera
    ) -> tuple[Findings, Floats, int | None]:
        """With each frame's camera, and the first frame in which that has left.

        The camera is looked for only once frames cannot be read as they are.
        """
        if not camera.is_followed:
            fixed = np.tile(np.eye(3), (len(frames), 1, 1))
            found = self._check(self._follow(boards, record, camera), frames, fixed)
            if self._side < LEAST_FILMED:
                return found, fixed, None
            if record.age == 0 and camera.find_watermark(found):
                found = self._check(self._follow(boards, record, camera), frames, fixed)
            if found.is_wrong.any() and (clear := self._without_afterimage(frames, boards, recent, found)) is not None:
                again = self._check(self._follow(self._boards(clear), record, camera), clear, fixed)
                if not again.is_wrong.any():
                    return again, fixed, None
            if not camera.may_have_moved(found):
                return found, fixed, None
        poses, steadied, hidden, cameras, cut = [record.pose], [], [], [], None
        for index, board in enumerate(boards):
            follow = partial(self._follower.follow, poses[-1], index=0, age=record.age + index)
            steady, unseen = camera.steady(board, record.age + index, follow)
            poses.append(follow(Sight(steady[None], self._looks, [unseen])))
            steadied.append(steady)
            hidden.append(unseen)
            cameras.append(camera.pose)
            cut = index if cut is None and camera.has_left else cut
        comparison = Comparison(Sight(np.stack(steadied), self._looks, hidden), poses[1:], self._looks)
        return self._check(comparison, frames, np.stack(cameras)), np.stack(cameras), cut

    def _without_afterimage(
        self, frames: Pixels, boards: Pixels, recent: Sequence[Pixels], found: Findings
    ) -> Pixels | None:
        wrong = int(found.is_wrong.any(axis=1).argmax())
        ghost = Afterimage.find(np.concatenate([self._boards(recent), boards]), found.comparison, wrong, self._looks)
        return ghost.remove(np.concatenate([recent, frames])) if ghost else None

    def _follow(self, boards: Pixels, record: Record, camera: BoardCamera) -> Comparison:
        sight, poses = Sight(boards, self._looks, [camera.hidden] * len(boards)), list[Pose]()
        for index in range(len(boards)):
            poses.append(self._follower.follow(poses[-1] if poses else record.pose, sight, index, record.age + index))
        return Comparison(sight, poses, self._looks)
