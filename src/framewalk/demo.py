"""The demo: SFT on flawed demonstrations, then Flow-GRPO beside an equal-compute control."""

import multiprocessing
import shutil
import signal
import time
from contextlib import suppress
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path
from typing import Any

from framewalk.data import LevelStream
from framewalk.evaluation.policy import evaluate
from framewalk.evaluation.scorer import Scorer
from framewalk.models.store import load_model
from framewalk.report import Arm, write_report
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError, Stopped
from framewalk.runtime.parallel import single_threaded_children
from framewalk.runtime.progress import note
from framewalk.storage.files import write_json
from framewalk.storage.results import Summary
from framewalk.storage.runs import Run, claim
from framewalk.training.registry import load_recipe
from framewalk.training.rl.recipe import RlRecipe
from framewalk.training.sft import SftRecipe
from framewalk.training.train import train

VERSION = 1
TEST_LEVELS = 500
TEST_SEED = 0
"""Every seed of the demo is scored on the same levels, from the same noise."""
ARMS = ("sft", "sft-control", "rl")

SET_UP = (
    "A tiny Wan transformer learns 7x7 mazes from demonstrations that are flawed on purpose: half of them "
    "stop short of the goal. SFT copies that. Flow-GRPO then repairs it, with a reward that is read from "
    "the pixels of the model's own videos."
)
CONTROL = "The control, sft-control, is the same SFT checkpoint given RL's CPU time as more SFT."
CAVEAT = (
    "This shows RL choosing among behaviours that the model already has. It does not show RL teaching "
    "new ones: dropping the flawed demonstrations would work too."
)


def run_demo(
    out: Path,
    seed: int,
    *,
    recipes: tuple[str, str] = ("demo-sft", "demo-rl"),
    test_levels: int = TEST_LEVELS,
) -> dict[str, Any]:
    """Train the three arms under `out`, score them on held-out levels, and return the summary."""
    started = time.monotonic()
    common = [f"seed={seed}", "device=cpu"]
    sft_recipe = load_recipe(SftRecipe, recipes[0], common)
    with claim(out) as demo:
        demo.begin("demo")
        runs = {name: Run(out / name) for name in ARMS}
        note(f"{SET_UP}\n{CONTROL}\n")
        train(sft_recipe, runs["sft"].path, label="SFT")
        rl_recipe = load_recipe(RlRecipe, recipes[1], [*common, f"init={runs['sft'].path}"])
        shutil.copytree(runs["sft"].path, runs["sft-control"].path)
        _train_side_by_side(rl_recipe, runs["rl"].path, sft_recipe, runs["sft-control"].path)

        tasks = LevelStream(sft_recipe.data.levels, "eval", TEST_SEED).distinct_tasks(test_levels)
        scorer, summaries = Scorer(), {}
        for name, run in runs.items():
            model, file = load_model(run.model, "cpu"), demo.results_file(name)
            with ranks.threads(1):
                results = evaluate(model, tasks, scorer, name=name, seed=TEST_SEED, out=file, label=f"Scoring {name}")
            summaries[name] = results.summary
        costs = _costs(runs)
        _write_page(demo, runs, costs, test_levels)
        summary: dict[str, Any] = {
            "version": VERSION,
            "seed": seed,
            "levels": test_levels,
            "seconds": time.monotonic() - started,
        }
        summary |= {name: summaries[name].model_dump(mode="json") | costs[name] for name in ARMS}
        write_json(out / "summary.json", summary)
        return summary


def arm_summaries(summary: dict[str, Any]) -> dict[str, Summary]:
    return {name: Summary.model_validate(summary[name]) for name in ARMS}


def _train_side_by_side(rl_recipe: RlRecipe, rl_out: Path, sft_recipe: SftRecipe, control_out: Path) -> None:
    """RL here and the control in a second process, on a core each."""
    context = multiprocessing.get_context("spawn")
    budget, is_final = context.Value("d", 0.0), context.Value("b", False)
    control = context.Process(target=_train_control, args=(sft_recipe, control_out, budget, is_final), daemon=True)
    with single_threaded_children():
        control.start()

    def publish(cpu_seconds: float) -> bool:
        budget.value = cpu_seconds
        return True

    try:
        train(rl_recipe, rl_out, label="RL (the control runs beside it)", keep_going=publish)
        publish(Run(rl_out).cpu_seconds())
        is_final.value = True
        control.join()
    finally:
        control.kill()
    if control.exitcode:
        raise FramewalkError(f"{control_out}: the control stopped with status {control.exitcode}. Run the demo again.")


def _train_control(recipe: SftRecipe, out: Path, budget: "Synchronized[float]", is_final: "Synchronized[int]") -> None:
    """Resume the SFT run, optimiser and all, and keep pace with the CPU seconds that RL has spent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent is not None

    earlier = Run(out).cpu_seconds()

    def is_behind(spent: float) -> bool:
        cpu_seconds = spent - earlier
        while cpu_seconds >= budget.value and not is_final.value and parent.is_alive():
            time.sleep(0.05)
        return cpu_seconds < budget.value

    with suppress(Stopped):
        train(recipe.model_copy(update={"steps": 10**9}), out, resume=True, keep_going=is_behind)


def _costs(runs: dict[str, Run]) -> dict[str, dict[str, float]]:
    """The steps and CPU seconds of each arm's own training, without the SFT that it started from."""
    rows = {name: run.metrics() for name, run in runs.items()}
    rows["sft-control"] = rows["sft-control"][len(rows["sft"]) :]
    return {name: {"steps": len(own), "cpu_seconds": sum(r["cpu_seconds"] for r in own)} for name, own in rows.items()}


def _write_page(demo: Run, runs: dict[str, Run], costs: dict[str, dict[str, float]], levels: int) -> None:
    sft, control, rl = (costs[name]["cpu_seconds"] for name in ARMS)
    arms = [Arm(name, demo.results_file(name), run, sft if name == "rl" else 0) for name, run in runs.items()]
    scoring = (
        f"{CONTROL} RL took {rl:.0f} CPU seconds and the control {control:.0f}. All three are scored on "
        f"{levels} mazes whose wall layouts were never trained on."
    )
    write_report(demo.report, "Teaching a video model to finish the maze", [SET_UP, scoring, CAVEAT], arms)
