"""What a run trains on. Each part is read or generated when it is first needed, and only once."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from framewalk.data import Dataset, Demonstrations, Source, Task
from framewalk.data.demonstrations import COUNTED, mean_clips
from framewalk.runtime import ranks
from framewalk.training.recipe.base import Recipe
from framewalk.video import Pixels

CODEC_VIDEOS = 512
CODEC_BYTES = 2**28


class TrainingData:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.dataset = recipe, Dataset(recipe.data)
        self.stages = [self.dataset, *(Dataset(data, self.dataset) for data in recipe.stages[1:])]

    @cached_property
    def source(self) -> Source:
        """The training tasks of the first stage."""
        return self.dataset.source("train", self.recipe.seed)

    @cached_property
    def demonstrations(self) -> Demonstrations:
        return self.dataset.demonstrations(self.recipe.card.demonstrations, self.recipe.reward.tolerances)

    @property
    def epoch_size(self) -> int | None:
        """In SFT it counts clips. None if the tasks never run out."""
        if self.recipe.task_needs is None:
            return round(len(self.demonstrations) * self.mean_clips)
        return self.source.count

    @cached_property
    def mean_clips(self) -> float:
        """Of a training episode by a shortest route."""
        if self.recipe.task_needs is None:
            return self.demonstrations.mean_clips
        return mean_clips(map(self.source.task, range(min(self.source.count or COUNTED, COUNTED))), self.recipe.data)

    @property
    def steps(self) -> int:
        return self.recipe.steps_over(self.epoch_size)

    @cached_property
    def digests(self) -> list[str]:
        """Of each stage's training files. The first rank reads them for all."""
        return ranks.on_main(lambda: [stage.source("train", 0).digest() for stage in self.stages])

    def prompts(self, steps: int) -> set[str]:
        """All that so many steps will encode."""
        recipe = self.recipe
        prompts = set(self.demonstrations.prompts if recipe.imitates else ())
        for stage in self.stages if recipe.task_needs is not None else ():
            drawn = stage.source("train", recipe.seed).prompts(steps * recipe.tasks_per_step)
            prompts |= recipe.card.prompts_for(Task("", prompt) for prompt in drawn)
        return prompts

    def examples(self, more_skins: Sequence[str] = ()) -> Pixels:
        """Some clips of demonstrations, for a codec to be fitted to."""
        card = self.recipe.card
        others = (Dataset(card.data.model_copy(update={"skin": skin})) for skin in more_skins)
        skins = [self.demonstrations, *(dataset.demonstrations(card.demonstrations) for dataset in others)]
        wanted = min(CODEC_VIDEOS, CODEC_BYTES // (3 * math.prod(card.data.video_size)))
        of_each = max(wanted // len(skins), 1)
        return np.stack([clip for own in skins for clip in islice(self._clips(own), of_each)])

    def _clips(self, demonstrations: Demonstrations) -> Iterator[Pixels]:
        """Each begins with the frame that the model will code it against."""
        step, carries = self.recipe.data.frames - 1, self.recipe.model.carries_latents
        for _, video in map(demonstrations.__getitem__, range(len(demonstrations))):
            for start in range(0, len(video) - 1, step) if step else [0]:
                yield np.concatenate([video[[0 if carries else start]], video[start + 1 :][:step]])
