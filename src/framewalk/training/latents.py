"""The demonstrations, encoded once."""

import math
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from framewalk.data import Demonstrations, Task
from framewalk.models.model import Model
from framewalk.models.policy import Condition, PictureReader
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import progress
from framewalk.storage.checkpoints import writing
from framewalk.storage.files import atomic
from framewalk.video import Pixels

MAX_BYTES_IN_MEMORY = 2**30
LATENT = "latent"


class Latents:
    """In memory if they are small; otherwise in `folder`, which the ranks fill together and a resumed run reuses."""

    def __init__(self, model: Model, demonstrations: Demonstrations, folder: Path, label: str | None) -> None:
        self._folder, count = folder, len(demonstrations)
        self.prompts = demonstrations.prompts()
        # Filled in place: small results kept between large temporaries would fragment the heap by gigabytes.
        self._memory: dict[str, Tensor] | None = None
        self._is_given = not (model.card.data.from_text or isinstance(model.policy, PictureReader))
        fits = count * _bytes_of_one(model) <= MAX_BYTES_IN_MEMORY and ranks.count() == 1
        missing = ranks.on_main(lambda: [index for index in range(count) if fits or not self._file(index).is_file()])
        own = ranks.share(missing)
        with progress(label and "Demonstrations", len(own)) as advance:
            for index in own:
                tensors = _encode(model, *demonstrations[index])
                if fits and self._memory is None:
                    self._memory = {name: torch.empty(count, *one.shape) for name, one in tensors.items()}
                self._store(index, tensors)
                advance()
        ranks.gather([])

    def __len__(self) -> int:
        return len(self.prompts)

    def __getitem__(self, rows: Sequence[int]) -> tuple[Tensor, Condition]:
        if self._memory is None:
            each = [self._read(row) for row in rows]
            features = {name: torch.stack([tensors[name] for tensors in each]) for name in each[0]}
        else:
            features = {name: values[list(rows)] for name, values in self._memory.items()}
        whole, prompts = features.pop(LATENT), [self.prompts[row] for row in rows]
        if self._is_given:
            return whole[:, :, 1:], Condition(prompts, whole[:, :, :1])
        return whole, Condition(prompts, None, features)

    def _file(self, index: int) -> Path:
        return self._folder / f"{index:08d}.safetensors"

    def _store(self, index: int, tensors: dict[str, Tensor]) -> None:
        if self._memory is not None:
            for name, tensor in tensors.items():
                self._memory[name][index] = tensor
            return
        with writing(self._folder), atomic(self._file(index)) as partial:
            save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, partial)

    def _read(self, index: int) -> dict[str, Tensor]:
        try:
            tensors = load_file(self._file(index))
            return {LATENT: tensors[LATENT]} | tensors
        except (SafetensorError, OSError, KeyError):
            raise FramewalkError(f"{self._file(index)}: it is damaged. Remove it and add --resume.") from None


def _encode(model: Model, task: Task, video: Pixels) -> dict[str, Tensor]:
    """The whole video's latent (C, F, h, w), and the features of its first picture if the model has any."""
    condition = model.condition([task])
    parts = [part for part in (condition.given, model.encode(video[None], condition)) if part is not None]
    return {LATENT: torch.cat(parts, dim=2)[0]} | {name: values[0] for name, values in condition.features.items()}


def _bytes_of_one(model: Model) -> int:
    """A picture's features are taken to be as large as the latent."""
    copies = 2 if isinstance(model.policy, PictureReader) else 1
    return 4 * copies * math.prod(model.policy.latent_shape(*model.card.data.video_size))
