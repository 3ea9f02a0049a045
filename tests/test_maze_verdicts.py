"""Verdicts on one small maze whose every route is known, at nano's size and at VR-Bench's."""

import numpy as np
import pytest

from framewalk import FramewalkError, RewardWeights, Tolerances, verify_video
from framewalk.puzzles import animation, get_game
from framewalk.puzzles.maze import MazeLevel

PLAN = ["#######", "#S....#", "#.###.#", "#.#G#.#", "#.#.#.#", "#.#...#", "#######"]
LEVEL = MazeLevel(np.array([[cell == "#" for cell in row] for row in PLAN]), [(1, 1)], (3, 3), 30)
SOLUTION = "RRRRDDDDLLUU"
STEPS = {"R": (1, 0), "L": (-1, 0), "D": (0, 1), "U": (0, -1)}


class Studio:
    def __init__(self, cell, pace):
        self.cell, self.pace = cell, pace
        maze = get_game("maze")
        self.artwork = maze.draw(LEVEL, maze.skins["1"], 7 * cell, 7 * cell)
        [self.picture] = self.film("")

    def film(self, moves):
        waypoints = np.cumsum([(1.5, 1.5), *(STEPS[move] for move in moves)], axis=0)[:, None]
        positions = animation.along(waypoints, np.arange(len(moves) * self.pace + 1) / self.pace)
        return np.stack(list(animation.render(LEVEL, self.artwork, positions)))

    def area(self, row, col):
        return np.s_[row * self.cell : (row + 1) * self.cell, col * self.cell : (col + 1) * self.cell]

    def judge(self, frames, **settings):
        return verify_video(frames, LEVEL, self.picture, **settings)


@pytest.fixture(params=[(6, 1), (30, 4)], ids=["nano", "large"])
def studio(request):
    return Studio(*request.param)


def first_violation(verdict):
    assert not verdict.solved
    assert not verdict.exact
    return verdict.violations[0].kind, verdict.violations[0].frame


def test_the_optimal_route_gets_full_marks(studio):
    verdict = studio.judge(studio.film(SOLUTION))
    assert (verdict.solved, verdict.exact, verdict.step_deviation, verdict.violations) == (True, True, 0, ())
    assert (verdict.precision, verdict.fidelity, verdict.reward) == pytest.approx((1, 1, 1))


@pytest.mark.parametrize("steps", [0, 1, 6, 11])
def test_an_empty_or_short_route_is_not_exact(studio, steps):
    verdict = studio.judge(studio.film(SOLUTION[:steps]))
    assert (verdict.solved, verdict.exact, verdict.step_deviation, verdict.violations) == (False, False, None, ())
    assert (verdict.precision, verdict.progress) == pytest.approx((steps / 12, steps / 12))
    assert verdict.reward == pytest.approx(0.45 * (steps + 0.6) / 12.6)
    assert f"{12 - steps}.0 cells short" in verdict.describe()
    released = studio.judge(studio.film(SOLUTION[:steps]), weights=RewardWeights(preset="v1"))
    assert released.reward == pytest.approx((0.5 * steps / 12 + 0.2) / 2)


def test_a_detour_is_solved_but_not_exact(studio):
    verdict = studio.judge(studio.film("RRL" + SOLUTION[1:]))
    assert (verdict.solved, verdict.exact) == (True, False)
    assert (verdict.precision, verdict.step_deviation) == pytest.approx((2 / 12, 2 / 12))


def test_touching_the_goal_is_not_ending_there(studio):
    verdict = studio.judge(studio.film(SOLUTION + "D"))
    assert (verdict.solved, verdict.touched_goal, verdict.violations) == (False, True, ())


def test_a_late_cheat_beats_an_honest_detour_only_under_the_papers_weights(studio):
    detour, cheat = studio.film("DU" + SOLUTION), studio.film("RRRRDDDDLU" + "L")
    assert studio.judge(detour).reward > 0.5 > studio.judge(cheat).reward
    paper = RewardWeights(preset="paper")
    assert studio.judge(detour, weights=paper).reward < studio.judge(cheat, weights=paper).reward
    assert studio.judge(detour, weights=RewardWeights(solved=2, fidelity=0)).reward == 2


def test_through_a_wall(studio):
    verdict = studio.judge(studio.film("RRDD"))
    assert first_violation(verdict) == ("off_path", 2 * studio.pace + -(-studio.pace // 2))
    assert verdict.precision == pytest.approx(2 / 12)


def test_a_jump_of_two_cells(studio):
    frames = np.delete(studio.film(SOLUTION), np.s_[studio.pace + 1 : 3 * studio.pace], axis=0)
    assert first_violation(studio.judge(frames)) == ("jump", studio.pace + 1)
    assert studio.judge(frames, tolerances=Tolerances(max_step=2.2)).exact


def test_the_agent_vanishes_for_one_frame(studio):
    frames = studio.film(SOLUTION)
    frames[5] = studio.artwork.background
    assert first_violation(studio.judge(frames)) == ("agent_lost", 5)


def test_a_second_agent(studio):
    frames = studio.film(SOLUTION)
    frames[7:, *studio.area(5, 1)] = studio.picture[studio.area(1, 1)]
    assert first_violation(studio.judge(frames)) == ("agent_duplicated", 7)


def test_one_wall_is_erased_for_one_frame(studio):
    frames = studio.film(SOLUTION)
    frames[3][studio.area(4, 2)] = studio.picture[studio.area(4, 1)]
    verdict = studio.judge(frames)
    assert first_violation(verdict) == ("scene_changed", 3)
    assert verdict.precision == pytest.approx((2 if studio.pace == 1 else 0) / 12)
    assert verdict.fidelity == pytest.approx(1 - 1 / 48 / (len(frames) - 1), abs=3e-4)


def test_the_goal_moves(studio):
    frames = studio.film("RRRR")
    frames[2:, *studio.area(4, 3)] = studio.picture[studio.area(3, 3)]
    frames[2:, *studio.area(3, 3)] = studio.picture[studio.area(4, 3)]
    assert first_violation(studio.judge(frames)) == ("goal_moved", 2)


@pytest.mark.parametrize("fill", [None, 0, 255])
def test_a_video_that_starts_elsewhere_or_is_blank(studio, fill):
    frames = studio.film(SOLUTION)[studio.pace :]
    verdict = studio.judge(frames if fill is None else np.full_like(frames, fill))
    assert first_violation(verdict) == ("wrong_first_frame", 0)
    assert verdict.precision == 0


def test_the_frames_are_left_as_they_were(studio):
    frames = (studio.film(SOLUTION) * 0.9).astype(np.uint8)
    before = frames.copy()
    assert studio.judge(frames).exact
    assert np.array_equal(frames, before)


@pytest.mark.parametrize(
    "frames", [np.zeros((3, 42, 42, 3)), np.zeros((0, 42, 42, 3), np.uint8), np.zeros((42, 42, 3), np.uint8)]
)
def test_frames_of_another_form_are_refused(studio, frames):
    with pytest.raises(FramewalkError, match="Expected uint8 RGB frames"):
        studio.judge(frames)


def test_a_level_without_a_picture_is_refused(studio):
    with pytest.raises(FramewalkError, match="--image"):
        verify_video(studio.film(SOLUTION), LEVEL)
