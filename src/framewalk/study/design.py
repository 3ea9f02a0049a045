"""A study's file, and the training runs that it stands for."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from framewalk.data import DataConfig
from framewalk.runtime import MAX_SEED
from framewalk.runtime.errors import FramewalkError, suggest
from framewalk.settings.config import Config, validate
from framewalk.settings.overrides import apply_overrides, merge, parse_yaml
from framewalk.storage.files import read_text
from framewalk.training.recipe.base import Recipe
from framewalk.training.recipe.reading import INHERITED, MAX_RECIPE_BYTES, extend, resolve
from framewalk.training.rl.recipe import RlRecipe
from framewalk.training.sft import SftRecipe

BUILT_IN = Path(__file__).parents[1] / "studies"
VERSION = 1
BASELINES = ("sft", "sft-control")
PRETRAINING = "pretraining"
MODELS: dict[str, dict[str, Any]] = {
    "5b": {
        "about": "Wan2.2-TI2V-5B on VR-Bench, with Wan-R1's settings.",
        "cpu_seconds": None,
        "pretraining": None,
        "sft": {"extends": "wan22-5b-sft", "data": {"game": "maze"}},
        "rl": {"extends": "wan22-5b-rl"},
    }
}
"""What takes the place of a study's own keys on another model. The file's section of that name is laid over it."""

Changes = dict[str, Any]
"""Keys of a recipe. `extends` names the recipe that they are laid over."""


class Group(Config):
    """A setting with its own SFT and control, such as one game. Each section is laid over the study's."""

    sft: Changes = {}  # noqa: RUF012 (pydantic copies it)
    rl: Changes = {}  # noqa: RUF012
    controls: dict[str, Changes] = {}  # noqa: RUF012
    arms: dict[str, Changes] = {}  # noqa: RUF012
    test_levels: int | None = Field(None, ge=1, le=100_000)
    """Unset, the study's."""


class Study(Config):
    version: int = Field(VERSION, ge=1, le=VERSION)
    """Of this file's format. Leave it out."""
    title: str
    """The heading of its page."""
    about: str = ""
    """What is compared, and the paper's figures."""
    model: Literal["5b"] | None = None
    """`5b` runs the arms on the 5B's recipes, in place of `sft` and `rl`. A section `5b` may hold keys that then
    replace the study's. NAME-5b is short for a built-in study with it."""
    seeds: list[Annotated[int, Field(ge=0, le=MAX_SEED)]] = Field([0], min_length=1, max_length=100)
    """Every arm is trained once with each."""
    cpu_seconds: float | None = Field(None, gt=0)
    """For each arm and for the control; on GPUs, these are seconds of all GPUs together. Unset, arms run their
    steps, and the control gets the longest one's time."""
    checkpoint: Literal["best", "final"] = "best"
    """Which model of each run is tested. `best` is chosen on validation levels."""
    test_levels: int = Field(400, ge=1, le=100_000)
    """Held-out levels in each test."""
    measure: str | None = None
    """What the arms are compared by, such as `solved`. Unset, exact match, or the tasks' own first measure."""
    best_of: list[Annotated[int, Field(ge=1, le=1024)]] = Field([1], min_length=1)
    """Each K for which the best of K samples is reported."""
    pretraining: Changes | None = None
    """An SFT recipe that comes first. `sft` starts from its model."""
    sft: Changes
    """The SFT recipe that every arm starts from."""
    controls: dict[str, Changes] = {}  # noqa: RUF012
    """More controls, as changes to `sft`. Each starts from the SFT's model, and gets the control's time. One with
    `init: null` is a rival of the SFT: it starts as that does, gets as much time, and may have other clips."""
    rl: Changes
    """What the arms share."""
    arms: dict[str, Changes]
    """The variants to compare: by name, what each changes in the RL recipe."""
    groups: dict[str, Group] = {}  # noqa: RUF012
    """Settings, such as games, in each of which every arm is run. A group's `sft`, `rl`, `controls`, `arms` and
    `test_levels` are laid over the study's. The arms of one that is named "" get no prefix."""
    tests: dict[str, Changes] = {}  # noqa: RUF012
    """More test sets, as changes to `data`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        arms = set(self.arms).union(*(group.arms for group in self.groups.values()))
        controls = set(self.controls).union(*(group.controls for group in self.groups.values()))
        for name in (*sorted(arms | controls), *filter(None, self.groups), *self.tests):
            if not re.fullmatch(r"\w[\w.+-]{0,59}", name) or name in (*BASELINES, "test"):
                raise ValueError(f"'{name:.60}' cannot name a folder here. Use letters, digits and dashes.")
        if twice := arms & controls:
            raise ValueError(f"'{min(twice)}' names both an arm and a control. Rename one.")
        if self.pretraining is not None and PRETRAINING in arms | controls:
            raise ValueError(f"'{PRETRAINING}' is the first stage's name. Rename that arm.")
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("a seed is there twice. Remove one.")
        return self

    def test_data(self, data: DataConfig, trial: "Trial | None" = None) -> dict[str, DataConfig]:
        """From the SFT's data. A rival is tested on the same levels, in its own clips."""
        if trial and trial.role == "rival":
            data = data.model_copy(update=trial.recipe.data.model_dump(include={"frames", "chain", "frames_per_cell"}))
        changed = {name: merge(data.model_dump(), changes) for name, changes in self.tests.items()}
        return {"test": data} | {name: validate(DataConfig, own, f"tests.{name}") for name, own in changed.items()}


