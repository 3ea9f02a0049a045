"""From a decoder's frames to RGB."""

from typing import Any

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from framewalk.video.frames import Pixels, halve, on_white

_HALF_CHROMA = ("yuv420p", "yuvj420p")
_PROBES = ((128, 128, 128), (168, 128, 128), (128, 168, 128), (128, 128, 168), (88, 108, 108), (108, 88, 148))


class Converter:
    """One for a whole file: building it costs more than converting a frame."""

    def __init__(self, pixel_format: str) -> None:
        self._format, self._reformatter = pixel_format, av.video.reformatter.VideoReformatter()
        self._matrix: NDArray[np.float32] | None = None

    def whole(self, frame: av.VideoFrame) -> Pixels:
        has_alpha = frame.format.has_palette or any(part.is_alpha for part in frame.format.components)
        pixels: Any = self._reformatter.reformat(frame, format="rgba" if has_alpha else self._format).to_ndarray()
        if has_alpha:
            pixels = on_white(pixels)
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA) if self._format == "rgba" else pixels
        return np.rot90(pixels, frame.rotation // 90) if frame.rotation else pixels

    def halved(self, frame: av.VideoFrame) -> Pixels:
        """Most videos store their colour at half size already, so that only the brightness needs halving."""
        if frame.format.name not in _HALF_CHROMA or frame.rotation:
            return halve(self.whole(frame))
        if self._matrix is None:
            self._matrix = self._measure_matrix(frame)
        planes: Any = frame.planes
        y, u, v = (np.frombuffer(p, np.uint8).reshape(-1, p.line_size)[: p.height, : p.width] for p in planes)
        y = halve(y)
        return cv2.transform(cv2.merge([y, u[: len(y), : y.shape[1]], v[: len(y), : y.shape[1]]]), self._matrix)

    def _measure_matrix(self, like: av.VideoFrame) -> NDArray[np.float32]:
        """YUV -> RGB as (3, 4), by what FFmpeg makes of a few colours in this video's colour space and range."""
        reformatter, colours = av.video.reformatter.VideoReformatter(), []
        for values in _PROBES:
            probe = av.VideoFrame(16, 2, like.format.name)
            probe.colorspace, probe.color_range = like.colorspace, like.color_range
            for plane, value in zip(probe.planes, values, strict=True):
                plane.update(bytes([value]) * plane.buffer_size)
            colours.append(reformatter.reformat(probe, format="rgb24").to_ndarray()[0, 0])
        return np.linalg.lstsq(np.column_stack([_PROBES, np.ones(len(_PROBES))]), colours)[0].T.astype(np.float32)
