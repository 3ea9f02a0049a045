"""Writing the small world in Target-Bench's layout."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from framewalk.data.readers.target_bench import METADATA, PROMPT_KINDS, WORLD, prompt_kinds
from framewalk.data.splits import SPLITS, Split
from framewalk.data.writers.vrbench import Written
from framewalk.navigation.world.camera import Camera
from framewalk.navigation.world.scene import FRAMES, make_scene
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.parallel import parallel_map
from framewalk.runtime.progress import collect
from framewalk.storage.files import atomic_folder, check_version, read_json, write_json, write_text
from framewalk.storage.table import append_rows
from framewalk.video import write_image, write_video

VERSION = 1
FOLDERS = dict(zip(SPLITS, ("Train", "Validation", "Benchmark"), strict=True))
LEAD_IN_FRAMES = 12
FRAME_RATE = 12
ENDING = f"_segment_000_{LEAD_IN_FRAMES + FRAMES - 1:03d}"


def write_world(root: Path, split: Split, seed: int, count: int, size: tuple[int, int], workers: int | None) -> Written:
    """Write segments 1..count, of `size` (width, height). Those that an earlier call finished are kept."""
    folder, settings = root / FOLDERS[split], {"version": VERSION, "seed": seed, "size": list(size)}
    if (record := folder / WORLD).is_file():
        check_version(earlier := read_json(record), VERSION, record)
        if earlier != settings:
            raise FramewalkError(f"{folder}: it was made with {earlier}. Use the same settings, or another --out.")
    elif any(folder.glob("[!.]*")) or (split == "eval" and (root / PROMPT_KINDS).exists()):
        raise FramewalkError(f"{folder}: it holds data that framewalk did not generate. Use another --out.")
    else:
        write_json(record, settings)
    missing = [index for index in range(count) if not (folder / _name(split, index)).is_dir()]
    written = parallel_map(partial(_write_segment, folder, split, seed, size), missing, workers)
    collect("Segments", written, count, done=count - len(missing))
    names = (re.fullmatch(rf"{split}_(\d+){ENDING}", path.name) for path in folder.iterdir())
    indices = sorted(int(found[1]) - 1 for found in names if found)
    if split == "eval":
        _list_prompt_kinds(root, seed, indices)
    return Written(folder, len(indices), len(missing))


def _list_prompt_kinds(root: Path, seed: int, indices: list[int]) -> None:
    """Rows that the file has already are kept as they are."""
    listed, names = prompt_kinds(root / PROMPT_KINDS), {index: _name("eval", index) for index in indices}
    rows = [
        {"name": name, "is_explicit": f"{make_scene('eval', seed, index).is_explicit:d}"}
        for index, name in names.items()
        if name not in listed
    ]
    columns = ("name", "is_explicit")
    append_rows(root / PROMPT_KINDS, rows, {name: name for name in columns}, columns)


def _name(split: Split, index: int) -> str:
    return f"{split}_{index + 1:04d}{ENDING}"


def _write_segment(root: Path, split: Split, seed: int, size: tuple[int, int], index: int) -> None:
    scene, name = make_scene(split, seed, index), _name(split, index)
    poses = np.concatenate([scene.approach(LEAD_IN_FRAMES), scene.walk(scene.goal, np.linspace(0, 1, FRAMES))])
    camera, (x, y, heading) = Camera(scene, *size), poses.round(6).T.tolist()
    metadata = {
        "user_caption": scene.prompt,
        "video_start_idx": 0,
        "distance_first_to_current": {"distance_meters": scene.lead_in},
        "distance_current_to_end": {
            "current_frame": {"video_index": LEAD_IN_FRAMES},
            "end_frame": {"video_index": len(poses) - 1},
        },
        "camera": {"horizontal_fov_degrees": scene.fov, "headings_radians": heading},
    }
    with atomic_folder(root / name) as folder:
        write_image(folder / f"{name}_first_frame.png", camera.draw(poses[0]))
        write_image(folder / f"{name}_current_frame.png", camera.draw(poses[LEAD_IN_FRAMES]))
        write_video(folder / f"{name}_video.mp4", camera.film(poses), FRAME_RATE)
        write_text(folder / f"{name}_caption.txt", scene.prompt)
        write_text(
            folder / f"{name}_trajectory.csv", "x,y\n" + "".join(f"{a},{b}\n" for a, b in zip(x, y, strict=True))
        )
        write_json(folder / f"{name}_trajectory.json", {"x_coordinates": x, "y_coordinates": y})
        write_json(folder / f"{name}{METADATA}", metadata)
