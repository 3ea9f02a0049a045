"""Asking a transformers model for its first token's probabilities."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from PIL import Image
from transformers import PROCESSOR_MAPPING, AutoConfig, AutoModelForImageTextToText, AutoProcessor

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
            self._processor = _processor_class(settings.model).from_pretrained(
                settings.model, trust_remote_code=False, **settings.processor
            )
            model = AutoModelForImageTextToText.from_pretrained(
                settings.model, dtype=dtype, use_safetensors=True, trust_remote_code=False
            )
        self._for_the_template: Any = settings.request.get("chat_template_kwargs", {})
        self._model = model.to(device).eval()

    def answer(self, questions: Sequence[Question]) -> Iterator[Answer]:
        return map(self._answer, questions)

    @torch.no_grad()
    def _answer(self, question: Question) -> Answer:
        content = [
            {"type": "text", "text": self._plain(p)} if isinstance(p, str) else {"type": "image"} for p in question
        ]
        messages = [{"role": "user", "content": content}]
        text = self._processor.apply_chat_template(messages, add_generation_prompt=True, **self._for_the_template)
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


def _processor_class(name: str) -> Any:
    """Qwen's processors have a part for videos, which needs torchvision. A judge sends pictures, and does without."""
    config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    if not config.model_type.startswith("qwen"):
        return AutoProcessor
    own = PROCESSOR_MAPPING[type(config)]
    parts = [part for part in own.get_attributes() if part != "video_processor"]
    return type(own.__name__, (own,), {"get_attributes": classmethod(lambda _: parts), "video_processor": None})
