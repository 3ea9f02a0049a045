"""What each release stored still opens. Never write tests/stored again: add to it."""

import os
import shutil
from pathlib import Path

import pytest

import framewalk
from framewalk.data import DataConfig, Dataset
from framewalk.data.readers.target_bench import read_segments
from framewalk.models.store import find_model
from framewalk.storage.checkpoints import load_checkpoint, read_weights
from framewalk.storage.files import read_json
from framewalk.storage.results import load_results
from framewalk.storage.runs import Run


@pytest.fixture(autouse=True)
def stored(cli):
    shutil.copytree(Path(__file__).parent / "stored", ".", dirs_exist_ok=True)


def test_a_run_resumes_and_its_model_and_graphs_are_read(cli):
    assert len(cli("advantages", "run", "--json").json()) == 2
    assert cli("eval", "run", "--levels", 1, "--json").json()["levels"] == 1
    assert cli("report", "run", "scores", "--json").json()
    before = Run(Path("run")).metrics()
    cli("rl", "run/recipe.yaml", "steps=2", "--resume", "--json").json()
    assert Run(Path("run")).metrics()[:-1] == before


def test_a_run_of_the_first_verifier_keeps_its_weights_however_often_it_resumes(cli):
    shutil.copy("run/recipe.yaml", "as-begun.yaml")
    for steps in (2, 3):
        assert "from version 1 to 3" in cli("rl", "as-begun.yaml", f"steps={steps}", "--resume").err
        weights = read_json(Path("run/samples/final/results.json"))["settings"]["verifier"]["weights"]
        assert weights == {"solved": 0.5, "exact": 0.15, "precision": 0.25, "fidelity": 0.1}


def test_a_new_run_by_an_old_recipe_has_the_new_default(cli):
    for steps in (1, 2):
        done = cli("rl", "run/recipe.yaml", f"steps={steps}", "init=run", "out=new", "--resume")
        assert "verifier has changed" not in done.err
        assert "attempt" in read_json(Path("new/samples/final/results.json"))["settings"]["verifier"]["weights"]


def test_results_of_the_first_verifier_open_without_progress():
    results = load_results(Path("scores/results.json"))
    assert (results.summary.exact, results.summary.progress) == (1, None)


def test_datasets_are_scored_and_extended(cli):
    assert cli("score", "levels", "levels", "--out", "scores", "--json").json()["summary"]["exact"] == 1
    more = cli("generate", "--count", 2, "--split", "eval", "--width", 42, "--frames", 13, "--out", "levels", "--json")
    assert more.json()["new"] == 1
    assert (
        cli("nav", "generate", "--count", 2, "--width", 32, "--height", 32, "--out", "world", "--json").json()["new"]
        == 1
    )
    assert [len(segment.truth(False)) for segment in read_segments(Path("world"))[0]] == [49, 49]


