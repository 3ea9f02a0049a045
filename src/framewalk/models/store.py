"""The folder that stores a model: its weights, and its card."""

import math
import os
import shutil
from pathlib import Path

import numpy as np
from safetensors import SafetensorError

from framewalk.datasets import DataConfig, Dataset
from framewalk.datasets.demonstrations import Demonstrations
from framewalk.flow.sampler import SamplerConfig
from framewalk.models import sharding
from framewalk.models.model import VERSION, Card, Model
from framewalk.models.nano import Nano, NanoConfig
from framewalk.models.policy import MemoryConfig
from framewalk.models.wan import adapter, lora_files
from framewalk.models.wan.architecture import WanConfig, read_architecture
from framewalk.models.wan.policy import Wan
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import validate
from framewalk.storage.files import atomic_folder, check_version, read_json, write_json
from framewalk.storage.runs import Run

CARD = "framewalk.json"
CODEC_VIDEOS = 512
CODEC_BYTES = 2**28


def has_model(path: Path) -> bool:
    return any((folder / CARD).is_file() for folder in (path, Run(path).model))


def is_lora(path: Path) -> bool:
    """Whether it is a LoRA that another tool wrote, or `export`: a file, or a folder of weights with no card."""
    return path.is_file() or (not has_model(path) and any(path.glob("*.safetensors")))


def find_model(path: Path) -> Path:
    """The model folder that `path` is, or that the run at `path` finished with."""
    run = Run(path)
    for folder in (path, run.model):
        if (folder / CARD).is_file():
            return folder
    if run.recipe_file.is_file():
        best = f", or name {run.best}" if run.best.is_dir() else ""
        raise FramewalkError(f"{path}: the run has not finished, so it has no model. Continue it with --resume{best}.")
    inside = [str(card.parent.parent) for card in sorted(path.glob(f"*/model/{CARD}"))]
    hint = f"Name one of {', '.join(inside)}." if inside else "Name a run folder, such as one that `sft` wrote."
    raise FramewalkError(f"{path}: there is no model here. {hint}")


def read_card(path: Path) -> Card:
    file = find_model(path) / CARD
    check_version(data := read_json(file), VERSION, file)
    return validate(Card, data, file)


def base_card(base: str) -> Card:
    """For a published model: its own sampler, at VR-Bench's size if it takes a picture and else at its own."""
    config = validate(WanConfig, {"base": base, "lora": None}, base)
    takes_image = read_architecture(config.base).takes_image
    sampler = SamplerConfig(steps=50, shift=5 if takes_image else 3, guidance=5, batch_size=1)
    data = DataConfig() if takes_image else DataConfig(width=832, height=480, frames=81, from_text=True)
    return Card(model=config, sampler=sampler, data=data, is_base=True)


def weights_of(folder: Path, card: Card) -> Path | None:
    if card.is_base:
        return None
    return folder / lora_files.FILE if isinstance(card.model, WanConfig) and card.model.lora else folder


def load_model(path: Path, device: str = "auto", memory: MemoryConfig | None = None, is_trained: bool = False) -> Model:
    card = read_card(path)
    return build_model(card, weights_of(find_model(path), card), device, memory, is_trained)


def build_model(
    card: Card, weights: Path | None, device: str, memory: MemoryConfig | None = None, is_trained: bool = False
) -> Model:
    place = ranks.start(device)
    card.model.check_video_size(*card.data.video_size)
    if isinstance(card.model, WanConfig):
        return Model(Wan.load(card.model, weights, place, memory or MemoryConfig(), is_trained), card)
    try:
        policy = Nano.load(card.model, weights or Path())
    except (SafetensorError, OSError, RuntimeError, KeyError) as error:
        raise FramewalkError(f"{weights}: the weights cannot be loaded ({error!s:.200}). Copy them again.") from None
    policy.network.to(place)
    return Model(policy, card)


def save_model(model: Model, folder: Path, **records: object) -> None:
    """All ranks call it, and the first writes. Each record becomes a JSON file beside the weights."""
    weights = {name: sharding.join_parts(sharding.own_part(p), p) for name, p in model.trained.items()}

    def write() -> None:
        try:
            with atomic_folder(folder) as partial:
                model.policy.save(partial, weights)
                for name, record in records.items():
                    write_json(partial / f"{name}.json", record)
                _write_card(partial, model.card, is_base=False)
        except (OSError, SafetensorError) as error:
            raise FramewalkError(
                f"{folder}: it cannot be written ({error}). Free some space and add --resume."
            ) from None

    ranks.on_main(write)


def write_first_model(folder: Path, card: Card, init: Path | None, dataset: Dataset, seed: int) -> None:
    """What a run starts from. It keeps its own copy, so that resuming does not depend on `init`."""
    config, is_base = card.model, False
    with atomic_folder(folder) as partial:
        if init and not is_lora(init):
            is_base = read_card(init).is_base
            for file in (source := find_model(init)).rglob("*"):
                if file.is_file():
                    _link_or_copy(file, partial / file.relative_to(source))
        elif isinstance(config, NanoConfig):
            nano = Nano.create(config, _videos_for_codec(card, dataset, config.codec_skins), seed)
            nano.save(partial, nano.network.state_dict())
        elif config.lora:
            skeleton = read_architecture(config.base).skeleton()
            lora = lora_files.read_lora(init) if init else adapter.new_lora(skeleton, config.lora.rank, seed)
            lora_files.write_lora(partial / lora_files.FILE, lora, "diffusers")
        else:
            is_base = True
        _write_card(partial, card, is_base)


def _videos_for_codec(card: Card, dataset: Dataset, skins: list[str]) -> np.ndarray:
    datasets = [dataset, *(Dataset(card.data.model_copy(update={"skin": skin})) for skin in skins)]
    most = max(min(CODEC_VIDEOS, CODEC_BYTES // (3 * math.prod(card.data.video_size))) // len(datasets), 1)
    sets = (Demonstrations(own, card.demonstrations) for own in datasets)
    return np.stack([videos[index][1] for videos in sets for index in range(min(len(videos), most))])


def _link_or_copy(source: Path, target: Path) -> None:
    """Our files are replaced and never changed in place, so a hard link is as good as a copy."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source.resolve(), target)
    except OSError:
        shutil.copyfile(source, target)


def _write_card(folder: Path, card: Card, is_base: bool) -> None:
    write_json(folder / CARD, card.model_dump(mode="json") | {"is_base": is_base})
