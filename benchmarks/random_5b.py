"""Wan2.2-TI2V-5B's pipeline with random weights, written a shard at a time. It takes 24 GB of disk."""

import json
import re
import string

import torch
from diffusers import AutoencoderKLWan, UniPCMultistepScheduler
from safetensors.torch import save_file
from transformers import AutoTokenizer, T5Tokenizer, UMT5Config, UMT5EncoderModel

from framewalk.models.wan.architecture import PUBLISHED
from framewalk.runtime import ranks

NAME = "Wan-AI/Wan2.2-TI2V-5B-Diffusers"
UMT5_XXL = {"vocab_size": 256384, "d_model": 4096, "d_kv": 64, "d_ff": 10240, "num_layers": 24, "num_heads": 64}
INDEX = {
    "_class_name": "WanPipeline",
    "_diffusers_version": "0.35.0",
    "expand_timesteps": True,
    "boundary_ratio": None,
    "scheduler": ["diffusers", "UniPCMultistepScheduler"],
    "text_encoder": ["transformers", "UMT5EncoderModel"],
    "tokenizer": ["transformers", "T5TokenizerFast"],
    "transformer": ["diffusers", "WanTransformer3DModel"],
    "transformer_2": [None, None],
    "vae": ["diffusers", "AutoencoderKLWan"],
}


def save_pipeline(folder, prompts, tokenizer=None):
    """Without a `tokenizer` from the hub, each word of the prompts is a token."""
    torch.manual_seed(0)
    architecture = PUBLISHED[NAME]
    AutoencoderKLWan.from_config(architecture.vae).save_pretrained(folder / "vae")

    transformer = architecture.transformer_skeleton()
    transformer.save_config(folder / "transformer")
    _save_shards(transformer, folder / "transformer", "diffusion_pytorch_model", shards=5)

    config = UMT5Config(**UMT5_XXL, feed_forward_proj="gated-gelu", architectures=["UMT5EncoderModel"])
    config.save_pretrained(folder / "text_encoder")
    with torch.device("meta"):
        text_encoder = UMT5EncoderModel(config)
    _save_shards(text_encoder, folder / "text_encoder", "model", shards=3)

    (AutoTokenizer.from_pretrained(tokenizer) if tokenizer else _by_words(prompts)).save_pretrained(
        folder / "tokenizer"
    )
    scheduler = UniPCMultistepScheduler(prediction_type="flow_prediction", use_flow_sigmas=True, flow_shift=5.0)
    scheduler.save_config(folder / "scheduler")
    (folder / "model_index.json").write_text(json.dumps(INDEX))


def _save_shards(skeleton, folder, stem, shards):
    """In bf16. A tied embedding is stored once, as the hub has it."""
    parameters = {name: p for name, p in skeleton.named_parameters() if name != "encoder.embed_tokens.weight"}
    total, before, file_of = sum(p.numel() for p in parameters.values()), 0, {}
    for name, parameter in parameters.items():
        file_of[name] = f"{stem}-{1 + before * shards // total:05d}-of-{shards:05d}.safetensors"
        before += parameter.numel()
    for file in sorted(set(file_of.values())):
        tensors = {name: _random(name, parameters[name].shape) for name in parameters if file_of[name] == file}
        save_file(tensors, folder / file, {"format": "pt"})
        del tensors
    index = {"metadata": {"total_size": 2 * total}, "weight_map": file_of}
    (folder / f"{stem}.safetensors.index.json").write_text(json.dumps(index))


def _random(name, shape):
    """Norms scale by 1, and a matrix keeps its input's size roughly."""
    if len(shape) == 1:
        return torch.full(shape, name.endswith("weight"), dtype=torch.bfloat16)
    bound = shape[1:].numel() ** -0.5
    return torch.empty(shape, dtype=torch.bfloat16, device=ranks.device_named("auto")).uniform_(-bound, bound).cpu()


def _by_words(prompts):
    words = sorted({word for prompt in prompts for word in re.findall(r"\w+", prompt)})
    pieces = ["<pad>", "</s>", "<unk>", "▁", *(f"▁{word}" for word in words), *string.printable.strip()]
    return T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=0)
