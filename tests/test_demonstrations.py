"""Each demonstration is what it claims to be, and training stops if the verifier says otherwise."""

from pathlib import Path

import pytest

from framewalk import verify_video
from framewalk.data import DataConfig, Dataset
from framewalk.data.demonstrations_config import DemonstrationsConfig
from framewalk.puzzles import get_game
from framewalk.puzzles.maze import Maze
from framewalk.puzzles.registry import WALKS


@pytest.mark.parametrize("game", [*WALKS, "sliding_puzzle", "flow_free"])
@pytest.mark.parametrize(
    ("chain", "routes", "stop_short"), [(1, "solved", 0), (1, "solved", 1), (8, "solved", 0), (8, "aimless", 0)]
)
def test_a_demonstration_verifies_as_what_it_claims_to_be(game, chain, routes, stop_short):
    data = DataConfig(game=game, width=160, height=160, frames=7 if chain > 1 else 33, chain=chain)
    config = DemonstrationsConfig(count=3 if chain > 1 else 2, routes=routes, stop_short=stop_short)
    for task, video in Dataset(data).demonstrations(config):
        # As another process would read it, from its state alone.
        level = get_game(game).parse(task.level.to_state(), "the state") if chain == 1 else task.level
        verdict = verify_video(video, level, task.image)
        assert verdict.violations == (), verdict.describe()
        if stop_short:
            assert (verdict.solved, verdict.precision) == (False, pytest.approx(verdict.progress, abs=0.05))
        elif routes == "solved":
            assert level.is_solved_by(level.solution)
            assert verdict.exact


class MazeWithWrongSolutions(Maze):
    name = "wrong_maze"

    def generate(self, rng, size):
        if level := super().generate(rng, size):
            level.solution = level.solution[:-1]
        return level


@pytest.mark.parametrize("command", [("sft", "smoke-sft"), ("rl", "smoke-rl"), ("plan", "smoke-sft")])
def test_a_game_whose_solutions_fail_is_refused_before_training(cli, command):
    refusal = cli(*command, "data.game=test_demonstrations:MazeWithWrongSolutions").refusal()
    assert "rejects 6 of 6 demonstrations" in refusal
    assert "short of the goal" in refusal
    assert not Path("runs").exists()


def test_walks_are_no_demonstrations_of_a_drawn_line(cli):
    assert "rejects" in cli("sft", "smoke-sft", "reward.tolerances.answer=line").refusal()
