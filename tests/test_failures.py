"""No model gains by leaving a video out, and no two models share a score."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from framewalk.data import LevelsConfig, Task, find_levels
from framewalk.data.writers.vrbench import write_dataset
from framewalk.evaluation.scorer import Scorer
from framewalk.rewards import RewardConfig
from framewalk.rewards.judges import UnusableAnswerError
from framewalk.runtime.errors import FramewalkError
from framewalk.scoring.results.reading import read_results
from framewalk.scoring.videos.matching import match_videos
from framewalk.video import VideoFile, write_video

STORED = Path(__file__).parent / "stored"
VRBENCH = ("--protocol", "vrbench", "--tracker", "ncc")
REWARDS = """
def moves(videos, task):
    return [float(len(video) > 3) for video in videos]

def cost(videos, task):
    return [-1.0 if len(video) > 3 else -2.0 for video in videos]
"""


@pytest.fixture(scope="module")
def levels(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("levels"), LevelsConfig(frames=16), "eval", 0, 4, workers=1).folder


@pytest.fixture
def score(cli, levels):
    """A model is a word for each level, with a letter for each sample: solved, frozen, broken or - for none."""
    Path("rewards_of_ours.py").write_text(REWARDS)

    def run(model, plays, *options):
        Path("videos", model).mkdir(parents=True, exist_ok=True)
        for number, samples in enumerate(plays.split(), 1):
            truth = levels / f"videos/easy_{number:04}_0.mp4"
            for sample, play in enumerate(samples):
                path = Path(f"videos/{model}/easy_{number:04}_{sample}.mp4")
                if play == "f":
                    write_video(path, list(VideoFile(truth))[:1] * 3)
                elif play != "-":
                    path.write_bytes(truth.read_bytes() if play == "s" else b"broken")
        return cli("score", levels, f"videos/{model}", "--out", model, "--workers", 1, "--json", *options).json()

    return run


def overall(cli, *arguments):
    """The first table's means, and which are bold."""
    row = cli("compare", *arguments, "--json").json()["tables"][0]["rows"][-1]
    return [estimate["mean"] for estimate in row["scores"]], row["is_best"]


@pytest.mark.parametrize(
    ("options", "metric"), [((), "solved"), (VRBENCH, "solved"), (("--reward", "rewards_of_ours:moves"), "reward")]
)
def test_missing_and_unreadable_videos_fail(cli, score, options, metric):
    few, most = score("few", "s b - -", *options)["summary"], score("most", "s s s f", *options)["summary"]
    assert (few[metric], few["missing"], few["unreadable"], most[metric]) == (0.25, 2, 1, 0.75)
    assert overall(cli, "few", "most", "--metric", metric) == ([0.25, 0.75], [False, True])
    if metric == "solved":
        assert overall(cli, "few", "most", "--metric", "fidelity")[1] == [False, True]
    uneven = score("uneven", "ssss s ffff ffff", *options)["summary"]
    assert (uneven[metric], uneven["missing"], uneven["best_of"]["2"][metric]) == (5 / 16, 3, 1.5 / 4)


def test_vrbenchs_own_mean_stays_in_its_file_and_beside_ours(cli, score, levels):
    score("few", "s b - -", *VRBENCH)
    score("most", "s s s f", *VRBENCH)
    assert json.loads(Path("few/easy/evaluation_results.json").read_text())["summary"]["sr"] == 1
    for text in (
        cli("score", levels, "videos/few", "--out", "few", *VRBENCH).out,
        Path("few/vrbench.html").read_text(),
    ):
        ours, theirs = text.split("VR-Bench's own means")
        assert "25.0" in ours
        assert "100.0" in theirs
    for model in ("few", "most"):
        shutil.copytree(f"{model}/easy", f"theirs/{model}/easy")
        shutil.copy(f"{model}/easy/evaluation_results.json", f"{model}.json")
    for theirs in (("theirs/few", "theirs/most"), ("few.json", "most.json"), ("theirs/few", "most")):
        assert overall(cli, *theirs, "--metric", "sr") == ([0.25, 0.75], [False, True])
    assert "two models' scores" in cli("compare", "theirs").refusal()


def test_a_level_that_the_dataset_spoils_is_no_models_failure(cli, score, levels):
    score("all", "s s s s")
    shutil.copytree(levels, "spoiled/easy")
    Path("spoiled/easy/videos/easy_0001_0.mp4").unlink()
    Path("spoiled/easy/videos/easy_0002_0.mp4").write_bytes(b"broken")
    results = cli("score", "spoiled", "videos/all", "--out", "out", *VRBENCH, "--workers", 1, "--json").json()
    assert (results["summary"]["levels"], results["summary"]["unreadable"], len(results["skipped_levels"])) == (2, 0, 2)


def test_under_a_negative_reward_a_failure_gets_the_lowest_and_never_wins(cli, score):
    options = "--reward", "rewards_of_ours:cost"
    assert score("few", "s - - -", *options)["summary"]["reward"] == -1
    score("frozen", "f f f f", *options)
    assert overall(cli, "few", "frozen") == ([-1.75, -2], [False, False])


def test_a_video_that_a_judge_cannot_grade_stays_in_the_mean():
    def grade(videos, task):
        if not all(video.any() for video in videos):
            raise UnusableAnswerError("No letter.")
        return [0.8] * len(videos)

    videos = [np.full((2, 8, 8, 3), shade, np.uint8) for shade in (0, 9)]
    outcomes = Scorer(RewardConfig().with_function(grade))(videos, Task("walk", "A walk."))
    assert [outcome.reward for outcome in outcomes] == [0, 0.8]


