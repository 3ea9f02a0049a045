"""LoRA files, as diffusers, PEFT, ComfyUI, kohya's scripts and DiffSynth-Studio spell them."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import atomic, check_file, read_json

FORMATS = ("diffusers", "diffsynth", "comfyui")
FILE = "pytorch_lora_weights.safetensors"
MAX_LORA_BYTES = 16 * 2**30
BLOCK_NAMES = {
    f"{ours}.{part}": f"{native}.{letter}"
    for ours, native in (("attn1", "self_attn"), ("attn2", "cross_attn"))
    for part, letter in (("to_q", "q"), ("to_k", "k"), ("to_v", "v"), ("to_out.0", "o"))
} | {"ffn.net.0.proj": "ffn.0", "ffn.net.2": "ffn.2"}
"""Within a block: diffusers' name of each matrix, and Wan's own."""
OUTER_NAMES = {
    "condition_embedder.text_embedder.linear_1": "text_embedding.0",
    "condition_embedder.text_embedder.linear_2": "text_embedding.2",
    "condition_embedder.time_embedder.linear_1": "time_embedding.0",
    "condition_embedder.time_embedder.linear_2": "time_embedding.2",
    "condition_embedder.time_proj": "time_projection.1",
    "proj_out": "head.head",
}
KEY = re.compile(
    r"(?:(?:base_model\.model|model|transformer|diffusion_model|pipe\.dit)\.)*(?:lora_unet_)?"
    r"(?:blocks[._](?P<block>\d{1,4})[._])?(?P<matrix>[\w.]+?)"
    r"\.(?:lora[._](?P<half>A|B|down|up)(?:\.default)?\.weight|alpha)"
)


class Factors(NamedTuple):
    """The matrix changes by up @ down: (out, rank) @ (rank, in). Any alpha / rank is already in `up`."""

    down: Tensor
    up: Tensor


Lora = dict[str, Factors]
"""By diffusers' name of the matrix."""


def read_lora(path: Path) -> Lora:
    """A safetensors file, or a folder that holds one. Every key must be used."""
    file = _find_file(path)
    try:
        with safe_open(file, "pt") as opened:
            tensors = {key: opened.get_tensor(key).float() for key in opened.keys()}  # noqa: SIM118 (not a dict)
            settings = json.loads((opened.metadata() or {}).get("lora_adapter_metadata", "{}"))
    except (SafetensorError, OSError, ValueError, RecursionError) as error:
        raise FramewalkError(
            f"{file}: not a safetensors file ({error}). Download it again; a pickle is never opened, so convert it."
        ) from None
    if file.stem == "adapter_model":
        settings = read_json(file.with_name("adapter_config.json"))
    parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in tensors.items():
        name, part = _parse_key(key, file)
        if parts[name].setdefault(part, tensor) is not tensor:
            raise FramewalkError(f"{file}: the key {key} repeats another. Keep one spelling.")
    if not parts:
        raise FramewalkError(f"{file}: it holds no tensors. Name a LoRA file.")
    return {name: _factors(name, own, settings, file) for name, own in parts.items()}


def _find_file(path: Path) -> Path:
    found = (
        sorted(file for file in path.iterdir() if file.suffix.lower() == ".safetensors") if path.is_dir() else [path]
    )
    if len(found) != 1:
        raise FramewalkError(f"{path}: it holds {len(found)} safetensors files. Name the LoRA's own.")
    check_file(found[0], MAX_LORA_BYTES)
    return found[0]


def _parse_key(key: str, file: Path) -> tuple[str, str]:
    """Diffusers' name of the matrix, and `down`, `up` or `alpha`."""
    if match := KEY.fullmatch(key):
        for ours, native in (BLOCK_NAMES if match["block"] else OUTER_NAMES).items():
            if match["matrix"].replace(".", "_") in (ours.replace(".", "_"), native.replace(".", "_")):
                half = match["half"] or "alpha"
                prefix = f"blocks.{int(match['block'])}." if match["block"] else ""
                return prefix + ours, {"A": "down", "B": "up"}.get(half, half)
    raise FramewalkError(f"{file}: the key {key:.120} would go unused. Name a plain LoRA of this Wan transformer.")


def _factors(name: str, parts: dict[str, Tensor], settings: Any, file: Path) -> Factors:
    down, up = parts.get("down"), parts.get("up")
    if down is None or up is None or down.ndim != 2 or up.ndim != 2 or not 0 < len(down) == up.shape[1]:
        raise FramewalkError(f"{file}: {name} does not have two matrices of one rank. Export the LoRA again.")
    try:
        scale = float(parts["alpha"]) / len(down) if "alpha" in parts else _scale(name, len(down), settings)
    except (AttributeError, TypeError, ValueError, RuntimeError, re.error):
        raise FramewalkError(f"{file}: the alpha of {name} is not a number. Export the LoRA again.") from None
    if not (down.isfinite().all() and (up := up * scale).isfinite().all()):
        raise FramewalkError(f"{file}: {name} holds NaN or infinity. Use an earlier checkpoint.")
    return Factors(down, up)


def _scale(name: str, rank: int, stored: dict[str, Any]) -> float:
    """From PEFT's settings. Without any, it is 1."""
    settings = {key.removeprefix("transformer."): value for key, value in stored.items()}
    patterns = (settings.get("alpha_pattern") or {}).items()
    alpha = next((own for key, own in patterns if re.fullmatch(rf"(.*\.)?({key})", name)), settings.get("lora_alpha"))
    return 1.0 if alpha is None else float(alpha) / (rank**0.5 if settings.get("use_rslora") else rank)


def write_lora(path: Path, lora: Lora, spelling: str) -> None:
    """With the scale folded in and no alpha, which every tool reads as a scale of 1."""
    template = {
        "diffusers": "transformer.{ours}.lora_{half}.weight",
        "diffsynth": "{native}.lora_{half}.default.weight",
        "comfyui": "diffusion_model.{native}.lora_{half}.weight",
    }[spelling]
    tensors = {}
    for name, factors in lora.items():
        *block, matrix = name.split(".", 2)
        native = OUTER_NAMES.get(name) or ".".join([*block, BLOCK_NAMES[matrix]])
        for half, tensor in zip("AB", factors, strict=True):
            tensors[template.format(ours=name, native=native, half=half)] = tensor.contiguous()
    with atomic(path) as partial:
        save_file(tensors, partial, metadata={"format": "pt"})
