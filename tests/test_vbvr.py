"""VBVR's layout: a folder for each instance."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from framewalk import FramewalkError, load_level
from framewalk.data import DataConfig, Dataset, LevelsConfig, LevelStream, find_levels, read_items
from framewalk.storage.files import write_text
from framewalk.storage.results import load_results
from framewalk.video import write_image, write_video

SLIDING, SQUARES = "O-47_sliding_puzzle_data-generator", "G-0_square_data-generator"
KEYS = [f"In-Domain_50/{SLIDING}/00000", f"In-Domain_50/{SLIDING}/00001", f"Out-of-Domain_50/{SQUARES}/00000"]
STAND_IN = """
import os
import cv2

TASK_EVALUATOR_MAP = {"G-0_square_data-generator": None}

class Evaluator:
    def evaluate(self, info, **options):
        assert options == {"task_specific_only": True} and info["prompt"] == "Slide the square."
        files = [info["gt_video_path"], info["gt_first_frame"], *info["metafile_path"]]
        assert len(files) == 3 and all(map(os.path.isfile, files))
        assert info["metafile_path"] == [os.path.join(info["gt_path"], "metadata.json")]
        print("a remark of its own")
        return {"score": cv2.VideoCapture(info["video_path"]).read()[1].mean() / 255, "details": {}}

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


def as_for_training(folder):
    (folder / "video").mkdir()
    for name in ("prompt.txt", "ground_truth.mp4"):
        (folder / name).rename(folder / "video" / name)


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    root = tmp_path_factory.mktemp("vbvr")
    stream = LevelStream(LevelsConfig(game="sliding_puzzle", width=144, height=144, frames_per_cell=3), "eval", 0)
    for index, key in enumerate(KEYS[:2]):
        task = stream.task(index)
        tiles = [
            {"value": tile, "initial_position": divmod(cell, 3), "target_position": divmod((tile - 1) % 9, 3)}
            for cell, tile in enumerate(task.level.layout)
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


def test_the_training_layout_keeps_its_levels(bench, tmp_path):
    for key in KEYS:
        as_for_training(shutil.copytree(bench / key, tmp_path / key.partition("/")[2]))
    items = read_items(DataConfig(path=tmp_path))
    assert [(item.key, bool(item.state), item.image.name, len(item.clips), item.split) for item in items] == [
        (key.partition("/")[2], SLIDING in key, "first_frame.png", 1, "") for key in KEYS
    ]
    assert [item.extra["folder"] for item in items] == [tmp_path / item.key for item in items]
    assert [entry.key for entry in find_levels(tmp_path)] == [item.key for item in items[:2]]
    (items[2].extra["folder"] / "metadata.json").write_text("{")
    with pytest.raises(FramewalkError, match="not valid JSON"):
        read_items(DataConfig(path=tmp_path))


def test_train_sample_and_score(cli, bench):
    command = "sft", "smoke-sft", "data.size=null", "data.width=48", "data.height=48", "data.frames=37", "steps=1"
    assert "has no train split" in cli(*command, f"data.path={bench}").refusal()
    shutil.copytree(bench / "In-Domain_50", "own")
    trained = cli(*command, "data.path=own", "data.held_out=1", "out=run")
    assert trained.status == 0, trained.err
    assert cli("sample", "run", "--dataset", bench, "--out", "videos", "sampler.steps=1").status == 0
    assert sorted(path.as_posix() for path in Path("videos").rglob("*.mp4")) == [f"videos/{key}.mp4" for key in KEYS]

    shutil.copy(bench / KEYS[0] / "ground_truth.mp4", f"videos/{KEYS[0]}.mp4")
    shutil.copytree(f"videos/Out-of-Domain_50/{SQUARES}", f"videos/In-Domain_50/{SQUARES}")
    scored = cli("score", bench, "videos", "--out", "scores")
    assert "1 instances in" in scored.err
    outcomes = load_results(Path("scores/results.json")).outcomes
    assert [(o.level, o.solved, o.difficulty) for o in outcomes] == [(KEYS[0], 1, "easy"), (KEYS[1], 0, "easy")]
    assert "VBVR's evaluator" in cli("score", bench / "Out-of-Domain_50", "videos", "--out", "none").refusal()


@pytest.fixture
def example(tmp_path):
    """The example's reward over a stand-in for the evaluators, and a task in a generator's folder."""
    write_square(folder := tmp_path / "data/square_task/square_0001")
    as_for_training(folder)
    reward = runpy.run_path(Path(__file__).parents[1] / "examples" / "vbvr_reward.py")["VbvrReward"]

    def start(source):
        write_text(tmp_path / "vbvr_pro_bench/evaluators.py", source)
        return reward(repository=tmp_path)

    return start, read_items(DataConfig(path=tmp_path / "data"))[0].task()


def test_the_example_rewards_in_another_process(example):
    start, task = example
    scores = start(STAND_IN)([np.full((3, 32, 32, 3), grey, np.uint8) for grey in (51, 204)], task)
    assert scores == pytest.approx([0.2, 0.8], abs=0.02)
    assert "vbvr_pro_bench" not in sys.modules


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("import cv2", "import absent_library", "cannot start .*absent_library"),
        ("import cv2", "import cv2, sys; sys.modules['norfair'] = None", "cannot start .*norfair"),
        ('"details": {}', '"score": 0, "error": "no frames"', "failed: no frames"),
        ('"details": {}', '"details": {"task_specific_details": {"error": "bad metadata"}}', "failed: bad metadata"),
        ('print("a remark of its own")', "os._exit(3)", "ended with status 3"),
        ("G-0_square", "G-0_circle", "no evaluator for the task 'square_task'"),
    ],
)
def test_an_evaluators_failure_is_never_a_score(example, old, new, cause):
    start, task = example
    with pytest.raises(FramewalkError, match=cause):
        start(STAND_IN.replace(old, new))([np.zeros((3, 32, 32, 3), np.uint8)], task)


def test_the_true_videos_of_vbvrs_own_generator_are_solved(cli, reference_data):
    root = reference_data / "sliding-puzzle"
    Path("videos").mkdir()
    for video in root.rglob("ground_truth.mp4"):
        shutil.copy(video, f"videos/{video.parent.name}.mp4")
    assert cli("score", root, "videos", "--out", "scores").status == 0
    assert [outcome.solved for outcome in load_results(Path("scores/results.json")).outcomes] == [1, 1, 1]
