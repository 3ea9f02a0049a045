"""framewalk from Python."""

import json
import os
import signal
import threading
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from helpers import redness, untimed_metrics, weights
from PIL import Image

import framewalk
from framewalk import FramewalkError, verify_video, verify_videos
from framewalk.video import read_image

TASKS = framewalk.generate_levels("maze", count=2, seed=0, width=70, frames=25)
SOLVED = np.stack([list(task.solutions[0]) for task in TASKS])
VIDEOS = np.stack([SOLVED[0], SOLVED[0, :1].repeat(25, axis=0), SOLVED[1]])
"""A solution, a still, and another level's solution."""
OWNERS = [TASKS[0], TASKS[0], TASKS[1]]


def test_every_public_name_exists():
    assert all(getattr(framewalk, name) for name in framewalk.__all__)
    assert not hasattr(framewalk, "verify_vidoes")


@pytest.mark.parametrize(
    ("convert", "options"),
    [
        (lambda x: x.numpy(), {}),
        (lambda x: x, {}),
        (lambda x: x.permute(0, 1, 4, 2, 3) / 255, {}),
        (lambda x: (x.permute(0, 4, 1, 2, 3) / 255).bfloat16().requires_grad_(), {}),
        (lambda x: (x.permute(0, 4, 1, 2, 3) / 127.5 - 1).half(), {"value_range": (-1, 1)}),
        (lambda x: x.double().numpy(), {"value_range": (0, 255), "layout": "b t h w c"}),
        (lambda x: list(x.permute(0, 1, 4, 2, 3) / 255), {}),
        (lambda x: [[Image.fromarray(frame) for frame in video] for video in x.numpy()], {}),
    ],
    ids=["numpy", "uint8", "BTCHW", "bf16", "signed", "doubles", "list", "pillow"],
)
def test_a_batch_in_any_form_gets_the_verdicts_of_its_videos(convert, options):
    verdicts = verify_videos(convert(torch.from_numpy(VIDEOS)), OWNERS, **options)
    alone = [verify_video(video, task.level, task.image) for video, task in zip(VIDEOS, OWNERS, strict=True)]
    assert [verdict.exact for verdict in verdicts] == [True, False, True]
    assert [verdict.reward for verdict in verdicts] == pytest.approx([verdict.reward for verdict in alone], abs=0.005)


def test_a_state_is_a_path_a_dict_a_level_or_a_task_and_one_may_stand_for_all(cli):
    cli("generate", "--count", 2, "--width", 70, "--frames", 25, "--out", "data")
    files, states = sorted(Path().rglob("*.mp4")), sorted(Path().rglob("states/*.json"))
    pictures = torch.from_numpy(SOLVED[:, 0]).permute(0, 3, 1, 2) / 255

    def solved(*arguments):
        return [verdict.solved for verdict in verify_videos(*arguments)]

    assert solved(files, states) == solved(SOLVED, list(map(str, states))) == [True, True]
    assert solved(SOLVED, [json.loads(state.read_text()) for state in states], pictures) == [True, True]
    assert solved(SOLVED, [task.level for task in TASKS], sorted(Path().rglob("*.png"))) == [True, True]
    assert solved(SOLVED, states[1]) == solved(SOLVED, TASKS[1].level, pictures[1]) == [False, True]
    assert solved(SOLVED, TASKS[0].level, pictures.flip(0)) == [False, False]
    assert solved([], []) == []


def test_a_shape_that_could_be_two_layouts_is_settled_by_its_name():
    three_frames = VIDEOS[1:2, :3].transpose(0, 4, 1, 2, 3)
    with pytest.raises(FramewalkError, match=r"could be \(T, C, H, W\) or \(C, T, H, W\).*layout="):
        verify_videos(three_frames, TASKS[0])
    assert verify_videos(three_frames, TASKS[0], layout="BCTHW")[0].violations == ()
    assert verify_videos(three_frames, TASKS[0], layout="BTCHW")[0].violations


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ((SOLVED[0], TASKS[0]), {}, "no batch"),
        ((SOLVED / 127.5 - 1, TASKS), {}, r"videos\[0\].*value_range"),
        ((SOLVED.astype(float), TASKS), {}, "value_range"),
        ((SOLVED * np.nan, TASKS), {}, "NaN"),
        ((SOLVED.astype(np.int64), TASKS), {}, "int64"),
        ((SOLVED[..., :2], TASKS), {}, "C = 3 colours"),
        ((VIDEOS, TASKS), {}, "3 videos and 2 states"),
        ((SOLVED, [TASKS[0], 7]), {}, r"states\[1\]: it is 7"),
        ((SOLVED, TASKS[0].level), {}, "Pass images="),
        ((SOLVED, {"grid": []}), {}, "game_type"),
        ((["nowhere.mp4"], TASKS[0]), {}, "nowhere.mp4: no such file"),
        ((SOLVED, TASKS), {"layout": "BHWCT"}, "Choose from"),
        ((SOLVED, TASKS), {"value_range": (1, 0)}, "black and white"),
    ],
)
def test_a_batch_that_would_be_misread_is_refused(arguments, options, cause):
    with pytest.raises(FramewalkError, match=cause):
        verify_videos(*arguments, **options)


@pytest.mark.parametrize("game", ["maze", "sokoban"])
def test_generated_levels_are_those_that_the_command_writes(cli, game):
    cli("generate", "--game", game, "--count", 2, "--seed", 3, "--split", "eval", "--skin", 2, "--out", "data")
    for task in framewalk.generate_levels(game, count=2, seed=3, split="eval", skin=2):
        *folders, name = task.key.split("/")
        level = framewalk.load_level(Path("data", *folders, "easy/states", f"{name}.json"))
        assert level.layout == task.level.layout
        assert np.array_equal(read_image(level.image_path), task.image)


