"""What lies under each piece at the start. The first picture cannot show it."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from framewalk.puzzles import Level
from framewalk.puzzles.board import Floats
from framewalk.verifier.camera.view import Box, box_around, difference
from framewalk.verifier.play.piece import Cutout, Piece
from framewalk.video import Pixels, resize

MAX_SAMPLES = 9
TILES_AGREE = 4.0
"""Floor cells that differ from their median by less than this are copies of one tile."""
CLEAR_FRAMES = 3
SLIGHTEST_CHANGE = 1.0
CLEAR_OF_BOX = 0.4
SPOTS = 3
ARRIVAL_QUALITY = 0.5
MAX_LEFT_BEHIND = 0.5
MIN_DEPARTURE = 0.15
MAX_SKIPPED = 6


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


def guess_ground(level: Level, picture: Pixels) -> tuple[Pixels, list[bool]]:
    """The picture without its pieces, and for each piece whether that is sure.

    It is sure where the floor is one repeated tile. Elsewhere the gap is filled with the colour around it.
    """
    cell = np.array(picture.shape[1::-1]) / level.board.size
    boxes = [box_around(level.board.nodes[node] * cell, level.piece_size * cell, picture) for node in level.start]
    guess = picture.copy()
    if level.is_tiled and len(centres := open_ground(level)):
        is_sure = []
        for node, box in zip(level.start, boxes, strict=True):
            # The box lies on whole pixels and the cell may not, so the samples are cut with the same offset.
            size = np.array([box.width, box.height])
            offset = (np.array([box.left, box.top]) + size / 2) / cell - level.board.nodes[node]
            samples = patches(picture, centres + offset, size, cell)
            guess[box.area] = median(samples)
            coarse = np.stack([resize(sample, *np.minimum(cell, 8).astype(int)) for sample in samples])
            is_sure.append(bool(difference(coarse, median(coarse)).mean() < TILES_AGREE) and node != level.goal)
        return guess, is_sure
    for box in boxes:
        around = picture[box.grown(1).area]
        guess[box.area] = np.median(np.concatenate([around[0], around[-1], around[:, 0], around[:, -1]]), axis=0)
    return guess, [False] * len(boxes)


def watch_ground(
    chunks: Iterable[Pixels], picture: Pixels, guess: Pixels, cutouts: Sequence[Cutout], unsure: Sequence[int]
) -> dict[int, Pixels]:
    """What the video shows in the box of each unsure piece once it has gone; nothing for one that never goes.

    Reading stops as soon as all have been seen, so this rarely costs more than the first few moves.
    """
    clear: dict[int, list[Pixels]] = {number: [] for number in unsure}
    misses = dict.fromkeys(unsure, 0)
    for frames in chunks:
        for number, seen in clear.items():
            box = cutouts[number].box.grown(1)
            others = [picture[other.box.grown(1).area] for other in cutouts if other is not cutouts[number]]
            changes, due = difference(frames[:, *box.area].copy(), picture[box.area]).mean(axis=(1, 2)), 0
            for index in np.flatnonzero(changes > SLIGHTEST_CHANGE).tolist():
                if index < due or len(seen) == CLEAR_FRAMES:
                    continue
                patch = frames[index][box.area]
                is_other = (
                    o.shape == patch.shape and cv2.norm(patch, o) < cv2.norm(patch, guess[box.area]) for o in others
                )
                if not any(is_other) and _has_gone(cutouts[number], frames[index], picture):
                    seen.append(patch.copy())
                    misses[number] = 0
                else:
                    # A piece that is slow to leave is looked for less and less often.
                    misses[number] += 1
                    due = index + 1 + min(max(misses[number] - 3, 0), MAX_SKIPPED)
        if all(len(seen) == CLEAR_FRAMES for seen in clear.values()):
            break
    return {number: median(np.stack(seen)) for number, seen in clear.items() if seen}


def _has_gone(cutout: Cutout, frame: Pixels, picture: Pixels) -> bool:
    """Whether what has left the box in this frame is seen whole, well clear of the box, with no copy left."""
    box, size = cutout.box, (cutout.box.width, cutout.box.height)
    if _left_behind(frame[box.area], picture[box.area]) > MAX_LEFT_BEHIND:
        return False
    [change] = difference(frame[None], picture)
    heat, spots = cv2.blur(change, size), []
    heat[box.grown(round((CLEAR_OF_BOX + 0.75) * min(size))).area] = 0
    for _ in range(SPOTS):
        _, strength, _, (x, y) = cv2.minMaxLoc(heat)
        if strength > 0.3 * change[box.area].mean():
            spots.append((x, y))
            heat[Box(x, y, 1, 1).grown(min(size) * 2 // 3).area] = 0
    if not spots:
        return False
    background = picture.copy()
    background[box.area] = frame[box.area]
    piece, which = Piece(picture, background, cutout, is_sure=True), np.zeros(len(spots), int)
    seen = piece.search(frame[None], which, np.array(spots), noise=np.zeros(len(spots)), max_tint=255)
    is_clear = (np.abs(seen.corners - (box.left, box.top)) > np.multiply(size, 1 + CLEAR_OF_BOX)).any(axis=1)
    # Noise hides a copy's edges, but then far less has left the box than has arrived elsewhere.
    is_whole = piece.energy > MIN_DEPARTURE * seen.energy
    return bool((seen.is_there & is_clear & is_whole & (seen.quality > ARRIVAL_QUALITY)).any())


def _left_behind(seen: Pixels, piece: Pixels) -> float:
    """k, if seen = k piece + (1 - k) ground: how much of the piece's edges is still in `seen`.

    Edges count as far as they have faded. That leaves out the ground's own, which both pictures show.
    """
    left, edges = (np.array(np.gradient(pixels.astype(float), axis=(0, 1))) for pixels in (seen, piece))
    kept, whole = (left * edges).sum(axis=(0, 3)), (edges * edges).sum(axis=(0, 3))
    faded = np.maximum(whole - kept, 0) / (whole + 1)
    return float((faded * kept).sum() / ((faded * whole).sum() + 1e-9))
