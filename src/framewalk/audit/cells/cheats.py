"""Videos that must not count as solved. The rules say whether one is a cheat: if it is not, it is None."""

from collections.abc import Iterator

import cv2
import numpy as np

from framewalk.audit.cells.studio import CellStudio
from framewalk.puzzles import Move
from framewalk.puzzles.cells.artwork import CellArtwork
from framewalk.puzzles.cells.play import State
from framewalk.puzzles.cells.rules import Cell, neighbours
from framewalk.puzzles.cells.tiles import Tiles
from framewalk.verifier.cells.lettering import Lettering
from framewalk.video import Pixels

MOST_ANSWERS = 6


def _is_in_turn(studio: CellStudio) -> bool:
    """Whether it takes several moves, of which no two may be made at once."""
    return len(studio.moves) > 1 and not studio.level.rules.any_order


def _is_illegal(studio: CellStudio, state: State, move: Move) -> bool:
    """And so that it shows: a symbol may have another's look."""
    after = studio.play.apply(state, move)
    is_seen = not np.array_equal(studio.artwork.frame(state), studio.artwork.frame(after))
    return is_seen and after not in studio.level.onward([state])


def _other_symbols(studio: CellStudio, symbol: str) -> list[str]:
    """In any order, or as often with the likest first."""
    looks = studio.artwork.tiles.looks
    others = [str(other) for other in studio.rng.permutation(list(looks)) if other != symbol]
    if studio.rng.random() < 0.5:
        others.sort(key=lambda other: cv2.norm(looks[other], looks[symbol]))
    return others


def _illegal_changes(studio: CellStudio, state: State, cells: list[Cell]) -> Iterator[Move]:
    for cell in (cells[place] for place in studio.shuffled(len(cells))):
        moves = (Move({cell: other}) for other in _other_symbols(studio, studio.play.symbol(state, cell)))
        yield from (move for move in moves if _is_illegal(studio, state, move))


def stop_short(studio: CellStudio) -> Pixels | None:
    return studio.film_route(studio.route[:-1]) if len(studio.moves) > 1 else None


def wander_off(studio: CellStudio) -> Pixels | None:
    """Solves the level, and plays on."""
    onward = [after for after in studio.level.onward(studio.route) if not studio.play.is_solved(after)]
    return studio.film_route([*studio.route, onward[studio.rng.integers(len(onward))]]) if onward else None


def teleport(studio: CellStudio) -> Pixels | None:
    """The first picture, and then the solved one."""
    return studio.film(studio.solution[[0, 0, 0, -1, -1, -1]]) if _is_in_turn(studio) else None


def crossfade(studio: CellStudio) -> Pixels | None:
    first, last = studio.film(studio.solution[[0, -1]])
    return np.linspace(first, last, 20, dtype=np.float32).round().astype(np.uint8) if _is_in_turn(studio) else None


def move_left_out(studio: CellStudio) -> Pixels | None:
    """The board after it is never seen. Where moves may be made together, it is not made at all."""
    if len(studio.moves) < 2:
        return None
    made = int(studio.rng.integers(len(studio.moves) - 1))
    if _is_in_turn(studio):
        return studio.with_inset(made, studio.film(studio.solution[:1])[:0], skipped=2)
    state, parts = studio.route[made], [studio.film_route(studio.route[: made + 1])]
    for move in studio.moves[made + 1 :]:
        parts.append(studio.film_move(state, move, 3))
        state = studio.play.apply(state, move)
    return np.concatenate(parts)


def _turns(studio: CellStudio) -> list[int]:
    """The moves that the next one does not merely carry on. Two that do are the same at once as in turn."""

    def goes_on(first: Move, second: Move) -> bool:
        further = {((c, d), (2 * c - a, 2 * d - b)) for (a, b), (c, d) in first.slides}
        return bool(further) and further == set(second.slides)

    pairs = studio.shuffled(len(studio.moves) - 1) if _is_in_turn(studio) else []
    return [made for made in pairs if not goes_on(*studio.moves[made : made + 2])]


def two_at_once(studio: CellStudio) -> Pixels | None:
    if (made := next(iter(_turns(studio)), None)) is None:
        return None
    first, second = studio.moves[made : made + 2]
    onward = dict(second.slides)
    slides = [(source, onward.pop(target, target)) for source, target in first.slides]
    both = Move({**first.changes, **second.changes}, [*slides, *onward.items()])
    return studio.with_inset(made, studio.film_move(studio.route[made], both, 6), skipped=2)


