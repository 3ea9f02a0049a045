"""Reading YAML within limits, and laying key=value overrides over it."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import yaml
from pydantic_core import to_jsonable_python

from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import MAX_NESTING, Model, validate
from framewalk.settings.secrets import hide, is_secret_name

MAX_VALUES = 10_000
KINDS = ("model", "objective", "reward", "judge")
"""Sections whose other keys depend on their `name`."""
PATHS = ("out", "init", "path", "base", "cache")
SWITCHES = ("true", "false", "yes", "no", "on", "off")

Overrides = Sequence[str] | Mapping[str, Any]
"""["rollout.steps=5"] from the command line, or {"rollout.steps": 5} or {"rollout": {"steps": 5}} from Python."""


class _Loader(yaml.SafeLoader):
    """Safe YAML in which 1e-4 is a number, 010 is ten, and a key given twice is an error.

    A YAML 1.2 parser does all three, but would read `no` and `off` in a plug-in's options as text.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value) if isinstance(key, yaml.ScalarNode) else None)
        return super().construct_mapping(node, deep)

    def construct_yaml_int(self, node: yaml.ScalarNode) -> Any:
        return int(node.value) if re.fullmatch(r"[-+]?\d+(_\d+)*", node.value) else node.value


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+\.?\d*[eE][-+]?\d+$"), "-+0123456789")
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_yaml_int)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_scalar)  # type: ignore[type-var]


def parse_yaml(text: str, source: object) -> Any:
    try:
        depth = 0
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING:
                raise FramewalkError(f"{source}: it is nested deeper than the limit, {MAX_NESTING} levels.")
        _check_expansion(yaml.compose(text, _Loader), source)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        # A password that begins with * or ! would be quoted as an unknown alias or tag.
        problem = re.sub(
            r"(alias|tag|handle) ['\"].*", r"\1. Put text that begins with * or ! in quotes", str(error.problem)
        )
        raise FramewalkError(f"{source}: {line}not valid YAML: {problem}.") from None
    except yaml.YAMLError as error:
        raise FramewalkError(f"{source}: not valid YAML: {error}.") from None
    except (ValueError, KeyError):
        raise FramewalkError(f"{source}: not valid YAML: a value is not of the type that its !!tag names.") from None


def _check_expansion(root: yaml.Node | None, source: object) -> None:
    """Aliases can make a few lines stand for billions of values."""
    pending = [root]
    for _ in range(MAX_VALUES):
        if not pending:
            return
        node = pending.pop()
        if isinstance(node, yaml.MappingNode):
            pending.extend(part for pair in node.value for part in pair)
        elif isinstance(node, yaml.SequenceNode):
            pending.extend(node.value)
    raise FramewalkError(f"{source}: it holds more than the limit, {MAX_VALUES:,} values.")


def merge(base: Any, changes: Any, section: str = "") -> Any:
    """`changes` laid over `base`, section by section. Choosing another kind drops the old kind's settings."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    names = {str(side["name"]).lower() for side in (base, changes) if "name" in side}
    if section in KINDS and len(names) > 1:
        return changes
    return base | {key: merge(base.get(key), value, key) for key, value in changes.items()}


def differences(stored: dict[str, Any], given: dict[str, Any], prefix: str = "") -> str:
    """The settings of `stored` that `given` changes, as "key=value, ...". One that is left out is null."""
    found = []
    for key in stored | given:
        value: Any = stored.get(key)
        other: Any = given.get(key)
        are_sections = isinstance(value, dict) and isinstance(other, dict)
        if are_sections and value.get("name") != other.get("name"):
            found.append(f"{prefix}{key}.name={value.get('name')}")
        elif are_sections:
            found.append(differences(value, other, f"{prefix}{key}."))
        elif value != other:
            found.append(f"{prefix}{key}={value}")
    return ", ".join(filter(None, found))


def apply_overrides(data: dict[str, Any], overrides: Overrides) -> dict[str, Any]:
    if isinstance(overrides, Mapping):
        pairs = [(str(key), _plain(value, key)) for key, value in overrides.items()]
    else:
        pairs = [_parse_override(text) for text in ([overrides] if isinstance(overrides, str) else overrides)]
    changes: dict[str, Any] = {}
    for key, change in pairs:
        for part in reversed(key.split(".")):
            change = {part: change}
        changes = merge(changes, change)
    return merge(data, changes)


def _parse_override(override: str) -> tuple[str, Any]:
    key, equals, text = override.partition("=")
    parts = key.strip().split(".")
    if not equals or not all(parts) or len(parts) > MAX_NESTING:
        # What follows a colon or a space was meant as the value, which may be a secret.
        shown = re.sub(r"([=:\s]).+", r"\1...", hide(override), flags=re.DOTALL)
        raise FramewalkError(f"'{shown:.80}' is not an override. Write key=value, as in steps=100.")
    # YAML would cut "runs/a #1" short, take a prompt with a colon for a section, and a password 007 for seven.
    is_secret = is_secret_name(parts[-1]) and not text.startswith(("[", "{", "'", '"')) and text.lower() not in SWITCHES
    is_text = ((parts[-1] in PATHS or is_secret) and text not in ("", "null")) or parts[-1].endswith("prompt")
    return key.strip(), text if is_text else parse_yaml(text, f"The value of {key.strip():.80}")


def _plain(value: Any, key: str) -> Any:
    """As YAML would give it, since a run stores its settings."""
    try:
        return to_jsonable_python(
            value, fallback=lambda other: os.fspath(other) if isinstance(other, os.PathLike) else other.tolist()
        )
    except (AttributeError, ValueError):
        raise FramewalkError(
            f"{key} is {hide(value, (key,))!r:.60}, which a recipe cannot hold. Pass plain values."
        ) from None


def configure(schema: type[Model], data: dict[str, Any], overrides: Overrides) -> Model:
    return validate(schema, apply_overrides(data, overrides), "the settings")
