"""Models and LoRAs that other tools wrote. They have no card, and all are Wan's."""

from pathlib import Path
from typing import Any

from framewalk.models.family import Family
from framewalk.models.lora import factors_of
from framewalk.models.model import Card
from framewalk.models.wan.adapter import check_fit
from framewalk.models.wan.architecture import is_hub_id
from framewalk.models.wan.family import WanConfig
from framewalk.models.wan.lora_files import FILE, read_lora, write_lora
from framewalk.models.wan.native import is_native
from framewalk.models.wan.own_settings import own_settings
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import validate


def is_published(name: str) -> bool:
    """Whether it is a hub id or a downloaded model, in diffusers' layout or Wan's own."""
    return (Path(name) / "model_index.json").is_file() or is_hub_id(name) or is_native(name)


def published_card(base: str) -> Card:
    family = validate(WanConfig, {"base": base, "lora": None}, base)
    sampler, data = own_settings(family)
    return Card(model=family, sampler=sampler, data=data, is_base=True)


def lora_settings(lora: Path) -> dict[str, Any]:
    """The keys of `model` that a LoRA decides."""
    rank = max((len(factors.down) for factors in factors_of(read_lora(lora)).values()), default=1)
    return {"name": "wan", "lora": {"rank": rank}}


def with_lora(card: Card, lora: Path, name: str) -> Card:
    """The card of the model `name`, with `lora` in place of any adapter of its own."""
    if not (isinstance(card.model, WanConfig) and (card.is_base or card.model.lora)):
        raise FramewalkError(f"{name} has weights of its own, and takes no --lora. Name a base model.")
    return card.model_copy(update={"model": validate(WanConfig, card.model.model_dump() | lora_settings(lora), lora)})


def check_lora(family: Family, lora: Path) -> None:
    assert isinstance(family, WanConfig)
    changes = read_lora(lora, has_experts=len(family.architecture.experts) > 1)
    if not factors_of(changes):
        raise FramewalkError(f"{lora}: it has no low-rank matrices to train on. Name a LoRA that has.")
    check_fit(family.architecture.skeleton(), changes, lora)


def copy_lora(lora: Path, folder: Path) -> None:
    """As a model folder holds it."""
    write_lora(folder / FILE, read_lora(lora), "diffusers")
