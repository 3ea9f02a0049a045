"""Plain prompts and clips in a folder: under a manifest with a usual name, or each beside its caption."""

import re
from dataclasses import replace
from pathlib import Path

from framewalk.datasets.folder import walk
from framewalk.datasets.items import Item
from framewalk.datasets.manifest import read_manifest
from framewalk.datasets.stream import parse_split
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import warn_once
from framewalk.storage.files import read_text
from framewalk.video import IMAGE_SUFFIXES, Clip, is_video_file

WHOLE_MANIFESTS = ("metadata_randomized.csv", "metadata.csv", "metadata.jsonl", "metadata.json")
"""Of several in one folder, the earliest is read."""
SPLIT_MANIFEST = re.compile(r"(train|val|validation|test|eval)\.(jsonl|csv|txt)", re.IGNORECASE)
SPLIT_FOLDERS = ("train", "val", "validation", "test", "eval")


def read_clips(path: Path) -> list[Item]:
    """From a manifest, or from a folder."""
    if not path.is_dir():
        return read_manifest(path)
    items = _read_manifests(path) or _read_captioned(path)
    if not items:
        raise FramewalkError(
            f"{path}: it holds no levels and no clips. Name a manifest; or a folder in VR-Bench's layout (<split>/"
            "<game>/<skin>/<difficulty>/states/*.json), Target-Bench's or VBVR's; or one in which each clip has its "
            "caption in a .txt of the same name."
        )
    return items


def _read_manifests(root: Path) -> list[Item]:
    """Those of the highest folder that has any."""
    found = {folder: manifests for folder, files in walk(root) if (manifests := _manifests_among(files))}
    if not found:
        return []
    highest, *others = sorted(found, key=lambda folder: len(folder.parts))
    if rival := next((folder for folder in others if not folder.is_relative_to(highest)), None):
        first, second = (folder / found[folder][0] for folder in (highest, rival))
        raise FramewalkError(f"{root}: it holds both {first} and {second}. Name one of them.")
    items = []
    for file in (highest / name for name in found[highest]):
        rows = read_manifest(file)
        if SPLIT_MANIFEST.fullmatch(file.name):
            split = parse_split(file.stem)
            rows = [replace(item, key=f"{split}/{item.key}", split=item.split or split) for item in rows]
        items += rows
    return items


def _manifests_among(files: list[str]) -> list[str]:
    """One that lists everything, or one for each split. A .txt beside a file of its name is that file's caption."""
    spelled = {name.lower(): name for name in files}
    if whole := next((spelled[name] for name in WHOLE_MANIFESTS if name in spelled), None):
        return [whole]
    media = {Path(name).stem for name in files if not SPLIT_MANIFEST.fullmatch(name)}
    of_split: dict[str, str] = {}
    for name in sorted(filter(SPLIT_MANIFEST.fullmatch, files)):
        if Path(name).stem not in media:
            of_split.setdefault(parse_split(Path(name).stem), name)
    return list(of_split.values())


def _read_captioned(root: Path) -> list[Item]:
    """NAME.txt is the prompt of the video NAME.*. A picture NAME.* is its first frame, or a task on its own."""
    items, uncaptioned = [], []
    for folder, files in walk(root):
        paths = [folder / name for name in files]
        captions = {path.stem.lower(): path for path in paths if path.suffix.lower() == ".txt"}
        videos = _by_stem([path for path in paths if is_video_file(path)])
        stills = [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES and path not in videos.values()]
        pictures = _by_stem(stills)
        for stem, file in sorted((pictures | videos).items()):
            if stem not in captions:
                uncaptioned.append(file)
                continue
            if not (prompt := read_text(captions[stem]).strip()):
                raise FramewalkError(f"{captions[stem]}: the caption is blank. Write one.")
            key = file.relative_to(root).with_suffix("")
            split = next((parse_split(name) for name in key.parts[:-1] if name.lower() in SPLIT_FOLDERS), "")
            clips = [Clip(videos[stem])] if stem in videos else []
            items.append(Item(key.as_posix(), prompt, pictures.get(stem), None, clips, split))
    if items and uncaptioned:
        warn_once(f"{len(uncaptioned)} files in {root} have no caption and are left out, {uncaptioned[0]} for one.")
    return items


def _by_stem(paths: list[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in paths:
        if (other := named.setdefault(path.stem.lower(), path)) != path:
            raise FramewalkError(f"{other} and {path} would share one caption. Rename or remove one.")
    return named
