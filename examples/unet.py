"""A model family of your own: diffusers' convolutional UNet, with a video's frames stacked as its channels.

framewalk sft nano-sft model.name=examples.unet:UNet out=runs/unet
framewalk rl nano-rl init=runs/unet out=runs/unet-rl
framewalk eval runs/unet-rl
framewalk plan nano-rl init=runs/unet
"""

import torch
from diffusers import UNet2DModel
from safetensors.torch import save_file
from torch.nn.functional import pixel_shuffle, pixel_unshuffle

from framewalk import Cost, Family, FramewalkError

CELL = 6
"""The side in pixels of the square that one position of the network stands for."""
CHANNELS = 3 * CELL**2
SMALLEST_TIME = 0.05


class UNet(Family):
    """Its fields are the recipe's `model.*` keys."""

    width: int = 64
    layers: int = 2
    frames: int = 13

    def check_video_size(self, frames, height, width):
        if frames != self.frames or height % CELL or width % CELL:
            raise FramewalkError(f"This UNet takes {self.frames} frames whose sides are multiples of {CELL}.")

    def create(self, folder, examples, seed):
        """torch's generator has been seeded. This codec needs no `examples()` to be fitted to."""
        self._new_network().save_pretrained(folder)

    def load(self, folder, device, memory, is_trained):
        return UNetPolicy(UNet2DModel.from_pretrained(folder).to(device))

    def cost(self, frames, height, width, memory):
        with torch.device("meta"):  # shapes alone
            policy = UNetPolicy(self._new_network())
            latents, t = torch.zeros(1, *policy.latent_shape(frames, height, width)), torch.ones(1)
            return Cost.count(policy.network, lambda: policy.predict(latents[:, :, :1], latents[:, :, 1:], t))

    def _new_network(self):
        return UNet2DModel(
            in_channels=self.frames * CHANNELS,
            out_channels=(self.frames - 1) * CHANNELS,
            block_out_channels=(self.width,),
            layers_per_block=self.layers,
            down_block_types=("DownBlock2D",),
            up_block_types=("UpBlock2D",),
            norm_num_groups=1,
        )


class Cells:
    """A codec that loses nothing: a cell's pixels become its channels, (B, T, H, W, 3) <-> (B, C, T, h, w)."""

    def encode(self, videos):
        pixels = torch.tensor(videos).permute(0, 1, 4, 2, 3) / 127.5 - 1
        return pixel_unshuffle(pixels, CELL).transpose(1, 2)

    def decode(self, latents):
        pixels = pixel_shuffle(latents.transpose(1, 2), CELL).permute(0, 1, 3, 4, 2)
        yield from ((pixels + 1) * 127.5).round().clamp(0, 255).byte().contiguous().numpy()


class UNetPolicy:
    codec = Cells()

    def __init__(self, network):
        self.network, self.device = network, network.device

    def latent_shape(self, frames, height, width):
        return CHANNELS, frames, height // CELL, width // CELL

    def prepare(self, prompts):
        """It reads no prompts."""

    def velocity(self, condition):
        picture = condition.given.to(self.device)
        return lambda x, t: self.predict(picture, x, t)

    def predict(self, picture, x, t):
        """The network says how the clean frames differ from the first picture. Then v = (x - clean) / t."""
        change = self.network(torch.cat([picture, x], dim=2).flatten(1, 2), 1000 * t).sample
        clean = picture + change.reshape(x.shape)
        return (x - clean) / t.clamp(min=SMALLEST_TIME).view(-1, 1, 1, 1, 1)

    def save(self, folder, weights):
        self.network.save_config(folder)
        save_file(weights, folder / "diffusion_pytorch_model.safetensors")
