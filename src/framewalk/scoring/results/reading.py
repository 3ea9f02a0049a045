"""Any folder of scores as Results: one of score under either protocol, eval, a run or VR-Bench's evaluator."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from framewalk.data.readers.vbvr import DOMAINS
from framewalk.data.readers.vrbench import game_name
from framewalk.data.splits import split_plainly_named
from framewalk.runtime.errors import FramewalkError
from framewalk.scoring.results.failures import UNSOLVED
from framewalk.scoring.results.statistics import DIFFICULTIES, results_of
from framewalk.settings.config import validate
from framewalk.storage.files import read_json
from framewalk.storage.results import MAX_RESULT_BYTES, VRBENCH_FILE, Outcome, Results, load_results
from framewalk.storage.runs import Run

OWN_FILES = ("results.json", "vrbench.json")
MAX_DEPTH = 4


class VrBenchRow(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    video: str
    status: Literal["success", "error"]
    error: str = ""
    em: float = 0.0
    sr: float = 0.0
    pr: float = 0.0
    sd: float | None = None
    mf: float | None = None

    def outcome(self, level: str) -> Outcome:
        if self.status == "error":
            return Outcome(level=level, status="unreadable", description=self.error, **UNSOLVED)
        what = "Exact" if self.em else "It touches the goal" if self.sr else "It does not touch the goal"
        return Outcome(
            level=level,
            exact=bool(self.em),
            solved=bool(self.sr),
            touched_goal=bool(self.sr),
            precision=self.pr,
            step_deviation=self.sd,
            fidelity=self.mf,
            description=f"{what}, by VR-Bench's tracker. PR {self.pr:.0%}.",
        )


class _VrBenchFile(BaseModel):
    results: list[VrBenchRow]


def read_results(path: Path) -> tuple[Results, Path]:
    """The results, and the folder from which their videos' paths start."""
    if not path.exists():
        raise FramewalkError(f"{path}: no such file or folder. Name a folder that score or eval wrote.")
    if path.is_file() and not _is_vrbenchs(path):
        return _read_own(path), path.parent
    if path.is_dir():
        if Run(path).info_file.is_file() and Run(path).kind() == "nav score":
            raise FramewalkError(f"{path}: navigation scores have no levels to pair. Use `framewalk report`.")
        if file := next(filter(Path.is_file, (path / name for name in OWN_FILES)), Run(path).newest_results()):
            return _read_own(file), file.parent
    root, patterns = path.parent if path.is_file() else path, ("*/" * d + VRBENCH_FILE for d in range(MAX_DEPTH + 1))
    files = [path] if path.is_file() else [file for pattern in patterns for file in sorted(path.glob(pattern))]
    if len(models := {_model_of(file.relative_to(root)): file for file in files}) > 1:
        first, second, *_ = models.values()
        raise FramewalkError(f"{path}: {first} and {second} look like two models' scores. Name each model's folder.")
    if not (outcomes := [outcome for file in files for outcome in _read_vrbench(file, root)]):
        raise FramewalkError(f"{path}: it holds no scores. Name a folder that score or eval wrote.")
    settings = {"protocol": {"name": "vrbench"}}
    return results_of(root.resolve().name, settings, list(map(_placed, outcomes)), lists_missing=False), root


def _is_vrbenchs(file: Path) -> bool:
    content = read_json(file, MAX_RESULT_BYTES)
    return isinstance(content, dict) and "results" in content


def _model_of(file: Path) -> tuple[str, ...]:
    """The folders above the game's that name no split, skin or difficulty."""

    def is_game(folder: str) -> bool:
        return any(map(game_name, itertools.accumulate(folder.split("_"), "{}_{}".format)))

    above = itertools.takewhile(lambda folder: not is_game(folder), file.parent.parts)
    named = (name for name in above if not name.isdecimal() and name.lower() not in (*DIFFICULTIES, *DOMAINS))
    return tuple(itertools.filterfalse(split_plainly_named, named))


def _read_own(file: Path) -> Results:
    """The means of a scored folder are worked out from its outcomes, so that all are counted by one rule."""
    results = load_results(file)
    data = results.settings.get("data") or {}
    is_generated = bool(data) and not data.get("path") and results.summary.exact is not None
    given = {"game": data.get("game") or "maze", "skin": data.get("skin") or "1"} if is_generated else {}
    results.outcomes = [_placed(outcome, **given) for outcome in results.outcomes]
    return results_of(**dict(results)) if results.groups else results


def _read_vrbench(file: Path, root: Path) -> Iterator[Outcome]:
    """Its rows name only their videos. The folders above it say the rest."""
    folders = [name for name in file.parent.relative_to(root).parts if name.lower() not in DIFFICULTIES]
    samples: dict[str, int] = {}
    for row in validate(_VrBenchFile, read_json(file, MAX_RESULT_BYTES), file).results:
        stem = Path(row.video).stem
        named = re.search(rf"({'|'.join(DIFFICULTIES)})_\d+", stem.lower())
        level = "/".join([*folders, named.group() if named else stem])
        samples[level] = samples.get(level, -1) + 1
        yield row.outcome(level).model_copy(update={"sample": samples[level]})


def _placed(outcome: Outcome, game: str = "", skin: str = "") -> Outcome:
    """With the game, skin and difficulty that its key names, as in eval/maze/1/easy_0001."""
    *folders, name = outcome.level.split("/")
    if len(folders) >= 2 and (known := game_name(folders[-2])):
        game, skin = known, folders[-1]
    difficulty = next((word for word in DIFFICULTIES if name.lower().startswith(f"{word}_")), "")
    named = {"game": game, "skin": skin, "difficulty": difficulty}
    return outcome.model_copy(update={field: getattr(outcome, field) or value for field, value in named.items()})
