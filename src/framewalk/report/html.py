"""Filling a template, with all that users wrote escaped."""

import base64
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from framewalk.storage.files import path_digest, write_text
from framewalk.storage.results import METRICS, format_mean
from framewalk.video import VideoFile, write_video

PLAYABLE = (".mp4", ".webm")
MAX_EMBEDDED_BYTES = 16 * 2**20

_environment = Environment(
    loader=PackageLoader("framewalk.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.globals.update(metrics=METRICS, format_mean=format_mean)


def write_page(path: Path, template: str, **values: Any) -> None:
    write_text(path, _environment.get_template(template).render(values))


def embed_video(path: Path) -> str | None:
    """A data URL, or None if the file has gone or is of a kind or size that a page cannot hold."""
    if not (path.suffix.lower() in PLAYABLE and path.is_file() and path.stat().st_size <= MAX_EMBEDDED_BYTES):
        return None
    return f"data:video/{path.suffix[1:].lower()};base64,{base64.b64encode(path.read_bytes()).decode()}"


def link_video(video: Path, page: Path) -> str:
    """A relative URL of the video where it lies, or of a copy beside the page if a browser cannot play it."""
    if video.exists() and (video.is_dir() or video.suffix.lower() not in PLAYABLE):
        # Named by its content, since any number of pages share the folder.
        if not (preview := page.parent / "previews" / f"{path_digest(video)[:32]}.webm").is_file():
            write_video(preview, VideoFile(video), crf=30)
        video = preview
    return quote(os.fsencode(Path(os.path.relpath(video.resolve(), page.parent.resolve())).as_posix()))
