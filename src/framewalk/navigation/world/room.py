"""A path decoder for the small world, whose rooms are known. It places frames that are too small to follow."""

from collections.abc import Iterable

import cv2
import numpy as np
from scipy.spatial.distance import cdist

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
MOST_SLANT = 0.07
"""Above the room's own, as a mean over the frames. A blurred or misplaced box keeps its edges upright and level, and
a melting one does not."""
EDGE_BLUR = 0.6


class Room:
    def __init__(self, scene: Scene, camera: Camera) -> None:
        width, height = camera.size
        self._camera, self._lead_in = camera.resized(WIDTH, 2 * round(WIDTH * height / width / 2)), scene.lead_in
        # Near a target the view changes too fast for the fan. All targets get the same poses, so none is favoured.
        approaches = [scene.walk(target, np.linspace(0, 1, 11)) for target in range(len(scene.targets))]
        self._poses = np.concatenate([FAN, *approaches])
        self._views = self._seen_from(self._poses)

    def __call__(self, video: Iterable[Pixels], earlier: Pixels | None) -> tuple[Floats, Floats]:
        """In metres, from the room's own start."""
        indices = benchmark_frames(sum(1 for _ in video))
        frames = [resize(np.ascontiguousarray(frame[..., :3]), *self._camera.size) for frame in pick(video, indices)]
        poses, unexplained = self._place(frames)
        if (is_lost := unexplained > MOST_UNEXPLAINED).any():
            frame = indices[is_lost.argmax()]
            raise DecodingError(f"The camera is lost at frame {frame}: the room looks like it from nowhere.")
        views = self._camera.views(poses)
        if np.mean([_slant(frame) - _slant(view) for frame, view in zip(frames, views, strict=True)]) > MOST_SLANT:
            raise DecodingError("The scene melts: the room's straight edges bend.")
        x, y, _ = poses.T
        return np.column_stack([x, np.zeros_like(x), y]), np.array([x[0], 0, y[0] - self._lead_in])

    def _place(self, frames: Iterable[Pixels]) -> tuple[Floats, Floats]:
        """For each, the pose (x, y, heading) from which the room looks most like it: the nearest known one, refined.

        With them comes the share of that view's variance by which the frame still differs.
        """
        looks = np.stack([self._look(frame) for frame in frames])
        nearest = cdist(looks, self._views, "sqeuclidean").argmin(axis=1)
        poses, views = self._poses[nearest], self._views[nearest]
        to_steps = np.linalg.pinv(self._seen_from(poses[:, None] + np.diag(STEP)) - views[:, None])
        for _ in range(REFINEMENTS):
            steps = np.einsum("np,nps->ns", looks - views, to_steps)
            moved = poses + STEP * steps / np.maximum(abs(steps).max(axis=1, keepdims=True) / MOST_STEPS, 1)
            moved_views = self._seen_from(moved)
            is_nearer = _energy(moved_views - looks) < _energy(views - looks)
            poses[is_nearer], views[is_nearer] = moved[is_nearer], moved_views[is_nearer]
        return poses, _energy(views - looks) / _energy(views)

    def _seen_from(self, poses: Floats) -> Floats:
        """(..., 3) -> (..., values of a view)."""
        views = [self._look(frame) for frame in self._camera.views(poses.reshape(-1, 3))]
        return np.reshape(views, (*poses.shape[:-1], -1))

    def _look(self, frame: Pixels) -> Floats:
        """Without its overall brightness."""
        small = frame.astype(np.float32)
        return np.asarray(cv2.GaussianBlur(small, (0, 0), BLUR).ravel() - small.mean())


def _slant(frame: Pixels) -> float:
    """sum |2 g_x g_y| / sum |g|^2 of its gradients g: 0 for upright or level edges, and 1 for diagonal ones."""
    down, across = np.gradient(cv2.GaussianBlur(frame.astype(np.float32), (0, 0), EDGE_BLUR), axis=(0, 1))
    return float(2 * abs((down * across).sum(axis=2)).sum() / max((down**2 + across**2).sum(), 1))


def _energy(views: Floats) -> Floats:
    return np.asarray(np.square(views).sum(axis=1))
