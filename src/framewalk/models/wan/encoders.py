"""Wan's encoders of text and of pictures."""

from typing import Any

import torch
from PIL import Image
from torch import Tensor

from framewalk.models.pretrained import load_part, part_folder, widen_while_running
from framewalk.models.wan.architecture import TEXT_LENGTH
from framewalk.runtime.hub import loading
from framewalk.runtime.progress import warn
from framewalk.video import Pixels


class TextEncoder:
    """UMT5, on one prompt at a time and without padding."""

    def __init__(self, base: str, device: torch.device, dtype: torch.dtype) -> None:
        from transformers import AutoTokenizer, UMT5EncoderModel

        with loading(base):
            self._tokenizer = AutoTokenizer.from_pretrained(part_folder(base, "tokenizer"), trust_remote_code=False)
        is_fp32 = dtype == torch.float32
        self._encoder = load_part(UMT5EncoderModel, base, "text_encoder", None if is_fp32 else dtype).to(device)
        if is_fp32:
            encode_in_fp32(self._encoder)

    def __call__(self, prompt: str) -> Tensor:
        from diffusers.pipelines.wan.pipeline_wan import prompt_clean

        tokens = self._tokenizer(prompt_clean(prompt), truncation=True, max_length=TEXT_LENGTH, return_tensors="pt")
        if tokens.input_ids.shape[1] == TEXT_LENGTH:
            warn(f"only the first {TEXT_LENGTH} tokens are read of the prompt {prompt!r:.60}...")
        return self._encoder(tokens.input_ids.to(self._encoder.device)).last_hidden_state[0]


def encode_in_fp32(text_encoder: Any) -> None:
    """A block at a time. UMT5 rounds its activations to its weights' dtype, so wider inputs would not do."""
    text_encoder.encoder.embed_tokens.register_forward_hook(lambda _module, _tokens, vectors: vectors.float())
    for module in (*text_encoder.encoder.block, text_encoder.encoder.final_layer_norm):
        widen_while_running(module)


class PictureEncoder:
    """CLIP's last layer but one, in fp32."""

    def __init__(self, base: str, device: torch.device) -> None:
        from transformers import CLIPImageProcessor, CLIPVisionModel

        with loading(base):
            self._processor = CLIPImageProcessor.from_pretrained(part_folder(base, "image_processor"))
        self._encoder = load_part(CLIPVisionModel, base, "image_encoder", torch.float32).to(device)

    @torch.no_grad()
    def __call__(self, pictures: Pixels) -> Tensor:
        """uint8 (B, H, W, 3) -> (B, tokens, width), on the CPU."""
        inputs = self._processor(images=[Image.fromarray(picture) for picture in pictures], return_tensors="pt")
        return self._encoder(**inputs.to(self._encoder.device), output_hidden_states=True).hidden_states[-2].cpu()
