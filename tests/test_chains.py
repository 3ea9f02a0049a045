"""Routes longer than one clip, and early screening."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import framewalk
from framewalk.data import DataConfig, LevelStream
from framewalk.evaluation import policy
from framewalk.evaluation.ceiling import round_trip
from framewalk.evaluation.chain import Chain, run_chains
from framewalk.evaluation.scorer import Scorer
from framewalk.evaluation.screening import Screening
from framewalk.puzzles import walks
from framewalk.rewards.puzzle import PuzzleReward
from framewalk.storage.results import load_results
from framewalk.video import open_video

pytestmark = pytest.mark.usefixtures("small_videos")

DATA = DataConfig(size=11, width=66, height=66, frames=7, frames_per_cell=1, chain=8)
STREAM = LevelStream(DATA.levels, "validation", 0)
LONG = next(task for task in map(STREAM.task, range(99)) if 18 < task.level.shortest < 24)


def film(task, route):
    return np.stack(list(STREAM.frames(task.level, route)))


def test_a_chain_leaves_no_route_out():
    assert STREAM.share_left_out(100) == 0
    assert LevelStream(DATA.model_copy(update={"chain": 2}).levels, "validation", 0).share_left_out(100) > 0.5


def test_each_clip_starts_from_the_last_frame_and_the_chain_ends_when_solved():
    truth, starts = film(LONG, LONG.level.solution), []

    def next_clips(chains):
        starts.extend(chain.next_task.image for chain in chains)
        return [truth[6 * chain.clips :][:7] for chain in chains]

    [video] = run_chains([Chain(LONG, (0,))], 8, next_clips, Scorer())
    assert np.array_equal(video, truth)
    assert np.array_equal(starts, truth[:-1:6])
    assert Scorer()([video], LONG)[0].exact


def test_a_jump_between_two_clips_fails_the_joined_video_and_ends_it():
    truth = film(LONG, LONG.level.solution)
    [video] = run_chains(
        [Chain(LONG, (0,))], 8, lambda chains: [truth[9 * chain.clips :][:7] for chain in chains], Scorer()
    )
    [fault] = Scorer()([video], LONG)[0].violations
    assert (len(video), fault.frame) == (13, 7)


def test_a_clip_is_on_course_only_if_it_is_full_and_every_move_is_optimal():
    route = LONG.level.solution
    routes = [route[:7], route[:6], [*route[:6], route[4]], [*route[:2], *route[:5]]]
    videos = [film(LONG, own) for own in routes]
    scores = PuzzleReward()(videos, replace(LONG, clip_cells=6))
    assert [score.parts["on_course"] for score in scores] == [1, 0, 0, 0]
    assert scores[0].value > scores[1].value > scores[2].value
    assert PuzzleReward()(videos[:1], LONG)[0].parts["on_course"] == 0


@pytest.mark.parametrize("game", ["maze", "trapfield", "sokoban", "maze3d", "irregular_maze"])
def test_a_level_that_starts_part_of_the_way_has_its_own_solution(game):
    stream, rng, moved_ones = LevelStream(DataConfig(game=game).levels, "train", 0), np.random.default_rng(0), 0
    for level in map(stream.level, range(4)):
        start, solution = level.start, level.solution
        moved = walks.part_way(level, rng)
        moved_ones += moved.start != start
        assert (level.start, level.solution) == (start, solution)
        assert moved.solution[0] == moved.start[0]
        assert moved.grade(moved.solution).exact
    assert moved_ones


def test_only_training_levels_start_part_of_the_way():
    shortest = {
        split: min(LevelStream(DATA.levels, split, 0).level(index).shortest for index in range(60))
        for split in ("train", "validation", "eval")
    }
    assert shortest["train"] < 7 <= min(shortest["validation"], shortest["eval"])


def test_the_ceiling_is_of_the_whole_route(sft_run):
    size = ["data.size=11", "data.width=66", "data.height=66", "data.chain=4"]
    [outcome] = round_trip(framewalk.load_model(sft_run, size).load(), [LONG], Scorer())
    assert outcome.exact


@pytest.mark.parametrize("family", ["nano", "wan"])
def test_any_family_chains_its_clips(cli, sft_run, ti2v, family):
    size = ["data.width=32", "data.height=32", "data.frames=5", "sampler.steps=2"] if family == "wan" else []
    model = ti2v if family == "wan" else sft_run
    task = framewalk.Task("plain", "go on", LONG.image)
    one = framewalk.load_model(model, size).sample(task)
    three = framewalk.load_model(model, [*size, "data.chain=3"]).sample(task)
    assert len(three) - 1 == 3 * (len(one) - 1)
    assert np.array_equal(three[: len(one)], one)
    assert not np.array_equal(three[len(one) :][: len(one) - 1], one[1:])


def test_the_commands_take_chain(cli, sft_run):
    assert cli("eval", sft_run, "--levels", 2, "--chain", 2, "--json").json()["settings"]["data"]["chain"] == 2
    framewalk.video.write_image(Path("first.png"), LONG.image)
    cli("sample", sft_run, "--image", "first.png", "--chain", 2, "--out", "two.mp4", "--json").json()
    assert len(list(open_video("two.mp4"))) == 25


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize(
    ("finished", "kept"),
    [
        ([(True, 1)], 1),
        ([(None, 0)], 1),  # a task with no level
        ([(False, 0.9), (True, 0.5)], 2),
        ([(False, 0.1), (False, 0.2), (False, 0.3)], 0),
        ([(False, 0.3), (False, 0.2), (False, 0.1)], 1),
    ],
)
def test_screening_finishes_the_promising_until_one_is_solved(sft_run, monkeypatch, steps, finished, kept):
    model, task = framewalk.load_model(sft_run).load(), framewalk.generate_levels(count=1, frames=13)[0]
    candidates = list(policy.generate(model, [(task, (5, draw)) for draw in range(3)]))
    scores = [(False, 0.1), (False, 0.9), (False, 0.5), *finished]
    outcomes = (SimpleNamespace(solved=solved, measures={}, reward=reward) for solved, reward in scores)
    passes, velocity = [], model.policy.velocity
    monkeypatch.setattr(
        model.policy, "velocity", lambda condition: lambda x, t: passes.append(t) or velocity(condition)(x, t)
    )
    screening = Screening(3, steps, SimpleNamespace(measure=lambda *_: [next(outcomes)]))
    [chosen] = policy.generate(model, [(task, (5,))], screening=screening)
    assert [np.abs(chosen.astype(int) - video).max() <= 1 for video in candidates] == [n == kept for n in range(3)]
    assert len(torch.cat(passes)) == 3 * steps + len(finished) * (4 - steps)
    assert len(torch.cat(passes)) == pytest.approx(screening.cost((5,), 4) * 3 * 4)


@pytest.mark.parametrize(("violations", "finished"), [([], 1), (["jump"], 3)])
def test_screening_keeps_an_early_clip_that_breaks_no_rule(sft_run, violations, finished):
    model, task = framewalk.load_model(sft_run, ["data.chain=2"]).load(), framewalk.generate_levels(count=1)[0]
    outcome = SimpleNamespace(solved=False, measures={}, reward=0.5, violations=violations)
    screening = Screening(3, 1, SimpleNamespace(measure=lambda *_: [outcome]))
    screening.next_clips(model, [Chain(task, (5,))])
    assert screening.cost((5,), 4) == (3 + 3 * finished) / 12


def test_screened_results_stand_apart_from_one_shot_ones(cli, sft_run):
    plain = cli("eval", sft_run, "--levels", 2, "--json").json()
    shown = cli("eval", sft_run, "--levels", 2, "--best-of", 4, "--screen", 1, "--out", "scores").out
    assert "Screened best of 4" in shown
    [file] = Path("scores").rglob("results.json")
    summary = load_results(file).summary
    assert (summary.videos, summary.reward, summary.screened[4].cost) == (2, plain["reward"], 1)  # none is solved
    assert plain["screened"] == {}
    assert cli("sample", sft_run, "--best-of", 3, "--screen", 1, "--json").json()["screen"] == 1


@pytest.mark.parametrize("command", ["eval", "sample"])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--screen", 1], "Add --best-of"),
        (["--screen", 4, "--best-of", 2], "saves nothing"),
        (["--chain", 2, "data.from_text=true"], "starts from a picture"),
    ],
)
def test_options_that_cannot_work_are_refused(cli, sft_run, command, options, cause):
    assert cause in cli(command, sft_run, *options).refusal()
