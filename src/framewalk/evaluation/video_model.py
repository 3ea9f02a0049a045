"""From the MODEL that a user names to a model that samples. Nothing is loaded until all is checked."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from framewalk.data import DataConfig, Dataset, Item, Task
from framewalk.evaluation import MAX_BEST_OF
from framewalk.evaluation.best_of import Best, best_videos, scorer_to_choose_by
from framewalk.evaluation.screening import check_screening
from framewalk.models import foreign
from framewalk.models.model import Card, Model
from framewalk.models.store import StoredModel, find_model, has_model
from framewalk.rewards.registry import FROM_PYTHON
from framewalk.runtime import MAX_SEED, ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import check_number
from framewalk.settings.overrides import Overrides, apply_overrides, configure
from framewalk.storage.files import PathLike
from framewalk.video import Pixels, open_image


@dataclass(repr=False, eq=False)
class VideoModel:
    """A model with the settings that it is sampled and scored by."""

    name: str
    settings: Card
    stored: StoredModel
    device: str
    _loaded: Model | None = None

    def __repr__(self) -> str:
        frames, height, width = self.settings.data.video_size
        return f"<VideoModel {self.name}: {self.settings.model.label}, {frames} frames of {width}x{height}>"

    def sample(self, task: Task, *, seed: int = 0, best_of: int = 1, screen: int | None = None) -> Pixels:
        """A video of the task, uint8 (T, H, W, 3). The same seed gives the same video.

        With `best_of`, it is the first of that many that is verified as solved, or else the best. With `screen` too,
        they are tried in the order of their scores after that many denoising steps. `data.chain` joins several clips.
        """
        return self.best_video(self.checked_task(task), seed, best_of, screen).video

    def best_video(self, task: Task, seed: int, best_of: int, screen: int | None) -> Best:
        seed, best_of = check_number("seed", seed, 0, MAX_SEED), check_number("best_of", best_of, 1, MAX_BEST_OF)
        check_screening(screen, best_of, self.settings.sampler.steps)
        self.settings.check_start(has_picture=task.image is not None)
        scorer = scorer_to_choose_by(self.settings.reward, [task] if best_of > 1 else [])
        return best_videos(self.load([task]), [(task, (seed, 0))], scorer, best_of, screen)[0]

    def load(self, tasks: Sequence[Task | Item] = ()) -> Model:
        """The first call loads the weights, and takes less memory if it is told of the tasks to come."""
        if self._loaded is None:
            # Every rank samples on its own, so the network is never sharded.
            memory = self.settings.memory.model_copy(update={"shard": False})
            stored = replace(self.stored, card=self.settings)
            self._loaded = stored.load(self.device, memory, prompts=self.settings.prompts_for(tasks))
        else:
            self._loaded.prepare(tasks)
        return self._loaded

    @cached_property
    def training_data(self) -> Dataset | None:
        """That of its last run."""
        card = self.stored.card
        return None if card.is_base else Dataset(card.data, demonstrations=card.demonstrations)

    def warn_if_trained_on(self, tasks: Sequence[Item | Task], name: str) -> None:
        """If its training data is not on this machine, nothing can be said."""
        trained, card = self.training_data, self.stored.card
        if trained and ranks.is_main() and (card.data.path or self.settings.data.path):
            with suppress(FramewalkError, OSError):
                trained.warn_if_trained_on(tasks, name)

    def checked_task(self, task: Any) -> Task:
        """A task that a user made may hold its picture as a path or as a Pillow image, and in any shape."""
        if not isinstance(task, Task):
            raise FramewalkError(f"{task!r:.60} is not a task. Pass a framewalk.Task(key, prompt, image).")
        if task.image is None:
            return task
        picture, reshape = open_image(task.image), self.settings.data.reshape
        return replace(task, image=reshape(picture) if reshape and not task.level else picture)

    @property
    def identity(self) -> dict[str, Any]:
        """All that decides the videos."""
        files = [[file.name, file.stat().st_size, file.stat().st_mtime_ns] for file in self.stored.weight_files()]
        exclude: Any = {"memory": True, "sampler": {"batch_size"}}
        return self.settings.model_dump(mode="json", exclude=exclude) | {"weights": files}


def load_model(
    model: PathLike, overrides: Overrides | None = None, *, lora: PathLike | None = None, device: str = "auto"
) -> VideoModel:
    """Load a run, a model folder, RUN/checkpoints/step-N, a diffusers folder or a hub id.

    `overrides` change data.*, sampler.*, memory.* and reward.*. `lora` takes the place of the model's own adapter.
    """
    chosen = choose_model(os.fspath(model), Path(lora) if lora else None, overrides or (), device)
    chosen.load()  # damaged weights should show now
    return chosen


def choose_model(name: str, lora: Path | None, overrides: Overrides, device: str) -> VideoModel:
    """As `load_model`, but the weights are loaded only when they are first used."""
    if not has_model(Path(name)) and foreign.is_published(name):
        stored = StoredModel(foreign.published_card(name), weights=None)
    else:
        stored = find_model(Path(name))
    if lora:
        stored = replace(stored, card=foreign.with_lora(stored.card, lora, name), weights=lora, checkpoint=None)

    defaults = stored.card.model_dump() | {"reward": _reward_of(stored.card)}
    changed_data = apply_overrides({}, overrides).get("data")
    if isinstance(changed_data, dict) and "path" in changed_data:
        defaults["data"] = stored.card.data.model_dump(
            exclude={"game", "skin", "difficulty", "size", *DataConfig.OF_ONE_PATH}
        )
    settings = configure(Card, defaults, overrides)
    places = {"base", "parts"}
    if settings.model.model_dump(exclude=places) != stored.card.model.model_dump(exclude=places):
        raise FramewalkError("A trained model's `model.*` settings cannot change. Override data.* or sampler.*.")
    settings.model.check_video_size(*settings.data.video_size)
    return VideoModel(name, settings, stored, device)


def _reward_of(card: Card) -> dict[str, Any]:
    """A model is scored by the reward that it was trained with, with two exceptions.

    A function is not stored. A VLM must be asked for: a downloaded run may not pick where keys are sent.
    """
    return (card.reward.as_verifier() if card.reward.name in ("vlm", FROM_PYTHON) else card.reward).model_dump()
