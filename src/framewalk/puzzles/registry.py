"""Finding a game by name, and loading a level from its state file."""

import inspect
import os
from functools import cache
from pathlib import Path
from typing import Any

from framewalk.puzzles import rules
from framewalk.puzzles.cells.game import CellGame
from framewalk.puzzles.cells.rules import Rules
from framewalk.puzzles.game import Game, Level
from framewalk.puzzles.irregular_maze import IrregularMaze
from framewalk.puzzles.maze import Maze
from framewalk.puzzles.maze3d import Maze3d
from framewalk.puzzles.puzzle import Puzzle
from framewalk.puzzles.schema import STATE_VERSION
from framewalk.puzzles.skin import Skin
from framewalk.puzzles.skin_folder import load_skin
from framewalk.puzzles.sokoban import Sokoban
from framewalk.puzzles.text import is_text, read_typed
from framewalk.puzzles.thin_maze import ThinMaze
from framewalk.puzzles.trapfield import Trapfield
from framewalk.runtime import parallel
from framewalk.runtime.errors import FramewalkError, suggest
from framewalk.settings import plugins
from framewalk.storage.files import PathLike, read_json
from framewalk.video import IMAGE_SUFFIXES

_WALKS: tuple[Game, ...] = (Maze(), IrregularMaze(), Maze3d(), Trapfield(), Sokoban(), ThinMaze())
WALKS = {game.name: game for game in _WALKS}
CELL_GAMES = {game.name: CellGame(game()) for game in rules.BUILT_IN}
GAMES: dict[str, Game] = {**WALKS, **CELL_GAMES, **WALKS}
"""Sokoban is of both sorts. It is VR-Bench's walk with one box, unless a state has `rows` or `pieces` is given."""
IN_VBVR = ("sliding_puzzle",)


def get_game(name: str) -> Game:
    """A game by its name or an alias. `package.module:Name` loads a user's game, and registers it."""
    if ":" in name:
        return _plug_in(name)
    spelling = name.strip().lower().replace("-", "_").replace(" ", "_")
    for game in GAMES.values():
        if spelling in (game.name, *game.aliases):
            return game
    raise FramewalkError(f"Unknown game '{name:.60}'. {suggest(name, GAMES)}")


@cache
def with_pieces(name: str, pieces: int | None) -> Game:
    game = get_game(name)
    if pieces is None:
        return game
    if game.name not in CELL_GAMES:
        raise FramewalkError(f"{game.name} has no number of pieces to choose. Leave pieces out.")
    return CELL_GAMES[game.name].with_pieces(pieces)


@cache
def _plug_in(name: str) -> Game:
    found = plugins.load(name)
    game: Game
    if inspect.isclass(found) and issubclass(found, Rules):
        game = CellGame(plugins.load_subclass(name, Rules)())
        CELL_GAMES[game.name] = game
    elif callable(found) and plugins.accepts(found) and hasattr(game := found(), "generate"):
        CELL_GAMES.pop(game.name, None)
    else:
        raise FramewalkError(f"'{name}' is no game. Name a subclass of framewalk.Rules, or a framewalk.Game.")
    GAMES[game.name] = game
    parallel.on_worker_start(get_game, name)
    return game


def get_skin(game: Game, name: str) -> Skin:
    if name in game.skins:
        return game.skins[name]
    if name and Path(name).is_dir():
        return load_skin(Path(name), roles=list(next(iter(game.skins.values())).words))
    raise FramewalkError(f"{game.name} has no skin '{name}'. Name a skin folder, or one of {', '.join(game.skins)}.")


def parse_level(state: Any, source: object = "the state") -> Puzzle:
    """A level from a state's JSON. Levels that cannot be solved, or already are, are refused."""
    if isinstance(state, dict) and "game_type" not in state and isinstance(state.get("generator"), str):
        state = {**state, "game_type": game_of_generator(state["generator"]) or state["generator"]}
    if not isinstance(state, dict) or not isinstance(state.get("game_type"), str):
        raise FramewalkError(f"{source}: the key 'game_type' is missing. Name a level's file from states/.")
    version = str(state.get("version", STATE_VERSION))
    if version.partition(".")[0] != STATE_VERSION.partition(".")[0]:
        raise FramewalkError(f"{source}: state version {version:.20} is not known. Upgrade framewalk.")
    try:
        game = get_game(state["game_type"].replace(":", " "))  # a data file may not name code to import
    except FramewalkError as error:
        raise FramewalkError(f"{source}: {error} For a game of your own, pass --plugin.") from None
    level = (CELL_GAMES.get(game.name, game) if "rows" in state else game).parse(state, source)
    if isinstance(level, Level):
        ends = level.board.nodes[[*level.start, level.goal]]
        if (ends < 0).any() or (ends > level.board.size).any():
            raise FramewalkError(
                f"{source}: the start or the goal lies outside the picture. Check render's image size."
            )
    check_playable(level, source)
    return level


def check_playable(level: Puzzle, source: object) -> None:
    if level.is_solved_by(level.no_moves):
        raise FramewalkError(f"{source}: the level is solved before the first move. Mend or drop it.")
    if not level.solution and not level.is_past_limit:
        raise FramewalkError(f"{source}: the level is unsolvable: no legal route reaches the goal. Mend or drop it.")


def game_of_generator(name: str) -> str | None:
    """VBVR's metadata names its generator, at times with a number before it. Its mazes are not ours."""
    return next((game for game in IN_VBVR if game in name), None)


def load_level(path: PathLike) -> Puzzle:
    """Read a state file, or a typed grid. The level remembers the picture that goes with it."""
    path = Path(path)
    if is_text(path):
        typed = read_typed(path)
        named = typed.image
        if typed.box and not typed.size:
            raise FramewalkError(f"{path}: 'board' counts in the picture's pixels. Add its size, as 'size: 1280x720'.")
        level = parse_level((typed.placed(typed.size) if typed.size else typed.sketch).to_state(path), path)
    else:
        level = parse_level(state := read_json(path), path)
        named = path.parent / state["image"] if isinstance(state.get("image"), str) else None
    level.image_path = named if named and os.path.isfile(named) else stored_picture(path)  # noqa: PTH113
    return level


def stored_picture(state: Path) -> Path | None:
    """The picture of its name in ../images/, as in a dataset, or beside it; or the first_frame.png of VBVR."""
    if state.name.lower().endswith("metadata.json"):
        for beside in state.absolute().parent.iterdir():
            if beside.name.lower() == "first_frame.png":
                return beside
    folders = state.absolute().parent.parent / "images", state.absolute().parent
    names = [state.stem + spelling for suffix in IMAGE_SUFFIXES for spelling in (suffix, suffix.upper())]
    return next(filter(Path.is_file, (folder / name for folder in folders for name in names)), None)
