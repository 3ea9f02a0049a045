"""Transformers in Wan's own layout: the folders that Wan publishes, and single files such as ComfyUI's.

Only the transformer is read from there. Wan's own VAE and encoders are pickles, which are never opened.
"""

import copy
from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file

from framewalk.models.wan import names
from framewalk.models.wan.architecture import PUBLISHED, Architecture, published_name
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.hub import loading, local_copy

PREFIX = "model.diffusion_model."
TELLING_KEY = "head.modulation"

Shapes = dict[str, tuple[int, ...]]


def is_native(base: str) -> bool:
    if not Path(base).exists():
        return published_name(f"{base}-Diffusers") is not None
    return not (Path(base) / "model_index.json").is_file() and bool(_files(Path(base)))


@cache
def published_twin(base: str) -> str:
    """The published pipeline whose transformers have the same shapes."""
    if not Path(base).exists():
        return str(published_name(f"{base}-Diffusers"))
    found = {expert: _shapes(files) for expert, files in _files(Path(base)).items()}
    [first, *_] = found.values()
    for name, architecture in PUBLISHED.items():
        if tuple(found) == architecture.experts and _is_like(first, architecture):
            return name
    raise FramewalkError(
        f"{base}: no published Wan model has a transformer of these shapes. For an A14B, name the folder that holds "
        "both experts. Otherwise set model.parts to a pipeline in diffusers' layout that has one."
    )


def _is_like(shapes: Shapes, architecture: Architecture) -> bool:
    own = _wanted_shapes(architecture.transformer_skeleton())
    return own["patch_embedding.weight"] == shapes.get("patch_embedding.weight") and own.keys() <= shapes.keys()


def load_transformer(base: str, expert: str, architecture: Architecture, dtype: torch.dtype) -> Any:
    files = _files(local_copy(base, "*.safetensors")).get(expert)
    if not files:
        raise FramewalkError(f"{base} and model.parts differ in their number of experts. Name parts of its own kind.")
    network = copy.deepcopy(architecture.transformer_skeleton())
    _check_shapes(_shapes(files), _wanted_shapes(network), base)
    with loading(base):
        tensors = {_our_key(key): tensor for file in files for key, tensor in load_file(file).items()}
    for name, tensor in tensors.items():
        stays_fp32 = set(name.split(".")) & set(network._keep_in_fp32_modules)
        tensors[name] = tensor.to(torch.float32 if stays_fp32 else dtype)
    network.load_state_dict(tensors, assign=True)
    # The positions' table is computed, and no file holds it.
    network.rope = type(rope := network.rope)(rope.attention_head_dim, rope.patch_size, rope.max_seq_len)
    return network.eval().requires_grad_(False)


def _files(path: Path) -> dict[str, list[Path]]:
    """Each expert's. Empty if there is no transformer here."""
    if experts := names.find_experts(sorted(path.glob("[!.]*"))):
        found = {expert: _files_of_one(place) for expert, place in experts.items()}
    else:
        found = {"": _files_of_one(path)}
    return found if all(found.values()) else {}


def _files_of_one(path: Path) -> list[Path]:
    if path.is_dir():  # `_shapes` says so if one of these is damaged
        files = sorted(path.glob("diffusion_pytorch_model*.safetensors"))
    else:
        files = [path] if path.suffix.lower() == ".safetensors" else []
    return files if any(key.removeprefix(PREFIX) == TELLING_KEY for key in _stored_shapes(files)) else []


def _stored_shapes(files: list[Path]) -> Shapes:
    shapes: Shapes = {}
    for file in files:
        try:
            shapes |= _header(file, file.stat().st_mtime_ns)
        except (SafetensorError, OSError) as error:
            raise FramewalkError(f"{file}: not a safetensors file ({error}). Download it again.") from None
    return shapes


@cache
def _header(file: Path, _modified: int) -> Shapes:
    """It is asked for whenever a task is checked against the model."""
    with safe_open(file, "pt") as opened:
        return {key: tuple(opened.get_slice(key).get_shape()) for key in opened.keys()}  # noqa: SIM118 (not a dict)


def _shapes(files: list[Path]) -> Shapes:
    return {_our_key(key): shape for key, shape in _stored_shapes(files).items()}


def _wanted_shapes(skeleton: Any) -> Shapes:
    return {name: tuple(parameter.shape) for name, parameter in skeleton.named_parameters()}


def _our_key(key: str) -> str:
    """A key that is not known stays as it is."""
    key = key.removeprefix(PREFIX)
    layer, _, kind = key.rpartition(".")
    if kind in ("weight", "bias"):
        return f"{names.to_diffusers(layer) or layer}.{kind}"
    return names.to_diffusers(key) or key


def _check_shapes(stored: Shapes, wanted: Shapes, base: str) -> None:
    if missing := wanted.keys() - stored.keys():
        raise FramewalkError(f"{base}: it lacks weights, such as {min(missing)}. Download it again.")
    if unused := stored.keys() - wanted.keys():
        raise FramewalkError(
            f"{base}: the key {min(unused):.120} would go unused. Name a plain Wan transformer, not a quantised one."
        )
    if other := [name for name, shape in wanted.items() if stored[name] != shape]:
        raise FramewalkError(
            f"{base}: {other[0]} is {stored[other[0]]}, where the pipeline has {wanted[other[0]]}. Check model.parts."
        )
