"""A level's first picture taken apart, into its pieces and the ground without them."""

from dataclasses import dataclass, field
from typing import Self

from framewalk.puzzles import Level
from framewalk.verifier.camera.view import View
from framewalk.verifier.pixels import box_around
from framewalk.verifier.scene import ground
from framewalk.verifier.scene.piece import Cutout, Piece
from framewalk.video import Pixels


@dataclass(frozen=True)
class Cast:
    """All at the view's working size."""

    picture: Pixels
    background: Pixels
    pieces: list[Piece] = field(default_factory=list)
    unknowns: list[ground.Unknown] = field(default_factory=list)

    @classmethod
    def cut_out(cls, level: Level, picture: Pixels, view: View) -> Self:
        reduced, unknowns = view.reduce_picture(picture), list[ground.Unknown]()
        laid, is_sure = ground.lay_tiles(level, picture)
        background = view.reduce_picture(laid) if any(is_sure) else reduced
        if unsure := [node for node, known in zip(level.start, is_sure, strict=True) if not known]:
            background, unknowns = ground.paint_out(level, background, view.cell, unsure)
        size, core = level.piece_size * view.cell, level.piece_core * view.cell / 2
        centres = level.board.nodes[list(level.start)] * view.cell
        cutouts = (Cutout(box_around(centre, size, reduced), centre, core) for centre in centres)
        return cls(reduced, background, [Piece(reduced, background, cutout) for cutout in cutouts], unknowns)
