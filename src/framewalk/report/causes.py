"""Bars that are split by cause: where videos first go wrong, and why they fail."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import cycle

from framewalk.report.curves import COLOURS
from framewalk.storage.results import Outcome

MOST_BARS = 12
MORE_COLOURS = ("#f0a3b8", "#7fd4d0", "#1c2330", "#e8d44d", "#b9bfca", "#7a1f3d", "#b5e07a")


@dataclass(frozen=True)
class Stacks:
    bars: Mapping[str, Mapping[str, float]]
    """For each bar's name, each cause's share of the videos."""
    colours: Mapping[str, str]
    """By cause, the commonest first."""

    @property
    def longest(self) -> float:
        return max(sum(shares.values()) for shares in self.bars.values()) or 1.0


def colours_of(causes: Iterable[str]) -> dict[str, str]:
    return {cause: own for (cause, _), own in zip(Counter(causes).most_common(), cycle(COLOURS + MORE_COLOURS))}


def failures(counts: Mapping[str, Mapping[str, int]], videos: Mapping[str, int]) -> Stacks | None:
    """A bar for each model, from its counts by cause."""
    colours = colours_of(cause for own in counts.values() for cause in Counter(own).elements())
    bars = {name: {cause: own.get(cause, 0) / videos[name] for cause in colours} for name, own in counts.items()}
    return Stacks(bars, colours) if colours else None


def first_errors(models: Mapping[str, list[Outcome]]) -> dict[str, Stacks]:
    """For each model that errs: a bar for each move, or run of moves, on the same scale of moves for all."""
    errors = {name: [own.first_error for own in outcomes if own.first_error] for name, outcomes in models.items()}
    last = max((move for own in errors.values() for move, _ in own), default=1)
    width, colours = -(-last // MOST_BARS), colours_of(cause for own in errors.values() for _, cause in own)
    stacks: dict[str, Stacks] = {}
    for name, own in errors.items():
        counts = Counter(((move - 1) // width * width + 1, cause) for move, cause in own)
        bars = {
            f"move {first}" + f" to {first + width - 1}" * (width > 1): {
                cause: counts[first, cause] / len(models[name]) for cause in colours
            }
            for first in range(1, last + 1, width)
        }
        stacks |= {name: Stacks(bars, colours)} if own else {}
    return stacks
