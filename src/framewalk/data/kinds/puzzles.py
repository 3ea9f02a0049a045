"""Puzzles: tasks with a level, whose videos the verifier replays."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from framewalk.data.config import DataConfig, Source
from framewalk.data.demonstrations_config import DemonstrationsConfig
from framewalk.data.items import Item
from framewalk.data.kinds.kind import TaskKind, refuse_puzzle_settings
from framewalk.data.kinds.outcomes import to_outcome
from framewalk.data.kinds.retiming import in_clips_of_moves
from framewalk.data.readers.vrbench import find_items, is_benchmark, loose_item, loose_states
from framewalk.data.readers.xsb import find_collections, read_collections
from framewalk.data.splits import Split
from framewalk.data.stream import DrawnSolution, LevelStream
from framewalk.data.task import Task
from framewalk.puzzles import Puzzle, animation, get_game, walks
from framewalk.puzzles.pace import Pace
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import warn_once
from framewalk.storage.results import Outcome
from framewalk.verifier import RewardWeights, Tolerances, Verifier, ViolationKind
from framewalk.video import Pixels, resize

AIMLESS = 2**30
"""Keys the walks' random draws, apart from those of the levels."""


class Puzzles(TaskKind):
    default_reward = "puzzle"

    def __init__(self) -> None:
        self._sizes_that_work: set[object] = set()

    def recognises(self, path: Path) -> bool:
        return (path.is_dir() and is_benchmark(path)) or bool(find_collections(path) or loose_states(path))

    def read(self, data: DataConfig, path: Path) -> Sequence[Item]:
        if find_collections(path):
            if data.difficulty or (data.game and get_game(data.game).name != "sokoban"):
                raise FramewalkError(f"{path}: data.game and data.difficulty do not apply to it. Set them to null.")
            return read_collections(path, data.skin or "1")
        if not path.is_dir():
            return super().read(data, path)
        if not is_benchmark(path) and (states := loose_states(path)):
            refuse_puzzle_settings(data)
            return list(map(loose_item, states))
        return find_items(path, data)

    def stream(self, data: DataConfig, split: Split, seed: int) -> Source:
        return LevelStream(data.levels, split, seed)

    def demonstration(
        self, stream: Source, index: int, data: DataConfig, config: DemonstrationsConfig
    ) -> tuple[Task, Pixels]:
        assert isinstance(stream, LevelStream)
        task = stream.task(index)
        level = _level_of(task)
        if config.routes == "solved":
            route = _solved_route(stream, index, level, config.stop_short)
        else:
            route = _aimless_route(stream, index, level)
        if config.routes == "lucky":
            route = _right_beginning(stream, level, route)
        rests = config.routes != "lucky" or level.is_solved_by(route)
        return task, np.stack(list(stream.frames(level, route, rests)))

    def in_clips(self, task: Task, video: Iterable[Pixels], data: DataConfig, tolerances: Tolerances) -> Pixels:
        if data.chain == 1:
            return super().in_clips(task, video, data, tolerances)
        if isinstance(video, DrawnSolution) and video.stream.config == data.levels:
            return np.stack(list(video))  # It is at this pace already, and cutting it again could only add errors.
        verify = Verifier(level := _level_of(task), _picture_of(task), tolerances, RewardWeights())
        if not (verdict := verify(video)).solved:
            warn_once("Some true videos do not verify as solved. Only their moves before any violation are imitated.")
        clips = in_clips_of_moves(video, level, verdict, data)
        if any(violation.kind == ViolationKind.JUMP for violation in verify(clips).violations):
            raise FramewalkError(
                f"{task.key}: its video has too few frames a move for this pace: leaving one out makes a jump. Raise "
                "data.frames_per_cell and data.frames."
            )
        return clips

    def clips_needed(self, task: Task | Item, data: DataConfig) -> int:
        level = _level_of(task)
        if data.chain == 1 or not level.solution:
            return super().clips_needed(task, data)
        return len(data.pace.cut(level, level.solution))

    def clip_checker(self, task: Task, data: DataConfig, tolerances: Tolerances) -> Callable[[Pixels], bool]:
        verdict_after = Verifier(level := _level_of(task), _picture_of(task), tolerances, RewardWeights()).follow()
        return lambda frames: verdict_after(frames).is_on_course(level, data.pace)

    def demonstrated(self, stream: Source, count: int, config: DemonstrationsConfig) -> Sequence[int]:
        assert isinstance(stream, LevelStream)
        if config.routes != "lucky":
            return range(count)
        if lucky := [index for index in range(count) if _is_lucky(stream, index)]:
            return lucky
        raise FramewalkError(f"None of the {count} aimless walks is optimal. Raise demonstrations.count.")

    def fits(self, task: Task | Item, frames: int) -> bool:
        level = _level_of(task)
        return bool(level.solution) and animation.fits(level.shortest, frames, None)

    def check(self, task: Task, data: DataConfig) -> None:
        """The verifier is tried on a still video, once for each size of board."""
        level, picture = _level_of(task), _picture_of(task)
        sizes = level.game, level.extent, data.width, data.height
        if sizes not in self._sizes_that_work:
            still = np.stack([resize(picture, data.width, data.height)] * 2)
            try:
                Verifier(level, picture, Tolerances(), RewardWeights())(still)
            except FramewalkError as error:
                raise FramewalkError(f"{task.key}: {error} Raise data.width and data.height.") from None
            self._sizes_that_work.add(sizes)

    def outcomes(
        self, videos: Sequence[Pixels], task: Task, tolerances: Tolerances, weights: RewardWeights
    ) -> list[Outcome]:
        level = _level_of(task)
        verdicts = Verifier(level, _picture_of(task), tolerances, weights).group(videos)
        return [to_outcome(verdict, level, task.key) for verdict in verdicts]


