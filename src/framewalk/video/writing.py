"""Writing videos and pictures. The same frames give the same bytes."""

import itertools
from collections.abc import Iterable
from pathlib import Path

import av
import cv2
import numpy as np

from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import atomic
from framewalk.video.frames import Pixels


def write_image(path: Path, pixels: Pixels) -> None:
    with atomic(path) as partial:
        partial.write_bytes(cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes())


def check_writable(path: Path) -> None:
    if path.suffix.lower() not in (".mp4", ".webm", ".mov", ".mkv"):
        raise FramewalkError(f"{path}: cannot write this kind of video. End the name in .mp4 or .webm.")


def write_video(path: Path, frames: Iterable[Pixels], fps: int = 24, crf: int = 18, is_lossless: bool = False) -> None:
    """Write H.264, or VP9 if the name ends in .webm. A lower `crf` is a better picture. H.264 can be lossless."""
    check_writable(path)
    remaining = iter(frames)
    first = next(remaining)
    height, width = first.shape[:2]
    with (
        atomic(path) as partial,
        av.open(str(partial.absolute()), "w", options={"fflags": "+bitexact"}) as out,
    ):
        if path.suffix.lower() == ".webm":
            options = {"crf": str(crf), "b": "0", "deadline": "realtime", "cpu-used": "8"}
            stream = out.add_stream("libvpx-vp9", rate=fps, options=options)
        elif is_lossless:
            stream = out.add_stream("libx264rgb", rate=fps, options={"crf": "0", "preset": "veryfast"})
        else:
            # With AVX-512, x264 would otherwise give the same frames other pixels from one run to the next.
            options = {"crf": str(crf), "preset": "veryfast", "x264-params": "cpu-independent=1"}
            stream = out.add_stream("libx264", rate=fps, options=options)
        stream.width, stream.height, stream.thread_count = width, height, 1
        # Halved colour resolution needs even sides, and smears an agent that is a few pixels wide.
        is_whole_colour = width % 2 or height % 2 or min(width, height) < 128
        stream.pix_fmt = "rgb24" if is_lossless else "yuv444p" if is_whole_colour else "yuv420p"
        converter = av.video.reformatter.VideoReformatter()
        for pixels in itertools.chain([first], remaining):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            out.mux(stream.encode(converter.reformat(frame, format=stream.pix_fmt)))
        out.mux(stream.encode(None))
