"""The base of every validated setting, and validation errors in plain words."""

import difflib
import functools
import numbers
import operator
import os
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Discriminator,
    Tag,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_core import PydanticCustomError

from framewalk.runtime.errors import FramewalkError, suggest
from framewalk.settings.secrets import hide

MAX_PROBLEMS_SHOWN = 5
MAX_NESTING = 32

Model = TypeVar("Model", bound=BaseModel)


def _anchor(path: Path) -> Path:
    if "\0" in str(path) or any(len(part.encode(errors="replace")) > 255 for part in path.parts):
        raise ValueError("this cannot be a path. Check it.")
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111 (links keep their names)


Location = Annotated[Path, AfterValidator(_anchor)]
"""A path that is stored, and so must mean the same from any working directory."""


class Config(BaseModel):
    """Immutable settings that refuse unknown keys, NaN and infinity."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
        hide_input_in_errors=True,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _read_plainly(cls, value: Any, info: ValidationInfo) -> Any:
        """Keywords may have any letter case. YAML reads `no` and `off` as False, which pydantic would take for 0."""
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and kind is not bool:
            raise PydanticCustomError("not_a_switch", "This setting is not a switch")
        return value.lower() if isinstance(value, str) and typing.get_origin(kind) is typing.Literal else value

    def changed(self, *keys: str) -> list[str]:
        """Those that differ from their defaults. A stored recipe spells out every key, so being set says nothing."""
        return [key for key in keys if getattr(self, key) != type(self).model_fields[key].default]


def validate(schema: type[Model], data: Any, source: object) -> Model:
    """Parse `data`, or raise an error that names `source` and each key at fault."""
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        problems = [_explain(schema, problem) for problem in error.errors()]
        if len(problems) > MAX_PROBLEMS_SHOWN:
            problems[MAX_PROBLEMS_SHOWN:] = [f"And {len(problems) - MAX_PROBLEMS_SHOWN} more."]
        raise FramewalkError(f"{source}: " + "\n  ".join(problems)) from None


def check_number(name: str, value: Any, lowest: int, highest: int) -> int:
    """A whole number that a Python caller passed."""
    if not (isinstance(value, numbers.Integral) and lowest <= int(value) <= highest):
        raise FramewalkError(f"{name} is {value!r:.40}. Pass a whole number from {lowest} to {highest:,}.")
    return int(value)


def _explain(schema: type[BaseModel], problem: Any) -> str:
    # A section that has several kinds is tagged <kind>, which is no part of the key.
    key = ".".join(part for part in map(str, problem["loc"]) if not (part.startswith("<") and part.endswith(">")))
    given = f"{hide(problem['input'], tuple(key.split('.')))!r:.60}"
    match problem["type"]:
        case "extra_forbidden":
            if key in (known := list(keys(schema))):
                return f"'{key}' is not a setting of that `name`. Remove it, or change the name."
            return f"unknown key '{key}'. {_suggest_key(key, known)}"
        case "missing":
            return f"the key '{key}' is missing. Add it."
        case "value_error":
            return f"{key}: {problem['ctx']['error']}" if key else str(problem["ctx"]["error"])
        case "model_type":
            return f"{key or 'the top level'} must hold keys and values, not {given}."
    return f"{key} is {given}. {problem['msg']}."


def _suggest_key(key: str, known: list[str]) -> str:
    section, _, leaf = key.lower().rpartition(".")
    # Whole keys share their section's name, which would make any sibling look close: compare last parts.
    siblings = {name.rpartition(".")[2]: name for name in known if name.rpartition(".")[0] == section}
    everywhere = {name.rpartition(".")[2]: name for name in reversed(known)}
    for names, cutoff in ((siblings, 0.8), (everywhere, 0.8), (siblings, 0.5)):
        if close := difflib.get_close_matches(leaf, names, n=1, cutoff=cutoff):
            return f"Did you mean '{names[close[0]]}'?"
    return suggest(leaf, siblings or known)


def keys(schema: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in schema.model_fields.items():
        yield prefix + name
        for section in sections(field.annotation):
            yield from keys(section, f"{prefix}{name}.")


def sections(annotation: Any) -> Iterator[type[BaseModel]]:
    """The schemas that a field can hold."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from sections(argument)


def by_name(default: str, **schemas: Any) -> Any:
    """The type of a section that has several kinds, told apart by its `name`. Any package.module:Name is `plugin`."""

    def tag(value: Any) -> str:
        name = value.get("name", default) if isinstance(value, dict) else getattr(value, "name", default)
        return "<plugin>" if ":" in str(name) else f"<{name}>".lower()

    names = [name.replace("_", "-") for name in schemas]
    members = (Annotated[schema, Tag(f"<{name}>")] for name, schema in zip(names, schemas.values(), strict=True))
    message = "Its name must be one of " + ", ".join(names).replace("plugin", "package.module:Name")
    choice = Discriminator(tag, custom_error_type="unknown_name", custom_error_message=message)
    return Annotated[functools.reduce(operator.or_, members), choice]
