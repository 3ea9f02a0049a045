"""From a track to its verdict, with no pixels in between. Places are (column, row), and the plans are typed."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from framewalk import RewardWeights, Tolerances
from framewalk.flow.advantages import group_advantages
from framewalk.puzzles import load_level
from framewalk.puzzles.irregular_maze.level import IrregularMazeLevel
from framewalk.puzzles.sokoban import SokobanLevel
from framewalk.puzzles.trapfield import TrapfieldLevel
from framewalk.training.rl.minibatch import UpdateConfig
from framewalk.verifier.camera.framing import Framing
from framewalk.verifier.camera.view import View
from framewalk.verifier.judging import judge
from framewalk.verifier.observation import of_track
from framewalk.verifier.pixels import Box
from framewalk.verifier.verdict import Violation, ViolationKind


def typed(*plan):
    cells = np.array([list(row) for row in plan])
    goal, *pieces = (tuple(cell) for mark in "GPB" for cell in np.argwhere(cells == mark).tolist())
    return (SokobanLevel if len(pieces) > 1 else TrapfieldLevel)(cells == "#", pieces, goal, 64)


HOOK = typed("P...", "###.", "G...")
ROUTE = [(0, 0), (3, 0), (3, 2), (0, 2)]
FIELD = typed(".P..G", ".....")
ROOM = typed("########", "#......#", "#P.B.G.#", "#......#", "########")
NOWHERE = (math.nan, math.nan)


def walk(*corners, pace=0.25):
    legs = (np.linspace(a, b, round(math.dist(a, b) / pace) + 1)[1:] for a, b in pairwise(corners))
    return np.concatenate([[corners[0]], *legs])


def verdict(level, *pieces, seen=(), fidelity=1.0, cropped=0, **tolerances):
    track, tolerances = np.stack(pieces, axis=1) + 0.5, Tolerances(**tolerances)
    framing = Framing((0, 0), (200, 200), Box(cropped, 0, 200 - cropped, 200))
    view = View((200, 200), framing, np.zeros((200, 200, 3), np.uint8), level.extent, level.finest_cell)
    violations = [Violation(kind, frame, kind.value) for kind, frame in seen]
    poses, kept = np.tile(np.eye(3), (len(track), 1, 1)), np.broadcast_to(fidelity, len(track))
    return judge(level, of_track(level, track, poses, kept, violations, tolerances), view, tolerances, RewardWeights())


def faults(found):
    return [(violation.kind, violation.frame) for violation in found.violations]


def push(agent, lag=0.0):
    """The track of ROOM's box, for an agent in its row."""
    return np.stack([np.maximum.accumulate(np.maximum(agent[:, 0] + 1 - lag, 3)), np.full(len(agent), 2)], axis=1)


@pytest.mark.parametrize("pace", [0.05, 0.25, 1])
def test_the_shortest_route_is_exact_at_any_pace(pace):
    found = verdict(HOOK, walk(*ROUTE, pace=pace))
    assert (found.exact, found.precision, found.progress, found.step_deviation) == (True, 1, 1, 0)
    assert (found.reward, found.distance, found.shortfall, len(found.route)) == (pytest.approx(1), 8, 0, 9)
    assert found.describe() == "Solved by an optimal route."


def test_a_detour_is_solved_and_measured():
    found = verdict(HOOK, walk((0, 0), (2, 0), (1, 0), *ROUTE[1:]), fidelity=0.8)
    assert (found.solved, found.exact, found.precision, found.progress) == (True, False, 2 / 8, 1)
    assert found.step_deviation == 2 / 8
    assert found.reward == pytest.approx(0.2 + (0.15 + 0.15 * 0.8) * (8 / 10) ** 2 + 0.3)
    assert found.describe() == "Solved, by a route 25% longer than the shortest."


@given(st.integers(0, 60), st.integers(0, 4), st.floats(0, 1), st.floats(0, 1))
def test_shorter_is_better_all_the_way_and_any_solution_beats_any_attempt(returns, short, fidelity, other_fidelity):
    def solved(returns, fidelity):
        return verdict(HOOK, walk(*[(0, 0), (1, 0)] * returns, *ROUTE, pace=1), fidelity=fidelity)

    found = solved(returns, fidelity)
    assert found.step_deviation == returns / 4
    assert found.reward > solved(returns + 1, fidelity).reward
    assert found.reward > verdict(HOOK, walk(*ROUTE, pace=1)[: -1 - short], fidelity=other_fidelity).reward
    assert found.reward <= 0.6 or returns < 4
    assert solved(returns, fidelity / 2).reward <= found.reward


