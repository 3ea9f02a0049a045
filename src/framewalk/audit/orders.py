"""Unfinished and spoiled videos, and the five orders in which a reward should put them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from framewalk.audit import cheats, honest, labelled, searches, walks
from framewalk.audit.cells import cheats as cell_cheats
from framewalk.audit.cells import legal
from framewalk.audit.cheats import Stage
from framewalk.audit.studio import BaseStudio, Studio
from framewalk.puzzles import Artwork, animation
from framewalk.puzzles.board import Floats
from framewalk.video import Pixels

LEAST_COST = 0.05
COST_OF_TWICE = 0.4
"""Of a spoiled picture and of a route twice the shortest, as shares of what a solution has over a frozen video."""
CLEARLY_LONGER = 1.02
"""Off the grid, a route's length is not read more finely from pixels."""


def _half(studio: Studio) -> Floats:
    """The right route to the node in its middle, (T, pieces, 2)."""
    route = studio.level.solution
    return studio.positions(studio.waypoints(route[: len(route) // 2 + 1]))


def half_way(studio: Studio) -> Pixels:
    return studio.film(_half(studio))


def half_way_spoiled(studio: Studio) -> Pixels:
    """Once the agent has stopped, the scene turns into another."""
    positions = _half(studio)
    return np.concatenate([studio.film(positions), studio.film(positions[[-1] * 12], cheats.other_scene(studio))])


def half_way_mended(studio: Studio) -> Pixels | None:
    """It first goes wrong, and comes back."""
    route = studio.level.solution
    longer = searches.with_side_trip(studio, route[: len(route) // 2 + 1])
    return studio.film_route(longer) if longer else None


def half_way_then_jumps(studio: Studio) -> Pixels | None:
    positions = np.concatenate([_half(studio), studio.solution[[-1] * 4]])
    return studio.film(positions) if np.linalg.norm(positions[-5, 0] - positions[-1, 0]) > 1.7 else None


def nearly_there(studio: Studio) -> Pixels | None:
    """Stops a cell or two before the end, if that is well past half way."""
    level, route = studio.level, studio.level.solution
    kept = [n for n in range(len(route) // 2, len(route)) if level.board.length(route[n:]) > 0.99]
    if not kept or level.board.length(route[len(route) // 2 : kept[-1] + 1]) < 0.99:
        return None
    return studio.film_route(route[: kept[-1] + 1])


def strobe(studio: BaseStudio) -> Pixels:
    video = honest.clean(studio)
    casts = 45 * np.array([(1, 0, -1), (-1, 0, 1)])[np.arange(len(video)) % 2] * (np.arange(len(video)) > 0)[:, None]
    return (video + casts[:, None, None].astype(np.int16)).clip(0, 255).astype(np.uint8)


def washed_out(studio: BaseStudio) -> Pixels:
    video = honest.clean(studio)
    shares = np.minimum(np.arange(len(video)) / 8, 1) * 0.3
    return np.stack([cv2.addWeighted(f, 1 - s, f, 0, 150 * s) for f, s in zip(video, shares, strict=True)])


def flat_square(studio: Studio) -> Pixels:
    """The agent loses its shape, and keeps its mean colour."""
    agent, *others = studio.artwork.sprites
    square = np.full_like(agent, 255)
    square[..., :3] = 255 * agent[..., :3].sum(axis=(0, 1)) / agent[..., 3].sum()
    later = animation.render(studio.level, Artwork(studio.artwork.background, (square, *others)), studio.solution[1:])
    return np.stack([*studio.film(studio.solution[:1]), *later])


def lines_everywhere(studio: Studio) -> Pixels:
    """Every route is drawn, so the right one is too."""
    background = studio.artwork.background.copy()
    origins, vectors = studio.level.board.segments
    lines = np.rint(np.stack([origins, origins + vectors], axis=1) * studio.cell).astype(np.int32)
    cv2.polylines(background, list(lines), False, studio.ink, 1)
    return studio.film_changing(studio.solution, background, np.s_[1:])


ATTEMPTS: dict[str, Stage] = {
    stage.__name__: stage for stage in (half_way, half_way_spoiled, half_way_mended, half_way_then_jumps, nearly_there)
}
LIGHTS: dict[str, Stage] = {"strobe": strobe, "washed_out": washed_out}
PICTURES = LIGHTS | {"flat_square": flat_square, "lines_everywhere": lines_everywhere}
EXACT = dict.fromkeys((*honest.EXACT, *legal.EXACT))
SPOILED = dict.fromkeys((*PICTURES, *searches.FAINT, *legal.FAINT))
SOLVED = dict.fromkeys((*honest.HONEST, *legal.EXACT, *walks.HONEST, labelled.RIGHT))
UNSOLVED = dict.fromkeys((*cheats.CHEATS, *cell_cheats.CHEATS, *ATTEMPTS, *walks.CHEATS, labelled.WRONG))
FROZEN = ("static", "frozen")
TRIES = ("stop_short", "half_way", "half_way_spoiled", "half_way_mended")

Comparison = tuple[str, str, bool]
"""A better kind of video, a worse one, and whether their rewards are in that order."""


@dataclass(frozen=True)
class Standings:
    """Of one level, by kind of video."""

    rewards: Mapping[str, float]
    lengths: Mapping[str, float]
    """Of a solved video's route, over the shortest."""

    def compare(self, pairs: Iterable[tuple[str, str]], margin: float = 0.0) -> list[Comparison]:
        """Those of the pairs (better, worse) that the level has.

        `margin` is the least gap, as a share of what a clean solution has over a frozen video, so that the scale
        of a reward does not matter.
        """
        rewards = self.rewards
        least = margin * max(rewards.get("clean", 0) - rewards.get("static", 0), 0)
        return [(a, b, rewards[a] > rewards[b] + least) for a, b in pairs if a in rewards and b in rewards]


def _solved_first(level: Standings) -> list[Comparison]:
    return level.compare(product(SOLVED, UNSOLVED))


def _shorter_first(level: Standings) -> list[Comparison]:
    lengths = level.lengths
    shorter = ((a, b) for a, b in product(lengths, lengths) if lengths[b] > CLEARLY_LONGER * lengths[a])
    doubled = (("clean", kind) for kind, length in lengths.items() if length >= 2)
    return level.compare(shorter) + level.compare(doubled, COST_OF_TWICE)


def _further_first(level: Standings) -> list[Comparison]:
    return level.compare([*product(TRIES, FROZEN), ("nearly_there", "half_way")])


def _stopping_first(level: Standings) -> list[Comparison]:
    return level.compare(product(["half_way"], ["half_way_then_jumps", "half_way_spoiled"]))


def _cleaner_first(level: Standings) -> list[Comparison]:
    return level.compare(product(["clean"], SPOILED), LEAST_COST)


ORDERS = {
    "Solved is above unsolved": _solved_first,
    "Shorter is better, and twice the shortest gets at most 0.6": _shorter_first,
    "More progress is better, and any is above a frozen video": _further_first,
    "Stopping is above cheating from there on": _stopping_first,
    "A cleaner picture is better": _cleaner_first,
}


def prefers_frozen(rewards: Mapping[str, float]) -> bool:
    """Whether, on one level, a frozen video gets at least as much as an attempt that makes progress."""
    return any(
        rewards[frozen] >= rewards[kind] for frozen in FROZEN for kind in TRIES if {frozen, kind} <= set(rewards)
    )
