"""Reading a recipe: a YAML file or a built-in name, then key=value overrides."""

import os
from pathlib import Path
from typing import Any, TypeVar

import yaml

from framewalk.data import DataConfig
from framewalk.models.foreign import lora_settings
from framewalk.models.store import find_model, has_model, is_lora
from framewalk.runtime.errors import FramewalkError, suggest
from framewalk.runtime.progress import warn
from framewalk.settings.config import Config, Location, validate
from framewalk.settings.overrides import differences, merge, parse_yaml
from framewalk.storage import migrations
from framewalk.storage.files import read_text, write_text
from framewalk.storage.runs import Run
from framewalk.training.recipe.base import Recipe

BUILT_IN = Path(__file__).parents[2] / "recipes"
MAX_RECIPE_BYTES = 2**18
MAX_EXTENDS = 8
INHERITED = {"model", "data", "demonstrations", "sampler"}

AnyRecipe = TypeVar("AnyRecipe", bound=Recipe)


def find_recipe(name: str) -> Path:
    built_in = {path.stem: path for path in BUILT_IN.glob("*.yaml")}
    if os.path.isfile(name):  # noqa: PTH113 (it never raises)
        return Path(name)
    if name.lower() in built_in:
        return built_in[name.lower()]
    raise FramewalkError(f"{name}: no such file or built-in recipe. {suggest(name, built_in)}")


def read_recipe(name: str, depth: int = 0) -> dict[str, Any]:
    """The file's keys, laid over those of the recipe that it `extends`."""
    path = find_recipe(name)
    data = parse_yaml(read_text(path, MAX_RECIPE_BYTES), name)
    if not isinstance(data, dict):
        raise FramewalkError(f"{name}: a recipe is a list of `key: value` lines, such as `steps: 100`.")
    if depth > MAX_EXTENDS:
        raise FramewalkError(f"{name}: recipes extend each other more than {MAX_EXTENDS} deep. Break the circle.")
    return extend(data, path.parent, depth)


def extend(data: dict[str, Any], folder: Path, depth: int = 0) -> dict[str, Any]:
    """Other recipes are looked for in `folder` first."""
    data = dict(migrations.recipe(data))
    for key in ("extends", "defaults_from"):
        if data.get(key) is not None and os.path.isfile(beside := folder / str(data[key])):  # noqa: PTH113
            data[key] = str(beside)
    return merge(read_recipe(str(parent), depth + 1), data) if (parent := data.pop("extends", None)) else data


def resolve(
    schema: type[AnyRecipe], data: dict[str, Any], name: str, needs_init: bool = True, resumed: Run | None = None
) -> AnyRecipe:
    """From weakest to strongest: the model's settings in `defaults_from`, those that `init` stores, and `data`.

    A run that is `resumed` has what it took from `init` in its own recipe, and never reads `init` again.
    """
    data, defaults = dict(data), {}
    if source := data.pop("defaults_from", None):
        defaults = _inherited(read_recipe(str(source)))
    if os.environ.get("ACCELERATE_USE_FSDP", "").lower() == "true":
        data = merge({"memory": {"shard": True}}, data)
    init = folders_in(data, name).init
    stored = migrations.recipe_of(resumed) if resumed and resumed.start.is_dir() else {}
    fixed: dict[str, Any] = {}
    if stored.get("init"):
        defaults = _inherited(stored)
        data = _at_the_rank_of(defaults.get("model", {}), data, init)
    elif init and is_lora(init):
        defaults, fixed = merge(defaults, of_lora := lora_settings(init)), of_lora["model"]
        data = _at_the_rank_of(fixed, data, init)
    elif init and (needs_init or has_model(init)):
        defaults = _inherited(find_model(init).card.model_dump(exclude={"data": set(DataConfig.OF_ONE_PATH)}))
        fixed = {key: value for key, value in defaults["model"].items() if key not in ("base", "parts")}
    if resumed and stored:
        defaults = merge(defaults, migrations.changed_defaults(stored, migrations.verifier_of(resumed)))
    recipe = validate(schema, merge(defaults, data), name)
    model = recipe.model.model_dump()
    if changed := differences(merge(model, fixed), model, "model."):
        raise FramewalkError(f"{name}: the model in {init} has {changed}. Leave those keys out.")
    return recipe.with_defaults()


def _at_the_rank_of(start: Any, data: dict[str, Any], init: Path | None) -> dict[str, Any]:
    """A LoRA that is trained on keeps its rank, whatever rank the recipe would give a new one."""
    match start, data:
        case {"lora": {"rank": rank}}, {"model": {"lora": {"rank": asked}}} if rank != asked:
            warn(f"{init} has rank {rank}, which is used in place of model.lora.rank={asked}.")
            return merge(data, {"model": {"lora": {"rank": rank}}})
    return data


def _inherited(recipe: dict[str, Any]) -> dict[str, Any]:
    """A model that answers with a drawn line would get nothing from a verifier that waits for a walk."""
    inherited = {key: value for key, value in recipe.items() if key in INHERITED}
    match recipe:
        case {"reward": {"tolerances": {"answer": "line"}}}:
            inherited["reward"] = {"tolerances": {"answer": "line"}}
    return inherited


class Folders(Config):
    init: Location | None
    out: Path | None


def folders_in(data: dict[str, Any], name: str) -> Folders:
    """The two keys that must be known before the rest can be resolved."""
    return validate(Folders, {key: data.get(key) for key in Folders.model_fields}, name)


def save_recipe(run: Run, recipe: Recipe) -> None:
    keys = recipe.model_dump(mode="json") | {"out": str(run.path)}
    write_text(run.recipe_file, yaml.safe_dump(keys, sort_keys=False, allow_unicode=True))
