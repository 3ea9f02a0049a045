"""A run holds all that it needs, notices what changed under it, and survives its reward."""

import json
import math
import re
import shutil
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import redness, smoke, tiny, untimed_metrics, weights
from safetensors.torch import load_file, save_file

import framewalk
from framewalk import FramewalkError, Score
from framewalk.puzzles import animation
from framewalk.storage.migrations import recipe_of
from framewalk.storage.runs import Run
from framewalk.training.optimizer.optimizer import Optimizer
from framewalk.training.registry import load_recipe
from framewalk.training.sft import SftRecipe
from framewalk.training.train import train
from framewalk.video import VideoFile, write_image

pytestmark = pytest.mark.usefixtures("small_videos")


def test_rl_draws_other_levels_than_the_demonstrations(cli):
    drawn = []

    def reward(videos, task):
        drawn.append(task.level.to_state())
        return redness(videos)

    size = {"data": {"size": 11, "width": 66, "height": 66, "frames": 49}, "demonstrations.count": 8}
    framewalk.train("smoke-rl", "run", size | {"steps": 2, "validation": {"levels": 1, "every": 0}}, reward=reward)
    shown = [task.level.to_state() for task in framewalk.generate_levels("maze", 8, size=11, frames=49)]
    assert len(drawn) == 2 * 2 + 1
    assert not [state for state in drawn if state in shown]


@pytest.mark.parametrize("start", ["", "best", "checkpoints/step-15"])
def test_a_run_resumes_after_its_init_is_deleted(cli, sft_run, start):
    shutil.copytree(sft_run, "sft")
    command = "rl", "nano-rl", f"init={Path('sft', start)}", "rollout.levels=1", "validation.levels=1", "--json"
    command += ("threads=1", "reward.name=helpers:redness")
    cli(*command, "steps=3", "out=whole").json()
    cli(*command, "steps=1", "out=run").json()
    shutil.rmtree("sft")
    cli(*command, "steps=2", "out=run", "--resume").json()
    cli("rl", "run/recipe.yaml", "steps=3", "--resume", "--json").json()
    assert weights(Path("run")) == weights(Path("whole"))


def test_a_wan_run_resumes_after_the_lora_that_it_began_from_is_deleted(cli, ti2v):
    cli("sft", "wan22-5b-sft", *tiny(ti2v, "steps=1", "batch_size=1"), "out=first", "--json").json()
    cli("export", "first", "--out", "lora.safetensors", "--json").json()
    command = (
        "sft",
        "wan22-5b-sft",
        *tiny(ti2v, "batch_size=1"),
        "init=lora.safetensors",
        "epochs=null",
        "out=run",
        "--json",
    )
    cli(*command, "steps=1").json()
    Path("lora.safetensors").unlink()
    cli(*command, "steps=2", "--resume").json()
    assert [row["step"] for row in Run(Path("run")).metrics()] == [1, 2]


@pytest.mark.parametrize("changed", ["images/*.png", "states/*.json", "videos/*.mp4"])
def test_changed_data_is_noticed_although_no_size_has_changed(cli, changed):
    cli("generate", "--count", 3, "--width", 42, "--frames", 13, "--out", "data")
    command = "sft", "smoke-sft", "data.path=data", "out=run", "--json"
    cli(*command, "steps=1").json()
    file = min(Path("data/train/maze/1/easy").glob(changed))
    before = file.read_bytes()
    harmless = {".json": before.replace(b" ", b"\t", 1), ".mp4": before.replace(b"VideoHandler", b"videohandler")}
    file.write_bytes(harmless.get(file.suffix, before[:-1] + b"\0"))
    assert "its data has changed" in cli(*command, "steps=2", "--resume").refusal()
    file.write_bytes(before)
    cli(*command, "steps=2", "--resume").json()


def test_a_checkpoint_is_the_model_of_its_step(cli, sft_run):
    cli("sft", "smoke-sft", "steps=15", "out=short", "--json").json()
    names = sft_run / "checkpoints/step-00000015", sft_run / "checkpoints/step-15", "short", sft_run
    *same, later = (
        cli("eval", name, "reward.name=helpers:redness", "--levels", 2, "--json").json()["reward"] for name in names
    )
    assert same == [same[0]] * 3
    assert later != same[0]
    checkpoint, finished = (cli("sample", name, "--json").json()["video"] for name in names[1:3])
    assert np.array_equal(list(VideoFile(checkpoint)), list(VideoFile(finished)))
    assert "Name one of step-00000020, step-00000015" in cli("eval", sft_run / "checkpoints/step-5").refusal()


