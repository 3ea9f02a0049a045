"""Loading one part of a published diffusers pipeline."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open

from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.hub import loading, local_copy

TIED_EMBEDDING = "encoder.embed_tokens.weight"


def load_part(kind: Any, source: str, subfolder: str, dtype: torch.dtype | None) -> Any:
    """With no `dtype`, weights that are stored in bf16 stay so, which takes half the memory and loses nothing.

    Weights that the files lack are an error: the libraries would make them up, with only a warning.
    """
    folder = part_folder(source, subfolder)
    with loading(source):
        dtype = dtype or _stored_dtype(folder, getattr(kind, "_keep_in_fp32_modules", None) or ())
        part, report = kind.from_pretrained(folder, dtype=dtype, use_safetensors=True, output_loading_info=True)
    missing = set(report["missing_keys"])
    if TIED_EMBEDDING in missing and "shared.weight" not in missing:
        part.set_input_embeddings(part.shared)
    if missing := missing - {TIED_EMBEDDING}:
        raise FramewalkError(f"{source}: {subfolder} lacks weights, such as {min(missing)}. Download it again.")
    return part.eval().requires_grad_(False)


def part_folder(source: str, subfolder: str) -> Path:
    """It is downloaded if `source` is a hub id.

    Given a hub id, the libraries ask for files that no pipeline has, and offline they take that for a failure.
    """
    folder = local_copy(source, *(f"{subfolder}/*.{suffix}" for suffix in ("json", "model", "safetensors"))) / subfolder
    if not folder.is_dir():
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
