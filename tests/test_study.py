import json
import multiprocessing
import shutil
import time
from pathlib import Path

import pytest

from framewalk.runtime import ranks
from framewalk.runtime.parallel import parallel_map
from framewalk.storage.runs import Run
from framewalk.study.design import load_study, trials

pytestmark = pytest.mark.usefixtures("small_videos")

STUDY = """
title: A <small> study
seeds: [0, 1]
cpu_seconds: 0.2
test_levels: 3
best_of: [1, 2]
sft: {extends: smoke-sft, steps: 3, demonstrations: {count: 8}, validation: {levels: 1}}
rl: {extends: smoke-rl, validation: {levels: 1}}
arms:
  flow-grpo: {}
  cold: {init: null}
tests:
  larger: {size: 9, width: 54, height: 54}
"""


def test_a_study_shares_its_sft_gives_equal_time_and_continues(cli):
    Path("small.yaml").write_text(STUDY)
    summary = cli("study", "small.yaml", "--workers", 1, "--json").json()
    assert summary == json.loads(Path("runs/small/summary.json").read_text())
    arms, runs = summary["arms"], Path("runs/small/runs")
    assert list(arms) == ["sft", "sft-control", "flow-grpo", "cold"]
    assert (arms["cold"]["levels"], arms["cold"]["videos"], arms["cold"]["tests"]["larger"]["videos"]) == (3, 12, 6)
    assert (0 <= arms["flow-grpo"]["exact"] <= 1, len(arms["flow-grpo"]["by_seed"])) == (True, 2)
    for arm, shared in (("sft-control", 3), ("flow-grpo", 0), ("cold", 0)):
        spent = [row["cpu_seconds"] for row in Run(runs / f"{arm}-seed1").metrics()[shared:]]
        assert sum(spent[:-1]) < 0.2 <= sum(spent) + 1e-9
    sft, warm, cold = (
        (runs / name / "transformer.safetensors").read_bytes()
        for name in ("sft-seed1/model", "flow-grpo-seed1/start", "cold-seed1/start")
    )
    assert sft == warm != cold
    assert 0 < summary["limits"]["test"]["codec_ceiling"] <= 1
    assert summary["limits"]["test"]["left_out"] <= summary["limits"]["larger"]["left_out"] < 1
    assert "| flow-grpo |" in Path("runs/small/table.md").read_text()
    assert "<small> study" not in Path("runs/small/report.html").read_text()

    kept = Run(runs / "flow-grpo-seed0").metrics()
    shutil.rmtree(runs / "cold-seed0")
    assert cli("study", "small.yaml", "--workers", 1, "--json").json()["arms"]["flow-grpo"] == arms["flow-grpo"]
    assert (Run(runs / "flow-grpo-seed0").metrics(), (runs / "cold-seed0").is_dir()) == (kept, True)
    assert "other settings" in cli("study", "small.yaml", "--workers", 1, "cpu_seconds=1").refusal()
    cli("study", "small.yaml", "--workers", 1, "seeds=[0]", "--out", "again", "--reuse", "runs/small", "--json").json()
    assert Run(Path("again/runs/flow-grpo-seed0")).metrics() == kept


def test_on_a_gpu_the_arms_get_equal_time_of_the_gpu_and_not_of_the_host(cli, monkeypatch):
    """While a GPU works, the host's CPU waits. Here the reward's sleep stands for that."""
    monkeypatch.setattr(ranks, "is_on_gpu", lambda _: True)
    Path("small.yaml").write_text(STUDY)
    changes = "seeds=[0]", "cpu_seconds=null", "arms.cold=null", "tests.larger=null", "rl.steps=1", "best_of=[1]"
    done = cli("study", "small.yaml", *changes, "rl.reward.name=test_study:slow_reward", "--workers", 1, "--json")
    arm, control = (done.json()["arms"][name] for name in ("flow-grpo", "sft-control"))
    spent = [row["gpu_seconds"] for row in Run(Path("runs/small/runs/sft-control-seed0")).metrics()[3:]]
    assert sum(spent[:-1]) < arm["gpu_seconds"] <= control["gpu_seconds"] == pytest.approx(sum(spent))
    assert arm["gpu_seconds"] > arm["cpu_seconds"] + 0.4
    assert "GPU s" in Path("runs/small/table.md").read_text()


def slow_reward(videos, task):
    time.sleep(0.25)
    return range(len(videos))