def test_a_checkpoint_that_is_damaged_or_alone_is_refused(cli, sft_run):
    shutil.copytree(sft_run, "run")
    Path("run/checkpoints/step-00000015/state.safetensors").write_bytes(b"half")
    assert "damaged" in cli("eval", "run/checkpoints/step-15").refusal()
    shutil.rmtree("run/start")
    assert "needs the start/ folder" in cli("eval", "run/checkpoints/step-00000020").refusal()


def test_a_checkpoint_exports_the_lora_of_its_step(cli, ti2v):
    command = "sft", "wan22-5b-sft", *tiny(ti2v, "checkpoint_every=1", "epochs=null", "batch_size=1"), "--json"
    cli(*command, "steps=2", "out=long").json()
    cli(*command, "steps=1", "out=short").json()
    names = "long/checkpoints/step-1", "short", "long"
    checkpoint, short, long = (load_file(cli("export", name, "--json").json()["file"]) for name in names)
    torch.testing.assert_close(checkpoint, short, atol=0, rtol=0)
    assert not all(torch.equal(checkpoint[name], long[name]) for name in long)


@pytest.mark.parametrize(
    ("stage", "cause"),
    [
        ("{size: 21, frames: 241}", "Raise data.width"),
        ("{size: 21, width: 126, height: 126}", "do not fit 13 frames"),
        ("{width: 40}", "cannot take 40x42"),
        ("{path: prompts.txt}", "first picture"),
        ("{path: nowhere}", "no such file"),
    ],
)
@pytest.mark.parametrize("command", ["rl", "plan"])
def test_a_later_stage_is_checked_before_anything_is_written(cli, command, stage, cause):
    Path("prompts.txt").write_text("a maze\n")
    assert cause in cli(command, "smoke-rl", f"curriculum={{patience: 1, stages: [{stage}]}}").refusal()
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("overrides", "idle"),
    [
        ("objective.name=self-imitation rollout.group_size=1 curriculum.revisit=0.5", "curriculum.revisit"),
        ("curriculum.revisit=0.4", "curriculum.revisit"),
        ("curriculum.revisit=0.5", None),
        ("judge.name=simulated curriculum.stages=[{skin:'2'}]", "curriculum.promote_at"),
        ("judge.name=simulated curriculum={patience:2,promote_at:0.5,stages:[{skin:'2'}]}", "curriculum.promote_at"),
        ("judge.name=simulated curriculum={patience:2,stages:[{skin:'2'}]}", None),
        ("judge.name=simulated preferences.weight=0.5 curriculum.stages=[{skin:'2'}]", None),
        ("curriculum.patience=3", "curriculum.patience"),
        ("epochs=2", "epochs"),
        ("judge.name=simulated preferences={method:pointwise,walk:{solver:iteration}}", "preferences.walk"),
        ("judge.name=simulated preferences.walk.solver=iteration", None),
        ("reward.name=helpers:redness reward.weights.preset=paper", "reward.weights"),
        ("reward.weights.preset=paper", None),
    ],
)
def test_a_setting_with_no_effect_is_named(cli, overrides, idle):
    as_yaml = [text if "helpers" in text else text.replace(":", ": ") for text in overrides.split()]
    notes = cli("plan", "smoke-rl", *as_yaml, "--json").json()["notes"]
    assert [note.partition(" has no effect, as ")[0] for note in notes if "--probe" not in note] == (
        [idle] if idle else []
    )


def test_training_warns_of_such_a_setting_too(cli):
    assert "Warning: curriculum.patience has no effect" in cli("rl", "smoke-rl", "steps=1", "curriculum.patience=3").err


def test_on_puzzles_the_verifier_picks_the_best_model_whatever_the_reward(cli, sft_run):
    settings = {"init": sft_run, "steps": 2, "validation.every": 1}
    calls = iter(range(10**6))
    run = framewalk.train("smoke-rl", "run", settings, reward=lambda videos, _: [-next(calls) for _ in videos])
    best = json.loads(Path("run/best/validation.json").read_text())
    assert (best["measure"], best["score"], best["step"]) == ("exact", run.results.summary.exact, 2)
    assert run.metrics[0]["validation/reward"] > run.metrics[1]["validation/reward"]


def test_best_of_is_reported_under_a_reward_of_the_users_own(cli, sft_run):
    command = "eval", sft_run, "reward.name=helpers:redness", "--levels", 2, "--best-of", "1,3"
    summary = cli(*command, "--out", "eval", "--json").json()
    outcomes = json.loads(Path("eval/samples/final/results.json").read_text())["outcomes"]
    rewards = np.reshape([outcome["reward"] for outcome in outcomes], (2, 3))
    assert summary["best_of"]["1"] == pytest.approx({"exact": 0, "solved": 0, "reward": rewards.mean()})
    assert summary["best_of"]["3"]["reward"] == pytest.approx(rewards.max(axis=1).mean())
    assert "Best of 3: exact 0.0%, solved 0.0%, reward" in cli(*command).out


