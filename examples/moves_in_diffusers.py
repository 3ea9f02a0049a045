"""Sample a LoRA that draws move by move, with stock diffusers and no framewalk.

    python moves_in_diffusers.py Wan-AI/Wan2.2-TI2V-5B-Diffusers LORA.safetensors first.png "PROMPT" out.gif

Each clip is denoised behind two given latent frames, at time 0: the first picture's, and the last one so far.
"""

import json
import sys

import numpy as np
import torch
from diffusers import WanPipeline
from PIL import Image
from safetensors import safe_open

JITTER = 20
"""In 0..255. A clip in which no patch changes by more ends the episode."""


@torch.no_grad()
def sample(pipeline, lora, picture, prompt, seed=0):
    """A list of frames (H, W, 3)."""
    with safe_open(lora, "pt") as file:
        settings = json.loads(file.metadata()["framewalk_sampling"])
    data, sampler, vae, device = settings["data"], settings["sampler"], pipeline.vae, pipeline.device
    if not settings["model"]["carries_latents"] or sampler["guidance"] != 1:
        raise ValueError("This script is for LoRAs like those of wan22-5b-sft-moves. Use `framewalk sample`.")
    pipeline.load_lora_weights(lora)
    text = pipeline.encode_prompt(prompt, None, False, max_sequence_length=512)[0].to(pipeline.transformer.dtype)
    mean, std = torch.tensor([vae.config.latents_mean, vae.config.latents_std], device=device).view(2, 1, -1, 1, 1, 1)
    times = np.linspace(1, 0, sampler["steps"] + 1)
    times = sampler["shift"] * times / (1 + (sampler["shift"] - 1) * times)

    stride, size = vae.config.scale_factor_temporal, (data["width"], data["height"])
    first = torch.tensor(np.array(picture.convert("RGB").resize(size, Image.Resampling.BOX)), device=device)
    held_still = (first / 127.5 - 1).permute(2, 0, 1)[None, :, None].repeat(1, 1, 1 + stride, 1, 1)
    given, frames = (vae.encode(held_still).latent_dist.mode() - mean) / std, []
    for clip in range(data["chain"]):
        shape = (1, given.shape[1], (data["frames"] - 1) // stride, *given.shape[3:])
        noise = np.random.default_rng([seed, 0, 0, clip] if clip else [seed, 0, 0]).standard_normal(shape, np.float32)
        x, tokens = torch.from_numpy(noise).to(device), given[0, 0, 0].numel() // 4
        for t, following in zip(times[:-1].tolist(), times[1:].tolist(), strict=True):
            timesteps = torch.tensor([0.0] * 2 + [1000 * t] * shape[2], device=device).repeat_interleave(tokens)
            latents = torch.cat([given, x], dim=2).to(text.dtype)
            x = x + (following - t) * pipeline.transformer(latents, timesteps[None], text).sample[:, :, 2:].float()
        decoded = vae.decode(torch.cat([given[:, :, :1], x], dim=2) * std + mean).sample[0]
        video = ((decoded + 1) * 127.5).round().clamp(0, 255).byte().permute(1, 2, 3, 0).cpu().numpy()
        frames = frames or [video[0]]
        is_at_rest = all(np.abs(patches(frame) - patches(frames[-1])).max() <= JITTER for frame in video[1:])
        frames += list(video[1:])
        if is_at_rest:
            break
        given = torch.cat([given[:, :, :1], x[:, :, -1:]], dim=2)
    return frames


def patches(frame):
    size = [min(side // 2, 96) for side in frame.shape[1::-1]]
    return np.array(Image.fromarray(frame).resize(size, Image.Resampling.BOX), int)


if __name__ == "__main__":
    base, lora_file, picture_file, words, out = sys.argv[1:]
    wan = WanPipeline.from_pretrained(base, dtype={"vae": torch.float32, "default": torch.bfloat16})
    wan.to("cuda" if torch.cuda.is_available() else "cpu")
    head, *tail = map(Image.fromarray, sample(wan, lora_file, Image.open(picture_file), words))
    head.save(out, save_all=True, append_images=tail, duration=80)
