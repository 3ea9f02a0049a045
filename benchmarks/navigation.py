"""Navigation models by a measure that no reward uses, and a picture of their videos.

    python benchmarks/navigation.py CONTROL_RUN [RUN...] [--picture FILE]

The runs are of data.kind=world, such as those of `study navigation`. The measure is the PSNR of their last frame
against the true one, on the study's test scenes. The picture has a row for each scene, with each run's frames and then
the true ones.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

import framewalk
from framewalk.data import Dataset
from framewalk.evaluation.policy import generate
from framewalk.scoring.results.statistics import mean_interval
from framewalk.video import enlarge, write_image

SCENES, SHOWN = 200, 6


def main(runs, picture):
    models = [framewalk.load_model(run / "best") for run in runs]
    tasks = Dataset(models[0].settings.data).source("eval", 0).distinct_tasks(SCENES)
    truths = [list(task.solutions[0]) for task in tasks]
    jobs = [(task, (0, index, 0)) for index, task in enumerate(tasks)]
    videos = [list(generate(model.load(), jobs)) for model in models]
    scores = np.array([[cv2.PSNR(v[-1], true[-1]) for v, true in zip(own, truths, strict=True)] for own in videos])
    print("| Run | PSNR of the last frame, dB | Above the first |\n| --- | --- | --- |")
    for run, own in zip(runs, scores, strict=True):
        cells = ("{:.2f} ({:.2f} to {:.2f})".format(x.mean(), *mean_interval(x)) for x in (own, own - scores[0]))
        print(f"| {run.name} | {' | '.join(cells)} |")
    if picture:
        strips = ([np.hstack(own[scene]) for own in (*videos, truths)] for scene in range(SHOWN))
        rows = [np.hstack([np.pad(s, ((1, 1), (3, 3), (0, 0)), constant_values=255) for s in row]) for row in strips]
        write_image(picture, next(enlarge([np.vstack(rows)], 480)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--picture", type=Path)
    main(**vars(parser.parse_args()))