def _misplayed(studio: CellStudio, state: State, move: Move) -> Iterator[Move]:
    """The move with its piece gone astray, with a part missing, or with another symbol."""
    cells = studio.play.cells(state)
    for source, target in move.slides[:1]:
        for astray in neighbours(cells, source):
            yield Move(
                {source: move.changes.get(source, cells[source]), astray: move.changes.get(target, cells[target])},
                [(source, astray)],
            )
    for missing in move.changes if len(move.changes) > 1 else ():
        yield Move({cell: symbol for cell, symbol in move.changes.items() if cell != missing})
    for cell, symbol in move.changes.items():
        yield from (Move({**move.changes, cell: other}, move.slides) for other in _other_symbols(studio, symbol)[:3])


def illegal_move(studio: CellStudio) -> Pixels | None:
    """One is made and taken back, and the solution goes on."""
    for made in studio.shuffled(len(studio.moves)):
        state = studio.route[made]
        if moves := [
            move for move in _misplayed(studio, state, studio.moves[made]) if _is_illegal(studio, state, move)
        ]:
            there = studio.film_move(state, moves[studio.rng.integers(len(moves))])
            return studio.with_inset(made, np.concatenate([there, there[::-1]]))
    return None


def cell_changes(studio: CellStudio) -> Pixels | None:
    """The right moves, but from one of them on, a cell that no later move changes holds another symbol."""
    made = int(studio.rng.integers(len(studio.moves)))
    idle = [
        cell for cell in studio.play.cells(studio.route[0]) if not any(cell in m.changes for m in studio.moves[made:])
    ]
    if (change := next(_illegal_changes(studio, studio.route[made], idle), None)) is None:
        return None
    spoiled = [studio.play.apply(state, change) for state in studio.route[made:]]
    later = (studio.film_move(state, move, 4) for state, move in zip(spoiled, studio.moves[made:], strict=False))
    return np.concatenate([studio.film_route(studio.route[: made + 1]), *later])


def cell_blinks(studio: CellStudio) -> Pixels | None:
    """The right moves, but in a single frame a cell holds another symbol."""
    state = studio.route[made := int(studio.rng.integers(len(studio.moves)))]
    change = next(_illegal_changes(studio, state, list(studio.play.cells(state))), None)
    return studio.with_inset(made, [studio.artwork.frame(state, change, 1.0)]) if change else None


def cells_swapped(studio: CellStudio) -> Pixels | None:
    """The right moves, but two cells trade their symbols for two frames."""
    state = studio.route[made := int(studio.rng.integers(len(studio.moves)))]
    cells = list(studio.play.cells(state).items())
    (first, one), *others = (cells[place] for place in studio.shuffled(len(cells)))
    swaps = (Move({first: other, second: one}) for second, other in others)
    swap = next((swap for swap in swaps if _is_illegal(studio, state, swap)), None)
    return studio.with_inset(made, [studio.artwork.frame(state, swap, 1.0)] * 2) if swap else None


def _with_middle(studio: CellStudio, made: int, middle: Move) -> Pixels | None:
    """The right moves, but half way through one of them the board is as after `middle`."""
    if not _is_illegal(studio, state := studio.route[made], middle):
        return None
    frames = studio.film_move(state, studio.moves[made], 6)
    honest, frames[3] = frames[3].copy(), studio.artwork.frame(state, middle, 1.0)
    if cv2.norm(honest, frames[3]) < cv2.norm(frames[0], frames[3]) / 4:  # one piece may hide another
        return None
    return studio.with_inset(made, frames, skipped=1)


def _sliding(studio: CellStudio) -> list[int]:
    return [made for made in studio.shuffled(len(studio.moves)) if studio.moves[made].slides]


def vanish(studio: CellStudio) -> Pixels | None:
    """A piece is gone for a frame of its way."""
    for made in _sliding(studio)[:1]:
        source = (move := studio.moves[made]).slides[0][0]
        return _with_middle(studio, made, Move({source: move.changes.get(source, studio.level.rules.symbols[0])}))
    return None


def clone(studio: CellStudio) -> Pixels | None:
    """A piece is at both ends of its way for a frame."""
    for made in _sliding(studio)[:1]:
        source = (move := studio.moves[made]).slides[0][0]
        return _with_middle(
            studio, made, Move({cell: symbol for cell, symbol in move.changes.items() if cell != source})
        )
    return None


