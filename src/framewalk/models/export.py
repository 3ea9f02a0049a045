"""`export`: a LoRA in another tool's spelling."""

from pathlib import Path

from framewalk.models.foreign import episode_settings
from framewalk.models.store import find_model, is_lora
from framewalk.models.wan.family import WanConfig
from framewalk.models.wan.lora_files import FILE, FORMATS, export_lora, files_of_experts, read_lora
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import note
from framewalk.storage.checkpoints import read_weights
from framewalk.storage.outputs import check_output
from framewalk.storage.runs import Run, free_path

__all__ = ["FORMATS", "export"]

USAGE = "sample it with `framewalk sample BASE --lora FILE`, or as examples/moves_in_diffusers.py does."


def export(source: Path, spelling: str, out: Path | None) -> list[Path]:
    """`source` is a run, a model folder, a checkpoint or a LoRA file. Returns a file for each expert."""
    if out and out.suffix.lower() != ".safetensors":
        out = out / (FILE if spelling == "diffusers" else f"{spelling}.safetensors")
    if is_lora(source):
        out = out or free_path(Path(f"{source.stem}-{spelling}"), ".safetensors")
    if out:
        check_output(out, [source])
        if taken := _files_at(out):
            raise FramewalkError(f"{taken[0]}: it exists, and is never overwritten. Name another --out.")
        if is_lora(source):
            return export_lora(out, read_lora(source), spelling, episode_settings(source))
    stored = find_model(source)
    folder, checkpoint = stored.folder, stored.checkpoint
    assert folder is not None
    # Not inside a run's model/ or best/, which training replaces.
    home = folder.parent if Run(folder.parent).info_file.is_file() else folder
    file = out or home / "export" / f"{(checkpoint or folder).resolve().name}-{spelling}.safetensors"
    trained, sampling = read_weights(checkpoint) if checkpoint else None, stored.card.episode_settings
    if isinstance(family := stored.card.model, WanConfig):
        family.export(folder, trained, spelling, file, sampling)
    else:
        family.export(folder, trained, spelling, file)
    if sampling:
        note(f"It draws episodes of short clips, which stock pipelines do not. Its settings are in the file: {USAGE}")
    return _files_at(file) or [file]


def _files_at(file: Path) -> list[Path]:
    return [path for path in (file, *files_of_experts(file).values()) if path.exists()]
