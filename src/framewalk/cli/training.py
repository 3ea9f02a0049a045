"""Commands that train, or say what training would cost."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from framewalk.cli.output import (
    AsJson,
    Overrides,
    Plugins,
    Seed,
    Workers,
    print_json,
    print_summaries,
    print_table,
    working,
)

Recipe = Annotated[str, Argument(help="A YAML file or a built-in name.")]
Resume = Annotated[bool, Option("--resume", help="Continue the run in out=DIR from its newest checkpoint.")]


def demo(
    out: Annotated[Path | None, Option(help="A new folder; by default runs/demo, then runs/demo-2.")] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Train a tiny Wan to solve mazes on a CPU, in minutes: SFT, Flow-GRPO, a control and a report.

    Example: framewalk demo --out runs/first --seed 1
    """
    from framewalk.demo import CAVEAT, arm_summaries, run_demo
    from framewalk.storage.runs import Run, default_folder

    out = out or default_folder("demo")
    with working():
        summary = run_demo(out, seed)
    if as_json:
        print_json(summary)
        return
    print("\nOn held-out mazes, after SFT on demonstrations of which half stop short:\n")
    print_summaries(arm_summaries(summary))
    print(f"\n{CAVEAT}\nDone in {summary['seconds']:.0f} s. Open {Run(out).report}")


