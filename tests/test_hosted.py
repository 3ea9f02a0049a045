"""A model that is a function."""

import base64
import io
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import framewalk
from framewalk import FramewalkError
from framewalk.data import find_levels
from framewalk.storage.results import load_results
from framewalk.video import VideoFile, write_video

ROOT = Path(__file__).parents[1]
TASKS = framewalk.generate_levels(count=3, split="eval", width=84, frames=25)
asked = []


def solves(task, seed):
    asked.append((task.key, seed))
    return task.solutions[0].path if hasattr(task.solutions[0], "path") else list(task.solutions[0])


def refuses_the_second(task, seed):
    if task.key.endswith("2") and not Path("mended").exists():
        asked.append((task.key, seed))
        raise ConnectionError(f"429 for https://me:hunter2@host/v1?key=abc123&n=1 with {os.environ['SOME_API_KEY']}")
    return solves(task, seed)


@pytest.fixture
def levels(cli):
    asked.clear()
    cli("generate", "--split", "eval", "--count", 3, "--width", 84, "--frames", 25, "--out", "levels", "--json").json()
    return find_levels(Path("levels"))


def test_videos_are_kept_as_they_were_sent_and_never_asked_for_twice(cli, levels):
    command = "sample", "test_hosted:solves", "--dataset", "levels", "--out", "videos", "--seed", 5, "--json"
    assert [cli(*command).json()["new"] for _ in range(2)] == [3, 0]
    assert all(Path(f"videos/{item.key}.mp4").read_bytes() == item.clips[0].path.read_bytes() for item in levels)
    assert cli(*command, "--samples", 2).json()["new"] == 3
    assert cli(*command).json()["new"] == 0
    assert sorted(asked) == [(item.key, seed) for item in levels for seed in (5, 6)]
    scored = cli("score", "levels", "videos", "--out", "scores", "--json").json()["summary"]
    assert (scored["videos"], scored["exact"]) == (6, 1)


def test_a_call_that_raises_counts_as_failed_with_its_reason_and_is_tried_again(cli, levels, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-very-secret")
    command = "eval", "test_hosted:refuses_the_second", "--dataset", "levels", "--out", "scores", "--json"
    done = cli(*command)
    assert done.json()["solved"] == pytest.approx(2 / 3)
    [failed] = [own for own in load_results(Path("scores/results.json")).outcomes if not own.solved]
    assert (
        failed.description
        == "The call failed. ConnectionError: 429 for https://host/v1?key=...&n=... with $SOME_API_KEY"
    )
    everything = done.err + "".join(
        file.read_text() for file in Path("scores").rglob("*") if file.suffix in (".json", ".csv", ".html")
    )
    assert not re.search("hunter2|abc123|very-secret", everything)
    Path("mended").touch()
    asked.clear()
    assert cli(*command).json()["solved"] == 1
    assert asked == [(levels[1].key, 0)]
    assert json.loads(Path("scores/videos/calls.json").read_text())["failures"] == {}


def as_bytes(task, seed):
    write_video(file := Path(f"{task.key.rpartition('/')[2]}-{seed}.webm"), task.solutions[0])
    return file.read_bytes()


async def later(task, seed):
    return np.stack(list(task.solutions[0]))


@pytest.mark.parametrize(
    ("function", "suffix"),
    [
        (solves, ".mp4"),
        (later, ".mp4"),
        (lambda task, seed: map(Image.fromarray, task.solutions[0]), ".mp4"),
        (lambda task, seed: np.stack(list(task.solutions[0])).transpose(0, 3, 1, 2) / 255, ".mp4"),
        (as_bytes, ".webm"),
    ],
)
def test_evaluate_takes_a_function_whatever_it_returns(cli, function, suffix):
    results = framewalk.evaluate(function, TASKS, best_of=2, out="scores")
    assert (results.summary.videos, results.summary.exact, results.summary.best_of[2]["exact"]) == (6, 1, 1)
    kept = np.stack(list(VideoFile(Path(f"scores/videos/{TASKS[0].key}_1{suffix}"))))
    assert suffix == ".webm" or np.array_equal(kept, list(TASKS[0].solutions[0]))


@pytest.mark.parametrize(
    ("answer", "reason"),
    [(b"<html>busy</html>", "no video"), (None, "returned None"), ("https://host/a.mp4", "no file")],
)
def test_an_answer_that_is_no_video_fails_and_is_asked_for_again(cli, answer, reason):
    calls = []
    for _ in range(2):
        results = framewalk.evaluate(lambda task, seed: calls.append(seed) or answer, TASKS[:1], out="scores")
    assert (len(calls), results.summary.solved, results.summary.missing) == (2, 0, 1)
    assert reason in results.outcomes[0].description
    assert [file.read_bytes() for file in Path("scores").rglob("*.answer")] == [answer] * isinstance(answer, bytes)


def test_only_a_few_calls_run_at_once(cli):
    running, most, three = set(), [], threading.Barrier(3, timeout=20)

    def slow(task, seed):
        running.add((task.key, seed))
        most.append(len(running))
        three.wait()
        running.remove((task.key, seed))
        return [task.image] * 2

    assert framewalk.evaluate(slow, TASKS, best_of=3, calls=3).summary.missing == 0
    assert (max(most), len(most)) == (3, 9)


def test_a_folder_is_never_continued_with_another_model_seed_or_picture(cli, levels):
    options = "--dataset", "levels", "--out", "videos"
    cli("sample", "test_hosted:solves", *options, "--json").json()
    assert "test_hosted:solves with the seed 0" in cli("sample", "test_hosted:later", *options).refusal()
    assert "with the seed 0" in cli("sample", "test_hosted:solves", *options, "--seed", 1).refusal()
    shutil.copy(levels[0].level.image_path, levels[1].level.image_path)
    assert "another prompt or picture" in cli("sample", "test_hosted:solves", *options).refusal()
    assert len(asked) == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("eval test_hosted:solves", "Calls cost money"),
        ("eval test_hosted:as_bytes_ --levels 1", "as_bytes"),
        ("eval os:getcwd --levels 1", "takes 2 arguments"),
        ("sample test_hosted:solves", "needs a task"),
        ("sample test_hosted:solves --prompt go --best-of 2", "--samples"),
    ],
)
def test_a_command_that_cannot_work_is_refused_before_any_call(cli, arguments, cause):
    asked.clear()
    assert cause in cli(*arguments.split()).refusal()
    assert asked == []


