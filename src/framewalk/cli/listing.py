"""`list`: what is built in."""

import importlib
import re
from collections.abc import Callable
from pathlib import Path

import yaml

import framewalk
from framewalk.puzzles import GAMES
from framewalk.storage.files import read_text

HOME = Path(framewalk.__file__).parent
REWARDS = {
    "puzzle": "The verifier: it replays the video against the game's rules.",
    "vrbench": "Wan-R1's formula, from VR-Bench's tracker and a ground-truth video.",
    "last-frame": "Whether the last frame looks solved. It is there to show reward hacking.",
    "path": "Where the camera really went, by Target-Bench's measures, for navigation.",
    "embedding": "Likeness to a reference video, for navigation.",
    "vlm": "A vision-language model's answer to your question.",
}
OBJECTIVES = {
    "flow-grpo": "Policy gradients through a noisy sampler, as in Wan-R1.",
    "diffusion-nft": "Regression towards the better videos of a group, and away from the worse.",
    "self-imitation": "SFT on the model's own verified successes.",
}
FAMILIES = {
    "nano": "A tiny Wan, trained from scratch on a CPU in minutes.",
    "wan": "Wan2.1 and Wan2.2, with LoRA or in full.",
}


def _games() -> dict[str, str]:
    def about(game: object) -> str:
        return (importlib.import_module(type(getattr(game, "rules", game)).__module__).__doc__ or "").partition("\n")[0]

    return {name: about(game) for name, game in GAMES.items()}


def _recipes() -> dict[str, str]:
    """Each by the first sentence of the comment that it begins with."""
    comments = {path.stem: re.findall(r"(?m)^# (.*)", read_text(path)) for path in sorted(HOME.glob("recipes/*.yaml"))}
    return {name: re.split(r"(?<=\.) ", " ".join(lines))[0] for name, lines in comments.items()}


def _studies() -> dict[str, str]:
    return {path.stem: yaml.safe_load(read_text(path))["title"] for path in sorted(HOME.glob("studies/*.yaml"))}


SECTIONS: dict[str, Callable[[], dict[str, str]]] = {
    "games": _games,
    "rewards": REWARDS.copy,
    "objectives": OBJECTIVES.copy,
    "families": FAMILIES.copy,
    "recipes": _recipes,
    "studies": _studies,
}
