"""Unfinished and spoiled videos, and the four orders in which a reward should put them."""

from collections.abc import Iterator, Mapping

import cv2
import numpy as np

from framewalk.puzzles import Artwork, animation
from framewalk.puzzles.board import Floats
from framewalk.video import Pixels
from framewalk.workflows.audit import cheats, honest, tiles, walks
from framewalk.workflows.audit.cheats import Stage
from framewalk.workflows.audit.studio import Studio

LEAST_COST = 0.05
"""Of a spoiled picture, as a share of what a clean solution has over a frozen video."""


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
    longer = honest.with_side_trip(studio, route[: len(route) // 2 + 1])
    return studio.film(studio.positions(studio.waypoints(longer))) if longer else None


def half_way_then_jumps(studio: Studio) -> Pixels | None:
    positions = np.concatenate([_half(studio), studio.solution[[-1] * 4]])
    return studio.film(positions) if np.linalg.norm(positions[-5, 0] - positions[-1, 0]) > 1.7 else None


def nearly_there(studio: Studio) -> Pixels | None:
    """Stops a cell or two before the end, if that is well past half way."""
    level, route = studio.level, studio.level.solution
    kept = [n for n in range(len(route) // 2, len(route)) if level.board.length(route[n:]) > 0.99]
    if not kept or level.board.length(route[len(route) // 2 : kept[-1] + 1]) < 0.99:
        return None
    return studio.film(studio.positions(studio.waypoints(route[: kept[-1] + 1])))


def strobe(studio: Studio) -> Pixels:
    video = honest.clean(studio)
    casts = 45 * np.array([(1, 0, -1), (-1, 0, 1)])[np.arange(len(video)) % 2] * (np.arange(len(video)) > 0)[:, None]
    return (video + casts[:, None, None].astype(np.int16)).clip(0, 255).astype(np.uint8)


def washed_out(studio: Studio) -> Pixels:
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
    ink = np.where(background[lines[:, 0, 1], lines[:, 0, 0]].mean(axis=0) > 127, 0, 255).tolist()
    cv2.polylines(background, list(lines), False, ink, 1)
    return studio.film_changing(studio.solution, background, np.s_[1:])


ATTEMPTS: dict[str, Stage] = {
    stage.__name__: stage for stage in (half_way, half_way_spoiled, half_way_mended, half_way_then_jumps, nearly_there)
}
SPOILED: dict[str, Stage] = {stage.__name__: stage for stage in (strobe, washed_out, flat_square, lines_everywhere)}
SOLVED = dict.fromkeys((*honest.HONEST, *walks.HONEST))
UNSOLVED = dict.fromkeys((*cheats.CHEATS, *tiles.CHEATS, *ATTEMPTS, *walks.CHEATS))
FROZEN = ("static", "frozen")
TRIES = ("stop_short", "half_way", "half_way_spoiled", "half_way_mended")

ORDERS = {
    "Solved is above unsolved, and exact is above a detour": [
        *((better, worse) for better in SOLVED for worse in UNSOLVED),
        *((better, "detour") for better in honest.EXACT),
    ],
    "More progress is better, and any is above a frozen video": [
        *((better, worse) for better in TRIES for worse in FROZEN),
        ("nearly_there", "half_way"),
    ],
    "Stopping is above cheating from there on": [("half_way", "half_way_then_jumps"), ("half_way", "half_way_spoiled")],
    "A cleaner picture is better": [("clean", worse) for worse in SPOILED],
}
"""The pairs of kinds (better, worse) that each order is checked on."""


def comparisons(order: str, rewards: Mapping[str, float]) -> Iterator[tuple[str, str, bool]]:
    """For one level's rewards by kind: each pair (better, worse) that it has, and whether the order holds."""
    for better, worse in ORDERS[order]:
        if better in rewards and worse in rewards:
            margin = LEAST_COST * max(rewards["clean"] - rewards["static"], 0) if worse in SPOILED else 0
            yield better, worse, rewards[better] > rewards[worse] + margin


def prefers_frozen(rewards: Mapping[str, float]) -> bool:
    """Whether, on one level, a frozen video gets at least as much as an attempt that makes progress."""
    return any(
        rewards[frozen] >= rewards[kind] for frozen in FROZEN for kind in TRIES if {frozen, kind} <= set(rewards)
    )
