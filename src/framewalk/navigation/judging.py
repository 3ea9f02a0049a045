"""From a generated video to its measures, for the reward `path` and for the small world's own tasks."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field, field_validator

from framewalk.navigation.coherence import check_frames, check_path, check_rigid
from framewalk.navigation.course import ROOM, TRUE_LENGTH, Course, check_decoder, recover_path
from framewalk.navigation.decoder import DecodingError
from framewalk.navigation.metrics import ENDPOINT_SIGMA, FAILED, NavigationMetrics, navigation_metrics
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import Config
from framewalk.settings.plugins import Plugin
from framewalk.video import Pixels

AUTO = "auto"
SMALLEST_TO_FOLLOW = 200
"""In pixels, of a frame's longer side. A smaller one has too few features."""


class PathSettings(Config):
    """reward.options of the path reward."""

    decoder: Plugin = Plugin(name=AUTO)
    """`geometric`, `vggt`, `room` or package.module:Name, alone or as {name, options}. `auto` is `geometric`, and
    `room` for the small world's videos of under 200 pixels."""
    preset: Literal["v1", "v2"] = "v2"
    """Target-Bench's weights. Either way, the true path starts where the video does."""
    max_melt: float = Field(0.005, gt=0)
    """How far the scene's points may lie off any camera motion, as a share of the picture. Videos of under 200
    pixels have too few points, and are left to the decoder."""

    @field_validator("decoder", mode="before")
    @classmethod
    def _from_name(cls, decoder: Any) -> Any:
        return {"name": decoder} if isinstance(decoder, str) else decoder

    @field_validator("decoder")
    @classmethod
    def _check(cls, decoder: Plugin) -> Plugin:
        check_decoder(decoder, AUTO)
        return decoder


@dataclass(frozen=True)
class Walk:
    metrics: NavigationMetrics
    fault: str | None = None
    """Why the video has no coherent path."""

    @property
    def measures(self) -> dict[str, float]:
        """`reached` is 1 if it ends within half a metre of the true end."""
        return {
            "overall": self.metrics.overall,
            "reached": float(self.metrics.fde <= ENDPOINT_SIGMA),
            "coherent": float(self.fault is None),
            "soft_endpoint": self.metrics.soft_endpoint,
            "approach_consistency": self.metrics.approach_consistency,
        }


def judge_walk(video: Pixels, picture: Pixels, course: Course, settings: PathSettings) -> Walk:
    """A fault of the video is a result. One of the task or of the decoder is raised."""
    decoder, truth = _decoder_for(video, course, settings.decoder), course.truth(with_lead_in=False)
    try:
        check_frames(video, picture)
        if not _is_small(video):
            check_rigid(video, settings.max_melt)
        path, scale = recover_path(decoder, video, picture, course, truth)
        check_path(path, truth)
    except DecodingError as error:
        return Walk(FAILED, str(error))
    if scale == TRUE_LENGTH:
        raise FramewalkError(
            "Nothing tells how many metres a video covers, so a short walk would pass for a whole one. Give each task "
            "a lead_in, or an earlier_image and its distance, and use a decoder that places that picture."
        )
    return Walk(navigation_metrics(path, truth, settings.preset))


def _is_small(video: Pixels) -> bool:
    return max(video.shape[1:3]) < SMALLEST_TO_FOLLOW


def _decoder_for(video: Pixels, course: Course, decoder: Plugin) -> Plugin:
    is_small = _is_small(video)
    name = decoder.name if decoder.name != AUTO else ROOM if is_small and course.room else "geometric"
    if name == ROOM and not course.room:
        raise FramewalkError("The decoder `room` knows only the rooms that framewalk generates. Name another.")
    if name == "geometric" and is_small:
        raise FramewalkError(
            f"The decoder `geometric` can follow no camera in frames under {SMALLEST_TO_FOLLOW} pixels, so every video "
            "would get 0. Raise data.width, or set reward.name=embedding."
        )
    return decoder.model_copy(update={"name": name})
