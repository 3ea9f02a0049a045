"""`sft` and `rl`: from a recipe's name to a finished run."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from framewalk.rewards import Reward
from framewalk.runtime.errors import FramewalkError, suggest
from framewalk.settings.overrides import Overrides, apply_overrides
from framewalk.storage.files import PathLike
from framewalk.storage.results import Results
from framewalk.storage.runs import Run, default_folder
from framewalk.training import train as loop
from framewalk.training.recipe.base import Recipe
from framewalk.training.recipe.reading import extend, folders_in, read_recipe, resolve
from framewalk.training.registry import SCHEMAS, check_schema, schema_of
from framewalk.training.rl.recipe import RlRecipe


class FinishedRun:
    """It can stand wherever the run's path can. As a dataclass it would not: overrides turn those into dicts."""

    def __init__(self, path: Path, results: Results) -> None:
        """`results` are of the final model, on the validation tasks."""
        self.path, self.results = path, results

    def __repr__(self) -> str:
        return f"<FinishedRun {self.path}>"

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    @property
    def metrics(self) -> list[dict[str, Any]]:
        """A row for each step."""
        return Run(self.path).metrics()


def train(
    recipe: PathLike | Mapping[str, Any],
    out: PathLike | None = None,
    overrides: Overrides | None = None,
    *,
    reward: Reward | None = None,
    resume: bool = False,
    kind: Literal["sft", "rl"] | None = None,
) -> FinishedRun:
    """Train by a recipe: a built-in name, a YAML file or a dict.

    `overrides` is a dict, as {"rollout.steps": 5}, or a list, as ["rollout.steps=5"]. `reward` is a function
    (videos, task) that takes the place of the recipe's. `kind` is needed only if the recipe's keys do not tell it.
    """
    if isinstance(recipe, Mapping):
        name, written = "recipe", extend(apply_overrides({}, recipe), Path())
    else:
        written = read_recipe(name := os.fspath(recipe))
    keys = apply_overrides(written, overrides or ())
    schema = _schema(kind, keys, name, has_function=reward is not None)
    check_schema(written, schema, name)

    folder = Path(out) if out else folders_in(keys, name).out or default_folder(Path(name).stem, resume)
    resolved = resolve(schema, keys, name, resumed=Run(folder) if resume else None)
    if reward is not None:
        resolved = resolved.model_copy(update={"reward": resolved.reward.with_function(reward)})
    return FinishedRun(folder, loop.train(resolved, folder, resume=resume, label=resolved.kind.upper()))


def _schema(kind: str | None, keys: dict[str, Any], name: str, has_function: bool) -> type[Recipe]:
    if kind is not None and kind not in SCHEMAS:
        raise FramewalkError(f"Unknown kind '{kind}'. {suggest(str(kind), SCHEMAS)}")
    schema = SCHEMAS[kind] if kind else schema_of(keys) or (RlRecipe if has_function else None)
    if schema is None:
        raise FramewalkError(f"{name}: its keys do not tell whether it is for SFT or for RL. Pass kind='sft' or 'rl'.")
    return schema
