"""Loading a user's own class, named as `package.module:Name`."""

import importlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from framewalk.runtime.errors import FramewalkError, suggest
from framewalk.settings.config import Config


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


class Plugin(Config):
    """A class of your own."""

    name: str
    """package.module:Name."""
    options: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    """Its keyword arguments."""

    def check(self, method: str, parameters: int) -> Callable[[], Any]:
        """What makes an instance. A function can stand for a class that is only called.

        Nothing is called until it is known to have `method`, taking that many arguments.
        """
        found = load(self.name)
        is_class = bool(inspect.isclass(found))
        function = getattr(found, method, None) if is_class else found if method == "__call__" else None
        if not (inspect.isfunction(function) and accepts(function, *[None] * (parameters + is_class))):
            raise FramewalkError(f"'{self.name}' must have a method {method} that takes {parameters} arguments.")
        if not accepts(found if is_class else lambda: None, **self.options):
            wanted = inspect.signature(found) if is_class else "none"
            raise FramewalkError(f"The options {self.options} do not suit {self.name}, which takes {wanted}.")
        return lambda: found(**self.options) if is_class else found


def accepts(function: Any, /, *arguments: Any, **options: Any) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **options)
    except TypeError:
        return False
    except ValueError:  # a compiled function may not say
        return True
    return True
