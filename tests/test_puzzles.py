import json

import numpy as np
import pytest
from timelines import timeline

from framewalk import FramewalkError, load_level
from framewalk.data import LevelsConfig, LevelStream
from framewalk.data.stream import SPLITS, split_of
from framewalk.puzzles import parse_level
from framewalk.puzzles.maze import MazeLevel, carve
from framewalk.puzzles.registry import WALKS
from framewalk.puzzles.skin import over


@pytest.fixture(params=WALKS)
def game(request):
    return request.param


def levels(game, count, split="train", seed=0, **settings):
    stream = LevelStream(LevelsConfig(game=game, **settings), split, seed)
    return [stream.level(index) for index in range(count)]


@pytest.mark.parametrize("difficulty", ["easy", "medium", "hard"])
def test_a_solution_is_exact_and_no_part_of_it_is(game, difficulty):
    for level in levels(game, 5, difficulty=difficulty):
        route = level.solution
        assert level.is_solved(level.replay(route)[-1])
        assert (level.grade(route).exact, level.grade(route).precision) == (True, pytest.approx(1))
        for stop in (0, 1, len(route) // 2, len(route) - 1):
            assert not level.grade(route[:stop]).exact
            assert level.grade(route[:stop]).precision < 1
        assert level.grade(route[:1]).precision == 0


def test_a_level_survives_its_state_file(game):
    for level in levels(game, 5):
        state = json.loads(json.dumps(level.to_state()))
        loaded = parse_level(state)
        assert loaded.to_state() == state
        assert (loaded.shortest, loaded.layout) == (pytest.approx(level.shortest), level.layout)


def test_a_level_depends_only_on_seed_and_index(game):
    states = [level.to_state() for level in levels(game, 4)]
    assert LevelStream(LevelsConfig(game=game), "train", 0).level(3).to_state() == states[3]
    assert [level.to_state() for level in levels(game, 4, seed=1)] != states


def test_splits_share_no_layout_whatever_the_seed(game):
    train, validation, test = (
        {level.layout for level in levels(game, 60 if game == "maze" else 12, split, seed)}
        for seed, split in enumerate(SPLITS)
    )
    assert not (train & validation or train & test or validation & test)


def test_the_7x7_maze_has_88_layouts():
    rng = np.random.default_rng(0)
    layouts = {walls.tobytes(): walls for walls in (carve(rng, 7) for _ in range(5000))}
    splits = [split_of(MazeLevel(walls, [(1, 1)], (5, 5), 30)) for walls in layouts.values()]
    assert [splits.count(split) for split in SPLITS] == [67, 12, 9]


def test_a_maze_is_a_tree():
    for level in levels("maze", 10, size=13):
        assert len(level.board.edges) == len(level.board.nodes) - 1
        assert max(level.board.distances(0)) < np.inf


def test_a_route_that_does_not_fit_the_frames_is_refused():
    [level] = levels("maze", 1, difficulty="medium")
    steps = round(level.shortest)
    assert len(timeline(level, level.solution)) == 12 * steps + 1
    assert len(timeline(level, level.solution, steps + 1, 1)) == steps + 1
    with pytest.raises(FramewalkError, match=f"Use {steps + 1} or more"):
        timeline(level, level.solution, steps, 1)


def wall_in_the_player(state):
    position = state["entities"]["player"]["grid_pos"]
    for row, col in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        state["grid"]["data"][position["row"] + row][position["col"] + col] = 1


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda state: state.pop("grid"), "'grid' is missing"),
        (lambda state: state.pop("game_type"), "'game_type' is missing"),
        (lambda state: state["entities"]["goal"].pop("grid_pos"), "'entities.goal.grid_pos' is missing"),
        (lambda state: state["entities"]["goal"].update(grid_pos={"row": -2, "col": 1}), "not on a free cell"),
        (lambda state: state["entities"].update(goal=state["entities"]["player"]), "solved before the first move"),
        (lambda state: state["grid"]["data"][2].pop(), "differ in length"),
        (lambda state: state["grid"].update(data=[[0] * 500] * 500), "at most 51"),
        (lambda state: state["render"].update(cell_size=7), "Make them agree"),
        (lambda state: state.update(game_type="os:system"), "Unknown game"),
        (lambda state: state.update(version="2.0"), "Upgrade"),
        (wall_in_the_player, "unsolvable"),
    ],
)
def test_a_bad_state_is_named(tmp_path, damage, message):
    state = levels("maze", 1)[0].to_state()
    damage(state)
    (tmp_path / "level.json").write_text(json.dumps(state))
    with pytest.raises(FramewalkError, match=rf"level\.json.*{message}"):
        load_level(tmp_path / "level.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "empty"), (b'{"a": ', "not valid JSON"), (b"[" * 100_000, "nested"), (b" " * 2**24, "too large")],
    ids=range(4),
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "level.json").write_bytes(content)
    with pytest.raises(FramewalkError, match=message):
        load_level(tmp_path / "level.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_state_saved_on_windows_reads_the_same(tmp_path, encoding):
    state = levels("maze", 1)[0].to_state()
    (tmp_path / "level.json").write_text(json.dumps(state, indent=1), encoding, newline="\r\n")
    assert load_level(tmp_path / "level.json").to_state() == state


@pytest.mark.parametrize("shape", [(256, 256), (4, 1), (1, 1), (0, 5)])
def test_a_sprite_is_blended_with_exact_rounding(shape):
    alpha, grey = np.indices(shape)[..., None] + (50 if shape[0] < 256 else 0)
    colour, ground = alpha * [0, 1, 2] // 2, grey.repeat(3, axis=2)
    sprite = np.concatenate([colour, alpha], axis=2).astype(np.uint8)
    assert np.array_equal(over(sprite, ground.astype(np.uint8)), colour + np.rint(ground * (255 - alpha) / 255))
