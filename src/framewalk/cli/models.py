"""Commands that sample a model, or hand it on."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from framewalk.cli import hosted
from framewalk.cli.output import (
    AsJson,
    Overrides,
    Plugins,
    Seed,
    choose,
    print_details,
    print_json,
    print_result,
    print_summaries,
    print_verdict,
    working,
)
from framewalk.evaluation import MAX_BEST_OF
from framewalk.runtime.errors import FramewalkError

MAX_CHAIN = 256

ModelName = Annotated[
    str, Argument(metavar="MODEL", help="A run, a model folder, a checkpoint, a hub id, or module:function.")
]
Lora = Annotated[Path | None, Option(metavar="FILE", help="A LoRA from diffusers, PEFT, ComfyUI or DiffSynth.")]
Device = Annotated[str, Option(help="auto, cpu or cuda.")]
Chain = Annotated[
    int | None,
    Option(min=1, max=MAX_CHAIN, metavar="N", help="An episode of up to N clips, which ends once nothing moves."),
]
Calls = Annotated[int, Option(min=1, max=256, metavar="N", help="Of a function: how many calls run at once.")]
Screen = Annotated[
    int | None,
    Option(min=1, metavar="STEPS", help="With --best-of: score after so many steps, and finish the promising first."),
]


def evaluate(
    model: ModelName,
    overrides: Overrides = None,
    lora: Lora = None,
    levels: Annotated[
        int | None,
        Option(
            min=1,
            max=100_000,
            metavar="N",
            help="At most this many tasks; by default 400, and for a function all of a dataset.",
        ),
    ] = None,
    best_of: Annotated[str, Option(metavar="K,K...", help="Also report the best of K, as in 1,4,8,12,16.")] = "1",
    screen: Screen = None,
    chain: Chain = None,
    split: Annotated[str, Option(help="eval, or validation while you tune.")] = "eval",
    seed: Seed = 0,
    out: Annotated[Path | None, Option(help="A folder for results, videos and a page. It can be continued.")] = None,
    dataset: Annotated[Path | None, Option(help="Take the tasks from this benchmark or manifest.")] = None,
    calls: Calls = 4,
    device: Device = "auto",
    plugin: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Sample a model on held-out tasks and score it.

    Overrides change data.*, sampler.*, memory.* and reward.*.

    Example: framewalk eval runs/demo/rl --best-of 1,4,8 sampler.steps=20
    """
    draws = _parse_best_of(best_of)
    changes = _changes(overrides, dataset, chain)
    with working(plugin):
        if hosted.is_function(model):
            hosted.refuse_options(lora=lora, screen=screen, chain=chain)
            results = hosted.evaluate(model, changes, split, levels, draws, seed, out, calls)
        else:
            from framewalk.evaluation.evaluate import evaluate_model
            from framewalk.evaluation.video_model import choose_model

            chosen = choose_model(model, lora, changes, device)
            results = evaluate_model(
                chosen, split=split, levels=levels or 400, draws=draws, screen=screen, seed=seed, out=out
            )
    if as_json:
        print_json(results.summary.model_dump(mode="json") | {"settings": results.settings})
    else:
        print_summaries({split: results.summary})
        print_details(results.summary)


def _changes(overrides: list[str] | None, dataset: Path | None, chain: int | None) -> list[str]:
    of_options = {"data.path": dataset, "data.chain": chain}
    return [*(overrides or []), *(f"{key}={value}" for key, value in of_options.items() if value)]


def _parse_best_of(text: str) -> list[int]:
    parts = text.replace(",", " ").split()
    if not parts or not all(part.isdecimal() and len(part) < 9 and 1 <= int(part) <= MAX_BEST_OF for part in parts):
        raise FramewalkError(f"--best-of is '{text}'. Give numbers from 1 to {MAX_BEST_OF}, as in 1,4,8.")
    return sorted({int(part) for part in parts})


