"""No command replaces an input, or a file inside a dataset, a run or a results folder."""

import shutil
from pathlib import Path

import pytest

from framewalk.runtime.errors import FramewalkError
from framewalk.storage.outputs import check_output

STORED = Path(__file__).parent / "stored"


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("x")
    return root / names[0]


@pytest.mark.parametrize("name", ["levels", "world", "scores", "run", "staged-eval"])
def test_no_stored_file_may_be_replaced(name, tmp_path):
    store = shutil.copytree(STORED / name, tmp_path / name)
    for file in filter(Path.is_file, store.rglob("*")):
        with pytest.raises(FramewalkError, match="never replaced"):
            check_output(file)
    check_output(store / "new.png")
    check_output(touch(tmp_path, "beside.png"))


@pytest.mark.parametrize(
    "names",
    [
        ("a.mp4", "a.txt"),
        ("a.mp4", "a.mp4.txt"),
        ("videos/a.mp4", "metadata.csv"),
        ("images/a.png", "train.jsonl"),
        ("00000/video/ground_truth.mp4", "00000/first_frame.png"),
        ("easy/trajectories/a.png", "easy/evaluation_results.json"),
    ],
)
def test_nor_one_in_another_tools_layout(names, tmp_path):
    with pytest.raises(FramewalkError, match="never replaced"):
        check_output(touch(tmp_path / "store", *names))


def test_an_input_is_known_by_any_name(tmp_path):
    frame = touch(tmp_path, "frames/1.png")
    (tmp_path / "link").symlink_to("frames")
    (tmp_path / "hard.png").hardlink_to(frame)
    for out, given in (("link/1.png", "frames/1.png"), ("hard.png", "frames/1.png"), ("frames/1.png", "link")):
        with pytest.raises(FramewalkError, match="own input"):
            check_output(tmp_path / out, [None, tmp_path / given])


def test_an_output_must_be_able_to_be_a_file(tmp_path):
    for out, cause in ((tmp_path, "is a folder"), (touch(tmp_path, "a.png") / "b.png", "not a folder")):
        with pytest.raises(FramewalkError, match=cause):
            check_output(out)
