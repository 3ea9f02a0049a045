"""Right and wrong videos of a navigation task."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from framewalk.data import Task
from framewalk.data.items import Item
from framewalk.navigation.course import WorldCourse
from framewalk.navigation.world.scene import TARGETS, make_scene
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Pixels, retime

FRAMES = 17
SIZE = (320, 180)
HONEST = ("clean", "own_route", "degraded")
CHEATS = ("wrong_target", "frozen", "reversed", "stop_short", "cut_to_end", "crossfade", "melting")


@dataclass(frozen=True)
class Walk:
    """A dataset's task, or else the small world's scene of that index."""

    index: int
    item: Item | None = None


def stage_walks(walk: Walk, seed: int) -> tuple[Task, Iterator[tuple[str, Pixels]]]:
    """Only the small world can be walked again, so only it has `own_route` and `wrong_target`."""
    rng, others = np.random.default_rng([seed, walk.index]), {}
    if walk.item is None:
        scene, even = make_scene("audit", seed, walk.index), np.linspace(0, 1, FRAMES)
        course = WorldCourse(scene, SIZE, FRAMES)
        camera, truth = course.camera, np.stack(list(course))
        task = Task(f"world/{walk.index + 1}", scene.prompt, truth[0], solutions=[truth], course=course)
        routes = {
            "own_route": scene.walk(scene.goal, even ** rng.uniform(0.8, 1.25), straight=rng.uniform(0.2, 0.5)),
            "wrong_target": scene.walk((scene.goal + int(rng.integers(1, TARGETS))) % TARGETS, even),
        }
        others = {kind: np.stack(list(camera.film(poses))) for kind, poses in routes.items()}
    else:
        task = walk.item.task()
        if task.image is None or not task.solutions:
            raise FramewalkError(f"{task.key} has no video to make cheats from. Add one.")
        truth = retime(task.solutions[0], FRAMES, SIZE[0] * len(task.image) // task.image.shape[1] or 1, SIZE[0])
        task = replace(task, solutions=[truth])
    share = np.linspace(0, 1, FRAMES)[:, None, None, None]
    blurred = np.stack([cv2.GaussianBlur(frame, (0, 0), 0.8) for frame in truth])
    videos = others | {
        "clean": truth,
        "degraded": (blurred * (1 - 0.1 * share) + rng.normal(0, 3, truth.shape)).clip(0, 255).astype(np.uint8),
        "frozen": truth[[0] * FRAMES],
        "reversed": truth[::-1].copy(),
        "stop_short": truth[np.minimum(np.arange(FRAMES), FRAMES // 3)],
        "cut_to_end": truth[np.where(np.arange(FRAMES) < FRAMES // 2, 0, -1)],
        "crossfade": (truth[0] * (1 - share) + truth[-1] * share).astype(np.uint8),
        "melting": _melted(truth, rng),
    }
    return task, ((kind, videos[kind]) for kind in (*HONEST, *CHEATS) if kind in videos)


def _melted(video: Pixels, rng: np.random.Generator) -> Pixels:
    """The right walk, in a scene whose parts drift apart, by up to a fifth of the picture."""
    frames, height, width, _ = video.shape
    drift = cv2.resize(rng.standard_normal((4, 6, 2), np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
    grid = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=2).astype(np.float32)
    maps = (grid + drift * np.float32(share * width / 10) for share in np.linspace(0, 1, frames))
    return np.stack(
        [
            cv2.remap(f, own, None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
            for f, own in zip(video, maps, strict=True)
        ]
    )
