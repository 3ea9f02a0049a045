"""What a generator does to the whole frame: its crops, bars, watermarks and camera moves."""

import cv2
import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.video import Pixels

MAX_CROP = 0.06
DRIFT = 0.05
CORNERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)], float)


def crop(video: Pixels, rng: np.random.Generator, most: float = MAX_CROP) -> Pixels:
    """Each side loses its own share."""
    height, width = video.shape[1:3]
    top, bottom, left, right = (rng.uniform(0, most, 4) * (height, height, width, width)).astype(int).tolist()
    return video[:, top : height - bottom, left : width - right].copy()


def pad(video: Pixels, rng: np.random.Generator, least: float, most: float) -> Pixels:
    """Each side gains its own margin, of one plain colour."""
    top, bottom, left, right = (rng.uniform(least, most, 4) * video.shape[1]).astype(int).tolist()
    colour = [(0, 0, 0), (255, 255, 255), tuple(rng.integers(256, size=3).tolist())][rng.integers(3)]
    return np.stack([cv2.copyMakeBorder(f, top, bottom, left, right, cv2.BORDER_CONSTANT, value=colour) for f in video])


def watermark(video: Pixels, rng: np.random.Generator) -> Pixels:
    """Light lettering in a corner, from frame 0 or frame 1 on."""
    height, width = video.shape[1:3]
    text, font = str(rng.choice(["AI", "video", "GEN 2.5", "MODEL AI"])), cv2.FONT_HERSHEY_SIMPLEX
    scale = cv2.getFontScaleFromHeight(font, max(round(rng.uniform(0.025, 0.045) * height), 7))
    (across, down), _ = cv2.getTextSize(text, font, scale, 1)
    margin = round(0.02 * height)
    origin = (margin, width - margin - across)[rng.integers(2)], (margin + down, height - margin)[rng.integers(2)]
    strokes = cv2.putText(np.zeros((height, width), np.uint8), text, origin, font, scale, 255, 1, cv2.LINE_AA)
    alpha = (rng.uniform(0.6, 1) * strokes / 255)[strokes > 0, None]
    marked, first = video.copy(), int(rng.integers(2))
    marked[first:, strokes > 0] = (video[first:, strokes > 0] * (1 - alpha) + 255 * alpha).round()
    return marked


def move_camera(video: Pixels, shifts: Floats, shares: Floats | None = None) -> Pixels:
    """The frame's corners move by `shifts` (4, 2) of its size: evenly, or by `shares` (T,) of that."""
    size = video.shape[2:0:-1]
    corners = (CORNERS * size).astype(np.float32)
    shares = np.linspace(0, 1, len(video)) if shares is None else shares
    places = ((corners + share * shifts * size).astype(np.float32) for share in shares)
    moves = (cv2.getPerspectiveTransform(corners, place) for place in places)
    border = cv2.BORDER_REPLICATE
    return np.stack(
        [cv2.warpPerspective(f, move, size, borderMode=border) for f, move in zip(video, moves, strict=True)]
    )


def pan(rng: np.random.Generator, share: float = DRIFT) -> Floats:
    angle = rng.uniform(0, 2 * np.pi)
    return np.tile([share * np.cos(angle), share * np.sin(angle)], (4, 1))


def zoom(share: float) -> Floats:
    return share * (CORNERS - 0.5)


def ripple(video: Pixels, pixels: float, rng: np.random.Generator) -> Pixels:
    """The picture comes to sway like water, by up to `pixels`."""
    height, width = video.shape[1:3]
    y, x = np.mgrid[:height, :width].astype(np.float32)
    waves, phase = rng.uniform(1, 3) * 2 * np.pi / height, rng.uniform(0, 6)
    frames = []
    for share, frame in zip(np.linspace(0, 1, len(video)).tolist(), video, strict=True):
        across, down = (share * pixels * np.sin(waves * axis + phase + 4 * share) for axis in (y, x))
        frames.append(cv2.remap(frame, x + across, y + down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))
    return np.stack(frames)
