"""A policy together with its card, which says how it is sampled."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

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

CARD = "framewalk.json"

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

    @property
    def episode_settings(self) -> dict[str, Any]:
        """What a LoRA of this model cannot be sampled without. There are none if a video is one clip."""
        if self.data.chain == 1 and not self.model.carries_latents:
            return {}
        kept: Any = {"model": {"carries_latents"}, "data": {"width", "height", "frames", "frames_per_cell", "chain"}}
        return self.model_dump(mode="json", include=kept | {"sampler": {"steps", "shift", "guidance"}})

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
        if self.model.carries_latents and not starts_from_picture:
            raise FramewalkError("model.carries_latents needs a first picture. Give each task one, or unset it.")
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

    @cached_property
    def carried_frames(self) -> int:
        """Those that the latent frame stands for which a clip is given from the one before. 0 if it is given none."""
        if not self.card.model.carries_latents:
            return 0
        return (self.card.data.frames - 1) // (self.policy.latent_shape(*self.card.data.video_size)[1] - 1)

    def condition(self, tasks: Sequence[Task]) -> Condition:
        """Of their first clips. A task that is there several times is encoded once."""
        data = self.card.data
        place_of = {task: place for place, task in enumerate(dict.fromkeys(tasks))}
        pictures = [resize(task.image, data.width, data.height) for task in place_of if task.image is not None]
        prompts = [task.prompt for task in place_of]
        if data.from_text or not pictures:
            distinct = Condition(prompts, None)
        elif isinstance(self.policy, PictureReader):
            distinct = Condition(prompts, None, self.policy.read_pictures(np.stack(pictures), data.frames))
        else:
            held_still = np.stack(pictures)[:, None].repeat(1 + self.carried_frames, axis=1)
            distinct = Condition(prompts, self.policy.codec.encode(held_still))
        distinct = replace(distinct, negative_prompts=[self.card.negative_prompt_of(task) for task in place_of])
        return distinct[[place_of[task] for task in tasks]]

    def following(self, condition: Condition, latents: Tensor, task: Task, last_frame: Pixels) -> Condition:
        """Of the next clip of one episode, given those of its last."""
        if self.carried_frames and condition.given is not None:
            return replace(condition, given=torch.cat([condition.given[:, :, :1], latents[:, :, -1:].cpu()], dim=2))
        return self.condition([replace(task, image=last_frame)])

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

    def encode(self, task: Task, video: Pixels) -> Iterator[tuple[Condition, Tensor]]:
        """For each clip of a video (T, H, W, 3): its condition, and the latents (1, C, F, h, w) to be generated.

        A clip is encoded behind its condition's picture alone, as `decode` will find it.
        """
        condition, step = self.condition([task]), self.card.data.frames - 1
        for start in range(0, len(video) - 1, step) if step else [0]:
            window = video[[0 if self.carried_frames else start, *range(start + 1, start + 1 + step)]]
            latents = self.policy.codec.encode(window[None])[:, :, -self.latent_shape(condition)[1] :]
            yield condition, latents
            if start + 1 + step < len(video):
                condition = self.following(condition, latents, task, window[-1])

    def decode(self, latents: Tensor, condition: Condition) -> Iterator[Pixels]:
        """Clips (T, H, W, 3) from generated latents. Each begins with the picture that its condition holds."""
        parts = [latents.cpu()] if condition.given is None else [condition.given[:, :, :1], latents.cpu()]
        return (self.decoder or self.policy.codec.decode)(torch.cat(parts, dim=2))
