"""What lies under each piece at the start. The first picture hides it, and a judged video is not asked."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes, binary_opening

from framewalk.puzzles import Level
from framewalk.puzzles.board import Floats
from framewalk.verifier.pixels import Box, Ints, Mask, box_around, difference
from framewalk.verifier.scene.palette import Palette, lengths
from framewalk.video import Pixels, resize

MAX_SAMPLES = 9
WAY_SAMPLES = 600
TILES_AGREE = 4.0
"""Floor cells that differ from their median by less than this are copies of one tile."""
WAY = 0.3
"""In cells: this near to an edge of the board, the picture shows what pieces move over."""
SURROUNDINGS = 0.35
GOAL_REACH = 1.2
FOREIGN = 22.0
"""A colour this far from all of a palette's is not of it."""
ROUND, RIM = 0.57, 0.36
COLOURS = 40
RARE = 0.003
LEAST_SILHOUETTE = 0.12
FALLBACK_CORE = 0.7
RIM_FROM = 8
"""Pixels a cell. In a smaller one, a pixel's rim around a piece would hide the edges of the way that it stands on."""


def patches(picture: Pixels, centres: Floats, size: Floats, cell: Floats) -> Pixels:
    """Patches (N, h, w, 3) of `size` pixels around up to MAX_SAMPLES of the centres (M, 2), given in cells."""
    chosen = centres[:: -(-len(centres) // MAX_SAMPLES)] * cell - 0.5
    whole = max(round(size[0]), 1), max(round(size[1]), 1)
    return np.stack([cv2.getRectSubPix(picture, whole, centre) for centre in chosen.tolist()])


def median(samples: Pixels) -> Pixels:
    return np.sort(samples, axis=0)[len(samples) // 2]


def open_ground(level: Level) -> Floats:
    """The nodes (N, 2) that neither a piece nor the goal covers in the first picture."""
    nodes = level.board.nodes
    covered = nodes[[*level.start, level.goal]]
    return nodes[np.abs(nodes[:, None] - covered).max(axis=2).min(axis=1) > 0.99]


def ways(level: Level, cell: Floats, shape: tuple[int, ...], reach: float = WAY) -> Mask:
    """The pixels (H, W) within about `reach` cells of the board's edges."""
    origins, vectors = level.board.segments
    lines = np.rint(16 * (np.stack([origins, origins + vectors], axis=1) * cell - 0.5)).astype(np.int32)
    drawn = cv2.polylines(np.zeros(shape[:2], np.uint8), list(lines), False, 1, 1, cv2.LINE_8, 4)
    across, down = (2 * np.floor(reach * cell).astype(int) + 1).tolist()
    return cv2.dilate(drawn, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (across, down))).view(bool)


def lay_tiles(level: Level, picture: Pixels) -> tuple[Pixels, list[bool]]:
    """The picture with a floor tile in place of each piece for which that is sure, and for which it is."""
    cell = np.array(picture.shape[1::-1]) / level.board.size
    if not (level.is_tiled and len(centres := open_ground(level))):
        return picture, [False] * len(level.start)
    laid, is_sure = picture.copy(), []
    for node in level.start:
        box = box_around(level.board.nodes[node] * cell, level.piece_size * cell, picture)
        # The box lies on whole pixels and the cell may not, so the samples are cut with the same offset.
        size = np.array([box.width, box.height])
        offset = (np.array([box.left, box.top]) + size / 2) / cell - level.board.nodes[node]
        samples = patches(picture, centres + offset, size, cell)
        coarse = np.stack([resize(sample, *np.minimum(cell, 8).astype(int)) for sample in samples])
        is_sure.append(bool(difference(coarse, median(coarse)).mean() < TILES_AGREE) and node != level.goal)
        if is_sure[-1]:
            laid[box.area] = median(samples)
    return laid, is_sure


@dataclass(frozen=True)
class Unknown:
    """Ground that a piece hides. It may turn out to be of any colour that its surroundings allow."""

    piece: int
    box: Box
    is_way: Mask
    """Of the box's pixels, (h, w)."""
    on_way: Palette
    off_way: Palette
    hides_goal: bool
    """Then nothing tells what it should look like."""
    samples: Ints
    """Flat indices of pixels of the picture that show such ground: around the box, and along the ways."""

    def nearest(self, seen: Pixels, guess: Pixels) -> Pixels:
        """For the box in N frames (N, h, w, 3): the allowed ground that is most like what is seen."""
        # Once a piece has left its start, a video mostly repeats what it showed there.
        is_new = np.r_[True, (seen[1:] != seen[:-1]).any(axis=(1, 2, 3))]
        return self._nearest(seen[is_new], guess)[is_new.cumsum() - 1]

    def _nearest(self, seen: Pixels, guess: Pixels) -> Pixels:
        pixels = seen.reshape(len(seen), -1, 3).astype(np.float32)
        allowed, is_way = np.empty_like(pixels), self.is_way.ravel()
        for palette, where in ((self.on_way, is_way), (self.off_way, ~is_way)):
            allowed[:, where] = palette.nearest(pixels[:, where].reshape(-1, 3)).reshape(len(seen), -1, 3)
        guessed = guess.reshape(-1, 3)
        is_as_guessed = lengths(pixels - guessed) < lengths(pixels - allowed)
        return np.where(is_as_guessed[..., None], guessed, (allowed + 0.5).astype(np.uint8)).reshape(seen.shape)

    def shows(self, colours: Palette, seen: Pixels) -> Mask:
        """Where the box (h, w, 3) is clearly nearer to those colours than to any that the ground may have."""
        pixels = cv2.blur(seen, (3, 3)).reshape(-1, 3).astype(np.float32)
        from_ground = np.minimum(self.on_way.distance(pixels), self.off_way.distance(pixels))
        return (from_ground > 1.5 * colours.distance(pixels) + 4).reshape(self.is_way.shape)


def paint_out(level: Level, picture: Pixels, cell: Floats, unsure: list[int]) -> tuple[Pixels, list[Unknown]]:
    """The picture with the pieces on the nodes `unsure` painted over from their surroundings."""
    nodes, whole = level.board.nodes, Box.of(picture)
    size = level.piece_size * cell
    boxes = {node: box_around(nodes[node] * cell, size, picture).grown(1).clipped(whole) for node in unsure}
    is_ground, is_way = np.ones(picture.shape[:2], bool), ways(level, cell, picture.shape)
    is_ground[box_around(level.goal_marker * cell, 2 * GOAL_REACH * cell, picture).area] = False
    for node, box in boxes.items():
        radii = box.radii(nodes[node] * cell, size)
        # A piece with a core is round, so the corners of its box are ground.
        is_ground[box.area] &= radii > (ROUND if level.piece_core else np.inf)
        if level.pieces_float:
            is_ground[box.area] |= _beside_ball(picture[box.area], radii)
    walked = picture[is_way & is_ground]
    painted, unknowns = picture.copy(), []
    for node, box in boxes.items():
        around = box.grown(max(round(SURROUNDINGS * cell.min()), 1)).clipped(whole)
        near = picture[around.area][is_ground[around.area]]
        if not len(near):
            near = np.concatenate([picture[around.area][[0, -1]].reshape(-1, 3), walked])
        common = walked[:: len(walked) // len(near) + 1]
        off_way = np.concatenate([common, near])
        # A wall may stand beside the start, but not on it. Behind a piece that floats there may be anything.
        on_way = np.concatenate([common, picture[around.area][(is_ground & is_way)[around.area]]])
        on_way = off_way if level.pieces_float or not len(on_way) else on_way
        off_way_colours = Palette(off_way, COLOURS).with_blends()
        on_way_colours = off_way_colours if on_way is off_way else Palette(on_way, COLOURS, RARE).with_blends()
        is_sample = np.zeros_like(is_ground)
        is_sample.ravel()[np.flatnonzero(is_way)[:: len(walked) // WAY_SAMPLES + 1]] = is_sample[around.area] = True
        is_sample[box.grown(-1).area] = False
        samples, number = np.flatnonzero(is_sample & is_ground), level.start.index(node)
        unknown = Unknown(number, box, is_way[box.area], on_way_colours, off_way_colours, node == level.goal, samples)
        hole = np.zeros(picture.shape[:2], np.uint8)
        radii = box.radii(nodes[node] * cell, cell)
        hole[box.area] = _silhouette(level, picture[box.area], unknown, radii, has_rim=cell.min() >= RIM_FROM)
        painted[around.area] = cv2.inpaint(painted[around.area], hole[around.area], 2, cv2.INPAINT_TELEA)
        if not level.pieces_float:
            is_inside = ways(level, cell, picture.shape, level.board.lane - 0.03)[box.area]
            painted[box.area][is_inside] = median(on_way)
        painted[box.area] = unknown.nearest(painted[box.area][None], 255 - painted[box.area])[0]
        np.copyto(painted[box.area], picture[box.area], where=hole[box.area][..., None] == 0)
        unknowns.append(unknown)
    return painted, unknowns


def _beside_ball(look: Pixels, radii: Floats) -> Mask:
    """The rim of a ball's box (h, w), where it is unlike the ball. The top of the cube below may show nowhere else."""
    ball = Palette(look[radii <= max(RIM, radii.min())], COLOURS)
    gaps = ball.distance(look.reshape(-1, 3).astype(np.float32)).reshape(radii.shape)
    return (radii > RIM) & (gaps > 2 * FOREIGN)


def _silhouette(level: Level, look: Pixels, unknown: Unknown, radii: Floats, has_rim: bool) -> Pixels:
    """1 on the piece and any rim, (h, w): where its box has colours that are not the ground's. `radii` are in cells."""
    is_foreign = lengths(look.astype(np.float32) - unknown.nearest(look[None], 255 - look)[0]) > FOREIGN
    # A thin line is an edge of the ground.
    is_foreign = binary_opening(is_foreign, np.ones((2, 2), bool))
    core = level.piece_core or FALLBACK_CORE * (is_foreign.mean() < LEAST_SILHOUETTE)
    inside = (is_foreign | (radii < core / 2)).astype(np.uint8)
    return binary_fill_holes(cv2.dilate(inside, np.ones((3, 3), np.uint8)) if has_rim else inside).astype(np.uint8)


def guess_ground(level: Level, picture: Pixels) -> tuple[Pixels, list[bool]]:
    """The picture without its pieces, and for each piece whether that is sure."""
    laid, is_sure = lay_tiles(level, picture)
    unsure = [node for node, known in zip(level.start, is_sure, strict=True) if not known]
    return paint_out(level, laid, np.array(picture.shape[1::-1]) / level.board.size, unsure)[0], is_sure
