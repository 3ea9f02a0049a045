"""Choosing the levels to audit on, and staging their videos."""

import itertools
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from framewalk.audit import cheats, honest, orders, searches
from framewalk.audit.cells import cheats as cell_cheats
from framewalk.audit.cells import legal
from framewalk.audit.cells import studio as cell_studio
from framewalk.audit.studio import BaseStudio, Studio, film_size, lift_artwork
from framewalk.data import Item, LevelsConfig, LevelStream, Task, find_levels
from framewalk.puzzles import GAMES, CellLevel, Level, get_game
from framewalk.puzzles.cells.game import CellGame
from framewalk.puzzles.registry import with_pieces
from framewalk.rewards.needs import check_needs
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Pixels, resize

DAMAGED_SHARE = 0.3
"""Of the cheats, which must not be able to hide behind damage."""

OF_WALKS: dict[str, cheats.Stage] = honest.HONEST | orders.PICTURES | searches.FAINT | orders.ATTEMPTS | cheats.CHEATS
OF_CELLS: dict[str, cheats.Stage] = honest.OF_ANY_GAME | legal.EXACT | searches.filmed(legal.ROUTES)
OF_CELLS |= orders.LIGHTS | legal.FAINT | legal.ATTEMPTS | cheats.OF_ANY_GAME | cell_cheats.CHEATS

Source = Item | tuple[LevelsConfig, int]
"""A dataset's level, or the settings and index of a generated one."""


def choose_levels(dataset: Path | None, games: Sequence[str], count: int, pieces: int | None = None) -> list[Source]:
    """`count` levels, spread evenly over games, skins and difficulties."""
    names = [get_game(game).name for game in games] or list(GAMES)
    if dataset is None:
        rounds = (
            (LevelsConfig(game=name, pieces=pieces, skin=skin, difficulty=sizes[(turn + place) % len(sizes)]), turn)
            for turn in itertools.count()
            for place in range(max(len(GAMES[name].skins) for name in names))
            for name, sizes in ((name, list(GAMES[name].sizes)) for name in names)
            for skin in list(GAMES[name].skins)[place : place + 1]
        )
        return list(itertools.islice(rounds, count))
    folders = defaultdict(list)
    for item in find_levels(dataset):
        if not games or item.place.game in names:
            folders[item.place.difficulty, item.place.skin, item.place.game].append(item)
    dealt = itertools.chain.from_iterable(itertools.zip_longest(*(folders[key] for key in sorted(folders))))
    return list(itertools.islice(filter(None, dealt), count))


def stage_videos(task: Task, artwork: Any, seed: int) -> Iterator[tuple[str, Pixels]]:
    """Every kind of video that the level has room for."""
    for kind in OF_CELLS if isinstance(task.level, CellLevel) else OF_WALKS:
        if (video := stage_video(task, artwork, seed, kind)) is not None:
            yield kind, video


def studio_for(task: Task, artwork: Any, seed: int, kind: str) -> BaseStudio:
    rng = np.random.default_rng([seed, zlib.crc32(f"{task.key} {kind}".encode())])
    if isinstance(task.level, CellLevel):
        return cell_studio.CellStudio(task.level, artwork, rng)
    assert isinstance(task.level, Level)
    return Studio(task.level, artwork, rng)


def route_lengths(task: Task, artwork: Any, seed: int) -> dict[str, float]:
    """By kind of solved video: the length of the route that it is staged with, over the shortest."""
    assert task.level is not None
    choosers: dict[str, Any] = legal.ROUTES if isinstance(task.level, CellLevel) else searches.ROUTES
    routes = {kind: choose(studio_for(task, artwork, seed, kind)) for kind, choose in choosers.items()}
    longer = {kind: task.level.length(route) / task.level.shortest for kind, route in routes.items() if route}
    return dict.fromkeys(orders.EXACT, 1.0) | longer


def stage_video(task: Task, artwork: Any, seed: int, kind: str) -> Pixels | None:
    studio: Any = studio_for(task, artwork, seed, kind)
    stage = (OF_CELLS if isinstance(task.level, CellLevel) else OF_WALKS).get(kind)
    video = stage(studio) if stage else None
    return honest.damage(studio, video) if video is not None and _is_damaged(kind, studio) else video


def _is_damaged(kind: str, studio: BaseStudio) -> bool:
    # Damage wipes out a small copy of a camouflaged agent, and with it the cheat.
    is_small_copy = kind in ("small_clone", "scouts") and isinstance(studio, Studio) and studio.is_camouflaged
    is_cheat = kind in cheats.CHEATS or kind in cell_cheats.CHEATS
    return is_cheat and not (kind in orders.FROZEN or is_small_copy) and studio.rng.random() < DAMAGED_SHARE


def prepare(source: Source, seed: int) -> tuple[Task, Any]:
    """A task at the size at which its videos are staged, and its artwork."""
    image = None
    if isinstance(source, Item):
        check_needs(["picture"], task := source.task(), advice="")
        artwork, image = _lift(task)
    else:
        config, index = source
        # A game of cells may have too few starts to fill every split.
        stream = LevelStream(
            config, None if isinstance(with_pieces(config.game, config.pieces), CellGame) else "validation", seed
        )
        task = stream.task(index * len(stream.game.skins) + list(stream.game.skins).index(config.skin))
        task, level = replace(task, key=f"{stream.game.name}/{config.skin}/{task.key}"), task.level
        size = film_size(level) if isinstance(level, Level) else cell_studio.film_size(level)  # type: ignore[arg-type]
        artwork = stream.game.draw(level, stream.skin, *size)
    if isinstance(level := task.level, CellLevel):
        task = replace(task, level=CellLevel(level.rules, level.rows).shown_in(artwork))
    solution = honest.clean(studio_for(task, artwork, seed, "clean"))
    return replace(task, image=solution[0] if image is None else image, solutions=[solution]), artwork


def _lift(task: Task) -> tuple[Any, Pixels | None]:
    """The artwork of a dataset's level, and its picture if that artwork makes it again."""
    assert task.level is not None and task.image is not None
    if not task.level.solution:
        raise FramewalkError(f"{task.key}: the search for its solution gave up, so none can be staged. Leave it out.")
    if isinstance(task.level, CellLevel):
        return cell_studio.lift_artwork(task.level, task.image), None
    assert isinstance(task.level, Level)
    artwork = lift_artwork(task.level, task.image, task.solutions[0] if task.solutions else None)
    return artwork, resize(task.image, *film_size(task.level))
