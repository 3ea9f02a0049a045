import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import JSON_VALUES
from hypothesis import given
from hypothesis import strategies as st
from random_pictures import sample

from framewalk import FramewalkError, verify_video
from framewalk.data import DataConfig, Dataset, LevelsConfig
from framewalk.data.demonstrations_config import DemonstrationsConfig
from framewalk.data.readers.manifest import read_manifest
from framewalk.data.writers.vrbench import write_dataset
from framewalk.pictures.reading import read_level
from framewalk.puzzles.text import grid_lines
from framewalk.storage.runs import Run
from framewalk.training import latents
from framewalk.video import retime, write_image

ROWS = [("row_0001", 'Go "left", then\nstop', {"Shade": "7"}), ("row_0002", "走", {"Shade": ""})]


@pytest.fixture(scope="module")
def levels(tmp_path_factory):
    root = tmp_path_factory.mktemp("levels")
    for split, game, count in (("train", "maze", 12), ("train", "trapfield", 2), ("eval", "maze", 2)):
        write_dataset(root, LevelsConfig(game=game, width=84, height=84, frames_per_cell=3), split, 0, count, 1)
    return root


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'prompt,image,Shade\n"Go ""left"", then\nstop",in/a b.png,7\n走,in/a b.png,\n'),
        (
            "a.CSV",
            "\ufeffMy tasks\r\n\r\nPrompt; Input Image;Shade;\r\n"
            '"Go ""left"", then\r\nstop";in\\a b.png;7;\r\n;;;\r\n走;in/a b.png',
        ),
        ("a.tsv", 'Shade\tCAPTION\timage\n7\t"Go ""left"", then\nstop"\tin/a b.png\n\t走\tin/a b.png\n'),
        (
            "a.jsonl",
            "\n\n".join(json.dumps({"prompt": p, "image": "in/a b.png", "video": None, **x}) for _, p, x in ROWS),
        ),
    ],
)
def test_other_spellings_give_the_same_tasks(tmp_path, name, text):
    write_image(tmp_path / "in/a b.png", np.zeros((4, 6, 3), np.uint8))
    (tmp_path / name).write_bytes(text.encode())
    tasks = [item.task() for item in read_manifest(tmp_path / name)]
    assert [(task.key, task.prompt, task.extra) for task in tasks] == ROWS
    assert {task.image.shape for task in tasks} == {(4, 6, 3)}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "prompt,video\nGo,gone.mp4\n", "line 2: there is no file 'gone.mp4'"),
        ("a.csv", "prompt,id\nGo, left,1\n", "line 2 has more cells"),
        ("a.csv", 'prompt\n"Go\nStop\n', "never closed"),
        ("a.csv", "prompt,id\nGo,a\nStop,A\n", "used twice"),
        ("a.csv", "prompt,Prompt\nGo,Stop\n", "there twice"),
        ("a.csv", "id,split\n1,train\n", "no prompt"),
        ("a.csv", "prompt,split\nGo,spare\n", "line 2: Unknown split"),
        ("a.jsonl", '{"prompt": "Go"}\n{"prompt": ["Go"]}', "line 2: `prompt` is"),
        ("a.csv", 'prompt,id\n"Go" left,1\n', "line 2: not valid CSV"),
        ("a.xlsx", "x", "not a kind of manifest"),
    ],
)
def test_a_bad_manifest_names_its_line(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(FramewalkError, match=cause):
        read_manifest(tmp_path / name)


@pytest.mark.parametrize(
    ("encoding", "prompt"),
    [
        ("cp1252", "Le café de la forêt \u2013 l\u2019été"),
        ("cp1252", "Ein Bär läuft über die Straße"),
        ("cp1250", "Żółw idzie przez łąkę"),
        ("cp1251", "Кошка идёт по улице"),
        ("cp932", "猫が道を歩いている"),
        ("gbk", "一只猫在街上走"),
        ("utf-16", "走"),
    ],
)
def test_a_csv_in_excels_local_encoding_is_read(tmp_path, encoding, prompt):
    (tmp_path / "a.csv").write_bytes(f"prompt;id\r\n{prompt};a\r\n".encode(encoding))
    assert read_manifest(tmp_path / "a.csv")[0].prompt == prompt


@pytest.mark.parametrize(
    "prompts",
    [['"Go" she says', "Stop"], ['"STOP"', "Go"], ['"Go left', "Stop", 'a board of 5"'], ['"Stop," he says', '"a, b"']],
)
def test_quotes_in_a_tsv_are_text(tmp_path, prompts):
    (tmp_path / "a.tsv").write_text("id\tprompt\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(prompts)))
    assert [item.prompt for item in read_manifest(tmp_path / "a.tsv")] == prompts


@pytest.mark.parametrize(
    ("name", "header", "row", "rows", "cause"),
    [
        ("a.csv", "prompt,video", "a,gone.mp4", 1_000_001, "more rows than the limit"),
        ("a.csv", "prompt" + "".join(f",c{n}" for n in range(999)), "a", 10_001, "more cells than the limit"),
        ("a.csv", "prompt" + ",c" * 1000, "a", 1, "1,000 columns"),
    ],
    ids=["rows", "cells", "columns"],
)
def test_a_table_past_a_limit_is_refused_before_any_row_is_used(tmp_path, name, header, row, rows, cause):
    (tmp_path / name).write_text(f"{header}\n" + f"{row}\n" * rows)
    with pytest.raises(FramewalkError, match=cause):
        read_manifest(tmp_path / name)


@given(
    st.dictionaries(st.sampled_from(["prompt", "image", "id", "split", "lead_in", "x"]), JSON_VALUES),
    st.text('ab,;"\n\0./', max_size=20),
)
def test_any_manifest_gives_tasks_with_safe_names_or_our_error(tmp_path, row, body):
    for name, text in (("a.jsonl", json.dumps({"prompt": "Go"} | row)), ("a.csv", f"prompt,id\n{body}")):
        (tmp_path / name).write_text(text)
        with contextlib.suppress(FramewalkError):
            assert all("/" not in item.key and item.key[0] != "." for item in read_manifest(tmp_path / name))


def test_a_folders_splits_share_no_task_and_an_epoch_has_each_once(levels):
    dataset = Dataset(DataConfig(path=levels, game="maze", held_out=3))
    train, validation, test = ({item.key for item in dataset.items(split)} for split in ("train", "validation", "eval"))
    assert (len(train), len(validation), len(test), len(train | validation | test)) == (9, 3, 2, 14)
    source = dataset.source("train", 0)
    first, second = ([source.task(9 * epoch + index).key for index in range(9)] for epoch in (0, 1))
    assert set(first) == set(second) == train
    assert first != second


def test_vrbenchs_metadata_is_a_manifest_with_the_same_prompts(levels):
    listed = [item.task() for item in read_manifest(levels / "metadata/eval/all/metadata.csv")]
    found = Dataset(DataConfig(path=levels)).source("eval", 0).distinct_tasks(9)
    assert [(t.prompt, t.level.to_state()) for t in listed] == [(t.prompt, t.level.to_state()) for t in found]


@pytest.mark.parametrize(
    ("frames", "expected"), [(3, [0, 3, 6]), (7, list(range(7))), (10, [0, 1, 1, 2, 3, 3, 4, 5, 5, 6])]
)
def test_retiming_keeps_both_ends(frames, expected):
    clip = [np.full((8, 8, 3), index, np.uint8) for index in range(7)]
    assert retime(clip, frames, 4, 6)[:, 3, 5, 0].tolist() == expected


def test_retimed_demonstrations_still_solve_their_levels_and_others_are_left_out(levels, capsys):
    demonstrations = Dataset(DataConfig(path=levels, width=70, height=70, frames=9, held_out=0)).demonstrations(
        DemonstrationsConfig()
    )
    assert 5 < len(demonstrations) < 14
    assert "too long for 9 frames" in capsys.readouterr().err
    for task, video in map(demonstrations.__getitem__, range(len(demonstrations))):
        assert verify_video(video, task.level, task.image).exact


def test_extra_columns_reach_the_reward_and_changed_data_is_not_resumed(cli, sft_run):
    write_image(Path("a.png"), np.zeros((8, 8, 3), np.uint8))
    Path("tasks.csv").write_text("prompt,image,wanted,split\nGo,a.png,100,\nStay,a.png,300,\nTurn,a.png,200,val\n")
    Path("column_reward.py").write_text(
        "def score(videos, task):\n    return [float(task.extra['wanted'])] * len(videos)\n"
    )
    command = ["rl", "smoke-rl", f"init={sft_run}", "data.path=tasks.csv", "out=run", "--json"]
    assert "no level to verify" in cli(*command).refusal()
    command.append("reward.name=column_reward:score")
    assert cli(*command, "steps=1").json()["validation"]["reward"] == Run(Path("run")).metrics()[0]["reward"] == 200
    Path("tasks.csv").write_text("prompt,image,wanted,split\nGo,a.png,100,\nTurn,a.png,200,val\n")
    assert "data has changed" in cli(*command, "--resume").refusal()


def test_sampling_a_benchmark_and_evaluating_continue_where_they_stopped(cli, sft_run, levels):
    command = ["sample", sft_run, "--dataset", levels, "--samples", 2, "--out", "videos", "--json"]
    assert cli(*command).json()["new"] == 4
    lost = Path("videos/eval/maze/1/easy_0002_1.mp4")
    lost.unlink()
    assert (cli(*command).json()["new"], lost.is_file()) == (1, True)
    assert "begun with seed=0" in cli(*command, "--seed", 1).refusal()
    assert cli("score", levels, "videos", "--out", "scores", "--json").json()["summary"]["videos"] == 4

    command = ["eval", sft_run, "--levels", 4, "--out", "eval", "--json"]
    whole, journal = cli(*command).json(), Path("eval/journal/0.jsonl")
    rows = journal.read_text().split("\n")
    journal.write_text("\n".join(rows[:3]) + "\n" + rows[3][:20])
    assert cli(*command).json()["reward"] == pytest.approx(whole["reward"], abs=1e-4)
    assert len(journal.read_text().split("\n")) == len(rows) + 1


def test_a_broken_video_stops_a_run_at_once_and_leaves_no_stale_latents(cli, levels, monkeypatch):
    monkeypatch.setattr(latents, "MAX_BYTES_IN_MEMORY", 0)
    data = shutil.copytree(levels / "train/maze", Path("data/train/maze"))
    command = [
        "sft",
        "smoke-sft",
        "data.path=data",
        "data.held_out=0",
        "demonstrations.count=null",
        "steps=1",
        "--json",
    ]
    first = cli(*command, "out=stopped").json()["out"]
    shutil.rmtree(f"{first}/checkpoints")
    broken = data / "1/easy/videos/easy_0003_0.mp4"
    broken.write_bytes(broken.read_bytes()[:900])
    assert "easy_0003_0.mp4" in cli("rl", "smoke-rl", f"init={first}", "reward.name=vrbench").refusal()
    assert not Path("runs").exists()
    broken.unlink()
    (data / "1/easy/states/easy_0003.json").unlink()
    shutil.rmtree(f"{first}/model")  # as if it had stopped before its first step
    Run(Path(first)).metrics_file.unlink()
    cli(*command, "out=stopped", "--resume").json()
    cli(*command, "out=fresh", f"init={first}/start").json()
    assert Run(Path("stopped")).metrics()[0]["loss"] == Run(Path("fresh")).metrics()[0]["loss"]


def test_a_typed_grid_is_found_among_its_pictures_margins(tmp_path):
    case = next(case for seed in range(20) if (case := sample("maze", seed, "2", framed=True)).corner.min() > 20)
    write_image(tmp_path / "a.png", case.picture)
    (tmp_path / "a.txt").write_text(
        "\n".join(["game: maze", *grid_lines(read_level(case.picture, "maze", case.hints).sketch)])
    )
    (tmp_path / "m.csv").write_text("prompt,image,state\nGo,a.png,a.txt\n")
    task = read_manifest(tmp_path / "m.csv")[0].task()
    assert verify_video(np.stack(list(case.video())), task.level, task.image).exact
