"""Our sampler beside diffusers' own pipelines."""

import numpy as np
import torch
from diffusers import FlowMatchEulerDiscreteScheduler, WanImageToVideoPipeline, WanPipeline
from PIL import Image

from framewalk import Task
from framewalk.evaluation.video_model import choose_model
from framewalk.flow.sampler import sample
from framewalk.flow.schedule import time_grid
from framewalk.models.store import has_model

SIZE = ("data.width=64", "data.height=32", "data.frames=9", "sampler.steps=4", "sampler.shift=5")
PICTURE = np.random.default_rng(0).integers(256, size=(32, 64, 3), dtype=np.uint8)
PROMPT = "the  agent &amp; the maze"


def scheduler_on_our_grid(steps, shift):
    scheduler = FlowMatchEulerDiscreteScheduler()
    own_grid = scheduler.set_timesteps
    scheduler.set_timesteps = lambda *_, **__: own_grid(sigmas=time_grid(steps, shift)[:-1])
    return scheduler


def compare_with_stock(base, image, guidance, lora=None, stock_lora=None, change_stock=None, low_noise_guidance=None):
    """Ours and the stock pipeline's latents and pixels, from one noise on one time grid."""
    settings = [*SIZE, f"sampler.guidance={guidance}", "sampler.negative_prompt=still: camera"]
    settings += [f"sampler.low_noise_guidance={low_noise_guidance or 'null'}"]
    name, file = (lora, None) if lora and has_model(lora) else (base, lora)
    model = choose_model(str(name), file, settings, "cpu").load()
    condition = model.condition([Task("task", PROMPT, image)])
    given = int(condition.given is not None)
    noise = torch.randn(1, *model.policy.latent_shape(9, 32, 64), generator=torch.Generator().manual_seed(0))
    ours = sample(model.velocity(condition), noise[:, :, given:], model.card.sampler)
    [video] = model.decode(ours, condition)

    scheduler = scheduler_on_our_grid(4, 5)
    pipeline = (WanPipeline if image is None else WanImageToVideoPipeline).from_pretrained(base, scheduler=scheduler)
    if stock_lora:
        pipeline.load_lora_weights(stock_lora)
    if change_stock:
        change_stock(pipeline)
    arguments = {"prompt": PROMPT, "negative_prompt": "still: camera", "guidance_scale": guidance, "latents": noise}
    arguments |= {"width": 64, "height": 32, "num_frames": 9, "num_inference_steps": 4, "max_sequence_length": 512}
    arguments |= {} if image is None else {"image": Image.fromarray(image)}
    arguments["guidance_scale_2"] = low_noise_guidance
    theirs, pixels = (pipeline(**arguments, output_type=kind).frames for kind in ("latent", "np"))
    assert (ours - theirs[:, :, given:]).abs().max() < 1e-4
    assert np.abs(video - 255 * pixels[0]).max() < 0.6  # rounding, and the latents' 1e-4
    assert video.std() > 5
    return ours
