"""`export`: a LoRA in another tool's spelling."""

from pathlib import Path

from framewalk.models.foreign import LORA_FILE, convert_lora
from framewalk.models.store import find_model, is_lora
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.checkpoints import read_weights
from framewalk.storage.runs import Run, free_path


def export(source: Path, spelling: str, out: Path | None) -> Path:
    """`source` is a run, a model folder, a checkpoint or a LoRA file. Returns the file written."""
    if out and out.suffix.lower() != ".safetensors":
        out = out / (LORA_FILE if spelling == "diffusers" else f"{spelling}.safetensors")
    if out and out.exists():
        raise FramewalkError(f"{out}: it exists, and is never overwritten. Name another --out.")
    if is_lora(source):
        file = out or free_path(Path(f"{source.stem}-{spelling}"), ".safetensors")
        convert_lora(source, spelling, file)
        return file
    stored = find_model(source)
    folder, checkpoint = stored.folder, stored.checkpoint
    assert folder is not None
    # Not inside a run's model/ or best/, which training replaces.
    home = folder.parent if Run(folder.parent).info_file.is_file() else folder
    file = out or home / "export" / f"{(checkpoint or folder).resolve().name}-{spelling}.safetensors"
    stored.card.model.export(folder, read_weights(checkpoint) if checkpoint else None, spelling, file)
    return file
