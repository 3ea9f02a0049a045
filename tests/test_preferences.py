import contextlib
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import JSON_VALUES
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from framewalk import FramewalkError, rap_walk
from framewalk.preferences import WalkSettings, advantages
from framewalk.preferences.diagnostics import diagnose
from framewalk.preferences.graphs import read_graphs
from framewalk.preferences.methods import bradley_terry, rank_centrality

PAIRWISE_METHODS = ["rap-walk", "win-rate", "bradley-terry", "rank-centrality"]
ORDERED = [[0.5, 0.8, 0.9], [0.2, 0.5, 0.7], [0.1, 0.3, 0.5]]


def random_matrices(count, size, sharpness, seed=0):
    odds = np.triu(np.random.default_rng(seed).standard_normal((count, size, size)), 1)
    return expit(sharpness * (odds - odds.mT))


def rank(method, w):
    return advantages(method, w, None, WalkSettings())


def test_the_reference_cases(reference_data):
    for case in json.loads((reference_data / "rap-walk-cases.json").read_text())["cases"]:
        if "error" in case:
            with pytest.raises(FramewalkError):
                rap_walk(case["pairwise"])
            continue
        ours = vars(rap_walk(case["pairwise"], **case["options"]))
        assert "advantages" in case["expected"]
        for name in ours.keys() & case["expected"].keys():
            np.testing.assert_allclose(ours[name], case["expected"][name], atol=1e-5, err_msg=f"{case['name']} {name}")


@given(st.sampled_from(PAIRWISE_METHODS), st.integers(2, 12), st.sampled_from([0.3, 2, 8, 1e9]), st.integers(0, 999))
def test_relabelling_permutes_the_advantages_and_they_are_standard(method, size, sharpness, seed):
    [w], order = random_matrices(1, size, sharpness, seed), np.random.default_rng(seed).permutation(size)
    result = rank(method, w)
    np.testing.assert_allclose(rank(method, w[order][:, order]), result[order], atol=1e-5)
    assert abs(result.mean()) < 1e-9
    assert not result.any() or result.std() == pytest.approx(1, abs=1e-2)


@pytest.mark.parametrize("method", PAIRWISE_METHODS)
@pytest.mark.parametrize("win", [0.5, 0.9, 1.0])
@pytest.mark.parametrize("size", [3, 4, 7])
def test_a_symmetric_cycle_gives_zeros(method, win, size):
    step = np.roll(np.eye(size), 1, axis=1)
    assert not rank(method, 0.5 + (win - 0.5) * (step - step.T)).any()


@pytest.mark.parametrize("method", PAIRWISE_METHODS)
def test_ten_thousand_sharp_and_hard_matrices_give_no_failure(method):
    for size in (2, 3, 4, 8, 12):
        for sharpness in (8, 1e9):
            assert np.isfinite(rank(method, random_matrices(1000, size, sharpness))).all()
    assert rank(method, np.array([[0.5, 1], [0, 0.5]])) == pytest.approx([1, -1])


def test_a_batch_is_its_groups_one_by_one():
    matrices = random_matrices(5, 6, 3)
    np.testing.assert_allclose(rap_walk(matrices).advantages, [rap_walk(w.tolist()).advantages for w in matrices])


def test_the_papers_iteration_agrees_where_it_converges_and_says_when_it_does_not():
    mild = random_matrices(20, 8, 1)
    np.testing.assert_allclose(rap_walk(mild, solver="iteration").stationary, rap_walk(mild).stationary, atol=1e-8)
    with pytest.raises(FramewalkError, match="10,000 iterations"):
        rap_walk(random_matrices(200, 4, 30), solver="iteration")


def test_the_baselines_recover_known_strengths():
    strengths = np.array([1.0, 0.2, -0.4, -0.8])
    w = expit(strengths[:, None] - strengths)
    np.testing.assert_allclose(bradley_terry(w), strengths, atol=0.02)
    np.testing.assert_allclose(rank_centrality(w), np.exp(strengths) / np.exp(strengths).sum())
    assert advantages("pointwise", None, np.array([3.0, 1]), WalkSettings()) == pytest.approx([1, -1])


def test_the_diagnostics():
    weak_cycle = np.array([[0.5, 0.9, 0.46], [0.1, 0.5, 0.9], [0.54, 0.1, 0.5]])
    found = diagnose(np.stack([weak_cycle, ORDERED]), np.array([[0.0, 1, -1], [1, 0, -1]]))
    assert [found[name].tolist() for name in ("cycle", "cycle_past_0.025", "cycle_past_0.05")] == [
        [1, 0],
        [1, 0],
        [0, 0],
    ]
    assert found["near_ties"] == pytest.approx([1 / 3, 0])
    assert found["top_changed"].tolist() == [1, 0]


