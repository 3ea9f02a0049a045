"""Whether a video shows a walk at all. A decoder may find a fine path in a cross-fade or across a cut."""

import numpy as np

from framewalk.navigation.decoder import CODEC_NOISE, DecodingError, benchmark_frames
from framewalk.navigation.features import misfit
from framewalk.navigation.metrics import Floats, length
from framewalk.video import Pixels, resize

THUMBNAIL = (32, 20)
SAME_VIEW = 0.9
"""The correlation of two thumbnails."""
FADE = 0.15
"""Of the change from one frame to a later one. A blend of the two leaves no more than this of a frame between them."""
LEAP = 3.0
"""Times the true walk's mean step, which is taken over at most MOST_STEPS."""
MOST_STEPS = 8
RIGID_VIEWS, RIGID_SIDE = 5, 480


def check_frames(video: Pixels, picture: Pixels) -> None:
    """It must start from the picture, and no frame may be a mere blend of an earlier and a later one."""
    indices = benchmark_frames(len(video))
    looks = np.stack([resize(video[index], *THUMBNAIL).ravel() for index in indices]).astype(float)
    if not (looks[0].std() and np.corrcoef(looks[0], resize(picture, *THUMBNAIL).ravel())[0, 1] > SAME_VIEW):
        raise DecodingError("The video does not start from the task's picture.")
    for index, before, middle, after in zip(indices[1:], looks, looks[1:], looks[2:], strict=False):
        change, made = after - before, middle - before
        share = made @ change / max(change @ change, 1)
        is_between = abs(change).mean() > 2 * CODEC_NOISE and 2 * FADE < share < 1 - 2 * FADE
        if is_between and np.linalg.norm(made - share * change) < FADE * np.linalg.norm(change):
            raise DecodingError(f"Frame {index} is a cross-fade, and no step of a walk.")


def check_rigid(video: Pixels, most: float) -> None:
    """The scene must keep its shape. `most` is a share of the frame's longer side."""
    scale = min(RIGID_SIDE / max(video.shape[1:3]), 1)
    width, height = (max(round(scale * side), 1) for side in video.shape[2:0:-1])
    views = [resize(video[index], width, height) for index in benchmark_frames(len(video), RIGID_VIEWS)]
    if (share := misfit(views) / max(width, height)) > most:
        raise DecodingError(f"The scene melts: its points lie {share:.1%} of the picture off any camera motion.")


def check_path(path: Floats, truth: Floats) -> None:
    """No step may be a cut: far longer than the true walk's, or most of that walk at once."""
    steps, whole = np.linalg.norm(np.diff(path, axis=0), axis=1), length(truth)
    if len(steps) > 1 and steps.max() > max(whole * min(LEAP / min(len(steps), MOST_STEPS), 0.7), 1):
        raise DecodingError(f"The camera leaps {steps.max():.1f} m at once, which is a cut.")