def test_a_run_with_a_curriculum_and_a_plug_in_reward_resumes_without_its_init(cli, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    run, best = Run(Path("staged-run")), Path("staged-run/best/transformer.safetensors").read_bytes()
    before = run.metrics()
    done = cli("rl", run.recipe_file, "steps=3", "--resume", "--json")
    assert done.json()["out"] == "staged-run"
    assert (run.metrics()[:-1], run.metrics()[-1]["stage"]) == (before, 1)
    assert "best/ was chosen by reward, and from now on is by exact" in done.err
    assert Path("staged-run/best-earlier/transformer.safetensors").read_bytes() == best
    assert read_json(run.best / "validation.json")["measure"] == "exact"
    assert cli("eval", "staged-run/checkpoints/step-2", "--levels", 1, "--json").json()["levels"] == 1


def test_an_evaluation_continues_without_mixing_two_verifiers(cli, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    for name, _, modified in read_json(Path("staged-eval/settings.json"))["weights"]:
        os.utime(f"staged-run/model/{name}", ns=(modified, modified))  # git keeps no times
    before = load_results(Path("staged-eval/samples/final/results.json"))
    command = "eval", "staged-run", "--levels", 1, "--out", "staged-eval", "--json"
    assert "earlier verifier" in cli(*command).err
    assert load_results(Path("staged-eval/verifier-1/samples/final/results.json")) == before
    assert load_results(Path("staged-eval/samples/final/results.json")).outcomes[0].progress is not None
    again = cli(*command)
    assert (again.json()["levels"], again.err) == (1, "")


def test_a_checkpoint_that_two_ranks_wrote_is_read_whole():
    step, state = load_checkpoint(Path("sharded-checkpoints"))
    assert (step, state.values, [len(piece) for piece in state.tensors["weights/split"]]) == (
        7,
        {"data": "any"},
        [3, 2],
    )
    weights = read_weights(Path("sharded-checkpoints/step-00000007"))
    assert {name: weight.flatten().tolist() for name, weight in weights.items()} == {
        "split": [*range(10)],
        "whole": [1],
    }


RELEASE_2 = (
    "model={width: 8, feed_forward: 4, patch: 2, stride: 4, channels: 4}",
    "update.min_spread=0.01",
    *("validation={levels: 1, every: 0}", "demonstrations.count=8", "rollout={levels: 2, group_size: 2, steps: 2}"),
)


@pytest.mark.parametrize("by_its_own_recipe", [False, True])
@pytest.mark.parametrize(
    ("run", "settings", "weights"),
    [
        ("run", ["data={width: 28, height: 28}"], {"solved": 0.2, "exact": 0.2, "quality": 0.15, "attempt": 0.45}),
        (
            "run-on-files",
            ["data={path: levels, width: 32, height: 28, held_out: 1}", "reward.weights.progress=0.3"],
            {"solved": 0.5, "exact": 0.15, "precision": 0.25, "fidelity": 0.1, "progress": 0.3},
        ),
    ],
)
def test_a_run_of_the_second_release_keeps_its_weights(cli, monkeypatch, run, settings, weights, by_its_own_recipe):
    monkeypatch.chdir("release-2")
    recipe = [f"{run}/recipe.yaml"] if by_its_own_recipe else ["smoke-rl", *RELEASE_2, *settings, f"out={run}"]
    assert cli("eval", run, "--levels", 1, "--json").json()["settings"]["verifier"]["weights"] == weights
    for steps in (2, 3):
        cli("rl", *recipe, f"steps={steps}", "--resume", "--json").json()
        assert load_results(Run(Path(run)).results_file("final")).settings["verifier"]["weights"] == weights
    assert len(Run(Path(run)).metrics()) == 3
    assert find_model(Path(run)).card.data.fit == ("stretch" if run == "run-on-files" else None)
    assert "started with reward.weights" in cli("rl", *recipe, "reward.weights.exact=1", "--resume").refusal()


def test_a_stored_run_keeps_the_tracker_that_it_had(cli, monkeypatch):
    monkeypatch.chdir("release-2")
    recipe = Path("run/recipe.yaml")
    recipe.write_text(recipe.read_text().replace("name: puzzle", "name: vrbench"))
    assert cli("eval", "run", "--levels", 1, "--json").json()["settings"]["reward"]["options"] == {"tracker": "ncc"}
    settings = *RELEASE_2, "data={width: 28, height: 28}", "reward.name=vrbench", "steps=2", "out=run"
    done = cli("rl", "smoke-rl", *settings, "--resume")
    assert (done.status, "no effect" in done.err) == (0, False)
    assert "tracker: ncc" in recipe.read_text()


def test_an_evaluation_and_scores_of_the_second_release_open(cli, monkeypatch):
    monkeypatch.chdir("release-2")
    for name, _, modified in read_json(Path("eval/settings.json"))["weights"]:
        os.utime(f"run/model/{name}", ns=(modified, modified))
    before = load_results(Path("eval/samples/final/results.json"))
    assert cli("eval", "run", "--levels", 1, "--out", "eval", "--json").json()["levels"] == 1
    assert load_results(Path("eval/verifier-2/samples/final/results.json")) == before
    assert "begun with reward" in cli("eval", "run", "reward.weights.exact=1", "--levels", 1, "--out", "eval").refusal()
    assert load_results(Path("scores/results.json")).summary.exact == 1


def test_a_run_keeps_the_splits_and_the_prompts_that_it_began_with(cli, monkeypatch):
    """Today its folder valid/ would be held out, and its prompt would speak of traps."""
    monkeypatch.chdir("release-2")
    cli("sft", "run-on-fields/recipe.yaml", "steps=2", "--resume", "--json").json()
    framewalk.train(
        {"init": "run-on-fields", "steps": 1, "batch_size": 2, "validation": {"levels": 1}}, "new", kind="sft"
    )
    old, new = (Dataset(find_model(Path(run)).card.data).items("train") for run in ("run-on-fields", "new"))
    assert [(item.key.partition("/")[0], "traps" in item.prompt) for item in old] == [
        ("train", False),
        ("valid", False),
    ]
    assert [(item.key.partition("/")[0], "traps" in item.prompt) for item in new] == [("train", True)]


def test_a_checkpoint_knows_a_prompt_as_its_file_spells_it():
    Path("prompts.txt").write_text("cafe\u0301", encoding="utf-8")
    source = Dataset(DataConfig(path="prompts.txt")).source("train", 0)
    assert (source.task(0).prompt, source.fingerprint[:8], source.digest()[:8]) == ("caf\u00e9", "79ba7ede", "bfda3ec3")


def test_old_scores_under_vrbenchs_protocol_open_with_its_own_means():
    results = load_results(Path("scores-vrbench/vrbench.json"))
    assert (results.benchmark["easy"]["sr"], results.lists_missing, len(results.outcomes)) == (1, False, 2)


@pytest.mark.parametrize(
    ("folder", "settings"),
    [
        ("release-2/sliding", ("--game", "sliding_puzzle", "--skin", 2, "--width", 144)),
        ("cells", ("--game", "sokoban", "--pieces", 2, "--width", 96)),
    ],
)
def test_datasets_of_games_of_cells_are_scored_and_extended(cli, folder, settings):
    more = cli("generate", *settings, "--count", 2, "--frames", 25, "--split", "eval", "--out", folder, "--json")
    assert more.json()["new"] == 1
    summary = cli("score", folder, folder, "--out", "new-scores", "--workers", 1, "--json").json()["summary"]
    assert (summary["levels"], summary["exact"]) == (2, 1)


def test_a_replay_buffer_of_episodes_resumes(cli, monkeypatch):
    monkeypatch.chdir("episodes-and-calls")
    cli("rl", "run/recipe.yaml", "steps=2", "--resume", "--json").json()
    assert [row["pool"] for row in Run(Path("run")).metrics()] == [1, 2]


def test_a_functions_calls_and_a_persons_verdict_are_kept(cli, monkeypatch):
    monkeypatch.chdir("episodes-and-calls")
    marked, failed = cli("score", "levels", "scores/videos", "--out", "scores", "--json").json()["outcomes"]
    assert (marked["exact"], marked["overruled"]) == (False, {"solved": True, "exact": True, "note": "a detour"})
    assert failed["description"] == "The call failed. TimeoutError: no answer"
