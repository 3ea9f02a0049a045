"""Getting the public benchmarks' archives, and unpacking them where the recipes look."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from framewalk.runtime.errors import FramewalkError, is_system_fault, suggest
from framewalk.runtime.progress import note
from framewalk.storage.files import atomic_folder


@dataclass(frozen=True)
class Archive:
    part: str
    """What the user calls it."""
    repository: str
    file: str
    folder: str
    """Where its content goes, under the benchmark's folder."""


BENCHMARKS = {
    "vr-bench": (
        Archive("eval", "amagipeng/VR-Bench", "eval.tar.gz", "eval"),
        Archive("train", "amagipeng/VR-Bench", "train.tar.gz", "train"),
    ),
    "target-bench": (
        Archive("eval", "target-bench/dataset", "benchmark_data.tar", "Benchmark"),
        Archive(
            "train",
            "target-bench/finetune_dataset",
            "data_four_segments_121_frames.zip",
            "data_four_segments_121_frames",
        ),
        Archive(
            "train",
            "target-bench/finetune_dataset",
            "data_single_segment_121_frames.zip",
            "data_single_segment_121_frames",
        ),
        Archive("videos", "target-bench/dataset", "wm_videos.tar", "wm_videos"),
    ),
}
DOWNLOADS = ".archives"


def choose_archives(benchmark: str, parts: Sequence[str]) -> list[Archive]:
    """With no parts named, all."""
    known, wanted = {archive.part for archive in BENCHMARKS[benchmark]}, {part.lower() for part in parts}
    if unknown := wanted - known:
        raise FramewalkError(f"{benchmark} has no part '{min(unknown)}'. {suggest(min(unknown), known)}")
    return [archive for archive in BENCHMARKS[benchmark] if archive.part in (wanted or known)]


def install(archive: Archive, root: Path, local: Path | None) -> bool:
    """From the hub, or from the user's own copy in `local`. Returns False, and does nothing, if its folder exists."""
    if (root / archive.folder).exists():
        _check_is_not_generated(root / archive.folder)
        return False
    if not archive.file.endswith(".zip") and not hasattr(tarfile, "data_filter"):
        raise FramewalkError(
            f"Python before 3.11.4 cannot unpack a tar file safely. Use a later one, or get {archive.file} from "
            f"{archive.repository} and unpack it as {root / archive.folder}."
        )
    if local and not (local / archive.file).is_file():
        raise FramewalkError(f"{local}: it has no {archive.file}. Get it from {archive.repository}, or name a --part.")
    file = local / archive.file if local else _fetch(archive, root / DOWNLOADS)
    note(f"Unpacking {archive.file}")
    try:
        _unpack(file, root, archive.folder)
    except FramewalkError:
        if not local:
            file.unlink()
        raise
    if not local:
        file.unlink()
    return True


def _check_is_not_generated(folder: Path) -> None:
    """Levels of ours would otherwise be counted, and later scored, as the benchmark's."""
    homes = list(folder.glob("*/*/*/states"))
    if (folder / "world.json").is_file() or (
        homes and all((home.parent / "generated.json").is_file() for home in homes)
    ):
        raise FramewalkError(f"{folder}: it holds generated tasks, and not the benchmark's. Use another --out.")


def _fetch(archive: Archive, folder: Path) -> Path:
    from huggingface_hub import hf_hub_download

    note(f"Downloading {archive.file} from {archive.repository}")
    try:
        return Path(hf_hub_download(archive.repository, archive.file, repo_type="dataset", local_dir=folder))
    except Exception as error:  # the library raises a dozen types for a missing network, file or login
        if is_system_fault(error):
            raise
        reason = " ".join(str(error).split())
        raise FramewalkError(
            f"{archive.file} cannot be downloaded from {archive.repository} ({reason:.300}). Check the network, or "
            "download it elsewhere and name its folder with --archives."
        ) from None


def _unpack(file: Path, root: Path, name: str) -> None:
    """An archive holds either the folder `name`, perhaps with more beside it, or that folder's content.

    The folder appears last and all at once, so a stop never leaves one that looks finished.
    """
    with atomic_folder(root / name) as unfinished:
        _extract(file, content := unfinished / DOWNLOADS)
        shutil.rmtree(content / "__MACOSX", ignore_errors=True)
        own = content / name if (content / name).is_dir() else content
        if not any(own.glob("*")):
            raise FramewalkError(f"{file}: the archive is empty. Download it again.")
        for path in list(own.iterdir()):
            path.rename(unfinished / path.name)
        for path in list(filter(Path.is_file, content.rglob("*"))):
            if not (target := root / path.relative_to(content)).exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                path.rename(target)
        shutil.rmtree(content)


def _extract(file: Path, folder: Path) -> None:
    """Both refuse or rewrite any name that would lead out of the folder."""
    try:
        if file.suffix == ".zip":
            with zipfile.ZipFile(file) as zipped:
                zipped.extractall(folder)
        else:
            with tarfile.open(file) as tarred:
                tarred.extractall(folder, filter="data")
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError) as error:
        if is_system_fault(error):
            raise
        reason = " ".join(str(error).split())
        raise FramewalkError(f"{file}: it cannot be unpacked ({reason:.200}). Download it again.") from None
