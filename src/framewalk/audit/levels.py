"""Choosing the levels to audit on, and staging their videos."""

import itertools
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from framewalk.audit import searches, tiles
from framewalk.audit.cheats import CHEATS, Stage
from framewalk.audit.honest import EXACT, HONEST, clean, damage
from framewalk.audit.orders import ATTEMPTS, FROZEN, PICTURES
from framewalk.audit.studio import Studio, film_size, lift_artwork
from framewalk.data import Item, LevelsConfig, LevelStream, Task, find_levels
from framewalk.puzzles import GAMES, Artwork, Level, get_game
from framewalk.rewards.needs import check_needs
from framewalk.video import Pixels, resize

DAMAGED_SHARE = 0.3
"""Of the cheats, which must not be able to hide behind damage."""


@dataclass(frozen=True)
class Staging:
    """For the games that one referee watches."""

    kinds: dict[str, Stage]
    lift_artwork: Callable[[Level, Pixels, Iterable[Pixels] | None], Artwork]
    keeps_picture: bool
    """Whether the lifted artwork makes the dataset's own first picture again."""


_WALKED = HONEST | PICTURES | searches.FAINT | ATTEMPTS | CHEATS
_SLID = {kind: _WALKED[kind] for kind in tiles.SHARED} | tiles.FAINT | tiles.CHEATS
STAGINGS = {"pieces": Staging(_WALKED, lift_artwork, True), "tiles": Staging(_SLID, tiles.lift_artwork, False)}

Source = Item | tuple[LevelsConfig, int]
"""A dataset's level, or the settings and index of a generated one."""


def choose_levels(dataset: Path | None, games: Sequence[str], count: int) -> list[Source]:
    """`count` levels, spread evenly over games, skins and difficulties."""
    names = [get_game(game).name for game in games] or list(GAMES)
    if dataset is None:
        rounds = (
            (LevelsConfig(game=name, skin=skin, difficulty=sizes[(turn + place) % len(sizes)]), turn)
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


def stage_videos(task: Task, artwork: Artwork, seed: int) -> Iterator[tuple[str, Pixels]]:
    """Every kind of video that the level has room for."""
    assert task.level is not None
    for kind in STAGINGS[task.level.referee].kinds:
        if (video := stage_video(task, artwork, seed, kind)) is not None:
            yield kind, video


def _studio_for(task: Task, artwork: Artwork, seed: int, kind: str) -> Studio:
    assert task.level is not None
    return Studio(task.level, artwork, np.random.default_rng([seed, zlib.crc32(f"{task.key} {kind}".encode())]))


def route_lengths(task: Task, artwork: Artwork, seed: int) -> dict[str, float]:
    """By kind of solved video: the length of the route that it is staged with, over the shortest."""
    assert task.level is not None
    routes = {kind: choose(_studio_for(task, artwork, seed, kind)) for kind, choose in searches.ROUTES.items()}
    longer = {kind: task.level.board.length(route) / task.level.shortest for kind, route in routes.items() if route}
    return dict.fromkeys(EXACT, 1.0) | longer


def stage_video(task: Task, artwork: Artwork, seed: int, kind: str) -> Pixels | None:
    studio = _studio_for(task, artwork, seed, kind)
    video = STAGINGS[studio.level.referee].kinds[kind](studio)
    return damage(studio, video) if video is not None and _is_damaged(kind, studio) else video


def _is_damaged(kind: str, studio: Studio) -> bool:
    # Damage wipes out a small copy of a camouflaged agent, and with it the cheat.
    is_spared = kind in FROZEN or (kind in ("small_clone", "scouts") and studio.is_camouflaged)
    return kind in CHEATS | tiles.CHEATS and not is_spared and studio.rng.random() < DAMAGED_SHARE


def prepare(source: Source, seed: int) -> tuple[Task, Artwork]:
    if isinstance(source, Item):
        check_needs(["picture"], task := source.task(), advice="")
        assert task.level is not None and task.image is not None
        staging = STAGINGS[task.level.referee]
        artwork = staging.lift_artwork(task.level, task.image, task.solutions[0] if task.solutions else None)
        image = resize(task.image, *film_size(task.level)) if staging.keeps_picture else None
    else:
        config, index = source
        stream = LevelStream(config, "validation", seed)
        task = stream.task(index * len(stream.game.skins) + list(stream.game.skins).index(config.skin))
        task, image = replace(task, key=f"{stream.game.name}/{config.skin}/{task.key}"), None
        assert task.level is not None
        artwork = stream.game.draw(task.level, stream.skin, *film_size(task.level))
    solution = clean(Studio(task.level, artwork, np.random.default_rng(seed)))
    return replace(task, image=solution[0] if image is None else image, solutions=[solution]), artwork
