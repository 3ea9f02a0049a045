"""From the MODEL that a user names to a model that samples. Nothing is loaded until all is checked."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from framewalk.datasets import Item, Task
from framewalk.evaluation.best_of import best_videos, scorer_to_choose_by
from framewalk.evaluation.screening import check_screening
from framewalk.kinds import Dataset
from framewalk.models import foreign
from framewalk.models.model import Card, Model
from framewalk.models.policy import MemoryConfig
from framewalk.models.store import StoredModel, find_model, has_model
from framewalk.rewards import RewardConfig
from framewalk.rewards.registry import FROM_PYTHON
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import check_number
from framewalk.settings.overrides import Overrides, apply_overrides, configure
from framewalk.storage.files import PathLike
from framewalk.storage.runs import Run
from framewalk.training.recipe_file import read_stored_recipe
from framewalk.video import Pixels, open_image

MAX_BEST_OF = 1024
MAX_SEED = 2**32 - 1


class Settings(Card):
    """What overrides can change."""

    memory: MemoryConfig = MemoryConfig()
    reward: RewardConfig = RewardConfig()


@dataclass(frozen=True, repr=False)
class VideoModel:
    """A model with the settings that it is sampled and scored by."""

    name: str
    settings: Settings
    stored: StoredModel
    device: str

    def __repr__(self) -> str:
        frames, height, width = self.settings.data.video_size
        return f"<VideoModel {self.name}: {self.settings.model.label}, {frames} frames of {width}x{height}>"

    def sample(self, task: Task, *, seed: int = 0, best_of: int = 1, screen: int | None = None) -> Pixels:
        """A video of the task, uint8 (T, H, W, 3). The same seed gives the same video.

        With `best_of`, it is the first of that many that is verified as solved, or else the best. With `screen` too,
        they are tried in the order of their scores after that many denoising steps. `data.chain` joins several clips.
        """
        task = checked_task(task)
        seed, best_of = check_number("seed", seed, 0, MAX_SEED), check_number("best_of", best_of, 1, MAX_BEST_OF)
        check_screening(screen, best_of, self.settings.sampler.steps)
        self.settings.check_start(has_picture=task.image is not None)
        scorer = scorer_to_choose_by(self.settings.reward, [task] if best_of > 1 else [])
        [best] = best_videos(self.loaded, [(task, (seed, 0))], scorer, best_of, screen)
        return best.video

    @cached_property
    def loaded(self) -> Model:
        # Every rank samples on its own, so the network is never sharded.
        memory = self.settings.memory.model_copy(update={"shard": False})
        return replace(self.stored, card=self.settings).load(self.device, memory)

    def warn_if_trained_on(self, tasks: Sequence[Item | Task], name: str) -> None:
        """Its training data is that of its last run. If that is not on this machine, nothing can be said."""
        card = self.stored.card
        if ranks.is_main() and not card.is_base and (card.data.path or self.settings.data.path):
            with suppress(FramewalkError, OSError):
                Dataset(card.data).warn_if_trained_on(tasks, name, card.demonstrations.seed or 0)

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
    chosen.loaded  # noqa: B018 (damaged weights should show now)
    return chosen


def choose_model(name: str, lora: Path | None, overrides: Overrides, device: str) -> VideoModel:
    """As `load_model`, but the weights are loaded only when they are first used."""
    if not has_model(Path(name)) and foreign.is_published(name):
        stored = StoredModel(foreign.published_card(name), weights=None)
    else:
        stored = find_model(Path(name))
    if lora:
        stored = replace(stored, card=foreign.with_lora(stored.card, lora, name), weights=lora, checkpoint=None)

    defaults = stored.card.model_dump() | {"reward": _reward_of(stored)}
    changed_data = apply_overrides({}, overrides).get("data")
    if isinstance(changed_data, dict) and "path" in changed_data:
        defaults["data"] |= dict.fromkeys(("game", "skin", "difficulty", "size"))
    settings = configure(Settings, defaults, overrides)
    places = {"base", "parts"}
    if settings.model.model_dump(exclude=places) != stored.card.model.model_dump(exclude=places):
        raise FramewalkError("A trained model's `model.*` settings cannot change. Override data.* or sampler.*.")
    settings.model.check_video_size(*settings.data.video_size)
    return VideoModel(name, settings, stored, device)


def checked_task(task: Any) -> Task:
    """A task that a user made may hold its picture as a path or as a Pillow image."""
    if not isinstance(task, Task):
        raise FramewalkError(f"{task!r:.60} is not a task. Pass a framewalk.Task(key, prompt, image).")
    return task if task.image is None else replace(task, image=open_image(task.image))


def _reward_of(stored: StoredModel) -> Any:
    """A run is scored by its own reward, with two exceptions.

    A function is not stored. A VLM must be asked for: a downloaded run may not pick where keys are sent.
    """
    reward = read_stored_recipe(Run(stored.folder.parent)).get("reward") if stored.folder else None
    if not isinstance(reward, dict) or reward.get("name") == "vlm":
        return {}
    if reward.get("name") == FROM_PYTHON:
        return {key: value for key, value in reward.items() if key not in ("name", "options")}
    return reward
