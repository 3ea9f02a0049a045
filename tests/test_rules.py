"""What counts as optimal in the games with more than one answer."""

import contextlib
import json
from collections import deque
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from framewalk import FramewalkError
from framewalk.data import LevelsConfig, LevelStream
from framewalk.puzzles import GAMES, parse_level
from framewalk.puzzles.irregular_maze.level import IrregularMazeLevel
from framewalk.puzzles.sokoban import SokobanLevel
from framewalk.puzzles.trapfield import TrapfieldLevel

STEPS = {"R": (0, 1), "L": (0, -1), "D": (1, 0), "U": (-1, 0)}


def grid_level(kind, *plan):
    cells = np.array([list(row) for row in plan])
    goal, *pieces = (tuple(cell) for mark in "GPB" for cell in np.argwhere(cells == mark).tolist())
    return kind(cells == "#", pieces, goal, 64)


def grade(level, moves):
    cells = np.cumsum([level.cell_of(level.start[0]), *(STEPS[move] for move in moves)], axis=0)
    return level.grade([level.node_at[tuple(cell)] for cell in cells.tolist()])


def test_every_shortest_route_of_a_trapfield_is_exact():
    level = grid_level(TrapfieldLevel, "P..", "..#", "..G")
    assert all(grade(level, moves).exact for moves in ("RDDR", "DRDR", "DDRR"))
    assert grade(level, "RRLDDR").precision == 0.25


def fewest_moves(level):
    seen, queue = {level.start}, deque([(level.start, 0)])
    while queue:
        state, moves = queue.popleft()
        if level.is_solved(state):
            return moves
        for after in {level.step(state, node) for node in level.board.neighbours[state[0]]} - seen - {None}:
            seen.add(after)
            queue.append((after, moves + 1))
    return None


def test_the_sokoban_solver_agrees_with_plain_search():
    stream = LevelStream(LevelsConfig(game="sokoban", difficulty="medium"), "train", 0)
    for level in map(stream.level, range(20)):
        assert level.shortest == fewest_moves(level)


def fewest_pushes_route(level):
    """By search on (pushes, moves), which also makes every walk between pushes a shortest one."""
    routes = [(0, 0, level.start, [level.start[0]])]
    seen = set()
    while not level.is_solved((best := min(routes))[2]):
        routes.remove(best)
        pushes, moves, state, route = best
        if state not in seen:
            seen.add(state)
            steps = (level.step(state, node) for node in level.board.neighbours[state[0]])
            routes += [(pushes + (s[1] != state[1]), moves + 1, s, [*route, s[0]]) for s in steps if s]
    return best[3]


def test_sokoban_accepts_the_fewest_pushes_even_when_that_takes_more_moves():
    stream = LevelStream(LevelsConfig(game="sokoban", size=7), "train", 0)
    longer = 0
    for level in map(stream.level, range(400)):
        if level._pushes_left[level.start] < sum(np.diff(level.replay(level.solution), axis=0)[:, 1] != 0):
            route = fewest_pushes_route(level)
            assert level.grade(route).exact
            longer += len(route) - 1 > level.shortest
    assert longer


def test_sokoban_accepts_another_order_of_pushes_but_no_idle_walk():
    level = grid_level(SokobanLevel, "#######", "#.....#", "#PB...#", "#.....#", "#...G.#", "#.....#", "#######")
    assert level.shortest == 6
    assert grade(level, "RRURDD").exact
    assert grade(level, "URDDLDRR").exact
    assert not grade(level, "DURRURDD").exact
    assert not grade(level, "RRURDDU").exact


def test_a_box_cannot_be_pushed_into_a_wall():
    level = grid_level(SokobanLevel, "#####", "#.PB#", "#..G#", "#####")
    assert level.step(level.start, level.start[1]) is None
    assert level.solution == []


def roads(*polylines):
    ends = [(a, b) for line in polylines for a, b in pairwise(line)]
    segments = np.array([[a, np.add(a, b) / 2, b] for a, b in ends], float)
    level = IrregularMazeLevel(segments, polylines[0][0], polylines[0][-1], 50, (1024, 1024))
    nodes = iter(level.roads)
    return level, [[level.start[0], *(n for _ in line[1:] for n in next(nodes)[1:])] for line in polylines]


def test_the_irregular_maze_has_two_kinds_of_optimal_route():
    start, goal = (100, 500), (900, 500)
    level, routes = roads(
        [start, (300, 500), (500, 500), (700, 500), goal],  # the shortest
        [start, (300, 520), (500, 540), (700, 520), goal],  # 0.5% longer
        [start, (300, 460), (500, 420), (700, 460), goal],  # 2% longer
        [start, (500, 200), goal],  # the fewest edges
        [start, (500, 830), goal],  # as few, and 3.7% longer than that
        [start, (500, 100), goal],  # as few, and 13% longer
    )
    assert [level.grade(route).exact for route in routes] == [True, True, False, True, True, False]
    assert not level.grade(routes[3][:3] + routes[3][1:]).exact


def test_a_3d_state_from_another_camera_is_fitted_to_its_own_positions():
    state = LevelStream(LevelsConfig(game="maze3d"), "train", 0).level(0).to_state()
    for entity in (state["entities"]["player"], state["entities"]["goal"]):
        entity["pixel_pos"] = {axis: 0.9 * value + 40 for axis, value in entity["pixel_pos"].items()}
    level = parse_level(state)
    assert level.board.nodes[level.goal] * level.cell_pixels == pytest.approx(
        list(entity["pixel_pos"].values()), abs=1.5
    )
    entity["pixel_pos"]["x"] += 300
    with pytest.raises(FramewalkError, match="camera"):
        parse_level(state)


STATES = [json.dumps(LevelStream(LevelsConfig(game=game), "train", 0).level(0).to_state()) for game in GAMES]
JUNK = st.sampled_from([None, -1, 0, 1, 7, 1e308, 10**30, float("nan"), "", "x", [], {}, [[]], [0, 0, 0], True])


@pytest.mark.parametrize("text", STATES, ids=list(GAMES))
@given(data=st.data())
def test_any_damaged_state_gives_a_level_or_our_error(text, data):
    parent = state = json.loads(text)
    while True:
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not (isinstance(parent[key], dict | list) and parent[key] and data.draw(st.integers(0, 4))):
            break
        parent = parent[key]
    if data.draw(st.booleans()):
        del parent[key]
    else:
        parent[key] = data.draw(JUNK)
    with contextlib.suppress(FramewalkError):
        level = parse_level(state)
        assert level.grade(level.solution).exact or level.is_past_limit
