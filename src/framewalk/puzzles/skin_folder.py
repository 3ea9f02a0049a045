"""Reading one of VR-Bench's skin folders."""

from pathlib import Path
from typing import Any

from PIL import ImageColor

from framewalk.puzzles.art.canvas import Canvas
from framewalk.puzzles.skin import Skin
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import read_json
from framewalk.video import Pixels, frame_files, read_image

# VR-Bench's names for each role, in files, descriptions and colours.
SPELLINGS = {
    "floor": ("floor", "road", "default_cube"),
    "wall": ("wall", "trap"),
    "goal": ("target", "goal", "end", "goal_cube", "goal_pos"),
    "player": ("player", "start", "ball"),
    "box": ("box",),
    "start": ("start_cube", "start_pos"),
}


def load_skin(folder: Path, roles: list[str]) -> Skin:
    """The folder must have a picture, or in colors.json a colour, for each of the game's roles."""
    files = {path.name.lower(): path for path in folder.iterdir()}
    if "colors.json" in files:
        pictures = _paint_colours(files["colors.json"])
    else:
        found = _by_role({path.stem: path for path in frame_files(folder)})
        pictures = {role: read_image(path, "RGBA") for role, path in found.items()}
    for role in roles:
        if role not in pictures:
            raise FramewalkError(f"{folder}: the skin has no {role}. Add one named {' or '.join(SPELLINGS[role])}.")
    words = {}
    if file := files.get("description.json"):
        words = _by_role(_mapping(_mapping(read_json(file), file).get("visual_description", {}), file))
    return Skin({role: str(words.get(role) or "").strip() or role for role in roles}, lambda: pictures)


def _by_role(named: dict[str, Any]) -> dict[str, Any]:
    return {role: value for name, value in named.items() for role in SPELLINGS if name.lower() in SPELLINGS[role]}


def _mapping(data: Any, file: Path) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise FramewalkError(f"{file}: expected keys and values, not {data!r:.40}.")
    return data


def _paint_colours(file: Path) -> dict[str, Pixels]:
    named = {name.lower(): value for name, value in _mapping(read_json(file), file).items()}

    def colour(value: Any) -> str:
        try:
            ImageColor.getrgb(str(value))
        except ValueError:
            raise FramewalkError(f"{file}: {value!r:.40} is not a colour. Write it as #rrggbb.") from None
        return value

    colours = {role: colour(value) for role, value in _by_role(named).items()}
    pictures = {role: Canvas(value).pixels() for role, value in colours.items()}
    if ball := colours.get("player"):
        edge = colour(named.get("ball_edge", ball))
        pictures["player"] = Canvas().disc(0.5, 0.5, 0.5, edge).disc(0.5, 0.5, 0.45, ball).pixels()
    return pictures
