"""How Wan's own scripts sample each of its models."""

from framewalk.data import DataConfig
from framewalk.flow.sampler import SamplerConfig
from framewalk.models.wan.family import WanConfig


def own_settings(family: WanConfig) -> tuple[SamplerConfig, DataConfig]:
    """The 5B's videos have VR-Bench's size. Only its name tells the I2V model for 720p from that for 480p."""
    architecture, name = family.architecture, family.base.lower()
    has_experts, takes_picture = architecture.boundary is not None, family.takes_picture
    data = DataConfig(width=832, height=480, frames=81, from_text=not takes_picture)
    sampler = {"steps": 50, "shift": 5, "guidance": 5.0}
    if architecture.picture == "frame":
        data = DataConfig()
    elif has_experts and takes_picture:
        sampler |= {"steps": 40, "guidance": 3.5}
    elif has_experts:
        sampler |= {"steps": 40, "shift": 12, "guidance": 4, "low_noise_guidance": 3}
    elif takes_picture and "720p" in name:
        sampler, data = sampler | {"steps": 40}, DataConfig(width=1280, height=720, frames=81)
    elif takes_picture:
        sampler |= {"steps": 40, "shift": 3}
    return SamplerConfig.model_validate(sampler | {"batch_size": 1}), data
