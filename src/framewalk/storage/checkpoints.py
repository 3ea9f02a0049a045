"""Checkpoints that appear whole or not at all, and are checked before they are trusted.

Of a sharded network, each rank writes its own rows to a file of its own, and any number of ranks can read them.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import warn
from framewalk.storage.files import atomic_folder, check_version, file_digest, read_json, write_json
from framewalk.storage.runs import remove_own

VERSION = 2
STATE = "state.safetensors"
RECORD = "checkpoint.json"
OWN_FILES = (RECORD, STATE, f"rows-{'[0-9]' * 5}.safetensors")


@dataclass(frozen=True)
class State:
    tensors: dict[str, Any]
    """One that is split over the ranks is saved from a DTensor, and loaded as a list of its pieces."""
    values: dict[str, Any]
    """What JSON can hold."""


def save_checkpoint(folder: Path, step: int, state: State, keep: int) -> None:
    """All ranks call it. Older checkpoints are removed only once the new one is safely on disk."""
    path = folder / f"step-{step:08d}"
    own_rows = {key: tensor.to_local() for key, tensor in state.tensors.items() if hasattr(tensor, "device_mesh")}
    whole = {key: tensor for key, tensor in state.tensors.items() if key not in own_rows}
    with ExitStack() as unfinished:

        @writing(path)
        def begin() -> Path:
            return unfinished.enter_context(atomic_folder(path))

        @writing(path)
        def write_rows() -> list[str]:
            return [_write(partial / _rows_file(ranks.index()), own_rows)] if own_rows else []

        @writing(path)
        def finish() -> None:
            digest = _write(partial / STATE, whole, {"values": json.dumps(state.values)})
            write_json(partial / RECORD, {"version": VERSION, "step": step, "sha256": digest, "rows": digests})
            unfinished.close()
            for old in [found for found in newest_first(folder) if _step_of(found) <= step][keep:]:
                remove_own(old, OWN_FILES)

        partial = ranks.on_main(begin)
        digests = ranks.together(write_rows)
        ranks.on_main(finish)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """A run's weights or latents. As a refusal, a full disk reaches every rank."""
    try:
        yield
    except (OSError, SafetensorError) as error:
        raise FramewalkError(
            f"{path}: it cannot be written ({error}). Earlier ones are intact: free some space and add --resume."
        ) from None


def _write(file: Path, tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> str:
    """Returns the file's digest."""
    save_file({key: tensor.cpu().contiguous() for key, tensor in tensors.items()}, file, metadata)
    return file_digest(file)


def load_checkpoint(folder: Path) -> tuple[int, State] | None:
    """The step and state of the newest intact checkpoint, or None if none was ever written. All ranks call it."""
    paths = newest_first(folder)
    for path in paths:
        if all(ranks.gather([_is_intact(path, ranks.share)])):
            with safe_open(path / STATE, "pt") as opened:
                return _step_of(path), State(_tensors(path), json.loads(opened.metadata()["values"]))
        warn(f"{path} is damaged, so an earlier checkpoint is tried.")
    if paths:
        raise FramewalkError(f"{folder}: every checkpoint is damaged. Restore one, or start anew in another folder.")
    return None


def is_checkpoint(path: Path) -> bool:
    """Whether it has the form RUN/checkpoints/step-N, and is no other kind of folder."""
    has_form = path.absolute().parent.name == "checkpoints" and re.fullmatch(r"step-[0-9]{1,18}", path.name)
    return bool(has_form) and ((path / RECORD).is_file() or not path.exists())


def find_checkpoint(path: Path) -> Path:
    """N needs no leading zeros."""
    found = path.with_name(f"step-{_step_of(path):08d}")
    if not found.is_dir():
        kept = ", ".join(other.name for other in newest_first(path.parent))
        hint = f"Name one of {kept}; keep_checkpoints keeps more." if kept else "Check the path."
        raise FramewalkError(f"{path}: no such checkpoint. {hint}")
    return found


def read_weights(checkpoint: Path) -> dict[str, Tensor]:
    """The trained weights that validation scores at that step: their average, if the run keeps one."""
    if not _is_intact(checkpoint):
        raise FramewalkError(f"{checkpoint}: the checkpoint is damaged. Name another.")
    tensors = _tensors(checkpoint)
    prefix = "average/" if any(key.startswith("average/") for key in tensors) else "weights/"
    wanted = {key.removeprefix(prefix): stored for key, stored in tensors.items() if key.startswith(prefix)}
    return {name: torch.cat(stored) if isinstance(stored, list) else stored for name, stored in wanted.items()}


def _tensors(path: Path) -> dict[str, Any]:
    """The files are mapped into memory, so a rank reads only the rows that it uses."""
    tensors: dict[str, Any] = load_file(path / STATE)
    for rank in range(len(read_json(path / RECORD).get("rows", ()))):
        for key, piece in load_file(path / _rows_file(rank)).items():
            tensors.setdefault(key, []).append(piece)
    return tensors


def _is_intact(path: Path, choose: Callable[[list[str]], Sequence[str]] = list) -> bool:
    """As far as the files that are chosen go."""
    try:
        record = read_json(path / RECORD)
        digests = {STATE: record["sha256"]} | {_rows_file(n): own for n, own in enumerate(record.get("rows", ()))}
        is_changed = any(file_digest(path / name) != digests[name] for name in choose(list(digests)))
        if is_changed or path.name != f"step-{record['step']:08d}":
            return False
    except (FramewalkError, OSError, KeyError, TypeError, ValueError):
        return False
    check_version(record, VERSION, path / RECORD)
    return True


def _rows_file(rank: int) -> str:
    return f"rows-{rank:05d}.safetensors"


def _step_of(path: Path) -> int:
    return int(path.name.removeprefix("step-"))


def newest_first(folder: Path) -> list[Path]:
    """A user's copy under another name is none of ours, and nor is a folder that only their notes have kept."""
    named = (path for path in folder.glob("step-*") if re.fullmatch(r"step-[0-9]{8,18}", path.name))
    own = (path for path in named if any(any(path.glob(pattern)) for pattern in OWN_FILES))
    return sorted(own, key=_step_of, reverse=True)
