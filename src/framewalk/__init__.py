"""Train video models to reason, with rewards that are verified from the pixels. __init__.pyi has the public names."""

from typing import Any

import lazy_loader

from framewalk.runtime.errors import training_libraries

__version__ = "0.1.0"
_import_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    """Import on first use, so that `framewalk --help` starts at once and scoring never loads torch."""
    with training_libraries():
        return _import_name(name)