def sft(
    recipe: Recipe,
    overrides: Overrides = None,
    resume: Resume = False,
    plugin: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Train by imitating demonstrations.

    Example: framewalk sft nano-sft steps=500 out=runs/my-sft
    """
    _train("sft", recipe, overrides or [], resume, plugin, as_json)


def rl(
    recipe: Recipe,
    overrides: Overrides = None,
    resume: Resume = False,
    plugin: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Train on a reward or on a judge's preferences, with Flow-GRPO or another objective.

    Example: framewalk rl nano-rl init=runs/my-sft out=runs/my-rl
    """
    _train("rl", recipe, overrides or [], resume, plugin, as_json)


def _train(
    kind: Literal["sft", "rl"], name: str, overrides: list[str], resume: bool, plugins: list[str] | None, as_json: bool
) -> None:
    from framewalk.api import train
    from framewalk.storage.runs import Run

    with working(plugins):
        run = train(name, overrides=overrides, resume=resume, kind=kind)
    if as_json:
        print_json({"out": str(run.path), "validation": run.results.summary.model_dump(mode="json")})
    else:
        print_summaries({"validation": run.results.summary})
        print(f"The model is in {Run(run.path).model}. Open {Run(run.path).report}")


def plan(
    recipe: Annotated[str, Argument(help="A recipe or a study: a YAML file or a built-in name.")],
    overrides: Overrides = None,
    ranks: Annotated[int, Option(min=1, max=65536, metavar="N", help="Estimate for this many GPUs.")] = 1,
    card: Annotated[str, Option(metavar="NAME", help="Estimate for this GPU, such as A100 or RTX-4090.")] = "H100",
    probe: Annotated[bool, Option("--probe", help="Also load the model, and try a few tasks.")] = False,
    levels: Annotated[int, Option(min=1, max=4096, metavar="N", help="How many tasks the probe tries.")] = 4,
    plugin: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Check a recipe and its data, and estimate its time, GPU hours and memory. No weights are loaded.

    Example: framewalk plan wan22-5b-rl-lean --ranks 8 --card A100
    """
    with working(plugin):
        from framewalk.plan.named import plan_named

        planned = plan_named(recipe, overrides or [], ranks, card, levels if probe else None)
    if as_json:
        print_json(planned)
    elif "arms" in planned:
        header = ["Arm", "Tokens", "GPU memory", "Per iteration", "GPU hours", "Disk"]
        rows = (_row_of_arm(name, own) for name, own in planned["arms"].items())
        print_table(header, rows, caption=f"Estimates for the {card}, at one seed")
        print(f"In all: {sum(own['gpu_hours'] or 0 for own in planned['arms'].values()):,.1f} GPU hours a seed.")
        for note in dict.fromkeys(note for own in planned["arms"].values() for note in own["notes"]):
            print(f"Note: {note}")
    else:
        _print_plan(planned)


def _row_of_arm(name: str, planned: dict[str, Any]) -> list[str]:
    memory, flops = _gigabytes(planned["gpu_bytes"]["peak"]), _flops(planned["flops"]["iteration"])
    hours = "-" if planned["gpu_hours"] is None else f"{planned['gpu_hours']:,.1f}"
    return [name, f"{planned['tokens']:,}", memory, flops, hours, _gigabytes(sum(planned["disk_bytes"].values()))]


def _print_plan(planned: dict[str, Any]) -> None:
    video, parameters = planned["video"], planned["parameters"]
    memory = {part: size for part, size in planned["gpu_bytes"].items() if part not in ("step", "peak")}
    rows = {
        "model": f"{planned['model']}, {parameters['trained']:,} of {parameters['all']:,} parameters trained",
        "video": f"{video['frames']} frames of {video['width']}x{video['height']}, {planned['tokens']:,} tokens",
        **({"an episode": f"{planned['clips']:.1f} such clips"} if planned["clips"] > 1 else {}),
        "tasks": planned["tasks"] or "-",
        "steps": f"{planned['steps'] or '-'}, of {planned['videos_per_step']} videos each",
        "forward pass": _flops(planned["flops"]["forward"]),
        "iteration": f"{_flops(planned['flops']['iteration'])}, if every group has a signal"
        if planned["kind"] == "rl"
        else _flops(planned["flops"]["iteration"]),
        "a step, estimated": f"{_duration(planned['seconds_per_step'])} on {planned['ranks']} x {planned['card']}",
        **{f"  in {phase}": _duration(seconds) for phase, seconds in planned["seconds_of_phases"].items()},
        **({"  for each episode": _duration(each)} if (each := planned["gpu_seconds_per_episode"]) else {}),
        "the run, estimated": f"{planned['gpu_hours']:,.1f} GPU hours, in {_duration(3600 * planned['hours'])}"
        if planned["hours"]
        else "-",
        **{f"  for {part}": f"{hours:,.1f}" for part, hours in planned["gpu_hours_of_parts"].items()},
        "GPU memory, estimated": f"{_gigabytes(planned['gpu_bytes']['peak'])} on each rank: the weights and one phase",
        **{f"  {part.replace('_', ' ')}": _gigabytes(size) for part, size in memory.items()},
        **({"  blocks not recomputed": planned["kept_blocks"]} if planned["kept_blocks"] else {}),
        "RAM, estimated": f"{_gigabytes(planned['host_bytes'])} for each rank",
        "disk, estimated": f"{_gigabytes(sum(planned['disk_bytes'].values()))} in the run's folder",
        **{f"  {part}": _gigabytes(size) for part, size in planned["disk_bytes"].items()},
    }
    probed = planned.get("probe", {})
    for name, value in probed.items():
        if value is not None and not isinstance(value, list):
            rows[f"probe: {name.replace('_', ' ')}"] = f"{value:.3g}" if isinstance(value, float) else value
    print(*(f"{name:28}{value}" for name, value in rows.items()), sep="\n")
    for line in (*(f"Note: {n}" for n in planned["notes"]), *(f"Warning: {w}" for w in probed.get("warnings", ()))):
        print(line)


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB"


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def _flops(count: float) -> str:
    power = min((len(str(int(count))) - 1) // 3, 6)
    return f"{count / 1000**power:.3g} {' kMGTPE'[power].strip()}FLOP"


def study(
    name: Annotated[str, Argument(help="A study's YAML file, or a built-in name such as scarce.")],
    overrides: Overrides = None,
    out: Annotated[Path | None, Option(help="By default runs/NAME.")] = None,
    reuse: Annotated[
        list[Path] | None, Option(help="Copy equal runs from this study's folder. May be repeated.")
    ] = None,
    workers: Workers = None,
    resume: Annotated[bool, Option("--resume", hidden=True)] = False,  # a launcher's script adds it to any command
    plugin: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Train and test several arms and seeds on equal terms. The same command continues it.

    Example: framewalk study scarce "seeds=[0]" cpu_seconds=60
    """
    with working(plugin):
        from framewalk.report.study import study_table
        from framewalk.storage.runs import RUNS, Run
        from framewalk.study.design import load_study
        from framewalk.study.running import run_study

        out = out or RUNS / Path(name).stem
        summary = run_study(load_study(name, overrides or []), name, out, reuse or [], workers)
    if as_json:
        print_json(summary)
    else:
        print_table(*study_table(summary), caption="Percent, with 95% intervals over levels")
        print(f"Open {Run(out).report}")
