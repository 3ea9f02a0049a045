"""Navigation data: Target-Bench's segments, or a manifest of a user's own logs."""

import math
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import AliasPath, BaseModel, Field, PositiveInt

from framewalk.data.items import Item
from framewalk.data.readers.folders import walk
from framewalk.data.readers.manifest import ManifestFiles, read_manifest
from framewalk.data.readers.trajectory import NUMBER, read_trajectory, without_gaps
from framewalk.data.readers.vbvr import is_instance
from framewalk.navigation.course import WorldCourse
from framewalk.navigation.metrics import Floats
from framewalk.navigation.world.room import Room
from framewalk.navigation.world.scene import make_scene
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import validate
from framewalk.storage.files import read_json, read_text
from framewalk.storage.table import Table, column_key, whole_number
from framewalk.video import Clip, Pixels, read_image

METADATA = "_metadata.json"
MARKS = (METADATA, "_current_frame.png")
"""Either file makes a segment, so that one without the other is reported."""
WORLD = "world.json"
PROMPT_KINDS = "im_ex_test_only.csv"
SPLITS = {"benchmark": "eval", "eval": "eval", "test": "eval", "validation": "validation", "train": "train"}
TRUTHS = {"true": 1, "yes": 1, "false": 0, "no": 0}


class _Metadata(BaseModel):
    distance: float = Field(validation_alias=AliasPath("distance_first_to_current", "distance_meters"), ge=0, lt=1e9)
    start: int = Field(validation_alias="video_start_idx")
    current: int = Field(validation_alias=AliasPath("distance_current_to_end", "current_frame", "video_index"))
    end: int = Field(validation_alias=AliasPath("distance_current_to_end", "end_frame", "video_index"))
    user_caption: str | None = None


class _World(BaseModel):
    seed: int = Field(ge=0)
    size: tuple[PositiveInt, PositiveInt]


@dataclass(frozen=True)
class Segment:
    """A task, and what scoring it needs. Rows of the trajectory and frames of the real video are counted alike."""

    item: Item
    trajectory: Path | None
    current: int = 0
    """The row where the task begins. Those before it are the lead-in."""
    end: int | None = None
    earlier: Path | Clip | None = None
    """A real view from before the start, which fixes the scale."""
    distance: float | None = None
    """From there to the start, in metres. Unset, it is read from the trajectory."""
    is_explicit: bool | None = None

    @property
    def room(self) -> Room | None:
        return _room_of(self.trajectory.parent) if self.trajectory else None

    def _rows(self) -> Floats:
        if self.trajectory is None:
            raise FramewalkError(f"{self.item.key} has no trajectory to compare with. Add its x,y file.")
        return read_trajectory(self.trajectory, None if self.end is None else self.end + 1)

    def truth(self, with_lead_in: bool) -> Floats:
        """Target-Bench's v1 compares with the whole file. Its v2 cuts the lead-in off and starts at (0, 0)."""
        if with_lead_in:
            return without_gaps(self._rows())
        path = without_gaps(self._rows()[self.current : None if self.end is None else self.end + 1])
        if not len(path):
            raise FramewalkError(f"{self.trajectory}: it has no points from row {self.current} on. Check the lead-in.")
        return path - path[0]

    def scale(self) -> tuple[Pixels, float] | None:
        """The earlier view and its distance, if there is one."""
        if self.earlier is None:
            return None
        picture = next(iter(self.earlier)) if isinstance(self.earlier, Clip) else read_image(self.earlier)
        if self.distance is not None:
            return picture, self.distance
        lead_in = without_gaps(self._rows()[: self.current + 1])
        return picture, math.dist(lead_in[0], lead_in[-1]) if len(lead_in) else 0.0


@lru_cache(maxsize=8)
def _room_of(folder: Path) -> Room | None:
    """If `nav generate` wrote the segment, its name and the record beside it say which scene it is."""
    record, named = folder.with_name(WORLD), re.fullmatch(r"([a-z]+)_(\d{1,9})_segment_\w+", folder.name)
    if not (named and record.is_file()):
        return None
    world = validate(_World, read_json(record), record)
    return WorldCourse(make_scene(named[1], world.seed, int(named[2]) - 1), world.size).room


def is_target_bench(root: Path) -> bool:
    marked = ((folder, files) for folder, files in walk(root) if any(name.lower().endswith(MARKS) for name in files))
    return any(not is_instance(folder, files) for folder, files in marked)


