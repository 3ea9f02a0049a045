"""The demonstrations, encoded once."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from framewalk.kinds import Demonstrations
from framewalk.models.model import Model
from framewalk.models.policy import Condition
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import progress
from framewalk.storage.files import atomic

MAX_BYTES_IN_MEMORY = 2**30


class Latents:
    """In memory if they are small; otherwise in `folder`, which the ranks fill together and a resumed run reuses."""

    def __init__(self, model: Model, demonstrations: Demonstrations, folder: Path, label: str | None) -> None:
        self._folder, count = folder, len(demonstrations)
        self.prompts = demonstrations.prompts()
        self._given_frames = int(not model.card.data.from_text)
        shape = (count, *model.policy.latent_shape(*model.card.data.video_size))
        # Filled in place: small results kept between large temporaries would fragment the heap by gigabytes.
        fits = 4 * np.prod(shape) <= MAX_BYTES_IN_MEMORY and ranks.count() == 1
        self._memory = torch.empty(shape) if fits else None
        missing = ranks.on_main(lambda: [index for index in range(count) if fits or not self._file(index).is_file()])
        own = ranks.share(missing)
        with progress(label and "Demonstrations", len(own)) as advance:
            for index in own:
                task, video = demonstrations[index]
                condition = model.condition([task])
                parts = [condition.given, model.encode(video[None], condition)]
                self._store(index, torch.cat([part for part in parts if part is not None], dim=2)[0])
                advance()
        ranks.gather([])

    def __len__(self) -> int:
        return len(self.prompts)

    def __getitem__(self, rows: Sequence[int]) -> tuple[Tensor, Condition]:
        whole = torch.stack([self._read(row) for row in rows]) if self._memory is None else self._memory[list(rows)]
        condition = Condition([self.prompts[row] for row in rows], whole[:, :, :1] if self._given_frames else None)
        return whole[:, :, self._given_frames :], condition

    def _file(self, index: int) -> Path:
        return self._folder / f"{index:08d}.safetensors"

    def _store(self, index: int, latent: Tensor) -> None:
        if self._memory is not None:
            self._memory[index] = latent
            return
        try:
            with atomic(self._file(index)) as partial:
                save_file({"latent": latent.contiguous()}, partial)
        except SafetensorError as error:
            raise FramewalkError(
                f"{self._folder}: it cannot be written ({error}). Free space and add --resume."
            ) from None

    def _read(self, index: int) -> Tensor:
        try:
            return load_file(self._file(index))["latent"]
        except (SafetensorError, OSError, KeyError):
            raise FramewalkError(f"{self._file(index)}: it is damaged. Remove it and add --resume.") from None