def sample(
    model: ModelName,
    overrides: Overrides = None,
    lora: Lora = None,
    image: Annotated[Path | None, Option(help="The first picture.")] = None,
    prompt: Annotated[str | None, Option(help="By default the puzzle's own.")] = None,
    state: Annotated[Path | None, Option(help="The level, to verify the video against.")] = None,
    dataset: Annotated[Path | None, Option(help="Sample every task of this benchmark or manifest.")] = None,
    samples: Annotated[int, Option(min=1, max=MAX_BEST_OF, metavar="N", help="With --dataset: videos a task.")] = 1,
    best_of: Annotated[int, Option(min=1, max=MAX_BEST_OF, metavar="K", help="Try until one solves it.")] = 1,
    screen: Screen = None,
    chain: Chain = None,
    seed: Seed = 0,
    out: Annotated[Path | None, Option(help="The video; by default sample.mp4. With --dataset, a folder.")] = None,
    calls: Calls = 4,
    device: Device = "auto",
    plugin: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Generate one video, or a whole benchmark's, named as `score` expects.

    With no picture, prompt or state, it is of a held-out task. A benchmark continues where it stopped.

    Example: framewalk sample runs/demo/rl --best-of 4 --out maze.mp4
    """
    if dataset and (image or state or prompt is not None or not out):
        raise FramewalkError("--dataset needs --out, and takes no --image, --prompt or --state.")
    if samples > 1 and not dataset:
        raise FramewalkError("--samples belongs to --dataset. For another single video, change --seed.")
    if hosted.is_function(model):
        hosted.refuse_options(lora=lora, screen=screen, chain=chain, best_of=best_of > 1)
        with working(plugin):
            changes = _changes(overrides, dataset, None)
            written = hosted.sample(model, changes, samples, seed, out, calls, (image, prompt, state))
        text = f"{written['out']} holds {written['videos']} videos, {written['new']} of them new."
        print_result(written, text + f" {written['failed']} calls failed." * bool(written["failed"]), as_json)
        return
    with working(plugin):
        from framewalk.evaluation.sample import make_task, sample_dataset, sample_one
        from framewalk.evaluation.video_model import choose_model
        from framewalk.storage.outputs import check_output
        from framewalk.storage.runs import free_path

        chosen = choose_model(model, lora, _changes(overrides, dataset, chain), device)
        out = out or free_path(Path("sample"), ".mp4")
        if dataset:
            written = sample_dataset(chosen, samples, best_of, seed, out, screen)
        else:
            check_output(out, [image, state, lora, chosen.settings.data.path])
            task = make_task(chosen, image, prompt, state, seed)
            verdict, tries = sample_one(chosen, task, best_of, seed, out, screen)
    if dataset:
        print_result(written, f"{out} holds {written['videos']} videos, {written['new']} of them new.", as_json)
    elif as_json:
        choice = {"tries": tries, "best_of": best_of, "screen": screen}
        print_json({"video": str(out), **choice, "verdict": verdict and verdict.to_dict()})
    else:
        print(f"Wrote {out}" + (f" after {tries} tries, chosen by their scores." if tries > 1 else "."))
        if verdict:
            print_verdict(verdict)


def export(
    run: Annotated[Path, Argument(help="A run, a model folder, a checkpoint, or a LoRA file to convert.")],
    spelling: Annotated[str, Option("--format", help="diffusers, diffsynth or comfyui.")] = "diffusers",
    out: Annotated[
        Path | None, Option(help="A new .safetensors file, or its folder; by default in RUN/export.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a run's LoRA for another tool. Load it there at strength 1.

    Example: framewalk export runs/wan22-5b-rl --format comfyui
    """
    with working():
        from framewalk.models import export

        files = [str(file) for file in export.export(run, choose("format", spelling, export.FORMATS), out)]
    print_result(
        {"file": files[0], "files": files, "format": spelling.lower()}, f"Wrote {' and '.join(files)}", as_json
    )
