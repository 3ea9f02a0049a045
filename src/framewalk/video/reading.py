"""Reading users' videos, within limits."""

import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from natsort import natsorted
from numpy.typing import NDArray
from PIL import Image, ImageSequence

from framewalk.runtime.errors import FramewalkError, describe_os_error, is_system_fault
from framewalk.storage.files import PathLike, check_file
from framewalk.video.converting import Converter
from framewalk.video.frames import Pixels, Reshape, halve
from framewalk.video.stills import IMAGE_SUFFIXES, as_shown, check_size, opened, read_image

MAX_VIDEO_BYTES = 2**30
MAX_FRAMES = 20_000
VIDEO_SUFFIXES = (".mp4", ".webm", ".mov", ".mkv", ".m4v", ".avi", ".gif", ".apng")
ANIMATED_SUFFIXES = (".webp", ".png", ".apng")
"""These hold either a picture or a video."""

_CONTAINERS = "mov,mp4,m4a,3gp,3g2,mj2,matroska,webm,avi,gif"
_GIF_TRAILER = b";"

# glibc hands every frame-sized buffer back to the system, and faults it in again, until it has once freed a
# larger one. That doubles the cost of decoding, so free one now.
np.empty(30 * 2**20, np.uint8)


@contextmanager
def open_container(path: Path, **options: str) -> Iterator[av.container.InputContainer]:
    """Only a plain container: FFmpeg also opens playlists, which can name other files and URLs."""
    with (
        path.open("rb") as file,
        av.open(file, "r", container_options={"format_whitelist": _CONTAINERS, **options}) as container,
    ):
        yield container


class VideoFile:
    """A video file or a folder of frames. Each iteration decodes it afresh, one frame at a time.

    With `padded`, frames may have a fourth channel that means nothing: OpenCV resizes those far faster.
    """

    def __init__(self, path: PathLike, padded: bool = False) -> None:
        self.path, self._format = Path(path), "rgba" if padded else "rgb24"
        if not self.path.is_dir():
            check_file(self.path, MAX_VIDEO_BYTES)

    def __iter__(self) -> Iterator[Pixels]:
        return self.frames()

    def frames(self, halved: bool = False) -> Iterator[Pixels]:
        """With `halved`, at half the width and height, which is quicker than halving them afterwards."""
        shape = None
        for index, frame in enumerate(self._read(halved)):
            self._check_length(index + 1)
            shape = shape or frame.shape
            if frame.shape != shape:
                raise FramewalkError(f"{self.path}: frame {index} is not the size of frame 0. Use one size.")
            yield frame
        if shape is None:
            raise FramewalkError(f"{self.path}: it holds no frames. Name a video or a folder of images.")

    def _check_length(self, frames: int) -> None:
        if frames > MAX_FRAMES:
            raise FramewalkError(f"{self.path}: longer than the limit, {MAX_FRAMES:,} frames. Shorten it.")

    def durations(self) -> list[float]:
        """How long each frame shows. Where the file does not say, they are all alike."""
        if self.path.is_dir():
            durations = [1.0] * len(frame_files(self.path))
        elif self.path.suffix.lower() in ANIMATED_SUFFIXES:
            durations = [float(frame.info.get("duration", 0)) for frame in self._play_animation()]
        else:
            spans = [(frame.pts or 0, frame.duration) for frame in self._decode()]
            starts = [start for start, _ in spans]
            durations = np.diff([*starts, sum(spans[-1])]).tolist() if spans else []
        if not durations:
            raise FramewalkError(f"{self.path}: it holds no frames. Name a video or a folder of images.")
        usual = float(np.median([duration for duration in durations if duration > 0] or [1]))
        return [duration if duration > 0 else usual for duration in durations]

    def _read(self, halved: bool) -> Iterator[Pixels]:
        if not self.path.is_dir() and self.path.suffix.lower() not in ANIMATED_SUFFIXES:
            converter = Converter(self._format)
            return map(converter.halved if halved else converter.whole, self._decode())
        pictures = self._read_folder() if self.path.is_dir() else map(as_shown, self._play_animation())
        return map(halve, pictures) if halved else pictures

    def _read_folder(self) -> Iterator[Pixels]:
        paths = frame_files(self.path)
        self._check_length(len(paths))
        return map(read_image, paths)

    def _play_animation(self) -> Iterator[Image.Image]:
        with opened(self.path, "animation") as image:
            if not getattr(image, "is_animated", False):
                raise FramewalkError(f"{self.path}: it is a still picture. Name a video or a folder of frames.")
            self._check_length(image.n_frames)
            # An APNG may begin with a poster, which players do not show.
            for frame in itertools.islice(ImageSequence.Iterator(image), int(image.info.get("default_image", 0)), None):
                frame.load()  # a WebP tells a frame's duration only now
                yield frame

    def _decode(self) -> Iterator[av.VideoFrame]:
        try:
            with open_container(self.path) as container:
                if not container.streams.video:
                    raise FramewalkError(f"{self.path}: it has no video stream. Name a video.")
                stream = container.streams.video[0]
                check_size(self.path, stream.width, stream.height)
                self._check_length(stream.frames or self._count_packets())
                stream.thread_count = 1
                packets, end = 0, 0
                for packet in container.demux(stream):
                    if packet.size:
                        packets += not packet.is_corrupt
                        self._check_length(packets)
                        end = max(end, (packet.pts or 0) + (packet.duration or 0))
                    yield from packet.decode()
                if _is_cut_short(container, self.path, packets, float(end * (stream.time_base or 0))):
                    raise FramewalkError(
                        f"{self.path}: the video is truncated after {packets} frames. Write or copy it again."
                    )
        except (av.FFmpegError, OSError) as error:
            if is_system_fault(error) and not isinstance(error, av.FFmpegError):
                raise FramewalkError(describe_os_error(error, self.path)) from None
            raise FramewalkError(
                f"{self.path}: not a readable video ({error.strerror}). It may be truncated or damaged; "
                "write it again as mp4, webm, mov or gif."
            ) from None

    def _count_packets(self) -> int:
        """For a container that states no length. Decoding as far as the limit could take minutes."""
        with open_container(self.path) as container:
            packets = (packet for packet in container.demux(container.streams.video[0]) if packet.size)
            return sum(1 for _ in itertools.islice(packets, MAX_FRAMES + 1))


