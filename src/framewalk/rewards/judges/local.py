"""Asking a transformers model for its first token's probabilities."""

from collections.abc import Iterator, Sequence

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from framewalk.rewards.judges.backend import Answer, Question
from framewalk.rewards.judges.settings import VlmSettings
from framewalk.runtime import ranks
from framewalk.runtime.hub import loading

TOP_TOKENS = 200


class LocalModel:
    def __init__(self, settings: VlmSettings) -> None:
        device = ranks.device_named(settings.device)
        dtype = torch.bfloat16 if device.type == "cuda" else torch.float32
        with loading(settings.model):
            self._processor = AutoProcessor.from_pretrained(
                settings.model, trust_remote_code=False, **settings.processor
            )
            model = AutoModelForImageTextToText.from_pretrained(
                settings.model, dtype=dtype, use_safetensors=True, trust_remote_code=False
            )
        self._model = model.to(device).eval()

    def answer(self, questions: Sequence[Question]) -> Iterator[Answer]:
        return map(self._answer, questions)

    @torch.no_grad()
    def _answer(self, question: Question) -> Answer:
        content = [
            {"type": "text", "text": self._plain(p)} if isinstance(p, str) else {"type": "image"} for p in question
        ]
        text = self._processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        images = [Image.fromarray(part) for part in question if not isinstance(part, str)]
        inputs = self._processor(text=[text], images=[images], add_special_tokens=False, return_tensors="pt")
        logits = self._model(**inputs.to(self._model.device, self._model.dtype), logits_to_keep=1).logits[0, -1]
        chances, tokens = logits.double().softmax(-1).topk(min(TOP_TOKENS, len(logits)))
        names = (self._processor.tokenizer.decode([token]) for token in tokens.tolist())
        return list(zip(names, chances.tolist(), strict=True))

    def _plain(self, text: str) -> str:
        """A prompt that holds `<image>` or the like must stay text."""
        for special in self._processor.tokenizer.all_special_tokens:
            text = text.replace(special, f"{special[0]} {special[1:]}")
        return text
