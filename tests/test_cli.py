import json
import re
import subprocess
import sys
from pathlib import Path

import forked
import pytest

from framewalk.cli import app
from framewalk.demo import run_demo
from framewalk.storage.results import load_results
from framewalk.storage.runs import Run
from framewalk.video import VideoFile

COMMANDS = [command.name or command.callback.__name__ for command in app.registered_commands]
COMMANDS += ["nav", "nav score", "nav generate"]
LEVELS = Path("data/train/maze/1/easy")
STATE = LEVELS / "states/easy_0001.json"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_an_example(cli, command):
    assert f"Example: framewalk {command}" in cli(*command.split(), "--help").out


def test_generating_and_scoring_never_load_torch(tmp_path):
    for arguments in (
        ["--help"],
        ["generate", "--count", "1", "--out", "data"],
        ["verify", LEVELS / "videos/easy_0001_0.mp4", "--state", STATE],
        ["score", "data", LEVELS / "videos", "--out", "scores"],
    ):
        command = [sys.executable, "-X", "importtime", "-m", "framewalk", *arguments]
        imported = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
        assert re.search(r"\| +typer\n", imported)
        assert not re.search(r"\| +torch\n", imported)


def test_verify_gives_a_verdict_for_a_right_and_a_wrong_video(cli):
    cli("generate", "--game", "maze", "--difficulty", "easy", "--count", 2, "--seed", 0, "--out", "data")
    right = cli("verify", LEVELS / "videos/easy_0001_0.mp4", "--state", STATE, "--json").json()
    assert (right["solved"], right["exact"], right["step_deviation"], right["violations"]) == (True, True, 0, [])
    assert right["reward"] == pytest.approx(1, abs=0.01)
    wrong = cli("verify", LEVELS / "videos/easy_0002_0.mp4", "--state", STATE, "--json").json()
    assert [(v["kind"], v["frame"]) for v in wrong["violations"]] == [("wrong_first_frame", 0)]
    assert "Solved by an optimal route" in cli("verify", LEVELS / "videos/easy_0001_0.mp4", "--state", STATE).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("generate --game mase --out d", "Did you mean 'maze'"),
        ("generate --difficulty tough --out d", "Choose from: easy, hard, medium"),
        ("generate --size 8 --out d", "odd"),
        ("generate --difficulty hard --frames 5 --out d", "do not fit 5 frames"),
        ("verify a.mp4 --state a.json", "a.json: no such file"),
        ("sft smoke-sf", "Did you mean 'smoke-sft'"),
        ("sft smoke-sft data.width=40", "cannot take 40x42"),
        ("rl smoke-rl reward.name=nowhere:Reward", "Cannot import"),
        ("rl smoke-rl rollout.group_size=1", "nothing to compare"),
        ("rl smoke-rl rollout.noise_level=0", "stochastic steps"),
        ("rl smoke-rl reward.name=os:system", "must have a method"),
        ("rl smoke-rl device=abacus", "not available"),
        ("eval nowhere", "no model here"),
        ("eval nowhere --best-of 1,x", "--best-of"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(cli, arguments, message):
    assert message in cli(*arguments.split()).refusal()
    assert not list(Path().iterdir())


def test_default_folders_are_numbered_and_the_last_is_resumed(cli):
    folders = [cli("sft", "smoke-sft", "steps=1", "--json").json()["out"] for _ in range(2)]
    assert folders == ["runs/smoke-sft", "runs/smoke-sft-2"]
    assert cli("sft", "smoke-sft", "steps=2", "--resume", "--json").json()["out"] == folders[1]
    assert [len(Run(Path(folder)).metrics()) for folder in folders] == [1, 2]


def test_rl_takes_a_reward_of_the_user(cli, sft_run):
    Path("my_reward.py").write_text(
        "class Brightness:\n"
        "    def __init__(self, scale): self.scale = scale\n"
        "    def __call__(self, videos, task):\n"
        "        print('chatter')\n"
        "        return [self.scale * video.mean() for video in videos]\n"
    )
    reward = ("reward.name=my_reward:Brightness", "reward.options.scale=-1")
    out = cli("rl", "smoke-rl", f"init={sft_run}", "steps=2", *reward, "--json").json()["out"]
    assert all(-255 < row["reward"] < -10 for row in Run(Path(out)).metrics())
    assert "options" in cli("rl", "smoke-rl", reward[0]).refusal()


def test_eval_scores_held_out_levels_repeatably(cli, sft_run):
    arguments = ("eval", sft_run, "--levels", 5, "--best-of", "1,2", "sampler.steps=2", "--json")
    result = cli(*arguments, "--out", "scored").json()
    assert (result["levels"], result["videos"], list(result["best_of"])) == (5, 10, ["1", "2"])
    assert result["settings"]["sampler"]["steps"] == 2
    assert cli(*arguments).json() == result
    assert Path("scored/report.html").read_text().count("<video") == 5


def test_sample_writes_a_video_and_judges_it_when_it_has_the_level(cli, sft_run):
    cli("generate", "--count", 1, "--out", "data")
    judged = cli("sample", sft_run, "--state", STATE, "--best-of", 3, "--json").json()
    assert (judged["video"], judged["tries"], judged["verdict"]["solved"]) == ("sample.mp4", 3, False)
    unjudged = cli("sample", sft_run, "--image", LEVELS / "images/easy_0001.png", "--json").json()
    assert (unjudged["video"], unjudged["verdict"]) == ("sample-2.mp4", None)
    assert len(list(VideoFile("sample-2.mp4"))) == 13


def test_the_demo_runs_its_three_arms_on_equal_terms(tmp_path, monkeypatch, small_videos):
    monkeypatch.setattr("multiprocessing.get_context", lambda _: forked.context())
    out = tmp_path / "<b>demo"
    run_demo(out, seed=0, recipes=("smoke-sft", "smoke-rl"), test_levels=6)
    summary = json.loads((out / "summary.json").read_text())
    assert summary["levels"] == summary["rl"]["levels"] == 6
    control = Run(out / "sft-control").metrics()
    assert control[:20] == Run(out / "sft").metrics()
    overshoot = summary["sft-control"]["cpu_seconds"] - summary["rl"]["cpu_seconds"]
    assert -1e-9 <= overshoot <= control[-1]["cpu_seconds"]
    results = [load_results(Run(out).results_file(arm)) for arm in ("sft", "sft-control", "rl")]
    assert len({tuple(outcome.level for outcome in result.outcomes) for result in results}) == 1
    page = (out / "report.html").read_text()
    assert page.count('<video src="data:video/webm') == 18
    assert "stop short" in page
    assert not re.search(r'(src|href)="(?!data:|#)', page)
