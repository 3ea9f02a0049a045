"""`download`, on archives that are made here."""

import os
import shutil
import subprocess
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from helpers import SCHEMAS

from framewalk.data import DataConfig, Dataset, LevelsConfig
from framewalk.data.writers.vrbench import write_dataset
from framewalk.training.registry import load_recipe

IN_TURN = """
import sys
from framewalk.cli import main

for words in sys.argv[1:]:
    sys.argv = ["framewalk", "download", *words.split()]
    try:
        main()
    except SystemExit as end:
        print("status", end.code)
"""


@pytest.fixture(scope="module")
def vr_bench(tmp_path_factory):
    """One archive holds its split's folder, and the other that folder's content. Neither has prompts."""
    made, archives = tmp_path_factory.mktemp("made"), tmp_path_factory.mktemp("archives")
    for split, count in (("eval", 1), ("train", 2)):
        written = write_dataset(made, LevelsConfig(width=84, height=84, frames_per_cell=1), split, 0, count)
        (written.folder / "generated.json").unlink()
    shutil.make_archive(archives / "eval", "gztar", made, "eval")
    shutil.make_archive(archives / "train", "gztar", made / "train")
    return archives


def test_vr_bench_comes_from_a_hub_and_is_fetched_once(vr_bench, tmp_path):
    fetched = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            file = vr_bench / self.path.removeprefix("/datasets/amagipeng/VR-Bench/resolve/main/").lstrip("/")
            content = file.read_bytes() if file.is_file() else b""
            self.send_response(200 if content else 404)
            for header in {
                "X-Repo-Commit": "0" * 40,
                "ETag": f'"{len(content)}"',
                "Content-Length": len(content),
            }.items():
                self.send_header(*header)
            self.end_headers()
            if self.command == "GET" and content:
                fetched.append(file.name)
                self.wfile.write(content)

        do_GET = do_HEAD

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        own_hub = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "hf")}
        environment = os.environ | own_hub | {"NO_PROXY": "127.0.0.1", "HF_HUB_OFFLINE": "0", "HF_TOKEN": ""}
        command = [sys.executable, "-c", IN_TURN, "vr-bench --part eval", "vr-bench", "target-bench"]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        hub.shutdown()
    held = "data/vr-bench/eval holds 1 tasks.", "data/vr-bench/train holds 2 tasks."
    assert done.stdout.splitlines() == [held[0], "status 0", *held, "status 0", "status 2"], done.stderr
    assert "a generic one of framewalk's stands in" in done.stderr
    assert fetched == ["eval.tar.gz", "train.tar.gz"]
    assert not list(tmp_path.glob("data/**/*.tar.gz"))
    dataset = Dataset(DataConfig(path=tmp_path / "data/vr-bench"))
    assert [item.key for item in dataset.items("train")] == ["train/maze/1/easy_0001", "train/maze/1/easy_0002"]
    assert "benchmark_data.tar cannot be downloaded" in done.stderr


def test_target_benchs_recipes_train_on_its_training_clips(cli, world):
    clip = next(world.glob("Benchmark/*/*.mp4"))
    with tarfile.open("benchmark_data.tar", "w") as archive:
        archive.add(world / "Benchmark", "Benchmark")
        archive.add(next(world.rglob("im_ex_test_only.csv")), "im_ex_test_only.csv")
    with tarfile.open("wm_videos.tar", "w") as archive:
        archive.add(clip, "wm_videos/sora-2/a.mp4")
    for name, folder in (("data_four_segments_121_frames", ""), ("data_single_segment_121_frames", "clips")):
        (made := Path("made", name, folder)).mkdir(parents=True)
        shutil.copy(clip, made / "a.mp4")
        (made / "metadata_randomized.csv").write_text("video,prompt\na.mp4,Go to the door.\n")
        shutil.make_archive(name, "zip", "made", name)
    rows = cli("download", "target-bench", "--archives", ".", "--json").json()["folders"]
    assert [(row["part"], row["count"]) for row in rows] == [("eval", 3), ("train", 1), ("train", 1), ("videos", 1)]
    assert Path("data/target-bench/im_ex_test_only.csv").is_file() and Path("benchmark_data.tar").is_file()
    for kind in ("sft", "rl"):
        dataset = Dataset(load_recipe(SCHEMAS[kind], f"wan22-5b-nav-{kind}", needs_init=False).data)
        assert [item.prompt for item in dataset.items("train")] == ["Go to the door."]
    assert len(Dataset(DataConfig(path=Path("data/target-bench"))).items("eval")) == 3


@pytest.mark.parametrize("flaw", ["truncated", "escaping"])
def test_a_bad_archive_leaves_nothing_behind(cli, vr_bench, flaw):
    Path("eval.tar.gz").write_bytes((vr_bench / "eval.tar.gz").read_bytes()[:2000])
    if flaw == "escaping":
        with tarfile.open("eval.tar.gz", "w:gz") as archive:
            archive.add(vr_bench / "train.tar.gz", "../../escaped")
    assert "cannot be unpacked" in cli("download", "vr-bench", "--archives", ".", "--part", "eval").refusal()
    assert not list(Path("data/vr-bench").iterdir())
    assert "no train.tar.gz" in cli("download", "vr-bench", "--archives", ".", "--part", "train").refusal()


def test_a_python_that_cannot_filter_a_tar_file_says_so_before_any_download(cli, monkeypatch):
    monkeypatch.delattr(tarfile, "data_filter")
    assert "before 3.11.4" in cli("download", "vr-bench", "--archives", ".").refusal()
