"""The README's moving picture: python docs/moving_picture.py runs/generalise docs/images/generalise.gif

It shows the first 15x15 test levels of the study, whether they are solved or not, as its first seed plays them.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import framewalk
from framewalk.data import Dataset
from framewalk.evaluation.policy import generate

LEVELS = 4
ROWS = {
    "sft-control": "More SFT on 7x7 mazes",
    "self-imitation": "Self-imitation on 11x11 mazes, for the same CPU time",
}
SIZE = {"data.size": 15, "data.width": 90, "data.height": 90, "data.chain": 17}
SIDE, GAP, TEXT = 180, 10, 24
PAUSE = 12


def play(run: Path) -> list[tuple[np.ndarray, bool]]:
    """Each level's video and whether it is exact, from the same noise as in the study's test."""
    model = framewalk.load_model(run, SIZE)
    tasks = Dataset(model.settings.data).source("eval", 0).distinct_tasks(LEVELS)
    videos = generate(model.load(), [(task, (0, index, 0)) for index, task in enumerate(tasks)])
    pairs = zip(videos, tasks, strict=True)
    return [(video, framewalk.verify_video(video, task.level, task.image).exact) for video, task in pairs]


def draw(rows: dict[str, list[tuple[np.ndarray, bool]]], frame: int) -> Image.Image:
    row_height = SIDE + 2 * TEXT
    picture = Image.new("RGB", (LEVELS * (SIDE + GAP) + GAP, len(rows) * row_height), "white")
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(15)
    for row, (title, played) in enumerate(rows.items()):
        top = row * row_height + TEXT
        pen.text((GAP, top - TEXT + 3), title, "black", font)
        for column, (video, is_exact) in enumerate(played):
            left, shown = GAP + column * (SIDE + GAP), video[min(frame, len(video) - 1)]
            picture.paste(Image.fromarray(shown).resize((SIDE, SIDE), Image.Resampling.NEAREST), (left, top))
            if frame >= len(video) - 1:
                verdict, colour = ("solved", "green") if is_exact else ("failed", "firebrick")
                pen.text((left, top + SIDE + 2), verdict, colour, font)
    return picture


if __name__ == "__main__":
    study, out = map(Path, sys.argv[1:])
    rows = {title: play(study / "runs" / f"{arm}-seed0") for arm, title in ROWS.items()}
    longest = max(len(video) for played in rows.values() for video, _ in played)
    first, *rest = (draw(rows, frame).quantize(64, Image.Quantize.FASTOCTREE) for frame in range(longest + PAUSE))
    first.save(out, save_all=True, append_images=rest, duration=140, loop=0)
