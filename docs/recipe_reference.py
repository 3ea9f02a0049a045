"""Prints docs/recipe-reference.md from the schemas: python docs/recipe_reference.py > docs/recipe-reference.md"""

import json
import typing

from pydantic_core import to_jsonable_python

from framewalk.rewards.embedding import EmbeddingSettings
from framewalk.settings.config import sections
from framewalk.study.design import Study
from framewalk.training.recipe.base import Recipe
from framewalk.training.rl.recipe import RlRecipe
from framewalk.training.sft import SftRecipe

INTRODUCTION = """# Recipe reference

Every key with its default. [Recipes](recipes.md) says how they are read. This page is generated from the schemas by
`docs/recipe_reference.py`.
"""


def one_line(text):
    return " ".join((text or "").split()).replace("|", "\\|")


def row(key, field):
    choices = typing.get_args(field.annotation) if typing.get_origin(field.annotation) is typing.Literal else ()
    listed = f"One of {', '.join(f'`{choice}`' for choice in choices)}. " if len(choices) > 1 else ""
    default = "required" if field.is_required() else f"`{json.dumps(to_jsonable_python(field.default))}`"
    if len(default) > 60:
        default = "built in"
    return f"| `{key}` | {default} | {listed}{one_line(field.description)} |"


def describe(title, schema, prefix="", without=()):
    fields = {name: field for name, field in schema.model_fields.items() if name not in without}
    inner = {name: list(sections(field.annotation)) for name, field in fields.items()}
    rows = [row(prefix + name, field) for name, field in fields.items() if not inner[name] or field.description]
    yield "\n".join([f"## {title}\n", *[f"{one_line(schema.__doc__)}\n"] * bool(schema.__doc__)])
    yield "\n".join(["| Key | Default | Meaning |", "| --- | --- | --- |", *rows, ""])
    for name, kinds in inner.items():
        for kind in kinds if schema is not Study else ():
            named = kind.model_fields["name"] if len(kinds) > 1 else None
            which = "" if named is None else f": {'package.module:Name' if named.is_required() else named.default}"
            yield from describe(f"{prefix}{name}{which}", kind, f"{prefix}{name}.")


def page():
    parts = [
        INTRODUCTION,
        *describe("Every recipe", Recipe),
        *describe("sft only", SftRecipe, without=Recipe.model_fields),
        *describe("rl only", RlRecipe, without=Recipe.model_fields),
        *describe("reward.options: embedding", EmbeddingSettings, "reward.options."),
        *describe("A study", Study),
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    print(page(), end="")
