"""Checkpoints that appear whole or not at all, and are checked before they are trusted."""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import warn
from framewalk.storage.files import atomic_folder, check_version, file_digest, read_json, write_json

VERSION = 1
STATE = "state.safetensors"
RECORD = "checkpoint.json"


@dataclass(frozen=True)
class State:
    tensors: dict[str, Tensor]
    values: dict[str, Any]
    """What JSON can hold."""


def save_checkpoint(folder: Path, step: int, state: State, keep: int) -> None:
    """Older checkpoints are removed only once the new one is safely on disk."""
    path = folder / f"step-{step:08d}"
    try:
        with atomic_folder(path) as partial:
            save_file(state.tensors, partial / STATE, metadata={"values": json.dumps(state.values)})
            write_json(partial / RECORD, {"version": VERSION, "step": step, "sha256": file_digest(partial / STATE)})
    except (OSError, SafetensorError) as error:
        raise FramewalkError(
            f"{path}: the checkpoint could not be written ({error}). Earlier ones are intact: free some "
            "space and add --resume."
        ) from None
    for old in [found for found in _newest_first(folder) if found <= path][keep:]:
        shutil.rmtree(old)


def load_checkpoint(folder: Path) -> tuple[int, State] | None:
    """The step and state of the newest intact checkpoint, or None if none was ever written."""
    paths = _newest_first(folder)
    for path in paths:
        if _is_intact(path):
            with safe_open(path / STATE, "pt") as opened:
                return _step_of(path), State(load_file(path / STATE), json.loads(opened.metadata()["values"]))
        warn(f"{path} is damaged, so an earlier checkpoint is tried.")
    if paths:
        raise FramewalkError(f"{folder}: every checkpoint is damaged. Restore one, or remove them to start again.")
    return None


def is_checkpoint(path: Path) -> bool:
    """Whether it has the form RUN/checkpoints/step-N, and is no other kind of folder."""
    has_form = path.absolute().parent.name == "checkpoints" and re.fullmatch(r"step-[0-9]{1,18}", path.name)
    return bool(has_form) and ((path / RECORD).is_file() or not path.exists())


def find_checkpoint(path: Path) -> Path:
    """N needs no leading zeros."""
    found = path.with_name(f"step-{_step_of(path):08d}")
    if not found.is_dir():
        kept = ", ".join(other.name for other in _newest_first(path.parent))
        hint = f"Name one of {kept}; keep_checkpoints keeps more." if kept else "Check the path."
        raise FramewalkError(f"{path}: no such checkpoint. {hint}")
    return found


def read_weights(checkpoint: Path) -> dict[str, Tensor]:
    """The trained weights that validation scores at that step: their average, if the run keeps one."""
    if not _is_intact(checkpoint):
        raise FramewalkError(f"{checkpoint}: the checkpoint is damaged. Name another.")
    with safe_open(checkpoint / STATE, "pt") as opened:
        keys = opened.keys()
        prefix = "average/" if any(key.startswith("average/") for key in keys) else "weights/"
        return {key.removeprefix(prefix): opened.get_tensor(key) for key in keys if key.startswith(prefix)}


def _is_intact(path: Path) -> bool:
    try:
        record = read_json(path / RECORD)
        if record["sha256"] != file_digest(path / STATE) or path.name != f"step-{record['step']:08d}":
            return False
    except (FramewalkError, OSError, KeyError, TypeError, ValueError):
        return False
    check_version(record, VERSION, path / RECORD)
    return True


def _step_of(path: Path) -> int:
    return int(path.name.removeprefix("step-"))


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*"), reverse=True)
