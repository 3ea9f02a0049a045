"""Reading a recipe: a YAML file or a built-in name, then key=value overrides."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml

from framewalk.models.store import has_model, is_lora, read_card
from framewalk.models.wan.lora_files import read_lora
from framewalk.runtime.errors import FramewalkError, suggest
from framewalk.settings.config import Config, Location, validate
from framewalk.settings.overrides import apply_overrides, merge, parse_yaml
from framewalk.storage.files import read_text, write_text
from framewalk.training.recipe import Recipe, RlRecipe, SftRecipe

BUILT_IN = Path(__file__).parent.parent / "recipes"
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
    data = dict(data)
    for key in ("extends", "defaults_from"):
        if data.get(key) is not None and os.path.isfile(beside := folder / str(data[key])):  # noqa: PTH113
            data[key] = str(beside)
    return merge(read_recipe(str(parent), depth + 1), data) if (parent := data.pop("extends", None)) else data


def schema_of(data: dict[str, Any]) -> type[SftRecipe] | type[RlRecipe] | None:
    """Told by the keys that only one kind has."""
    kinds = [
        kind for kind in (SftRecipe, RlRecipe) if data.keys() & kind.model_fields.keys() - Recipe.model_fields.keys()
    ]
    return kinds[0] if len(kinds) == 1 else None


def load_recipe(
    schema: type[AnyRecipe], name: str, overrides: Sequence[str] = (), needs_init: bool = True
) -> AnyRecipe:
    data = read_recipe(name)
    if (own := schema_of(data)) not in (schema, None):
        raise FramewalkError(f"{name}: this is a recipe for `framewalk {own and own.kind}`. Use that command.")
    return resolve(schema, apply_overrides(data, overrides), name, needs_init)


def resolve(schema: type[AnyRecipe], data: dict[str, Any], name: str, needs_init: bool = True) -> AnyRecipe:
    """From weakest to strongest: the model's settings in `defaults_from`, those that `init` stores, and `data`."""
    data, defaults = dict(data), {}
    if source := data.pop("defaults_from", None):
        defaults = {key: value for key, value in read_recipe(str(source)).items() if key in INHERITED}
    if os.environ.get("ACCELERATE_USE_FSDP", "").lower() == "true":
        data = merge({"memory": {"shard": True}}, data)
    init = validate(_Start, {"init": data.get("init")}, name).init
    fixed: dict[str, Any] = {}
    if init and is_lora(init):
        fixed = {"name": "wan", "lora": {"rank": max(len(factors.down) for factors in read_lora(init).values())}}
        defaults = merge(defaults, {"model": fixed})
    elif init and (needs_init or has_model(init)):
        defaults = read_card(init).model_dump(include=INHERITED)
        fixed = {key: value for key, value in defaults["model"].items() if key != "base"}
    recipe = validate(schema, merge(defaults, data), name)
    model = recipe.model.model_dump()
    if changed := differences(merge(model, fixed), model, "model."):
        raise FramewalkError(f"{name}: the model in {init} has {changed}. Leave those keys out.")
    return recipe


class _Start(Config):
    init: Location | None


def differences(stored: dict[str, Any], given: dict[str, Any], prefix: str = "") -> str:
    """The settings of `stored` that `given` changes, as "key=value, ..."."""
    found = (
        differences(value, given[key], f"{prefix}{key}.")
        if isinstance(value, dict) and isinstance(given.get(key), dict) and value.keys() == given[key].keys()
        else f"{prefix}{key}={value}"
        for key, value in stored.items()
        if value != given.get(key)
    )
    return ", ".join(found)


def save_recipe(path: Path, recipe: Recipe) -> None:
    write_text(path, yaml.safe_dump(recipe.model_dump(mode="json"), sort_keys=False, allow_unicode=True))
