"""Reading and writing frames. A frame is uint8 RGB (H, W, 3) everywhere in framewalk."""

from framewalk.video.frames import Pixels, enlarge, evenly_spaced, halve, resize, retime, watchable_rate
from framewalk.video.reading import (
    IMAGE_SUFFIXES,
    MAX_FRAMES,
    MAX_SIDE,
    Clip,
    VideoFile,
    frame_files,
    is_video_file,
    open_image,
    open_video,
    read_image,
)
from framewalk.video.writing import check_writable, write_image, write_video

__all__ = [
    "IMAGE_SUFFIXES",
    "MAX_FRAMES",
    "MAX_SIDE",
    "Clip",
    "Pixels",
    "VideoFile",
    "check_writable",
    "enlarge",
    "evenly_spaced",
    "frame_files",
    "halve",
    "is_video_file",
    "open_image",
    "open_video",
    "read_image",
    "resize",
    "retime",
    "watchable_rate",
    "write_image",
    "write_video",
]
