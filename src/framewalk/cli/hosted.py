"""`sample` and `eval`, where the model is a function."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from framewalk.runtime.errors import FramewalkError

if TYPE_CHECKING:
    from framewalk.hosted.commands import FunctionSettings
    from framewalk.storage.results import Results


def is_function(name: str) -> bool:
    """One letter before the colon is a drive."""
    return bool(re.fullmatch(r"[\w.]{2,}:\w+", name)) and not Path(name).exists()


def refuse_options(**given: object) -> None:
    for name, value in given.items():
        if value:
            advice = "Ask for --samples, and `score` gives the best of them." if name == "best_of" else "Leave it out."
            raise FramewalkError(f"--{name.replace('_', '-')} is for a model that framewalk samples itself. {advice}")


def _settings(overrides: Sequence[str]) -> "FunctionSettings":
    from framewalk.hosted.commands import FunctionSettings
    from framewalk.settings.overrides import configure

    return configure(FunctionSettings, {}, overrides)


def evaluate(
    name: str,
    overrides: Sequence[str],
    split: str,
    levels: int | None,
    best_of: Sequence[int],
    seed: int,
    out: Path | None,
    calls: int,
) -> "Results":
    from framewalk.hosted.calling import FunctionModel
    from framewalk.hosted.commands import choose_items, evaluate_function

    settings = _settings(overrides)
    items = choose_items(settings.data, split, levels, seed)
    return evaluate_function(FunctionModel.named(name), items, settings.reward, best_of, seed, out, calls)


def sample(
    name: str,
    overrides: Sequence[str],
    samples: int,
    seed: int,
    out: Path | None,
    calls: int,
    one_task: tuple[Path | None, str | None, Path | None],
) -> dict[str, Any]:
    """`one_task` is a picture, a prompt and a state, for a single video."""
    from framewalk.hosted.calling import FunctionModel, sample_function
    from framewalk.hosted.commands import choose_items, report_failures, sample_one

    model, data = FunctionModel.named(name), _settings(overrides).data
    if data.path is None:
        file = sample_one(model, *one_task, seed, out)
        return {"out": str(file), "video": str(file), "videos": 1, "new": 1, "failed": 0}
    if out is None:
        raise FramewalkError("A dataset's videos need a folder. Add --out.")
    report_failures(sampled := sample_function(model, choose_items(data), samples, seed, out, calls))
    videos = sum(bool(video) for own in sampled.videos.values() for video in own)
    return {
        "out": str(out),
        "videos": videos,
        "new": sampled.new,
        "failed": len(sampled.failures),
        "failures": sampled.failures,
    }
