"""The examples: a family and a kind from outside the package, and the verifier inside other trainers."""

import json
import re
import runpy
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from diffusers import UNet2DModel, WanImageToVideoPipeline
from helpers import redness
from safetensors.torch import load_file

import framewalk
from framewalk import FramewalkError
from framewalk.storage.runs import Run
from framewalk.video import read_image

ROOT = Path(__file__).parents[1]
UNET = ("model.name=examples.unet:UNet", "model.width=16", "model.layers=1")
COLOURS = ("data.kind=examples.colours:Colours", "data.path=colours", "data.held_out=3")


@pytest.fixture(autouse=True)
def examples(cli, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)


def test_a_third_family_is_trained_resumed_scored_and_planned(cli):
    cli("sft", "smoke-sft", *UNET, "out=sft", "--json").json()
    losses = [row["loss"] for row in Run(Path("sft")).metrics()]
    assert np.mean(losses[-5:]) < 0.8 * np.mean(losses[:5])

    rl = "rl", "nano-rl", "init=sft", "rollout.levels=2", "validation.levels=2", "reward.name=helpers:redness", "--json"
    cli(*rl, "steps=2", "out=whole").json()
    cli(*rl, "steps=1", "out=rl").json()
    cli(*rl, "steps=2", "out=rl", "--resume").json()
    start, resumed, whole = (
        load_file(f"{folder}/diffusion_pytorch_model.safetensors")
        for folder in ("sft/model", "rl/model", "whole/model")
    )
    torch.testing.assert_close(resumed, whole, atol=0, rtol=0)
    assert not torch.equal(start["conv_in.weight"], whole["conv_in.weight"])
    assert [row["replay_mismatch"] for row in Run(Path("rl")).metrics()] == [0, 0]

    final, checkpoint = (cli("eval", m, "--levels", 2, "--json").json() for m in ("rl", "rl/checkpoints/step-2"))
    assert final == checkpoint
    assert final["fidelity"] > 0.5

    planned = cli("plan", "nano-rl", "init=sft", "--probe", "--levels", 1, "--json").json()
    assert planned["parameters"]["all"] == UNet2DModel.from_pretrained("rl/model").num_parameters()
    outer_convolutions = 2 * 49 * 9 * 16 * 108 * (13 + 12)
    assert outer_convolutions < planned["flops"]["forward"] < 1.2 * outer_convolutions
    assert (planned["tokens"], planned["probe"]["round_trip_exact"]) == (12 * 49, 1)
    assert "no LoRA" in cli("export", "rl").refusal()


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ((*UNET, "data.frames=25"), "takes 13 frames"),
        ((*UNET, "model.widht=8"), "Did you mean 'width'"),
        ((*UNET, "data.from_text=true"), "generates from a first picture"),
        ((*UNET, "memory.dtype=bf16"), "`memory` has no effect"),
        (("model.name=examples.unet:Cells",), "subclass of framewalk.Family"),
        (("model.name=framewalk:Family",), "lacks the methods create, load"),
        (("model.name=unet",), "nano, wan, package.module:Name"),
        (("data.kind=examples.unet:UNet",), "subclass of framewalk.TaskKind"),
        (("data.kind=puzzle",), "Did you mean 'puzzles'"),
        (COLOURS[:1], "are not generated"),
        ((*COLOURS[:1], "data.path=."), "finds no tasks"),
    ],
)
def test_a_mistake_in_a_family_or_a_kind_is_named_before_anything_is_written(cli, overrides, cause):
    assert cause in cli("sft", "smoke-sft", *overrides).refusal()
    assert not Path("runs").exists()


def test_a_kind_brings_its_data_its_reward_and_its_measures(cli):
    from examples import colours

    colours.write_data(Path("colours"), count=4)
    cli("sft", "smoke-sft", *COLOURS, "steps=10", "out=sft", "--json").json()
    summary = cli("rl", "smoke-rl", "init=sft", "steps=4", "out=rl", "--json").json()["validation"]
    assert (summary["exact"], list(summary["measures"])) == (None, ["closeness", "flicker"])
    assert summary["reward"] == pytest.approx(summary["measures"]["closeness"])
    assert Run(Path("rl")).metrics()[-1]["validation/score"] == pytest.approx(summary["measures"]["closeness"])
    assert json.loads(Path("sft/best/validation.json").read_text())["measure"] == "closeness"
    page = Path("rl/report.html").read_text()
    assert re.search(r"Fade to \w+\. closeness 0\.\d+\. flicker", page)
    assert f"{summary['measures']['flicker']:.4f}" in page
    best_of = cli("eval", "sft", "--split", "validation", "--best-of", "1,4", "--json").json()["best_of"]
    assert best_of["1"]["closeness"] < best_of["4"]["closeness"]