@dataclass(frozen=True)
class Trial:
    """One arm at one seed."""

    group: str
    arm: str
    seed: int
    recipe: Recipe
    home: Path
    test_levels: int
    role: Literal["pretraining", "sft", "rival", "control", "arm"] = "arm"

    @property
    def name(self) -> str:
        return f"{self.group}/{self.arm}" if self.group else self.arm

    @property
    def folder(self) -> Path:
        return self.folder_of(self.arm)

    def folder_of(self, arm: str) -> Path:
        return self.home / "runs" / "-".join(filter(None, (self.group, arm, f"seed{self.seed}")))


def built_in_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN.glob("*.yaml"))}


def is_built_in(name: str) -> bool:
    return not Path(name).is_file() and _split_model(name)[0] in built_in_studies()


def _split_model(name: str) -> tuple[str, str | None]:
    stem, _, model = name.lower().rpartition("-")
    return (stem, model) if model in MODELS else (name.lower(), None)


def _on_model(data: dict[str, Any], model: object) -> dict[str, Any]:
    common = {key: value for key, value in data.items() if key not in MODELS}
    if (name := str(model).lower()) not in MODELS:
        return common
    own = merge(MODELS[name], data.get(name) or {})
    if not isinstance(own, dict):
        raise FramewalkError(f"`{name}` must hold the keys that differ on that model, such as `arms`.")
    return common | own | {"model": name}


def load_study(name: str, overrides: Sequence[str] = ()) -> Study:
    stem, model = _split_model(name) if is_built_in(name) else (None, None)
    path = built_in_studies()[stem] if stem else Path(name)
    if not path.is_file():
        raise FramewalkError(f"{name}: no such file or built-in study. {suggest(name, built_in_studies())}")
    data = parse_yaml(read_text(path, MAX_RECIPE_BYTES), name)
    if not isinstance(data, dict):
        raise FramewalkError(f"{name}: a study is a list of `key: value` lines, such as `title: My study`.")
    data = apply_overrides(_on_model(data, apply_overrides(data, overrides).get("model", model)), overrides)
    for section in ("arms", "controls", "groups", "tests"):
        if isinstance(data.get(section), dict):
            data[section] = {str(key): own for key, own in data[section].items() if own is not None}
    study = validate(Study, data, name)

    def expand(changes: Changes) -> Changes:
        return extend(changes, path.parent) if "extends" in changes else changes

    def sections(own: Study | Group) -> Changes:
        return {
            "sft": expand(own.sft),
            "rl": expand(own.rl),
            "controls": {control: expand(changes) for control, changes in own.controls.items()},
            "arms": {arm: expand(changes) for arm, changes in own.arms.items()},
        }

    groups = {group: own.model_copy(update=sections(own)) for group, own in study.groups.items()}
    pretraining = study.pretraining and expand(study.pretraining)
    return study.model_copy(update=sections(study) | {"pretraining": pretraining, "groups": groups})


def trials(study: Study, name: str, home: Path) -> list[Trial]:
    """For each group and seed: the SFT, its controls, and the arms, which start from it unless `init` is null."""
    found: list[Trial] = []
    for group, own in (study.groups or {"": Group()}).items():
        for seed in study.seeds:
            trial = partial(Trial, group, seed=seed, home=home, test_levels=own.test_levels or study.test_levels)
            found += _trials_of(study, name, own, {"seed": seed, "out": None}, trial)
    return found


def _trials_of(study: Study, name: str, group: Group, fixed: Changes, trial: Callable[..., Trial]) -> Iterator[Trial]:
    def after(start: Trial | None, recipe: Recipe) -> Recipe:
        return recipe.model_copy(update={"init": start.folder}) if start else recipe

    of_sft, pretraining = merge(study.sft, group.sft) | fixed, None
    if study.pretraining is not None:
        recipe = resolve(SftRecipe, study.pretraining | fixed, f"{name}: pretraining")
        of_sft |= {"model": recipe.model.model_dump(), "init": None}
        yield (pretraining := trial(PRETRAINING, recipe=recipe, role="pretraining"))

    sft_recipe = after(pretraining, resolve(SftRecipe, of_sft, f"{name}: sft"))
    study.test_data(sft_recipe.data)
    yield (sft := trial("sft", recipe=sft_recipe, role="sft"))
    yield trial("sft-control", recipe=sft_recipe, role="control")

    for control, changes in merge(study.controls, group.controls).items():
        recipe = resolve(SftRecipe, merge(of_sft, changes) | fixed, f"{name}: controls.{control}")
        if changes.get("init", True) is None:
            yield trial(control, recipe=after(pretraining, recipe), role="rival")
        elif recipe.model != sft_recipe.model:
            raise FramewalkError(f"{name}: controls.{control} starts from the SFT's model. Leave out its `model`.")
        else:
            yield trial(control, recipe=after(sft, recipe), role="control")

    inherited = sft_recipe.card.model_dump(include=INHERITED)
    for arm, changes in merge(study.arms, group.arms).items():
        data = merge(merge(study.rl, changes), group.rl) | fixed | {"init": None, "defaults_from": None}
        rl_recipe = resolve(RlRecipe, merge(inherited, data), f"{name}: arms.{arm}")
        yield trial(arm, recipe=after(None if changes.get("init", True) is None else sft, rl_recipe))
