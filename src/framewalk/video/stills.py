"""Reading users' pictures, within limits."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from framewalk.runtime.errors import FramewalkError, describe_os_error, is_system_fault
from framewalk.storage.files import check_file
from framewalk.video.frames import Pixels, on_white

MAX_IMAGE_BYTES = 64 * 2**20
MAX_SIDE = 4096
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp")


def check_size(path: Path, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise FramewalkError(f"{path}: {width}x{height} is past the limit, {MAX_SIDE} px a side. Scale it down.")


@contextmanager
def opened(path: Path, kind: str) -> Iterator[Any]:
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(path)
        with image:
            check_size(path, *image.size)
            yield image
    except (OSError, EOFError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        if is_system_fault(error):
            raise FramewalkError(describe_os_error(error, path)) from None
        raise FramewalkError(
            f"{path}: not a readable {kind} ({error}). It may be truncated or damaged; save it again."
        ) from None


def read_image(path: Path, mode: str = "RGB") -> Pixels:
    check_file(path, MAX_IMAGE_BYTES)
    with warnings.catch_warnings(action="ignore"), opened(path, "image") as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return as_shown(image) if mode == "RGB" else np.asarray(image.convert(mode))


def as_shown(image: Image.Image) -> Pixels:
    """RGB, with whatever is transparent laid on white."""
    if image.has_transparency_data:
        return on_white(np.asarray(image.convert("RGBA")))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
