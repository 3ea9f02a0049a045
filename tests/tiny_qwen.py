"""A tiny random Qwen3-VL, saved as the hub's is."""

import json
import string

import torch
from transformers import Qwen2Tokenizer, Qwen3VLConfig, Qwen3VLForConditionalGeneration

SPECIAL = ["<|endoftext|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
TEMPLATE = (
    "{% for part in messages[0].content %}"
    "{{ part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}"
    "{% endfor %}{{ 'Answer' if enable_thinking is false else 'Think' }}"
)


def save_qwen(folder):
    vocabulary = {token: number for number, token in enumerate([*SPECIAL, *string.ascii_letters, "Ġ"])}
    Qwen2Tokenizer(vocab=vocabulary, merges=[], extra_special_tokens=SPECIAL[1:]).save_pretrained(folder)
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    patches = {"patch_size": 16, "merge_size": 2, "temporal_patch_size": 2, "processor_class": "Qwen3VLProcessor"}
    for file, kind in (
        ("preprocessor_config.json", {"image_processor_type": "Qwen2VLImageProcessorFast"}),
        ("video_preprocessor_config.json", {"video_processor_type": "Qwen3VLVideoProcessor"}),
    ):
        (folder / file).write_text(json.dumps(patches | kind))
    sizes = {"hidden_size": 24, "intermediate_size": 24}
    text = {"vocab_size": len(vocabulary), "num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 2}
    text |= {"head_dim": 12, "rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 2, 2]}}
    vision = {"depth": 1, "num_heads": 2, "out_hidden_size": 24, "deepstack_visual_indexes": [0]}
    names = ("vision_start", "vision_end", "image", "video")
    tokens = {f"{name}_token_id": number for number, name in enumerate(names, 1)}
    torch.manual_seed(0)
    config = Qwen3VLConfig(text_config=sizes | text, vision_config=sizes | vision, **tokens)
    Qwen3VLForConditionalGeneration(config).save_pretrained(folder)
    return folder
