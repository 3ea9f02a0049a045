"""What several test files share."""

import math
import os
import signal
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from hypothesis import strategies as st

from framewalk.flow.grpo import FlowGrpo
from framewalk.models.store import load_model, write_first_model
from framewalk.rewards import PuzzleReward, Score
from framewalk.storage.runs import Run
from framewalk.training.data import TrainingData
from framewalk.training.registry import load_recipe
from framewalk.training.rl.recipe import RlRecipe
from framewalk.training.setup import Setup
from framewalk.training.sft import SftRecipe

SCHEMAS = {"sft": SftRecipe, "rl": RlRecipe}


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=8,
)


def hub_model(name):
    """The folder of a public model, which is downloaded once. Without a network the test is skipped."""
    from huggingface_hub import snapshot_download

    try:
        return snapshot_download(name, allow_patterns=["*.json", "*.txt", "*.jinja", "model.safetensors"])
    except Exception as error:
        pytest.skip(f"{name} cannot be downloaded: {type(error).__name__}")


def smoke(kind, *overrides):
    return load_recipe(SCHEMAS[kind], f"smoke-{kind}", overrides)


def tiny(base, *more):
    """Overrides that shrink a built-in Wan recipe to a tiny pipeline, on generated mazes."""
    size = ["data.path=null", "data.width=32", "data.height=32", "data.frames=9", "demonstrations.count=4"]
    quick = ["sampler.steps=2", "steps=2", "validation.levels=2", "threads=1", "device=cpu"]
    return [f"model.base={base}", "model.lora.rank=4", *size, *quick, *more]


TINY_ROLLOUT = ("rollout.levels=2", "rollout.group_size=3", "rollout.steps=3", "update.min_spread=0")


def weights(path):
    return (path / "model" / "transformer.safetensors").read_bytes()


def untimed_metrics(path):
    return [{key: value for key, value in row.items() if "seconds" not in key} for row in Run(path).metrics()]


def redness(videos, task=None):
    return [float(video[1:, ..., 0].mean() - video[1:, ..., 2].mean()) for video in videos]


def verdict_then_redness(videos, task):
    """Random weights fail a level all alike, so the verifier alone would give RL nothing to learn from."""
    scores = PuzzleReward()(videos, task)
    return [Score(score.value + 1e-6 * red, score.parts) for score, red in zip(scores, redness(videos), strict=True)]


def redness_of_odd_levels(videos, task):
    """Every other group has no signal."""
    return redness(videos) if int(task.key[-1]) % 2 else [0.5] * len(videos)


def odd_levels_succeed(videos, task):
    return [Score(red, {"exact": int(task.key[-1]) % 2}) for red in redness(videos)]


def always_on_course(videos, task):
    return [Score(red, {"on_course": 1}) for red in redness(videos)]


def nan_on_the_sixth_level(videos, task):
    """With two levels a step, it fails in the third step, and of two ranks only on the second."""
    return [math.nan] * len(videos) if task.key.endswith("100000006") else redness(videos)


def redness_until_killed(videos, task):
    """With two levels a step, the second of two ranks dies in the third step, once."""
    if task.key.endswith("100000006") and os.environ.get("RANK") == "1" and not Path("killed").exists():
        Path("killed").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return redness(videos)


class CountedGrpo:
    """Flow-GRPO that writes down the size of each batch, in a file for each rank."""

    needs = FlowGrpo().needs

    def terms(self, batch):
        with Path(f"batches-{os.environ.get('RANK', 0)}.txt").open("a") as file:
            print(len(batch.advantages), file=file)
        return FlowGrpo().terms(batch)


class Redder:
    def look(self, videos, task):
        return redness(videos)

    def compare(self, pairs, task):
        return [0.5 + 0.5 * math.tanh(first - second) for first, second in pairs]


def rl_step(start, reward, *overrides, recipe=None):
    """The RL step on a stored model, with a reward function in place of the recipe's."""
    recipe = recipe or smoke("rl", *overrides)
    model = replace(load_model(start, "cpu", recipe.memory, is_trained=True), card=recipe.card)
    step = Setup(TrainingData(recipe)).step(model, Run(Path("unused")))
    judging = step.feedback.judging
    step.feedback = replace(step.feedback, reward=reward, judging=judging and replace(judging, folder=None))
    return step, model


def write_start(folder, recipe):
    """The model that a run of the recipe would start from."""
    write_first_model(folder, recipe.card, None, TrainingData(recipe).examples, 0)


def flat(network):
    return torch.cat([parameter.detach().flatten() for parameter in network.parameters()])
