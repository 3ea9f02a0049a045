"""From a picture's file and a key's to the state of a game of cells."""

from collections.abc import Sequence
from pathlib import Path

from framewalk.pictures.keyed import read_rows
from framewalk.pictures.level_file import check_unchanged, link_to
from framewalk.puzzles import CellLevel, get_game, parse_level
from framewalk.puzzles.cells.key import cut_key
from framewalk.puzzles.registry import CELL_GAMES
from framewalk.puzzles.schema import STATE_VERSION
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import write_json
from framewalk.storage.outputs import check_output
from framewalk.video import read_image


def write_keyed_level(source: Path, game_name: str, key: Path | None, key_rows: Sequence[str], out: Path) -> CellLevel:
    """Unless `key_rows` say otherwise, the key shows the game's symbols in a row, in their order."""
    if (game := CELL_GAMES.get(get_game(game_name).name)) is None:
        raise FramewalkError(f"{game_name} is read without a key. Leave --key out.")
    if key is None:
        raise FramewalkError(f"{game.name} is read by a picture of its symbols, {game.rules.symbols}. Give --key.")
    if out.suffix.lower() != ".json":
        raise FramewalkError(f"{out}: a level with a key is JSON. End the name in .json.")
    check_output(out, [source, key])
    key_rows, picture = list(key_rows or [game.rules.symbols]), read_image(source)
    game.check_key(key_rows, key)
    try:
        rows, placement = read_rows(picture, cut_key(read_image(key), key_rows))
    except FramewalkError as error:
        raise FramewalkError(f"{source}: {error}") from None

    def state_from(folder: Path) -> dict[str, object]:
        state = {"version": STATE_VERSION, "game_type": game.name, "rows": rows, "image": link_to(source, folder)}
        render = {"render": placement.to_render()} if placement else {}
        return {**state, "key": {"image": link_to(key, folder), "rows": key_rows}, **render}

    level = parse_level(state_from(source.parent), source)
    assert isinstance(level, CellLevel)
    check_unchanged(out, state_from(out.parent))
    write_json(out, state_from(out.parent))
    return level
