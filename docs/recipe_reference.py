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

The keys that people change come first, and then every key. The defaults are the schemas', which a built-in recipe
overrides. [Recipes](recipes.md) says how keys are read. `docs/recipe_reference.py` generates this page.
"""
HEADER = ["| Key | Default | Meaning |", "| --- | --- | --- |"]
COMMON = {
    "In any run": (
        Recipe,
        [
            "out",
            "init",
            "steps",
            "seed",
            "model.base",
            "model.lora.rank",
            "data.path",
            "data.game",
            "data.width",
            "data.height",
            "data.frames",
            "optimizer.learning_rate",
            "validation.every",
            "memory.gradient_checkpointing",
        ],
    ),
    "In SFT": (SftRecipe, ["batch_size", "micro_batch"]),
    "In RL": (
        RlRecipe,
        [
            "reward.name",
            "objective.name",
            "objective.kl_weight",
            "rollout.levels",
            "rollout.group_size",
            "rollout.steps",
        ],
    ),
}


def one_line(text):
    return " ".join((text or "").split()).replace("|", "\\|")


def choices_of(field):
    return typing.get_args(field.annotation) if typing.get_origin(field.annotation) is typing.Literal else ()


def row(key, field, *alternatives):
    """`alternatives` are the key's fields in the section's other kinds. The default is that of `field`."""
    choices = [choice for each in (field, *alternatives) for choice in choices_of(each)]
    listed = f"One of {', '.join(f'`{choice}`' for choice in choices)}. " if len(choices) > 1 else ""
    if len(choices) > len(choices_of(field)):
        listed += f"`{field.default}`: "
    default = "required" if field.is_required() else f"`{json.dumps(to_jsonable_python(field.default))}`"
    if len(default) > 60:
        default = "built in"
    return f"| `{key}` | {default} | {listed}{one_line(field.description)} |"


def fields_at(schema, key):
    """The key's field in each kind of its section that has it."""
    name, _, rest = key.partition(".")
    if (field := schema.model_fields.get(name)) is None:
        return []
    return [inner for kind in sections(field.annotation) for inner in fields_at(kind, rest)] if rest else [field]


def common_keys():
    yield "## The keys that people change\n"
    for title, (schema, keys) in COMMON.items():
        yield "\n".join([f"### {title}\n", *HEADER, *(row(key, *fields_at(schema, key)) for key in keys), ""])


def describe(title, schema, prefix="", without=()):
    fields = {name: field for name, field in schema.model_fields.items() if name not in without}
    inner = {name: list(sections(field.annotation)) for name, field in fields.items()}
    rows = [row(prefix + name, field) for name, field in fields.items() if not inner[name] or field.description]
    yield "\n".join([f"## {title}\n", *[f"{one_line(schema.__doc__)}\n"] * bool(schema.__doc__)])
    yield "\n".join([*HEADER, *rows, ""])
    for name, kinds in inner.items():
        for kind in kinds if schema is not Study else ():
            named = kind.model_fields["name"] if len(kinds) > 1 else None
            which = "" if named is None else f": {'package.module:Name' if named.is_required() else named.default}"
            yield from describe(f"{prefix}{name}{which}", kind, f"{prefix}{name}.")


def page():
    parts = [
        INTRODUCTION,
        *common_keys(),
        *describe("Every recipe", Recipe),
        *describe("sft only", SftRecipe, without=Recipe.model_fields),
        *describe("rl only", RlRecipe, without=Recipe.model_fields),
        *describe("reward.options: embedding", EmbeddingSettings, "reward.options."),
        *describe("A study", Study),
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    print(page(), end="")
