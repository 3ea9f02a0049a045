"""The navigation reward: a video's frame embeddings against a reference video's."""

import hashlib
from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterable, Sequence
from itertools import islice

import cv2
import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import interpolate, normalize
from transformers import AutoConfig, AutoModel, CLIPVisionModelWithProjection

from framewalk.data import Task
from framewalk.rewards.reward import Score
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.hub import loading
from framewalk.settings.config import Config
from framewalk.video import Pixels, evenly_spaced, evenly_timed

WEIGHTS = {"cosine": 0.5, "temporal": 0.2, "endpoints": 0.3}
STILL = 1e-3
"""A clip whose embedding travels less than this has not moved: the rest is rounding."""
CACHE_BYTES = 2**30
MOST_CACHED = 4096
NORMALISATION = {
    "dinov2": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "clip": ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)),
}


class EmbeddingSettings(Config):
    """reward.options of the embedding reward."""

    model: str = "facebook/dinov2-base"
    """A DINOv2 or CLIP model: a hub id or a folder."""
    side: int | None = Field(None, ge=14, le=2048)
    """Frames are stretched to this square, with nothing cropped. Unset, 224 or CLIP's own."""
    frames: int | None = Field(None, ge=1)
    """Embed only this many evenly spaced frames of each clip. Unset, all."""
    batch_size: int = Field(32, ge=1)
    """Frames that are embedded at once."""
    device: str = "auto"
    """Where the encoder runs: auto, cpu or a GPU such as cuda:0."""


class EmbeddingReward:
    """0.5 cosine + 0.2 temporal + 0.3 endpoints."""

    needs = ("reference",)

    def __init__(self, settings: EmbeddingSettings) -> None:
        self.settings, self._device = settings, ranks.device_named(settings.device)
        with loading(settings.model):
            config = AutoConfig.from_pretrained(settings.model, trust_remote_code=False)
            self._family = next((name for name in NORMALISATION if config.model_type.startswith(name)), None)
            if self._family is None:
                raise FramewalkError(f"{settings.model} is a {config.model_type} model. Name a DINOv2 or CLIP model.")
            loader = CLIPVisionModelWithProjection if config.model_type == "clip_vision_model" else AutoModel
            model = loader.from_pretrained(settings.model, dtype=torch.float32, use_safetensors=True)
        self._model = model.to(self._device).eval()
        own = getattr(config, "vision_config", config).image_size if self._family == "clip" else 224
        self._side = settings.side or own
        self._mean, self._std = 255 * torch.tensor(NORMALISATION[self._family], device=self._device)
        self._references: OrderedDict[Hashable, Tensor] = OrderedDict()

    def __call__(self, videos: Sequence[Pixels], task: Task) -> list[Score]:
        reference = self._reference(task)
        clips = [[video[index] for index in self._chosen(len(video))] for video in videos]
        embedded = self.embed(frame for clip in clips for frame in clip).split([len(clip) for clip in clips])
        compared = (compare(embeddings, reference) for embeddings in embedded)
        return [Score(sum(weight * parts[name] for name, weight in WEIGHTS.items()), parts) for parts in compared]

    def _chosen(self, length: int) -> list[int]:
        return evenly_spaced(length, min(self.settings.frames or length, length))

    def _reference(self, task: Task) -> Tensor:
        if not task.solutions:
            raise FramewalkError(f"{task.key} has no reference video, which the embedding reward needs. Add one.")
        clip = task.solutions[0]
        # Not the task's key, which repeats between datasets and splits.
        key = clip if isinstance(clip, Hashable) else hashlib.sha256(np.asarray(clip).tobytes()).digest()
        if key not in self._references:
            self._references[key] = self._embed_in_time(clip)
            while len(self._references) > max(min(MOST_CACHED, CACHE_BYTES // self._references[key].nbytes), 1):
                self._references.popitem(last=False)
        return self._references[key]

    def _embed_in_time(self, clip: Iterable[Pixels]) -> Tensor:
        """A frame that is held counts for as long as it shows."""
        timeline = evenly_timed(clip)
        repeats = Counter(timeline[place] for place in self._chosen(len(timeline)))
        return self.embed(frame for index, frame in enumerate(clip) for _ in range(repeats[index]))

    @torch.no_grad()
    def embed(self, frames: Iterable[Pixels]) -> Tensor:
        """Frames (H, W, 3) -> unit vectors (T, D), in float64 on the CPU."""
        squares, results = map(self._square, frames), []
        while batch := list(islice(squares, self.settings.batch_size)):
            pixels = ((torch.from_numpy(np.stack(batch)).to(self._device) - self._mean) / self._std).permute(0, 3, 1, 2)
            if self._family == "clip":
                pooled = self._model.vision_model(pixel_values=pixels, interpolate_pos_encoding=True).pooler_output
                results.append(self._model.visual_projection(pooled).cpu())
            else:
                results.append(self._model(pixel_values=pixels).pooler_output.cpu())
        return normalize(torch.cat(results).double(), dim=1)

    def _square(self, frame: Pixels) -> Pixels:
        method = cv2.INTER_AREA if min(frame.shape[:2]) >= self._side else cv2.INTER_CUBIC
        return cv2.resize(np.ascontiguousarray(frame), (self._side, self._side), interpolation=method)


def compare(generated: Tensor, reference: Tensor) -> dict[str, float]:
    """Unit vectors (T, D) of any two lengths. The shorter is interpolated, and normalised again.

    cosine    = the mean cosine of matching frames
    endpoints = the mean of the first and of the last frames' cosine
    temporal  = 1 - mean |c_t - c*_t|, with c_t the share of the whole distance travelled by step t

    A clip that never moves has c = 0 throughout. Two single frames have no steps, and temporal = 1.
    """
    length = max(len(generated), len(reference))
    ours, theirs = (
        normalize(interpolate(clip.T[None], length, mode="linear", align_corners=True)[0].T, dim=1)
        for clip in (generated, reference)
    )
    cosines = (ours * theirs).sum(dim=1)
    lag = (_progress(ours) - _progress(theirs)).abs().mean().item() if length > 1 else 0.0
    return {"cosine": cosines.mean().item(), "temporal": 1 - lag, "endpoints": cosines[[0, -1]].mean().item()}


def _progress(embeddings: Tensor) -> Tensor:
    travelled = embeddings.diff(dim=0).norm(dim=1).cumsum(0)
    return travelled / (travelled[-1] + 1e-8) if travelled[-1] > STILL else torch.zeros_like(travelled)