def test_raw_answers_are_averaged_over_the_orders_and_unasked_pairs_are_ties(cli):
    raw = [[None, 0.8, None, 0.9], [0.4, 0.5, 0.6, 0.5], [None, 0.4, 0.5, 0.5], [None, 0.5, 0.5, 0.5]]
    meant = [[0.5, 0.7, 0.5, 0.9], [0.3, 0.5, 0.6, 0.5], [0.5, 0.4, 0.5, 0.5], [0.1, 0.5, 0.5, 0.5]]
    Path("graphs.json").write_text(json.dumps([{"pairwise": raw}, {"pairwise": meant}]))
    done = cli("advantages", "graphs.json", "--json")
    first, second = done.json()
    assert first["advantages"] == pytest.approx(second["advantages"])
    assert (first["order_disagreement"], first["unasked"], second["unasked"]) == pytest.approx((0.2 / 4, 1 / 6, 0))
    assert "disagree by 0.050" in done.err and "17% of the pairs were never asked" in done.err
    with pytest.raises(FramewalkError, match=r"pairwise\[0\]\[1\] is 0.8, and \[1\]\[0\] is 0.21: not reciprocal"):
        rap_walk([[0.5, 0.8], [0.21, 0.5]])


@pytest.mark.parametrize("unused", [np.nan, np.inf, -1, 0])
def test_the_diagonal_may_hold_anything(cli, unused):
    matrix = np.where(np.eye(3, dtype=bool), unused, ORDERED)
    Path("graphs.json").write_text(json.dumps([{"pairwise": matrix.tolist()}]))
    [row] = cli("advantages", "graphs.json", "--json").json()
    assert row["advantages"] == pytest.approx(rap_walk(ORDERED).advantages)
    np.testing.assert_allclose(rap_walk(matrix).advantages, row["advantages"])


def test_json_and_json_lines_in_any_spelling_give_the_same(cli):
    rounded = [[0, 0.667], [0.334, None]]
    groups = [{"id": "a", "pairwise": ORDERED}, {"id": 2, "pairwise": rounded}, {"id": "c", "pairwise": ORDERED}]
    Path("a.json").write_text(json.dumps(groups, indent=1))
    Path("b.JSONL").write_text("\r\n\r\n".join(map(json.dumps, groups)), encoding="utf-8-sig")
    rows = cli("advantages", "a.json", "--json").json()
    assert rows == cli("advantages", "b.JSONL", "--method", "RAP_Walk", "--json").json()
    assert [row["id"] for row in rows] == ["a", 2, "c"]
    assert rows[0]["advantages"] == pytest.approx(rap_walk(ORDERED).advantages)
    assert "Groups with a cycle" in cli("advantages", "a.json", "--draw", "a.png", "--group", "c").out
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    assert "group 'a'" in cli("advantages", "a.json", "--method", "pointwise").refusal()


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        ("[[0.5, 0.8, 0.1], [0.2, 0.5, 0.1]]", "not square"),
        ("[[0.5, 0.8], [0.2]]", "not square: row 1"),
        ("[[0.5, 1.2], [-0.2, 0.5]]", "pairwise[0][1] is 1.2, out of range"),
        ("[[0.5, 0.5], [NaN, 0.5]]", "pairwise[1][0] is NaN"),
        ('[[0.5, "high"], [0.5, 0.5]]', "pairwise[0][1] is 'high'"),
        ("[[0.5, 0.8, 0.3], [0, 0.5, 0.6], [0, 0, 0.5]]", "one side of the diagonal is all 0"),
        ("[[0.5]]", "a group of 1"),
    ],
)
def test_a_bad_matrix_is_refused_with_its_group_and_entry(cli, matrix, cause):
    Path("graphs.json").write_text(f'[{{"id": "fine", "pairwise": {ORDERED}}}, {{"id": "g-7", "pairwise": {matrix}}}]')
    message = cli("advantages", "graphs.json").refusal()
    assert "'g-7'" in message
    assert cause in message


@given(
    st.dictionaries(st.sampled_from(["id", "pairwise", "scores", "version"]), JSON_VALUES | st.just(ORDERED))
    | JSON_VALUES
)
def test_any_file_gives_graphs_or_our_error(tmp_path, record):
    (tmp_path / "graphs.json").write_text(json.dumps(record))
    with contextlib.suppress(FramewalkError):
        assert read_graphs(tmp_path / "graphs.json")
