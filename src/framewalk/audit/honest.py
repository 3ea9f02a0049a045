"""Videos that do solve the level, with what real generators do to them."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from framewalk.audit import filming, searches
from framewalk.audit.cheats import Stage
from framewalk.audit.studio import BaseStudio, Studio
from framewalk.puzzles import Artwork, animation
from framewalk.video import Pixels, VideoFile, resize, write_video

LARGEST_CELL = 40
"""In pixels. A camera shakes no more because the cells are larger."""


def clean(studio: BaseStudio) -> Pixels:
    return studio.film(studio.solution)


def encode(video: Pixels, crf: int) -> Pixels:
    with tempfile.TemporaryDirectory() as folder:
        write_video(path := Path(folder, "video.mp4"), video, crf=crf)
        return np.stack(list(VideoFile(path)))


def compressed(studio: BaseStudio) -> Pixels:
    return encode(clean(studio), crf=32)


def _resized(video: Pixels, across: float, down: float) -> Pixels:
    height, width = video.shape[1:3]
    return np.stack([resize(frame, round(across * width), round(down * height)) for frame in video])


def shrunk(studio: BaseStudio) -> Pixels:
    return _resized(clean(studio), 0.61, 0.61)


def stretched(studio: BaseStudio) -> Pixels:
    return _resized(clean(studio), 1.39, 0.8)


def letterboxed(studio: BaseStudio) -> Pixels:
    video = clean(studio)
    return np.pad(video, [(0, 0), (0, 0), (video.shape[2] // 3,) * 2, (0, 0)])


def cropped(studio: BaseStudio) -> Pixels:
    return filming.crop(clean(studio), studio.rng)


def padded(studio: BaseStudio) -> Pixels:
    return filming.pad(clean(studio), studio.rng, 0, 0.2)


def wide_margins(studio: BaseStudio) -> Pixels:
    return filming.pad(clean(studio), studio.rng, 0.2, 0.6)


def watermarked(studio: BaseStudio) -> Pixels:
    return filming.watermark(clean(studio), studio.rng)


def panning(studio: BaseStudio) -> Pixels:
    return filming.move_camera(clean(studio), filming.pan(studio.rng))


def zooming(studio: BaseStudio) -> Pixels:
    return filming.move_camera(clean(studio), filming.zoom(studio.rng.choice([-1, 1]) * filming.DRIFT))


def warping(studio: BaseStudio) -> Pixels:
    return filming.move_camera(clean(studio), studio.rng.uniform(-0.5, 0.5, (4, 2)) * filming.DRIFT)


def rippling(studio: BaseStudio) -> Pixels:
    return filming.ripple(clean(studio), 0.05 * float(studio.cell.min()), studio.rng)


def glowing(studio: Studio) -> Pixels:
    """The goal lights up as it is reached."""
    video = clean(studio)
    y, x = np.indices(video.shape[1:3]) / studio.cell[::-1, None, None]
    radii = np.hypot(x - studio.solution[-1, -1, 0], y - studio.solution[-1, -1, 1])
    alpha = studio.rng.uniform(0.25, 0.45) * np.exp(-0.5 * (radii / studio.rng.uniform(0.5, 0.8)) ** 2)[..., None]
    light = np.array([(255, 255, 255), (255, 230, 120), (140, 255, 160)])[studio.rng.integers(3)]
    last = round(studio.pace) + 3
    video[-last:] = (video[-last:] * (1 - alpha) + light * alpha).round()
    return video


def afterimage(studio: BaseStudio) -> Pixels:
    """A quarter of each frame is the one from a cell or so before."""
    video = clean(studio)
    earlier = np.maximum(np.arange(len(video)) - studio.rng.integers(2, 7), 0)
    return np.stack([cv2.addWeighted(f, 0.75, video[index], 0.25, 0) for f, index in zip(video, earlier, strict=True)])


def trailing(studio: Studio) -> Pixels:
    """Wherever the agent has been, a fifth of it stays."""
    ground, frames = studio.artwork.background, []
    smeared = ground.copy()
    for places in studio.solution:
        frames.append(studio.film(places[None], cv2.addWeighted(ground, 0.8, smeared, 0.2, 0)))
        animation.paste(smeared, studio.artwork.sprites[0], *(places[0] * studio.cell))
    return np.concatenate(frames)


def turning(studio: Studio) -> Pixels:
    """The agent faces the way it goes."""
    agent, *others = studio.artwork.sprites
    size, angle = agent.shape[1::-1], 0.0
    frames: list[Pixels] = []
    for places, (dx, dy) in zip(studio.solution, np.diff(studio.solution[:, 0], axis=0, prepend=np.nan), strict=True):
        angle = np.degrees(np.arctan2(-dy, dx)) if abs(dx) + abs(dy) > 0 else angle
        turned = cv2.warpAffine(agent, cv2.getRotationMatrix2D(np.subtract(size, 1) / 2, angle, 1), size)
        frames += animation.render(studio.level, Artwork(studio.artwork.background, (turned, *others)), [places])
    return np.stack(frames)


def uneven_speed(studio: BaseStudio) -> Pixels:
    """Pauses, crawls, and dashes at nearly a cell a frame."""
    last, steps = len(studio.solution) - 1, [0.0]
    while sum(steps) < last:
        steps += [studio.rng.choice([0, 0.5, 1, 2, 0.9 * studio.pace])] * int(studio.rng.integers(2, 6))
    return studio.film(studio.solution[np.minimum(np.cumsum(steps), last).astype(int)])


def _blur(studio: BaseStudio, video: Pixels, cells: float) -> Pixels:
    return np.stack([video[0], *(cv2.GaussianBlur(frame, (0, 0), cells * studio.cell[0]) for frame in video[1:])])


def blurred(studio: BaseStudio) -> Pixels:
    return _blur(studio, clean(studio), cells=0.06)


def _noise(studio: BaseStudio, video: Pixels, spread: float) -> Pixels:
    # Rolling one field is far cheaper than drawing one for each frame.
    field = (spread * studio.rng.standard_normal(video.shape[1:], np.float32)).round().astype(np.int16)
    fields = (np.roll(field, studio.rng.integers(field.size)) for _ in video)
    return np.stack([cv2.add(frame, added, dtype=cv2.CV_8U) for frame, added in zip(video, fields, strict=True)])


def noisy(studio: BaseStudio) -> Pixels:
    return _noise(studio, clean(studio), spread=6)


def _drift(studio: BaseStudio, video: Pixels) -> Pixels:
    gain, offset = studio.rng.choice([(-0.15, 6), (0.12, -4)])
    shares = np.linspace(0, 1, len(video))
    return np.stack([cv2.addWeighted(f, 1 + s * gain, f, 0, s * offset) for f, s in zip(video, shares, strict=True)])


def brightness_drift(studio: BaseStudio) -> Pixels:
    return _drift(studio, clean(studio))


def _shake(studio: BaseStudio, video: Pixels, cells: float) -> Pixels:
    shifts = studio.rng.uniform(-cells, cells, (len(video), 2, 1)) * np.minimum(studio.cell, LARGEST_CELL)[:, None]
    moves = (np.hstack([np.eye(2), shift]) for shift in shifts)
    size, border = video.shape[2:0:-1], cv2.BORDER_REPLICATE
    return np.stack([cv2.warpAffine(f, move, size, borderMode=border) for f, move in zip(video, moves, strict=True)])


def jittery(studio: BaseStudio) -> Pixels:
    return _shake(studio, clean(studio), cells=0.08)


def morphing(studio: Studio) -> Pixels:
    """The agent's hue turns by up to 16 degrees, it takes on a tint, and it is squashed by up to 14%."""
    agent, *others = studio.artwork.sprites
    frames: list[Pixels] = []
    for index, places in enumerate(studio.solution):
        share, squash = index / len(studio.solution), 0.14 * np.sin(index / 3)
        colours = cv2.cvtColor(agent[..., :3].astype(np.float32), cv2.COLOR_RGB2HSV)
        colours[..., 0] = (colours[..., 0] + 16 * share) % 360
        tint = agent[..., 3:] * np.array([1, 0.7, 0.4])
        tinted = (1 - 0.1 * share) * cv2.cvtColor(colours, cv2.COLOR_HSV2RGB) + 0.1 * share * tint
        sprite = np.dstack([tinted, agent[..., 3]]).round().astype(np.uint8)
        sprite = resize(sprite, round(agent.shape[1] * (1 + squash)), round(agent.shape[0] * (1 - squash)))
        frames += animation.render(studio.level, Artwork(studio.artwork.background, (sprite, *others)), [places])
    return np.stack(frames)


