"""Target-Bench's measures for videos of the small world that are too small or blurred for a path decoder.

    python benchmarks/navigation.py WORLD CONTROL_VIDEOS [VIDEOS...]

The room is known, so each frame is placed at the pose from which the room looks most like it. WORLD is by
`framewalk nav generate`, and each folder of videos by `framewalk sample --dataset WORLD`. The true videos show how
well this places a frame, and the frozen ones what doing nothing scores. The preset is v2.
"""

import itertools
import json
import sys
from pathlib import Path

import cv2
import numpy as np

from framewalk import navigation_metrics
from framewalk.navigation.metrics import resample
from framewalk.navigation.world.camera import Camera
from framewalk.navigation.world.scene import make_scene
from framewalk.scoring.results.statistics import mean_interval
from framewalk.video import VideoFile, resize

SIZE = (32, 20)
POINTS = 5
COARSE = [
    (distance * np.sin(bearing), distance * np.cos(bearing), 1.3 * bearing + turn)
    for distance in np.arange(0, 4.6, 0.5)
    for bearing in np.linspace(-0.6, 0.6, 9)
    for turn in (-0.2, -0.1, 0, 0.1, 0.2)
]
FIRST_STEP = np.array([0.25, 0.25, 0.05])
"""Of x and y in metres, and of the heading in radians."""
DIRECTIONS = np.array(list(itertools.product((0, -1, 1), repeat=3)))


def look(frame):
    return cv2.GaussianBlur(resize(frame, *SIZE).astype(np.float32), (0, 0), 0.7).ravel()


class Room:
    def __init__(self, scene):
        self._camera = Camera(scene, *SIZE)
        self._poses = np.array(COARSE)
        self._views = self._draw(self._poses)

    def _draw(self, poses):
        return np.stack([look(self._camera.draw(pose)) for pose in poses])

    def place(self, frame):
        """(x, y) of the best coarse pose, after ever smaller steps from it."""

        def best(poses, views):
            return poses[np.square(views - look(frame)).sum(axis=1).argmin()]

        pose = best(self._poses, self._views)
        for share in (1, 1, 0.5, 0.25):
            nearby = pose + share * FIRST_STEP * DIRECTIONS
            pose = best(nearby, self._draw(nearby))
        return pose[:2]


def main(world, *folders):
    seed = json.loads((world / "Benchmark/world.json").read_text())["seed"]
    scores = {}
    for index, segment in enumerate(sorted((world / "Benchmark").glob("eval_*"))):
        scene = make_scene("eval", seed, index)
        room, truth = Room(scene), scene.walk(scene.goal, np.linspace(0, 1, 49))
        filmed = list(Camera(scene, 2 * SIZE[0], 2 * SIZE[1]).film(truth[:: 48 // (POINTS - 1)]))
        videos = {str(folder): list(VideoFile(next(folder.rglob(f"{segment.name}.mp4")))) for folder in folders}
        for name, frames in (videos | {"true": filmed, "frozen": filmed[:1]}).items():
            chosen = np.linspace(0, len(frames) - 1, min(POINTS, len(frames))).round().astype(int)
            path = resample(np.array([room.place(frames[place]) for place in chosen]), len(truth))
            metrics = navigation_metrics(path, truth[:, :2], "v2")
            scores.setdefault(name, []).append((metrics.overall, metrics.ade, metrics.fde))

    control = np.array(scores[str(folders[0])])[:, 0]
    print("| Videos | Overall | Above the first | ADE, m | FDE, m |\n| --- | --- | --- | --- | --- |")
    for name, rows in scores.items():
        overall, ade, fde = np.array(rows).T
        cells = [
            "{:.3f} ({:.3f} to {:.3f})".format(own.mean(), *mean_interval(own)) for own in (overall, overall - control)
        ]
        print(f"| {name} | {' | '.join(cells)} | {ade.mean():.2f} | {fde.mean():.2f} |")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
