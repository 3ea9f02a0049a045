"""Whether a recipe is for SFT or for RL."""

from typing import Any

from framewalk.runtime.errors import FramewalkError
from framewalk.settings.overrides import Overrides, apply_overrides
from framewalk.training.recipe.base import Recipe
from framewalk.training.recipe.reading import AnyRecipe, read_recipe, resolve
from framewalk.training.rl.recipe import RlRecipe
from framewalk.training.sft import SftRecipe

SCHEMAS: dict[str, type[Recipe]] = {"sft": SftRecipe, "rl": RlRecipe}


def schema_of(data: dict[str, Any]) -> type[Recipe] | None:
    """Told by the keys that only one kind has."""
    telling = data.keys() - Recipe.model_fields.keys()
    kinds = [kind for kind in SCHEMAS.values() if telling & kind.model_fields.keys()]
    return kinds[0] if len(kinds) == 1 else None


def load_recipe(schema: type[AnyRecipe], name: str, overrides: Overrides = (), needs_init: bool = True) -> AnyRecipe:
    data = read_recipe(name)
    check_schema(data, schema, name)
    return resolve(schema, apply_overrides(data, overrides), name, needs_init)


def check_schema(data: dict[str, Any], schema: type[Recipe], name: str) -> None:
    if (own := schema_of(data)) and own is not schema:
        raise FramewalkError(f"{name}: this is a recipe for `framewalk {own.kind}`. Use that command.")
