"""Asking a judge less, and auditing it."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from framewalk.preferences.ring import complete, first_place_liking, ring_questions
from framewalk.storage.runs import Run

pytestmark = pytest.mark.usefixtures("small_videos")


@given(st.integers(3, 16), st.integers(1, 20), st.integers(0, 99))
def test_each_video_is_first_as_often_as_second(size, reach, seed):
    is_asked = ring_questions(size, reach, np.random.default_rng(seed))
    assert {*is_asked.sum(axis=0), *is_asked.sum(axis=1)} == {min(reach, size - 1)}
    assert not is_asked.diagonal().any()


@given(st.integers(4, 16), st.integers(1, 2), st.floats(-1.5, 1.5), st.integers(0, 99))
def test_a_consistent_judges_other_answers_are_recovered_without_its_liking_for_first_place(size, reach, bias, seed):
    rng = np.random.default_rng(seed)
    strengths = rng.uniform(-1.5, 1.5, size)
    odds = strengths[:, None] - strengths
    answers = np.where(ring_questions(size, reach, rng), expit(odds + bias), np.nan)
    assert first_place_liking(answers) == pytest.approx(bias, abs=1e-9)
    assert np.allclose(complete(answers), expit(odds))


def test_every_pair_is_averaged_as_the_paper_does_and_certain_answers_stay_finite():
    answers = np.array([[np.nan, 0.9, 1], [0.3, np.nan, 0], [0, 1, np.nan]])
    assert np.allclose(complete(answers), [[0.5, 0.8, 1], [0.2, 0.5, 0], [0, 1, 0.5]])
    assert np.isfinite(complete(np.where(np.roll(np.eye(3), 1, axis=1), answers, np.nan))).all()


@pytest.mark.parametrize(("ring", "questions"), [(3, 36), ("null", 132)])
def test_a_run_asks_only_its_rings_questions(cli, ring, questions):
    settings = "judge.name=simulated", "rollout.group_size=12", "rollout.levels=1", "steps=1", "validation.levels=1"
    cli("rl", "smoke-rl", *settings, f"preferences.ring={ring}", "out=run", "--json").json()
    [row] = Run(Path("run")).metrics()
    assert (row["judge/questions"], row["grad_norm"] > 0) == (questions, True)


class LikesFirstPlace:
    def compare(self, pairs, task):
        return [0.8] * len(pairs)


class LikesTheLastFrame:
    """It asks only whether that looks like the true video's."""

    def look(self, videos, task):
        return [-np.abs(video[-1] - task.solutions[0][-1].astype(int)).mean() for video in videos]

    def compare(self, pairs, task):
        return [float(expit(3 * (first - second))) for first, second in pairs]


def audited(cli, *settings):
    return cli("audit", "judge", *settings, "--json").json()


def test_the_audit_tells_a_good_judge_from_one_that_only_likes_first_place(cli):
    levels = "--game", "trapfield", "--levels", 2, "--group", 8
    good, blind = (audited(cli, f"name={name}", *levels) for name in ("simulated", "test_ring:LikesFirstPlace"))
    assert good["accuracy"] > 0.75 and good["best"]["correlation"] > 0.8
    assert good["cheapest"]["questions"] <= good["best"]["questions"]
    assert sorted({row["questions"] for row in good["methods"]}) == [8, 16, 24, 40, 56]
    assert (blind["accuracy"], blind["near_ties"], blind["cycle"]) == (0.5, 1, 0)
    assert blind["first_place_wins"] == pytest.approx(0.8)
    assert {row["correlation"] for row in blind["methods"]} == {0}
    assert "not shown to be better than chance" in cli("audit", "judge", "name=test_ring:LikesFirstPlace", *levels).out


def test_the_audit_names_the_cheats_that_a_judge_prefers(cli):
    cheats = audited(cli, "judge.name=test_ring:LikesTheLastFrame", "--game", "navigation", "--levels", 1)["cheats"]
    assert cheats["cut_to_end"]["preferred"] > 0 == cheats["frozen"]["preferred"]
    assert "no level" in cli("audit", "judge", "name=simulated", "--game", "navigation", "--levels", 1).refusal()