def test_python_and_the_command_line_train_and_score_alike(cli, sft_run):
    command = "rl", "smoke-rl", f"init={sft_run}", "steps=2", "rollout.steps=4", "reward.name=helpers:redness"
    cli(*command, "out=shell", "--json").json()
    scale = 1

    def closure(videos, task):
        return scale * torch.tensor(redness(videos), dtype=torch.float64)

    overrides = {"init": sft_run, "steps": np.int64(2), "rollout": {"steps": 4}}
    run = framewalk.train("smoke-rl", out="python", overrides=overrides, reward=closure)
    assert weights(run.path) == weights(Path("shell"))
    assert untimed_metrics(run.path) == untimed_metrics(Path("shell"))
    results = framewalk.evaluate(framewalk.load_model(run), levels=3, best_of=2, reward=closure)
    printed = cli("eval", "shell", "--levels", 3, "--best-of", 2, "--json").json()
    assert results.summary.model_dump(mode="json") | {"settings": printed["settings"]} == printed


def test_a_run_with_a_function_is_scored_by_the_verifier_and_asks_for_the_function_to_resume(cli):
    run = framewalk.train({"extends": "smoke-rl", "steps": 1}, reward=lambda videos, _: redness(videos))
    assert 0 <= cli("eval", run, "--levels", 1, "--json").json()["reward"] <= 1
    assert "Pass it again" in cli("rl", run.path / "recipe.yaml", "steps=2", "--resume").refusal()


def test_a_model_samples_and_is_scored_on_the_callers_tasks(cli, sft_run, capsys):
    model = framewalk.load_model(sft_run, {"sampler.steps": 2})
    tasks = framewalk.generate_levels(count=3, split="eval", frames=13)
    frames = model.sample(tasks[0])
    assert (frames.shape, frames.dtype) == ((13, 42, 42, 3), np.uint8)
    assert np.array_equal(frames, model.sample(replace(tasks[0], image=Image.fromarray(tasks[0].image))))
    assert not np.array_equal(frames, model.sample(tasks[0], seed=1))
    results = framewalk.evaluate(model, tasks, out="scores")
    assert [outcome.level for outcome in results.outcomes] == [task.key for task in tasks]
    assert results.settings["sampler"]["steps"] == 2
    assert Path("scores/report.html").read_text().count("<video") == 3
    with pytest.raises(FramewalkError, match="it was begun with"):
        framewalk.evaluate(model, framewalk.generate_levels(count=3, seed=1, split="eval", frames=13), out="scores")
    assert "may have seen them" not in capsys.readouterr().err
    framewalk.evaluate(model, framewalk.generate_levels(count=1, frames=13))
    assert "may have seen them" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda _: framewalk.generate_levels("mase"), "Did you mean 'maze'"),
        (lambda _: framewalk.generate_levels(count=0), "count is 0"),
        (lambda _: framewalk.train("smoke-rl", overrides={"rollout.levles": 2}), "Did you mean 'rollout.levels'"),
        (lambda _: framewalk.train("smoke-rl", overrides={"seed": object()}), "cannot hold"),
        (lambda _: framewalk.train("smoke-rl", reward=lambda videos: 0), r"reward\(videos, task\)"),
        (lambda _: framewalk.train({"steps": 1}), "Pass kind="),
        (lambda _: framewalk.load_model("nowhere"), "no model here"),
        (lambda run: framewalk.evaluate(run), "not a loaded model"),
        (lambda run: framewalk.evaluate(framewalk.load_model(run), []), "no tasks"),
        (lambda run: framewalk.evaluate(framewalk.load_model(run), TASKS * 2), "2 tasks have the key"),
        (lambda run: framewalk.load_model(run).sample("a maze"), "not a task"),
        (lambda run: framewalk.load_model(run).sample(framewalk.Task("text", "a maze")), "first picture"),
    ],
)
def test_a_mistake_is_an_exception_and_writes_nothing(cli, sft_run, call, cause):
    with pytest.raises(FramewalkError, match=cause):
        call(sft_run)
    assert not list(Path().iterdir())


def process_settings():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    random_states = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()  # noqa: NPY002
    return handlers, random_states, torch.get_num_threads(), cv2.getNumThreads(), dict(os.environ)


def test_library_calls_leave_the_process_as_it_was(cli, sft_run, capsys):
    before, threads_inside = process_settings(), set()

    def reward(videos, task):
        threads_inside.add(torch.get_num_threads())
        return redness(videos)

    threads = torch.get_num_threads() + 1
    run = framewalk.train("smoke-rl", "run", {"steps": 1, "threads": threads}, reward=reward)
    framewalk.evaluate(framewalk.load_model(run), levels=1)
    verify_videos(SOLVED, TASKS)
    assert threads_inside == {threads}
    assert process_settings() == before
    assert capsys.readouterr().out == ""


def test_an_interrupt_saves_the_step_and_reaches_the_caller(cli):
    def reward(videos, task):
        if task.key.endswith("5"):  # in the third step
            signal.raise_signal(signal.SIGINT)
        return redness(videos)

    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt, match="Saved step 3"):
        framewalk.train("smoke-rl", "run", reward=reward)
    assert Path("run/checkpoints/step-00000003").is_dir()
    assert signal.getsignal(signal.SIGINT) is handler


def test_training_runs_outside_the_main_thread(cli):
    thread = threading.Thread(target=framewalk.train, args=("smoke-sft", "run", ["steps=1"]))
    thread.start()
    thread.join()
    assert Path("run/model").is_dir()
