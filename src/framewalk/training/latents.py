"""The demonstrations' clips, encoded once."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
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
LATENT, GIVEN = "latent", "given"


class Latents:
    """In memory if they are small; otherwise in `folder`, which the ranks fill together and a resumed run reuses."""

    def __init__(self, model: Model, demonstrations: Demonstrations, folder: Path, label: str | None) -> None:
        self._folder, count, most = folder, len(demonstrations), model.card.data.chain
        self._prompts = demonstrations.prompts
        # Filled in place: small results kept between large temporaries would fragment the heap by gigabytes.
        self._memory: dict[str, Tensor] = {}
        self._clips: list[tuple[int, int]] = []
        """Each one's demonstration, and its place in that."""
        size = count * demonstrations.mean_clips * _bytes_of_a_clip(model)
        fits = size <= MAX_BYTES_IN_MEMORY and ranks.count() == 1
        missing = ranks.on_main(lambda: [index for index in range(count) if fits or not self._file(index).is_file()])
        own = ranks.share(missing)
        with progress(label and "Demonstrations", len(own)) as advance:
            for index in own:
                if (tensors := _encode(model, *demonstrations[index])) and fits:
                    self._keep(index, tensors, room=count * most)
                elif tensors:
                    self._write(index, tensors)
                advance()
        ranks.gather([])
        if not fits:
            self._clips = ranks.on_main(lambda: [(n, clip) for n in range(count) for clip in range(self._clips_in(n))])

    def __len__(self) -> int:
        return len(self._clips)

    def __getitem__(self, rows: Sequence[int]) -> tuple[Tensor, Condition]:
        if self._memory:
            features = {name: values[list(rows)] for name, values in self._memory.items()}
        else:
            each = [self._read(*self._clips[row]) for row in rows]
            features = {name: torch.stack([tensors[name] for tensors in each]) for name in each[0]}
        latents, given = features.pop(LATENT), features.pop(GIVEN, None)
        return latents, Condition([self._prompts[self._clips[row][0]] for row in rows], given, features)

    def _keep(self, index: int, tensors: dict[str, Tensor], room: int) -> None:
        """Room that is never written to takes no memory."""
        self._memory = self._memory or {name: torch.empty(room, *own.shape[1:]) for name, own in tensors.items()}
        for name, own in tensors.items():
            self._memory[name][len(self._clips) :][: len(own)] = own
        self._clips += [(index, clip) for clip in range(len(tensors[LATENT]))]

    def _file(self, index: int) -> Path:
        return self._folder / f"clips-{index:08d}.safetensors"

    def _write(self, index: int, tensors: dict[str, Tensor]) -> None:
        with writing(self._folder), atomic(self._file(index)) as partial:
            save_file(tensors, partial)

    def _clips_in(self, index: int) -> int:
        if not self._file(index).is_file():  # it shows no legal move
            return 0
        with self._opened(index) as file:
            return int(file.get_slice(LATENT).get_shape()[0])

    def _read(self, index: int, clip: int) -> dict[str, Tensor]:
        with self._opened(index) as file:
            return {name: file.get_slice(name)[clip] for name in {LATENT, *file.keys()}}

    @contextmanager
    def _opened(self, index: int) -> Iterator[Any]:
        try:
            with safe_open(self._file(index), "pt") as file:
                yield file
        except (SafetensorError, OSError):
            raise FramewalkError(f"{self._file(index)}: it is damaged. Remove it and add --resume.") from None


def _encode(model: Model, task: Task, video: Pixels) -> dict[str, Tensor]:
    """What each clip must generate, (clips, C, F, h, w), and all that it is given, (clips, ...)."""
    if not (clips := list(model.encode(task, video))):
        return {}
    condition = Condition.join([condition for condition, _ in clips])
    given = {} if condition.given is None else {GIVEN: condition.given}
    tensors = {LATENT: torch.cat([latents for _, latents in clips]), **given, **condition.features}
    return {name: values.contiguous() for name, values in tensors.items()}


def _bytes_of_a_clip(model: Model) -> int:
    """A picture's features are taken to be as large as the latent."""
    frames, height, width = model.card.data.video_size
    copies = 2 if isinstance(model.policy, PictureReader) else 1
    return 4 * copies * math.prod(model.policy.latent_shape(frames + model.carried_frames, height, width))
