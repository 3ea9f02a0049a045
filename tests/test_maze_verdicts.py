"""Verdicts on one small maze whose every route is known, at nano's size and at VR-Bench's."""

from dataclasses import replace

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
    assert verdict.reward == pytest.approx(0.3 * (steps + 0.6) / 12.6)
    assert f"{12 - steps}.0 cells short" in verdict.describe()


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


def test_progress_counts_a_mended_turn_and_outlasts_damage_but_not_a_cheat(studio):
    assert studio.judge(studio.film("DU" + SOLUTION[:6])).progress == pytest.approx(0.5)
    assert studio.judge(studio.film("DD")).progress == 0
    frames = studio.film(SOLUTION[:6])
    frames[2:, *studio.area(4, 2)] = studio.picture[studio.area(4, 1)]
    damaged = studio.judge(frames)
    assert (first_violation(damaged), damaged.progress) == (("scene_changed", 2), pytest.approx(0.5))
    frames = studio.film(SOLUTION)
    frames[3 * studio.pace + 1 :, *studio.area(5, 1)] = studio.picture[studio.area(1, 1)]
    assert studio.judge(frames).progress == pytest.approx(0.25)


def test_one_move_beats_a_frozen_video_even_if_the_picture_is_then_lost(studio):
    frames = np.concatenate([studio.film("R"), np.zeros((20, *studio.picture.shape), np.uint8)])
    assert studio.judge(frames).reward > studio.judge(studio.film("")).reward


@pytest.mark.parametrize("frames", [3, 5, 6])
def test_a_diagonal_past_a_walls_corner(frames):
    studio = Studio(30, 4)
    cut = np.linspace([(4.5, 1.5)], [(5.5, 2.5)], frames + 1)
    verdict = studio.judge(np.concatenate([studio.film("RRR"), list(animation.render(LEVEL, studio.artwork, cut))]))
    assert [(v.kind, v.message) for v in verdict.violations] == [("off_path", "the agent cuts the corner of a wall")]
    assert verdict.progress == pytest.approx(3 / 12)


def test_a_corner_that_is_passed_between_two_frames_or_rounded_is_legal():
    studio = Studio(30, 10)
    frames = studio.film(SOLUTION)
    assert studio.judge(np.delete(frames, np.s_[34:47], axis=0)).exact
    rounded = animation.render(LEVEL, studio.artwork, np.array([[(5.25, 1.75)]]))
    assert studio.judge(np.concatenate([frames[:35], list(rounded), frames[46:]])).exact


def test_a_video_that_stops_short_says_by_how_much_and_a_wider_goal_takes_it():
    studio = Studio(30, 10)
    frames = studio.film(SOLUTION)[:-8]
    strict = studio.judge(frames)
    assert (strict.solved, strict.shortfall) == (False, pytest.approx(0.8, abs=0.04))
    assert "0.8 cells short" in strict.describe()
    assert not studio.judge(frames, tolerances=Tolerances(goal_radius=0.7)).solved
    assert studio.judge(frames, tolerances=Tolerances(goal_radius=1)).exact


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("moves", [SOLUTION, "DU" + SOLUTION, "DU" + SOLUTION[:6]])
def test_a_weight_changes_only_its_own_term(studio, preset, moves):
    verdict = studio.judge(studio.film(moves), weights=RewardWeights(preset=preset))
    for part, value in verdict.parts.items():
        before = verdict.weights.resolved().get(part, 0)
        for weight in (0, before, 2):
            changed = replace(verdict, weights=RewardWeights(preset=preset, **{part: weight}))
            assert changed.reward - verdict.reward == pytest.approx((weight - before) * value)
