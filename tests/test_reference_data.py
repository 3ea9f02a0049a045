"""Against levels, videos and scores made by VR-Bench's own code."""

import csv
import functools
import itertools
import json
import shutil

import pytest

from framewalk import load_level, verify_video
from framewalk.data import find_levels
from framewalk.verifier.vrbench import Evaluator, VrBenchSettings
from framewalk.video import VideoFile


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_every_ground_truth_video_is_exact(reference_data):
    entries = find_levels(reference_data / "vr-bench")
    assert len(entries) == 30
    assert [clip for e in entries for clip in e.clips if not verify_video(clip.path, e.state).exact] == []


def test_every_case_gets_its_verdict(reference_data):
    wrong = {}
    for case in table(reference_data / "vr-bench-cases/cases.csv"):
        verdict = verify_video(
            reference_data / "vr-bench-cases" / case["video"], reference_data / "vr-bench" / case["state"]
        )
        if (verdict.solved, verdict.exact) != (int(case["expected_solved"]), int(case["expected_exact"])):
            wrong[case["video"]] = verdict.describe()
    assert wrong == {}


def verdicts(folder):
    for case in table(folder / "cases.csv"):
        if case["state"]:
            yield case, verify_video(*(folder / case[key] for key in ("video", "state", "image")))


def test_hard_cheats_fail_spoiled_videos_cost_and_honest_ones_are_solved(reference_data):
    wrong = {}
    for case, verdict in verdicts(reference_data / "hard-cases"):
        holds = {"cheat": not verdict.solved, "spoiled": verdict.reward <= 0.95, "honest": verdict.solved}
        if not holds[case["expected"]]:
            wrong[case["video"]] = verdict.describe()
    assert wrong == {}


def test_real_generators_videos_get_their_labels(reference_data):
    wrong = {}
    for case, verdict in verdicts(reference_data / "real-videos"):
        expected = int(case["expected_solved"]), int(case["expected_exact"])
        is_right = (verdict.solved, verdict.exact) == expected or int(case["ambiguous"])
        if not is_right or any(violation.kind == "wrong_first_frame" for violation in verdict.violations):
            wrong[case["video"]] = verdict.describe()
    assert wrong == {}


def test_a_longer_search_gets_less_and_an_agent_under_the_goal_has_solved_it(reference_data):
    folder, searches = reference_data / "reward-cases", []
    for case in table(folder / "cases.csv"):
        state, length = folder / case["state"], float(case["length_over_shortest"])
        verdict = verify_video(folder / case["video"], state, state.with_suffix(".png"))
        assert (verdict.solved, verdict.exact) == (True, case["kind"] == "under_goal"), case["video"]
        assert verdict.step_deviation == pytest.approx(length - 1, abs=0.01)
        assert verdict.reward > 0.95 if verdict.exact else verdict.reward <= (0.6 if length >= 2 else 0.8)
        searches += [] if verdict.exact else [(case["state"], length, verdict.reward)]
    assert len(searches) == 9
    for (state, _, shorter), (same_state, _, longer) in itertools.pairwise(sorted(searches)):
        assert state != same_state or shorter > longer


def test_a_small_agent_may_rest_on_the_goal(reference_data):
    folder = reference_data / "reported/small-agent-on-goal"
    assert verify_video(folder / "answer.mp4", folder / "maze.txt").exact


def test_a_trimmed_video_has_the_frames_that_it_plays(reference_data):
    assert sum(1 for _ in VideoFile(reference_data / "user-files/edit-list/trimmed.mp4")) == 107


def test_the_vrbench_protocol_gives_vrbenchs_scores(reference_data):
    cases = reference_data / "vr-bench-cases"
    entries = {entry.state: entry for entry in find_levels(reference_data / "vr-bench")}
    states = {case["video"]: reference_data / "vr-bench" / case["state"] for case in table(cases / "cases.csv")}

    @functools.lru_cache(maxsize=1)
    def evaluator(state):
        return Evaluator(load_level(state), entries[state].clips, VrBenchSettings(tracker="ncc"))

    for row in sorted(table(cases / "peer_scores.csv"), key=lambda row: states[row["video"]]):
        ours = evaluator(states[row["video"]])(VideoFile(cases / row["video"]))
        assert (ours.sr, ours.em, ours.sd is None) == (int(row["SR"]), int(row["EM"]), not row["SD"]), row["video"]
        assert (ours.pr, ours.mf) == pytest.approx((float(row["PR"]), float(row["MF"])), abs=0.01), row["video"]


def test_the_result_file_is_vrbenchs(reference_data, cli, tmp_path):
    levels = reference_data / "vr-bench/eval/maze/1"
    (tmp_path / "videos").mkdir()
    shutil.copyfile(levels / "easy/videos/easy_0001_0.mp4", tmp_path / "videos/easy_0001.mp4")
    assert cli("score", levels, "videos", "--out", "out", "--protocol", "vrbench", "--tracker", "ncc").status == 0
    ours = json.loads((tmp_path / "out/easy/evaluation_results.json").read_text())
    theirs = json.loads((reference_data / "vr-bench-evaluation_results.json").read_text())
    assert ours["summary"] == pytest.approx(theirs["summary"], abs=1e-3)
    assert ours["results"] == [pytest.approx(row, abs=1e-3) for row in theirs["results"]]


def test_what_we_write_has_vrbenchs_keys(reference_data):
    def keys(data):
        return {key: keys(value) for key, value in data.items() if key != "qa_data"} if isinstance(data, dict) else None

    for entry in find_levels(reference_data / "vr-bench"):
        assert keys(load_level(entry.state).to_state()) == keys(json.loads(entry.state.read_text()))
