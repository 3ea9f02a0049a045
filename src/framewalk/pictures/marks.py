"""Giving the roles that have no hint to the marks that were found, where only one way makes sense."""

from collections.abc import Mapping, Sequence

from framewalk.pictures.doubt import Point, Unsure, spell
from framewalk.pictures.lattice import Lattice
from framewalk.puzzles.grid import Cell
from framewalk.puzzles.sketch import roles_of

MAX_LISTED = 6


def assign_marks(game: str, hinted: Mapping[str, Cell], found: Sequence[Cell], lattice: Lattice) -> dict[str, Cell]:
    """Every role's cell. `found` has the marks without a hint."""
    missing = [role for role in roles_of(game) if role not in hinted]
    if not missing or len(missing) == len(found) == 1:
        return {**hinted, **dict(zip(missing, found, strict=False))}
    raise ask_for(missing, [lattice.centre(cell) for cell in found])


def ask_for(roles: Sequence[str], marks: Sequence[Point]) -> Unsure:
    flags = " ".join(f"--{role} X,Y" for role in roles)
    seen = f" There are marks at {' and '.join(map(spell, marks))}." if 0 < len(marks) <= MAX_LISTED else ""
    return Unsure(f"the picture does not say where the {' and the '.join(roles)} must be.{seen} Pass {flags}.")
