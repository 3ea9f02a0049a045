"""Games from their rules alone: levels, solutions, states, and the errors of a faulty game."""

import json
import math
import shutil
from collections import deque
from pathlib import Path

import numpy as np
import pytest
from other_games import Lamps

import framewalk
from framewalk import FramewalkError, Move
from framewalk.data import LevelsConfig, LevelStream
from framewalk.data.stream import SPLITS
from framewalk.puzzles import CellLevel, parse_level, registry
from framewalk.puzzles.cells import solver
from framewalk.puzzles.cells.game import CellGame
from framewalk.puzzles.registry import CELL_GAMES

BUILT_IN = list(CELL_GAMES)


@pytest.fixture(autouse=True)
def own_games(monkeypatch):
    """A plug-in stays registered."""
    games, cell_games = dict(registry.GAMES), dict(CELL_GAMES)
    yield
    for now, before in ((registry.GAMES, games), (CELL_GAMES, cell_games)):
        now.clear()
        now.update(before)
    registry._plug_in.cache_clear()
    registry.with_pieces.cache_clear()


def stream(game, split="train", seed=0, **settings):
    return LevelStream(LevelsConfig(game=game, pieces=2 if game == "sokoban" else None, **settings), split, seed)


def stream_of(rules, **settings):
    registry.GAMES[rules.name] = CELL_GAMES[rules.name] = CellGame(rules)
    return stream(rules.name, **settings)


def true_distances(level):
    """Of every state that can be reached, by the moves alone."""
    before, queue = {level.start: []}, deque([level.start])
    while queue:
        for after in level.onward([state := queue.popleft()]):
            if after not in before:
                queue.append(after)
            before.setdefault(after, []).append(state)
    distances = dict.fromkeys(filter(level.play.is_solved, before), 0)
    queue = deque(distances)
    while queue:
        for earlier in before[state := queue.popleft()]:
            if earlier not in distances:
                distances[earlier] = distances[state] + 1
                queue.append(earlier)
    return {state: distances.get(state, math.inf) for state in before}


@pytest.mark.parametrize("game", [game for game in BUILT_IN if game != "sliding_puzzle"])
def test_distances_are_those_of_a_search_of_every_state(game):
    level = stream(game, size=4 if game == "flow_free" else None).level(0)
    distances = true_distances(level)
    assert level.shortest == distances[level.start] == len(level.solution) - 1
    for state, distance in list(distances.items())[:: len(distances) // 60 + 1]:
        assert level.after([state]).shortest == distance


def test_the_sliding_puzzles_solver_agrees_with_a_search_from_the_end():
    rules = CELL_GAMES["sliding_puzzle"].rules
    solved = CellLevel(rules, ["123", "456", "78."])
    moves, queue = {solved.start: 0}, deque([solved.start])
    while moves[state := queue.popleft()] < 14:
        queue += (new := [after for after in solved.onward([state]) if after not in moves])
        moves |= dict.fromkeys(new, moves[state] + 1)
    for state in list(moves)[1::47]:
        assert parse_level({"game_type": "sliding_puzzle", "rows": state.split()}).shortest == moves[state]


@pytest.mark.parametrize("game", BUILT_IN)
def test_a_level_depends_on_seed_and_index_survives_its_state_and_is_in_one_split(game):
    levels = {split: [stream(game, split).level(index) for index in range(3)] for split in SPLITS}
    assert len({level.layout for own in levels.values() for level in own}) == sum(
        len({level.layout for level in own}) for own in levels.values()
    )
    task = stream(game).task(2)
    assert task.level.start == levels["train"][2].start != stream(game, seed=1).level(2).start
    loaded = parse_level(json.loads(json.dumps(task.level.to_state())))
    assert (loaded.digest, loaded.key.keys()) == (task.level.digest, task.level.key.keys())
    assert all(np.array_equal(look, task.level.key[symbol]) for symbol, look in loaded.key.items())


def test_precision_ends_at_the_first_move_that_is_on_no_shortest_route():
    level = parse_level({"game_type": "sokoban", "rows": ["########", "#-@-$-.#", "########"]})
    start, near, pushed, solved = level.solution
    assert level.grade([start, near, pushed, solved]) == framewalk.Grade(1.0, True)
    assert level.grade([start, near, start, near, pushed, solved]) == framewalk.Grade(pytest.approx(1 / 3), False)
    assert level.left_after([start, near, start, near]) == 2


def test_a_sliding_puzzle_keeps_its_split_and_its_tiles_as_numbers():
    level = parse_level({"game_type": "sliding_puzzle", "tiles": [[1, 2, 3], [4, 0, 6], [7, 5, 8]]})
    assert (level.layout, level.shortest) == (bytes([1, 2, 3, 4, 0, 6, 7, 5, 8]), 2)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"game_type": "sliding_puzzle", "tiles": [[2, 1, 3], [4, 5, 6], [7, 8, 0]]}, "unsolvable"),
        ({"game_type": "sliding_puzzle", "tiles": [[1, 2, 3], [4, 5, 6], [7, 8, 0]]}, "solved before"),
        ({"game_type": "sliding_puzzle", "tiles": [[1, 1, 3], [4, 5, 6], [7, 8, 0]]}, "once each"),
        ({"game_type": "sliding_puzzle", "tiles": "none"}, "once each"),
        ({"game_type": "sokoban", "rows": ["#####", "#$@.#", "#####"]}, "unsolvable"),
        ({"game_type": "sokoban", "rows": ["#@$.@#"]}, "one player"),
        ({"game_type": "lights_out", "rows": ["L.", "."]}, "row 2 has 1 cells"),
        ({"game_type": "lights_out", "rows": ["Lx"]}, "'x', which is not among"),
        ({"game_type": "lights_out", "rows": ["L"] * 65}, "rows"),
        ({"game_type": "sudoku", "rows": ["1..", "...", "..."]}, "square of 4"),
        (
            {"game_type": "lights_out", "rows": ["L"], "key": {"image": "none.png", "rows": [".L"]}},
            "key cannot be read",
        ),
        (
            {"game_type": "lights_out", "rows": ["L"], "key": {"image": "data:image/png;base64,AAAA", "rows": ["."]}},
            "key",
        ),
    ],
)
def test_a_state_that_is_no_level_is_refused(state, message):
    with pytest.raises(FramewalkError, match=message):
        parse_level(state)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"symbols": ".."}, "Faulty.symbols must be"),
        ({"name": "../up"}, "Faulty.name must be"),
        ({"start": lambda *_: ["L?"]}, r"Faulty.start returned a faulty board: row 1 has '\?'"),
        ({"start": lambda *_: "LL"}, "Faulty.start returned 'LL'"),
        ({"moves": lambda *_: [Move({(0, 0): "x"})]}, "Faulty.moves puts 'x' in a cell"),
        ({"moves": lambda *_: [Move({(3, 0): "L"})]}, r"Faulty.moves names the cell \(3, 0\), which is off the board"),
        ({"moves": lambda *_: [Move({(0, 0): "L"}, [((0, 0), (0, -1))])]}, r"Faulty.moves names the cell \(0, -1\)"),
        ({"moves": lambda *_: [{(0, 0): "L"}]}, "Faulty.moves gave .* Yield a framewalk.Move"),
        ({"moves": lambda _, cells: [cells[9, 9]]}, r"Faulty.moves raised KeyError.*test_cell_games.py, line"),
        ({"is_solved": lambda *_: 1 / 0}, "Faulty.is_solved raised ZeroDivisionError"),
        ({"moves": lambda *_: ()}, "Faulty.start drew no playable level of size 3"),
        ({"is_solved": lambda *_: True}, "Faulty.start drew no playable level of size 3.* solved already"),
        ({"moves_left": lambda *_: 50}, "Faulty.moves_left gives 50, but 1 moves solve this"),
        ({"draw": lambda *_: "red"}, "Faulty.draw returned 'red'"),
    ],
)
def test_a_faulty_game_gets_an_error_that_names_the_method(members, message):
    with pytest.raises(FramewalkError, match=message):
        stream_of(type("Faulty", (Lamps,), members)()).task(0)


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr(solver, "MAX_EFFORT", 300)
    monkeypatch.setattr("framewalk.data.stream.MAX_WASTED_EFFORT", 600)
    yield
    solver.search.cache_clear()


