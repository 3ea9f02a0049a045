"""A kind of task of your own: fade a picture to the colour that the prompt names. From the repository's root:

python examples/colours.py data/colours
framewalk sft smoke-sft data.kind=examples.colours:Colours data.path=data/colours out=runs/colours
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from framewalk import Item, TaskKind

COLOURS = {"red": (220, 40, 40), "green": (40, 200, 80), "blue": (50, 80, 230)}


class Colours(TaskKind):
    """Its data is a folder for each colour, with a GIF for each task."""

    default_reward = "examples.colours:closeness"

    def read(self, data, path):
        return [
            Item(f"{clip.parent.name}/{clip.stem}", f"Fade to {colour}.", clips=[clip], extra={"colour": colour})
            for colour in COLOURS
            for clip in sorted(path.glob(f"{colour}/*.gif"))
        ]

    def measure(self, video, task):
        """The first measure picks a run's best/ and the best of K."""
        return {"closeness": closeness([video], task)[0], "flicker": np.abs(np.diff(video / 255, axis=0)).mean()}


def closeness(videos, task):
    """1 if the last frame is all of the task's colour."""
    target = np.array(COLOURS[task.extra["colour"]])
    return [1 - np.abs(video[-1] - target).mean() / 255 for video in videos]


def write_data(folder, count=8):
    for colour, target in COLOURS.items():
        (folder / colour).mkdir(parents=True)
        for number, grey in enumerate(np.linspace(0, 255, count).astype(int).tolist()):
            start, end = Image.new("RGB", (42, 42), (grey,) * 3), Image.new("RGB", (42, 42), target)
            later = [Image.blend(start, end, share) for share in np.linspace(0, 1, 13)[1:].tolist()]
            start.save(folder / colour / f"{number}.gif", save_all=True, append_images=later, duration=100)


if __name__ == "__main__":
    write_data(Path(sys.argv[1]))