@dataclass(frozen=True)
class Clip:
    """The frames start..stop of a video file, which is opened only when they are read. A picture is one frame."""

    path: Path
    start: int = 0
    stop: int | None = None
    reshape: Reshape | None = None

    def __iter__(self) -> Iterator[Pixels]:
        whole = [read_image(self.path)] if is_still_file(self.path) else VideoFile(self.path)
        frames = itertools.islice(whole, self.start, self.stop)
        if (first := next(frames, None)) is None:
            raise self._ends_too_soon()
        chosen = itertools.chain([first], frames)
        return map(self.reshape, chosen) if self.reshape else chosen

    def durations(self) -> list[float]:
        whole = [1.0] if is_still_file(self.path) else VideoFile(self.path).durations()
        if not (durations := whole[self.start : self.stop]):
            raise self._ends_too_soon()
        return durations

    def _ends_too_soon(self) -> FramewalkError:
        return FramewalkError(f"{self.path}: it ends before frame {self.start}. Check its metadata.")


def _is_cut_short(container: Any, path: Path, packets: int, end: float) -> bool:
    """FFmpeg stops quietly where a file ends, so compare what was read with what the header promised."""
    stream = container.streams.video[0]
    if container.format.name == "gif":
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 64))
            return not file.read().rstrip(b"\0\r\n").endswith(_GIF_TRAILER)
    if "mp4" in container.format.name:
        # The index holds what an edit list leaves to be played; `stream.frames` counts what it cuts too.
        return packets < len(stream.index_entries)
    if container.duration and len(container.streams) == 1 and (rate := stream.average_rate):
        return end + 2 / rate < container.duration / av.time_base
    return False


def is_video_file(path: Path) -> bool:
    """By its suffix; a WebP or PNG file only if it is animated."""
    if path.suffix.lower() in VIDEO_SUFFIXES or path.suffix.lower() not in ANIMATED_SUFFIXES:
        return path.suffix.lower() in VIDEO_SUFFIXES
    try:
        with opened(path, "image") as image:
            return bool(getattr(image, "is_animated", False))
    except FramewalkError:
        return True  # reading it will say what is wrong with it


def is_still_file(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and path.is_file() and not is_video_file(path)


def frame_files(folder: Path) -> list[Path]:
    """A folder's images in natural order: frame_2 comes before frame_10."""
    paths = [p for p in folder.iterdir() if p.suffix.lower() in IMAGE_SUFFIXES and not p.name.startswith(".")]
    return natsorted(paths, key=lambda path: path.stem.lower())


def open_video(video: PathLike | Any) -> Iterable[Pixels]:
    """Frames, perhaps padded, that can be iterated more than once: from a path or uint8 pixels (T, H, W[, C])."""
    if isinstance(video, str | os.PathLike):
        return VideoFile(video, padded=True)
    try:
        frames = np.asarray(video)
    except ValueError:
        raise FramewalkError("The frames differ in size. Pass uint8 RGB frames (T, H, W, 3).") from None
    return _as_rgb(frames, "frames (T, H, W, 3)", dimensions=4)


def open_image(image: PathLike | Any) -> Pixels:
    """One RGB picture, from a path or from uint8 pixels (H, W[, C])."""
    if isinstance(image, str | os.PathLike):
        return read_image(Path(image))
    if isinstance(image, Image.Image):
        return as_shown(image)
    return _as_rgb(np.asarray(image), "pixels (H, W, 3)", dimensions=3)


def _as_rgb(pixels: NDArray[Any], expected: str, dimensions: int) -> Pixels:
    given = f"{pixels.dtype} of shape {pixels.shape}"
    # A last axis of three or four is more likely one colour picture than grey frames that narrow.
    if pixels.ndim == dimensions - 1 and pixels.shape[-1] > 4:
        pixels = pixels[..., None]
    if pixels.dtype != np.uint8 or pixels.ndim != dimensions or not pixels.size or pixels.shape[-1] > 4:
        raise FramewalkError(f"Expected uint8 RGB {expected}, not {given}.")
    return pixels[..., :3] if pixels.shape[-1] >= 3 else pixels[..., :1].repeat(3, axis=-1)
