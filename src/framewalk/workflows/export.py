"""`export`: a LoRA in another tool's spelling."""

from pathlib import Path

from framewalk.models.store import find_model, is_lora, read_card
from framewalk.models.wan.architecture import WanConfig
from framewalk.models.wan.lora_files import FILE, Format, read_lora, write_lora
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.runs import Run, free_path


def export(source: Path, spelling: Format, out: Path | None) -> Path:
    """`source` is a run, a model folder or a LoRA file. Returns the file written."""
    if is_lora(source):
        file, default = source, free_path(Path(f"{source.stem}-{spelling}"), ".safetensors")
    else:
        folder, config = find_model(source), read_card(source).model
        if not isinstance(config, WanConfig):
            raise FramewalkError(f"{source} is a nano model, which has no LoRA. Export a run of a Wan model.")
        if config.lora is None:
            raise FramewalkError(
                f"{source} has no LoRA: every weight was trained. diffusers loads {folder}/transformer."
            )
        # Not inside a run's model/ or best/, which training replaces.
        home = folder.parent if Run(folder.parent).info_file.is_file() else folder
        file, default = folder / FILE, home / "export" / f"{folder.resolve().name}-{spelling}.safetensors"
    if out and out.suffix.lower() != ".safetensors":
        out = out / (FILE if spelling == "diffusers" else f"{spelling}.safetensors")
    if out and out.exists():
        raise FramewalkError(f"{out}: it exists, and is never overwritten. Name another --out.")
    write_lora(out or default, read_lora(file), spelling)
    return out or default
