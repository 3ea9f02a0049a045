"""Plain prompts and clips in a folder: listed in files with usual names, or each beside its caption."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from framewalk.data.items import Item
from framewalk.data.readers.folders import walk
from framewalk.data.readers.manifest import SUFFIXES, lists_among, read_manifest
from framewalk.data.splits import HELD_OUT, split_named, split_plainly_named
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import warn_once
from framewalk.storage.files import read_text
from framewalk.video import IMAGE_SUFFIXES, VIDEO_SUFFIXES, Clip, is_video_file

WHOLE_MANIFESTS = ("metadata_randomized.csv", "metadata.csv", "metadata.jsonl", "metadata.json", "metadata.tsv")
"""Of several in one folder, the earliest is read."""
CAPTIONS = (
    "{stem}.txt",
    "{name}.txt",
    "{stem}.caption",
    "{name}.caption",
    *(f"../{folder}/{{stem}}.txt" for folder in ("captions", "prompts", "metas")),
)
"""Where a file's caption may be. Of several, the earliest is read."""
SHORT_NAMES = ("val", "test")
"""The rows of val.jsonl and test.jsonl are validation/row_0001 and eval/row_0001."""


def read_clips(path: Path) -> list[Item]:
    """From a manifest, or from a folder."""
    if not path.is_dir():
        return read_manifest(path)
    folders = dict(walk(path))
    items = _read_manifests(path, folders) or _read_captioned(path, folders)
    if not items:
        raise FramewalkError(
            f"{path}: it holds no levels and no clips. Name a manifest; or a folder in VR-Bench's layout (<split>/"
            "<game>/<skin>/<difficulty>/states/*.json), Target-Bench's or VBVR's; or one in which each clip has its "
            "caption in a .txt of the same name."
        )
    return items


def _read_manifests(root: Path, folders: dict[Path, list[str]]) -> list[Item]:
    """Those of the highest folder that has any, and those of the splits' folders."""
    found = {folder: manifests for folder, files in folders.items() if (manifests := _manifests_among(files))}
    top = [folder for folder in found if not any(above in found for above in folder.parents)]
    splits = {folder: next(filter(None, map(split_named, folder.relative_to(root).parts)), None) for folder in found}
    if len(top) > 1 and (loose := [folder for folder in top if not splits[folder]]):
        first, second = (folder / found[folder][0] for folder in list(dict.fromkeys(loose + top))[:2])
        raise FramewalkError(f"{root}: it holds both {first} and {second}. Name one of them.")
    items = []
    for folder in (folder for folder in found if folder in top or splits[folder] in HELD_OUT):
        above = [] if [folder] == top else list(folder.relative_to(root).parts)
        for name, label in zip(found[folder], _labels(found[folder]), strict=True):
            rows, split = read_manifest(folder / name), split_named(label) or (splits[folder] if above else "")
            if prefix := "/".join(filter(None, (*above, label))):
                rows = [replace(item, key=f"{prefix}/{item.key}", split=item.split or split or "") for item in rows]
            items += rows
    return items


def _labels(manifests: list[str]) -> Iterator[str]:
    """What each one's keys begin with. That of a manifest for every split is empty."""
    stems = [Path(name).stem.lower() for name in manifests]
    for stem in stems:
        split = split_named(stem)
        is_short = stem in SHORT_NAMES and split not in stems and all(map(split_named, stems))
        yield "" if split is None else split if is_short else stem


def _manifests_among(files: list[str]) -> list[str]:
    """One that lists everything, and one for each split's name. A .txt beside a file of its name is a caption."""
    paths, spelled = list(map(Path, files)), {name.lower(): name for name in files}
    lists = lists_among(files)
    whole = [spelled[name] for name in WHOLE_MANIFESTS if name in spelled]
    whole += [name for field, name in lists.items() if field != "prompt"]
    media = [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES + VIDEO_SUFFIXES]
    described = {name.lower() for path in media for name in (path.stem, path.name)}
    listings = [path for path in paths if path.suffix.lower() in SUFFIXES]
    listings = [
        path for path in listings if path.suffix.lower() in (".csv", ".jsonl") or path.stem.lower() not in described
    ]
    # test_001.txt among clips is a caption that has lost its clip, and test_ood.csv counts only beside its like.
    plain = [path for path in listings if split_plainly_named(path.stem) and (path.stem.isalpha() or not media)]
    suffixes = {Path(name).suffix for name in whole[:1]} | {path.suffix for path in plain}
    of_split: dict[str, str] = {}
    for path in listings:
        is_held_out = split_named(path.stem) in HELD_OUT
        if (is_held_out and path.suffix in suffixes) or (path in plain and not whole):
            of_split.setdefault(path.stem.lower(), path.name)
    return whole[:1] + list(of_split.values())


def _read_captioned(root: Path, folders: dict[Path, list[str]]) -> list[Item]:
    """A picture NAME.* is the first frame of the video NAME.*, or a task on its own."""
    texts = {
        (folder.relative_to(root) / name).as_posix().lower(): folder / name
        for folder, files in folders.items()
        for name in files
    }
    items, uncaptioned = [], []
    for folder, files in folders.items():
        paths = [folder / name for name in files]
        videos = _by_stem([path for path in paths if is_video_file(path)])
        moving = set(videos.values())
        pictures = _by_stem([path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES and path not in moving])
        for stem, file in sorted((pictures | videos).items()):
            key = file.relative_to(root).with_suffix("")
            places = (key.parent / place.format(stem=file.stem, name=file.name) for place in CAPTIONS)
            found = (texts.get(posixpath.normpath(place.as_posix().lower())) for place in places)
            if (caption := next(filter(None, found), None)) is None:
                uncaptioned.append(file)
                continue
            if not (prompt := read_text(caption).strip()):
                raise FramewalkError(f"{caption}: the caption is blank. Write one.")
            clips = [Clip(videos[stem])] if stem in videos else []
            items.append(Item(key.as_posix(), prompt, pictures.get(stem), None, clips))
    if items and uncaptioned:
        warn_once(f"{len(uncaptioned)} files in {root} have no caption and are left out, {uncaptioned[0]} for one.")
    return items


def _by_stem(paths: list[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in paths:
        if (other := named.setdefault(path.stem.lower(), path)) != path:
            raise FramewalkError(f"{other} and {path} would share one caption. Rename or remove one.")
    return named
