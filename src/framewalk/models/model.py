"""A policy together with its card, which says how it is sampled."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from framewalk.data import DataConfig, Item, Task
from framewalk.data.demonstrations_config import DemonstrationsConfig
from framewalk.flow.sampler import Noise, SamplerConfig, Velocity, guide
from framewalk.models import sharding
from framewalk.models.families import ModelConfig
from framewalk.models.policy import Condition, Decode, MemoryConfig, PictureReader, Policy
from framewalk.rewards import RewardConfig
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import Config
from framewalk.storage.migrations import CARD_VERSION
from framewalk.video import Pixels, resize

Spare = TypeVar("Spare")


class Card(Config):
    version: int = CARD_VERSION
    model: ModelConfig
    sampler: SamplerConfig
    data: DataConfig
    """What the model was trained on, and so the size of its videos."""
    demonstrations: DemonstrationsConfig = DemonstrationsConfig()
    memory: MemoryConfig = MemoryConfig()
    """How it was held."""
    reward: RewardConfig = RewardConfig()
    """What it was scored by."""
    is_base: bool = False
    """The folder holds no weights: they are the base model's."""

    def prompts_for(self, tasks: Iterable[Task | Item]) -> set[str]:
        """All that sampling them will encode."""
        tasks = list(tasks)
        negative = {self.negative_prompt_of(task) for task in tasks if self.sampler.guidance != 1}
        return {task.prompt for task in tasks} | negative

    def negative_prompt_of(self, task: Task | Item) -> str:
        return self.sampler.negative_prompt if task.negative_prompt is None else task.negative_prompt

    def check_start(self, has_picture: bool) -> None:
        """Refuse a task that the model cannot generate from."""
        if self.data.frames == 1 and not self.model.takes_text_alone:
            raise FramewalkError(f"{self.model.label} continues a first picture, so data.frames cannot be 1. Raise it.")
        starts_from_picture = has_picture and not self.data.from_text
        if starts_from_picture and not self.model.takes_picture:
            raise FramewalkError(f"{self.model.label} generates from text alone. Set data.from_text=true.")
        if not starts_from_picture and not self.model.takes_text_alone:
            raise FramewalkError(
                f"{self.model.label} generates from a first picture. Give each task an image, and unset data.from_text."
            )


@dataclass(frozen=True)
class Model:
    """Its latents hold only the frames that it generates, (B, C, F', h, w)."""

    policy: Policy
    card: Card
    decoder: Decode | None = None
    """It takes the place of the codec's."""

    def spare(self, item: Spare) -> Spare | None:
        """For `ranks.batches`: the item if the network is sharded, and so needs every rank in every pass."""
        return item if sharding.is_sharded(self.policy.network) else None

    @property
    def trained(self) -> dict[str, Tensor]:
        return sharding.trained(self.policy.network)

    def prepare(self, tasks: Iterable[Task | Item]) -> None:
        self.policy.prepare(self.card.prompts_for(tasks))

    def condition(self, tasks: Sequence[Task]) -> Condition:
        """A task that is there several times is encoded once."""
        data = self.card.data
        place_of = {task: place for place, task in enumerate(dict.fromkeys(tasks))}
        pictures = [resize(task.image, data.width, data.height) for task in place_of if task.image is not None]
        prompts = [task.prompt for task in place_of]
        if data.from_text or not pictures:
            distinct = Condition(prompts, None)
        elif isinstance(self.policy, PictureReader):
            distinct = Condition(prompts, None, self.policy.read_pictures(np.stack(pictures), data.frames))
        else:
            distinct = Condition(prompts, self.policy.codec.encode(np.stack(pictures)[:, None]))
        distinct = replace(distinct, negative_prompts=[self.card.negative_prompt_of(task) for task in place_of])
        return distinct[[place_of[task] for task in tasks]]

    def latent_shape(self, condition: Condition) -> tuple[int, ...]:
        channels, frames, *sides = self.policy.latent_shape(*self.card.data.video_size)
        return channels, frames - (condition.given is not None), *sides

    def noise(self, condition: Condition, seeds: Sequence[Sequence[int]]) -> Noise:
        return Noise(seeds, self.latent_shape(condition), self.policy.device)

    def velocity(self, condition: Condition) -> Velocity:
        """With the card's guidance. Sampling, rollouts and their replay all come here, so they cannot differ in it."""
        sampler, positive = self.card.sampler, self.policy.velocity(condition)
        if sampler.guidance == 1:
            return positive
        away = condition.negative_prompts or [sampler.negative_prompt] * len(condition.prompts)
        negative = self.policy.velocity(replace(condition, prompts=away))
        return guide(positive, negative, sampler, self.card.model.expert_boundary)

    def encode(self, videos: Pixels, condition: Condition) -> Tensor:
        """The latents that would have to be generated for videos (B, T, H, W, 3)."""
        return self.policy.codec.encode(videos)[:, :, int(condition.given is not None) :]

    def decode(self, latents: Tensor, condition: Condition) -> Iterator[Pixels]:
        """Whole videos (T, H, W, 3) from generated latents."""
        parts = [latents.cpu()] if condition.given is None else [condition.given, latents.cpu()]
        return (self.decoder or self.policy.codec.decode)(torch.cat(parts, dim=2))
