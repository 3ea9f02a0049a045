"""One Flow-GRPO iteration as a plain loop over stock diffusers, to compare our gradient and our speed with."""

import itertools
import math

import torch
from diffusers import AutoencoderKLWan, WanTransformer3DModel
from helpers import redness

from framewalk.data import Dataset
from framewalk.flow.sampler import Noise
from framewalk.models.lora import attach
from framewalk.models.wan.lora_files import read_lora
from framewalk.training.rl.curriculum import STRETCH
from framewalk.training.seeds import Purpose


class PlainLoop:
    """Its text is encoded beforehand, and it draws our levels and noise, so that the two gradients can be compared.

    It has no guidance. Videos go in the recipe's batches, under autocast if the network is bf16.
    """

    @classmethod
    def load(cls, base, start, recipe, text):
        network = WanTransformer3DModel.from_pretrained(base, subfolder="transformer")
        attach(network, read_lora(start), 1)
        return cls(network, AutoencoderKLWan.from_pretrained(base, subfolder="vae"), recipe, text)

    def __init__(self, network, vae, recipe, text):
        self.network, self.vae, self.device = network, vae, network.device
        network._hf_peft_config_loaded = True  # the adapter went in through peft, without diffusers' own record
        if recipe.memory.gradient_checkpointing:
            network.enable_gradient_checkpointing()
        self.mean, self.std = (
            torch.tensor(vae.config[f"latents_{name}"], device=self.device).view(-1, 1, 1, 1)
            for name in ("mean", "std")
        )
        self.text = torch.nn.functional.pad(text, (0, 0, 0, 512 - len(text))).to(self.device)
        self.recipe, self.source = recipe, Dataset(recipe.data).source("train", 0)
        shift, even = recipe.sampler.shift, torch.linspace(1, 0, recipe.rollout.steps + 1, dtype=torch.float64)
        self.times = (shift * even / (1 + (shift - 1) * even)).tolist()
        self.trained = {name: p for name, p in self.network.named_parameters() if p.requires_grad}
        self.optimizer = torch.optim.AdamW(self.trained.values(), 1e-4, eps=1e-12, weight_decay=0)

    def gaussian(self, given, x, index):
        t, h = self.times[index], self.times[index] - self.times[index + 1]
        latents = torch.cat([given, x], dim=2)
        timesteps = torch.full_like(latents[:, 0, :, ::2, ::2], 1000 * t)
        timesteps[:, 0] = 0
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.text.dtype == torch.bfloat16):
            v = self.network(latents, timesteps.flatten(1), self.text.expand(len(x), -1, -1)).sample[:, :, 1:].float()
        is_last = index == self.recipe.rollout.steps - 1
        g = 0 if is_last else self.recipe.rollout.noise_level * math.sqrt(t / (1 - self.times[max(index, 1)]))
        return x - h * (v + g**2 / (2 * t) * (x + (1 - t) * v)), g * math.sqrt(h)

    @torch.no_grad()
    def roll_out(self, step):
        levels, size = self.recipe.rollout.levels, self.recipe.rollout.group_size
        tasks = [self.source.task(STRETCH + levels * (step - 1) + number) for number in range(levels)]
        images = torch.stack([torch.from_numpy(task.image) for task in tasks]).to(self.device)
        given = self.vae.encode(images.permute(0, 3, 1, 2)[:, :, None] / 127.5 - 1).latent_dist.mode()
        given = ((given - self.mean) / self.std).repeat_interleave(size, dim=0)
        shape = len(self.mean), self.recipe.data.frames // 4, *given.shape[3:]
        batches, rewards = [], []
        for rows in torch.arange(len(given)).split(self.recipe.rollout.batch_size):
            noise = Noise([(0, Purpose.ROLLOUT, step, row) for row in rows.tolist()], shape, self.device)
            path, log_probs = [noise()], []
            for index in range(self.recipe.rollout.steps):
                mean, std = self.gaussian(given[rows], path[-1], index)
                path.append(mean + std * noise())
                log_probs.append(-((path[-1] - mean) ** 2).mean((1, 2, 3, 4)) / (2 * std**2))
            pixels = self.vae.decode(torch.cat([given[rows], path[-1]], dim=2) * self.std + self.mean).sample
            rewards += redness(((pixels + 1) * 127.5).round().byte().permute(0, 2, 3, 4, 1).cpu().numpy())
            batches.append((rows, given[rows], path, log_probs))
        rewards = torch.tensor(rewards, dtype=torch.float64).view(levels, size)
        advantages = (rewards - rewards.mean(1, keepdim=True)) / rewards.std(1, keepdim=True, correction=0)
        return batches, advantages.flatten().float().to(self.device)

    def __call__(self, step):
        batches, all_advantages = self.roll_out(step)
        objective, transitions = self.recipe.objective, self.recipe.rollout.steps - 1
        self.optimizer.zero_grad()
        for (rows, given, path, old), index in itertools.product(batches, range(transitions)):
            self.network.disable_adapters()
            with torch.no_grad():
                frozen, _ = self.gaussian(given, path[index], index)
            self.network.enable_adapters()
            mean, std = self.gaussian(given, path[index], index)
            ratio = (-((path[index + 1] - mean) ** 2).mean((1, 2, 3, 4)) / (2 * std**2) - old[index]).exp()
            clipped, advantages = ratio.clamp(1 - objective.clip_range, 1 + objective.clip_range), all_advantages[rows]
            surrogate = torch.maximum(-advantages * ratio, -advantages * clipped).mean()
            kl = ((mean - frozen) ** 2).mean() / (2 * std**2)
            ((surrogate + objective.kl_weight * kl) * len(rows) / len(all_advantages) / transitions).backward()
        torch.nn.utils.clip_grad_norm_(self.trained.values(), self.recipe.optimizer.max_grad_norm)
        self.optimizer.step()

    def gradient_error(self, optimizer):
        """The relative distance from our optimizer's gradient. After one update, Adam's first moment holds it."""
        state = optimizer.state_dict()
        ours = torch.cat([state[f"exp_avg/{name}"].flatten() for name in self.trained])
        plain = torch.cat([self.optimizer.state[parameter]["exp_avg"].flatten() for parameter in self.trained.values()])
        return ((ours.to(plain) - plain).norm() / plain.norm()).item()
