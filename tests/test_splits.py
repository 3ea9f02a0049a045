"""Nothing that is held out is trained on."""

import shutil
from pathlib import Path

import av
import numpy as np
import pytest

from framewalk import FramewalkError
from framewalk.data import DataConfig, Dataset, LevelsConfig, read_items
from framewalk.data.demonstrations_config import DemonstrationsConfig
from framewalk.data.splits import split_named
from framewalk.data.writers.vrbench import write_dataset
from framewalk.storage.files import write_text
from framewalk.video import write_image, write_video


def write_clips(root, *names, first_grey=0):
    for number, name in enumerate(names):
        write_video(root / f"{name}.mp4", np.full((2, 16, 16, 3), first_grey + 9 * number, np.uint8))
        write_text(root / f"{name}.txt", "go")


def write_levels(root, split, count, skin="1"):
    return write_dataset(root, LevelsConfig(skin=skin, width=42, height=42, frames=13), split, 0, count, 1).folder


def opened(path, **settings):
    return Dataset(DataConfig(path=path, **settings))


def keys(dataset, split):
    return [item.key for item in dataset.items(split)] if dataset.has(split) else []


def prompts(dataset):
    splits = ("train", "validation", "eval")
    return ["".join(sorted(item.prompt for item in dataset.items(s))) if dataset.has(s) else "" for s in splits]


@pytest.mark.parametrize(
    ("split", "names"),
    [
        ("train", ["train", "Training", "train_set", "train2017", "train_easy"]),
        ("validation", ["val", "valid", "dev", "DevSet", "validation-data", "val_unseen"]),
        ("eval", ["test", "test_set", "testset", "test_ood", "ood-test", "Testing", "held_out", "metadata_test"]),
        (None, ["contest", "devices", "interval", "train_test_split", "trainval", "G-1_valid_path_task", "data"]),
    ],
)
def test_the_names_of_splits(split, names):
    assert list(map(split_named, names)) == [split] * len(names)


def test_folders_of_clips_are_held_out_by_their_names(tmp_path):
    write_clips(tmp_path, "a", "train/crash_test/b", "dev/c", "cats/valid/d", "test_ood/e", "Test Set/f")
    dataset = opened(tmp_path)
    assert [keys(dataset, split) for split in ("train", "validation", "eval")] == [
        ["a", "train/crash_test/b"],
        ["cats/valid/d", "dev/c"],
        ["Test Set/f", "test_ood/e"],
    ]


@pytest.mark.parametrize(
    "files",
    [
        {"metadata.csv": "video,prompt\ntrain/1.mp4,a\nvalid/2.mp4,b\ntest/3.mp4,c"},
        {"metadata.csv": "file_name,text\n1.mp4,a\n2.mp4,b\n3.mp4,c"},
        {"metadata.csv": "prompt,split\na,\nb,dev\nc,test_ood"},
        {"train.jsonl": '{"prompt": "a"}', "valid.jsonl": '{"prompt": "b"}', "test_ood.jsonl": '{"prompt": "c"}'},
        {"train.txt": "a\nB\nc", "dev.txt": "b\nc", "test.txt": "c"},
        {"metadata.csv": "prompt\na\nb\nc", "val.csv": "prompt\nb", "test.csv": "prompt\nc"},
        {
            f"{name}/metadata.csv": f"file_name,text\n{n}.mp4,{p}"
            for name, n, p in zip(("train", "valid", "test"), "123", "abc", strict=True)
        },
    ],
)
def test_manifests_are_split_by_a_column_their_names_or_their_clips_folders(tmp_path, files):
    write_clips(tmp_path, "train/1", "valid/2", "test/3")
    for name, text in files.items():
        write_text(tmp_path / name, text)
    assert prompts(opened(tmp_path)) == ["a", "b", "c"]


def test_a_test_folder_that_is_named_directly_is_held_out_only_beside_a_train_folder(tmp_path):
    write_clips(tmp_path, "test/a")
    assert keys(opened(tmp_path / "test"), "train") == ["a"]
    (tmp_path / "train").mkdir()
    assert (keys(opened(tmp_path / "test"), "train"), keys(opened(tmp_path / "test"), "eval")) == ([], ["a"])


def test_no_split_stands_in_for_another(tmp_path):
    home = write_levels(tmp_path / "tests", "eval", 1)
    for path in (tmp_path / "tests", home):
        with pytest.raises(FramewalkError, match="has no train split"):
            opened(path).source("train", 0)
    write_clips(tmp_path / "labelled/train", *"abc")
    write_clips(tmp_path / "plain", *"abc")
    assert not opened(tmp_path / "plain").has("validation")
    for dataset in (opened(tmp_path / name, held_out=1) for name in ("labelled", "plain")):
        for trained in (dataset, opened(tmp_path / "moved")):
            with pytest.raises(FramewalkError, match="has no eval split"):
                dataset.test_source("eval", 0, trained)
    assert opened(tmp_path / "plain").test_source("eval", 0, None).count == 3


