"""VBVR's layout: a folder for each instance."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from framewalk import FramewalkError, load_level
from framewalk.datasets import DataConfig, LevelsConfig, LevelStream
from framewalk.kinds import Dataset, read_items
from framewalk.storage.results import load_results
from framewalk.storage.runs import Run
from framewalk.video import write_image, write_video

SLIDING, SQUARES = "O-47_sliding_puzzle_data-generator", "G-0_square_data-generator"
KEYS = [f"In-Domain_50/{SLIDING}/00000", f"In-Domain_50/{SLIDING}/00001", f"Out-of-Domain_50/{SQUARES}/00000"]
STAND_IN = """
import os
from framewalk.video import VideoFile

TASK_EVALUATOR_MAP = {"G-0_square_data-generator": None}

class Evaluator:
    def evaluate(self, info, **options):
        assert options == {"task_specific_only": True} and info["prompt"] == "Slide the square."
        files = [info["gt_video_path"], info["gt_first_frame"], *info["metafile_path"]]
        assert len(files) == 3 and {os.path.dirname(file) for file in files} == {info["gt_path"]}
        *_, last = VideoFile(info["video_path"])
        return {"score": last.mean() / 255, "details": {}}

def get_evaluator(task_name, device="cuda"):
    return Evaluator()
"""


def write_instance(folder, frames, prompt, metadata):
    write_image(folder / "first_frame.png", frames[0])
    write_video(folder / "ground_truth.mp4", frames, 16)
    (folder / "prompt.txt").write_text(prompt)
    (folder / "metadata.json").write_text(json.dumps(metadata))


def write_square(folder):
    frames = np.zeros((5, 32, 32, 3), np.uint8)
    for step, frame in enumerate(frames):
        frame[8:16, 4 * step : 4 * step + 8] = 255, 0, 0
    write_instance(folder, frames, "Slide the square.\n", {"generator": "square"})


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    root = tmp_path_factory.mktemp("vbvr")
    stream = LevelStream(LevelsConfig(game="sliding_puzzle", width=144, height=144, frames_per_cell=3), "eval", 0)
    for index, key in enumerate(KEYS[:2]):
        task = stream.task(index)
        tiles = [
            {"value": tile, "initial_position": divmod(cell, 3), "target_position": divmod((tile - 1) % 9, 3)}
            for cell, tile in enumerate(task.level.tiles)
        ]
        metadata = {"generator": "sliding_puzzle", "parameters": {"size": 3, "objects": tiles}}
        write_instance(root / key, list(task.solutions[0]), "Complete this puzzle.", metadata)
    write_square(root / KEYS[2])
    return root


def test_keys_are_the_evaluators_names_whichever_folder_is_named(bench):
    items = read_items(DataConfig(path=bench))
    assert [(item.key, item.split, item.extra["task"], bool(item.state)) for item in items] == [
        (KEYS[0], "eval", SLIDING, True),
        (KEYS[1], "eval", SLIDING, True),
        (KEYS[2], "eval", SQUARES, False),
    ]
    for inside in (bench / "In-Domain_50", (bench / KEYS[0]).parent):
        assert [item.key for item in read_items(DataConfig(path=inside))] == KEYS[:2]
    assert [item.key for item in read_items(DataConfig(path=bench, game="sliding_puzzle"))] == KEYS[:2]
    assert load_level(bench / KEYS[0] / "metadata.json").image_path == bench / KEYS[0] / "first_frame.png"


def test_a_generators_folders_are_training_data_that_can_be_moved(tmp_path):
    write_square(folder := tmp_path / "a" / SQUARES / "square_task" / "square_0001")
    (folder / "metadata.json").rename(folder / "question_metadata.json")  # Target-Bench's files end so too
    [item] = read_items(DataConfig(path=tmp_path / "a"))
    assert (item.key, item.split, item.extra["task"]) == (f"{SQUARES}/square_task/square_0001", "", SQUARES)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert len({Dataset(DataConfig(path=tmp_path / name)).source("train", 0).digest() for name in "ab"}) == 1
    (folder / "prompt.txt").unlink()
    with pytest.raises(FramewalkError, match="square_0001: it has no prompt"):
        read_items(DataConfig(path=tmp_path / "a"))


def test_train_sample_and_score(cli, bench):
    size = ["data.width=48", "data.height=48", "data.frames=37", "steps=1", "validation.levels=1"]
    trained = cli("sft", "smoke-sft", f"data.path={bench}", "data.size=null", *size, "out=run")
    assert trained.status == 0, trained.err
    assert "has no train split, so its eval split is used" in trained.err
    assert cli("sample", "run", "--dataset", bench, "--out", "videos", "sampler.steps=1").status == 0
    assert sorted(path.as_posix() for path in Path("videos").rglob("*.mp4")) == [f"videos/{key}.mp4" for key in KEYS]

    shutil.copy(bench / KEYS[0] / "ground_truth.mp4", f"videos/{KEYS[0]}.mp4")
    shutil.copytree(f"videos/Out-of-Domain_50/{SQUARES}", f"videos/In-Domain_50/{SQUARES}")
    scored = cli("score", bench, "videos", "--out", "scores")
    assert "1 instances in" in scored.err
    outcomes = load_results(Path("scores/results.json")).outcomes
    assert [(o.level, o.solved, o.difficulty) for o in outcomes] == [(KEYS[0], 1, "easy"), (KEYS[1], 0, "easy")]
    assert "VBVR's evaluator" in cli("score", bench / "Out-of-Domain_50", "videos", "--out", "none").refusal()


def test_the_example_rewards_with_a_stand_in_for_the_evaluators(cli, bench, monkeypatch):
    shutil.copy(Path(__file__).parents[1] / "examples" / "vbvr_reward.py", ".")
    data = f"data.path={bench / 'Out-of-Domain_50'}", "data.size=null"
    command = "rl", "smoke-rl", *data, "reward.name=vbvr_reward:VbvrReward", "steps=1", "out=run"
    assert "Install VBVR-Pro-Bench" in cli(*command, "reward.options.package=absent_bench").refusal()
    Path("vbvr_pro_bench").mkdir()
    Path("vbvr_pro_bench/evaluators.py").write_text(STAND_IN)
    monkeypatch.syspath_prepend(".")
    done = cli(*command)
    del sys.modules["vbvr_pro_bench.evaluators"], sys.modules["vbvr_pro_bench"]
    assert done.status == 0, done.err
    [row] = Run(Path("run")).metrics()
    assert 0 < row["reward"] < 1


def test_the_true_videos_of_vbvrs_own_generator_are_solved(cli, reference_data):
    root = reference_data / "sliding-puzzle"
    Path("videos").mkdir()
    for video in root.rglob("ground_truth.mp4"):
        shutil.copy(video, f"videos/{video.parent.name}.mp4")
    assert cli("score", root, "videos", "--out", "scores").status == 0
    assert [outcome.solved for outcome in load_results(Path("scores/results.json")).outcomes] == [1, 1, 1]
