"""nano's codec: the principal components of small space-time patches, fitted in about a second."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import linear, pad

from framewalk.video import Pixels

# Components with less variance than this share of the first are rounding, and whitening would magnify them.
NEGLIGIBLE_VARIANCE = 1e-6
DECODE_BATCH = 8
STILL = "still_"


class Basis(NamedTuple):
    """latent = (values - mean) @ encoder and values = latent @ decoder + mean."""

    mean: Tensor
    encoder: Tensor
    decoder: Tensor

    @classmethod
    def fit(cls, patches: NDArray[Any], channels: int) -> Self:
        """Each component of the patches (..., size) is divided by the fourth root of its variance.

        Full whitening would let the rare ones drown out the walls; none would let noise drown out the agent.
        """
        # Most patches are alike, so the decomposition runs on the distinct ones, weighted by their counts.
        occurrences = Counter(map(bytes, np.ascontiguousarray(patches).reshape(-1, patches.shape[-1])))
        distinct = torch.from_numpy(np.stack([np.frombuffer(row, patches.dtype) for row in occurrences])).double()
        weights = torch.tensor(list(occurrences.values()), dtype=torch.float64)[:, None] / occurrences.total()
        mean = (weights * distinct).sum(0)
        rows = weights.sqrt() * (distinct - mean)
        if len(rows) > len(mean):
            variance, columns = torch.linalg.eigh(rows.T @ rows)
            variance, directions = variance.flip(0), columns.T.flip(0)
        else:
            _, singular, directions = torch.linalg.svd(rows, full_matrices=False)
            variance = singular**2
        variance = variance[:channels][variance[:channels] > NEGLIGIBLE_VARIANCE * variance[0]]
        scale = variance**-0.25 / variance.sqrt().mean().sqrt()
        basis = directions[: len(variance)]
        # A component's sign is arbitrary, and LAPACK builds differ in it.
        basis = basis * basis.gather(1, basis.abs().argmax(1, keepdim=True)).sign()
        return cls(mean.float(), (basis.T * scale).float().contiguous(), (basis / scale[:, None]).float().contiguous())

    def widened(self, channels: int) -> Self:
        """With idle components added."""
        more = channels - len(self.decoder)
        return self._replace(encoder=pad(self.encoder, (0, more)), decoder=pad(self.decoder, (0, 0, 0, more)))

    def encode(self, patches: NDArray[Any]) -> Tensor:
        return (torch.from_numpy(patches) - self.mean) @ self.encoder

    def decode(self, latents: Tensor, size: int | None = None) -> Tensor:
        """(..., channels) -> the first `size` values of each patch."""
        return linear(latents, self.decoder[:, :size].T, self.mean[:size])


class PatchCodec:
    """One latent vector for each `patch` x `patch` square over `stride` frames. Latent frame 0 is the first picture.

    With one basis, that picture is held still for `stride` frames. With a `still` basis too, it is coded by that, and
    the other frames by how they differ from it.
    """

    def __init__(self, patch: int, basis: Basis, still: Basis | None = None) -> None:
        self.patch, self.basis, self.still = patch, basis, still
        self.stride = len(basis.mean) // (3 * patch * patch)
        self.channels = len(basis.decoder)

    @classmethod
    def fit(cls, videos: Pixels, patch: int, stride: int, channels: int, changes: bool = False) -> Self:
        """Fit to uint8 videos (B, T, H, W, 3)."""
        if not changes:
            return cls(patch, Basis.fit(_to_patches(_hold_first(videos, stride), patch, stride), channels))
        basis = Basis.fit(_to_patches(_changes(videos), patch, stride), channels)
        still = Basis.fit(_to_patches(videos[:, :1], patch, 1), channels)
        channels = max(len(basis.decoder), len(still.decoder))
        return cls(patch, basis.widened(channels), still.widened(channels))

    @classmethod
    def of(cls, patch: int, tensors: dict[str, Tensor]) -> Self:
        still = Basis(*(tensors[STILL + name] for name in Basis._fields)) if f"{STILL}mean" in tensors else None
        return cls(patch, Basis(*(tensors[name] for name in Basis._fields)), still)

    def tensors(self) -> dict[str, Tensor]:
        still = self.still._asdict() if self.still else {}
        return self.basis._asdict() | {STILL + name: tensor for name, tensor in still.items()}

    def encode(self, videos: Pixels) -> Tensor:
        if self.still:
            first = self.still.encode(_to_patches(videos[:, :1], self.patch, 1))
            latents = torch.cat([first, self.basis.encode(_to_patches(_changes(videos), self.patch, self.stride))], 1)
        else:
            latents = self.basis.encode(_to_patches(_hold_first(videos, self.stride), self.patch, self.stride))
        return latents.permute(0, 4, 1, 2, 3)

    def decode(self, latents: Tensor) -> Iterator[Pixels]:
        for batch in latents.detach().float().cpu().permute(0, 2, 3, 4, 1).split(DECODE_BATCH):
            first = (self.still or self.basis).decode(batch[:, :1].contiguous(), 3 * self.patch**2)
            rest = self.basis.decode(batch[:, 1:].contiguous())
            if self.still:
                rest.unflatten(-1, (self.stride, 3 * self.patch**2)).add_(first[..., None, :])
            yield from np.concatenate([_to_frames(first, self.patch), _to_frames(rest, self.patch)], axis=1)


def _hold_first(videos: Pixels, stride: int) -> Pixels:
    return np.concatenate([videos[:, :1].repeat(stride, axis=1), videos[:, 1:]], axis=1)


def _changes(videos: Pixels) -> NDArray[np.int16]:
    return videos[:, 1:].astype(np.int16) - videos[:, :1]


def _to_patches(frames: NDArray[Any], patch: int, stride: int) -> NDArray[Any]:
    """(B, k stride, H, W, 3) -> (B, k, H / patch, W / patch, stride * patch * patch * 3)."""
    count, length, height, width, _ = frames.shape
    blocks = frames.reshape(count, length // stride, stride, height // patch, patch, width // patch, patch * 3)
    blocks = blocks.transpose(0, 1, 3, 5, 2, 4, 6)
    return blocks.reshape(*blocks.shape[:4], stride * patch * patch * 3)


def _to_frames(values: Tensor, patch: int) -> Pixels:
    """The inverse of `_to_patches`, rounded. It overwrites `values`."""
    count, frames, rows, columns, size = values.shape
    stride = size // (3 * patch * patch)
    pixels = values.add_(0.5).nan_to_num_().clamp_(0, 255).to(torch.uint8).numpy()
    # A patch's row of pixels moves as one item, which is several times faster than byte by byte.
    lines = pixels.view(np.dtype((np.void, patch * 3)))
    lines = lines.reshape(count, frames, rows, columns, stride, patch).transpose(0, 1, 4, 2, 5, 3)
    return np.ascontiguousarray(lines).view(np.uint8).reshape(count, frames * stride, rows * patch, columns * patch, 3)
