"""Undoing the bars, the crop or the zoom with which a generator has framed its first picture.

The scale comes from setting a real picture beside the video, and a zoom of 2% between them looks like a step forward.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from framewalk.navigation.features import FEWEST_MATCHES, find_tracks
from framewalk.navigation.metrics import Floats
from framewalk.video import Pixels, resize

LONGEST_SIDE = 640
MATCH_PIXELS = 1.5
UNMOVED_PIXELS = 0.75
"""Of the coarser picture. A smaller shift of its edges may be the matching's own error."""
THUMBNAIL = (64, 36)
SAME_VIEW = 0.98
"""The correlation of two thumbnails. A view from a metre back looks zoomed too, but parallax keeps it under this."""


@dataclass(frozen=True)
class _Window:
    """The same rectangle of each frame, at `size`. Its corners (2, 2) are in shares of the frame."""

    frames: Iterable[Pixels]
    corners: Floats
    size: tuple[int, int]

    def __iter__(self) -> Iterator[Pixels]:
        near, far = self.corners
        whole = np.rint(self.size / (far - near)).astype(int)
        step = (far - near) * whole / self.size
        source = np.column_stack([np.diag(step), near * whole + step / 2 - 0.5])
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        for frame in self.frames:
            yield cv2.warpAffine(resize(frame, *whole.tolist()), source, self.size, None, flags, cv2.BORDER_REPLICATE)


def reframe(
    video: Iterable[Pixels], picture: Pixels, earlier: Pixels | None, only_bars: bool = False
) -> tuple[Iterable[Pixels], Pixels | None]:
    """The video and the earlier picture, cut to the view that the video shares with the `picture` that it starts from.

    They are returned as they are if the video is that picture merely stretched, or does not start from it.
    With `only_bars`, so they are if it shows less than the whole picture.
    """
    first = next(iter(video))
    if (placing := _place(picture, first)) is None:
        return video, earlier
    scale, shift = placing
    sides = _sides(picture)
    if (abs(np.stack([shift, scale + shift - 1])) * np.minimum(sides, _sides(first)) < UNMOVED_PIXELS).all():
        return video, earlier
    shared = np.stack([-shift / scale, (1 - shift) / scale]).clip(0, 1)
    if only_bars and (abs(shared - [[0], [1]]) * np.minimum(sides, _sides(first)) > MATCH_PIXELS).any():
        return video, earlier
    width, height = np.maximum(np.rint((shared[1] - shared[0]) * sides), 1).astype(int).tolist()
    in_video = shared * scale + shift
    [ours], [theirs] = _Window([picture], shared, THUMBNAIL), _Window([first], in_video, THUMBNAIL)
    if np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] < SAME_VIEW:
        return video, earlier
    cut = None if earlier is None else next(iter(_Window([earlier], shared, (width, height))))
    return _Window(video, in_video, (width, height)), cut


def _place(picture: Pixels, frame: Pixels) -> tuple[Floats, Floats] | None:
    """A point (x, y) of the picture lies at scale * point + shift in the frame, both in shares of their sides."""
    sizes = np.array([np.ceil(s * min(LONGEST_SIDE / s.max(), 1)) for s in map(_sides, (picture, frame))], int)
    here, there = find_tracks(
        [resize(view, *size.tolist()) for view, size in zip((picture, frame), sizes, strict=True)]
    )
    if len(here) < FEWEST_MATCHES:
        return None
    _, agrees = cv2.estimateAffine2D(here.copy(), there.copy(), ransacReprojThreshold=MATCH_PIXELS)
    if agrees is None or (is_kept := agrees[:, 0] > 0).sum() < FEWEST_MATCHES:
        return None
    here, there = (np.stack([here, there])[:, is_kept] + 0.5) / sizes[:, None]
    scale, shift = np.transpose([np.polyfit(here[:, axis], there[:, axis], 1) for axis in range(2)])
    errors = np.linalg.norm((here * scale + shift - there) * sizes[1], axis=1)
    return (scale, shift) if (scale > 0).all() and np.median(errors) < MATCH_PIXELS else None


def _sides(pixels: Pixels) -> Floats:
    return np.array(pixels.shape[1::-1], float)
