"""Models and LoRAs that other tools wrote. They have no card, and all are Wan's."""

from pathlib import Path
from typing import Any

from framewalk.data import DataConfig
from framewalk.flow.sampler import SamplerConfig
from framewalk.models.family import Family
from framewalk.models.lora import factors_of
from framewalk.models.model import CARD, Card
from framewalk.models.wan.adapter import check_fit
from framewalk.models.wan.architecture import is_hub_id
from framewalk.models.wan.family import WanConfig
from framewalk.models.wan.lora_files import FILE, read_lora, read_sampling, write_lora
from framewalk.models.wan.native import is_native
from framewalk.models.wan.own_settings import own_settings
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import Config, validate
from framewalk.settings.overrides import merge
from framewalk.storage import migrations
from framewalk.storage.files import read_json
from framewalk.storage.runs import Run


def is_published(name: str) -> bool:
    """Whether it is a hub id or a downloaded model, in diffusers' layout or Wan's own."""
    return (Path(name) / "model_index.json").is_file() or is_hub_id(name) or is_native(name)


def published_card(base: str) -> Card:
    family = validate(WanConfig, {"base": base, "lora": None}, base)
    sampler, data = own_settings(family)
    return Card(model=family, sampler=sampler, data=data, is_base=True)


def lora_settings(lora: Path) -> dict[str, Any]:
    """The keys of a card that a LoRA decides."""
    rank = max((len(factors.down) for factors in factors_of(read_lora(lora)).values()), default=1)
    return merge(episode_settings(lora), {"model": {"name": "wan", "lora": {"rank": rank}}})


def episode_settings(lora: Path) -> dict[str, Any]:
    """From the card beside it, if it lies in a model's folder, and else from its metadata."""
    file = lora if lora.is_file() else min(file for file in lora.iterdir() if file.suffix.lower() == ".safetensors")
    if file.name == FILE and (card := file.with_name(CARD)).is_file():
        return validate(
            Card, migrations.card(read_json(card), Run(file.absolute().parent.parent)), card
        ).episode_settings
    if not (stored := read_sampling(file)):
        return {}
    # The family is fixed here, so that a file cannot name a plug-in to be imported.
    known = validate(_Sampling, stored, file)
    return Card(model=known.model, sampler=known.sampler, data=known.data).episode_settings


class _Sampling(Config):
    model: WanConfig
    sampler: SamplerConfig
    data: DataConfig


def with_lora(card: Card, lora: Path, name: str) -> Card:
    """The card of the model `name`, with `lora` in place of any adapter of its own."""
    if not (isinstance(card.model, WanConfig) and (card.is_base or card.model.lora)):
        raise FramewalkError(f"{name} has weights of its own, and takes no --lora. Name a base model.")
    plain = merge(card.model_dump(), {"model": {"carries_latents": False}})
    return validate(Card, merge(plain, lora_settings(lora)), lora)


def check_lora(family: Family, lora: Path) -> None:
    assert isinstance(family, WanConfig)
    changes = read_lora(lora, has_experts=len(family.architecture.experts) > 1)
    if not factors_of(changes):
        raise FramewalkError(f"{lora}: it has no low-rank matrices to train on. Name a LoRA that has.")
    check_fit(family.architecture.skeleton(), changes, lora)


def copy_lora(lora: Path, folder: Path) -> None:
    """As a model folder holds it."""
    write_lora(folder / FILE, read_lora(lora), "diffusers")
