"""How often a level is read rightly from its picture and hints, and how long that takes.

Each level is read, compared with its true state, and used to verify its true video. Those in flat colours have none.
"""

import argparse
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from common import processor, use_one_core

use_one_core()

import numpy as np
from plain_pictures import sample_plain
from random_pictures import Case, is_same_level, sample

from framewalk.pictures.doubt import Unsure
from framewalk.pictures.reading import GAMES, read_level
from framewalk.puzzles import load_level, parse_level
from framewalk.puzzles.sketch import Sketch
from framewalk.runtime.errors import FramewalkError
from framewalk.verifier import RewardWeights, Tolerances, Verifier
from framewalk.video import VideoFile, read_image

OWN_SKINS = "1234"
COLUMNS = ("levels", "right", "video not exact", "draft, right", "draft, to mend", "refused", "wrong")


def stored(dataset: Path) -> Iterator[Case]:
    for state in sorted(dataset.glob("**/states/*.json")):
        if (level := load_level(state)).game in GAMES:
            picture = read_image(level.image_path)
            cell = np.divide(picture.shape[1::-1], level.board.size)
            video = VideoFile(min(state.parents[1].glob(f"videos/{state.stem}*")))
            places = map(tuple, (level.board.nodes[[level.goal, *level.start]] * cell).tolist())
            hints = dict(zip(("goal", "start", "box"), places, strict=False))
            yield Case(str(state), level, picture, hints, np.zeros(2), cell, video.frames)


def try_case(case: Case) -> tuple[str, float]:
    """The column that it counts in, and the CPU seconds of reading it."""
    started = time.process_time()
    try:
        reading = read_level(case.picture, case.level.game, case.hints)
    except Unsure as refusal:
        seconds = time.process_time() - started
        return _of_draft(refusal.draft, case) if refusal.draft else "refused", seconds
    seconds = time.process_time() - started
    if not is_same_level(reading.level, case):
        return "wrong", seconds
    if case.video is None:
        return "right", seconds
    verdict = Verifier(reading.level, case.picture, Tolerances(), RewardWeights())(case.video())
    return "right" if verdict.exact else "video not exact", seconds


def _of_draft(draft: Sketch, case: Case) -> str:
    with suppress(FramewalkError):
        if not draft.doubts and is_same_level(parse_level(draft.to_state("the draft")), case):
            return "draft, right"
    return "draft, to mend"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=32, help="Levels of each game in each row.")
    parser.add_argument("--seed", type=int, default=100_000, help="The first level's seed.")
    parser.add_argument("--game", action="append", choices=GAMES)
    parser.add_argument("--dataset", type=Path, help="Take the levels of this folder instead.")
    options = parser.parse_args()
    seeds = [(game, options.seed + number) for game in options.game or GAMES for number in range(options.count)]
    rows = {
        "our skins": (sample(game, seed, OWN_SKINS[seed % 4]) for game, seed in seeds),
        "random skins": (sample(game, seed) for game, seed in seeds),
        "random skins and framings": (sample(game, seed + options.count, framed=True) for game, seed in seeds),
        "flat colours on a white page": (sample_plain(game, seed) for game, seed in seeds if game != "irregular_maze"),
    }
    print(f"One core of {processor()}\n")
    table = []
    for title, cases in ({str(options.dataset): stored(options.dataset)} if options.dataset else rows).items():
        counts, times = Counter(), []
        for case in cases:
            outcome, seconds = try_case(case)
            counts.update(["levels", outcome])
            times.append(seconds)
            if outcome != "right":
                print(f"{outcome}: {case.name}", flush=True)
        timing = f"{statistics.median(times):.2f} s, at most {max(times):.2f} s"
        table.append([title, *(str(counts[column]) for column in COLUMNS), timing])
    print()
    for cells in (["", *COLUMNS, "CPU time"], ["---"] * (len(COLUMNS) + 2), *table):
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