@pytest.mark.parametrize("length", [5, 23, 60])
def test_one_move_is_a_signal_on_any_level(length):
    level = typed("P" + "." * (length - 1) + "G")
    for moves in (0, length - 2):
        behind, ahead = (verdict(level, [(cell, 0) for cell in range(n + 1)]).reward for n in (moves, moves + 1))
        rewards = torch.tensor([[ahead] + [behind] * 63], dtype=torch.float64)
        assert group_advantages(rewards, UpdateConfig().min_spread or 0)[0, 0] == 5


@pytest.mark.parametrize(("back", "is_move"), [(0.6, False), (0.7, True)])
def test_a_wobble_is_no_move(back, is_move):
    assert verdict(FIELD, walk((1, 0), (1 - back, 0), (4, 0), pace=0.1)).exact != is_move


@pytest.mark.parametrize(("gap", "radius", "solved"), [(0.4, 0.45, True), (0.5, 0.45, False), (1, 1, True)])
def test_it_must_end_within_the_radius(gap, radius, solved):
    found = verdict(HOOK, walk(*ROUTE[:3], (gap, 2)), goal_radius=radius)
    assert (found.solved, found.exact, found.shortfall) == (solved, solved, pytest.approx(gap))


def test_the_gap_to_the_goal_is_straight_unless_a_wall_is_between():
    assert verdict(HOOK, walk(*ROUTE[:3], (0.4, 2.3))).shortfall == pytest.approx(0.5)
    assert verdict(HOOK, walk((0, 0), (1, 0)), goal_radius=1).shortfall == pytest.approx(7)


def test_a_video_that_stops_says_how_far_it_came():
    found = verdict(HOOK, walk((0, 0), (3, 0)), fidelity=0.5)
    assert (found.progress, found.precision, found.step_deviation, found.touched_goal) == (3 / 8, 3 / 8, None, False)
    assert found.reward == pytest.approx(0.3 * (3 + 0.4 + 0.2 * 0.5) / 8.6)
    assert found.describe() == "Failed: it stops 5.0 cells short of the goal, having gained 38% of the distance."
    frozen = verdict(HOOK, np.zeros((3, 2)))
    assert frozen.describe() == "Failed: the agent never leaves the start, 8.0 cells short of the goal."
    assert verdict(FIELD, walk((1, 0), (0, 0))).progress == 0


@pytest.mark.parametrize(("nearest", "touched"), [(0.45, True), (0.55, False)])
def test_touching_the_goal_is_not_ending_there(nearest, touched):
    found = verdict(HOOK, walk(*ROUTE[:3], (nearest, 2), (2, 2)))
    assert (found.solved, found.touched_goal, "touches the goal" in found.describe()) == (False, touched, touched)


@pytest.mark.parametrize(("stride", "expected"), [(1.5, []), (1.6, [(ViolationKind.JUMP, 1)])])
def test_a_long_stride_is_a_jump(stride, expected):
    assert faults(verdict(FIELD, [(1, 0), (1 + stride, 0), (3, 0), (4, 0)])) == expected


def test_a_wall_ends_the_progress_where_it_is_entered():
    found = verdict(HOOK, walk((0, 0), (2, 0), (2, 2), (0, 2)))
    assert (faults(found), found.progress, found.violations[0].position) == (
        [(ViolationKind.OFF_PATH, 10)],
        2 / 8,
        (2.5, 1),
    )
    assert found.describe() == f"Failed at frame 10: the agent goes {HOOK.obstacle}."
    assert found.reward == pytest.approx(0.3 * (2 + 0.2) / 8.6)


def test_a_corner_may_be_rounded_but_not_cut():
    def round_the_corner(*points):
        return verdict(HOOK, [(0, 0), (1, 0), *points, (3, 2), (2, 2), (1, 2), (0, 2)], max_step=2)

    assert round_the_corner((2, 0), (3, 1)).exact
    assert round_the_corner((2, 0), (2.75, 0.25), (3, 1)).exact
    assert faults(round_the_corner((2, 0.3), (2.7, 1))) == [(ViolationKind.OFF_PATH, 3)]
    assert faults(round_the_corner((2, 0.3), (3, 1))) == [(ViolationKind.OFF_PATH, 3)]


