"""A task's true walk, and the walk that a video shows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np

from framewalk.navigation.decoder import PATH_POINTS, PathDecoder, StillCameraError, is_frozen, to_metres
from framewalk.navigation.framing import reframe
from framewalk.navigation.metrics import Floats, length
from framewalk.navigation.world.camera import Camera
from framewalk.navigation.world.room import Room
from framewalk.navigation.world.scene import FRAMES, Scene
from framewalk.runtime.errors import FramewalkError, suggest
from framewalk.settings.plugins import Plugin
from framewalk.video import Pixels

DECODERS = {"geometric": "framewalk.navigation.geometric:Geometric", "vggt": "framewalk.navigation.vggt:Vggt"}
ROOM = "room"
STILL = "still camera"
TRUE_LENGTH = "true length"
KEPT_SCENES = 32
"""A scene's textures take megabytes, and a run may hold thousands of tasks."""


class Course(Protocol):
    def truth(self, with_lead_in: bool) -> Floats:
        """The path (N, 2), in metres."""

    def scale(self) -> tuple[Pixels, float] | None:
        """A real view from before the start, and its distance."""

    @property
    def room(self) -> Room | None:
        """Only the small world's are known."""


@dataclass(frozen=True, eq=False)
class WorldCourse:
    """Of a scene of the small world, in pictures of `size` (width, height). Iterated, it is the true video."""

    scene: Scene
    size: tuple[int, int]
    frames: int = FRAMES
    resting_frames: int = 0
    """The last ones, in which it has arrived."""

    @property
    def camera(self) -> Camera:
        return _camera_of(self)

    @property
    def room(self) -> Room:
        return _room_of(self)

    def __iter__(self) -> Iterator[Pixels]:
        return self.film(self.scene.goal)

    def film(self, target: int) -> Iterator[Pixels]:
        progress = np.pad(np.linspace(0, 1, self.frames - self.resting_frames), (0, self.resting_frames), "edge")
        return self.camera.film(self.scene.walk(target, progress))

    def truth(self, with_lead_in: bool) -> Floats:
        assert not with_lead_in, "only files have one"
        return self.scene.walk(self.scene.goal, np.linspace(0, 1, FRAMES))[:, :2]

    def scale(self) -> tuple[Pixels, float]:
        return self.camera.draw(self.scene.approach(1)[0]), self.scene.lead_in


@lru_cache(maxsize=KEPT_SCENES)
def _camera_of(course: WorldCourse) -> Camera:
    return Camera(course.scene, *course.size)


@lru_cache(maxsize=KEPT_SCENES)
def _room_of(course: WorldCourse) -> Room:
    return Room(course.scene, course.camera)


def check_decoder(decoder: Plugin, *others: str) -> None:
    if decoder.name not in (known := (*DECODERS, ROOM, *others)) and ":" not in decoder.name:
        choices = suggest(decoder.name, [*known, "package.module:Name"])
        raise FramewalkError(f"Unknown decoder '{decoder.name}'. {choices}")


@lru_cache(maxsize=1)
def build_decoder(settings: str) -> PathDecoder:
    plugin = Plugin.model_validate_json(settings)
    return plugin.model_copy(update={"name": DECODERS.get(plugin.name, plugin.name)}).check("__call__", 2)()


def recover_path(
    decoder: Plugin, frames: Iterable[Pixels], picture: Pixels | None, course: Course, truth: Floats
) -> tuple[Floats, str]:
    """The camera's path (N, 2) in metres, and where its scale came from."""
    if decoder.name == ROOM:
        assert course.room, "the caller has checked it"
        return course.room(frames, None)[0][:, [0, 2]], ROOM
    standing, scale = (np.zeros((PATH_POINTS, 2)), STILL), course.scale()
    before = scale[0] if scale else None
    if picture is not None:  # the leaderboard's figures are of videos that were left cropped
        frames, before = reframe(frames, picture, before, only_bars=decoder.name == "vggt")
    try:
        centres, earlier = build_decoder(decoder.model_dump_json())(frames, before)
    except StillCameraError:
        return standing
    if not (own := length(path := np.asarray(centres)[:, [0, 2]])):
        return standing
    if scale and earlier is not None:
        return to_metres(np.asarray(centres), np.asarray(earlier), scale[1]), "earlier picture"
    # A decoder's mere noise must not be blown up to the truth's length.
    return standing if is_frozen(frames) else (path * length(truth) / own, TRUE_LENGTH)
