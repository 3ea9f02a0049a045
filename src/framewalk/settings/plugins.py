"""Loading a user's own class, named as `package.module:Name`, and holding its options."""

import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, SecretStr, SerializerFunctionWrapHandler, model_serializer, model_validator

from framewalk.runtime.errors import HIDDEN, FramewalkError, never_print, suggest
from framewalk.settings.config import Config
from framewalk.settings.secrets import Place, hide, map_values, secret_parts


def load(name: str) -> Any:
    """Import `package.module:Name`. The working directory is searched too, as `python -m` would."""
    module_name, _, attribute = name.partition(":")
    if not (all(part.isidentifier() for part in module_name.split(".")) and attribute.isidentifier()):
        raise FramewalkError(f"'{name}' is not a plug-in's name. Write it as package.module:Name.")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise FramewalkError(
            f"Cannot import '{name}': {error}. Install it, or run from the folder that holds it."
        ) from None
    if not hasattr(module, attribute):
        public = [item for item in dir(module) if not item.startswith("_")]
        raise FramewalkError(f"'{module_name}' has no '{attribute}'. {suggest(attribute, public)}")
    return getattr(module, attribute)


def load_subclass(name: str, base: type) -> Any:
    found = load(name)
    if not (inspect.isclass(found) and issubclass(found, base)):
        raise FramewalkError(f"'{name}' must be a subclass of framewalk.{base.__name__}.")
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise FramewalkError(f"'{name}' lacks the methods {', '.join(missing)}. Add them.")
    return found


class PluginConfig(Config):
    """Settings whose keys are a user's own, and so may hold secrets.

    The attributes have them. Dumps, repr and == see HIDDEN in their place, so no caller can store or print one, and a
    changed key is no change of settings. A secret lives in an environment variable instead: one that is given is put
    there, for this process and its workers, and settings that were stored without it take it from there.
    """

    name: str

    @model_validator(mode="before")
    @classmethod
    def _take_secrets_from_environment(cls, data: Any) -> Any:
        def restore(value: Any, place: Place) -> Any:
            if not _is_left_out(value):
                return value
            secret = os.environ.get(_variable(data.get("name", cls.model_fields["name"].default), place), "")
            return secret if hide(secret, place) == value else value

        return map_values(restore, data) if isinstance(data, dict) else data

    @model_validator(mode="after")
    def _put_secrets_in_environment(self) -> Self:
        def keep(value: Any, place: Place) -> None:
            value = value.get_secret_value() if isinstance(value, SecretStr) else value
            if isinstance(value, BaseModel):
                map_values(keep, dict(value), place)
            elif (hidden := hide(value, place)) is not value and hidden != value:
                os.environ[_variable(self.name, place)] = str(value)
                for part in secret_parts(str(value), hidden):
                    never_print(part)

        map_values(keep, dict(self))
        return self

    @model_serializer(mode="wrap")
    def _dump_without_secrets(self, dump: SerializerFunctionWrapHandler) -> Any:
        return hide(dump(self))

    def __repr_args__(self) -> Iterable[tuple[str | None, Any]]:
        return hide(dict(super().__repr_args__())).items()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PluginConfig) and type(other) is type(self) and self.model_dump() == other.model_dump()

    def require_secrets(self) -> None:
        """Call it before the settings are put to use."""

        def require(value: Any, place: Place) -> None:
            if isinstance(value, BaseModel):
                map_values(require, dict(value), place)
            elif _is_left_out(value.get_secret_value() if isinstance(value, SecretStr) else value):
                raise FramewalkError(
                    f"{self.name}: {'.'.join(place)} is stored as {value}, since no secret is. Set the environment "
                    f"variable {_variable(self.name, place)} to its whole value, or give that setting again."
                )

        map_values(require, dict(self))


def _is_left_out(value: Any) -> bool:
    return isinstance(value, str) and HIDDEN in value


def _variable(name: object, place: Place) -> str:
    """It is never named by a file, or a downloaded run could ask for any variable, and send it anywhere."""
    words = ("framewalk", str(name).rpartition(":")[2], *(key for key in place if key != "options"))
    return re.sub(r"[^A-Z0-9]+", "_", "_".join(words).upper())


class Plugin(PluginConfig):
    """A class of your own."""

    name: str
    """package.module:Name."""
    options: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    """Its keyword arguments."""

    def check(self, method: str, parameters: int) -> Callable[[], Any]:
        """What makes an instance. A function can stand for a class that is only called.

        Nothing is called until it is known to have `method`, taking that many arguments.
        """
        self.require_secrets()
        found = load(self.name)
        is_class = bool(inspect.isclass(found))
        function = getattr(found, method, None) if is_class else found if method == "__call__" else None
        if not (inspect.isfunction(function) and accepts(function, *[None] * (parameters + is_class))):
            raise FramewalkError(f"'{self.name}' must have a method {method} that takes {parameters} arguments.")
        if not accepts(found if is_class else lambda: None, **self.options):
            wanted = ", ".join(inspect.signature(found).parameters if is_class else ()) or "none"
            raise FramewalkError(f"The options {hide(self.options)} do not suit {self.name}, which takes {wanted}.")
        return lambda: found(**self.options) if is_class else found


def accepts(function: Any, /, *arguments: Any, **options: Any) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **options)
    except TypeError:
        return False
    except ValueError:  # a compiled function may not say
        return True
    return True