def test_a_violation_near_the_goal_is_no_arrival():
    found = verdict(HOOK, [*walk(*ROUTE[:3], (1, 2)), (3, 0)], goal_radius=1)
    assert (faults(found), found.progress) == ([(ViolationKind.JUMP, 29)], 7 / 8)


@pytest.mark.parametrize(("off", "expected"), [(0.3, []), (0.4, [(ViolationKind.WRONG_FIRST_FRAME, 0)])])
def test_the_agent_begins_on_its_start(off, expected):
    found = verdict(HOOK, walk((off, 0), *ROUTE[1:]))
    assert (faults(found), found.progress) == (expected, 0 if expected else 1)


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({"seen": [(ViolationKind.SCENE_CHANGED, 0), (ViolationKind.GOAL_MOVED, 5)]}, ViolationKind.WRONG_FIRST_FRAME),
        ({"seen": [(ViolationKind.SCENE_CHANGED, 0), (ViolationKind.CAMERA_MOVED, 0)]}, ViolationKind.CAMERA_MOVED),
        ({"cropped": 18}, ViolationKind.CAMERA_MOVED),
    ],
)
def test_nothing_counts_in_a_video_of_something_else(settings, kind):
    found = verdict(HOOK, walk(*ROUTE), **settings)
    assert (faults(found), found.progress, found.precision, found.shortfall) == ([(kind, 0)], 0, 0, 8)
    assert verdict(HOOK, walk(*ROUTE), cropped=16).exact


@pytest.mark.parametrize(
    ("kind", "progress"),
    [
        (ViolationKind.SCENE_CHANGED, 1),
        (ViolationKind.GOAL_MOVED, 1),
        (ViolationKind.CAMERA_MOVED, 1),
        (ViolationKind.AGENT_DUPLICATED, 2 / 8),
    ],
)
def test_only_a_fault_of_a_piece_ends_the_progress(kind, progress):
    found = verdict(HOOK, walk(*ROUTE, pace=1), seen=[(kind, 3)])
    assert (found.solved, found.exact, found.progress, found.precision) == (False, False, progress, 2 / 8)


def test_violations_are_in_order_and_the_first_counts():
    seen = [(ViolationKind.AGENT_DUPLICATED, 5), (ViolationKind.GOAL_MOVED, 5), (ViolationKind.SCENE_CHANGED, 1)]
    found = verdict(HOOK, walk(*ROUTE, pace=1), seen=seen)
    assert (faults(found), found.precision, found.progress) == (seen[::-1], 0, 4 / 8)


def test_nothing_is_played_after_a_piece_is_lost():
    track = walk(*ROUTE, pace=1)
    track[[3, 6]] = NOWHERE
    found = verdict(HOOK, track, seen=[(ViolationKind.AGENT_LOST, 3)])
    assert (faults(found), found.progress, found.shortfall) == (
        [(ViolationKind.AGENT_LOST, 3)],
        2 / 8,
        pytest.approx(6),
    )


def test_the_given_frame_counts_for_fidelity_only_when_alone():
    assert verdict(HOOK, np.zeros((3, 2)), fidelity=[1, 0.5, 0.25]).fidelity == 0.375
    assert verdict(HOOK, np.zeros((2, 2)), fidelity=[1, 0.5]).fidelity == 0.5
    assert verdict(HOOK, np.zeros((1, 2)), fidelity=0.75).fidelity == 0.75


def test_a_place_on_screen_follows_the_camera():
    drift = np.array([np.eye(3), [[2, 0, 1], [0, 2, 3], [0, 0, 4]]])
    found = replace(verdict(HOOK, np.zeros((2, 2))), screen=(np.array([0.1, 0.2]), np.array([0.2, 0.1])), drift=drift)
    assert found.on_screen(np.array([2.0, 1.0])) == pytest.approx([0.5, 0.3])
    assert found.on_screen(np.array([2.0, 1.0]), frame=1) == pytest.approx([0.35, 0.325])


def test_going_back_to_the_start_is_seen():
    assert verdict(FIELD, walk((1, 0), (2, 0), (1, 0), (4, 0), pace=1)).step_deviation == pytest.approx(2 / 3)


def test_a_goal_beyond_a_thin_wall_is_far(tmp_path):
    plan = ("+-+-+-+", "|S|G  |", "+ + + +", "|     |", "+ + + +", "|     |", "+-+-+-+")
    (tmp_path / "thin.txt").write_text("\n".join(plan))
    level = load_level(tmp_path / "thin.txt")
    start = level.board.nodes[level.start[0]] - 0.5
    found = verdict(level, start + walk((0, 0), (0, 1), (0.25, 1), (0.25, 0.75)), goal_radius=1)
    assert (found.solved, found.shortfall) == (False, pytest.approx(1.75))


