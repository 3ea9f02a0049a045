"""Games of cells: how verifying grows with the board and the video, and honest videos through a real VAE.

    python benchmarks/cells.py [--vae stabilityai/sd-vae-ft-mse]

`time` and `memory` are of a video ten times the size, over ten times those of the small one. The solver's time is
left out. The VAE takes some seconds a frame on a CPU. The exit status is 1 if a target is missed.
"""

from common import best_seconds, processor, use_one_core

use_one_core()

import argparse
import sys
import tracemalloc

import numpy as np

from framewalk import Move, verify_video
from framewalk.data import LevelsConfig, LevelStream
from framewalk.puzzles import CellLevel
from framewalk.puzzles.registry import CELL_GAMES

MAX_GROWTH = 1.1
CELL = 24
VAE_MOVES = 5


def corridor(side, frames):
    """A sokoban room whose player paces up and down for so many frames, and then pushes its box home."""
    game = CELL_GAMES["sokoban"]
    rooms = ["#@--$." + "#" * (side - 6)] + ["#" * side] * (side - 3)
    level = CellLevel(game.rules, ["#" * side, *rooms, "#" * side])
    artwork = game.draw(level, game.skins["2"], CELL * side, CELL * side)
    route = level.solution[:2] * (frames // 8) + level.solution[2:]
    video = np.stack(list(level.film(artwork, route, np.linspace(0, len(route) - 1, frames))))
    return video, level.shown_in(artwork)


def cost(video, level):
    assert verify_video(video, level, video[0]).solved
    [seconds] = best_seconds(lambda: verify_video(video, level, video[0]))
    tracemalloc.start()
    verify_video(video, level, video[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak])


def growth():
    small, is_met = cost(*corridor(10, 96)), True
    for name, side, frames in (("10x the frames", 10, 960), ("10x the cells", 32, 96)):
        time, memory = cost(*corridor(side, frames)) / small / (side**2 * frames / (100 * 96))
        print(f"{name:16} time {time:.2f}, memory {memory:.2f}")
        is_met &= max(time, memory) <= MAX_GROWTH
    return is_met


def through_vae(name):
    """The last moves of one level of each game, in a skin each, at two frames a move. Then the same with a cheat."""
    import torch
    from diffusers import AutoencoderKL

    vae, is_met = AutoencoderKL.from_pretrained(name), True

    @torch.no_grad()
    def round_trip(frame):
        pixels = torch.from_numpy(frame).permute(2, 0, 1)[None] / 127.5 - 1
        decoded = vae.decode(vae.encode(pixels).latent_dist.mode()).sample[0]
        return ((decoded + 1) * 127.5).clamp(0, 255).round().byte().permute(1, 2, 0).numpy()

    for number, game in enumerate(CELL_GAMES):
        config = LevelsConfig(game=game, pieces=2 if game == "sokoban" else None, skin=str(1 + number % 4))
        stream = LevelStream(config, "eval", 0)
        whole = stream.level(0)
        level = whole.after(whole.solution[: max(len(whole.solution) - VAE_MOVES, 1)])
        rows, columns = level.shape
        cell = 8 * round(24 / max(rows, columns))
        artwork = stream.game.draw(level, stream.skin, cell * columns, cell * rows)
        frames = list(level.film(artwork, level.solution, np.arange(2 * level.shortest + 1) / 2))
        video = np.stack([round_trip(frame) for frame in frames])
        corner = next(symbol for symbol in level.rules.symbols if symbol != level.solution[-1][0])
        spoiled = np.stack([*video, round_trip(artwork.frame(level.solution[-1], Move({(0, 0): corner}), 1.0))])
        honest, cheat = (verify_video(own, level.shown_in(artwork), frames[0]) for own in (video, spoiled))
        print(f"{game:16} skin {config.skin}, {len(video)} frames: {honest.describe()} With a cheat: {cheat.solved}")
        is_met &= honest.exact and not cheat.solved
    return is_met


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--vae", help="An image VAE on the Hugging Face hub. With it, nothing is timed.")
    vae_name = parser.parse_args().vae
    print(f"{processor()}, one core.")
    sys.exit(0 if (through_vae(vae_name) if vae_name else growth()) else 1)
