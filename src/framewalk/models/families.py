"""Choosing a family by name."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from framewalk.models.family import Family
from framewalk.models.nano.family import NanoConfig
from framewalk.models.wan.family import WanConfig
from framewalk.settings import plugins
from framewalk.settings.config import by_name, validate

DEFAULT_FAMILY: Family = NanoConfig()


def _plug_in(settings: Any) -> Family:
    if isinstance(settings, Family):
        return settings
    name = str(settings["name"])
    return validate(plugins.load_subclass(name, Family), settings, f"model ({name})")


if TYPE_CHECKING:
    ModelConfig = Family
else:
    _Plugin = Annotated[Family, BeforeValidator(_plug_in)]
    ModelConfig = SerializeAsAny[by_name("nano", nano=NanoConfig, wan=WanConfig, plugin=_Plugin)]
