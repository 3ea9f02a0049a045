"""A run's video beside that of stock diffusers with its export, from one noise, for gpu_commands.py.

    python benchmarks/stock_export.py RUN EXPORT

Both compute in fp32 on the CPU, from weights in bf16. Only one large model is loaded at a time.
"""

import gc
import json
import sys

import common  # noqa: F401 (it puts the tests' helpers on the path)
import numpy as np
import torch
from diffusers import WanImageToVideoPipeline
from PIL import Image
from stock_wan import scheduler_on_our_grid

from framewalk import Task
from framewalk.data import Dataset
from framewalk.evaluation.video_model import choose_model
from framewalk.flow.sampler import sample
from framewalk.models.pretrained import widen_while_running
from framewalk.models.wan.encoders import encode_in_fp32
from framewalk.video import resize

DTYPES = {"vae": torch.float32, "default": torch.bfloat16}


def ours(chosen, task, noise):
    model = chosen.load([task])
    condition = model.condition([task])
    latents = sample(model.velocity(condition), noise[:, :, 1:], model.card.sampler)
    return latents, next(model.decode(latents, condition))


@torch.no_grad()
def embed(base, prompt):
    pipeline = WanImageToVideoPipeline.from_pretrained(base, transformer=None, dtype=DTYPES)
    encode_in_fp32(pipeline.text_encoder)
    return pipeline.encode_prompt(prompt, None, False, max_sequence_length=512, dtype=torch.float32)[0]


def stock_pipeline(card, export):
    scheduler = scheduler_on_our_grid(card.sampler.steps, card.sampler.shift)
    pipeline = WanImageToVideoPipeline.from_pretrained(
        card.model.base, text_encoder=None, scheduler=scheduler, dtype=DTYPES
    )
    pipeline.load_lora_weights(export)
    for name, parameter in pipeline.transformer.named_parameters():
        if not name.startswith("blocks."):
            parameter.data = parameter.data.float()
    for block in pipeline.transformer.blocks:
        widen_while_running(block)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def main(run, export):
    chosen = choose_model(run, None, ["memory.compile=false"], "cpu")
    card, data = chosen.settings, chosen.settings.data
    held_out = Dataset(data).source("eval", 0).task(0)
    task = Task(held_out.key, held_out.prompt, resize(held_out.image, data.width, data.height))
    shape = card.model.architecture.latent_shape(*data.video_size)
    noise = torch.randn(1, *shape, generator=torch.Generator().manual_seed(0))
    our_latents, our_video = ours(chosen, task, noise)
    del chosen
    gc.collect()

    arguments = {"prompt_embeds": embed(card.model.base, task.prompt), "image": Image.fromarray(task.image)}
    arguments |= {"width": data.width, "height": data.height, "num_frames": data.frames, "latents": noise}
    arguments |= {"num_inference_steps": card.sampler.steps, "guidance_scale": card.sampler.guidance}
    gc.collect()
    pipeline = stock_pipeline(card, export)
    latents, [video] = (pipeline(**arguments, output_type=kind).frames for kind in ("latent", "np"))
    pipeline.disable_lora()
    of_the_base = pipeline(**arguments, output_type="latent").frames
    return {
        "latents_from_ours": (latents[:, :, 1:] - our_latents).abs().max().item(),
        "latents_from_the_base": (latents - of_the_base).abs().max().item(),
        "pixels_from_ours": float(np.abs(255 * video - our_video).max()),
        "pixels_std": float(our_video.std()),
    }


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:3])))
