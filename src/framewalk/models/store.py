"""The folder that stores a model: its weights, and its card."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import torch

from framewalk.models import foreign, sharding
from framewalk.models.family import Examples
from framewalk.models.model import CARD, Card, Model
from framewalk.models.policy import MemoryConfig
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import validate
from framewalk.storage import migrations
from framewalk.storage.checkpoints import find_checkpoint, is_checkpoint, newest_first, read_weights, writing
from framewalk.storage.files import atomic_folder, check_version, link_or_copy, read_json, write_json
from framewalk.storage.runs import Run


@dataclass(frozen=True)
class StoredModel:
    """A model that has been found, and not loaded."""

    card: Card
    weights: Path | None
    """What its family loads. None is the base model."""
    folder: Path | None = None
    """Where its card lies. A published model has none."""
    checkpoint: Path | None = None
    """Its trained weights replace those that were loaded."""

    def load(
        self,
        device: str = "auto",
        memory: MemoryConfig | None = None,
        is_trained: bool = False,
        prompts: Collection[str] = (),
    ) -> Model:
        family, place = self.card.model, ranks.start(device)
        family.require_secrets()
        family.check_video_size(*self.card.data.video_size)
        trained = read_weights(self.checkpoint) if self.checkpoint else None
        with torch.random.fork_rng(devices=[]):  # building a network draws from the caller's generator
            policy = family.load_for(prompts, self.weights, place, memory or MemoryConfig(), is_trained)
        if trained and policy.network.load_state_dict(trained, strict=False).unexpected_keys:
            raise FramewalkError(f"{self.checkpoint}: it is not of the model in {self.folder}. Put it back in its run.")
        return Model(policy, self.card)

    def weight_files(self) -> list[Path]:
        sources = [source for source in (self.weights, self.checkpoint) if source]
        paths = [path for source in sources for path in (source, *sorted(source.rglob("[!.]*")))]
        return [path for path in paths if path.is_file() and path.suffix not in (".json", ".md", ".txt")]


def has_model(path: Path) -> bool:
    return _model_folder(path) is not None


def is_lora(path: Path) -> bool:
    """Whether it is a LoRA that another tool wrote, or `export`: a file, or a folder of weights with no card."""
    return path.is_file() or (not has_model(path) and not is_checkpoint(path) and any(path.glob("*.safetensors")))


def _model_folder(path: Path) -> Path | None:
    """A checkpoint holds only what was trained. The rest, and the card, are in its run's start/."""
    candidates = [path, Run(path).model]
    if is_checkpoint(path):
        candidates.append(Run(path.absolute().parent.parent).start)
    return next((folder for folder in candidates if (folder / CARD).is_file()), None)


def find_model(path: Path) -> StoredModel:
    """`path` is a model folder, a finished run, or RUN/checkpoints/step-N."""
    folder = _model_folder(path)
    if folder is None:
        raise FramewalkError(f"{path}: {_why_no_model(path)}")
    check_version(data := read_json(folder / CARD), migrations.CARD_VERSION, folder / CARD)
    card = validate(Card, migrations.card(data, Run(folder.absolute().parent)), folder / CARD)
    checkpoint = find_checkpoint(path) if is_checkpoint(path) else None
    return StoredModel(card, None if card.is_base else folder, folder, checkpoint)


def _why_no_model(path: Path) -> str:
    run = Run(path)
    if run.recipe_file.is_file():
        usable = [folder for folder in (run.best, *newest_first(run.checkpoints)[:1]) if folder.is_dir()]
        others = "".join(f", or name {folder}" for folder in usable)
        return f"the run has not finished, so it has no model. Continue it with --resume{others}."
    if is_checkpoint(path) and path.exists():
        return "a checkpoint needs the start/ folder of its run. Copy the whole run."
    inside = [str(card.parent.parent) for card in sorted(path.glob(f"*/model/{CARD}"))]
    hint = f"Name one of {', '.join(inside)}." if inside else "Name a run folder, such as one that `sft` wrote."
    return f"there is no model here. {hint}"


def load_model(path: Path, device: str = "auto", memory: MemoryConfig | None = None, is_trained: bool = False) -> Model:
    return find_model(path).load(device, memory, is_trained)


def save_model(model: Model, folder: Path, **records: object) -> None:
    """All ranks call it, and the first writes. Each record becomes a JSON file beside the weights."""
    weights = {name: sharding.join_parts(sharding.own_part(p), p) for name, p in model.trained.items()}

    def write() -> None:
        with writing(folder), atomic_folder(folder) as unfinished:
            model.policy.save(unfinished, weights)
            for name, record in records.items():
                write_json(unfinished / f"{name}.json", record)
            _write_card(unfinished, model.card, is_base=False)

    ranks.on_main(write)


def write_first_model(folder: Path, card: Card, init: Path | None, examples: Examples, seed: int) -> None:
    """What a run starts from. It keeps its own copy, so that resuming does not depend on `init`."""
    with atomic_folder(folder) as unfinished:
        if init is None:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(seed)
                card.model.create(unfinished, examples, seed)
        elif is_lora(init):
            foreign.copy_lora(init, unfinished)
        else:
            _copy_weights(find_model(init), card, unfinished)
        _write_card(unfinished, card, is_base=not any(unfinished.iterdir()))


def _copy_weights(source: StoredModel, card: Card, folder: Path) -> None:
    if source.checkpoint:
        policy = card.model.load(source.weights, torch.device("cpu"), MemoryConfig(), is_trained=False)
        policy.save(folder, read_weights(source.checkpoint))
    elif source.weights:
        for file in source.weights.rglob("*"):
            if file.is_file() and file != source.weights / CARD:
                link_or_copy(file, folder / file.relative_to(source.weights))


def _write_card(folder: Path, card: Card, is_base: bool) -> None:
    write_json(folder / CARD, card.model_dump(mode="json") | {"is_base": is_base})
