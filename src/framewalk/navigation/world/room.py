"""A path decoder for the small world, whose rooms are known. It places frames that are too small to follow."""

from collections.abc import Iterable

import cv2
import numpy as np

from framewalk.navigation.decoder import DecodingError, benchmark_frames, pick
from framewalk.navigation.metrics import Floats
from framewalk.navigation.world.camera import Camera
from framewalk.navigation.world.scene import Scene
from framewalk.video import Pixels, resize

WIDTH = 32
BLUR = 1.5
"""Both in pixels. Views are compared so coarsely that a generator's lack of detail does not matter."""
FAN = np.array(
    [
        (distance * np.sin(bearing), distance * np.cos(bearing), 1.3 * bearing + turn)
        for distance in np.arange(0, 4.6, 0.75)
        for bearing in np.linspace(-0.6, 0.6, 7)
        for turn in (-0.08, 0.08)
    ]
)
"""The poses that a frame is first compared with."""
STEP = np.array([0.12, 0.12, 0.025])
"""Of x and y in metres, and of the heading in radians: for slopes, and times MOST_STEPS the furthest move at once."""
MOST_STEPS = 4
REFINEMENTS = 3
MOST_UNEXPLAINED = 0.5
"""Of a view's variance."""


class Room:
    def __init__(self, scene: Scene, camera: Camera) -> None:
        width, height = camera.size
        self._camera, self._lead_in = camera.resized(WIDTH, 2 * round(WIDTH * height / width / 2)), scene.lead_in
        # Near a target the view changes too fast for the fan. All targets get the same poses, so none is favoured.
        approaches = [scene.walk(target, np.linspace(0, 1, 11)) for target in range(len(scene.targets))]
        self._poses = np.concatenate([FAN, *approaches])
        self._views = np.stack([self._view(pose) for pose in self._poses])

    def __call__(self, video: Iterable[Pixels], earlier: Pixels | None) -> tuple[Floats, Floats]:
        """In metres, from the room's own start."""
        indices = benchmark_frames(sum(1 for _ in video))
        x, y, _ = np.transpose([self.place(frame, n) for n, frame in zip(indices, pick(video, indices), strict=True)])
        return np.column_stack([x, np.zeros_like(x), y]), np.array([x[0], 0, y[0] - self._lead_in])

    def place(self, frame: Pixels, number: int = 0) -> Floats:
        """The pose (x, y, heading) from which the room looks most like it: the nearest known one, refined."""
        look = self._look(frame)
        nearest = np.square(self._views - look).sum(axis=1).argmin()
        pose, view = self._poses[nearest], self._views[nearest]
        slopes = np.stack([self._view(pose + step) - view for step in np.diag(STEP)], axis=1)
        to_steps = np.linalg.pinv(slopes)
        for _ in range(REFINEMENTS):
            steps = to_steps @ (look - view)
            moved = pose + STEP * steps / max(abs(steps).max() / MOST_STEPS, 1)
            if np.square((moved_view := self._view(moved)) - look).sum() >= np.square(view - look).sum():
                break
            pose, view = moved, moved_view
        if np.square(view - look).sum() > MOST_UNEXPLAINED * np.square(view).sum():
            raise DecodingError(f"The camera is lost at frame {number}: the room looks like it from nowhere.")
        return np.asarray(pose)

    def _view(self, pose: Floats) -> Floats:
        return self._look(self._camera.draw(pose))

    def _look(self, frame: Pixels) -> Floats:
        """Without its overall brightness."""
        small = resize(np.ascontiguousarray(frame[..., :3]), *self._camera.size).astype(np.float32)
        return np.asarray(cv2.GaussianBlur(small, (0, 0), BLUR).ravel() - small.mean())