def test_best_of_keeps_the_best_rewarded_video_of_a_task_without_a_level(cli, sft_run):
    [maze] = framewalk.generate_levels(count=1, width=42)
    task = framewalk.Task("plain", "", maze.image)
    model = framewalk.load_model(sft_run, {"reward.name": "helpers:redness"})
    rewards = redness([model.sample(task, best_of=k) for k in range(1, 9)])
    assert rewards == sorted(rewards)
    assert rewards[0] < rewards[-1]
    with pytest.raises(FramewalkError, match="needs a way to choose"):
        framewalk.load_model(sft_run).sample(task, best_of=2)


def test_parts_of_any_type_are_logged_or_left_out(cli, sft_run, capsys):
    parts = {"numpy": np.float32(0.5), "torch": torch.tensor(2), "truth": np.True_, "nan": math.nan, "why": "a wall"}

    def reward(videos, task):
        return [Score(np.float32(value), parts) for value in redness(videos)]

    run = framewalk.train("smoke-rl", "run", {"init": sft_run, "steps": 1}, reward=reward)
    logged = {key: value for key, value in run.metrics[0].items() if key.startswith("reward/")}
    assert logged == {"reward/numpy": 0.5, "reward/torch": 2, "reward/truth": 1}
    assert run.results.summary.parts == {"numpy": 0.5, "torch": 2, "truth": 1}
    warnings = capsys.readouterr().err
    assert (warnings.count("the part 'nan'"), warnings.count("the part 'why'")) == (1, 1)


@pytest.mark.parametrize(
    ("sound_calls", "failure", "error"),
    [
        (6, lambda: math.nan, FramewalkError),
        (6, lambda: 1 / 0, ZeroDivisionError),
        (8, lambda: math.inf, FramewalkError),
    ],
    ids=["nan", "crash", "in validation"],
)
def test_a_reward_that_fails_loses_no_finished_step(cli, sound_calls, failure, error):
    settings, calls = {"steps": 5, "checkpoint_every": 100, "validation.levels": 1}, iter(range(1000))

    def reward(videos, task):
        return redness(videos) if next(calls) < sound_calls else [failure() for _ in videos]

    with pytest.raises(error):
        framewalk.train("smoke-rl", "run", settings, reward=reward)
    assert [path.name for path in Path("run/checkpoints").iterdir()] == [f"step-{sound_calls // 2:08d}"]
    sound_calls = 1000
    framewalk.train("smoke-rl", "run", settings, reward=reward, resume=True)
    framewalk.train("smoke-rl", "whole", settings, reward=reward)
    assert weights(Path("run")) == weights(Path("whole"))
    assert [row["reward"] for row in untimed_metrics(Path("run"))] == [
        r["reward"] for r in Run(Path("whole")).metrics()
    ]


@pytest.mark.parametrize(("row", "cause"), [({"version": 2}, "Upgrade framewalk"), ({}, "no format version")])
def test_metrics_of_another_version_are_refused_and_kept(cli, sft_run, row, cause):
    file = Run(Path(shutil.copytree(sft_run, "run"))).metrics_file
    file.write_text(text := file.read_text() + json.dumps(row | {"step": 21}) + "\n")
    assert cause in cli("report", "run").refusal()
    assert cause in cli("sft", "smoke-sft", "steps=22", "out=run", "--resume").refusal()
    assert file.read_text() == text


def test_checkpoints_and_validations_come_at_their_steps(cli, sft_run):
    settings = {"init": sft_run, "steps": 7, "checkpoint_every": 3, "keep_checkpoints": 9, "demonstrations.count": 8}
    run = Run(framewalk.train("smoke-sft", "run", settings | {"validation": {"levels": 1, "every": 2}}).path)
    assert sorted(int(path.name[5:]) for path in run.checkpoints.iterdir()) == [3, 6, 7]
    assert [row["step"] for row in run.metrics() if "validation/score" in row] == [2, 4, 6]
    assert sorted(path.name for path in run.samples.iterdir()) == ["final", "history", "latest", "start"]
    assert json.loads((run.best / "validation.json").read_text())["step"] == 7  # of equal scores, the later
    assert run.report.is_file()


def test_a_step_that_fails_after_its_first_update_is_not_saved(cli, monkeypatch):
    update = Optimizer.step
    monkeypatch.setattr(Optimizer, "step", lambda self: update(self) if self.updates < 3 else 1 / 0)
    with pytest.raises(ZeroDivisionError):
        framewalk.train("smoke-rl", "run", {"update.passes": 2}, reward=redness)
    assert len(Run(Path("run")).metrics()) == 1
    assert not Path("run/checkpoints").exists()