@pytest.mark.parametrize(
    ("measures", "cause"), [("0.5", "dict of numbers"), ("{'a': float('nan')}", "NaN"), ("{'exact': 1}", "Rename it")]
)
def test_measures_that_could_not_be_stored_are_refused(sft_run, measures, cause):
    module = f"kind_{cause.split()[0]}"
    Path(f"{module}.py").write_text(
        f"import framewalk\nclass Kind(framewalk.TaskKind):\n    def measure(self, video, task): return {measures}\n"
    )
    task = framewalk.Task("task", "", np.zeros((42, 42, 3), np.uint8), kind=f"{module}:Kind")
    with pytest.raises(FramewalkError, match=cause):
        framewalk.evaluate(framewalk.load_model(sft_run), [task])


@pytest.mark.parametrize(
    ("needs", "cause"),
    [
        (["level"], "has no level"),
        ("picture", "has no first picture"),
        (("reference",), "has no reference video"),
        (["levels"], "lists some of level, picture, reference"),
    ],
)
def test_what_a_reward_needs_is_checked_before_a_model_is_loaded(needs, cause):
    def reward(videos, task):
        return redness(videos)

    reward.needs = needs
    Path("prompts.txt").write_text("a cat\na dog\n")
    recipe = {"extends": "wan22-5b-rl", "init": None, "data": {"path": "prompts.txt"}}
    with pytest.raises(FramewalkError, match=cause):
        framewalk.train(recipe, reward=reward)
    assert not Path("runs").exists()


def test_no_file_outside_models_names_a_family():
    package = Path(framewalk.__file__).parent
    naming = {file for file in package.rglob("*.py") if re.search(r"\b(Wan|Nano)Config\b", file.read_text())}
    assert {file.relative_to(package).parts[0] for file in naming} == {"models"}


def test_the_diffusers_loop_scores_a_stock_pipelines_videos(ti2v):
    from examples.diffusers_loop import sample_and_score

    [task] = framewalk.generate_levels(count=1, width=64)
    pipeline = WanImageToVideoPipeline.from_pretrained(ti2v)
    videos, rewards = sample_and_score(pipeline, task, 2, num_frames=9, num_inference_steps=2)
    assert videos.shape == (2, 9, 3, 64, 64)
    frames = (255 * videos).round().byte().permute(0, 1, 3, 4, 2).numpy()
    assert rewards.tolist() == pytest.approx([framewalk.verify_video(v, task.level, task.image).reward for v in frames])

    solution = pipeline.video_processor.preprocess_video([frame / 255 for frame in task.solutions[0]])
    output = SimpleNamespace(frames=pipeline.video_processor.postprocess_video(solution, output_type="pt"))
    assert sample_and_score(lambda *_, **__: output, task, 1)[1].item() > 0.99


def test_the_flow_factory_reward_scores_rows_of_its_own_dataset(monkeypatch):
    """Flow-Factory is not installed, so its two classes are stood in for. The call has its documented form."""
    stand_in = SimpleNamespace(PointwiseRewardModel=object, RewardModelOutput=SimpleNamespace)
    monkeypatch.setitem(sys.modules, "flow_factory.rewards", stand_in)
    example = runpy.run_path(shutil.copy(ROOT / "examples/flow_factory_reward.py", "."))
    example["write_dataset"](Path("dataset"), train=2, test=1, side=70, frames=25)
    rows = [json.loads(line) for line in Path("dataset/train.jsonl").read_text().splitlines()]
    tasks = framewalk.generate_levels(count=2, width=70, frames=25)

    def as_tensor(frames):
        return torch.from_numpy(np.stack(frames)).permute(0, 3, 1, 2) / 255

    samples = [(tasks[0], rows[0]), (tasks[0], rows[1]), (tasks[1], rows[1])]
    fields = {
        "video": [as_tensor(list(task.solutions[0])) for task, _ in samples],
        "condition_images": [as_tensor([read_image(Path("dataset/images", row["image"]))]) for _, row in samples],
        "metadata": [json.dumps({"state": row["state"]}) for _, row in samples],
    }
    reward = example["PuzzleReward"]()
    output = reward(**{name: fields[name] for name in reward.required_fields})
    assert output.extra_info["solved"] == [True, False, True]
    assert output.rewards.round().tolist() == [1, 0, 1]