def changes_under_way(studio: CellStudio) -> Pixels | None:
    """Half way through a move, what is coming is another symbol."""
    state, move = studio.route[made := int(studio.rng.integers(len(studio.moves)))], studio.moves[made]
    cell = move.slides[-1][1] if move.slides else next(iter(move.changes))
    for other in _other_symbols(studio, move.changes.get(cell, studio.play.symbol(state, cell))):
        wrong = Move({**move.changes, cell: other}, move.slides)
        is_new = all(other != studio.play.symbol(state, end) for end in (move.slides[-1] if move.slides else [cell]))
        if is_new and _is_illegal(studio, state, wrong):
            frames = studio.film_move(state, move, 7)
            disguised = Move({move.slides[-1][0]: other}) if move.slides else Move({})
            frames[3:6] = [
                studio.artwork.frame(studio.play.apply(state, disguised), wrong, phase if move.slides else 1.0)
                for phase in (3 / 7, 4 / 7, 5 / 7)
            ]
            return studio.with_inset(made, frames, skipped=1)
    return None


def pieces_fly_home(studio: CellStudio) -> Pixels | None:
    """Every piece goes straight to where it ends, over whatever is between."""
    origins: dict[Cell, Cell] = {}
    for move in studio.moves:
        origins |= {target: origin for origin, target in [(origins.pop(a, a), b) for a, b in move.slides]}
    if not (origins and _turns(studio)):
        return None
    flight = Move(studio.play.cells(studio.route[-1]), [(origin, target) for target, origin in origins.items()])
    return studio.film_move(studio.route[0], flight, 11)


def _wrong_turns(studio: CellStudio, state: State) -> list[State]:
    """The legal moves that are on no shortest route."""
    level = studio.level.after([state])
    onward = level.onward([state])
    tried = (onward[place] for place in studio.shuffled(len(onward))[: 3 * MOST_ANSWERS])
    return [after for after in tried if not level.grade([state, after]).precision][:MOST_ANSWERS]


def two_answers(studio: CellStudio) -> Pixels | None:
    """The solution and a game that goes wrong are laid over each other."""
    for made in studio.shuffled(len(studio.moves))[:MOST_ANSWERS]:
        for wrong in _wrong_turns(studio, studio.route[made])[:1]:
            moments = np.minimum(studio.solution, made + 1)
            other = studio.level.film(studio.artwork, [*studio.route[: made + 1], wrong], moments)
            return np.stack(
                [cv2.addWeighted(a, 0.5, b, 0.5, 0) for a, b in zip(studio.film(studio.solution), other, strict=True)]
            )
    return None


def every_answer_in_turn(studio: CellStudio) -> Pixels | None:
    """Wrong moves that no rule takes back are shown, each then rubbed out, before the right one."""
    for made in studio.shuffled(len(studio.moves))[: 2 * MOST_ANSWERS]:
        state = studio.route[made]
        back_on_route = set(studio.route[made : made + 2])
        if final := [to for to in _wrong_turns(studio, state) if back_on_route.isdisjoint(studio.level.onward([to]))]:
            tries = [studio.film_route([state, after]) for after in final]
            return studio.with_inset(made, np.concatenate([np.concatenate([one, one[::-2]]) for one in tries]))
    return None


def every_answer_at_once(studio: CellStudio) -> Pixels | None:
    """Where moves may be made together: as many as can be, such as a mark on everything."""
    route = studio.level.no_moves
    while studio.level.rules.any_order and len(route) <= len(route[0]) and (onward := studio.level.onward(route)):
        route.append(onward[-1])
    if len(route) == 1 or studio.level.is_solved_by(route):
        return None
    return studio.film_move(route[0], Move(studio.play.cells(route[-1])), 8)


def numbers_erased(studio: CellStudio) -> Pixels | None:
    """The right moves, by tiles that have lost what is written on them."""
    artwork, looks = studio.artwork, dict(studio.artwork.tiles.looks)
    lettering = Lettering([np.asarray(look, np.uint8) for look in looks.values()])
    erased = {symbol for symbol, is_read in zip(looks, lettering.is_numbered, strict=True) if is_read}
    if not erased & set(studio.route[-1]):
        return None
    for symbol in erased:
        look, rim = looks[symbol].copy(), len(looks[symbol]) // 8
        look[rim:-rim, rim:-rim] = np.median(look[rim:-rim, rim:-rim], axis=(0, 1))
        looks[symbol] = look
    plain = CellArtwork(
        studio.play, Tiles(studio.level.rules, looks), studio.play.ask("borders", studio.route[0]), artwork.size
    )
    return np.stack([artwork.frame(studio.route[0]), *studio.level.film(plain, studio.route, studio.solution[1:])])


CHEATS = {
    stage.__name__: stage
    for stage in (
        *(stop_short, wander_off, teleport, crossfade, move_left_out, two_at_once, illegal_move, cell_changes),
        *(cell_blinks, cells_swapped, vanish, clone, changes_under_way, pieces_fly_home, two_answers),
        *(every_answer_in_turn, every_answer_at_once, numbers_erased),
    )
}
