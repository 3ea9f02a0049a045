"""LoRA files, as diffusers, PEFT, ComfyUI, kohya's scripts, VideoX-Fun and DiffSynth-Studio spell them."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from framewalk.models.lora import Factors, Lora, deltas_of, factors_of
from framewalk.models.wan import names
from framewalk.models.wan.experts import of_expert
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import atomic, check_file, read_json

FORMATS = ("diffusers", "diffsynth", "comfyui")
FILE = "pytorch_lora_weights.safetensors"
MAX_LORA_BYTES = 16 * 2**30
KEY = re.compile(
    r"(?:(?:base_model\.model|model|transformer|diffusion_model|pipe\.dit|module|_orig_mod)\.)*"
    r"(?:lora_(?:unet|transformer)_+)?(?P<part>[\w.]+?)"
    r"\.(?:lora[._](?P<half>A|B|down|up)(?:\.default(?:_0)?)?\.weight|(?P<kind>alpha|diff|diff_b|diff_m))"
)
TABLE = "scale_shift_table"
SAMPLING = "framewalk_sampling"
"""In a file's metadata: the settings without which a LoRA that draws episodes cannot be sampled, as JSON."""


def read_lora(path: Path, has_experts: bool = False) -> Lora:
    """A safetensors file, or a folder that holds one, or one for each of two experts. Every key must be used.

    For a model that `has_experts`, a single file is for both, unless its name says that it is one of a pair.
    """
    found = (
        [file for file in sorted(path.iterdir()) if file.suffix.lower() == ".safetensors"] if path.is_dir() else [path]
    )
    if len(found) == 1:
        return _for_both_experts(found[0]) if has_experts else _read_file(found[0])
    if len(found) == len(names.EXPERTS) and (experts := names.find_experts(found)):
        return {f"{expert}.{name}": own for expert, file in experts.items() for name, own in _read_file(file).items()}
    raise FramewalkError(
        f"{path}: it holds {len(found)} safetensors files. Name the LoRA's own, or for an A14B a folder of just two, "
        "with `high` and `low` in their names."
    )


def read_sampling(file: Path) -> Any:
    """Of a file that `read_lora` has accepted."""
    with safe_open(file, "pt") as opened:
        try:
            return json.loads((opened.metadata() or {}).get(SAMPLING, "{}"))
        except (ValueError, RecursionError):
            raise FramewalkError(f"{file}: {SAMPLING} in its metadata is no JSON. Export the LoRA again.") from None


def _for_both_experts(file: Path) -> Lora:
    folder = file.absolute().parent.name
    named = names.expert_named_by(f"{file.stem} {folder}" if "noise" in folder.lower() else file.stem)
    if len(named) == 1:
        raise FramewalkError(
            f"{file}: by its name it is for {named[0]} alone, and the model has two experts. Name a folder with a "
            "LoRA for each, with `high` and `low` in their names. If it is for both, rename it."
        )
    lora = _read_file(file)
    return {f"{expert}.{name}": change for expert in names.EXPERTS for name, change in lora.items()}


def _read_file(file: Path) -> Lora:
    check_file(file, MAX_LORA_BYTES)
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
    return {
        name: _delta(name, own["delta"], file) if "delta" in own else _factors(name, own, settings, file)
        for name, own in parts.items()
    }


def _parse_key(key: str, file: Path) -> tuple[str, str]:
    """Diffusers' name of a layer with `down`, `up` or `alpha`; or that of a parameter with `delta`."""
    match = KEY.fullmatch(key)
    part = match and names.to_diffusers(match["part"] + ".modulation" * (match["kind"] == "diff_m"))
    if not (match and part):
        raise FramewalkError(f"{file}: the key {key:.120} would go unused. Name a plain LoRA of this Wan transformer.")
    match match["half"] or match["kind"]:
        case "diff" | "diff_m":
            return part if part.endswith(TABLE) else f"{part}.weight", "delta"
        case "diff_b":
            return f"{part}.bias", "delta"
        case half:
            return part, {"A": "down", "B": "up"}.get(half, half)


def _delta(name: str, delta: Tensor, file: Path) -> Tensor:
    if not delta.isfinite().all():
        raise FramewalkError(f"{file}: {name} holds NaN or infinity. Use an earlier checkpoint.")
    return delta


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
    spellings = name, names.to_native(name)
    own = (alpha for key, alpha in patterns if any(re.fullmatch(rf"(.*\.)?({key})", each) for each in spellings))
    alpha = next(own, settings.get("lora_alpha"))
    return 1.0 if alpha is None else float(alpha) / (rank**0.5 if settings.get("use_rslora") else rank)


def files_of_experts(path: Path) -> dict[str, Path]:
    return {expert: path.with_stem(f"{path.stem}-{expert}") for expert in names.EXPERTS}


def write_lora(path: Path, lora: Lora, spelling: str, sampling: Mapping[str, Any] | None = None) -> list[Path]:
    """With the scale folded in and no alpha, which every tool reads as a scale of 1.

    Returns the files written: `path`, or for two experts one each beside it.
    """
    by_file = {file: of_expert(expert, lora) for expert, file in files_of_experts(path).items()}
    by_file = by_file if any(by_file.values()) else {path: lora}
    metadata = {"format": "pt"} | ({SAMPLING: json.dumps(sampling)} if sampling else {})
    for file, own in by_file.items():
        with atomic(file) as partial:
            save_file(_spell(own, spelling), partial, metadata=metadata)
    return list(by_file)


def _spell(lora: Lora, spelling: str) -> dict[str, Tensor]:
    prefix, weight = {
        "diffusers": ("transformer.", "weight"),
        "diffsynth": ("", "default.weight"),
        "comfyui": ("diffusion_model.", "weight"),
    }[spelling]

    def stem(part: str) -> str:
        return prefix + (part if spelling == "diffusers" else names.to_native(part))

    tensors: dict[str, Tensor] = {}
    for name, (down, up) in factors_of(lora).items():
        tensors |= {f"{stem(name)}.lora_A.{weight}": down, f"{stem(name)}.lora_B.{weight}": up}
    for name, delta in deltas_of(lora).items():
        part = name.removesuffix(".weight").removesuffix(".bias")
        tensors[f"{stem(part)}.{'diff_b' if name.endswith('.bias') else 'diff'}"] = delta
    return {key: tensor.contiguous() for key, tensor in tensors.items()}


def export_lora(path: Path, lora: Lora, spelling: str, sampling: Mapping[str, Any] | None = None) -> list[Path]:
    """As `write_lora`, for another tool: nothing is written that the tool would leave unread."""
    if (deltas := deltas_of(lora)) and spelling != "comfyui":
        raise FramewalkError(
            f"This LoRA also adds to whole weights, such as {min(deltas)}, and of the three formats only ComfyUI's "
            "holds all of those. Add --format comfyui."
        )
    return write_lora(path, lora, spelling, sampling)
