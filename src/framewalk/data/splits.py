"""The splits, and the names that people give them."""

import re
from pathlib import Path
from typing import Literal, get_args

from framewalk.runtime.errors import FramewalkError, suggest

Split = Literal["train", "validation", "eval"]
SPLITS: tuple[Split, ...] = get_args(Split)
HELD_OUT: tuple[Split, ...] = ("validation", "eval")

SPELLINGS: dict[Split, tuple[str, ...]] = {
    "train": ("train", "training"),
    "validation": ("validation", "val", "valid", "dev"),
    "eval": ("eval", "evaluation", "test", "testing", "holdout", "heldout"),
}
_SPLIT_OF = {word: split for split, words in SPELLINGS.items() for word in words}
_FILLER = "set|split|data|metadata|prompts?"


def parse_split(name: str) -> Split:
    if split := _SPLIT_OF.get(name.lower()):
        return split
    raise FramewalkError(f"Unknown split '{name}'. {suggest(name, SPLITS)}")


def _words(name: str) -> list[str]:
    """Without numbers and fillers, so that `testset`, `Test-Set` and `test2017` are all `test`."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    words = re.findall(r"[^\W\d_]+", re.sub(r"(hold|held)[\W_]out", r"\1out", text))
    return [word for whole in words if (word := re.sub(f"({_FILLER})+$", "", whole))]


def split_named(name: str) -> Split | None:
    """The split that a name begins or ends with, as `test_ood` and `ood_test` do. `train_val` names none."""
    words = _words(name)
    named = {_SPLIT_OF[word] for word in words[:1] + words[-1:] if word in _SPLIT_OF}
    if "train" in map(_SPLIT_OF.get, words):
        return "train" if named == {"train"} and not {*map(_SPLIT_OF.get, words)} & {*HELD_OUT} else None
    return min(named, default=None)


def split_plainly_named(name: str) -> Split | None:
    """Only if the name says nothing else: `test_set` is a split, where `test_notes` need not be."""
    return split_named(name) if len(_words(name)) == 1 else None


def split_beside_train(path: Path) -> Split | None:
    """Of a path that the user names or that lies above it. A lone `test` is as likely a trial as a split."""
    if (split := split_named(path.stem)) not in HELD_OUT:
        return split
    try:
        siblings = [other for other in path.parent.iterdir() if other.suffix == path.suffix]
    except OSError:
        return None
    return split if any(split_plainly_named(other.stem) == "train" for other in siblings) else None
