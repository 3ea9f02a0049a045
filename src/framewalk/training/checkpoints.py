"""Checkpoints that appear whole or not at all, and are checked before they are trusted."""

import hashlib
import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import warn
from framewalk.storage.files import atomic_folder, check_version, read_json, write_json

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
            write_json(partial / RECORD, {"version": VERSION, "step": step, "sha256": _digest(partial / STATE)})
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
        try:
            record = read_json(path / RECORD)
            is_intact = record["sha256"] == _digest(path / STATE) and path.name == f"step-{record['step']:08d}"
        except (FramewalkError, OSError, KeyError, TypeError, ValueError):
            is_intact = False
        if is_intact:
            check_version(record, VERSION, path / RECORD)
            with safe_open(path / STATE, "pt") as opened:
                return record["step"], State(load_file(path / STATE), json.loads(opened.metadata()["values"]))
        warn(f"{path} is damaged, so an earlier checkpoint is tried.")
    if paths:
        raise FramewalkError(f"{folder}: every checkpoint is damaged. Restore one, or remove them to start again.")
    return None


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*"), reverse=True)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
