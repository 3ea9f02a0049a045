"""Loading one part of a Wan pipeline, and its encoders of text and of pictures."""

import gc
from collections.abc import Collection
from typing import Any

import torch
from huggingface_hub import constants
from PIL import Image
from torch import Tensor

from framewalk.models.wan.architecture import TEXT_LENGTH
from framewalk.runtime.errors import FramewalkError, memory_advice
from framewalk.runtime.hub import loading
from framewalk.runtime.progress import warn
from framewalk.video import Pixels

TIED_EMBEDDING = "encoder.embed_tokens.weight"


def load_part(kind: Any, source: str, subfolder: str, dtype: torch.dtype) -> Any:
    """Weights that the files lack are an error: the libraries would make them up, with only a warning."""
    is_offline = constants.HF_HUB_OFFLINE  # without being told, diffusers still asks the hub about a model in shards
    with loading(source):
        part, report = kind.from_pretrained(
            source,
            subfolder=subfolder,
            dtype=dtype,
            use_safetensors=True,
            output_loading_info=True,
            local_files_only=is_offline,
        )
    missing = set(report["missing_keys"])
    if TIED_EMBEDDING in missing and "shared.weight" not in missing:
        part.set_input_embeddings(part.shared)
    if missing := missing - {TIED_EMBEDDING}:
        raise FramewalkError(f"{source}: {subfolder} lacks weights, such as {min(missing)}. Download it again.")
    return part.eval().requires_grad_(False)


class TextCache:
    """Each prompt's embedding (tokens, width), without padding, on the CPU. The encoder is loaded only to add some."""

    def __init__(self, base: str, device: torch.device, dtype: torch.dtype) -> None:
        self._base, self._device, self._dtype = base, device, dtype
        self.embeddings: dict[str, Tensor] = {}

    @property
    def longest(self) -> int:
        return max(map(len, self.embeddings.values()))

    def add(self, prompts: Collection[str]) -> None:
        if new := sorted(set(prompts) - self.embeddings.keys()):
            with memory_advice("encoding prompts", "Set memory.offload=true."):
                self._encode(new)
            gc.collect()
            torch.cuda.empty_cache()

    @torch.no_grad()
    def _encode(self, prompts: list[str]) -> None:
        from diffusers.pipelines.wan.pipeline_wan import prompt_clean
        from transformers import AutoTokenizer, UMT5EncoderModel

        with loading(self._base):
            tokenizer = AutoTokenizer.from_pretrained(self._base, subfolder="tokenizer", trust_remote_code=False)
        encoder = load_part(UMT5EncoderModel, self._base, "text_encoder", self._dtype).to(self._device)
        for prompt in prompts:
            tokens = tokenizer(prompt_clean(prompt), truncation=True, max_length=TEXT_LENGTH, return_tensors="pt")
            if tokens.input_ids.shape[1] == TEXT_LENGTH:
                warn(f"only the first {TEXT_LENGTH} tokens are read of the prompt {prompt!r:.60}...")
            self.embeddings[prompt] = encoder(tokens.input_ids.to(self._device)).last_hidden_state[0].cpu()


class PictureEncoder:
    """CLIP's last layer but one, in fp32."""

    def __init__(self, base: str, device: torch.device) -> None:
        from transformers import CLIPImageProcessor, CLIPVisionModel

        with loading(base):
            self._processor = CLIPImageProcessor.from_pretrained(base, subfolder="image_processor")
        self._encoder = load_part(CLIPVisionModel, base, "image_encoder", torch.float32).to(device)

    @torch.no_grad()
    def __call__(self, pictures: Pixels) -> Tensor:
        """uint8 (B, H, W, 3) -> (B, tokens, width), on the CPU."""
        inputs = self._processor(images=[Image.fromarray(picture) for picture in pictures], return_tensors="pt")
        return self._encoder(**inputs.to(self._encoder.device), output_hidden_states=True).hidden_states[-2].cpu()
