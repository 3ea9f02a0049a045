"""Navigation models by two measures that no reward uses, and a picture of their videos.

    python benchmarks/navigation.py CONTROL_RUN [RUN...] [--picture FILE]

The runs are of data.kind=world, such as those of `study navigation`, and the scenes are that study's test scenes. One
measure is the PSNR of the last frame against the true one. Blur raises that, so the other is whether the last frame is
nearer to the true one than to the view at either other target. The picture has a row for each scene, with each run's
frames and then the true ones.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

import framewalk
from framewalk.data import Dataset
from framewalk.evaluation.policy import generate
from framewalk.navigation.world.scene import TARGETS
from framewalk.scoring.results.statistics import mean_interval
from framewalk.video import enlarge, write_image

SCENES, SHOWN = 200, 6


def main(runs, picture):
    models = [framewalk.load_model(run / "best") for run in runs]
    tasks = Dataset(models[0].settings.data).source("eval", 0).distinct_tasks(SCENES)
    jobs = [(task, (0, index, 0)) for index, task in enumerate(tasks)]
    videos = [list(generate(model.load(), jobs)) for model in models]
    ends = [[list(task.course.film(target))[-1] for target in range(TARGETS)] for task in tasks]
    psnr = np.array(
        [[[cv2.PSNR(v[-1], end) for end in views] for v, views in zip(own, ends, strict=True)] for own in videos]
    )  # (runs, scenes, targets)
    goals = [task.course.scene.goal for task in tasks]
    measures = {"PSNR, dB": psnr[:, range(SCENES), goals], "At the right target": (psnr.argmax(2) == goals) * 1.0}
    for name, scores in measures.items():
        print(f"\n| Run | {name} | Above the first |\n| --- | --- | --- |")
        for run, own in zip(runs, scores, strict=True):
            gain = own - scores[0]
            above = "{:+.3f} ({:+.3f} to {:+.3f})".format(gain.mean(), *mean_interval(gain)) if run != runs[0] else ""
            print(f"| {run.name} | {own.mean():.3f} | {above} |")
    if picture:
        truths = [list(task.solutions[0]) for task in tasks[:SHOWN]]
        strips = ([np.hstack(own[scene]) for own in (*videos, truths)] for scene in range(SHOWN))
        rows = [np.hstack([np.pad(s, ((1, 1), (3, 3), (0, 0)), constant_values=255) for s in row]) for row in strips]
        write_image(picture, next(enlarge([np.vstack(rows)], 480)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--picture", type=Path)
    main(**vars(parser.parse_args()))
