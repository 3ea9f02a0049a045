import csv
import json
import shutil
from pathlib import Path

import pytest

from framewalk.data import LevelsConfig
from framewalk.data.writers.vrbench import write_dataset
from framewalk.video import VideoFile, write_video

SIZE = {"width": 140, "height": 140}


@pytest.fixture(scope="module")
def benchmark_folders(tmp_path_factory):
    """Of four mazes one is solved, one cheated, one unreadable and one missing. Only a trapfield has two samples."""
    root = tmp_path_factory.mktemp("benchmark")
    mazes = write_dataset(root / "data", LevelsConfig(frames=30, **SIZE), "eval", 0, 4).folder / "videos"
    fields = (
        write_dataset(root / "data", LevelsConfig(game="trapfield", frames=30, **SIZE), "eval", 0, 1).folder / "videos"
    )
    maze, trapfield = root / "videos/maze/1", root / "videos/trapfield"
    write_video(maze / "easy_0001.mov", VideoFile(mazes / "easy_0001_0.mp4"))
    write_video(maze / "easy_0002.mp4", list(VideoFile(mazes / "easy_0002_0.mp4"))[::29])
    (maze / "easy_0003.mp4").write_bytes(b"broken")
    (maze / "<i>other.mp4").write_bytes(b"of no level")
    frames = list(VideoFile(fields / "easy_0001_0.mp4"))
    write_video(trapfield / "easy_0001.mp4", frames)
    write_video(trapfield / "easy_0001 #2.mp4", frames[:10])
    return root / "data", root / "videos"


def rows(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_failures_of_every_sort_are_counted_and_listed(cli, benchmark_folders):
    results = cli("score", *benchmark_folders, "--out", "out", "--json").json()
    assert results == json.loads(Path("out/results.json").read_text())
    total, maze, trapfield = results["summary"], *results["groups"]["game"].values()
    assert (total["levels"], total["missing"], total["unreadable"], total["exact"]) == (5, 5, 1, pytest.approx(0.2))
    assert (maze["exact"], maze["touched_goal"], maze["violations"]) == (0.125, 0.25, {"jump": 1})
    assert (trapfield["best_of"]["1"]["exact"], trapfield["best_of"]["2"]["exact"]) == (0.5, 1)
    assert [row["status"] for row in rows("out/scores.csv")[:8:2]] == ["scored", "scored", "unreadable", "missing"]
    assert rows("out/summary.csv")[1]["jump"] == "1"
    page = Path("out/report.html").read_text()
    assert page.count("<video") == 4
    assert "<i>other" not in page
    assert "easy_0001%20%232.mp4" in page
    table = cli("score", *benchmark_folders, "--out", "out", "--workers", 2).out
    assert all(text in table for text in ("eval/maze/1/easy_0004", "easy_0003.mp4", "jump 1", "Best of 2"))
    assert results == json.loads(Path("out/results.json").read_text())


def test_a_broken_level_is_listed_and_a_formula_stays_text(cli, benchmark_folders):
    shutil.copytree(benchmark_folders[0] / "eval/maze/1/easy", "=cmd")
    Path("=cmd/states/easy_0004.json").write_text("{")
    results = cli("score", "=cmd", "=cmd/videos", "--out", "out", "--json").json()
    assert (results["summary"]["levels"], results["summary"]["exact"]) == (3, 1)
    assert "easy_0004.json: not valid JSON" in results["skipped_levels"][0]
    assert rows("out/scores.csv")[0]["skin"] == "'=cmd"


def test_files_that_score_did_not_write_are_not_replaced(cli, benchmark_folders):
    Path("report.html").write_text("mine")
    assert "will not replace" in cli("score", *benchmark_folders, "--out", ".").refusal()
    assert Path("report.html").read_text() == "mine"


@pytest.mark.parametrize("tracker", ["ncc", "csrt", "optical_flow"])
def test_a_sample_with_no_ground_truth_of_its_number_is_an_error_only_in_vrbenchs_file(cli, benchmark_folders, tracker):
    dataset, videos = benchmark_folders
    arguments = (dataset / "eval/trapfield", "videos", "--protocol", "vrbench", "--tracker", tracker)
    shutil.copytree(videos / "trapfield", "videos")
    Path("videos/easy_0001 #2.mp4").rename("videos/easy_0001_7.mp4")  # no ground truth has that number
    ours = cli("score", *arguments, "--out", "out", "--json").json()
    assert [outcome["status"] for outcome in ours["outcomes"]] == ["scored", "scored"]
    content = json.loads(Path("out/easy/evaluation_results.json").read_text())
    assert [row["status"] for row in content["results"]] == ["success", "error"]
    assert (content["summary"]["successful"], content["summary"]["failed"]) == (1, 1)
    assert content["summary"]["avg_pr"] > 0.5


def test_settings_reach_the_verifier_and_are_recorded(cli, benchmark_folders):
    results = cli("score", *benchmark_folders, "--out", "out", "tolerances.max_step=99", "--json").json()
    assert (results["summary"]["violations"], results["settings"]["verifier"]["tolerances"]["max_step"]) == ({}, 99)
    assert "--protocol vrbench" in cli("score", *benchmark_folders, "--out", "out", "--tracker", "csrt").refusal()


def test_a_manifests_levels_are_verified_and_its_other_tasks_are_counted(cli, benchmark_folders):
    dataset, videos = benchmark_folders
    state = dataset / "eval/maze/1/easy/states/easy_0001.json"
    Path("tasks.csv").write_text(f"id,prompt,state\neasy_0001,Go,{state}\nplain,Go,\n")
    done = cli("score", "tasks.csv", videos / "maze", "--out", "out", "--json")
    assert [(own["level"], own["game"], own["exact"]) for own in done.json()["outcomes"]] == [
        ("easy_0001", "maze", True)
    ]
    assert "1 instances in" in done.err


def test_under_a_reward_a_broken_level_is_left_out_and_an_ungraded_video_fails(cli, benchmark_folders):
    shutil.copytree(benchmark_folders[0] / "eval/maze/1/easy", "easy")
    Path("easy/states/easy_0004.json").write_text("{")
    Path("moody.py").write_text(
        "from framewalk.rewards.judges import UnusableAnswerError\n"
        "def reward(videos, task):\n"
        "    if task.key.endswith('1'):\n"
        "        raise UnusableAnswerError('No letter.')\n"
        "    return [0.75]\n"
    )
    command = "score", "easy", "easy/videos", "--reward", "moody:reward", "--out", "out", "--json"
    results = cli(*command).json()
    assert (results["summary"]["reward"], results["summary"]["unreadable"], len(results["skipped_levels"])) == (
        0.5,
        1,
        1,
    )
    assert "Leave all but one out" in cli(*command, "--answer", "line").refusal()
