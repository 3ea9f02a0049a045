"""Reading and writing frames. A frame is uint8 RGB (H, W, 3) everywhere in framewalk."""

from framewalk.video.frames import (
    Pixels,
    Reshape,
    enlarge,
    evenly_spaced,
    evenly_timed,
    halve,
    is_still,
    motion,
    pick_frames,
    resize,
    retime,
    watchable_rate,
)
from framewalk.video.reading import (
    MAX_FRAMES,
    VIDEO_SUFFIXES,
    Clip,
    VideoFile,
    frame_files,
    is_still_file,
    is_video_file,
    open_image,
    open_video,
)
from framewalk.video.stills import IMAGE_SUFFIXES, MAX_SIDE, read_image
from framewalk.video.writing import check_writable, write_image, write_video

__all__ = [
    "IMAGE_SUFFIXES",
    "MAX_FRAMES",
    "MAX_SIDE",
    "VIDEO_SUFFIXES",
    "Clip",
    "Pixels",
    "Reshape",
    "VideoFile",
    "check_writable",
    "enlarge",
    "evenly_spaced",
    "evenly_timed",
    "frame_files",
    "halve",
    "is_still",
    "is_still_file",
    "is_video_file",
    "motion",
    "open_image",
    "open_video",
    "pick_frames",
    "read_image",
    "resize",
    "retime",
    "watchable_rate",
    "write_image",
    "write_video",
]
