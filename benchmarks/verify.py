"""Verifying against a plain OpenCV decode, and writing a level against encoding its frames.

    python benchmarks/verify.py [DATASET VIDEOS]

`drift` is a cropped video whose camera pans and zooms, against its own decode.
`memory` is the peak on a video ten times as long, over that on the shorter one: the worse of clean and drifting.
With no arguments it makes one 193-frame 512x512 video per game. The exit status is 1 if a target is missed.
"""

from common import best_seconds, processor, use_one_core

use_one_core()

import sys
import tempfile
import tracemalloc
from pathlib import Path

import cv2
import numpy as np

from framewalk import verify_video
from framewalk.audit import filming
from framewalk.data import LevelsConfig, LevelStream, find_levels
from framewalk.data.writers.vrbench import write_dataset
from framewalk.puzzles import GAMES, CellLevel
from framewalk.scoring.videos.matching import match_videos
from framewalk.video import VideoFile, write_video

TARGETS = {"file": 2.5, "frames": 2.0, "drift": 5.0, "memory": 1.25, "write": 1.5}
SIZE = {"width": 512, "height": 512, "frames": 193}


def decode(path):
    capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while capture.read()[0]:
        pass


def peak_bytes(video, state):
    tracemalloc.start()
    verify_video(video, state)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def memory_growth(frames, state, scratch):
    for times in (1, 10):
        write_video(scratch / f"{times}.mp4", (frame for frame in frames for _ in range(times)))
    return peak_bytes(scratch / "10.mp4", state) / peak_bytes(scratch / "1.mp4", state)


def measure(game, pieces, state, video, scratch):
    frames = np.stack(list(VideoFile(video)))
    assert verify_video(video, state).exact, video
    decoding, from_file, from_frames = best_seconds(
        lambda: decode(video), lambda: verify_video(video, state), lambda: verify_video(frames, state)
    )
    moved = filming.move_camera(frames, filming.pan(np.random.default_rng(0), 0.03) + filming.zoom(0.03))
    margin = 2 * round(0.015 * frames.shape[1])
    moved = moved[:, margin:-margin, margin:-margin]
    write_video(drifting := scratch / "drifting.mp4", moved)
    assert verify_video(drifting, state).exact, video
    own_decoding, following = best_seconds(lambda: decode(drifting), lambda: verify_video(drifting, state))
    memory = max(memory_growth(shown, state, scratch) for shown in (frames, moved))

    config = LevelsConfig(game=game, pieces=pieces, skin="2", **SIZE)
    stream = LevelStream(config, "train", 0)
    drawn = list(stream.task(0).solutions[0])
    encoding, writing = best_seconds(
        lambda: write_video(scratch / "plain.mp4", drawn),
        lambda: write_dataset(Path(tempfile.mkdtemp(dir=scratch)), config, "train", 0, 1),
        rounds=7,
    )
    return decoding, {
        "file": from_file / decoding,
        "frames": from_frames / decoding,
        "drift": following / own_decoding,
        "memory": memory,
        "write": writing / encoding,
    }


def main(scratch):
    dataset, videos = map(Path, sys.argv[1:] or [scratch / "data"] * 2)
    for game in GAMES if not sys.argv[1:] else ():
        write_dataset(dataset, LevelsConfig(game=game, **SIZE), "eval", 0, 1)
    if not sys.argv[1:]:
        write_dataset(dataset, LevelsConfig(game="sokoban", pieces=3, difficulty="medium", **SIZE), "eval", 0, 1)
    print(f"{processor()}, one core. Targets: {TARGETS}")
    print(f"{'':16}{'decode, s':>10}{'file':>8}{'frames':>8}{'drift':>8}{'memory':>8}{'write':>8}")
    is_met = True
    for entry, paths in match_videos(find_levels(dataset), videos).videos.items():
        for path in paths:
            is_of_cells = isinstance(entry.level, CellLevel)
            pieces = 3 if is_of_cells and entry.place.game == "sokoban" else None
            seconds, ratios = measure(entry.place.game, pieces, entry.state, path, scratch)
            name = entry.place.game + (f", {pieces} boxes" if pieces else "")
            print(f"{name:16}{seconds:10.3f}" + "".join(f"{ratio:7.2f}x" for ratio in ratios.values()))
            is_met &= all(ratios[name] <= target for name, target in TARGETS.items())
    return is_met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if main(Path(folder)) else 1)
