import csv
import json
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

from framewalk import FramewalkError, verify_video
from framewalk.data import DataConfig, Dataset, LevelsConfig, LevelStream, find_levels
from framewalk.data.demonstrations_config import DemonstrationsConfig
from framewalk.data.readers.manifest import read_manifest
from framewalk.puzzles import GAMES, get_game, get_skin
from framewalk.scoring.videos.matching import match_videos
from framewalk.video import VideoFile


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in Path(root).rglob("*") if path.is_file()}


@pytest.mark.parametrize("game", GAMES)
def test_generated_levels_verify_at_any_size_and_length(cli, game):
    cli(*f"generate --game {game} --skin 3 --count 1 --width 417 --height 300 --frames 49 --out d".split())
    [entry] = find_levels(Path("d"))
    assert entry.key == f"train/{game}/3/easy_0001"
    assert np.shape(list(VideoFile(entry.clips[0].path))) == (49, 300, 417, 3)
    assert verify_video(entry.clips[0].path, entry.state).exact


def test_generation_is_the_same_in_parallel_and_when_continued(cli):
    options = ("generate", "--game", "trapfield", "--frames", 12, "--width", 84, "--out")
    cli(*options, "whole", "--count", 4, "--workers", 2)
    cli(*options, "continued", "--count", 3)
    Path("continued/train/trapfield/1/easy/videos/easy_0002_0.mp4").unlink()
    assert cli(*options, "continued", "--count", 4, "--json").json()["new"] == 2
    assert contents("whole") == contents("continued")
    assert "made with seed 0" in cli(*options, "whole", "--seed", 1).refusal()


