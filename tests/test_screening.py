"""Screening candidates after a few denoising steps."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import framewalk
from framewalk.evaluation import policy
from framewalk.evaluation.episodes import begin
from framewalk.evaluation.screening import Screening
from framewalk.storage.results import load_results

pytestmark = pytest.mark.usefixtures("small_videos")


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
    [episode] = begin(model, [(task, (5,))])
    screening.draw(model, [episode], episode.condition)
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