def test_scores_over_different_levels_are_not_ranked(cli, score, levels):
    score("most", "s s s f")
    shutil.copytree(levels, "part/easy", ignore=shutil.ignore_patterns("*000[234]*"))
    cli("score", "part", "videos/most", "--out", "one", "--workers", 1)
    assert overall(cli, "one", "most", "--out", "table.md") == ([1, 0.75], [False, False])
    assert "100.0 (20.7 to 100.0, n=1)" in Path("table.md").read_text()


def test_a_video_for_each_true_route_leaves_none_missing(cli, levels):
    shutil.copytree(levels, "routes/easy")
    shutil.copy("routes/easy/videos/easy_0001_0.mp4", "routes/easy/videos/easy_0001_1.mp4")
    summary = cli("score", "routes", "routes/easy/videos", "--out", "out", "--workers", 1, "--json").json()["summary"]
    assert (summary["videos"], summary["missing"], summary["exact"]) == (5, 0, 1)


def test_results_of_version_1_are_counted_anew(cli, score):
    for name in ("scores-vrbench", "scores-reward", "scores-nav"):
        shutil.copytree(STORED / name, name)
        cli("report", name, "--json").json()
    summary = read_results(Path("scores-reward"))[0].summary
    assert (summary.reward, summary.missing, summary.unreadable) == (pytest.approx(1 / 3), 3, 1)
    assert "<th>all</th><td>1</td><td>0</td><td>1</td><td>0.500</td>" in Path("scores-nav/report.html").read_text()
    score("most", "s s s f", *VRBENCH)
    assert overall(cli, "scores-vrbench", "most", "--metric", "sr") == ([0.25, 0.75], [False, True])
    Path("videos/few").mkdir()
    Path("few").symlink_to("scores-vrbench")
    assert score("few", "s s - -", *VRBENCH)["summary"]["solved"] == 0.5


def test_the_default_tracker_passes_a_true_video_that_ncc_fails(cli, levels):
    shutil.copytree(levels, "data/easy", ignore=shutil.ignore_patterns("*000[123]*"))
    [entry] = find_levels(Path("data"))
    video = list(entry.clips[0])
    for tracker, solved in (({}, 1), ({"tracker": "ncc"}, 0)):
        options = "--protocol", "vrbench", *(f"--tracker={name}" for name in tracker.values())
        assert cli("score", "data", "data", "--out", "out", *options, "--json").json()["summary"]["solved"] == solved
        [reward] = RewardConfig(name="vrbench", options=tracker).build()([video], entry.task())
        assert reward.parts["solved"] == solved
    with pytest.raises(FramewalkError, match="agent of 1x1 pixels"):
        RewardConfig(name="vrbench").build()([[frame[:8, :8] for frame in video]], entry.task())


def test_vrbenchs_protocol_refuses_a_level_in_which_nothing_walks():
    video = np.zeros((2, 8, 8, 3), np.uint8)
    task = Task("lights", "Press.", video[0], SimpleNamespace(game="lights_out"), [video])
    with pytest.raises(FramewalkError, match="tracks an agent to a goal, and lights_out has none"):
        RewardConfig(name="vrbench").build()([video], task)


@pytest.fixture
def match(tmp_path):
    for split in ("train", "eval"):
        (state := tmp_path / f"data/{split}/maze/1/easy/states/easy_0001.json").parent.mkdir(parents=True)
        state.touch()

    def find(videos, dataset="eval", root=""):
        for video in videos:
            (path := tmp_path / "videos" / video).parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        return match_videos(find_levels(tmp_path / "data" / dataset), tmp_path / "videos" / root).samples

    return find


@pytest.mark.parametrize(
    "names",
    [
        "@_veo3 @_sora2",
        "@_veo2 @_veo3",
        "@_veo_2 @_veo_3",
        "@_wan2.0 @_wan2.1",
        "@ @_veo",
        "@_0_veo3 @_1_sora2",
        "@_veo_0 @_sora_0",
        "kling_v1_@ kling_v2_@",
        "wan/@ veo/@",
        "1000/@ 2000/@",
        "@/veo3 @/sora2",
    ],
)
def test_two_models_are_never_pooled(match, names):
    with pytest.raises(FramewalkError, match="two models"):
        match(f"{name}.mp4" for name in names.replace("@", "easy_0001").split())


@pytest.mark.parametrize(
    "names",
    ["@_0 @_1", "@ @(1)", "@_seed3 @_Seed_42", "seed1/@ seed2/@", "veo3_@_1 veo3_@_2", "@_veo3_0 @_veo3_1", "@/0 @/1"],
)
def test_one_models_samples_differ_by_a_counter(match, names):
    assert match(f"{name}.mp4" for name in names.replace("@", "easy_0001").split()) == {"eval/maze/1/easy_0001": 2}


@pytest.mark.parametrize(("video", "root"), [("maze/1/easy_0001.mp4", ""), ("eval/wan/easy_0001.mp4", "eval/wan")])
def test_a_name_that_fits_two_splits_is_refused(match, video, root):
    with pytest.raises(FramewalkError, match=r"could be of eval/.* or of train/"):
        match([video], "", root)


@pytest.mark.parametrize(
    ("video", "root"),
    [("train/easy_0001.mp4", ""), ("train_maze_1_easy_0001.mp4", ""), ("train/maze/1/easy_0001.mp4", "train/maze/1")],
)
def test_a_folder_or_a_prefix_may_name_the_split(match, video, root):
    assert match([video], "", root) == {"train/maze/1/easy_0001": 1}