def test_a_game_too_large_to_search_is_told_what_to_add(small_limit):
    with pytest.raises(FramewalkError, match=r"Lamps\.moves_left is needed at size 5"):
        stream_of(Lamps(), difficulty="hard").level(0)


def test_past_the_limit_solved_is_still_judged_and_the_rest_is_said_to_be_unknown(small_limit):
    known = stream("lights_out", difficulty="hard", frames_per_cell=2).task(0)
    video, level = np.stack(list(known.solutions[0])), CellLevel(Lamps(), known.level.rows, known.level.key)
    whole, half = (framewalk.verify_video(frames, level, known.image) for frames in (video, video[: len(video) // 2]))
    assert (whole.solved, whole.unknown) == (True, ("exact", "precision", "step_deviation"))
    assert [whole.to_dict()[name] for name in ("solved", "exact", "progress")] == [True, None, 1]
    assert "unknown: exact" in whole.describe()
    assert (half.solved, half.to_dict()["exact"], half.to_dict()["progress"]) == (False, False, None)
    assert whole.reward > half.reward


def test_a_plug_in_is_generated_scored_compared_and_drawn_over(cli, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    plugin = "other_games:Pegs"
    cli("generate", "--game", plugin, "--count", 2, "--frames", 9, "--out", "data", "--workers", 1)
    home = Path("data/train/pegs/1/easy")
    shutil.copytree(home / "videos", "other")
    shutil.copy(home / "videos/easy_0002_0.mp4", "other/easy_0001_0.mp4")
    for name, videos, exact in (("true", home / "videos", 1), ("mixed", "other", 0.5)):
        scores = cli("score", "data", videos, "--out", name, "--plugin", plugin, "--workers", 1, "--json").json()
        assert scores["summary"]["exact"] == exact
    assert cli("compare", "true", "mixed", "--out", "page.html").status == 0
    video, state = home / "videos/easy_0001_0.mp4", home / "states/easy_0001.json"
    assert cli("verify", video, "--state", state, "--overlay", "seen.png", "--plugin", plugin, "--json").json()["exact"]
    assert "is no game" in cli("verify", video, "--state", state, "--plugin", "pathlib:Path").refusal()

    (home / "keys/easy_0001.png").unlink()
    scores = cli("score", "data", home / "videos", "--out", "less", "--plugin", plugin, "--workers", 1, "--json").json()
    assert (len(scores["skipped_levels"]), scores["summary"]["exact"]) == (1, 1)


def test_only_a_game_that_offers_it_takes_a_number_of_pieces(cli):
    [task] = framewalk.generate_levels("sokoban", 1, pieces=3)
    assert sum(map(task.level.start.count, "$*")) == 3
    for game in ("maze", "hanoi"):
        assert "no number of pieces" in cli("generate", "--game", game, "--pieces", 2, "--out", "data").refusal()
    assert "cannot have 9 boxes" in cli("generate", "--game", "sokoban", "--pieces", 9, "--out", "data").refusal()