def test_the_metadata_lists_every_video_of_the_split(cli):
    for game in ("maze", "sokoban"):
        cli("generate", "--game", game, "--count", 2, "--frames", 20, "--width", 84, "--split", "eval", "--out", "d")
    with Path("d/metadata/eval/all/metadata.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [list(row) for row in rows] == [["video", "prompt", "input_image"]] * 4
    assert all(Path("d", row[column]).is_file() for row in rows for column in ("video", "input_image"))
    assert "yellow box" in rows[-1]["prompt"]
    assert Path("d/metadata/eval/maze_1_easy/metadata.csv").is_file()


def test_half_of_the_demos_demonstrations_stop_short_and_break_no_rule():
    data = Dataset(DataConfig(width=42, height=42, frames=13, frames_per_cell=1))
    pairs = map(data.demonstrations(DemonstrationsConfig(stop_short=0.5)).__getitem__, range(40))
    verdicts = [verify_video(video, task.level, task.image) for task, video in pairs]
    assert [verdict.exact for verdict in verdicts] == [True, False] * 20
    assert not any(verdict.violations for verdict in verdicts)


@pytest.mark.parametrize(("game", "size"), [("maze", 5), ("maze3d", None)])
def test_asking_for_more_levels_than_exist_is_refused_after_few_draws(monkeypatch, game, size):
    stream = LevelStream(LevelsConfig(game=game, size=size), "train", 0)
    monkeypatch.setattr(stream, "level", level := Mock(wraps=stream.level))
    with pytest.raises(FramewalkError, match="different levels"):
        stream.distinct_tasks(10_000)
    assert level.call_count < 400


@pytest.mark.parametrize("separator", ",;")
def test_generating_again_keeps_every_prompt_and_column(cli, separator):
    options = "generate", "--frames", 20, "--width", 84, "--out", "d", "--game"
    for game in ("trapfield", "maze"):
        cli(*options, game, "--count", 1)
    edited = {}
    for table in Path("d/metadata/train").glob("*/metadata.csv"):
        rows = [
            f"{row['input_image']};{table.parent.name} à moi;x" for row in csv.DictReader(table.read_text().split("\n"))
        ]
        edited[table] = "\n".join(["Mine", "Image;Caption;note", *rows, ""]).replace(";", separator)
        table.write_text(edited[table], "cp1252")
    assert cli(*options, "maze", "--count", 2, "--json").json()["new"] == 1
    for table, text in edited.items():
        assert table.read_text("cp1252").startswith(text)
        assert len(read_manifest(table)) == {"all": 3, "maze_1_easy": 2, "trapfield_1_easy": 1}[table.parent.name]
    prompts = [entry.prompt[:12] for entry in find_levels(Path("d"))]
    assert prompts == ["maze_1_easy ", "Animate this", "trapfield_1_"]


def test_generating_again_replaces_no_file_of_a_level(cli):
    command = "generate", "--frames", 20, "--width", 84, "--count", 1, "--out", "d"
    cli(*command)
    [entry] = find_levels(Path("d"))
    (picture := entry.task().level.image_path).write_bytes(b"mine")
    entry.clips[0].path.unlink()
    assert (cli(*command).status, picture.read_bytes(), entry.clips[0].path.is_file()) == (0, b"mine", True)
    entry.state.write_text(mended := json.dumps(json.loads(entry.state.read_text()) | {"note": "mended"}))
    entry.clips[0].path.unlink()
    assert "it has been edited" in cli(*command).refusal()
    assert entry.state.read_text() == mended


def test_generating_the_world_again_keeps_its_table(cli):
    command = "nav", "generate", "--width", 32, "--height", 32, "--out", "w", "--count"
    cli(*command, 1)
    (table := Path("w/im_ex_test_only.csv")).write_text(mine := table.read_text() + "mine,1\n")
    Path("w/Benchmark/eval_old_segment_copy").mkdir()
    assert cli(*command, 2, "--json").json()["new"] == 1
    assert (table.read_text().startswith(mine), table.read_text().count("\n")) == (True, 4)
    assert "holds generated tasks" in cli("download", "target-bench", "--out", "w", "--archives", ".").refusal()


def test_a_vrbench_skin_folder_is_drawn_and_described(cli):
    (folder := Path("skins/7")).mkdir(parents=True)
    Image.new("RGB", (9, 9), "white").save(folder / "floor.JPG")
    Image.new("RGB", (50, 50), "black").save(folder / "Trap.png")
    Image.new("RGBA", (40, 20), "red").save(folder / "player.png")
    options = ("generate", "--game", "trapfield", "--skin", folder, "--count", 1, "--out", "d")
    assert "no goal" in cli(*options).refusal()
    Image.new("RGBA", (40, 40), "green").save(folder / "goal.png")
    words = {"visual_description": {"player": "red {bar}", "trap": "pits"}}
    (folder / "description.json").write_text(json.dumps(words), "utf-8-sig")
    cli(*options)
    [entry] = find_levels(Path("d"))
    level, picture = (task := entry.task()).level, task.image
    left, top, side, _ = level.bounding_boxes[0]
    assert picture[[top + 2, top + side // 2], left + 2].tolist() == [[255, 255, 255], [255, 0, 0]]
    assert "The red {bar} glides" in Path("d/metadata/train/trapfield_7_easy/metadata.csv").read_text()
    assert verify_video(entry.clips[0].path, entry.state).exact


def test_a_3d_skin_is_a_file_of_colours(tmp_path):
    colours = {"start_pos": "#0000ff", "goal_pos": "#ff0000", "default_cube": "#888888", "ball": "#ffd700"}
    (tmp_path / "colors.json").write_text(json.dumps(colours))
    assert get_skin(get_game("3d_maze"), str(tmp_path)).tile("goal", 2, 2)[0, 0].tolist() == [255, 0, 0]
    (tmp_path / "colors.json").write_text(json.dumps(colours | {"ball_edge": "shiny"}))
    with pytest.raises(FramewalkError, match="'shiny' is not a colour"):
        get_skin(get_game("maze3d"), str(tmp_path))


@pytest.fixture
def match(tmp_path):
    for home in ("eval/maze/1", "eval/maze/2", "eval/irregular_maze/1", "train/maze/1"):
        for name in ("easy_0001", "easy_00011"):
            (state := tmp_path / "data" / home / f"easy/states/{name}.json").parent.mkdir(parents=True, exist_ok=True)
            state.touch()

    def find(video, dataset="", videos=""):
        (path := tmp_path / "videos" / video).parent.mkdir(parents=True)
        path.touch()
        return match_videos(find_levels(tmp_path / "data" / dataset), tmp_path / "videos" / videos).videos

    return find


@pytest.mark.parametrize(
    ("arguments", "key"),
    [
        (["maze/2/easy_0001.mp4"], "eval/maze/2/easy_0001"),
        (["eval/maze/1/easy/easy_0001_seed3.MP4"], "eval/maze/1/easy_0001"),
        (["train/maze/1/easy_00011.webm"], "train/maze/1/easy_00011"),
        (["pathfinder/EASY_0001-a.mov"], "eval/irregular_maze/1/easy_0001"),
        (["irregular_maze_1_easy/easy_0001/0.mp4"], "eval/irregular_maze/1/easy_0001"),
        (["Regular_Maze_2/easy_0001/frame1.png"], "eval/maze/2/easy_0001"),
        (["1/easy_0001.mp4", "eval/maze/2"], "eval/maze/2/easy_0001"),
        (["maze/2/easy_0001.mp4", "eval", "maze/2"], "eval/maze/2/easy_0001"),
    ],
)
def test_a_video_finds_its_level(match, arguments, key):
    matched = match(*arguments)
    assert [entry.key for entry, paths in matched.items() if paths] == [key]
    assert {entry.split for entry in matched} == {key.partition("/")[0]}


@pytest.mark.parametrize(
    ("video", "message"),
    [("easy_0001.mp4", "could be of"), ("maze/3/easy_0001.mp4", "no video"), ("sokoban/easy_0001.mp4", "no video")],
)
def test_a_video_is_never_matched_by_guessing(match, video, message):
    with pytest.raises(FramewalkError, match=message):
        match(video)
