"""The verifier as the reward of your own loop over a diffusers image-to-video pipeline."""

import torch
from PIL import Image

import framewalk


def sample_and_score(pipeline, task, count, **settings):
    """`count` videos (B, T, C, H, W) of a task from `framewalk.generate_levels`, and their rewards (B,)."""
    picture = Image.fromarray(task.image)
    size = {"width": picture.width, "height": picture.height}
    videos = pipeline(picture, task.prompt, num_videos_per_prompt=count, output_type="pt", **size, **settings).frames
    return videos, torch.tensor([verdict.reward for verdict in framewalk.verify_videos(videos, task)])