def read_segments(path: Path) -> tuple[list[Segment], list[str]]:
    """The segments of a folder or a manifest, and why any others could not be read."""
    if not path.is_dir():
        beside = ManifestFiles(path)
        return [_from_manifest_row(item, beside) for item in read_manifest(path)], []
    kinds, problems = _prompt_kinds(path), []
    segments: dict[str, Segment] = {}
    for folder, files in walk(path):
        spelled = {name.lower(): folder / name for name in files}
        for name in sorted({file[: -len(end)] for file in files for end in MARKS if file.lower().endswith(end)}):
            try:
                segment = _segment(folder, name, spelled, kinds.get(name.lower()))
            except FramewalkError as error:
                problems.append(str(error))
                continue
            if segments.setdefault(name.lower(), segment) is not segment:
                raise FramewalkError(f"{folder}: the segment {name} is there twice. Name one split's folder.")
    if not segments:
        layout = "Name a folder in Target-Bench's layout, Benchmark/S/S_metadata.json, or a manifest."
        raise FramewalkError(problems[0] if problems else f"{path}: it holds no segments. {layout}")
    return list(segments.values()), problems


def _segment(folder: Path, name: str, files: dict[str, Path], is_explicit: bool | None) -> Segment:
    def find(suffix: str) -> Path | None:
        return files.get(f"{name}_{suffix}".lower())

    file = find(METADATA[1:]) or folder / f"{name}{METADATA}"
    metadata = validate(_Metadata, read_json(file), file)
    current, end = metadata.current - metadata.start, metadata.end - metadata.start
    if not 0 <= current <= end < 2**31:
        raise FramewalkError(f"{file}: the start, current and end indices are not in that order. Mend them.")
    prompt = read_text(caption).strip() if (caption := find("caption.txt")) else metadata.user_caption
    if not prompt:
        raise FramewalkError(f"{folder}: {name} has no prompt. Add {name}_caption.txt.")
    clips = [Clip(video, current, end + 1)] if (video := find("video.mp4")) else []
    split = next((SPLITS[part.lower()] for part in folder.absolute().parts[:-3:-1] if part.lower() in SPLITS), "")
    item = Item(name, prompt, find("current_frame.png"), None, clips, split)
    earlier = find("first_frame.png") or (Clip(video) if video and current else None)
    return Segment(item, find("trajectory.csv"), current, end, earlier, metadata.distance, is_explicit)


def _from_manifest_row(item: Item, files: ManifestFiles) -> Segment:
    """The columns trajectory, earlier_image, distance and is_explicit are read from the item's extras."""
    where = item.origin
    own: dict[str, Any] = {column_key(k): str(v).strip() for k, v in item.extra.items() if v not in (None, "")}
    earlier: Path | Clip | None = files.find(own.get("earlier_image"), where)
    distance = _metres(own["distance"], where) if "distance" in own else None
    if bool(earlier) != (distance is not None):
        raise FramewalkError(f"{where}: earlier_image needs a distance in metres, above 0, and the other way round.")
    current = item.clips[0].start if item.clips else 0
    earlier = earlier or (replace(item.clips[0], start=0) if current else None)
    is_explicit = _truth(own["is_explicit"], where) if "is_explicit" in own else None
    return Segment(item, files.find(own.get("trajectory"), where), current, None, earlier, distance, is_explicit)


def _metres(text: str, where: str) -> float:
    if not (NUMBER.fullmatch(text) and 0 < (distance := float(text.replace(",", "."))) < math.inf):
        raise FramewalkError(f"{where}: distance is '{text:.20}'. Write a number of metres above 0, as 1.25.")
    return distance


def _prompt_kinds(root: Path) -> dict[str, bool]:
    files = (folder / PROMPT_KINDS for folder in (root, root / "Benchmark", *root.absolute().parents[:2]))
    return next((prompt_kinds(file) for file in files if file.is_file()), {})


def prompt_kinds(file: Path) -> dict[str, bool]:
    """Whether each segment's prompt names its target outright."""
    if not file.is_file():
        return {}
    rows = Table(file, ["name"], "name,is_explicit").rows(column_key)
    return {row["name"].lower(): _truth(row.get("is_explicit", ""), f"{file}: line {line}") for line, row in rows}


def _truth(text: str, where: str) -> bool:
    if (number := TRUTHS.get(text.lower(), whole_number(text))) not in (0, 1):
        raise FramewalkError(f"{where}: is_explicit is '{text:.20}'. Write 1 or 0.")
    return bool(number)
