"""How many tasks the public benchmarks hold, so that a run can be planned before they are downloaded."""

from framewalk.data import DataConfig
from framewalk.data.holding_out.by_content import MOST_HELD_OUT
from framewalk.puzzles import get_game

VR_BENCH_SKINS = {"maze": 5, "irregular_maze": 4, "maze3d": 4, "trapfield": 4, "sokoban": 5}
VR_BENCH_DIFFICULTIES = 3
VR_BENCH_LEVELS = 96
"""For training, in each game, skin and difficulty. With 24 more for testing, that makes its 7,920."""
TARGET_BENCH_CLIPS = {"data_four_segments_121_frames": 4 * 325, "data_single_segment_121_frames": 325}


def published_size(data: DataConfig) -> int | None:
    """The training tasks, if the path is named as `download` names it."""
    name = data.path.name.lower() if data.path else ""
    if name == "vr-bench":
        games = [get_game(data.game).name] if data.game else VR_BENCH_SKINS
        skins = sum(1 if data.skin else VR_BENCH_SKINS[game] for game in games if game in VR_BENCH_SKINS)
        tasks = skins * (1 if data.difficulty else VR_BENCH_DIFFICULTIES) * VR_BENCH_LEVELS
    else:
        tasks = TARGET_BENCH_CLIPS.get(name, 0)
    held_out = min(tasks // 10, MOST_HELD_OUT) if data.held_out is None else data.held_out
    return tasks - held_out if tasks > held_out else None