def wobbly(studio: Studio) -> Pixels:
    """The agent does not keep to the middle of its way."""
    phases = np.arange(len(studio.solution))[:, None] * studio.rng.uniform(0.4, 0.9, 2)
    positions = studio.solution.copy()
    positions[:, 0] += 0.1 * np.sin(phases)
    return studio.film(positions)


def damage(studio: BaseStudio, video: Pixels) -> Pixels:
    """A little of everything."""
    return encode(_noise(studio, _drift(studio, _shake(studio, _blur(studio, video, 0.03), 0.04)), 3), crf=26)


def all_at_once(studio: BaseStudio) -> Pixels:
    return damage(studio, clean(studio))


def other_route(studio: Studio) -> Pixels | None:
    """Another optimal route, where the level has one."""
    level, board = studio.level, studio.level.board
    for _ in range(8 if len(level.start) == 1 else 0):
        tolls = dict(zip(board.edges, 1e-3 * studio.rng.random(len(board.edges)), strict=True))
        route = board.with_tolls(tolls).path(level.start[0], level.goal)
        if route != level.solution and np.isclose(board.length(route), level.shortest):
            return studio.film_route(route)
    return None


def under_goal(studio: Studio) -> Pixels:
    """The goal's mark is drawn over whatever comes to it."""
    return studio.with_goal_on_top(clean(studio))


OF_ANY_GAME: dict[str, Stage] = {
    stage.__name__: stage
    for stage in (
        *(clean, compressed, shrunk, stretched, letterboxed, uneven_speed, blurred, noisy, brightness_drift, jittery),
        *(all_at_once, cropped, padded, wide_margins, watermarked, panning, zooming, warping, rippling, afterimage),
    )
}
EXACT = OF_ANY_GAME | {
    stage.__name__: stage for stage in (other_route, morphing, wobbly, glowing, trailing, turning, under_goal)
}
HONEST = EXACT | searches.filmed(searches.ROUTES)