def test_a_second_interrupt_stops_at_once(cli):
    def reward(videos, task):
        signal.raise_signal(signal.SIGINT)
        return redness(videos)

    with pytest.raises(KeyboardInterrupt):
        framewalk.train("smoke-rl", "run", reward=reward)
    assert Run(Path("run")).metrics() == []


def test_a_stage_of_files_is_named_with_its_fault_and_warns_of_long_routes(cli):
    cli("generate", "--count", 3, "--size", 11, "--width", 66, "--out", "data")
    stage = "curriculum.stages=[{path: data, width: 66, height: 66}]"
    warning = re.search(r"Warning: (\d) of 3 routes are too long for 13 frames", cli("plan", "smoke-rl", stage).err)
    levels = [framewalk.load_level(state) for state in Path("data").rglob("states/*.json")]
    assert int(warning[1]) == sum(not animation.fits(level.shortest, 13, None) for level in levels)
    max(Path("data").rglob("*.png")).write_bytes(b"no picture")
    assert "Error: curriculum.stages.0: " in cli("plan", "smoke-rl", stage).refusal()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("sft smoke-sft trackers=[wandb]", "wandb is not installed"),
        ("sft smoke-sft data.size=21 data.frames=241", "Raise data.width"),
        ("plan smoke-sft reward.name=puzzel", "Did you mean 'puzzle'"),
        ("rl smoke-rl objective.name=test_runs:WithoutNeeds", "must have `needs`"),
        ("rl smoke-rl data.path=pictures.csv judge.name=simulated", "has no level"),
        ("rl smoke-rl data.path=pictures.csv judge.name=helpers:Redder", "no videos to imitate"),
        ("rl smoke-rl data.path=pictures.csv judge.name=helpers:Redder init=SFT anchor.weight=1", "no videos to"),
    ],
)
def test_what_would_fail_later_is_refused_before_a_folder_is_made(cli, sft_run, monkeypatch, command, cause):
    monkeypatch.setitem(sys.modules, "wandb", None)
    write_image(Path("picture.png"), np.zeros((42, 42, 3), np.uint8))
    Path("pictures.csv").write_text("prompt,image\na cat,picture.png\n")
    assert cause in cli(*command.replace("SFT", str(sft_run)).split()).refusal()
    assert not Path("runs").exists()


class WithoutNeeds:
    def terms(self, batch):
        yield from ()


@pytest.mark.parametrize("resume", [(), ("--resume",)])
def test_a_lora_that_does_not_fit_is_refused_before_a_folder_is_made(cli, ti2v, resume):
    factors = {"lora_A": torch.zeros(4, 7), "lora_B": torch.zeros(7, 4)}
    save_file({f"transformer.blocks.0.attn1.to_q.{name}.weight": own for name, own in factors.items()}, "a.safetensors")
    assert "Use the base model" in cli("sft", "wan22-5b-sft", *tiny(ti2v), "init=a.safetensors", *resume).refusal()
    assert not Path("runs").exists()


def test_rl_checks_its_tasks_true_videos_whatever_demonstrations_it_has_inherited(cli, sft_run):
    cli("generate", "--count", 2, "--width", 42, "--frames", 13, "--out", "data")
    command = "plan", "smoke-rl", f"init={sft_run}", "data.path=data", "demonstrations.stop_short=0.5"
    assert cli(*command).status == 0
    first, second = Path("data").rglob("*.mp4")
    videos = first.read_bytes(), second.read_bytes()
    second.write_bytes(videos[0])
    first.write_bytes(videos[1])
    assert "rejects 2 of 2" in cli(*command).refusal()


def test_a_later_run_keeps_the_demonstrations_of_its_start(cli):
    framewalk.train("smoke-sft", "first", {"seed": 5, "steps": 1, "demonstrations.count": 8})
    assert smoke("rl", "init=first", "seed=6").card.demonstrations.seed == 5


def test_the_stored_recipe_has_the_steps_that_were_taken(cli):
    run, recipe, asked, started = Run(Path("run")), smoke("sft"), [], time.process_time()
    train(recipe, run.path, keep_going=lambda cpu_seconds: asked.append(cpu_seconds) or len(asked) < 3)
    assert recipe_of(run)["steps"] == len(run.metrics()) == 2
    assert 0 == asked[0] < asked[-1] == pytest.approx(run.cpu_seconds())
    assert asked[-1] < time.process_time() - started
    train(recipe.model_copy(update={"steps": 3}), run.path, resume=True)
    assert recipe_of(run)["steps"] == 3
    with pytest.raises(FramewalkError, match=r"started with optimizer\.warmup=0\. "):
        train(smoke("sft", "optimizer.warmup=5"), run.path, resume=True)


def test_accelerates_fsdp_launcher_shards_the_model(monkeypatch):
    monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
    assert load_recipe(SftRecipe, "wan22-5b-sft").memory.shard