@pytest.mark.parametrize("pace", [0.1, 1])
def test_a_pushed_box_is_exact(pace):
    agent = walk((1, 2), (4, 2), pace=pace)
    found = verdict(ROOM, agent, push(agent))
    assert (found.exact, found.touched_goal, found.distance) == (True, True, 3)


@pytest.mark.parametrize(("lag", "is_legal"), [(0.5, True), (0.6, False), (-0.25, True), (-0.35, False)])
def test_a_box_may_lag_further_than_it_may_lead(lag, is_legal):
    agent = walk((1.05, 2), (2.85, 2), pace=0.1)
    found = verdict(ROOM, agent, push(agent, lag))
    assert [violation.kind for violation in found.violations] == ([] if is_legal else [ViolationKind.BOX_MOVED])


@pytest.mark.parametrize(("moved", "is_legal"), [(0, True), (0.6, True), (-0.25, False), (0.85, False)])
def test_half_way_through_a_push_the_box_is_ahead_of_its_cell(moved, is_legal):
    found = verdict(ROOM, [(1, 2), (2, 2), (2.5, 2)], [(3, 2), (3, 2), (3 + moved, 2)])
    assert faults(found) == ([] if is_legal else [(ViolationKind.BOX_MOVED, 2)])


def test_a_box_that_is_two_pushes_away_is_not_near():
    agent = walk((1, 2), (2.25, 2))
    assert verdict(ROOM, agent, push(agent)).shortfall == 2


@pytest.mark.parametrize(("slide", "expected"), [(0.25, []), (0.35, [(ViolationKind.BOX_MOVED, 3)])])
def test_a_box_does_not_move_while_the_agent_waits(slide, expected):
    found = verdict(ROOM, [(1, 2), *[(2, 2)] * 4], [(3, 2)] * 3 + [(3, 2 + slide), (3, 2)])
    assert (faults(found), found.progress) == (expected, pytest.approx(1 / 3))
    assert all(violation.position == (3.5, 2.85) for violation in found.violations)


def test_a_box_is_not_pulled():
    agent = walk((1, 2), (3, 2), (2, 2), pace=0.1)
    assert faults(verdict(ROOM, agent, push(agent))) == []
    pulled = np.where(np.arange(len(agent))[:, None] < 20, push(agent), agent + np.array([1, 0]))
    assert [violation.kind for violation in verdict(ROOM, agent, pulled).violations] == [ViolationKind.BOX_MOVED]


@pytest.mark.parametrize(("end", "radius", "solved"), [(3.6, 0.45, True), (3.5, 0.45, False), (3.25, 0.75, True)])
def test_the_box_must_end_within_the_radius(end, radius, solved):
    agent = walk((1, 2), (end, 2), pace=0.05)
    found = verdict(ROOM, agent, push(agent), goal_radius=radius)
    assert (found.exact, found.shortfall) == (solved, pytest.approx(4 - end))


def test_a_box_against_the_far_wall_is_lost_and_blocks_the_way():
    agent = walk((1, 2), (5, 2), pace=1)
    found = verdict(ROOM, agent, push(agent))
    assert (found.progress, found.describe()) == (0, "Failed: it ends where the level can no longer be solved.")
    further = verdict(ROOM, [*agent, (6, 2)], [*push(agent), (6, 2)])
    assert (faults(further), further.violations[0].position) == ([(ViolationKind.OFF_PATH, 5)], (6.5, 2.5))


def test_roads_that_cross_without_a_junction_are_not_joined():
    start, goal, corners = (100, 300), (300, 100), [(500, 300), (500, 500), (300, 500)]
    segments = np.array([[a, np.add(a, b) / 2, b] for a, b in pairwise([start, *corners, goal])], float)
    level = IrregularMazeLevel(segments, start, goal, 50, (600, 600))

    def through(*points):
        return verdict(level, walk(*(np.divide(points, level.cell_pixels) - 0.5)))

    assert through(start, *corners, goal).exact
    assert through(start, (228, 300)).shortfall == pytest.approx(level.shortest - 128 / level.cell_pixels)
    assert [violation.kind for violation in through(start, (300, 300), goal).violations] == [ViolationKind.JUMP]