def test_a_key_cannot_put_a_video_outside_its_folder(cli):
    with pytest.raises(FramewalkError, match="cannot name a video"):
        framewalk.evaluate(solves, [framewalk.Task("../up", "go", TASKS[0].image, TASKS[0].level)])


SLOW = """
import sys
import time
import numpy as np

def generate(task, seed):
    assert "torch" not in sys.modules
    with open("asked.txt", "a") as file:
        print(task.key, file=file)
    time.sleep(0.02)
    return np.zeros((2, 16, 16, 3), np.uint8)
"""


@pytest.mark.parametrize(("stop", "lost"), [(signal.SIGKILL, 4), (signal.SIGINT, 0)])
def test_a_stop_among_200_calls_loses_at_most_those_in_flight(tmp_path, stop, lost):
    (tmp_path / "slow.py").write_text(SLOW)
    (tmp_path / "prompts.txt").write_text("".join(f"walk {number}\n" for number in range(200)))
    command = [
        sys.executable,
        "-m",
        "framewalk",
        "sample",
        "slow:generate",
        "--dataset",
        "prompts.txt",
        "--out",
        "videos",
    ]
    process, log = subprocess.Popen(command, cwd=tmp_path), tmp_path / "asked.txt"
    while process.poll() is None and not (log.exists() and len(log.read_text().split()) > 60):
        time.sleep(0.005)
    process.send_signal(stop)
    assert process.wait() != 0
    assert 50 < len(list(tmp_path.glob("videos/[!.]*.mp4"))) < 200
    subprocess.run(command, cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob("videos/[!.]*.mp4"))) == len(set(log.read_text().split())) == 200
    assert len(log.read_text().split()) <= 200 + lost


class Service(BaseHTTPRequestHandler):
    """It solves a level at the seeds under 100 and at 101. Each job is done when it is polled a second time."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        picture = np.array(Image.open(io.BytesIO(base64.b64decode(body["image"]))))
        [item] = [item for item in find_levels(Path("levels")) if np.array_equal(item.task().image, picture)]
        job = f"{item.name}-{body['seed']}"
        frames = list(item.clips[0])
        write_video(
            Path(f"{job}.mp4"),
            (frame[..., :3] for frame in (frames[:3] if body["seed"] == 100 else frames)),
        )
        self.server.polls[job] = 0
        self.answer(json.dumps({"id": job}).encode())

    def do_GET(self):
        _, _, job, *rest = self.path.split("/")
        self.server.polls[job] += 1
        state = {"status": "done" if self.server.polls[job] > 1 else "running"}
        self.answer(Path(f"{job}.mp4").read_bytes() if rest else json.dumps(state).encode())

    def answer(self, content):
        self.send_response(200 if self.headers["Authorization"] == "Bearer the-right-key" else 401)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def test_the_manuals_five_commands_go_from_an_api_to_a_compiled_paper(cli, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Service)
    server.polls = {}
    threading.Thread(target=server.serve_forever, daemon=True).start()
    of_service = {"VIDEO_API": f"http://127.0.0.1:{server.server_port}", "VIDEO_API_KEY": "the-right-key"}
    for name, value in (of_service | {"VIDEO_API_POLL": "0.01", "no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    shutil.copy(ROOT / "examples" / "hosted.py", "hosted.py")
    *ours, latex = map(shlex.split, re.findall(r"(?m)^\$ (.*)", (ROOT / "docs" / "hosted.md").read_text()))
    for _, *arguments in ours:
        assert (done := cli(*arguments)).status == 0, done.err
    server.shutdown()
    assert (len(ours), len(server.polls)) == (4, 12)
    assert (
        r"{first} & $\mathbf{100.0}$ & $100.0$ \\" + "\n" + r"{second} & $50.0$ & $100.0$ \\"
        in Path("table.tex").read_text()
    )
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    subprocess.run(latex, check=True, stdin=subprocess.DEVNULL, capture_output=True)
    assert Path("paper.pdf").stat().st_size > Path("figure.pdf").stat().st_size