def test_pretraining_comes_first_and_a_second_control_starts_from_the_sft(cli):
    Path("small.yaml").write_text(STUDY)
    walks = "extends: smoke-sft, steps: 2, validation: {levels: 1}, demonstrations: {routes: aimless, count: 8}"
    stages = [f"pretraining={{{walks}}}", "controls.lucky.demonstrations={routes: lucky, count: 60}"]
    command = ["study", "small.yaml", "--workers", 1, *stages, "seeds=[0]", "arms.cold=null", "tests.larger=null"]
    assert list(cli(*command, "--json").json()["arms"]) == ["pretraining", "sft", "sft-control", "lucky", "flow-grpo"]

    def weights(arm, folder):
        return Path(f"runs/small/runs/{arm}-seed0/{folder}/transformer.safetensors").read_bytes()

    assert weights("pretraining", "model") == weights("sft", "start") != weights("sft", "model")
    assert weights("sft", "model") == weights("lucky", "start")
    assert "aimless" not in Path("runs/small/runs/sft-seed0/recipe.yaml").read_text()
    spent = [row["cpu_seconds"] for row in Run(Path("runs/small/runs/lucky-seed0")).metrics()]
    assert sum(spent[:-1]) < 0.2 <= sum(spent) + 1e-9
    shutil.rmtree("runs/small/runs/pretraining-seed0")
    assert "other settings" in cli(*command, "pretraining.steps=3").refusal()


def test_a_study_takes_its_model_as_a_setting():
    study = load_study("difficulty", ["model=5b", "rl.rollout.steps=7"])
    assert study == load_study("difficulty-5b", ["rl.rollout.steps=7"])
    recipe = {trial.name: trial.recipe for trial in trials(study, "study", Path("out"))}["curriculum"]
    assert (recipe.model.name, recipe.rollout.steps, study.cpu_seconds) == ("wan", 7, None)
    assert [(data.game, data.difficulty) for data in recipe.stages] == [("maze", "easy"), ("maze", "medium")]
    assert load_study("difficulty").sft["model"]["name"] == "nano"


def test_each_group_has_its_own_start_and_may_have_its_own_number_of_test_levels():
    planned = {trial.name: trial for trial in trials(load_study("games", ["test_levels=7"]), "games", Path("out"))}
    assert (planned["maze/flow-grpo"].test_levels, planned["maze3d/flow-grpo"].test_levels) == (7, 200)
    assert planned["sokoban/flow-grpo"].recipe.init == planned["sokoban/sft"].folder
    assert planned["sokoban/flow-grpo"].recipe.data.game == "sokoban"
    assert planned["sliding_puzzle/self-imitation"].recipe.objective.name == "self-imitation"
    assert planned["sliding_puzzle/flow-grpo"].recipe.rollout.episodes == "to-error"
    assert "maze/self-imitation" not in planned


def test_pretraining_replaces_the_start_of_the_sft_and_leaves_its_defaults(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("small.yaml").write_text(STUDY)
    Path("shifted.yaml").write_text("sampler: {shift: 7}")
    changes = ["pretraining={extends: smoke-sft}", "sft={init: missing, defaults_from: shifted.yaml}"]
    pretraining, sft, *_ = trials(load_study("small.yaml", changes), "small", Path("out"))
    assert (sft.recipe.init, sft.recipe.sampler.shift) == (pretraining.folder, 7)


def test_every_section_of_a_group_may_extend_a_recipe_and_is_laid_over_the_studys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("slow.yaml").write_text("optimizer: {learning_rate: 0.125}")
    slow = "{extends: slow.yaml}"
    groups = f"""
groups:
  first: {{sft: {slow}, rl: {slow}}}
  second: {{controls: {{own: {slow}}}, arms: {{cold: {slow}}}}}
"""
    Path("small.yaml").write_text(STUDY + groups)
    planned = {trial.name: trial.recipe for trial in trials(load_study("small.yaml"), "small", Path("out"))}
    slowed = {name for name, recipe in planned.items() if recipe.optimizer.learning_rate == 0.125}
    assert slowed == {name for name in planned if name.startswith("first/")} | {"second/own", "second/cold"}
    assert (planned["first/sft"].steps, planned["second/cold"].init) == (3, None)


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("arms.cold.rollout.levles=2", "arms.cold: unknown key 'rollout.levles'"),
        ("arms.sft={}", "cannot name"),
        ("seed=1", "'seeds'"),
    ],
)
def test_a_mistake_in_any_arm_is_found_before_training(cli, override, cause):
    Path("small.yaml").write_text(STUDY)
    assert cause in cli("study", "small.yaml", override).refusal()
    assert not Path("runs").exists()


def test_a_failure_does_not_wait_for_the_other_workers():
    with pytest.raises(TypeError):
        list(parallel_map(time.sleep, ["no number", *[3600] * 5], 2))
    assert not multiprocessing.active_children()
