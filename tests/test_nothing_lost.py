"""Training, `eval` and `sample` replace only what they wrote, and reuse only what still holds."""

import shutil
import sys
from pathlib import Path

import pytest
from helpers import TINY_ROLLOUT, tiny

from framewalk.evaluation.video_model import choose_model
from framewalk.storage.runs import Run

SFT = "sft", "smoke-sft", "demonstrations.count=8", "validation={levels: 1, every: 1}", "checkpoint_every=1", "out=run"


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    "removed",
    [["checkpoints"], ["checkpoints", "metrics.jsonl"], ["checkpoints", "model"], ["start"]],
    ids=" and ".join,
)
def test_a_run_that_lacks_what_it_would_continue_from_is_left_as_it_is(cli, removed):
    cli(*SFT, "steps=3", "--json").json()
    for path in (Path("run", name) for name in removed):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    before = contents("run")
    assert "start a new run from its model" in cli(*SFT, "steps=4", "--resume").refusal()
    assert contents("run") == before


def test_a_finished_model_is_not_replaced_by_an_earlier_one(cli):
    cli(*SFT, "steps=3", "--json").json()
    shutil.rmtree("run/checkpoints/step-00000003")
    assert "already at step 3" in cli(*SFT, "steps=2", "--resume").refusal()


def test_a_users_files_in_a_run_outlast_pruning_and_new_models(cli):
    cli(*SFT, "steps=2", "--json").json()
    shutil.copytree("run/checkpoints/step-00000001", "run/checkpoints/step-00000001-keep")
    places = "model/notes.md", "model/plots/a.png", "best/notes.md", "checkpoints/step-00000001/why.txt"
    for name in (*places, "checkpoints/step-00000001.tar", "checkpoints/step-99.tar"):
        Path("run", name).parent.mkdir(exist_ok=True)
        Path("run", name).write_text("mine")
    kept = {file: data for file, data in contents("run").items() if data == b"mine" or "-keep" in str(file)}

    cli(*SFT, "steps=5", "--resume", "--json").json()
    assert kept.items() <= contents("run").items()
    assert [path.parent.name for path in sorted(Path("run").glob("checkpoints/step-????????/checkpoint.json"))] == [
        "step-00000004",
        "step-00000005",
    ]
    assert cli(*SFT, "steps=6", "--resume", "--json").json()


def test_sample_does_not_replace_a_file_of_a_run(cli, sft_run):
    shutil.copytree(sft_run, "run")
    video = next(Path("run").rglob("*.webm"))
    before = video.read_bytes()
    assert "never replaced" in cli("sample", "run", "--out", video).refusal()
    assert video.read_bytes() == before


@pytest.fixture
def plug_in(cli, monkeypatch):
    """Writes a reward, which the next command imports anew."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(**modules):
        for name, source in modules.items():
            Path(f"{name}.py").write_text(source)
        for name in ("edited_reward", "edited_helper"):
            monkeypatch.delitem(sys.modules, name, raising=False)

    yield write
    write()


REWARD = """
from pathlib import Path
from edited_helper import SCALE
def score(videos, task):
    if Path("stop").exists() and task.key.endswith("2"):
        raise KeyboardInterrupt
    with open("calls", "a") as calls:
        print(task.key, file=calls)
    return [SCALE * float(Path("value").read_text())] * len(videos)
"""


def test_eval_gives_the_score_of_a_plug_in_as_it_is_now(cli, plug_in, sft_run):
    command = "eval", sft_run, "reward.name=edited_reward:score", "--levels", 2, "--out", "eval", "--json"
    plug_in(edited_reward=REWARD, edited_helper="SCALE = 1")
    Path("value").write_text("2")
    assert cli(*command).json()["reward"] == 2
    Path("value").write_text("3")
    assert cli(*command).json()["reward"] == 3
    plug_in(edited_helper="SCALE = 10")
    assert cli(*command).json()["reward"] == 30
    assert Run(Path("eval/before-edit")).results_file("final").is_file()


@pytest.mark.parametrize(("scale", "calls"), [(1, 2), (5, 3)])
def test_a_stopped_eval_keeps_its_scores_unless_the_plug_in_was_edited(cli, plug_in, sft_run, scale, calls):
    command = "eval", sft_run, "reward.name=edited_reward:score", "--levels", 2, "--out", "eval", "--json"
    plug_in(edited_reward=REWARD, edited_helper="SCALE = 1")
    Path("value").write_text("1")
    Path("stop").touch()
    assert cli(*command).status
    Path("stop").unlink()
    plug_in(edited_helper=f"SCALE = {scale}")
    assert (cli(*command).json()["reward"], len(Path("calls").read_text().split())) == (scale, calls)


def test_a_model_keeps_its_memory_and_its_kind_of_answer_wherever_it_is_copied(cli, ti2v):
    settings = "init=null", "steps=1", "reward.name=helpers:redness", "reward.tolerances.answer=line", *TINY_ROLLOUT
    cli("rl", "wan22-5b-rl", *tiny(ti2v, *settings, "memory={offload: true, tiling: true}"), "out=run", "--json").json()
    shutil.copytree("run/model", "copy")
    for name in ("run", "run/checkpoints/step-1", "copy"):
        card = choose_model(name, None, [], "cpu").settings
        assert (card.memory.offload, card.memory.tiling, card.reward.tolerances.answer) == (True, True, "line")
    assert choose_model("copy", None, [], "cpu").load().policy.codec.vae.use_tiling
    assert not choose_model("copy", None, ["memory.tiling=false"], "cpu").load().policy.codec.vae.use_tiling
