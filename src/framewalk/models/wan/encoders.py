"""Loading one part of a Wan pipeline, and its encoders of text and of pictures."""

import gc
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from safetensors import safe_open
from torch import Tensor

from framewalk.models.wan.architecture import TEXT_LENGTH
from framewalk.runtime.errors import FramewalkError, memory_advice
from framewalk.runtime.hub import folder_of, loading
from framewalk.runtime.progress import warn
from framewalk.video import Pixels

TIED_EMBEDDING = "encoder.embed_tokens.weight"


def load_part(kind: Any, source: str, subfolder: str, dtype: torch.dtype | None) -> Any:
    """With no `dtype`, weights that are stored in bf16 stay so, which takes half the memory and loses nothing.

    Weights that the files lack are an error: the libraries would make them up, with only a warning.
    """
    folder = _existing_folder(source, subfolder)
    with loading(source):
        dtype = dtype or _stored_dtype(folder, getattr(kind, "_keep_in_fp32_modules", None) or ())
        part, report = kind.from_pretrained(folder, dtype=dtype, use_safetensors=True, output_loading_info=True)
    missing = set(report["missing_keys"])
    if TIED_EMBEDDING in missing and "shared.weight" not in missing:
        part.set_input_embeddings(part.shared)
    if missing := missing - {TIED_EMBEDDING}:
        raise FramewalkError(f"{source}: {subfolder} lacks weights, such as {min(missing)}. Download it again.")
    return part.eval().requires_grad_(False)


def _existing_folder(source: str, subfolder: str) -> Path:
    if not (folder := folder_of(source, subfolder)).is_dir():
        raise FramewalkError(f"{source}: the model cannot be loaded, as it has no {subfolder}. Download it again.")
    return folder


def _stored_dtype(folder: Path, always_fp32: Collection[str]) -> torch.dtype:
    dtypes = set()
    for file in folder.glob("*.safetensors"):
        with safe_open(file, "pt") as opened:
            names = [name for name in opened.keys() if set(name.split(".")).isdisjoint(always_fp32)]  # noqa: SIM118
            dtypes |= {opened.get_slice(name).get_dtype() for name in names}
    return torch.bfloat16 if dtypes == {"BF16"} else torch.float32


def widen_while_running(module: torch.nn.Module) -> None:
    """The module computes in fp32, and holds a copy of its weights in fp32 only during a call."""
    stored = {parameter: parameter.data for parameter in module.parameters()}

    def widen(*_: Any) -> None:
        for parameter, data in stored.items():
            parameter.data = data.float()

    def restore(*_: Any) -> None:
        for parameter, data in stored.items():
            parameter.data = data

    module.register_forward_pre_hook(widen)
    module.register_forward_hook(restore)


def encode_in_fp32(text_encoder: Any) -> None:
    """A block at a time. UMT5 rounds its activations to its weights' dtype, so wider inputs would not do."""
    text_encoder.encoder.embed_tokens.register_forward_hook(lambda _module, _tokens, vectors: vectors.float())
    for module in (*text_encoder.encoder.block, text_encoder.encoder.final_layer_norm):
        widen_while_running(module)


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

        folder = _existing_folder(self._base, "tokenizer")
        with loading(self._base):
            tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        is_fp32 = self._dtype == torch.float32
        encoder = load_part(UMT5EncoderModel, self._base, "text_encoder", None if is_fp32 else self._dtype)
        encoder.to(self._device)
        if is_fp32:
            encode_in_fp32(encoder)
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
            self._processor = CLIPImageProcessor.from_pretrained(_existing_folder(base, "image_processor"))
        self._encoder = load_part(CLIPVisionModel, base, "image_encoder", torch.float32).to(device)

    @torch.no_grad()
    def __call__(self, pictures: Pixels) -> Tensor:
        """uint8 (B, H, W, 3) -> (B, tokens, width), on the CPU."""
        inputs = self._processor(images=[Image.fromarray(picture) for picture in pictures], return_tensors="pt")
        return self._encoder(**inputs.to(self._encoder.device), output_hidden_states=True).hidden_states[-2].cpu()
