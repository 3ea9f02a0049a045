"""Giving the roles that have no hint to the marks that were found, where only one way makes sense."""

from collections.abc import Mapping, Sequence

from framewalk.pictures.doubt import Point, Unsure, spell
from framewalk.pictures.lattice import Lattice
from framewalk.puzzles.grid import Cell
from framewalk.puzzles.sketch import roles_of

MAX_LISTED = 6


def assign_marks(
    game: str, hinted: Mapping[str, Cell], found: Mapping[Cell, bool], lattice: Lattice
) -> tuple[dict[str, Cell], list[str]]:
    """Every role's cell, and any warnings. `found` has the other marks, and whether each fills its cell."""
    missing = [role for role in roles_of(game) if role not in hinted]
    if len(missing) <= 1 and (not missing or len(found) == 1):
        return {**hinted, **dict(zip(missing, found, strict=False))}, []
    if missing == ["start", "goal"] and sorted(found.values()) == [False, True]:
        start, goal = sorted(found, key=found.__getitem__)
        warning = f"The painted cell at {spell(lattice.centre(goal))} was taken for the goal, and not for the start."
        return {**hinted, "start": start, "goal": goal}, [warning]
    raise ask_for(missing, [lattice.centre(cell) for cell in found])


def ask_for(roles: Sequence[str], marks: Sequence[Point]) -> Unsure:
    flags = " ".join(f"--{role} X,Y" for role in roles)
    seen = f" There are marks at {' and '.join(map(spell, marks))}." if 0 < len(marks) <= MAX_LISTED else ""
    return Unsure(f"the picture does not say where the {' and the '.join(roles)} must be.{seen} Pass {flags}.")
