"""No command replaces an input, or a file inside a dataset, a run or a results folder."""

import json
import re
import shutil
from pathlib import Path

import pytest

from framewalk.runtime.errors import FramewalkError
from framewalk.storage.outputs import check_output
from framewalk.video import VideoFile, write_image, write_video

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


def contents(root="."):
    return {path: path.read_bytes() for path in Path(root).rglob("[!.]*") if path.is_file()}


@pytest.fixture
def models(cli):
    """One level. `wan` solves it and `veo` stands still. No browser plays their files, whose folders share a name."""
    shutil.copytree(STORED / "levels", "levels")
    frames = list(VideoFile("levels/eval/maze/1/easy/videos/easy_0001_0.mp4"))
    write_video(Path("wan/videos/easy_0001.mov"), frames)
    write_video(Path("veo/videos/easy_0001.mov"), frames[:1] * 3)
    Path("one.py").write_text("def reward(videos, task):\n    return [1.0] * len(videos)\n")

    def score(model, out, *more):
        return cli("score", "levels", f"{model}/videos", "--out", out, "--workers", 1, "--json", *more)

    return score


WAYS = [(), ("--protocol", "vrbench", "--tracker", "ncc"), ("--reward", "one:reward")]


@pytest.mark.parametrize("first", WAYS)
@pytest.mark.parametrize("second", WAYS)
def test_only_the_same_model_is_scored_into_a_folder_again(models, first, second):
    models("wan", "out", *first).json()
    models("wan", "out", *second).json()
    shutil.rmtree("wan")
    before = contents("out")
    assert "never replaced" in models("veo", "out", *second).refusal()
    assert contents("out") == before


def test_a_map_names_a_model_too_and_is_never_replaced(cli, models):
    shutil.copy("veo/videos/easy_0001.mov", "wan/videos/other.mov")
    Path("map.csv").write_text("video,level\nother.mov,easy_0001\n")
    models("wan", "out").json()
    assert "never replaced" in models("wan", "out", "--map", "map.csv").refusal()
    assert "own input" in models("wan", "out", "--map", "out/scores.csv").refusal()


def test_navigation_keeps_another_models_results(cli):
    for name in ("truth.csv", "wan/paths/a.csv", "veo/paths/a.csv"):
        touch(Path(), name).write_text("x,y\n0,0\n0,2\n")
    Path("logs.csv").write_text("id,prompt,trajectory\na,Go,truth.csv\n")
    done = [
        cli("nav", "score", "logs.csv", f"{m}/paths", "--decoder=paths", "--out=out") for m in ("wan", "wan", "veo")
    ]
    assert [finished.status for finished in done] == [0, 0, 2]


def test_a_failed_rescore_changes_nothing(models, monkeypatch):
    def fill_the_disk(*arguments, **options):
        raise OSError(28, "No space left on device")

    models("wan", "out").json()
    before = contents("out")
    monkeypatch.setattr("framewalk.report.scores.write_page", fill_the_disk)
    assert models("wan", "out", "tolerances.max_step=0.01").status != 0
    assert contents("out") == before
    assert not list(Path("out").glob(".*partial*"))


def test_a_rescore_removes_its_own_stale_files_and_no_others(cli, models):
    models("wan", "out", *WAYS[1]).json()
    mine = touch(Path("out"), "report.html", "theirs/easy/evaluation_results.json")
    shutil.copytree("levels/eval/maze/1", "levels/eval/maze/2")
    for skin in "12":
        write_video(Path(f"wan/videos/maze/{skin}/easy_0001.mp4"), VideoFile("wan/videos/easy_0001.mov"))
    Path("wan/videos/easy_0001.mov").unlink()
    models("wan", "out", *WAYS[1]).json()
    kept = sorted(path.parent.as_posix() for path in Path("out").rglob("evaluation_results.json"))
    assert kept == ["out/maze/1/easy", "out/maze/2/easy", "out/theirs/easy"]
    assert "did not write it" in models("wan", "out").refusal()
    assert cli("report", "out", "--json").json() == {"report": "out/vrbench.html"}
    assert mine.read_text() == "x"


def test_pages_in_one_folder_each_play_their_own_video(cli, models):
    for model in ("wan", "veo"):
        models(model, f"scores/{model}").json()
        cli("report", f"scores/{model}", "--out", f"{model}.html", "--json").json()
    played = (re.search(r'<video src="(.*?)"', Path(page).read_text())[1] for page in ("wan.html", "veo.html"))
    assert [len(list(VideoFile(video))) for video in played] == [13, 3]


VERIFY = "verify wan/videos/easy_0001.mov --state levels/eval/maze/1/easy/states/easy_0001.json --overlay"


@pytest.mark.parametrize(
    "command",
    [
        "compare scores --out scores/scores.csv",
        "compare scores/results.json --out scores/summary.csv",
        "compare scores --out run/report.html",
        "compare scores --out levels/metadata/eval/all/metadata.csv",
        "report scores --out run/report.html",
        "report run --out scores/report.html",
        "report run scores --out run/report.html",
        f"{VERIFY} levels/eval/maze/1/easy/videos/easy_0001_0.mp4",
        f"{VERIFY} frames/1.png".replace("wan/videos/easy_0001.mov", "frames"),
        f"{VERIFY} frames/new.png".replace("wan/videos/easy_0001.mov", "frames"),
        "advantages graphs.json --draw levels/eval/maze/1/easy/images/easy_0001.png",
        "audit puzzle --game maze --levels 1 --out scores",
        "audit puzzle --game maze --levels 1 --out levels",
        "score levels wan/videos --out run",
        "score levels wan/videos --out run/samples/final",
        "score levels wan/videos --out graphs.json",
        "nav score world paths --decoder paths --out scores",
    ],
)
def test_no_command_replaces_what_is_stored(cli, models, command):
    models("wan", "scores").json()
    shutil.copytree(STORED / "run", "run")
    shutil.copytree(STORED / "world", "world")
    touch(Path(), "run/report.html", "paths/eval_0001_segment_000_060.csv")
    for number, frame in enumerate(VideoFile("wan/videos/easy_0001.mov")):
        write_image(Path(f"frames/{number}.png"), frame)
    Path("graphs.json").write_text(json.dumps([{"pairwise": [[0.5, 0.8], [0.2, 0.5]]}]))
    before = contents()
    assert re.search("never|will not replace|frames|is a file", cli(*command.split()).refusal())
    assert contents() == before
