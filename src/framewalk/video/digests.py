"""What a picture or a video shows, as a hash that its name, its tags and its container do not change."""

import hashlib
import itertools
from contextlib import suppress
from pathlib import Path

import av

from framewalk.storage.files import path_digest
from framewalk.video.frames import Pixels
from framewalk.video.reading import open_container
from framewalk.video.stills import read_image


def picture_digest(picture: Path | Pixels) -> str:
    pixels = read_image(picture) if isinstance(picture, Path) else picture
    return hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).hexdigest()


def video_digest(path: Path, packets: int | None = None) -> str:
    """Of its compressed frames, or of that many, with none decoded. Whatever is no container counts by its bytes."""
    with suppress(av.FFmpegError, OSError, IndexError), open_container(path, probesize="32") as container:
        digest = hashlib.sha256()
        for packet in itertools.islice(container.demux(container.streams.video[0]), packets):
            digest.update(bytes(packet))
        return digest.hexdigest()
    return path_digest(path)
