"""A Wan model of any size with random weights, made on its device. Nothing is read or downloaded."""

import torch
from diffusers import AutoencoderKLWan, WanTransformer3DModel

from framewalk.data import Dataset
from framewalk.models.lora import attach
from framewalk.models.model import Model
from framewalk.models.transformer.cost import FOLDED_TEXT
from framewalk.models.wan import adapter
from framewalk.models.wan.policy import Parts, make_policy, pick_dtype


def random_parts(recipe, device):
    """The same ones in every call."""
    architecture, lora = recipe.model.architecture, recipe.model.lora
    dtype = pick_dtype(recipe.memory, is_gpu=device.type != "cpu") if lora else torch.float32
    torch.manual_seed(0)
    with device:
        network = architecture.network(lambda _: WanTransformer3DModel.from_config(architecture.transformer))
        vae = AutoencoderKLWan.from_config(architecture.vae).requires_grad_(False)
    for name, parameter in network.requires_grad_(lora is None).named_parameters():
        if not set(name.split(".")) & set(WanTransformer3DModel._keep_in_fp32_modules):
            parameter.data = parameter.data.to(dtype)
    if lora:
        with torch.device("meta" if device.type == "meta" else "cpu"):
            attach(network, adapter.new_lora(network, lora.rank, 0), 1)
    return Parts(recipe.model.base, architecture, network.to(device), vae, lora and 1)


def random_model(recipe, device):
    """Its prompts' embeddings are random too, so it needs no text encoder."""
    model = Model(make_policy(random_parts(recipe, device), device, recipe.memory), recipe.card)
    width = recipe.model.architecture.transformer.get("text_dim", 4096)
    dtype = pick_dtype(recipe.memory, is_gpu=device.type != "cpu")
    generator = torch.Generator().manual_seed(0)
    for prompt in ("", *sorted(Dataset(recipe.data).source("train", 0).prompts(1))):
        embedding = torch.randn(FOLDED_TEXT - 2 if prompt else 1, width, generator=generator)
        model.policy.text.embeddings[prompt] = embedding.to(dtype)
    return model