def test_a_level_in_two_skins_is_one_level(tmp_path, capsys):
    for skin in "12":
        write_levels(tmp_path, "train", 5, skin)
    shutil.copytree(write_levels(tmp_path / ".other", "train", 1, "3"), tmp_path / "eval/maze/3/easy")
    dataset = opened(tmp_path, held_out=2)
    levels = [{item.task().level.digest for item in dataset.items(s)} for s in ("train", "validation", "eval")]
    assert (list(map(len, levels)), len(set.union(*levels)), len(dataset.items("train"))) == ([2, 2, 1], 5, 4)
    assert "4 train tasks in" in capsys.readouterr().err

    first = opened(tmp_path, held_out=2, skin="1")
    assert len(keys(first, "train")) == 2
    later = Dataset(DataConfig(path=tmp_path, held_out=0, skin="2"), first)
    assert [key[-1] for key in keys(later, "train")] == [key[-1] for key in keys(first, "train")]


def test_a_clip_is_the_same_under_any_name_caption_or_container(tmp_path):
    write_clips(tmp_path, "train/a", "train/b", "train/c")
    write_text(tmp_path / "test/copy.txt", "other words")
    write_text(tmp_path / "test/remuxed.txt", "go")
    shutil.copy(tmp_path / "train/a.mp4", tmp_path / "test/copy.mp4")
    with av.open(tmp_path / "train/b.mp4") as source, av.open(tmp_path / "test/remuxed.mkv", "w") as out:
        stream = out.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = stream
            out.mux(packet)
    assert keys(opened(tmp_path), "train") == ["train/c"]
    (tmp_path / "train/c.mp4").unlink()
    with pytest.raises(FramewalkError, match="every training task is also held out"):
        opened(tmp_path).items("train")


def test_clips_that_only_begin_alike_differ_and_tasks_with_one_prompt_and_picture_do_not(tmp_path):
    for name, last in (("a", 80), ("b", 160)):
        write_video(tmp_path / f"{name}.mp4", [np.full((16, 16, 3), grey, np.uint8) for grey in (0, 0, last)], crf=0)
        write_image(tmp_path / f"{name}.png", np.zeros((16, 16, 3), np.uint8))
    write_text(tmp_path / "m.csv", "prompt,video,split\ngo,a.mp4,train\ngo,b.mp4,test")
    assert prompts(opened(tmp_path / "m.csv")) == ["go", "", "go"]
    write_text(tmp_path / "m.csv", "prompt,image,video,split\ngo,a.png,a.mp4,\nstay,a.png,,\ngo,b.png,,test")
    assert prompts(opened(tmp_path / "m.csv")) == ["stay", "", "go"]


def test_a_model_is_not_tested_on_what_it_met_in_other_data(tmp_path, capsys):
    write_clips(tmp_path / "own", *"ab")
    write_clips(tmp_path / "other/test", *"xyz")
    trained = opened(tmp_path / "own", held_out=1)
    assert [task.key for task in opened(tmp_path / "other").test_source("eval", 0, trained).distinct_tasks(9)] == [
        "test/z"
    ]
    assert "met 2 of 3" in capsys.readouterr().err


def test_levels_from_files_are_compared_with_generated_training_levels(tmp_path):
    generated = Dataset(DataConfig(width=42, height=42, frames=13), demonstrations=DemonstrationsConfig(count=8))
    met = [generated.has_met(read_items(DataConfig(path=write_levels(tmp_path, s, 1)))) for s in ("eval", "train")]
    assert met == [set(), {"train/maze/1/easy_0001"}]


def test_a_run_of_the_first_release_keeps_its_splits_and_is_not_tested_on_them(tmp_path):
    write_clips(tmp_path / "a", "train/a", "valid/b", "test_ood/c", "test/d")
    earlier = opened(tmp_path / "a", hold_out_by="name")
    assert keys(earlier, "train") == ["test_ood/c", "train/a", "valid/b"]
    assert [task.key for task in earlier.test_source("eval", 0, earlier).distinct_tasks(9)] == ["test/d"]
    for name in ("train", "valid", "test"):
        write_text(tmp_path / f"b/{name}.txt", name)
    assert prompts(opened(tmp_path / "b", hold_out_by="name")) == ["train", "", "test"]
    write_levels(tmp_path / "c", "eval", 1)
    earlier = opened(tmp_path / "c", hold_out_by="name")
    assert keys(earlier, "train") == ["eval/maze/1/easy_0001"]
    with pytest.raises(FramewalkError, match="has met every task"):
        earlier.test_source("eval", 0, earlier)


def test_eval_leaves_out_the_levels_that_were_generated_as_demonstrations(cli, sft_run):
    for split in ("train", "eval"):
        cli("generate", "--count", 2, "--split", split, "--width", 42, "--frames", 13, "--out", split, "--json").json()
    for file in Path("train/train").rglob("easy_0001*"):
        file.rename(Path("eval/eval", file.relative_to("train/train")).with_name(file.name.replace("0001", "0003")))
    done = cli("eval", sft_run, "data.path=eval", "--json")
    assert (done.json()["levels"], "has met 1 of 3" in done.err) == (2, True)


def test_two_test_tasks_never_share_a_score(tmp_path):
    home = write_levels(tmp_path / ".made", "eval", 1)
    for name in ("first", "second"):
        shutil.copytree(home, tmp_path / name / "easy")
    with pytest.raises(FramewalkError, match="2 tasks have the same key, 'easy/easy_0001'"):
        opened(tmp_path).test_source("eval", 0, None).distinct_tasks(9)
