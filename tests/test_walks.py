"""Demonstrations that no solver made, and the skins of pretraining."""

import math

import numpy as np
import pytest

from framewalk import FramewalkError, verify_video
from framewalk.data import DataConfig, Dataset, LevelStream
from framewalk.data.demonstrations_config import DemonstrationsConfig
from framewalk.puzzles import walks
from framewalk.puzzles.maze import MazeLevel

SMALL = {"width": 42, "height": 42, "frames": 7, "frames_per_cell": 1, "chain": 3}


def demonstrations(routes, count, **data):
    made = Dataset(DataConfig(**SMALL | data)).demonstrations(DemonstrationsConfig(routes=routes, count=count))
    return [made[index] for index in range(len(made))]


def verdicts(shown):
    return [verify_video(video, task.level, task.image) for task, video in shown]


@pytest.mark.parametrize(
    "data", [{}, {"game": "sokoban", "size": 7}, {"game": "trapfield", "size": 7}, {"skin": "random"}], ids=str
)
def test_aimless_walks_are_legal_and_seldom_solve(data):
    judged = verdicts(demonstrations("aimless", 16, **data))
    assert not any(verdict.violations for verdict in judged)
    assert sum(verdict.solved for verdict in judged) <= 4
    assert len({len(verdict.route) for verdict in judged}) > 2


def test_an_aimless_walk_does_not_depend_on_the_goal():
    level = LevelStream(DataConfig(size=11).levels, "train", 0).level(0)
    start = level.cell_of(level.start[0])
    others = (MazeLevel(level.walls, [start], goal, 30) for goal in level.node_at)
    assert len({tuple(walks.aimless_walk(other, np.random.default_rng(0), 20)) for other in others}) == 1


def test_lucky_walks_are_all_the_aimless_ones_that_are_optimal():
    aimless, lucky = demonstrations("aimless", 40), demonstrations("lucky", 40)
    optimal = [
        video[:7]
        for (task, video), verdict in zip(aimless, verdicts(aimless), strict=True)
        if verdict.exact or round(verdict.precision * task.level.shortest) >= 6
    ]
    assert 0 < len(lucky) < 20
    assert np.array_equal([video[:7] for _, video in lucky], optimal)
    assert all(verdict.precision == pytest.approx(verdict.progress) for verdict in verdicts(lucky))


def test_a_solved_demonstration_is_every_clip_of_its_route_and_the_rest_at_its_end():
    shown = demonstrations("solved", 12)
    for (task, video), verdict in zip(shown, verdicts(shown), strict=True):
        assert len(video) == 1 + 6 * min(math.ceil(task.level.shortest / 6) + 1, 3)
        assert verdict.exact
    assert max(task.level.shortest for task, _ in shown) > 6


def test_files_have_no_aimless_walks(world):
    with pytest.raises(FramewalkError, match="for generated levels"):
        Dataset(DataConfig(path=world)).demonstrations(DemonstrationsConfig(routes="aimless"))


def test_a_mix_of_skins_draws_each_part_and_keeps_one_prompt():
    mixed, flat = (LevelStream(DataConfig(**SMALL, skin=skin).levels, "train", 0) for skin in ("random+1", "1"))
    tasks = [mixed.task(index) for index in range(24)]
    is_flat = [np.array_equal(task.image, flat.task(index).image) for index, task in enumerate(tasks)]
    assert 4 < sum(is_flat) < 20
    assert len({task.image[0, 0].tobytes() for task in tasks}) > 4
    assert all(np.array_equal(next(iter(task.solutions[0])), task.image) for task in tasks)
    assert "orange" not in mixed.prompt