def _solved_route(stream: LevelStream, index: int, level: Puzzle, stop_short: float) -> list[Any]:
    route = level.solution
    # Spread evenly rather than drawn, so that the share is met exactly.
    if int((index + 1) * stop_short) > int(index * stop_short):
        moves = len(route) - 1
        kept_moves = np.random.default_rng([stream.seed, index]).integers(min(1, moves - 1), moves)
        return route[: 1 + kept_moves]
    return route


def _pace_of(stream: LevelStream) -> Pace:
    assert stream.config.frames
    return Pace(stream.config.frames, stream.config.frames_per_cell)


def _aimless_route(stream: LevelStream, index: int, level: Puzzle) -> list[Any]:
    """Its length is drawn evenly, up to half as much again as the video shows, so that many walks fill a clip."""
    rng, most = np.random.default_rng([stream.seed, AIMLESS, index]), _pace_of(stream).cells * stream.config.chain
    return walks.aimless_walk(level, rng, min(rng.uniform(level.longest_move, 1.5 * most), most))


def _right_beginning(stream: LevelStream, level: Puzzle, route: list[Any]) -> list[Any]:
    """Its clips, as long as they are on course."""
    pace, kept = _pace_of(stream), route[:1]
    for clip in pace.cut(level, route):
        if not pace.is_on_course(level, kept + clip[1:], clip):
            break
        kept += clip[1:]
    return kept


def _is_lucky(stream: LevelStream, index: int) -> bool:
    level = stream.level(index)
    return len(_right_beginning(stream, level, _aimless_route(stream, index, level))) > 1


def _level_of(task: Task | Item) -> Puzzle:
    if (level := task.level) is None:
        raise FramewalkError(f"{task.key} has no level to verify against. Give it a state.")
    return level


def _picture_of(task: Task) -> Pixels:
    if task.image is None:
        raise FramewalkError(f"{task.key} has no first picture to verify against. Give it an image.")
    return task.image
